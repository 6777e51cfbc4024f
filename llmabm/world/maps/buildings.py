"""Guess what a building is, and how much it holds, from its size, shape and surroundings."""

import math
from collections.abc import Sequence
from statistics import median

import numpy as np
import shapely
from numpy.typing import NDArray
from scipy.spatial import KDTree

from . import uses
from .geometry import shapes_of
from .raw import UNTYPED, Feature, Use

SHED_M2 = 30  # an untyped building below this is nobody's home
OUTBUILDING_M2 = 90  # nor is one below this that stands apart, beside a clearly larger house
OUTBUILDING_SHARE = 0.7
GARDEN_M = 20
HOUSE_M2 = 250  # the largest footprint taken for a single house
LARGE_HOUSE_M2 = 400  # or this, if it is low and no longer than a house
HOUSE_LENGTH_M = 28
HOME_DEPTH_M = 18  # rooms need windows, so a deeper block is taken for a workplace
TERRACE_DEPTH_M = 13
TERRACED_M2 = 70  # footprint of one house in a row
FLAT_M2 = 80  # floor area per flat, with its share of stairs and walls
POINT_M2 = 100  # footprint of something mapped as a point
MOST_LEVELS = 170
NEIGHBOURS = 5
NEIGHBOURHOOD_M = 200

_USUAL_LEVELS = {uses.FLATS: 3, uses.HOUSE: 2, uses.TERRACE: 2, uses.OFFICE: 2}
_AS_TALL_AS_NEIGHBOURS = (UNTYPED, uses.RESIDENTIAL, uses.FLATS, uses.OFFICE)


def footprint(feature: Feature) -> float:
    """Return the ground area in square metres."""
    return float(feature.geometry.area) or POINT_M2


def levels(building: Feature, use: Use) -> float:
    """Return the number of storeys: the map's, or else what is usual for this use and size."""
    if 1 <= building.levels <= MOST_LEVELS:
        return building.levels
    if use == uses.FLATS and building.building != uses.FLATS:  # only a guess at flats, so a cautious one
        return 2
    small_shop = use.kind in ("shop", "grocery", "leisure") and SHED_M2 * 2 <= footprint(building) <= HOUSE_M2
    return 2 if small_shop else _USUAL_LEVELS.get(use, 1)


def form_of_home(building: Feature) -> Use:
    """Return the sort of home that a residential building is."""
    if building.dwellings == 1 or (_house_sized(building) and building.dwellings < 3):
        return uses.HOUSE
    if building.levels >= 3 or footprint(building) <= HOUSE_M2 or depth(building) > TERRACE_DEPTH_M:
        return uses.FLATS
    return uses.TERRACE


def _house_sized(building: Feature) -> bool:
    if footprint(building) <= HOUSE_M2:
        return building.levels < 4
    if footprint(building) > LARGE_HOUSE_M2 or building.levels >= 3:
        return False
    corners = shapely.get_coordinates(shapely.oriented_envelope(building.geometry))
    return bool(np.hypot(*np.diff(corners, axis=0).T).max() <= HOUSE_LENGTH_M)


def borrow_levels(buildings: Sequence[Feature]) -> list[Feature]:
    """Give a large building of unknown height the median storeys of the large ones around it."""
    large = [row for row, building in enumerate(buildings) if footprint(building) > HOUSE_M2]
    known = [buildings[row] for row in large if 1 <= buildings[row].levels <= MOST_LEVELS]
    result = list(buildings)
    if len(known) < NEIGHBOURS:
        return result
    centres = KDTree(shapely.get_coordinates(shapely.centroid(shapes_of(known))))
    for row in large:
        if not (building := buildings[row]).levels and building.building in _AS_TALL_AS_NEIGHBOURS:
            metres, nearest = centres.query(building.geometry.centroid.coords[0], NEIGHBOURS)
            if metres.max() <= NEIGHBOURHOOD_M:
                result[row] = building._replace(levels=median(known[n].levels for n in nearest))
    return result


def dwellings(building: Feature, use: Use, floor_m2: float) -> int:
    """Return how many households a home can hold."""
    if building.dwellings:
        return building.dwellings
    if use == uses.TERRACE:
        return max(1, round(footprint(building) / TERRACED_M2))
    return max(1, round(floor_m2 / FLAT_M2)) if use in (uses.FLATS, uses.FLATS_ABOVE) else 1


def depth(building: Feature) -> float:
    """Return the short side of the rectangle with the same area and perimeter."""
    quarter = building.geometry.length / 4
    return float(quarter - math.sqrt(max(0, quarter**2 - building.geometry.area)))


def by_size(building: Feature) -> Use:
    """Return the likeliest use of a building about which nothing else is known."""
    if footprint(building) <= LARGE_HOUSE_M2 or building.dwellings or depth(building) <= HOME_DEPTH_M:
        return uses.RESIDENTIAL
    return uses.GENERAL["workplace"]


def outbuildings(buildings: Sequence[Feature]) -> NDArray[np.bool_]:
    """Return which of the buildings are untyped and look like sheds or garages."""
    shapes = shapes_of(buildings)
    area = np.array([footprint(building) for building in buildings])
    untyped = np.array([b.building == UNTYPED and not b.dwellings for b in buildings], bool)
    home = np.array([bool(b.building and b.building.kind == "home") for b in buildings], bool)
    low = np.array([building.levels < 2 for building in buildings], bool)
    tree = shapely.STRtree(shapes)
    # Where the usual building is tiny, as in an informal settlement, tiny buildings are homes.
    result: NDArray[np.bool_] = untyped & (area < min(SHED_M2, 0.75 * float(np.median(area))))

    doubtful = np.flatnonzero(untyped & low & ~result & (area < OUTBUILDING_M2))
    a, b = tree.query(shapes[doubtful], predicate="dwithin", distance=GARDEN_M)
    a = doubtful[a]
    house = (home[b] | untyped[b]) & (area[b] <= HOUSE_M2 * 1.5)
    beside_larger = a[house & (area[a] < OUTBUILDING_SHARE * area[b])]
    # Terraced and semi-detached houses are small too, but share a wall with one like themselves.
    alike = (a != b) & (np.abs(np.log(area[a] / area[b])) < math.log(1.6))
    a, b = a[alike], b[alike]
    in_row = a[shapely.dwithin(shapes[a], shapes[b], 0.3)]
    result[np.setdiff1d(beside_larger, in_row)] = True
    return result
