"""The host of a town: the order of its hour, and its answers to the hooks."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import cached_property
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np

from ..engine import loop
from ..engine.actions import told
from ..engine.columns import Index
from ..engine.daily import with_zeros
from ..engine.departures import WHO
from ..engine.departures.words import read_words
from ..engine.facts import is_of_agents, names_of_facts, town_fact
from ..engine.places import is_full_for
from ..engine.rows import Rows
from ..engine.rules import run_trip_rules
from ..engine.town import ARRIVALS, NOWHERE, TownState
from ..engine.travel import STAYS, is_disrupted, set_out, usual_mode
from ..errors import InputError
from ..features.changes import Outcome
from ..features.format import Action, Feature
from ..world.habits import ACTIVITIES
from ..world.journeys import hours_there_and_back
from ..world.modes import MODES, minutes
from .additions import Additions
from .host import Host
from .town_names import known_words, people_column, people_columns

if TYPE_CHECKING:
    import pandas as pd

    from ..report.section import Section

_DAILY_HOURS = range(8, 21)
_AT_HOME = ("at_home", "home", "place", "activity")


class TownHost(Host):
    """A town's `step` is public, and users wrap it. So it runs the schedule itself, by `take_hour`.

    Attributes:
        hours_done: How many hours are finished.
        settled_mode: The mode of the trip that one agent is about to make, if that had to be chosen first.
        habits: The model's `DailyHabits`, if it has them.
        counted_this_hour: The residents at the end of the latest hour, and whether each was at home.
    """

    scopes: ClassVar[Mapping[str, str]] = {
        "agent": "state",
        "household": "household.state",
        "place": "place_state",
        "area": "_llmabm_area",
        "town": "model.town_state",
    }
    paths: ClassVar[Mapping[str, tuple[str, ...]]] = {
        **Host.paths,
        "at_home": _AT_HOME,
        "household.size": ("household",),
        "household.state": ("household", "draw"),
        "place_state": ("place_state", "place", "draw"),
        "model.town_state": ("draw",),
        "_llmabm_area": ("draw",),
    }
    has_town = True
    state_class = TownState
    state: TownState
    hours_done = 0
    habits: Any = None
    settled_mode: int | None = None
    counted_this_hour: tuple[Index, Any]

    @cached_property
    def counted_at(self) -> defaultdict[tuple[str, int], float]:
        """Today's counts that have a place, by their name and its row."""
        return defaultdict(int)

    @cached_property
    def additions(self) -> Additions:
        """The places, agents and shocks that features declare."""
        return Additions(self)

    def take_hour(self) -> None:
        """One hour: the policy, the engine's schedule, and then the totals."""
        model, state = self.model, self.state
        model.day, model.hour = divmod(self.hours_done, 24)
        self.begin_step(model.hour)
        self.additions.update()
        self.read_timeline()
        if model.hour == 0:
            self.additions.start_day()
        self.additions.close_map(model.timeline.in_force(model.day, model.hour))
        state.clear_footfall()
        if model.hour == 0:
            model.today.clear()
            self.counted_at.clear()
        loop.take_step(self, model.day, model.hour)
        residents = self.residents()
        self.counted_this_hour = residents, (at_home := self._at_home(residents))
        model.at_home_by_hour.append(int(at_home.sum()) / max(1, len(residents)))
        if model.hour == 23:
            self.counted = self.counted.union(model.today)
            model._llmabm_end_day()
        self.hours_done += 1

    def read_timeline(self) -> None:
        """Set what the model says of this hour's policy."""
        model, timeline = self.model, self.model.timeline
        model.weekend = model.calendar.is_weekend(model.day)
        model.news = timeline.news(model.day, model.hour)
        model.locked_down = timeline.locked_down(model.day, model.hour)
        model.closed = self._closed_at(model.hour)

    def _closed_at(self, hour: int) -> frozenset[int]:
        return self.additions.closed(self.timeline.closed(self.town, self.model.day, hour), hour)

    def act(self) -> None:
        """Bring home those whose trips have ended, and give the turns."""
        self._read_homes()
        self.state.bring_home(self.hours_done)
        self.additions.act()
        self.model.step_agents()

    def split(self, names: Collection[str], rows: Index) -> tuple[Rows, Sequence[Any]]:
        """Count each household first, if that is read, since its list of members is the user's to change."""
        if any(self.model.facts.get(name) == "household.size" for name in names):
            self.model.households.count()
        return super().split(names, rows)

    def any_fact(self, name: str, rows: Index) -> Any:
        """Likewise."""
        if self.model.facts[name] == "household.size":
            self.model.households.count()
        return super().any_fact(name, rows)

    def add_feature(self, feature: Feature, extension: str | None, among: Collection[int] | None) -> None:
        """Name the facts first, now that the town has its map and its people."""
        if feature.format > 1:
            self.built_in_names.update(names_of_facts(self.town, people_columns(self.views)))
        super().add_feature(feature, extension, among)
        if feature.format > 1:
            self.read_timeline()

    def check_feature(self, feature: Feature, plans: Any) -> None:
        """Check the places that it names, and find sites for those that it adds."""
        new = {kind.kind for each in (*self.state.rulebook.in_force, feature) for kind in each.place}
        own = (*self.model.own_places, *["other"] * (feature.format > 1))
        for action in feature.action:
            if not (len(action.to) == 1 and action.to[0] in own):
                try:
                    self.town.destinations.check(action.to, besides=new)
                except InputError as error:
                    raise InputError(f"in the action {action.name}, {error}") from None
        if plans:
            self.additions.check(plans)

    def start_shared(self) -> None:
        """Make the places and the agents of any new kinds."""
        self.additions.update()

    def known_words(self, name: str) -> Collection[str] | None:
        """Return the roles, the modes, the kinds and so on."""
        return known_words(name, self.state, self.town, self.timeline, self.model.facts)

    def built_in(self, name: str, rows: Rows) -> Any:
        """Return one of the engine's facts, or one of the user's own columns."""
        if rows.subject == "household":
            self.model.households.count()
        if rows.subject != "agent" or is_of_agents(name):
            return town_fact(self.town, name, rows)
        if (key := ("person", name, self.state.agents.size)) not in self.state.totals:
            self.state.totals[key] = people_column(name, self.views, self.state.agents.size)
        return self.state.totals[key][rows.index]

    def during(self, shock: str) -> bool:
        """Tell whether a shock holds in this hour."""
        return any(each.name == shock for each in self.timeline.in_force(self.model.day, self.model.hour))

    def own_places(self, name: str, rows: Rows) -> Any:
        """Return each agent's own place of some name, or None if that is no such name."""
        if name not in self.model.own_places:
            return None
        if name == "friend":
            return self.state.friends_of(rows.index, rows.draw("friend"))
        if name == "base":
            return self.state.agents["base"][rows.index]
        places = (agent.own_place(name) for agent in self.views.of(rows.index))
        return np.array([NOWHERE if place is None else place for place in places], np.intp)

    def personas(self, rows: Index, occasion: str) -> tuple[list[str], Index]:
        """Describe those who follow habits by their kind of person, which makes no objects of them."""
        if not self.habits or (who := self.state.agents["habit.who"][rows].astype(np.intp)).min() < 0:
            return super().personas(rows, occasion)
        kinds = read_words(self.model.prompts.find("departures/words.toml")).person.options
        texts = [f"You are one of the town's {kinds[each]}." for each in WHO]
        for text, holds in [
            *told(self, rows),
            *(told(self, rows, occasion) if occasion != "activity" else ()),
        ]:
            codes, who = np.unique(2 * who + holds, return_inverse=True)
            texts = [texts[code // 2] + f" {text}" * (code % 2) for code in codes.tolist()]
        return texts, who

    def count_visits(self, action: Action, rows: Index, places: Any) -> None:
        """Other agents' attempts count only under names that residents' habits lack."""
        if action.counts_as:
            counted = self.state.agents["resident"][rows] | (action.counts_as not in ACTIVITIES)
            self.model.today[f"visits_{action.counts_as}"] += int(counted.sum())
            if places is not None:
                np.add.at(self.state.places[ARRIVALS[self.model.locked_down]], places[counted], 1)

    def hindrance(self, agent: Any, action: Action, place: int) -> tuple[Outcome | None, int | None]:
        """Return any reason why one agent cannot set out, and its mode if a shock has settled that."""
        state = self.state
        if state.journeys.closed and not state.journeys.connects(agent.place, place):
            return Outcome.UNREACHABLE, None
        if is_full_for(state, agent._llmabm_row, place):
            return Outcome.FULL, None
        if not is_disrupted(state):
            return None, None
        row, origin, there = (np.array([each]) for each in (agent._llmabm_row, agent.place, place))
        mode = set_out(self, row, origin, there, [action.counts_as or ""], np.zeros(1, int)).mode.item()
        return (Outcome.NO_TRANSPORT if mode == STAYS else None), mode

    def settle(self) -> dict[str, Any]:
        """Find the response curve."""
        if self.habits:
            self.habits.curve  # noqa: B018
        return self.settled

    def offsets_used(self) -> set[str]:
        """Add the habits, whose trips an offset multiplies."""
        habitual = self.habits.actions.values() if self.habits and self.asks else ()
        return super().offsets_used() | {name for action in habitual for name in (action.name, "home")}

    def fact(self, name: str, rows: Index) -> Any:
        """Return a fact for rows that `split` has found to hold it."""
        match self.model.facts[name]:
            case "at_home":
                return self.state.at_home(rows)
            case "household.size":
                return self.state.households["size"][self.state.agents["household"][rows]]
        return super().fact(name, rows)

    @property
    def town(self) -> Any:  # type: ignore[override]
        """The map."""
        return self.model.town

    @property
    def calendar(self) -> Any:  # type: ignore[override]
        """The dates."""
        return self.model.calendar

    @property
    def timeline(self) -> Any:  # type: ignore[override]
        """The shocks."""
        return self.model.timeline

    def residents(self) -> Index:
        """Return the rows of the residents who are in the town."""
        return np.flatnonzero(self.state.agents["resident"] & (self.state.agents["place"] != NOWHERE))

    def is_resident(self, agent: Any) -> bool:
        """Tell whether an agent is a resident."""
        return bool(self.state.agents.arrays["resident"][agent._llmabm_row])

    def event_time(self) -> float:
        """Return the hour from the start of the run."""
        return float(24 * self.model.day + self.model.hour)

    def hours_on_the_way(self, agent: Any, metres: float) -> float:
        """Give a mode to the trip that an agent has just made, and return its time there and back."""
        if "first_release" in self.settled:
            return hours_there_and_back(metres)
        row, mode, self.settled_mode = agent._llmabm_row, self.settled_mode, None
        self.state.agents.arrays["trip.mode"][row] = mode = (
            usual_mode(self, row, metres) if mode is None else mode
        )
        if self.state.rulebook.plans:
            run_trip_rules(self, np.array([row]), np.array([mode]), np.array([metres]))
        return float(minutes(mode, metres)) / 30

    def latest_trip(self, agent: Any) -> tuple[str | None, str | None]:
        """Return the id of the place that an agent came from, and its mode if it had one."""
        if (row := getattr(agent, "_llmabm_row", None)) is None:
            return None, None
        origin, mode = (self.state.agents.arrays[f"trip.{name}"].item(row) for name in ("origin", "mode"))
        return None if origin == NOWHERE else self.model.ids[origin], None if mode < 0 else MODES[mode]

    def day_row(self) -> loop.Row:
        """Return the row that the day's last hour made."""
        return self.model.daily[-1]  # type: ignore[no-any-return]

    def rows_so_far(self) -> list[loop.Row]:
        """Return a row for each finished day."""
        return with_zeros(self.model.daily, self.counted)

    def hours_at_home(self, day: int) -> float:
        """Return residents' mean time at home, over the whole of a day."""
        return float(sum(self.model.at_home_by_hour[24 * day : 24 * day + 24]))

    def record(self) -> dict[str, Any]:
        """Return the town, the timeline, and any habits with their response curve."""
        town = {"name": self.town.name, "fingerprint": self.town.fingerprint, "notice": self.town.notice}
        record: dict[str, Any] = {"town": town | {"areas": len(self.town.areas)}}
        record |= {"timeline": self.timeline.as_records(), "start": self.calendar.start.isoformat()}
        record["counted"] = sorted(map(str, self.counted))
        if self.habits:
            curve = self.habits.curve
            record["habits"] = {"source": self.habits.fitted.source, "curve": curve and curve.to_dict()}
        return record

    def report_sections(self, daily: "pd.DataFrame") -> "Iterable[Section]":
        """Return time at home, trips, where they went, the policy, and any habits."""
        from . import town_report  # it loads Matplotlib

        return [
            *town_report.sections(self.model, daily),
            *(self.habits.report_sections() if self.habits else ()),
        ]

    def vocabulary(self) -> dict[str, Any]:
        """Return the labels of each kind of place, the kinds that are on the map, and agents' own places."""
        places = self.town.original.places
        return {
            "built_in": names_of_facts(self.town, people_columns(self.views)),
            "places": {kind: sorted(each) for kind, each in places.groupby("kind")["label"].unique().items()},
            "in_town": sorted(set(places.loc[~places["out_of_town"], "kind"])),
            "own_places": list(self.model.own_places),
        }

    def closed_kinds(self) -> frozenset[str]:
        """Return the kinds of place of which none is open at noon today."""
        kinds, closed = self.town.original.places["kind"].unique(), self._closed_at(12)
        return frozenset(kind for kind in kinds if not self.town.destinations.any_open((kind,), closed))

    def snapshot(self) -> dict[str, Any]:
        """Return the calendar, the hours so far, the closed places, the shocks and the habits."""
        return {
            "calendar": self.calendar,
            "hourly": tuple(self.model.at_home_by_hour),
            "closed": self.model.closed,
            "closed_streets": self.state.journeys.closed,
            "shocks": self.timeline.shocks,
            "habits": self.habits and self.habits.snapshot(),
        }

    def prepare(self) -> None:
        """Find the routes that residents will need."""
        if self.habits:
            return
        model, agents = self.model, self.views.of(self.residents())
        homes = sorted({model.nodes[agent.home] for agent in agents})
        for agent in agents:
            if agent.base is not None:
                model.space.metres(agent.home, agent.base)
        for action in model.rulebook.actions.values():
            if action.to and action.occasion == "activity" and action.to[0] not in model.own_places:
                for node in homes:
                    model.destinations.within_reach(action.to, node, model.closed)
        model.town.router.prepare(homes)  # last, because it takes whatever memory for routes is left

    @contextmanager
    def looking_ahead(self, hour: int) -> Iterator[None]:
        """Set the hour, and the places that are closed in it."""
        model = self.model
        before = model.hour, model.closed
        model.hour, model.closed = hour, self._closed_at(hour)
        try:
            yield
        finally:
            model.hour, model.closed = before

    def _step(self) -> None:
        type(self.model).step(self.model)

    def _in_town(self, kinds: Collection[type]) -> list[Any]:
        places = self.state.agents["place"]
        if self.views.crowd and self.views.crowd.kind in kinds:
            self.views.crowd.make_all()
        agents = self.views.agents.items() if kinds else ()
        return [agent for row, agent in agents if type(agent) in kinds and places[row] != NOWHERE]

    def _read_homes(self) -> None:
        for agent in self._in_town(self.views.overriding(["home"])):
            self.state.agents["home"][agent._llmabm_row] = agent.home

    def _at_home(self, rows: Index) -> Any:
        at_home = self.state.at_home()
        for agent in self._in_town(self.views.overriding(_AT_HOME)):
            at_home[agent._llmabm_row] = agent.at_home
        return at_home[rows]

    def _due_for_daily(self, step: int) -> Index:
        """Each agent has its own hour, which moves from day to day. One who is out is asked on return."""
        if step not in _DAILY_HOURS:
            return np.empty(0, np.intp)
        agents, day, rows = self.state.agents, self.model.day, self.state.ordinary()
        agents.declare("offered_on", np.int32, -1)
        has_come = (agents["id"][rows] + 5 * day) % len(_DAILY_HOURS) <= step - _DAILY_HOURS.start
        due = rows[
            has_come
            & (agents["offered_on"][rows] != day)
            & (self._at_home(rows) | self.state.is_in(rows) if self.state.displaced else self._at_home(rows))
        ]
        agents["offered_on"][due] = day
        return np.asarray(due)

    def _can_do(self, agent: Any, action: Action) -> bool:
        return bool(agent.at_home and agent.can_reach(action))

    def _do(self, agent: Any, action: Action) -> None:
        """Carry out a daily action: on the spot, at the agent's own place for it, or nearby."""
        if not action.to:
            agent.perform(action)
        elif action.to[0] in self.model.own_places:
            agent.go(action, agent.own_place(action.to[0]), agent.last_decision)
        else:
            nearest = next(iter(agent.ranges(action).values()))
            agent.go(action, nearest.pick(agent.draw("place")), agent.last_decision)
