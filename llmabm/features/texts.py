"""The expressions of a feature, for whatever must look through them all."""

import ast
from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence

from .expressions import parsed
from .format import OUTSIDE, Feature
from .scopes import mentioned
from .telling import placeholders


def expressions_of(feature: Feature) -> Iterator[str]:
    """Yield every expression, and every variable that is set."""
    parts = [*feature.action, *feature.rule, *feature.amend, *feature.tell, *feature.need, *feature.shock]
    for part in [*parts, *feature.place, *feature.agent, *(a.partner for a in feature.action if a.partner)]:
        for key in ("when", "until", "chance", "rate", "prefer"):
            if text := getattr(part, key, None):
                yield text
        for key in ("effects", "otherwise", "relief", "state"):
            yield from (text for pair in getattr(part, key, {}).items() for text in pair)
        for each in getattr(part, "transfer", ()):
            yield from (text for text in (each.source, each.to, each.amount) if text != OUTSIDE)
    yield from (shock.among for shock in feature.shock)
    yield from feature.measure.values()
    yield from (each.start for each in feature.state.values() if isinstance(each.start, str))
    if feature.format > 1:
        for text in (*(tell.text for tell in feature.tell), *(shock.news for shock in feature.shock)):
            yield from placeholders(text)


def in_starting_order(names: Collection[str], features: Sequence[Feature]) -> list[str]:
    """Return some variables, each after those that its starting value reads."""
    reads = defaultdict[str, list[str]](list)
    for feature in features:
        starts = [(name, each.start) for name, each in feature.state.items()]
        starts += [
            pair for kinds in (feature.place, feature.agent) for k in kinds for pair in k.state.items()
        ]
        for name, text in (*starts, *feature.measure.items()):
            reads[name] += mentioned(text) if isinstance(text, str) else []
    order: dict[str, None] = {}

    def visit(name: str) -> None:
        for each in reads.pop(name, ()):  # popped, so that a circle ends
            visit(each)
        order[name] = None

    for name in names:
        visit(name)
    return [name for name in order if name in names]


def compared_words(feature: Feature) -> Iterator[tuple[str, str]]:
    """Yield each name that is compared with quoted text, with that text."""
    for text in expressions_of(feature):
        for node in ast.walk(parsed(text)):
            if isinstance(node, ast.Compare):
                sides = [node.left, *node.comparators]
                names = [ast.unparse(side) for side in sides if isinstance(side, ast.Name | ast.Attribute)]
                quoted = [part for side in sides for part in getattr(side, "elts", [side])]
                words = [each.value for each in quoted if isinstance(each, ast.Constant)]
                yield from ((name, word) for name in names for word in words if isinstance(word, str))
