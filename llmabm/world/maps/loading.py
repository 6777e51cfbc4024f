"""The two ways in: load a town, or import one."""

from collections.abc import Sequence
from pathlib import Path

from ...errors import InputError, suggest
from ...files import bundled
from ..town import Town
from .storage import MANIFEST, check_destination, read_town, write_town


def bundled_towns() -> list[str]:
    """Return the names of the towns that ship with llmabm."""
    return sorted(manifest.parent.name for manifest in bundled("geodata").glob(f"*/{MANIFEST}"))


def load_town(source: str | Path | Town) -> Town:
    """Return a town from a bundled name, an imported folder or a map file."""
    if isinstance(source, Town):
        return source
    path = Path(source).expanduser()
    if isinstance(source, str) and source.lower() in bundled_towns():
        return read_town(bundled("geodata") / source.lower())
    if path.is_dir():
        return read_town(path)
    if path.exists():
        return import_town([path])
    raise InputError(
        f"There is no bundled town, folder or file {str(source)!r}. {suggest(str(source), bundled_towns())}"
    )


def import_town(
    sources: Sequence[str | Path],
    out: str | Path | None = None,
    *,
    name: str | None = None,
    overwrite: bool = False,
) -> Town:
    """Build a town from map files, and write it to `out` if that is given."""
    from .build import build_town
    from .osm import read_osm
    from .raw import Record

    if out is not None:
        check_destination(Path(out), overwrite=overwrite)
    paths = [Path(source) for source in sources]
    record = Record(sources=[path.name for path in paths])
    maps = [read_osm(path, "", record) for path in paths]
    town = build_town(name or paths[0].name.partition(".")[0], maps, record)
    if out is not None:
        write_town(town, Path(out), overwrite=overwrite)
    return town
