"""Write tables as a GeoPackage, as GeoParquet or as CSV."""

import logging
import warnings
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import Any

import pandas as pd
import pyogrio
import pyproj
import shapely
from geopandas import GeoDataFrame, GeoSeries

from ..errors import InputError, StorageError, suggest
from ..io.attributes import apart_from
from ..io.files import written_whole
from ..io.folder import PathLike
from ..io.tables import write_csv

log = logging.getLogger("llmabm")

_SUFFIXES = (".gpkg", ".parquet", ".geoparquet", ".csv")
# The newest version makes the GDAL in QGIS's long-term releases warn.
_GEOPACKAGE = {"VERSION": "1.2"}
_NO_AREAS = (
    "The town has no areas, so the table areas holds the whole town's totals and cannot be mapped. "
    "To get polygons, run again with --set boundaries=FILE, or use a town that has areas."
)


def export(
    out: PathLike,
    offered: Sequence[str],
    usual: Sequence[str],
    tables: str | Iterable[str] | None,
    read: Callable[[str], pd.DataFrame],
    crs: Any,
    overwrite: bool,
) -> dict[str, Path]:
    """Check everything first, and then read and write one table at a time."""
    path, target = Path(out).expanduser(), _crs(crs)
    if (suffix := path.suffix.lower()) not in _SUFFIXES:
        raise InputError(f"{path} must end in .gpkg, .parquet or .csv, which says what to write.")
    listed = usual if tables is None else [tables] if isinstance(tables, str) else tables
    names = list(dict.fromkeys(name.strip() for each in listed for name in each.split(",")))
    for name in names or [""]:
        if name not in offered:
            raise InputError(f"There is no table {name!r} to export. {suggest(name, offered)}")
    is_one = suffix == ".gpkg" or (tables is not None and len(names) == 1)
    files = {name: path if is_one else path.with_stem(f"{path.stem}-{name}") for name in names}
    for file in files.values():
        if file.is_dir() or (file.exists() and not overwrite):
            raise InputError(
                f"{file} already exists. Choose another name, or replace a file with --overwrite."
            )
    layers = ((name, _storable(read(name), target)) for name in names)
    if suffix == ".gpkg":
        _write_geopackage(layers, path)
    for name, table in layers:
        if suffix == ".csv":
            write_csv(_with_coordinates(table, target), files[name])
        else:
            if name == "areas" and table.geometry.isna().all():
                log.warning(_NO_AREAS)
            with written_whole(files[name]) as scratch:
                table.to_parquet(scratch, index=False, compression="zstd")
    return files


def _crs(given: Any) -> pyproj.CRS | None:
    try:
        return None if given is None else pyproj.CRS.from_user_input(given)
    except pyproj.exceptions.CRSError as error:
        raise InputError(f"{given!r} is not a known CRS. Give an EPSG code, such as EPSG:27700.") from error


def _storable(table: pd.DataFrame, crs: pyproj.CRS | None) -> pd.DataFrame:
    """A column of mixed values, such as "none" and 7, becomes text. So does one with no value at all."""
    table = table.infer_objects().reset_index(drop=True)
    for name in table.columns[table.dtypes.map(lambda dtype: dtype == "O")]:
        kind = "boolean" if pd.api.types.infer_dtype(table[name]) == "boolean" else "string"
        table[name] = table[name].astype(kind)
    return table.to_crs(crs) if crs and isinstance(table, GeoDataFrame) else table


def _write_geopackage(layers: Iterable[tuple[str, pd.DataFrame]], path: Path) -> None:
    if Path(f"{path}-wal").exists():
        raise InputError(
            f"{path} is open in a GIS, which would mix its edits into the new file. Close it first."
        )
    with written_whole(path) as scratch, warnings.catch_warnings():
        warnings.filterwarnings("ignore", ".*file ?name extension")  # as in TOWN.GPKG
        for name, table in layers:
            # These two are the names of a layer's own columns.
            columns = apart_from(
                pd.DataFrame(table.drop(columns="geometry", errors="ignore")), ["fid", "geom"]
            )
            options: dict[str, Any] = {"driver": "GPKG", "dataset_options": _GEOPACKAGE}
            if name == "areas" and isinstance(table, GeoDataFrame) and table.geometry.isna().all():
                # A GIS would list it as a layer of polygons, and then draw nothing.
                log.warning(_NO_AREAS)
            elif isinstance(table, GeoDataFrame):
                columns = GeoDataFrame(columns, geometry=table.geometry)
                if name == "areas":
                    options |= {"geometry_type": "MultiPolygon", "promote_to_multi": True}
            try:
                pyogrio.write_dataframe(columns, scratch, name, **options)
            except RuntimeError as error:
                raise StorageError(f"Could not write {name} to {path}: {error}") from error


def _with_coordinates(table: pd.DataFrame, crs: pyproj.CRS | None) -> pd.DataFrame:
    """Give a line its two ends, and any other shape a point on it, in degrees unless a CRS is given."""
    if not isinstance(table, GeoDataFrame):
        return table
    shapes = table.geometry.to_numpy()
    points = {"": shapely.point_on_surface(shapes)}
    if (shapely.get_dimensions(shapes) == 1).any():
        points = {"from_": shapely.get_point(shapes, 0), "to_": shapely.get_point(shapes, -1)}
    columns: dict[str, pd.Series] = {}
    for prefix, each in points.items():
        placed = GeoSeries(each, crs=table.crs).to_crs(crs or 4326)
        x, y, digits = ("longitude", "latitude", 7) if placed.crs.is_geographic else ("x", "y", 2)
        columns |= {prefix + x: placed.x.round(digits), prefix + y: placed.y.round(digits)}
    return apart_from(pd.DataFrame(table.drop(columns="geometry")), columns).assign(**columns)
