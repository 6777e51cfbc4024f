"""Warnings about a feature that loads, and probably does not do what its author means."""

import ast
from collections.abc import Callable, Collection, Iterator

from ..errors import suggest
from ..features.expressions import names_in, nodes_in
from ..features.format import Feature
from ..features.rulebook import Rulebook
from ..features.scopes import TABLES
from ..features.texts import compared_words, expressions_of


def misreadings(
    feature: Feature, rulebook: Rulebook, known: Callable[[str], Collection[str] | None], *, asks: bool
) -> Iterator[str]:
    """Yield each warning. `known` gives the words that a name can equal, or None if it cannot tell."""
    for name, word in dict.fromkeys(compared_words(feature)):
        if (words := known(name)) and word not in words:
            yield f"{name} is never {word!r}. {suggest(word, words)}"
    for text in dict.fromkeys(expressions_of(feature)):
        yield from _in_expression(text, rulebook, known)
    for action in feature.action:
        if feature.format > 1 and "home" in action.to:
            yield f"{action.name} goes to any of the town's homes. To stay at home, leave out `to`."
        of_places = [name for name, each in rulebook.variables.items() if each.of == "place"]
        if (
            feature.format == 1
            and action.to
            and (name := min(names_in(action.when) & {*of_places}, default=""))
        ):
            yield (
                f"the condition of {action.name} reads the {name} of the place where the agent is, and its "
                f"effects change the destination's. In format 2, write there.{name}."
            )
        if feature.format > 1 and not (asks and action.is_asked) and action.rate is None and not action.by:
            yield f"{action.name} states no `rate`, so agents who are not asked never take it up."


def _in_expression(
    text: str, rulebook: Rulebook, known: Callable[[str], Collection[str] | None]
) -> Iterator[str]:
    for node in nodes_in(text):
        match node:
            case ast.Call(func=ast.Name(id="during"), args=[ast.Constant(value=str(name))]):
                if name not in (shocks := known("during") or ()):
                    yield f"no shock so far is called {name!r}. {suggest(name, shocks)}"
            case ast.Call(func=ast.Name(id="sum"), args=[ast.Name(id=name), ast.Name(id=over)]):
                of = rulebook.variables[name].of if name in rulebook.variables else "agent"
                if of in TABLES.values() and over not in TABLES:
                    yield (
                        f"sum({name}, {over}) adds each {of}'s {name} again for every agent. "
                        f"sum({name}, {of}s) adds it once."
                    )
            case ast.Compare(left=ast.Name(id=name), comparators=[ast.Constant(value=str(word))]):
                if name in ("age", "day", "hour", *rulebook.variables, *rulebook.parameters):
                    yield f"{name} is a number, so it is never the text {word!r}."
