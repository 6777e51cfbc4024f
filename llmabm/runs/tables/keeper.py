"""Watches a model step, and keeps the tables that were asked for. It changes nothing in the run."""

from collections.abc import Collection
from pathlib import Path
from typing import Any

import numpy as np

from ...modelling.host import Host
from ...modelling.town_host import TownHost
from ...world.calendar import WAKING_HOURS
from . import totals
from .agents import Register
from .events import Words, events_at_places
from .names import HOURS, HOURS_AT_HOME, OF_TOWNS
from .spool import Spool
from .trips import TripLog


class Keeper:
    """Make it before the model's first step. Places and areas are stored as rows of the town's tables.

    Attributes:
        tables: Those that were asked for, and that this kind of model has.
    """

    def __init__(self, host: Host, wanted: Collection[str]) -> None:
        self.tables = [name for name in wanted if host.has_town or name not in OF_TOWNS]
        self._host, self._town = host, host if isinstance(host, TownHost) else None
        self._register, self._words = Register(host), Words()
        self._spools: dict[str, Spool] = {}
        self._hours = {name: np.zeros(0, np.int8) for name in (HOURS, HOURS_AT_HOME)}
        self._occupancy: list[dict[str, Any]] = []
        self._trips = TripLog(self._town, self._words) if self._town and "trips" in self.tables else None
        host.watcher = self if self.tables else None
        if self._town:
            self._town.state.on_move = self._trips

    def __deepcopy__(self, memo: object) -> None:
        return None  # a pilot or a trial is no part of the run

    def __call__(self, day_ended: bool) -> None:
        """Take note of the step that has just ended."""
        self._register.note_newcomers()
        if self._town:
            self._note_hour(self._town)
        if day_ended:
            self._end_day(self._host.steps_taken // self._host.steps_per_day - 1)

    def write(self, folder: Path) -> None:
        """Write the tables, as far as the last whole day, into a folder that exists."""
        for name, spool in self._spools.items():
            spool.write(folder / f"{name}.parquet")
        if "agents" in self.tables:
            self._register.table().to_parquet(folder / "agents.parquet", compression="zstd", index=False)
        if self.tables and (town := self._host.town) and town is not town.original:
            added = town.places.iloc[len(town.original.places) :].dropna(axis=1, how="all")
            added.drop(columns="geometry").to_parquet(folder / "added_places.parquet", index=False)

    def _note_hour(self, town: TownHost) -> None:
        if town.model.hour in WAKING_HOURS:
            counted, hours = town.counted_this_hour, self._grown_hours()
            hours[HOURS][counted[0]] += 1
            hours[HOURS_AT_HOME][counted[0]] += counted[1]
        if "occupancy" in self.tables:
            used = np.flatnonzero(people := town.state.places["occupancy"]).astype(np.int32)
            hour = np.full(len(used), town.model.hour, np.int8)
            self._occupancy.append({"hour": hour, "place": used, "people": people[used]})

    def _grown_hours(self) -> dict[str, Any]:
        if more := self._host.state.agents.size - len(self._hours[HOURS]):
            self._hours = {name: np.pad(column, (0, more)) for name, column in self._hours.items()}
        return self._hours

    def _end_day(self, day: int) -> None:
        own = self._end_town_day(self._town, day) if self._town else {}
        if "state" in self.tables:
            # Whoever left today is listed too, so that their visits are.
            is_listed = np.any([self._host.state.agents["alive"], *own.values()], axis=0)
            rows = np.flatnonzero(is_listed)
            keys = {"agent": self._host.state.agents["id"][rows]} | {n: x[rows] for n, x in own.items()}
            self._add("state", day, keys, self._register.variables(rows) | self._register.texts(rows))

    def _end_town_day(self, town: TownHost, day: int) -> dict[str, Any]:
        """Return each agent's hours and, if the state is kept, its visits."""
        events, hours = events_at_places(town, self._words), self._grown_hours()
        self._hours = {name: np.zeros_like(column) for name, column in hours.items()}
        visits = totals.visits_of(events, self._words)
        visitors = {name: events["row"][at] for name, at in visits.items()}
        if "areas" in self.tables:
            variables = self._register.variables(town.residents())
            self._add("totals", day, totals.by_home(town, hours, visitors, variables))
            self._add(
                "counts", day, totals.by_place(town, {n: events["place"][at] for n, at in visits.items()})
            )
        if self._trips:
            self._add("trips", day, self._trips.end_day(events))
        for hour in self._occupancy:
            self._add("occupancy", day, hour)
        self._occupancy = []
        if "state" not in self.tables:
            return {}
        places, size = town.state.places, town.state.agents.size
        declared = town.state.rulebook.variables.items()
        if of_places := {name: places.variable(name).copy() for name, x in declared if x.of == "place"}:
            self._add("place_state", day, {"place": np.arange(places.size, dtype=np.int32)}, of_places)
        counts = {name: np.bincount(visitors.get(name, []), minlength=size) for name in town.model._visits}
        return hours | {name: column.astype(np.int16) for name, column in counts.items()}

    def _add(self, name: str, day: int, columns: dict[str, Any], own: dict[str, Any] | None = None) -> None:
        if name not in self._spools:
            self._spools[name] = Spool(self._host.state.event_log.folder)
        columns = {"day": np.full(len(next(iter(columns.values()))), day, np.int32)} | columns
        renamed = {f"own_{name}" if name in columns else name: x for name, x in (own or {}).items()}
        self._spools[name].add(columns | renamed)
