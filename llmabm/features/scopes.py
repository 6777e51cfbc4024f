"""The expressions of format 2, which are about agents, households, places, areas or the town.

They can reach from their subject to another agent or a place, and count over a relation. A count is made
once for everyone, and kept for the rest of the rule or step. So its cost grows only with the population.
"""

import ast
from collections.abc import Callable, Collection, Iterator, Mapping
from typing import Any, NamedTuple

import numpy as np

from ..errors import InputError, suggest
from .expressions import compile_expression, names_in, parsed
from .format import Variable
from .operations import ON_COLUMNS, Reader, Rows

#: Whose variables each subject has.
SHARES = {
    "agent": ("agent", "household", "place", "area", "town"),
    "household": ("household", "area", "town"),
    "place": ("place", "area", "town"),
    "area": ("area", "town"),
    "town": ("town",),
}
#: What stands before a dot, and the kind of subject that it leads to.
LINKS = {"other": "agent", "there": "place", "here": "place", "home": "place", "area": "area"}
#: The agents that each subject can count, besides those of the town.
RELATIONS = {
    "agent": ("here", "household", "friends", "neighbours", "area", "nearby"),
    "household": ("household", "neighbours", "area"),
    "place": ("here", "neighbours", "area", "nearby"),
    "area": ("area", "nearby"),
    "town": (),
}
TRIP_FACTS = ("mode", "km")

TABLES = {"households": "household", "places": "place", "areas": "area"}
_OWN_LINKS = {"agent": ("here", "home", "area"), "household": ("home", "area"), "place": ("area",)}
_FUNCTIONS: dict[str, Any] = {"exp": np.exp, "log": np.log, "sqrt": np.sqrt, "floor": np.floor}
_TOTALS = ("count", "sum", "mean")


class Names(NamedTuple):
    """All that an expression can read.

    Attributes:
        facts: The model's, of which `clocks` are the same for everyone.
        built_in: The facts that the engine has about each kind of subject.
        measures: Each as a function of the town.
        kinds: Whether each new kind is of "place" or of "agent".
    """

    facts: Collection[str]
    clocks: Collection[str]
    built_in: Mapping[str, Collection[str]]
    variables: Mapping[str, Variable]
    parameters: Mapping[str, float]
    measures: Mapping[str, Reader]
    kinds: Mapping[str, str]


class Scope(Mapping[str, Reader]):
    """The names that one kind of subject has.

    Args:
        links: Those of "there", "other" and "trip" that the expression has too.
        purpose: What sets its random numbers apart from those of other expressions.
    """

    def __init__(self, names: Names, subject: str, links: Collection[str] = (), purpose: str = "") -> None:
        self.names, self.subject, self.links = names, subject, links
        self._purpose, self._text, self._draws = purpose, "", 0

    def compile(self, text: str) -> Reader:
        """Return a function of rows of this kind. The same text has the same random numbers."""
        self._text, self._draws = text, 0
        return compile_expression(text, self, ON_COLUMNS, self._more)

    def locate(self, target: str) -> tuple[str, str, Variable]:
        """Return the link, which may be none, the name and the variable that "other.food" stands for."""
        link, _, name = target.rpartition(".")
        scope = self._linked(link) if link else self
        variables = {n: v for n, v in self.names.variables.items() if v.of in SHARES[scope.subject]}
        if name not in variables:
            raise InputError(f"{target!r} is no variable of {_a(scope.subject)}. {suggest(name, variables)}")
        scope[name]
        return link, name, variables[name]

    def __iter__(self) -> Iterator[str]:
        names = self.names
        yield from (*names.parameters, *names.measures)
        yield from (name for name, each in names.variables.items() if each.of in SHARES[self.subject])
        yield from names.facts if self.subject == "agent" else names.clocks
        yield from (*names.built_in.get(self.subject, ()), *(TRIP_FACTS if "trip" in self.links else ()))

    def __len__(self) -> int:
        return sum(1 for _ in self)

    def __contains__(self, name: object) -> bool:
        if any(name == each for each in self):
            return True
        names = self.names
        owners = [variable.of] if (variable := names.variables.get(str(name))) else []
        owners += ["agent"] * (name in names.facts) + [
            of for of in names.built_in if name in names.built_in[of]
        ]
        for of in owners[:1]:
            links = [link for link in self._known_links if LINKS[link] == of]
            hint = f"Write {links[0]}.{name}." if links else "Use count, sum or mean to gather it."
            raise InputError(f"{name} is of each {of}, and this is about {_a(self.subject)}. {hint}")
        return False

    def __getitem__(self, name: str) -> Reader:
        names, variable = self.names, self.names.variables.get(name)
        variable = variable if variable and variable.of in SHARES[self.subject] else None
        if name in names.built_in.get(self.subject, ()) and (
            variable or name in (*names.parameters, *names.measures)
        ):
            raise InputError(
                f"{name} is a fact or a column of each {self.subject}, and a feature declares that name too. "
                "Rename one of them."
            )
        if name in names.parameters:
            return lambda rows: names.parameters[name]
        if name in names.measures:
            return lambda rows: rows.measure(name, names.measures[name])
        if variable:
            if variable.of == "place" and self.subject == "agent" and "there" in self.links:
                raise InputError(f"write there.{name} for the destination's, or here.{name}.")
            return reader_of(name, variable)
        if name in names.clocks or (name in names.facts and self.subject == "agent"):
            return lambda rows: rows.any_fact(name)
        return lambda rows: rows.built_in(name)

    @property
    def _known_links(self) -> list[str]:
        return [*(each for each in self.links if each in LINKS), *_OWN_LINKS.get(self.subject, ())]

    def _linked(self, link: str) -> "Scope":
        known = self._known_links
        if link not in known or LINKS[link] not in self.names.built_in:
            needs = {"there": "an action with a `to`", "other": "an action that has `with`"}.get(link)
            raise InputError(
                f"only {needs} has {link!r}." if needs else f"there is no {link!r}. {suggest(link, known)}"
            )
        return Scope(self.names, LINKS[link])

    def _more(self, node: ast.expr, part: Callable[[ast.expr], Reader]) -> Reader | None:
        match node:
            case ast.Attribute(value=ast.Name(id=link), attr=name):
                if name not in (scope := self._linked(link)):
                    raise InputError(f"there is no {link}.{name}. {suggest(name, scope)}")
                read = scope[name]
                return lambda rows: read(rows.link(link))
            case ast.BinOp(left=left, op=ast.Pow(), right=right):
                return _finite(np.power, part(left), part(right))
            case ast.Call(func=ast.Name(id=name), args=[value], keywords=[]) if name in _FUNCTIONS:
                return _finite(_FUNCTIONS[name], part(value))
            case ast.Call(func=ast.Name(id="random"), args=[], keywords=[]):
                self._draws += 1
                purpose = f"{self._purpose}/{self._text}/{self._draws}"
                return lambda rows: rows.draw(purpose)
            case ast.Call(func=ast.Name(id="during"), args=[ast.Constant(value=str(shock))], keywords=[]):
                return lambda rows: rows.during(shock)
            case ast.Call(func=ast.Name(id=how), args=[value, over], keywords=[]) if how in _TOTALS:
                return self._total(how, ast.unparse(value), over)
            case ast.Call(func=ast.Name(id=name)) if name not in ("min", "max", "abs"):
                known = [*_FUNCTIONS, *_TOTALS, "random", "during", "min", "max", "abs"]
                if name not in known:
                    raise InputError(f"there is no function {name!r}. {suggest(name, known)}")
                raise InputError(
                    "write count(sick, here), sum(food, town), exp(x), random() or during('flood')."
                )
        return None

    def _total(self, how: str, text: str, over: ast.expr) -> Reader:
        in_town = "place" in self.names.built_in
        known = {"town": "agent"} | dict.fromkeys(RELATIONS[self.subject] if in_town else (), "agent")
        known |= {"there": "agent"} if "there" in self.links else {}
        known |= (TABLES if in_town else {}) | dict(self.names.kinds)
        relation = str(over.value) if isinstance(over, ast.Constant) else ast.unparse(over)
        if relation not in known:
            raise InputError(f"{_a(self.subject)} cannot count over {relation!r}. {suggest(relation, known)}")
        read = Scope(self.names, known[relation], purpose=text).compile(text)
        every_kind = "kind" in names_in(text)  # `here.kind` says nothing of who is counted
        if relation == "there":
            return lambda rows: rows.link("there").total(how, "here", text, read, every_kind)
        return lambda rows: rows.total(how, relation, text, read, every_kind)


def reader_of(name: str, variable: Variable) -> Reader:
    """Return a function that reads a variable, with its usual start wherever it has no value yet."""
    start = variable.usual_start

    def read(rows: Rows) -> Any:
        values = rows.read(variable.of, name)
        return np.where(np.isnan(values), start, values) if np.isnan(values.sum()) else values

    return read


def mentioned(text: str) -> list[str]:
    """List the names in an expression, with those after a dot, as often as they come."""
    nodes = list(ast.walk(parsed(text)))
    return [
        n.id if isinstance(n, ast.Name) else n.attr for n in nodes if isinstance(n, ast.Name | ast.Attribute)
    ]


def clauses(text: str) -> list[str]:
    """Return the parts of a condition that `and` joins."""
    tree = parsed(text)
    is_joined = isinstance(tree, ast.BoolOp) and isinstance(tree.op, ast.And)
    return [part for each in tree.values for part in clauses(ast.unparse(each))] if is_joined else [text]  # type: ignore[attr-defined]


def _finite(function: Any, *parts: Reader) -> Reader:
    def work_out(rows: Rows) -> Any:
        with np.errstate(all="ignore"):
            values = function(*(each(rows) + 0.0 for each in parts))
        if not np.isfinite(values).all():
            raise ArithmeticError("the result is too large, or is not a number")
        return values

    return work_out


def _a(subject: str) -> str:
    return {"town": "the whole town", "agent": "an agent", "area": "an area"}.get(subject, f"a {subject}")
