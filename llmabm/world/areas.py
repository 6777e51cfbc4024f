"""Outlines that users draw: the reach of a flood, or the boundaries of census areas."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Self

import geopandas as gpd
import numpy as np
import shapely
from numpy.typing import NDArray

from ..errors import InputError

if TYPE_CHECKING:
    from .town import Town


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

    def touches(self, town: "Town") -> NDArray[np.bool_]:
        """Tell, for each place, whether any of it is in the area. Places out of town never are."""
        shape = gpd.GeoSeries.from_wkt([self.wkt], crs=4326).to_crs(town.crs).iloc[0]
        if not np.isfinite(shape.bounds).all():  # too far away for the town's projection
            return np.zeros(len(town.places), dtype=bool)
        shapely.prepare(shape)
        near = shapely.dwithin(shape, town.places.geometry.to_numpy(), self.radius_m)
        return np.asarray(near & ~town.places["out_of_town"].to_numpy(dtype=bool))
