"""Say what a run will ask of a paid service, from a rehearsal on a copy of its model."""

import copy
import time

from ..engine.events import EventLog
from ..engine.loop import run_days
from ..llm.ledger import Ledger
from ..llm.scheduler import LLM
from ..modelling.host import host_of
from ..modelling.model import Model
from .recording import is_recording
from .rehearsal import Bill, Rehearsal, is_metered

_MOST_SECONDS = 30
_CAP = "To set a cap, use LLMABM_SERVER_MAX_REQUESTS or LLMABM_SERVER_MAX_TOKENS."


def expected_bill(model: Model, days: int) -> str | None:
    """Describe the requests and tokens of the coming days, if any would go to a metered service."""
    llm = model.llm if is_recording(model.llm) else None
    if llm is None or not any(map(is_metered, host_of(model).dispatcher.answering(llm))):
        return None
    bill, done, ended_by = Bill(), 0, ""
    fresh = {
        id(model.llm): LLM(Rehearsal(llm, bill)),
        id(model.ledger): Ledger(),
        id(model.event_log): EventLog(),
    }
    deadline = time.monotonic() + _MOST_SECONDS
    try:
        with host_of(model).randomness_kept():
            host = host_of(copy.deepcopy(model, fresh))
            host.on_batch = None
            done = sum(1 for _ in run_days(host, days, lambda: time.monotonic() > deadline))
            if done < days and host.running:
                ended_by = (
                    f"The dry run for this estimate had time for only {done} of the {days} days, so expect "
                    "the real cost to be higher. "
                )
    except Exception as error:  # a scenario need not cope with made-up answers, nor with being copied
        ended_by = (
            f"The dry run for this estimate ended early ({error!r:.100}), so expect the real cost to be "
            "higher. "
        )
    return (
        f"This run will send about {_rounded(bill.requests)} requests and use about {_rounded(bill.tokens)} "
        f"tokens, beyond what is cached. {ended_by}That does not include a reasoning model's thinking, or "
        f"asking the agents what they want. {_CAP}"
    )


def _rounded(count: int) -> str:
    return f"{float(f'{count:.2g}'):,.0f}"
