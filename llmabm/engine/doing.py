"""Actions of format 2, for many rows or for one: who can, who wants to, and what becomes of it."""

from typing import Any, NamedTuple, cast

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from ..features.changes import OUTCOMES, Change, Outcome
from ..features.format import Action
from ..world.modes import minutes
from .asking import Asker, ask_whether
from .columns import Index
from .events import EventBatch, blank_numbers, coded_questions
from .partners import with_partners
from .places import TownSource, admitted, with_places
from .rows import Rows
from .rules import run_trip_rules
from .town import TownState
from .travel import STAYS, Ways, set_out, set_out_by
from .wants import Want

FAILING_DAYS = 3


class Attempts(NamedTuple):
    """Some attempts at one action, with how each would travel if the action has a `to`."""

    rows: Rows
    outcome: NDArray[np.int8]
    ways: Ways | None

    @property
    def went_ahead(self) -> NDArray[np.bool_]:
        """Which were not turned away."""
        return self.outcome <= Outcome.FAILED


def able(source: Asker, action: Action, index: Index) -> Rows:
    """Return those of some agents who can do an action now, each with their place and their partner."""
    rulebook, rows = source.state.rulebook, Rows(source, index)
    with rulebook.guarding():
        rows = rows[rulebook.offered_to_rows(action, rows)]
        if (plan := rulebook.plan_of(action)) and len(rows):
            rows = with_partners(rows, action, plan) if action.partner else rows
            rows = (
                with_places(cast(TownSource, source), rows, action, plan) if action.to and len(rows) else rows
            )
            return rows[plan.change.is_possible(rows)] if len(rows) else rows
    return Rows(source, index[:0])


def at_its_rate(source: Asker, action: Action, rows: Rows) -> NDArray[np.bool_]:
    """Tell which of some rows take an action without being asked."""
    with source.state.rulebook.guarding():
        if (plan := source.state.rulebook.plan_of(action)) and len(rows):
            return np.asarray(rows.draw(f"takes {action.name}") < plan.rate(rows))
    return np.zeros(len(rows), bool)


def offer(source: Asker, action: Action, index: Index) -> Index:
    """Put an action to some agents as a question of its own. Return those who went ahead with it."""
    if not len(rows := able(source, action, index)):
        return rows.index
    if source.asks and action.is_asked:
        takes, questions = ask_whether(source, rows, action.says[0], f"takes {action.name}")
    else:
        takes, questions = at_its_rate(source, action, rows), np.full(len(rows), None)
    return carry_out(source, action, rows[takes], questions[takes])


def carry_out(source: Asker, action: Action, rows: Rows, questions: NDArray[Any]) -> Index:
    """Try an action for rows from `able`, take them there, and record it. Return those who went ahead."""
    if not len(rows):
        return rows.index
    order = np.argsort(rows.draw(f"{action.name} order"), kind="stable")
    made, state = attempt(source, action, rows[order]), source.state
    rows, went, numbers = made.rows, made.went_ahead, blank_numbers(len(rows))
    agent, name, place, question, outcome, metres, origin, mode, other = numbers
    texts, question[:] = coded_questions(questions[order])
    agent[:], name[:], outcome[:] = rows.ids, 0, made.outcome
    if action.partner:
        other[:] = rows.link("other").ids
    time, ids = source.time, pa.array([], pa.string())
    if isinstance(state, TownState):
        town, going = cast(TownSource, source), rows[went]
        time, ids = town.hours_done, state.journeys.place_ids
        if made.ways:
            place[:], origin[went] = rows.links["there"], state.agents["place"][going.index]
            metres[went], mode[went] = made.ways.metres[went], made.ways.mode[went]
            hours = action.hours + minutes(mode[went], metres[went]) / 30 + going.draw("time away")
            state.send_out(
                going.index, place[went], action, town.hours_done + np.maximum(hours.astype(int), 1)
            )
            run_trip_rules(source, going.index, mode[went], metres[went])
        town.count_visits(action, going.index, going.links.get("there"))
    state.event_log.add_batch(EventBatch(float(time), numbers, ([action.name], ids, texts, OUTCOMES)))
    return rows.index[went]


def attempt(source: Asker, action: Action, rows: Rows, *, has_arrived: bool = False) -> Attempts:
    """Settle some attempts in order, and apply the effects of those that go ahead. Nobody moves."""
    state, outcome, ways = source.state, np.full(len(rows), Outcome.DONE, np.int8), None

    def turn_away(reason: Outcome, passes: Any) -> None:
        if len(at := np.flatnonzero(outcome == Outcome.DONE)):
            outcome[at[~passes(rows[at])]] = reason

    with state.rulebook.guarding():
        if plan := state.rulebook.plan_of(action):
            if action.to and not has_arrived:
                ways = _ways(cast(TownSource, source), action, rows, outcome)
            if action.partner and action.partner.agrees:
                turn_away(Outcome.DECLINED, lambda some: _agree(source, action, some))
            if ways:
                town = cast(TownState, state)
                turn_away(
                    Outcome.FULL,
                    lambda some: admitted(town, some.index, some.links["there"], np.arange(len(some)) * 1.0),
                )
            at = np.flatnonzero(outcome == Outcome.DONE)
            if amendments := [each.change for each in state.rulebook.amendments_of(action)]:
                outcome[at] = Change.make_together([*amendments, plan.change], rows[at])
            else:
                outcome[at] = plan.change.make(rows[at], repeats=has_arrived)
            state.rulebook.handle(action, rows[outcome == Outcome.DONE])
            note_wants(source, action, rows, outcome == Outcome.DONE)
            return Attempts(rows, outcome, ways)
    return Attempts(rows, np.full(len(rows), Outcome.UNAVAILABLE, np.int8), None)


def amend(rows: Rows, action: Action) -> NDArray[np.bool_]:
    """Apply the amendments to an action. Return who could afford them."""
    rulebook = rows.source.state.rulebook
    with rulebook.guarding():
        changes = [each.change for each in rulebook.amendments_of(action)]
        return np.asarray(Change.make_together(changes, rows) == Outcome.DONE)
    return np.ones(len(rows), bool)


def note_wants(source: Asker, action: Action, rows: Rows, worked: NDArray[np.bool_]) -> None:
    """An action that keeps failing someone becomes a want of theirs."""
    wants = source.state.wants
    if wants.concern(action.name):
        wants.all_succeeded(action.name, rows.ids[worked])
    if not worked.all():
        wants.note_all(Want(action=action.name, days=FAILING_DAYS), rows.ids[~worked], source.day)


def _ways(source: TownSource, action: Action, rows: Rows, outcome: NDArray[np.int8]) -> Ways:
    state, there = source.state, rows.links["there"]
    origin = state.agents["place"][rows.index]
    is_joined = state.journeys.connects(origin, there)
    purpose, place = np.zeros(len(rows), np.intp), np.where(is_joined, there, origin)
    if action.mode:
        ways = set_out_by(source, action.mode, rows.links.get("other", rows.index), origin, place)
    else:
        ways = set_out(source, rows.index, origin, place, [action.counts_as or ""], purpose)
    outcome[ways.mode == STAYS] = Outcome.NO_TRANSPORT
    outcome[~is_joined] = Outcome.UNREACHABLE
    return ways


def _agree(source: Asker, action: Action, rows: Rows) -> NDArray[np.bool_]:
    plan, others, purpose = (
        source.state.rulebook.plan_of(action),
        rows.link("other"),
        f"agrees to {action.name}",
    )
    assert plan is not None and action.partner is not None
    if not source.asks or action.asks is False:
        return np.asarray(others.draw(purpose) < plan.consent(rows))
    words = action.partner.agrees
    doing = (
        words if isinstance(words, str) else source.words("consent")["agree"].replace("{}", action.says[0])
    )
    return ask_whether(source, others, doing, purpose)[0]
