"""How large a map may be. A town is held in memory, and a whole country would exhaust it slowly."""

from ...errors import InputError

PACKED_MB = 50  # OSM PBF, gzip and bzip2, which expand tenfold or more
FILE_MB = 500  # any other file, and the contents of a zip
OSM_OBJECTS = 5_000_000
LAYER_ROWS = 500_000
BUILDINGS = 300_000
RADIUS_KM = 50


def check(amount: float, limit: int, what: str, source: str) -> None:
    """Refuse a source that holds more than `limit` of `what`."""
    if amount > limit:
        raise InputError(
            f"{source} is too large: the limit is {limit:,} {what}. Cut it down to one town first, "
            "for example with `osmium extract`, `ogr2ogr -spat` or QGIS."
        )
