"""The model of a town, an hour at a time."""

from collections import Counter
from collections.abc import Collection, Hashable, Mapping
from datetime import date
from functools import partial
from operator import attrgetter
from pathlib import Path
from typing import Any, ClassVar

import mesa
import numpy as np

from ..engine.town import ARRIVALS
from ..errors import InputError
from ..features.format import Feature, read_feature
from ..world.calendar import DEFAULT_START, WAKING_HOURS, Calendar, parse_date
from ..world.maps import load_town
from ..world.policy import Timeline
from ..world.population import Person, draw_people
from ..world.town import Town
from .crowd import Crowd
from .declared_agent import DeclaredAgent
from .households import Households, PlaceStates
from .model import Model
from .space import TownSpace
from .town_agent import TownAgent
from .town_host import TownHost

_USUAL = {"day", "lockdown", "share_at_home"}


class TownModel(Model):
    """A model on a real map, with a calendar, a policy timeline and daily totals. Write `step_agents`.

    Args:
        town: A bundled name, an imported folder, a map file or a `Town`.
        start: The date of day 0.

    Attributes:
        day: The day of the step in progress or last taken, from 0.
        hour: Its hour, from 0 to 23.
        news: What agents are told today.
        closed: The places that are closed this hour.
        today: Counts that become columns of today's row.
        daily: A row for each finished day.
        datacollector: The same rows, for `mesa.batch_run`.
        at_home_by_hour: The share of residents at home in each hour so far.
        place_state: The variables that features declare for each place, and `town_state` those for the town.
    """

    steps_per_day = 24
    records_choices = False
    #: Words for `to` in an action that mean one place of the agent's own: see `TownAgent.own_place`.
    own_places: ClassVar[tuple[str, ...]] = ("base",)
    scopes: ClassVar[Mapping[str, str]] = TownHost.scopes
    facts: ClassVar[Mapping[str, str]] = {
        "age": "age",
        "role": "role",
        "at_home": "at_home",
        "household_size": "household.size",
        "day": "model.day",
        "hour": "model.hour",
        "weekend": "model.weekend",
        "lockdown": "model.locked_down",
    }

    _llmabm_host = TownHost
    _llmabm: TownHost
    weekend: bool
    news: str
    locked_down: bool
    closed: frozenset[int]

    def __init__(
        self, *, town: Town | Path | str = "kotka", start: date | str = DEFAULT_START, **kwargs: Any
    ) -> None:
        super().__init__(**kwargs)
        self.town = load_town(town)
        self.calendar = Calendar(parse_date(start) if isinstance(start, str) else start)
        state = self._llmabm.state
        state.build_on(self.town)
        self.space = TownSpace(self._llmabm)
        self.destinations = self.town.destinations
        self.ids: list[str] = self.town.places["id"].tolist()
        self.nodes: list[int] = self.town.places["node"].tolist()
        self.households, self.place_state = Households(state), PlaceStates(state.places, self.town)
        self.town_state: dict[str, float] = state.tables["town"].view(0)
        self._arrivals: Counter[tuple[int, bool]] = Counter()
        self.today: Counter[str] = Counter()
        self.daily: list[dict[str, Any]] = []
        self.datacollector = self._collector = mesa.DataCollector()
        self._visits: dict[str, int] = {}
        self.day = self.hour = 0
        self.timeline = Timeline()
        self.at_home_by_hour: list[float] = []

    @property
    def timeline(self) -> Timeline:
        """The policies and other shocks. It can be replaced between steps."""
        return self._timeline

    @timeline.setter
    def timeline(self, timeline: Timeline) -> None:
        timeline.check(self.town)
        self._timeline = timeline
        self._llmabm.read_timeline()

    @property
    def arrivals(self) -> Counter[tuple[int, bool]]:
        """Visits so far, by place and by whether a lockdown held."""
        for locked, name in enumerate(ARRIVALS):
            counts = self._llmabm.state.places[name]
            for place in np.flatnonzero(counts).tolist():
                self._arrivals[place, bool(locked)] += counts.item(place)
            counts[:] = 0
        return self._arrivals

    @arrivals.setter
    def arrivals(self, counts: Counter[tuple[int, bool]]) -> None:
        self._arrivals = counts

    @property
    def agents(self) -> Any:
        """Every agent, as in Mesa. This makes objects of a crowd."""
        self._llmabm_make_crowd()
        return super().agents

    @agents.setter
    def agents(self, agents: Any) -> None:
        mesa.Model.agents.fset(self, agents)  # which explains that it cannot be set

    @property
    def agents_by_type(self) -> Any:
        """As in Mesa, and likewise."""
        self._llmabm_make_crowd()
        return super().agents_by_type

    @property
    def agent_types(self) -> list[type]:
        """The classes of the agents."""
        crowd = self._llmabm.views.crowd
        return list(dict.fromkeys([*([crowd.kind] if crowd else ()), *super().agent_types]))

    def remove_all_agents(self) -> None:
        """As in Mesa."""
        self._llmabm_make_crowd()
        super().remove_all_agents()

    def add_crowd(self, kind: type[TownAgent], n: int | None, **sources: Path | str | None) -> Crowd:
        """Fill an empty town with residents who cost no object until one is asked for.

        Args:
            kind: Their class, whose `__init__` is not called.
            n: How many, as in `llmabm.populate`.
            **sources: Its `shares`, `counts`, `boundaries` or `people`.
        """
        state = self._llmabm.state
        if state.agents.size or state.households.size or self.rulebook.variables:
            raise InputError("Call add_crowd once, before you make any other agent or add any feature.")
        return Crowd(self, kind, draw_people(self.town, n=n, seed=self.seed, **sources))

    def add_feature(
        self,
        feature: Feature | Path | str,
        *,
        extension: str | None = None,
        among: Collection[int] | None = None,
    ) -> None:
        """Put a feature in force, after checking it against this town."""
        feature = feature if isinstance(feature, Feature) else read_feature(feature)
        super().add_feature(feature, extension=extension, among=among)
        self._visits |= {f"visits_{action.counts_as}": 0 for action in feature.action if action.counts_as}
        for row in self.daily:
            row.update(self._visits | row)
        for name, variable in feature.state.items():
            if feature.format == 1 and variable.of == "place" and isinstance(variable.start, tuple):
                (low, high), places = variable.start, np.arange(len(self.ids))
                drawn = np.array([self.draw(f"start {name} {place}") for place in places.tolist()])
                self._llmabm.state.places.write(name, places, low + (high - low) * drawn)

    def step(self) -> None:
        """One hour: the policy, rules over time, journeys home, the agents' turns, then the totals."""
        self._llmabm.take_hour()

    def step_agents(self) -> None:
        """Give this hour's turns. By default, every town agent who is at home acts."""
        self.step_together(agent for agent in self.agents if isinstance(agent, TownAgent) and agent.at_home)

    def counts_as_resident(self, agent: TownAgent) -> bool:
        """Tell, as a town agent is made, whether it counts in residents' measures such as `share_at_home`."""
        return True

    def count_at(self, place: int | str, name: str, amount: float = 1) -> None:
        """Add to one of today's counts, and note where it happened, so that it can be mapped."""
        self._llmabm.counted_at[name, self.town.row_of(place)] += amount
        self.today[name] += amount  # type: ignore[assignment]

    def agents_of_kind(self, kind: str) -> list[TownAgent]:
        """Return the agents of a kind that a feature declares, which may be none."""
        return list(self._llmabm.additions.agents.get(kind, (None, ()))[1])

    def return_home(self, agent: TownAgent, hours: int) -> None:
        """Bring an agent home at the start of the step that is `hours` from now, and at no earlier time."""
        agent.back_at = self._llmabm.hours_done + hours

    def kind_of_day(self, day: int) -> Hashable:
        """Days are alike when they have the same news, and are both weekdays or both not."""
        return self.timeline.news(day), self.calendar.is_weekend(day)

    def summarise_day(self) -> dict[str, Any]:
        """Return today's row of `daily.csv`."""
        waking = [self.at_home_by_hour[24 * self.day + hour] for hour in WAKING_HOURS]
        locked = [self.timeline.locked_down(self.day, hour) for hour in range(24)]
        return {
            "day": self.day,
            "date": self.calendar.date(self.day).isoformat(),
            "lockdown": round(sum(locked) / 24, 6) if len(set(locked)) > 1 else int(self.locked_down),
            "share_at_home": round(sum(waking) / len(waking), 6),
            **(self._visits | self.today),
        }

    def _llmabm_extend(self, town: Town) -> None:
        """Take the same town with more places."""
        self.town, self.destinations = town, town.destinations
        self.ids, self.nodes = town.places["id"].tolist(), town.places["node"].tolist()
        self.place_state = PlaceStates(self._llmabm.state.places, town)
        self.space._extend(town)

    def _llmabm_declared_agent(self, person: Person) -> TownAgent:
        return DeclaredAgent(self, person)

    def _llmabm_make_crowd(self) -> None:
        if crowd := self._llmabm.views.crowd:
            crowd.make_all()

    def _llmabm_enlist(self, agent: Any, unique_id: int) -> None:
        """Tell Mesa of an agent that has had its id and its row all along."""
        following, self.agent_id_counter = self.agent_id_counter, unique_id  # type: ignore[has-type]
        super(Model, self).register_agent(agent)
        self.agent_id_counter = following

    def _llmabm_sort_agents(self) -> None:
        """Mesa keeps agents in the order that it met them."""
        agents = list(self._llmabm.made_agents())
        if (ordered := sorted(agents, key=attrgetter("unique_id"))) != agents:
            for agent in ordered:
                super(Model, self).deregister_agent(agent)
                self._llmabm_enlist(agent, agent.unique_id)
            self.space._sort()

    def _llmabm_end_day(self) -> None:
        row = (
            self.summarise_day() | self._llmabm.feature_columns()
        )  # reports need the usual columns, which an override may leave out
        self.daily.append(row if row.keys() >= _USUAL else TownModel.summarise_day(self) | row)
        for name in self.daily[-1]:
            if name not in self._collector.model_vars:  # a feature can add a column on any day
                self._collector.model_reporters[name] = partial(_value, name)
                self._collector.model_vars[name] = [_value(name, self, r) for r in self.daily[:-1]]
        self._collector.collect(self)


def _value(column: str, model: TownModel, row: Mapping[str, Any] | None = None) -> Any:
    return (row or model.daily[-1]).get(column, 0 if column in model._llmabm.counted else None)
