"""One hour of everyone who follows habits: choose places, travel, apply effects, record, and come home."""

from collections.abc import Mapping
from typing import Any, NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray

from ...features.format import Action
from ...world.calendar import Calendar
from ...world.habits import ACTIVITIES, Habits
from ...world.habits.draws import choose
from ...world.habits.names import Floats
from .. import actions, doing
from ..columns import Index
from ..departures import Departures, Situation
from ..events import EventBatch, blank_numbers
from ..places import TownSource, admitted
from ..rules import run_trip_rules
from ..town import NOWHERE
from ..travel import STAYS, is_disrupted, set_out, usual_modes
from ..wants import Want
from .offers import take_offers
from .planning import Outlook, Plan, Planner
from .repertoire import Repertoire, habitual_actions
from .stops import HOME, MINUTES_A_DAY, TURNS, Stops, hour_of

#: A trip that takes the place of another lasts no longer than this.
_REPLACEMENT_MINUTES = 90
_NOT_OUT = np.iinfo(np.int32).max
_AS_PLANNED, _DROPPED, _CLOSED, _NO_TRANSPORT, _FULL, _REPLACED = range(6)
_REASONS = ("dropped", "closed", "no_transport", "full", "replaced")
_REDRAWS = 4
_READ_FOR_A_STOP = ("place", "habit.until", "habit.move", "arrived", "habit.kind")


class Setting(TownSource, Protocol):
    """What the stepper needs to know of its model besides."""

    @property
    def calendar(self) -> Calendar:
        """The dates."""


class Trips(NamedTuple):
    """What became of some stops. A stay at home has the activity HOME, and `place` NOWHERE.

    `mode` is -1 unless a shock made it matter before setting out, and `delay` is the minutes that this added.
    """

    row: Index
    planned: NDArray[np.int8]
    activity: NDArray[np.int16]
    origin: NDArray[np.int32]
    place: NDArray[np.int32]
    change: NDArray[np.int8]
    offer: NDArray[Any]
    mode: NDArray[np.int8]
    delay: NDArray[np.int16]


class Stepper:
    """Steps the rows whose `habit.kind` is set. The actions that are in force now are the habitual ones.

    It adds these columns: `habit.who`, a position in WHO; `habit.until`, the minute of the run at which the
    current stop ends; and `habit.move`, which tells whether anything else has moved the agent since.

    Attributes:
        leanings: Each row's position in LEANINGS under today's news, if people are asked one by one.
    """

    def __init__(self, setting: Setting, habits: Habits) -> None:
        self.leanings: NDArray[np.int8] | None = None
        self._setting, self._habits, agents = setting, habits, setting.state.agents
        for name, kind, blank in (("kind", np.int16, -1), ("who", np.int8, -1), ("move", np.int64, 0)):
            agents.declare(f"habit.{name}", kind, blank)
        agents.declare("habit.until", np.int32, _NOT_OUT)
        self.habitual: Mapping[str, Action] = habitual_actions(setting.state.rulebook)
        self._known = set(setting.state.rulebook.actions)
        self._plan: Plan | None = None
        self._planned_for: object = None
        self._repertoire: Repertoire | None = None
        self._repertoires: list[Repertoire] = []

    @property
    def outlook(self) -> Outlook | None:
        """What people made of the latest day."""
        return self._plan.outlook if self._plan else None

    def shut(self, closed: frozenset[int]) -> frozenset[str]:
        """Return the activities that some closures leave with nowhere to go."""
        return self._repertoire_for(closed).shut

    def step(
        self, day: int, hour: int, situation: Situation, closed: frozenset[int], departures: Departures
    ) -> tuple[Trips, list[Action]]:
        """Make an hour's trips, and return them with the actions that their activities number."""
        self._day, self._now, self._departures = day, day * MINUTES_A_DAY + 60 * hour + 30, departures
        self._close(closed)
        plan, made = self._plan_for(hour, situation), []
        # Effects wait for the end of the hour, to be applied at once, unless they depend on where one is.
        applied = [
            self._can.actions[number] for number in self._can.declared if number not in self._can.planned
        ]
        at_once = any(actions.depends_on_place(self._setting.state, each) for each in applied)
        for stops in plan.turns.pop(hour, []):
            made.append(self._applied(self._go(stops), at_once))
        self._come_home()
        if len(plan.waiting.row) or not made:
            made.append(self._applied(self._go(self._added(plan, hour)), at_once))
        trips = Trips._make(map(np.concatenate, zip(*(trips for trips, _ in made), strict=True)))
        worked = np.concatenate([worked for _, worked in made]) if at_once else self._apply(trips)
        self._come_home()
        self._record(trips, worked, 24 * day + hour)
        return trips, self._can.actions

    def _repertoire_for(self, closed: frozenset[int]) -> Repertoire:
        rulebook = self._setting.state.rulebook
        for each in self._repertoires:
            if each.made_for[0] is rulebook.actions and each.made_for[1] is closed:
                return each
        made = Repertoire(self._setting.town, rulebook, self.habitual, self._known, closed)
        self._repertoires = [*self._repertoires[-2:], made]  # a day has few sets of closures
        return made

    def _close(self, closed: frozenset[int]) -> None:
        """Take up any change in the actions or the closures. Those in a place that has closed leave it."""
        self._can = self._repertoire_for(closed)
        if self._can is not self._repertoire:
            self._repertoire, agents = self._can, self._setting.state.agents
            until = agents["habit.until"]
            until[(until != _NOT_OUT) & self._can.is_closed[agents["place"]]] = self._now - 60

    def _plan_for(self, hour: int, situation: Situation) -> Plan:
        setting, state, asks = self._setting, self._setting.state, self._departures.asks
        factors = self._departures.factors([action.name for action in self.habitual.values()])
        wanted = self._day, situation, factors.tolist(), state.rulebook.in_force
        if self._plan is None or wanted != self._planned_for:
            rows = np.flatnonzero((state.agents["habit.kind"] >= 0) & (state.agents["place"] != NOWHERE))
            weekday = setting.calendar.date(self._day).weekday()
            planner = Planner(state, rows, setting.draws, self._habits.days, self._day, weekday)
            told = actions.told(setting, rows) if asks else []
            outlook = planner.outlook(situation, self._departures, told, factors, self.leanings)
            is_first, self._planned_for = self._plan is None, wanted
            self._plan = planner.plan(
                outlook,
                hour,
                offers=any(asks or n in self._can.planned for n in self._can.offers.get(HOME, ())),
            )
            if is_first and hour == 0:
                self._go(planner.under_way(outlook))
                state.clear_footfall()
        return self._plan

    def _added(self, plan: Plan, hour: int) -> Stops:
        """Take from the waiting stops one for each person who is at home, and let it begin in this hour."""
        waiting = plan.waiting
        due = np.flatnonzero(waiting.turn < (hour + 1) * TURNS)
        due = due[self._setting.state.is_in(waiting.row[due])]
        due = due[np.unique(waiting.row[due], return_index=True)[1]]
        stops, waiting.turn[due] = waiting.where(due), 24 * TURNS
        late = 60 * (hour - hour_of(stops.start))
        return stops._replace(start=stops.start + late, end=stops.end + late)

    def _go(self, stops: Stops) -> Trips:
        """Settle what each stop is and where, and take people there."""
        state, agents = self._setting.state, self._setting.state.agents.arrays
        here, until, move, arrived, kind = (agents[name].take(stops.row) for name in _READ_FOR_A_STOP)
        home, is_out = state.lodging(stops.row), (until != _NOT_OUT) & (move == arrived)
        free = (is_out | state.is_in(stops.row)) & (kind >= 0)
        if not (free := free & self._allowed(stops.planned, stops.row)).all():
            some = np.flatnonzero(free)
            stops, here, home, until, is_out = (
                stops.where(some),
                *(x.take(some) for x in (here, home, until, is_out)),
            )
        midnight = np.int32(self._day * MINUTES_A_DAY)
        chained = is_out & (until >= stops.start + midnight)
        trips = self._settle(stops, np.where(chained, here, home))

        going = np.flatnonzero(trips.place != NOWHERE)
        by_way_of_home = going[(is_out & ~chained)[going]]
        state.move_all(stops.row[by_way_of_home], home[by_way_of_home])
        rows, end = stops.row[going], (self._ends(stops, trips) + trips.delay)[going] + midnight
        state.move_all(rows, trips.place[going])
        state.set_activity(rows, self._can.objects[trips.activity[going]])
        agents["habit.until"][rows], agents["habit.move"][rows] = end, agents["arrived"][rows]
        agents["back_at"][rows], agents["booked"][rows] = hour_of(end), 0
        return trips

    def _settle(self, stops: Stops, origin: NDArray[np.int32]) -> Trips:
        """A stop that is dropped or shut may be replaced, and then any new action is offered."""
        assert self._plan is not None
        outlook, asks = self._plan.outlook, self._departures.asks
        activity = np.where(stops.kept, stops.planned, HOME).astype(np.int16)
        place = self._places(activity, stops, origin)
        change = np.where(stops.kept, _AS_PLANNED, _DROPPED).astype(np.int8)
        if len(lost := np.flatnonzero((place == NOWHERE) & (stops.planned != HOME))):
            some = stops.where(lost)
            is_shut = some.kept | self._can.is_shut[some.planned]
            change[lost[is_shut]], activity[lost] = _CLOSED, HOME
            if asks:
                self._note_lost(some.where(is_shut), closed=True)
            if asks and not outlook.situation.normal:
                self._note_lost(some.where(~is_shut), closed=False)
            if (chances := outlook.response.replacement).any():
                weights = np.column_stack([chances, 1 - chances.sum(axis=1)])[some.planned]
                instead = choose(weights, self._draw(some, "instead"))
                lost, instead = lost[instead < len(ACTIVITIES)], instead[instead < len(ACTIVITIES)]
                place[lost] = self._places(instead, stops.where(lost), origin[lost])
                activity[lost] = np.where(place[lost] == NOWHERE, HOME, instead)
        offer = np.full(len(place), None)
        if self._can.offers:
            uniform = self._draw(stops, "offer")
            chosen, offer = take_offers(
                stops, activity, self._can, outlook, self._departures, self._can_do, uniform, self._unasked
            )
            for number in sorted(self._can.planned):
                if len(at := np.flatnonzero(chosen == number)):
                    went = at[self._carry_out(number, stops.row[at], offer[at])]
                    activity[went], place[went], change[went] = HOME, NOWHERE, _REPLACED
                    chosen[at] = activity[at]  # whoever was turned away keeps to their habit
            taken, activity = np.flatnonzero(chosen != activity), chosen
            place[taken] = self._places(chosen[taken], stops.where(taken), origin[taken])
        mode, delay = np.full(len(place), -1, np.int8), np.zeros(len(place), np.int16)
        trips = Trips(stops.row, stops.planned, activity, origin, place, change, offer, mode, delay)
        self._hinder(trips, stops)
        return trips

    def _hinder(self, trips: Trips, stops: Stops) -> None:
        """Keep at home those who have no way to travel, or find no room."""
        state = self._setting.state

        def stay(at: Index, why: int) -> None:
            trips.activity[at], trips.place[at], trips.change[at] = HOME, NOWHERE, why

        if is_disrupted(state) and len(at := np.flatnonzero(trips.place != NOWHERE)):
            purposes = [action.counts_as or "" for action in self._can.actions]
            ways = set_out(
                self._setting, trips.row[at], trips.origin[at], trips.place[at], purposes, trips.activity[at]
            )
            trips.mode[at], trips.delay[at] = ways.mode, (2 * ways.delay).clip(0, MINUTES_A_DAY // 2)
            stay(stranded := at[ways.mode == STAYS], _NO_TRANSPORT)
            if self._departures.asks:
                self._note_lost(stops.where(stranded[stops.planned[stranded] != HOME]), closed=False)
        if state.places.size > len(self._setting.town.original.places):
            at = np.flatnonzero(trips.place != NOWHERE)
            stay(
                at[~admitted(state, trips.row[at], trips.place[at], self._draw(stops.where(at), "queue"))],
                _FULL,
            )

    def _unasked(self, number: int, stops: Stops) -> NDArray[np.bool_]:
        rows = doing.able(self._setting, action := self._can.actions[number], stops.row)
        return np.isin(stops.row, rows.index[doing.at_its_rate(self._setting, action, rows)])

    def _carry_out(self, number: int, index: Index, questions: NDArray[Any]) -> NDArray[np.bool_]:
        """An action of format 2 makes its own journey and its own event. Return who went ahead."""
        rows = doing.able(self._setting, action := self._can.actions[number], index)
        return np.isin(
            index, doing.carry_out(self._setting, action, rows, questions[np.isin(index, rows.index)])
        )

    def _places(self, activity: NDArray[Any], stops: Stops, origin: NDArray[np.int32]) -> NDArray[np.int32]:
        """Return an open place that can be reached for each activity, or NOWHERE."""
        place, journeys = self._open_places(activity, stops, origin, "place"), self._setting.state.journeys
        for attempt in range(_REDRAWS + 1 if journeys.closed else 0):
            at = np.flatnonzero((place != NOWHERE) & ~journeys.connects(origin, place))
            again = self._open_places(activity[at], stops.where(at), origin[at], f"place {attempt}")
            place[at] = again if attempt < _REDRAWS else NOWHERE
        return place

    def _open_places(
        self, activity: NDArray[Any], stops: Stops, origin: NDArray[np.int32], purpose: str
    ) -> NDArray[np.int32]:
        agents, uniform = self._setting.state.agents, self._draw(stops, purpose)
        place, own = self._can.near(activity, origin, uniform), self._can.own_place[activity]
        at = np.flatnonzero(own == self._can.BASE)
        place[at] = agents["base"][stops.row[at]]
        if len(at := np.flatnonzero(own == self._can.FRIEND)):
            place[at] = self._setting.state.friends_of(stops.row[at], uniform[at])
        return np.where(self._can.is_closed[place], np.int32(NOWHERE), place)

    def _ends(self, stops: Stops, trips: Trips) -> NDArray[np.int32]:
        end = stops.end.astype(np.int32)
        if len(other := np.flatnonzero(trips.activity != stops.planned)):
            activity, start = trips.activity[other], stops.start[other]
            replaced = np.minimum(end[other], start + _REPLACEMENT_MINUTES)
            end[other] = np.where(activity < len(ACTIVITIES), replaced, start + self._can.minutes[activity])
        return end

    def _allowed(self, activity: NDArray[Any], rows: Index) -> NDArray[np.bool_]:
        """Tell for whom the condition of their activity's action holds."""
        allowed = np.ones(len(rows), bool)
        for number in self._can.conditional:
            if len(at := np.flatnonzero(activity == number)):
                allowed[at] = actions.offered(self._setting, self._can.actions[number], rows[at])
        return allowed

    def _can_do(self, number: int, stops: Stops) -> NDArray[np.bool_]:
        if number in self._can.planned:
            return np.isin(stops.row, doing.able(self._setting, self._can.actions[number], stops.row).index)
        activity, home = np.full(len(stops.row), number), self._setting.state.lodging(stops.row)
        able = self._allowed(activity, stops.row)
        return (
            able & (self._places(activity, stops, home) != NOWHERE) if self._can.actions[number].to else able
        )

    def _draw(self, stops: Stops, purpose: str) -> Floats:
        return self._setting.draws.in_bulk(self._day, stops.key, purpose)

    def _note_lost(self, stops: Stops, *, closed: bool) -> None:
        state = self._setting.state
        for number in np.flatnonzero(np.bincount(stops.planned)).tolist():
            want = Want(action=self._can.actions[number].name, closed=closed, dropped=not closed)
            state.wants.note_all(want, state.agents["id"][stops.row[stops.planned == number]], self._day)

    def _applied(self, trips: Trips, now: bool) -> tuple[Trips, Any]:
        return trips, self._apply(trips) if now else None

    def _apply(self, trips: Trips) -> NDArray[np.bool_]:
        worked = np.ones(len(trips.row), bool)
        for number in self._can.declared:
            if len(at := np.flatnonzero(trips.activity == number)):
                worked[at] = actions.attempt_all(self._setting, self._can.actions[number], trips.row[at])
        return worked

    def _come_home(self) -> None:
        state, agents = self._setting.state, self._setting.state.agents
        due = np.flatnonzero(agents["habit.until"] <= self._now)
        agents["habit.until"][due] = _NOT_OUT
        due = due[agents["habit.move"][due] == agents["arrived"][due]]
        state.send_home(due)

    def _record(self, trips: Trips, worked: NDArray[np.bool_], time: int) -> None:
        """A stop that is not made is an event too: the action "home", with the reason as its outcome."""
        assert self._plan is not None
        state, stayed = self._setting.state, trips.activity == HOME
        count, names = len(ACTIVITIES), [action.name for action in self._can.actions]
        reasons = [f"{name}_{why}" for why in _REASONS for name in names[:count]]
        questions, numbers = (
            list(self._plan.outlook.response.question_ids),
            blank_numbers(len(stayed)),
        )
        agent, action, place, question, outcome, metres, origin, mode, _ = numbers
        agent[:], place[:], question[:] = state.agents["id"][trips.row], trips.place, trips.planned
        action[:] = np.where(stayed, len(names), trips.activity)
        outcome[:] = np.where(stayed, 2 + count * (trips.change - 1) + trips.planned, ~worked)
        if self._can.offers and len(at := np.flatnonzero(trips.offer.astype(bool))):
            offers, which = np.unique(trips.offer[at], return_inverse=True)
            questions, question[at] = questions + offers.tolist(), count + which
        went = np.flatnonzero(trips.place != NOWHERE)
        journeys = state.journeys
        metres[went] = journeys.all_metres(trips.origin[went], trips.place[went])
        origin[went] = trips.origin[went]
        mode[went] = (
            trips.mode[went]
            if is_disrupted(state)
            else usual_modes(self._setting, trips.row[went], metres[went])
        )
        run_trip_rules(self._setting, trips.row[went], mode[went], metres[went])
        if (idle := stayed & (trips.planned == HOME)).any():
            numbers = numbers.compress(~idle, axis=1)
        words = [*names, "home"], journeys.place_ids, questions, ["done", "failed", *reasons]
        state.event_log.add_batch(EventBatch(float(time), numbers, words))
