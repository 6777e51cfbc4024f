"""What a wish can do for someone in a scenario: the variables that its needs and its places have."""

import ast
from typing import NamedTuple

from ..features.expressions import names_in, parsed
from ..features.format import Action
from ..features.rulebook import Rulebook


class Lever(NamedTuple):
    """A variable that a draft may change.

    Attributes:
        step: How much one use adds to it. For a need, that is the scenario's own `relief`.
        effect: The relief itself, if it is no fixed step.
        lacking: The condition under which an agent has the need.
    """

    name: str
    of: str
    step: float
    effect: str | None = None
    lacking: str = "true"
    goal: str = ""

    @property
    def is_stock(self) -> bool:
        """Whether more of it is better, so that one agent can hand some to another."""
        return self.step > 0 and self.of != "place"


def levers_of(rulebook: Rulebook) -> dict[str, Lever]:
    """Return each variable that relieves a need, and each of the scenario's own variables of places."""
    found, extensions = {}, list(rulebook.extensions.values())
    for feature in rulebook.in_force:
        for need in feature.need:
            for name, effect in need.relief.items():
                step, of = step_of(name, effect), rulebook.variables[name].of
                found[name] = Lever(name, of, step or 0, None if step else effect, need.when, need.goal)
        for name, variable in feature.state.items() if feature not in extensions else ():
            if variable.of == "place" and variable.max < 1e12:
                found.setdefault(name, Lever(name, "place", (variable.max - variable.min) / 10))
    return found


def trips_of(rulebook: Rulebook) -> dict[str, Action]:
    """Return the scenario's own everyday trips, which a wish can take the place of."""
    added = {action.name for feature in rulebook.extensions.values() for action in feature.action}
    return {
        name: action
        for name, action in rulebook.actions.items()
        if action.to
        and action.occasion == "activity"
        and not (name in added or action.instead_of or action.by)
    }


def specials_of(rulebook: Rulebook) -> dict[str, Action]:
    """Return the trips that the scenario's own code offers, such as a crime, which a wish can move."""
    trips = trips_of(rulebook)
    return {
        name: action
        for name, action in rulebook.actions.items()
        if action.to and action.verb and name not in trips and not action.instead_of
    }


def step_of(name: str, effect: str) -> float | None:
    """Return the number that an effect adds to its variable, if that is all that it does."""
    match parsed(effect):
        case ast.BinOp(
            ast.Name(id=same), ast.Add() | ast.Sub() as op, ast.Constant(value=int(by) | float(by))
        ):
            return None if same != name else by if isinstance(op, ast.Add) else -by
    return None


def through(link: str, expression: str, names: set[str]) -> str:
    """Read some names of an expression through a link: "food < 1" becomes "other.food < 1"."""
    if names.isdisjoint(names_in(expression)):
        return expression

    class Linking(ast.NodeTransformer):
        def visit_Attribute(self, node: ast.Attribute) -> ast.expr:
            return node

        def visit_Name(self, node: ast.Name) -> ast.expr:
            return ast.Attribute(ast.Name(link), node.id) if node.id in names else node

    return ast.unparse(Linking().visit(ast.parse(" ".join(expression.split()), mode="eval")))
