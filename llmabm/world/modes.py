"""Ways to travel: how long each takes, and how likely it is for a trip. All the figures are assumptions."""

from functools import cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

MODES = ("walk", "cycle", "bus", "car")
WALK, CYCLE, BUS, CAR = range(len(MODES))
#: The shares of households that have a car, and a bicycle.
OWNERSHIP = {CAR: 0.75, CYCLE: 0.4}
#: Nobody sets out on a trip that would take longer than this in place of their usual one.
LONGEST_MINUTES = 100

_METRES_A_MINUTE = np.array([4800, 14_000, 18_000, 28_000]) / 60
_WAITING_MINUTES = np.array([1, 4, 12, 6])  # to get ready, to wait and to park
_APPEAL = np.array([7, 0.15, 1.5, 1])
_BAND_METRES, _BANDS, _SLOTS = 100, 300, 256


def minutes(mode: Any, metres: Any) -> Any:
    """Return the time that a trip takes, one way."""
    return _WAITING_MINUTES[mode] + metres / _METRES_A_MINUTE[mode]


def draw_modes(metres: NDArray[Any], usable: NDArray[Any], uniform: NDArray[np.float64]) -> NDArray[np.int8]:
    """Draw each trip's mode. `usable` has a bit for each mode that the person can use."""
    band = np.minimum(metres // _BAND_METRES, _BANDS - 1).astype(np.intp)
    at = (usable.astype(np.intp) * _BANDS + band) * _SLOTS + (uniform * _SLOTS).astype(np.intp)
    return np.asarray(_table().take(at))


def draw_mode(metres: float, usable: int, uniform: float) -> int:
    """Do the same for one trip, without NumPy's overhead."""
    band = min(int(metres // _BAND_METRES), _BANDS - 1)
    return int(_table().item((usable * _BANDS + band) * _SLOTS + int(uniform * _SLOTS)))


@cache
def _table() -> NDArray[np.int8]:
    """A mode's weight is its appeal over the fourth power of its time. With none usable, one walks."""
    time = minutes(np.arange(len(MODES)), (np.arange(_BANDS)[:, None] + 0.5) * _BAND_METRES)
    usable = np.maximum(np.arange(2 ** len(MODES)), 1)[:, None, None] >> np.arange(len(MODES)) & 1
    running = (usable * _APPEAL / (time * time * time * time)).cumsum(axis=2)
    slots = np.diff((running / running[..., -1:] * _SLOTS + 0.5).astype(int), prepend=0)
    return np.broadcast_to(np.arange(len(MODES), dtype=np.int8), slots.shape).ravel().repeat(slots.ravel())
