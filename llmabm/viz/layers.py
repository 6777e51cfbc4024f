"""What a scenario adds to the map. Each layer gets its places from the model after every step."""

import math
from collections.abc import Callable, Iterable
from dataclasses import KW_ONLY, dataclass
from functools import lru_cache
from typing import Any

import numpy as np
from contourpy import LineType, contour_generator
from scipy.ndimage import gaussian_filter

from .scene import Scene

_MOST_CELLS = 300
_FAINTEST_PEAK = 4


@dataclass(frozen=True)
class Markers:
    """A cross on each of some places.

    Args:
        name: What the legend calls them.
        places: From the model to rows of `model.town.places`.
        colour: A CSS colour.
    """

    name: str
    places: Callable[[Any], Iterable[int]]
    _: KW_ONLY
    colour: str = "#c1121f"

    def draw(self, model: Any, scene: Scene) -> dict[str, Any]:
        """Return the layer as the map takes it."""
        return {"name": self.name, "colour": self.colour, "places": [int(row) for row in self.places(model)]}


@dataclass(frozen=True)
class Hotspots:
    """Shading where some places cluster, by kernel density. A place counts as often as it is listed.

    The bands are at 40, 60 and 80% of the peak. A peak is taken as at least that of four places on one
    spot, so that a lone place is never a hotspot.

    Args:
        name: What the legend calls it.
        places: From the model to rows of `model.town.places`.
        colour: A CSS colour.
        metres: The kernel's standard deviation.
    """

    name: str
    places: Callable[[Any], Iterable[int]]
    _: KW_ONLY
    colour: str = "#f4511e"
    metres: float = 100

    def draw(self, model: Any, scene: Scene) -> dict[str, Any]:
        """Return the layer as the map takes it."""
        xy = scene.xy[[int(row) for row in self.places(model)]]
        return {"name": self.name, "colour": self.colour, "bands": _bands(xy.tobytes(), self.metres)}


type Layer = Markers | Hotspots


@lru_cache(maxsize=4)  # most steps add no place
def _bands(points: bytes, metres: float) -> list[list[list[float]]]:
    xy = np.frombuffer(points).reshape(-1, 2)
    if not len(xy):
        return []
    low, high = xy.min(axis=0) - 4 * metres, xy.max(axis=0) + 4 * metres
    cell = max(metres / 5, (high - low).max() / _MOST_CELLS)
    x, y = (np.arange(start, end + cell, cell) for start, end in zip(low, high, strict=True))
    counts = np.histogram2d(xy[:, 1], xy[:, 0], (y, x))[0]
    density = gaussian_filter(counts, metres / cell, mode="constant")
    alone = min(1.0, 1 / (2 * math.pi * (metres / cell) ** 2))
    peak = max(density.max(), _FAINTEST_PEAK * alone)
    contours = contour_generator(x[:-1] + cell / 2, y[:-1] + cell / 2, density, line_type=LineType.Separate)
    return [
        [np.asarray(ring).round().ravel().tolist() for ring in contours.lines(share * peak)]
        for share in (0.4, 0.6, 0.8)
    ]
