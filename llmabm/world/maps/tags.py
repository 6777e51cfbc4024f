"""Read OpenStreetMap tags, wherever they come from, as features and streets."""

import re
from collections.abc import Mapping

from shapely import Geometry

from . import uses
from .raw import UNTYPED, Feature, Use, Way, plain

type Tags = Mapping[str, str]

MAIN_ROADS = ("primary", "trunk", "secondary", "tertiary", "motorway")
HIGHWAYS = (
    frozenset((*MAIN_ROADS, *(f"{road}_link" for road in MAIN_ROADS)))
    | {"unclassified", "residential", "living_street", "service", "road", "busway", "track"}
    | {"pedestrian", "footway", "path", "cycleway", "bridleway", "steps"}
)
STOREY_M = 3.0
_NO = ("", "no", "false", "0", "f")
_NUMBER = re.compile(r"\s*(\d{1,4}(?:[.,]\d+)?)\s*(m|ft|')?\s*")


def feature_from(id_: str, geometry: Geometry, tags: Tags) -> Feature | None:
    """Return what the tags describe, or None if a town has no use for it."""
    built_as = _first(tags, "building")
    building = None if built_as in (*_NO, "entrance") else uses.BUILDING.get(built_as, UNTYPED)
    if building == uses.HOUSE and _first(tags, "house") == "terrace":
        building = uses.TERRACE
    elif built_as == "hut":
        building = uses.HUT
    use, zone = _use(tags), uses.ZONES.get(_first(tags, "landuse"))
    if not (building or use or zone):
        return None
    levels = number(tags.get("building:levels", "")) or number(tags.get("height", "")) // STOREY_M
    dwellings = round(number(tags.get("building:flats", "")))
    return Feature(id_, geometry, plain(tags.get("name", "")), building, use, zone, levels, dwellings)


def way_from(geometry: Geometry, tags: Tags) -> Way | None:
    """Return the street that the tags describe, or None if people cannot travel along it."""
    highway = _first(tags, "highway")
    if highway not in HIGHWAYS or _first(tags, "indoor") not in _NO:
        return None
    lit = _first(tags, "lit")
    level = _first(tags, "bridge") in _NO and _first(tags, "tunnel") in (*_NO, "building_passage")
    is_lit = lit not in (*_NO, "disused") if lit else None
    return Way(geometry, highway, plain(tags.get("name", "")), is_lit, level)


def number(text: str) -> float:
    """Read a count or a height such as "3", "2,5" or "30 ft". Anything else is 0, for unknown."""
    match = _NUMBER.fullmatch(text)
    if not match:
        return 0
    return float(match[1].replace(",", ".")) * (0.3048 if match[2] in ("ft", "'") else 1)


def _use(tags: Tags) -> Use | None:
    for key, table in uses.INTEREST.items():
        value = _first(tags, key)
        if value not in _NO and (use := table.get(value) or uses.OTHERWISE.get(key)):
            if use.kind == "park" and _closed_to_public(tags, value):
                continue
            return uses.VACANT if _first(tags, "disused") == "yes" else use
    return uses.VACANT if "disused:shop" in tags or "disused:amenity" in tags else None


def _closed_to_public(tags: Tags, value: str) -> bool:
    # Most mapped gardens are somebody's back garden; the public ones have names.
    return _first(tags, "access") in ("private", "no") or (value == "garden" and not tags.get("name"))


def _first(tags: Tags, key: str) -> str:
    value = tags.get(key)
    return value.partition(";")[0].strip().lower() if value else ""
