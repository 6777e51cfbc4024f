"""Outlines that users draw: the reach of a flood, or the boundaries of census areas."""

import json
import tempfile
import warnings
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Self

import geopandas as gpd
import numpy as np
import shapely
from numpy.typing import NDArray
from shapely.geometry import shape

from ..errors import InputError
from .text import MB, check_size, read_text

if TYPE_CHECKING:
    from .town import Town

MAX_MAP_BYTES = 200 * MB
_MARGIN_M = 10
_FORMATS = (".geojson", ".json", ".gpkg", ".shp", ".zip", ".parquet", ".geoparquet")


@dataclass(frozen=True, slots=True)
class Area:
    """Everywhere within `radius_m` metres of a shape, which is given as WKT in longitude and latitude."""

    wkt: str
    radius_m: float = 0.0

    @classmethod
    def around(cls, *, longitude: float, latitude: float, radius_m: float) -> Self:
        """Return a circle."""
        if not (abs(longitude) <= 180 and abs(latitude) <= 90 and 0 < radius_m < float("inf")):
            raise InputError("An area needs a longitude and a latitude in degrees, and a radius_m above 0.")
        return cls(shapely.Point(longitude, latitude).wkt, radius_m)

    @classmethod
    def from_file(cls, path: Path) -> Self:
        """Return all the polygons of a map file as one area."""
        outline = shapely.union_all(read_polygons(path).to_crs(4326).geometry.to_numpy())
        return cls(shapely.to_wkt(outline, rounding_precision=7))

    def touches(self, town: "Town") -> NDArray[np.bool_]:
        """Tell, for each place, whether any of it is in the area. Places out of town never are."""
        outline = gpd.GeoSeries.from_wkt([self.wkt], crs=4326).to_crs(town.crs).iloc[0]
        if not np.isfinite(outline.bounds).all():  # too far away for the town's projection
            return np.zeros(len(town.places), dtype=bool)
        shapely.prepare(outline)
        near = shapely.dwithin(outline, town.places.geometry.to_numpy(), self.radius_m)
        return np.asarray(near & ~town.places["out_of_town"].to_numpy(dtype=bool))


def read_polygons(path: Path) -> gpd.GeoDataFrame:
    """Read the polygons of a GeoJSON, GeoPackage, Shapefile or GeoParquet file, repaired, in its own CRS.

    Raises:
        InputError: The file cannot be read, or has no polygons or no CRS.
    """
    check_size(path, MAX_MAP_BYTES)
    if path.suffix.lower() not in _FORMATS:
        raise InputError(f"{path} is not a map file that can be read. Use one of: {', '.join(_FORMATS)}.")
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")  # about broken rings, which are repaired below
            frame = _read_map(path.expanduser())
    except InputError:
        raise
    except Exception as error:  # JSON, GDAL, Arrow, GEOS and PROJ each raise their own
        raise InputError(f"Could not read {path} as a map ({error}). Export it again from a GIS.") from error
    frame = frame[frame.geom_type.isin(["Polygon", "MultiPolygon", "GeometryCollection"])]
    if not np.isfinite(shapely.get_coordinates(frame.geometry.to_numpy())).all():
        raise InputError(f"{path} has coordinates that are not finite numbers. Export it again from a GIS.")
    frame = frame.set_geometry(frame.geometry.force_2d().make_valid(method="structure", keep_collapsed=False))
    frame = frame[shapely.area(frame.geometry.to_numpy()) > 0].reset_index(drop=True)
    if frame.empty:
        raise InputError(f"{path} has no polygons. It needs outlines, not points or lines.")
    if frame.crs is None:
        raise InputError(f"{path} has no coordinate system (CRS). Set one in a GIS, or add its .prj file.")
    if frame.crs.is_geographic and (np.abs(frame.total_bounds) > [360, 90, 360, 90]).any():
        raise InputError(
            f"{path} should be in degrees, but its coordinates are too large. Set its real CRS in a GIS."
        )
    return frame


def _read_map(path: Path) -> gpd.GeoDataFrame:
    if path.suffix.lower().endswith("json"):
        return _read_geojson(path)
    if path.suffix.lower().endswith("parquet"):
        return gpd.read_parquet(path)
    from .maps.sources import map_files  # which keeps GDAL from following a file to others

    with tempfile.TemporaryDirectory() as scratch:
        files = map_files(path, Path(scratch))
        if len(files) > 1 or files[0].form not in ("shp", "gpkg"):
            raise InputError(f"{path} should hold one Shapefile or GeoPackage. Export one by itself.")
        return _read_layer(path, files[0].path)


def _read_layer(path: Path, copy: Path) -> gpd.GeoDataFrame:
    layers = gpd.list_layers(copy)
    names = layers["name"][layers["geometry_type"].str.contains("Polygon|Unknown", na=False)].tolist()
    if not names:
        raise InputError(f"{path} has no polygons. It needs outlines, not points or lines.")
    if len(names) > 1:
        raise InputError(f"{path} has several layers of polygons: {', '.join(names)}. Export one by itself.")
    return gpd.read_file(copy, layer=names[0])


def _read_geojson(path: Path) -> gpd.GeoDataFrame:
    """GeoJSON is text that people edit, so it is decoded like their other files."""
    data = json.loads(read_text(path, limit=MAX_MAP_BYTES))
    if not isinstance(data, dict) or not {"features", "geometry", "coordinates"} & set(data):
        raise InputError(f"{path} is JSON but not GeoJSON. Export it from a GIS as GeoJSON.")
    features = data.get("features", [data if "geometry" in data else {"geometry": data}])
    crs = data["crs"]["properties"]["name"] if data.get("crs") else 4326
    return gpd.GeoDataFrame(
        [feature.get("properties") or {} for feature in features],
        geometry=[shape(feature["geometry"]) if feature.get("geometry") else None for feature in features],
        crs=crs,
    )


def extent(town: "Town") -> shapely.Geometry:
    """Return the ground that the town's map covers: the convex hull of its places, and a margin."""
    # Centres rather than outlines, because a large park can reach far beyond where a map was cut.
    centres = town.places.loc[~town.places["out_of_town"], ["x", "y"]].to_numpy(dtype=float)
    return shapely.multipoints(centres).convex_hull.buffer(_MARGIN_M)
