"""The pilot run, which finds the boldness that gives a wanted number of burglaries in normal times."""

import copy
import logging
import math
from typing import TYPE_CHECKING

import numpy as np

import llmabm

from .agents import LOOKS

if TYPE_CHECKING:
    from .model import Burglary

log = logging.getLogger("llmabm")

_BOLDEST = 1000.0
_TOO_FEW = "The burglars find too few targets to reach that rate. Lower `rate`, or raise `burglars`."
_FIRST_GUESS = 0.05
_SETTLING_DAYS = 3
_MEASURED_DAYS = 7


def find_boldness(model: "Burglary", wanted_per_day: float) -> float:
    """Run a copy of the model with no policy, steering its boldness daily, and return what a week implies.

    It steers by the expected number of attempts, which is the sum of their chances. At realistic
    rates the pilot has too few actual ones to count.
    """
    pilot = copy.deepcopy(model)
    pilot.deep = 0  # ten days of deep agents would cost more than the run
    pilot.timeline, pilot.ledger, pilot.boldness = llmabm.Timeline(), model.ledger, _FIRST_GUESS
    pilot.rulebook.withdraw_additions()  # or a run with one could not be compared with a run without
    pilot.rulebook.warns = False
    if pilot.daily_habits:
        return _by_odds(pilot, wanted_per_day)
    per_boldness: list[float] = []
    for day in range(_SETTLING_DAYS + _MEASURED_DAYS):
        pilot.temptation = 0.0
        next(llmabm.run_days(pilot, 1))
        per_boldness.append(pilot.temptation / pilot.boldness)
        recent = per_boldness[-_MEASURED_DAYS:] if day >= _SETTLING_DAYS else per_boldness[-2:]
        # Until there are attempts to go by, about two in three are taken to succeed.
        succeeded = pilot.attempts["succeeded"]
        expected = sum(recent) / len(recent) * (succeeded.sum() + 14) / (len(succeeded) + 20)
        pilot.boldness = min(_BOLDEST, wanted_per_day / expected) if expected else _BOLDEST
    if pilot.boldness >= _BOLDEST:
        log.warning(_TOO_FEW)
    return pilot.boldness


def _by_odds(pilot: "Burglary", wanted_per_day: float) -> float:
    """Solve each evening for the boldness at which the latest searches would give the rate.

    Odds can differ a millionfold, so that a few targets would make up any sum of them. So the pilot's
    burglars look at every target of a search, and the chance that each would have been the first tried
    is worked out for any boldness.
    """
    days: list[list[list[tuple[float, float]]]] = []
    pilot.keeps_start = False
    for day in range(_SETTLING_DAYS + _MEASURED_DAYS):
        pilot.searches_seen = []
        next(llmabm.run_days(pilot, 1))
        days.append(pilot.searches_seen)
        recent = days[_SETTLING_DAYS:] if day >= _SETTLING_DAYS else days[-1:]
        seen = np.zeros((sum(map(len, recent)), LOOKS, 2))
        for row, search in zip(seen, (search for each in recent for search in each), strict=True):
            row[: len(search)] = np.reshape(search, (-1, 2))
        low, high = -60.0, 60.0
        for _ in range(30):
            odds = math.exp(middle := (low + high) / 2) * seen[..., 0]
            reached = np.cumprod(1 / (1 + odds), axis=1)
            per_day = (reached * odds * seen[..., 1]).sum() / len(recent)
            low, high = (middle, high) if per_day < wanted_per_day else (low, middle)
        pilot.boldness = math.exp(low)
    if high == 60:
        log.warning(_TOO_FEW)
    return math.exp(low)
