"""One agent's own attempt at an action, as `perform` and `go` make it."""

from typing import Any

import numpy as np

from ..engine import doing
from ..engine.partners import with_partners
from ..engine.rows import Rows
from ..features.changes import OUTCOMES, Outcome
from ..features.format import Action
from .host import Host


def perform(host: Host, agent: Any, action: Action) -> bool:
    """Have one agent try an action where it is, and record it."""
    if host.state.rulebook.plan_of(action):
        outcome, other, _ = settle_for(host, agent, action, None)
    elif has_run_out(host, agent, action):
        outcome, other = Outcome.UNAVAILABLE, None
    else:
        outcome, other = Outcome.DONE if host.attempt(agent, action) else Outcome.FAILED, None
    host.model.record_event(
        agent, action.name, outcome=OUTCOMES[outcome], decision=agent.last_decision, other=other
    )
    if (
        outcome <= Outcome.FAILED
        and action.counts_as
        and not action.to
        and "first_release" not in host.settled
    ):
        host.count_visits(action, np.array([agent._llmabm_row]), None)
    return outcome == Outcome.DONE


def settle_for(host: Host, agent: Any, action: Action, place: int | None) -> tuple[Outcome, Any, Any]:
    """Try an action of format 2 for one agent. Return the outcome, any other agent, and its way there."""
    rows = Rows(host, np.array([agent._llmabm_row]))
    rows = rows if place is None else rows.linked_to(there=np.array([place]))
    with host.state.rulebook.guarding():
        if action.partner and (plan := host.state.rulebook.plan_of(action)):
            rows = with_partners(rows, action, plan)
    if not len(rows):
        return Outcome.NO_PARTNER, None, None
    made = doing.attempt(host, action, rows, has_arrived=place is None)
    other = host.views.of(rows.links["other"])[0] if "other" in rows.links else None
    return Outcome(made.outcome.item()), other, made.ways


def has_run_out(host: Host, agent: Any, action: Action) -> bool:
    """Tell whether an action that an agent has just chosen went off offer while it decided."""
    if action.when == "true" or agent.decided_at != host.model.time or "first_release" in host.settled:
        return False
    was_chosen = any(each.chosen == action.name for each in agent.last_decisions)
    return was_chosen and not host.state.rulebook.is_offered(action, agent)
