"""Give a town the user's small areas, with their columns, and tell each place which one it lies in."""

import logging
import re
from pathlib import Path

import geopandas as gpd
import numpy as np
import pandas as pd
import shapely

from ...errors import InputError
from ...io.attributes import apart_from, attributes_of, plain_columns
from ...io.tables import has_columns, read_table
from ..town import AREA_ID, Town
from .matching import code_key, match_areas
from .polygons import SNAP_M, reaches, read_polygons

log = logging.getLogger("llmabm")

type Areas = str | Path | gpd.GeoDataFrame

# In order of preference. Row numbers that a GIS has added come last, since they mean nothing elsewhere.
_ID_NAMES = (r"area.?id", r"geoid\d*|.*code|.*\d\dcd|gss.*", r"id|.*[_ ]id", r".*name|.*\d\dnm")
_ROW_NUMBERS = r"(?i)(ogc_)?fid_?|objectid.*|index"


def with_areas(town: Town, areas: Areas, data: str | Path | None) -> Town:
    """Return a town on the same map that has these areas, as far as they reach it, in place of any others."""
    is_file = isinstance(areas, str | Path)
    shapes, name = (read_polygons(Path(areas)), areas) if is_file else (_given(areas), "the areas")
    near = shapes[reaches(shapes, town)].to_crs(town.crs)
    outlines = shapely.make_valid(near.geometry.to_numpy(), method="structure", keep_collapsed=False)
    columns = plain_columns(pd.DataFrame(near.drop(columns=near.geometry.name))).reset_index(drop=True)
    ids, found = _ids(columns), _locate(town, outlines, name)
    if data is not None:
        columns = columns.join(apart_from(_joined(Path(data), columns, ids, name), columns.columns))
    columns = columns.drop(columns=AREA_ID) if ids.name == AREA_ID else columns
    columns = pd.concat([ids.rename(AREA_ID), apart_from(columns, [AREA_ID, "geometry"])], axis=1)
    places = town.places.assign(**{AREA_ID: ids.reindex(found).to_numpy()})
    table = gpd.GeoDataFrame(columns, geometry=outlines, crs=town.crs)
    return Town(town.name, town.crs, places, town.street_table, town.notice, town.record, areas=table)


def _given(areas: gpd.GeoDataFrame) -> gpd.GeoDataFrame:
    if not isinstance(areas, gpd.GeoDataFrame) or areas.crs is None:
        raise InputError("The areas must be a map file, or a GeoDataFrame that has a CRS.")
    if not (shapely.get_dimensions(areas.geometry.to_numpy()) == 2).all():
        raise InputError("Each of the areas needs a polygon. Leave out the rows with another shape, or none.")
    return areas.reset_index(drop=areas.index.name in (None, *areas.columns))


def _ids(columns: pd.DataFrame) -> pd.Series:
    """Take the column that tells the areas apart and is most like a code, or else number them from 1."""

    def rank(name: str) -> tuple[bool, int]:
        fits = [bool(re.fullmatch(pattern, name, re.I)) for pattern in _ID_NAMES]
        return bool(re.fullmatch(_ROW_NUMBERS, name)), [*fits, True].index(True)

    whole = [n for n, x in columns.items() if x.is_unique and x.notna().all() and x.dtype.kind not in "fb"]
    whole = [n for n in whole if columns[n].dtype.kind not in "iu" or rank(str(n))[1] < len(_ID_NAMES)]
    if whole:
        return columns[min(whole, key=lambda name: rank(str(name)))].astype(str)
    return pd.Series(np.arange(1, len(columns) + 1)).astype(str)


def _locate(town: Town, outlines: np.ndarray, name: object) -> np.ndarray:
    """Return the row of each place's area, or -1. Where areas overlap, it is the smallest."""
    places, tree = town.places, shapely.STRtree(outlines)
    points, found = shapely.points(places[["x", "y"]].to_numpy()), np.full(len(places), -1)
    place, area = tree.query(points, predicate="within")
    order = np.argsort(-shapely.area(outlines)[area], kind="stable")
    found[place[order]] = area[order]
    if overlapped := int((np.bincount(place) > 1).sum()):
        log.warning("%d places lie in several areas of %s. Each was given the smallest.", overlapped, name)
    lost = np.flatnonzero(found < 0)
    place, area = tree.query_nearest(points[lost], max_distance=SNAP_M, all_matches=False)
    found[lost[place]] = area
    found[places["out_of_town"]] = -1
    homes = (places["kind"] == "home").to_numpy()
    if not (found[homes] >= 0).any():
        raise InputError(f"No home in the town lies in an area of {name}. Check its CRS, and where it is.")
    if outside := int((found[homes] < 0).sum()):
        log.warning("%d of %d homes lie in no area of %s, and so have none.", outside, homes.sum(), name)
    return found


def _joined(path: Path, columns: pd.DataFrame, ids: pd.Series, name: object) -> pd.DataFrame:
    """Return a table's columns with a row for each area. Rows about other places are passed over."""
    names_an_area = has_columns([str(ids.name)])
    table = read_table(
        path, is_header=lambda cells: len(list(filter(None, cells))) > 1 and names_an_area(cells)
    )
    column, field = match_areas(table, list(table.cells.columns), columns, name)
    wanted, keys = columns[field].map(code_key), table.cells[column].map(code_key)
    table = table.where(keys.isin(wanted) & (keys != ""))
    keys = keys.loc[table.cells.index]
    if (again := keys.duplicated()).any():
        raise table.error(again.idxmax(), column, "this area has an earlier row. Keep one row for each area.")
    if len(lacking := ids[~wanted.isin(keys)]):
        log.warning(
            "%s has no row for %d areas of the town, such as %r.", path, len(lacking), lacking.iloc[0]
        )
    found = attributes_of(table, [each for each in table.cells.columns if each != column])
    found = found.set_axis(keys).reindex(wanted).set_axis(columns.index)
    repeated = [n for n in found if n in columns and found[n].astype(str).equals(columns[n].astype(str))]
    return found.drop(columns=repeated)
