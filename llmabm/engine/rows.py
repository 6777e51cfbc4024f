"""Some agents, households, places or areas, as features see them."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

from ..features.operations import ON_COLUMNS, Reader
from ..features.scopes import TABLES
from .columns import Index
from .draws import Draws
from .state import State


class Source(Protocol):
    """What only the layer above knows of the rows: the clock, the seed, its facts and its objects."""

    @property
    def state(self) -> State:
        """The tables."""

    @property
    def time(self) -> float:
        """The clock, in steps."""

    @property
    def draws(self) -> Draws:
        """The run's random numbers."""

    def fact(self, name: str, rows: Index) -> Any:
        """Return a fact for rows that hold it in a column."""

    def any_fact(self, name: str, rows: Index) -> Any:
        """Return a fact for any rows."""

    def built_in(self, name: str, rows: "Rows") -> Any:
        """Return one of the engine's own facts."""

    def during(self, shock: str) -> bool:
        """Tell whether a shock holds."""

    def objects(self, rows: Index) -> Iterable[Any]:
        """Return what stands for each row in a user's code."""

    def split(self, names: Collection[str], rows: Index) -> tuple["Rows", Sequence[Any]]:
        """Return the first rows, for which some facts and variables are all in columns, and the others."""


@dataclass(frozen=True, slots=True)
class Rows:
    """`features.operations.Rows` describes the methods.

    Attributes:
        subject: The table that `index` is into.
        links: A value for each row under any of "there", "other", "mode" and "km".
        are_first: Whether `index` counts up from 0, so that a column can be read without a copy.
    """

    source: Source
    index: Index
    subject: str = "agent"
    links: Mapping[str, NDArray[Any]] = field(default_factory=dict)
    are_first: bool = False

    def __len__(self) -> int:
        return len(self.index)

    def __getitem__(self, which: NDArray[Any]) -> "Rows":
        links = {name: values[which] for name, values in self.links.items()}
        return Rows(self.source, self.index[which], self.subject, links)

    @property
    def ids(self) -> NDArray[np.int64]:
        """Their `unique_id`s, or for anything but agents their rows."""
        return np.asarray(self.source.state.agents["id"][self._at] if self.subject == "agent" else self.index)

    def linked_to(self, **links: NDArray[Any]) -> "Rows":
        """Return the same rows with more links."""
        return replace(self, links={**self.links, **links})

    def fact(self, name: str) -> Any:
        """Return one of the model's facts."""
        return self.source.fact(name, self.index)

    def any_fact(self, name: str) -> Any:
        """Return one of the model's facts, whether or not it is in a column."""
        return self.source.any_fact(name, self.index)

    def built_in(self, name: str) -> Any:
        """Return one of the engine's own facts."""
        return self.links[name] if name in self.links else self.source.built_in(name, self)

    def during(self, shock: str) -> bool:
        """Tell whether a shock holds."""
        return self.source.during(shock)

    def of_kind(self, kind: str | None) -> NDArray[np.bool_]:
        """Tell which agents are of a new kind, or with None which are of none."""
        state = self.source.state
        return np.asarray(state.agents["kind"][self._at] == (state.number_of(kind) if kind else 0))

    def owners(self, scope: str) -> Index:
        """Return their rows in a scope's table."""
        return (
            self.index
            if scope == self.subject
            else self.source.state.relations.owners(scope, self.subject, self._at)
        )

    def read(self, scope: str, name: str) -> NDArray[np.float64]:
        """Return a variable. It may be the column itself, so change it only by `write`."""
        owners = self._at if scope == self.subject else self.owners(scope)
        return self.source.state.tables[scope].variable(name)[owners]

    def write(self, scope: str, name: str, values: Any) -> None:
        """Set a variable."""
        owners = self.owners(scope)
        self.source.state.tables[scope].write(name, owners, values)

    def add(self, scope: str, name: str, amounts: Any, low: float, high: float) -> None:
        """Add to a variable, within its bounds."""
        table, owners = self.source.state.tables[scope], self.owners(scope).astype(np.intp, copy=False)
        np.add.at(column := table.variable(name), owners, amounts)
        table.write(name, owners, np.minimum(np.maximum(column.take(owners), low), high))

    def draw(self, purpose: str) -> NDArray[np.float64]:
        """Return each one's number for a purpose."""
        draws = self.source.draws
        return (draws.for_agents if self.subject == "agent" else draws.in_bulk)(
            self.source.time, self.ids, purpose
        )

    def one_by_one(self) -> Iterable[Any]:
        """Return them as objects."""
        return self.source.objects(self.index)

    def link(self, name: str) -> "Rows":
        """Return the other agent, the place or the area of each. With no destination, "there" is here."""
        if name in ("", "other", "area"):
            index = self.links["other"] if name == "other" else self.owners(name or self.subject)
            return Rows(self.source, index, "area" if name == "area" else "agent") if name else self
        if name in self.links:
            return Rows(self.source, self.links[name], "place")
        where = "home" if name == "home" else "here"
        return Rows(self.source, self.source.state.relations.place_of(where, self.subject, self._at), "place")

    def measure(self, name: str, read: Reader) -> Any:
        """Return a value of the whole town."""
        if (key := ("measure", name)) not in (kept := self.source.state.totals):
            kept[key] = float(np.ravel(read(everyone(self.source, "town")))[0])
        return kept[key]

    def total(self, how: str, over: str, key: str, read: Reader, every_kind: bool) -> Any:
        """Return for each the "count", "sum" or "mean" of a value over a relation."""
        state = self.source.state
        over = "place" if over == "here" and self.subject == "place" else over
        name = how, over, key, state.agents.size
        if name not in state.totals:
            state.totals[name] = _totals(self.source, how, over, read, every_kind)
        sums, counts = state.totals[name]
        if over == "friends":
            homes = state.friends(self.index)
            sums, counts = (np.where(homes < 0, 0, each[homes]).sum(axis=1) for each in (sums, counts))
            return sums / np.maximum(counts, 1) if how == "mean" else sums
        values = sums / np.maximum(counts, 1) if how == "mean" else sums
        return (
            values[0] if len(values) == 1 else values[state.relations.groups(over, self.subject, self._at)[0]]
        )

    @property
    def _at(self) -> Any:
        return slice(len(self.index)) if self.are_first else self.index


def everyone(source: Source, subject: str) -> Rows:
    """Return all the households, places or areas, or the town."""
    members = source.state.relations.members(subject)
    return Rows(source, np.flatnonzero(members), subject, are_first=bool(members.all()))


def agents_where(source: Source, mask: NDArray[np.bool_]) -> Rows:
    """Return the agents that a mask over all rows picks."""
    count = int(np.count_nonzero(mask))
    if are_first := bool(mask[:count].all()):
        return Rows(source, source.state.agents.rows()[:count], are_first=are_first)
    return Rows(source, np.flatnonzero(mask))


def of_kind(source: Source, kind: str) -> Rows:
    """Return the places or the agents of a new kind."""
    state = source.state
    if any(each.declared.kind == kind for plans in state.rulebook.plans for each in plans.places):
        return Rows(source, state.relations.places_of_kind(kind), "place")
    return agents_where(source, state.relations.present() & (state.agents["kind"] == state.number_of(kind)))


def _totals(source: Source, how: str, over: str, read: Reader, every_kind: bool) -> tuple[Any, Any]:
    """Return the sum in each group, and for a mean how many it has."""
    relations = source.state.relations
    is_grouped = over in ("here", "place", "household", "friends", "neighbours", "area", "nearby")
    if is_grouped or over == "town":
        members = agents_where(source, relations.present() if every_kind else relations.residents())
    else:
        members = everyone(source, TABLES[over]) if over in TABLES else of_kind(source, over)
    as_number = ON_COLUMNS.truth if how == "count" else ON_COLUMNS.number
    values = np.broadcast_to(as_number(read(members)) if len(members) else 0, len(members))
    if not is_grouped:
        return np.array([values.sum()], float), np.array([len(members)])
    groups, size = relations.groups(over, "agent", members._at)
    some = np.flatnonzero(values)
    sums = np.bincount(groups[some], values[some], max(size, 2)).astype(float, copy=False)
    return sums, np.bincount(groups, minlength=len(sums)) if how == "mean" else sums
