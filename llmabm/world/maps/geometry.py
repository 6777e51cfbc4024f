"""Bring sources into one projection in ground metres, and repair their shapes."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pyproj
import shapely
from numpy.typing import NDArray

from ...errors import InputError
from . import limits
from .raw import Feature, RawMap, Record, Way

type Shapes = NDArray[Any]

_DEGREES = pyproj.CRS.from_epsg(4326)
# A few stray points (a failed geocode at 0, 0) are dropped. More than this share is a real mismatch.
_MOST_STRAYS = 0.05


def shapes_of(items: Sequence[Feature] | Sequence[Way]) -> Shapes:
    """Return the items' geometries as an array for shapely."""
    return np.fromiter((item.geometry for item in items), object, len(items))


def project(maps: Sequence[RawMap], record: Record) -> tuple[pyproj.CRS, list[Feature], list[Way]]:
    """Merge the sources in the UTM zone of their buildings, to the centimetre."""
    main = max(maps, key=lambda raw: sum(feature.building is not None for feature in raw.features))
    lon, lat = _middle(main)
    crs = _metric_crs(lon, lat)
    centre = pyproj.Transformer.from_crs(_DEGREES, crs, always_xy=True).transform(lon, lat)
    features: list[Feature] = []
    ways: list[Way] = []
    for raw in maps:
        shapes = _transform(np.r_[shapes_of(raw.features), shapes_of(raw.ways)], raw, crs)
        near = _near(shapes, centre, raw, main, record)
        count = len(raw.features)
        kept = np.flatnonzero(near[:count])
        for row, shape in zip(kept, _repair(shapes[kept], record), strict=True):
            features.append(raw.features[row]._replace(geometry=shape))
        ways += [raw.ways[row]._replace(geometry=shapes[count + row]) for row in np.flatnonzero(near[count:])]
    areas = shapely.area(shapes_of([feature for feature in features if feature.building]))
    outlined = any(f.building and f.geometry.area for f in main.features)
    if outlined and not (areas >= 1).any():
        raise InputError(
            f"In {main.crs.name}, no building of {main.source} covers even a square metre. "
            "Give the right CRS with --crs: for longitude and latitude it is EPSG:4326."
        )
    return crs, features, ways


def _metric_crs(lon: float, lat: float) -> pyproj.CRS:
    zone = int((lon + 180) // 6) % 60 + 1
    return pyproj.CRS.from_epsg((32600 if lat >= 0 else 32700) + zone)


def _transformer(raw: RawMap, target: pyproj.CRS) -> pyproj.Transformer:
    try:
        return pyproj.Transformer.from_crs(raw.crs, target, always_xy=True)
    except pyproj.exceptions.ProjError as error:
        raise InputError(
            f"The CRS of {raw.source} cannot be placed on the Earth. Give the right one with --crs."
        ) from error


def _middle(raw: RawMap) -> tuple[float, float]:
    xy = shapely.get_coordinates(shapes_of([f for f in raw.features if f.building] or raw.features))
    xy = xy[np.isfinite(xy).all(axis=1)]
    lon = lat = np.nan
    if len(xy):
        # A median that is one of the values, so a town across the 180th meridian is not put at Greenwich.
        x, y = np.quantile(xy, 0.5, axis=0, method="lower")
        lon, lat = _transformer(raw, _DEGREES).transform(x, y)
    if not (abs(lon) <= 360 and abs(lat) <= 90):
        raise InputError(
            f"The coordinates of {raw.source} do not fit its CRS ({raw.crs.name}). "
            "Give the right one with --crs, such as --crs EPSG:27700, or check that x and y are not swapped."
        )
    return float(lon), float(lat)


def _transform(shapes: Shapes, raw: RawMap, crs: pyproj.CRS) -> Shapes:
    transformer = _transformer(raw, crs)

    def move(xy: NDArray[np.float64]) -> NDArray[np.float64]:
        moved = np.column_stack(transformer.transform(xy[:, 0], xy[:, 1]))
        # What cannot be projected is sent far away, to be dropped with the other strays.
        return np.round(np.where(np.isfinite(moved), moved, 1e9), 2)

    return np.asarray(shapely.transform(shapes, move))


def _near(
    shapes: Shapes, centre: tuple[float, float], raw: RawMap, main: RawMap, record: Record
) -> NDArray[np.bool_]:
    reach = np.abs(shapely.bounds(shapes) - np.tile(centre, 2)).max(axis=1)
    near: NDArray[np.bool_] = reach <= limits.RADIUS_KM * 1000
    strays = int((~near).sum())
    if raw is not main and strays and not near.any():
        raise InputError(
            f"{raw.source} lies more than {limits.RADIUS_KM} km from the buildings of {main.source}. "
            "Check that they show the same town, and that the CRS of each is right."
        )
    if strays > max(1, _MOST_STRAYS * len(shapes)):
        raise InputError(
            f"{raw.source} is too large: the limit is {limits.RADIUS_KM} km from the middle of the town. "
            f"Cut it down to one town or, if its CRS is not {raw.crs.name}, give the right one with --crs."
        )
    record.dropped[f"stray shapes over {limits.RADIUS_KM} km away"] += strays
    return near


def _repair(shapes: Shapes, record: Record) -> Shapes:
    """Return a valid polygon for each shape or, where it encloses nothing, a point."""
    shapes = shapes.copy()
    broken = ~shapely.is_valid(shapes)
    record.repaired["invalid outlines"] += int(broken.sum())
    corners = shapely.bounds(shapes)
    shapes[broken] = shapely.make_valid(shapes[broken], method="structure", keep_collapsed=False)
    flat = (shapely.area(shapes) == 0) & (shapely.get_type_id(shapes) != shapely.GeometryType.POINT)
    shapes[flat] = shapely.points((corners[flat, :2] + corners[flat, 2:]) / 2)
    single = shapely.get_num_geometries(shapes) == 1
    shapes[single] = shapely.get_geometry(shapes[single], 0)
    # Formats differ in which way round they store a ring.
    return np.asarray(shapely.normalize(shapes))
