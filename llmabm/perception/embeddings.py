"""A vector for every place of a town, from the user's files or from its map."""

import hashlib
import json
import logging
import math
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from numpy.typing import NDArray
from scipy.spatial import KDTree

from ..errors import InputError
from ..io.files import written_whole
from ..world.maps import load_town
from ..world.town import KINDS, Town
from .paths import destination
from .rasters import is_geotiff, read_rasters
from .sources import FORMAT, METADATA, Matched, Metadata, located
from .surroundings import Surroundings
from .tables import read_vectors

log = logging.getLogger("llmabm")

#: A new default embedding gets a new number. This one stays, for the adapters that were trained on it.
FROM_MAP = "map/1"
MIN_COVERAGE = 0.8

type Sources = str | Path | Sequence[str | Path] | None


@dataclass(frozen=True, eq=False, repr=False)
class PlaceEmbeddings:
    """A vector for each row of `town.places`. Get one from `place_embeddings`.

    Attributes:
        vectors: A row for each place.
        columns: The name of each column.
        covered: Whether a place has a vector of its own. The others have that of the nearest which does.
        borrowed_metres: How far away that one is.
        from_map: Whether they are llmabm's measures of the map.
        notes: What was read, and how.
    """

    town: Town
    vectors: NDArray[np.float32]
    columns: tuple[str, ...]
    covered: NDArray[np.bool_]
    borrowed_metres: NDArray[np.float64]
    from_map: bool
    notes: tuple[str, ...]

    @property
    def coverage(self) -> float:
        """The share of the places in town that have a vector of their own."""
        return float(self.covered.sum() / (~self.town.places["out_of_town"]).sum())

    def report(self) -> list[str]:
        """Say what was read, which places it covers, and what became of the others."""
        inside = ~self.town.places["out_of_town"].to_numpy()
        lines = [
            *self.notes,
            f"{self.covered.sum():,} of {inside.sum():,} places "
            f"({math.floor(1000 * self.coverage) / 10:g}%) have a vector of their own, with "
            f"{len(self.columns):,} dimensions.",
        ]
        if (lacking := inside & ~self.covered).any():
            metres, kinds = self.borrowed_metres[lacking], self.town.places["kind"][lacking].value_counts()
            by_kind = ", ".join(f"{kind} {kinds[kind]:,}" for kind in KINDS if kind in kinds)
            lines.append(
                f"The other {lacking.sum():,} ({by_kind}) take that of the nearest such place, which is "
                f"{np.median(metres):,.0f} m away at the median and {metres.max():,.0f} m at most."
            )
        return lines

    def save(self, out: str | Path, *, overwrite: bool = False) -> Path:
        """Write a Parquet table by place id, which is quick to read and small enough for a run folder."""
        path = destination(out, ".parquet", overwrite)
        ids = self.town.places["id"][self.covered].tolist()
        table = pa.table([pa.array(ids), *self.vectors[self.covered].T], names=["id", *self.columns])
        stored = Metadata(format=FORMAT, town=self.town.fingerprint, recipe=self.recipe, notes=self.notes)
        with written_whole(path) as scratch:
            pq.write_table(
                table.replace_schema_metadata({METADATA: json.dumps(stored.model_dump())}), scratch
            )
        return path

    @property
    def recipe(self) -> str:
        """The version of the map's measures that these are, or "" if they are the user's own."""
        return FROM_MAP if self.from_map else ""

    @property
    def sha256(self) -> str:
        """A hash of the town and of the vectors, as coarsely as any processor agrees on them."""
        rounded = self.vectors.astype("<f4").view("<u4") >> 12
        return hashlib.sha256(self.town.fingerprint.encode() + rounded.tobytes()).hexdigest()

    def __repr__(self) -> str:
        return (
            f"<PlaceEmbeddings of {self.town.name!r}: {len(self.columns)} wide, {self.coverage:.0%} covered>"
        )

    def __deepcopy__(self, memo: object) -> "PlaceEmbeddings":
        return self  # read-only, so copies of a model share them


def place_embeddings(
    town: Town | Path | str,
    sources: Sources | PlaceEmbeddings = None,
    *,
    crs: str | None = None,
    columns: Sequence[str] | None = None,
    radius: float = 30,
    reach: float = 200,
    min_coverage: float = MIN_COVERAGE,
) -> PlaceEmbeddings:
    """Attach vectors to a town's places.

    Args:
        town: A bundled name, an imported folder, a map file or a `Town`.
        sources: A table by place id, a table or map of points, or GeoTIFF files or a folder of them.
            Without any, the vectors are measures of the town's own map.
        crs: The CRS of a source that states none. Longitude and latitude need none.
        columns: The columns of a table that make the vector, where their names leave it unclear.
        radius: A place gets the mean of the points or pixels within so many metres of its centre.
        reach: Failing that, it gets the nearest point within so many metres.
        min_coverage: The least share of places that must get a vector.

    Raises:
        InputError: A source cannot be read, or covers too little of the town.
    """
    town = load_town(town)
    if isinstance(sources, PlaceEmbeddings):
        if sources.town is not town and sources.town.fingerprint != town.fingerprint:
            raise InputError(f"These embeddings are of another town, {sources.town.name}. Attach them again.")
        return sources
    if not (0 < radius <= 5000 and 0 <= reach < math.inf and 0 <= min_coverage <= 1):
        raise InputError("radius must be up to 5,000 metres, reach 0 or more, and min_coverage from 0 to 1.")
    paths = [Path(p).expanduser() for p in ([sources] if isinstance(sources, str | Path) else sources or ())]
    if not paths:
        table = Surroundings(town).embedding()
        note = (
            "These were computed from the map's land uses, building form and street structure. They do not "
            "come from a foundation model."
        )
        found = Matched(table.to_numpy(), tuple(table.columns), [note], recipe=FROM_MAP)
    elif all(path.is_dir() or is_geotiff(path) for path in paths):
        if columns:
            raise InputError("columns is for tables. Every band of a GeoTIFF is used.")
        found = read_rasters(paths, town, crs, radius)
    elif len(paths) == 1:
        found = read_vectors(paths[0], town, crs, columns, radius, reach)
    else:
        raise InputError("Only GeoTIFF tiles can be given together. Join tables into one file first.")
    return _completed(town, found, ", ".join(map(str, paths)), 0 if found.accepted else min_coverage)


def _completed(town: Town, found: Matched, source: str, min_coverage: float) -> PlaceEmbeddings:
    inside, xy = ~town.places["out_of_town"].to_numpy(), town.places[["x", "y"]].to_numpy()
    covered = inside & ~np.isnan(found.vectors).any(axis=1)
    if not covered.any():
        x, y = xy.mean(axis=0)
        raise InputError(
            f"The embeddings in {source} miss the town of {town.name}, which is near "
            f"{located(x, y, town.crs)}. {found.if_missed}"
        )
    if (share := covered.sum() / inside.sum()) < min_coverage:
        raise InputError(
            f"The embeddings in {source} miss much of the town: they cover {covered.sum():,} of its "
            f"{inside.sum():,} places ({share:.0%}). Add embeddings for the rest, or let each of those "
            "places use that of its nearest neighbour, with `llmabm embeddings attach --min-coverage "
            f"{math.floor(100 * share) / 100:g}`."
        )
    if np.abs(own := found.vectors[covered]).max() > 1e15:
        raise InputError(f"{source} has values as large as {np.abs(own).max():g}. Mark them as no data.")
    if not np.ptp(own, axis=0).any():
        raise InputError(f"{source} gives every place the same vector, so it cannot tell them apart.")
    metres, nearest = KDTree(xy[covered]).query(xy)
    vectors = np.where(covered[:, None], found.vectors, own[nearest]).astype(np.float32)
    vectors.flags.writeable = False
    from_map = found.recipe == FROM_MAP
    embeddings = PlaceEmbeddings(town, vectors, found.columns, covered, metres, from_map, tuple(found.notes))
    if share < 1:
        log.warning("%s: %s", source, " ".join(embeddings.report()[-2:]))
    return embeddings
