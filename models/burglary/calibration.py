"""Find the boldness that gives a wanted number of burglaries in normal times."""

import logging
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from .model import Burglary

log = logging.getLogger("llmabm")

_BOLDEST = 1000.0
_SETTLING_DAYS = 7
_MEASURED_DAYS = 7


def calibrate(pilot: "Burglary", wanted_per_day: float) -> float:
    """Run a pilot for two weeks, steering its boldness daily, and return what the second week implies.

    It steers by the expected number of attempts, which is the sum of their chances. At realistic
    rates the pilot has too few actual ones to count.
    """
    assert pilot.boldness is not None
    per_boldness: list[float] = []
    for day in range(_SETTLING_DAYS + _MEASURED_DAYS):
        pilot.temptation = 0.0
        pilot.run_for(pilot.steps_per_day)
        pilot.events.drain()
        per_boldness.append(pilot.temptation / pilot.boldness)
        recent = per_boldness[-_MEASURED_DAYS:] if day >= _SETTLING_DAYS else per_boldness[-2:]
        # Until there are attempts to go by, about two in three are taken to succeed.
        succeeded = pilot.attempts["succeeded"]
        expected = sum(recent) / len(recent) * (succeeded.sum() + 14) / (len(succeeded) + 20)
        pilot.boldness = min(_BOLDEST, wanted_per_day / expected) if expected else _BOLDEST
    if pilot.boldness >= _BOLDEST:
        log.warning("The burglars go out too seldom to reach that rate. Lower `rate`, or raise `burglars`.")
    return pilot.boldness
