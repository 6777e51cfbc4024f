"""Keep a town's places, agents and shocks in line with the features in force, and its map with the shocks."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from ..engine import doing
from ..engine.refuge import rehouse
from ..engine.rows import Rows, agents_where, everyone
from ..errors import InputError, suggest
from ..features.additions import AgentKind, PlaceKind
from ..features.plans import KindPlan, Plans, ShockPlan
from ..world.journeys import BulkJourneys, Journeys
from ..world.policy import Timeline
from ..world.population import Person
from ..world.shocks import Shock, is_within, streets_closed_by
from ..world.siting import places_at, places_beside, serving_sites

_WORKING_AGE = 35


class Additions:
    """The part of a town's host that looks after what features of format 2 add.

    Attributes:
        places: The rows of each kind of place in force, with its plan.
        agents: The agents of each kind in force, likewise.
    """

    def __init__(self, host: Any) -> None:
        self._host = host
        self.places: dict[str, tuple[KindPlan[PlaceKind], range]] = {}
        self.agents: dict[str, tuple[KindPlan[AgentKind], list[Any]]] = {}
        self._plans: list[Plans] = []
        self._begun: dict[str, int] = {}  # the day on which each declared shock that has not ended began
        self._over: set[str] = set()
        self._closures: dict[tuple[frozenset[int], tuple[int, ...]], frozenset[int]] = {}
        self._closed: frozenset[int] = frozenset()
        self._homes: tuple[frozenset[int], list[int]] = frozenset(), []

    def check(self, plans: Plans) -> None:
        """Refuse what would not fit this town, before anything is changed."""
        town = self._with_sites(plans.places, plans.shocks)[0]
        Timeline([each.shock for each in plans.shocks]).check(town)
        for each in plans.agents:
            self._bases(each, town)

    def update(self) -> None:
        """Make what new features declare, and retire what withdrawn ones did."""
        if (plans := self._host.state.rulebook.plans) is self._plans:
            return
        self._plans, host = plans, self._host
        self._update_places([each for some in plans for each in some.places])
        self._update_agents([each for some in plans for each in some.agents])
        for name in self._begun.keys() - {each.shock.name for each in self._shocks}:
            self._end(name, host.hours_done)

    def start_day(self) -> None:
        """Start and end the declared shocks, by how things stand this morning."""
        host, today = self._host, self._host.hours_done // 24
        host.state.totals.clear()
        for plan in self._shocks:
            name, town = plan.shock.name, everyone(host, "town")
            is_late = plan.shock.end is not None and today >= plan.shock.end
            with host.state.rulebook.guarding():
                if name in self._begun:
                    has_lasted = plan.days is not None and today >= self._begun[name] + plan.days
                    if is_late or has_lasted or (plan.until and plan.until(town)[0]):
                        self._end(name, host.hours_done)
                        self._over |= set() if plan.until else {name}
                elif (
                    name not in self._over
                    and today >= plan.shock.start
                    and not is_late
                    and plan.when(town)[0]
                    and not (plan.until and plan.until(town)[0])
                ):
                    shock = replace(plan.shock, news=plan.news(town)[0][0], start=today, end=None)
                    if plan.among:  # an area that is left with nothing to close would close everything
                        closes = shock.closes or shock.closes_streets or shock.closes_homes
                        shock = replace(shock, removes=(), area=shock.area if closes else None)
                    self._begun[name], host.model.timeline = today, host.model.timeline.with_shock(shock)

    def closed(self, by_shocks: frozenset[int], hour: int) -> frozenset[int]:
        """Add the new places that are not open at an hour. Equal answers are the same object."""
        town = self._host.town
        if len(town.places) == len(town.original.places):
            return by_shocks
        are_open = [rows for plan, rows in self.places.values() if is_within(plan.declared.hours, hour)]
        shut = tuple(sorted({*range(len(town.original.places), len(town.places))}.difference(*are_open)))
        return self._closures.setdefault((by_shocks, shut), by_shocks.union(shut))

    def close_map(self, shocks: tuple[Shock, ...]) -> None:
        """Have this hour's closures take effect on the places, the homes, the streets and the modes."""
        host, state, model = self._host, self._host.state, self._host.model
        if model.closed is not self._closed or len(state.is_closed) != state.places.size + 1:
            self._closed, state.is_closed = model.closed, np.zeros(state.places.size + 1, bool)
            state.is_closed[[*model.closed, -1]] = True
        now = [shock for shock in shocks if shock.closes_at(model.hour)]
        if state.displaced or any(shock.closes_homes for shock in now):
            by_shocks = model.timeline.closed(model.town, model.day, model.hour)
            shelters = [row for row in state.shelters.tolist() if row not in by_shocks]
            if self._homes != (by_shocks, shelters) or not state.displaced:
                self._homes, shut = (by_shocks, shelters), np.zeros(state.places.size + 1, bool)
                shut[[*by_shocks, *range(len(model.town.original.places), state.places.size), -1]] = True
                shut[shelters] = False
                rehouse(host, shut, np.array(shelters, np.intp))
        streets = frozenset[int]().union(*(streets_closed_by(shock, model.town.original) for shock in now))
        if streets != state.journeys.closed:
            self._reroute(streets)
        names = {shock.name for shock in now}
        state.removed = [(shock.removes, None) for shock in now if shock.removes]
        state.removed += [
            (p.shock.removes, p.among) for p in self._shocks if p.among and p.shock.name in names
        ]

    def act(self) -> None:
        """Offer its actions in order to each new agent who is idle in working hours, until it takes one."""
        host, state = self._host, self._host.state
        for kind, (plan, _) in self.agents.items():
            if is_within(plan.declared.hours, host.model.hour):
                idle = np.flatnonzero((state.agents["kind"] == state.number_of(kind)) & state.at_home())
                for action in [each for each in state.rulebook.actions.values() if each.by == kind]:
                    idle = np.setdiff1d(idle, doing.offer(host, action, idle))

    @property
    def _shocks(self) -> list[ShockPlan]:
        return [each for plans in self._host.state.rulebook.plans for each in plans.shocks]

    def _end(self, name: str, hour: int) -> None:
        model, since = self._host.model, 24 * self._begun.pop(name)
        ending = [s for s in model.timeline.shocks if (s.name, s.since, s.until) == (name, since, None)]
        kept = [shock for shock in model.timeline.shocks if shock not in ending or since < hour]
        model.timeline = Timeline(s.between(since, hour) if s in ending else s for s in kept)

    def _reroute(self, streets: frozenset[int]) -> None:
        """Whoever would be cut off from home gets there just before the streets close."""
        state, town = self._host.state, self._host.town
        journeys = BulkJourneys(town, streets) if streets else state.open_journeys
        rows = np.flatnonzero(state.relations.present())
        state.send_home(rows[~journeys.connects(state.agents["place"][rows], state.lodging(rows))])
        state.journeys = journeys

    def _with_sites(
        self, plans: list[KindPlan[PlaceKind]], more_shocks: Sequence[ShockPlan] = ()
    ) -> tuple[Any, dict[str, range]]:
        """Return the town with the places of any of some kinds that it lacks, and their rows."""
        town, rows = self._host.town, {}
        for plan in plans:
            kind, earlier = plan.declared, self.places.get(plan.declared.kind)
            if earlier and _siting(earlier[0]) == _siting(plan):
                rows[kind.kind] = earlier[1]
                continue
            if kind.at:
                more = places_at(town, kind.kind, kind.at)
            else:
                more = places_beside(
                    town,
                    kind.kind,
                    serving_sites(town, plan.how_many, kind.beside, self._area(kind, more_shocks)),
                )
            rows[kind.kind] = range(len(town.places), len(town.places) + len(more))
            town = town.with_places(more) if len(more) else town
        return town, rows

    def _area(self, kind: PlaceKind, more: Sequence[ShockPlan]) -> Any:
        shocks = [*self._host.model.timeline.shocks, *(each.shock for each in (*self._shocks, *more))]
        areas = {shock.name: shock.area for shock in shocks if shock.area}
        if kind.outside and kind.outside not in areas:
            raise InputError(f"no shock called {kind.outside!r} has an area. {suggest(kind.outside, areas)}")
        return areas.get(kind.outside or "")

    def _update_places(self, plans: list[KindPlan[PlaceKind]]) -> None:
        host, state = self._host, self._host.state
        (town, rows), first = self._with_sites(plans), state.places.size
        self.places = {plan.declared.kind: (plan, rows[plan.declared.kind]) for plan in plans}
        if town is not host.town:
            kind = BulkJourneys if isinstance(state.open_journeys, BulkJourneys) else Journeys
            state.footfall()
            state.places.grow(len(town.places) - first)
            state.relations.town, state.open_journeys = town, kind(town)
            state.journeys = (
                BulkJourneys(town, state.journeys.closed) if state.journeys.closed else state.open_journeys
            )
            state.is_closed = np.append(state.is_closed[:-1], [False] * (len(town.places) - first) + [True])
            host.model._llmabm_extend(town)
        added = range(len(town.original.places), len(town.places))
        state.relations.retired = sorted({*added}.difference(*rows.values()))
        state.shelters = np.array(
            [row for p, some in self.places.values() if p.declared.shelter for row in some], np.intp
        )
        for plan, some in self.places.values():
            state.places["capacity"][some] = np.inf if plan.capacity is None else plan.capacity
        self._start_variables(first)

    def _start_variables(self, first_new_place: int) -> None:
        """Give the starting values of format 2 that are lacking, in order, since one may read another."""
        host, state, rulebook = self._host, self._host.state, self._host.state.rulebook
        names = {name for each in rulebook.in_force if each.format > 1 for name in each.variables}
        for name, variable in [pair for pair in rulebook.variables.items() if pair[0] in names]:
            state.totals.clear()
            is_shared = variable.of in ("place", "area", "town")
            rulebook.start_variable(
                name,
                everyone(host, variable.of) if is_shared else agents_where(host, state.relations.present()),
            )
            if variable.of == "area":  # what lies outside every area has no columns to start from
                lacking = np.flatnonzero(np.isnan(state.tables["area"].variable(name)))
                Rows(host, lacking, "area").write("area", name, variable.usual_start)
            for plan, some in self.places.values():
                new = np.array([row for row in some if row >= first_new_place], np.intp)
                self._start(plan, Rows(host, new, "place"), [name])
        state.totals.clear()

    def _update_agents(self, plans: list[KindPlan[AgentKind]]) -> None:
        host, state, before, self.agents = self._host, self._host.state, self.agents, {}
        for plan in plans:
            kind, earlier = plan.declared.kind, before.get(plan.declared.kind)
            bases = self._bases(plan, host.town)
            if earlier and [agent.person.home for agent in earlier[1]] == bases:
                self.agents[kind] = plan, before.pop(kind)[1]
                continue
            state.kinds += [kind] * (kind not in state.kinds)
            first = max(host.model.households, default=-1) + 1
            people = [Person(first + n, base, _WORKING_AGE, kind, None) for n, base in enumerate(bases)]
            self.agents[kind] = (
                plan,
                (agents := [host.model._llmabm_declared_agent(person) for person in people]),
            )
            rows = np.array([agent._llmabm_row for agent in agents], np.intp)
            state.agents["kind"][rows], state.agents["resident"][rows] = state.number_of(kind), False
            host.start_newborn()
            self._start(plan, Rows(host, rows), state.rulebook.variables)
        for _, agents in before.values():
            for agent in agents:
                agent.remove()

    def _bases(self, plan: KindPlan[AgentKind], town: Any) -> list[int]:
        town.destinations.check(plan.declared.base)
        new = [
            row
            for row in town.destinations.matching(plan.declared.base).tolist()
            if row >= len(town.original.places) and row not in self._host.state.relations.retired
        ]
        sites = new or serving_sites(town, min(plan.how_many, 20), plan.declared.base)
        return np.resize(sites, plan.how_many).tolist()  # type: ignore[no-any-return]

    def _start(self, plan: KindPlan[Any], rows: Rows, names: Iterable[str]) -> None:
        for name in [name for name in names if name in plan.starts and len(rows)]:
            variable = self._host.state.rulebook.variables[name]
            rows.write(variable.of, name, np.clip(plan.starts[name](rows), variable.min, variable.max))


def _siting(plan: KindPlan[PlaceKind]) -> object:
    return plan.how_many, plan.declared.at, plan.declared.beside, plan.declared.outside
