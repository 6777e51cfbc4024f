"""A run's tables as bytes, in which they travel from a worker to the sweep's folder."""

import tempfile
from collections.abc import Mapping
from pathlib import Path
from weakref import WeakKeyDictionary

from ...io.files import written_whole
from ...modelling.host import host_of
from ...modelling.model import Model
from ...world.maps.storage import write_town
from ...world.town import Town, content_hash
from ..folder import describe_run, write_answers, write_record
from ..parameters.hashes import KEY_LENGTH
from ..parameters.values import shown
from ..tables.keeper import Keeper

#: Under the name of each subfolder, the content of each of its files.
type Files = dict[str, dict[str, bytes]]

#: Matches the subfolder of a run, which is named by its key, and that of a town.
SUBFOLDERS = ["[0-9a-f]" * KEY_LENGTH, "town-" + "[0-9a-f]" * KEY_LENGTH]

_towns: WeakKeyDictionary[Town, Files] = WeakKeyDictionary()


def pack(key: str, model: Model, keeper: Keeper, given: Mapping[str, object], days: int) -> Files:
    """Return a run's record, an example of each prompt, its tables, and the town that they refer to."""
    town = _packed_town(host_of(model).town) if keeper.tables else {}
    with host_of(model).randomness_kept():
        record = describe_run(model, type(model).__name__, shown(given), days, 0, results=False)
    del record["stats"], record["results"], record["emulation"]  # the run's own file has them
    with tempfile.TemporaryDirectory() as scratch:
        keeper.write(folder := Path(scratch))
        write_record(record | {"tables": keeper.tables, "town_folder": next(iter(town), None)}, folder)
        if model.llm:
            write_answers(model.ledger, folder / "examples.parquet", examples=True)
        return town | {key: _read(folder)}


def unpack(files: Files, folder: Path) -> None:
    """Write each subfolder whole. A town is written once, for all the runs in it."""
    for name, content in files.items():
        if not (name.startswith("town-") and (folder / name).is_dir()):
            with written_whole(folder / name) as scratch:
                scratch.mkdir()
                for file, data in content.items():
                    (scratch / file).write_bytes(data)


def _packed_town(town: Town | None) -> Files:
    town = town and town.original
    if town is not None and town not in _towns:
        with tempfile.TemporaryDirectory() as scratch:
            write_town(town, folder := Path(scratch, "town"))
            _towns[town] = {f"town-{content_hash(town)[:KEY_LENGTH]}": _read(folder)}
    return _towns[town] if town else {}


def _read(folder: Path) -> dict[str, bytes]:
    return {file.name: file.read_bytes() for file in folder.iterdir()}
