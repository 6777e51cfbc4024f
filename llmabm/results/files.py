"""Reading the files of a folder that may come from anyone. Nothing in it is run, and no link leads out."""

import os
from collections.abc import Collection
from pathlib import Path
from typing import Any

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from ..errors import InputError, StorageError
from ..io.folder import read_json

#: The latest format of run.json and sweep.json.
FORMAT = 1
_RESTORE = "Restore it from a copy."


def folder_of(source: Any) -> Path:
    """Return the folder that a path names, or that of what `llmabm.run` or `llmabm.sweep` returned."""
    folder = getattr(source, "folder", source)
    if not isinstance(folder, str | os.PathLike):
        raise InputError(f"Give the folder of a run or a sweep, not {source!r:.60}.")
    if (folder := Path(folder).expanduser()).name in ("run.json", "sweep.json", "report.html"):
        folder = folder.parent
    if not folder.is_dir():
        raise InputError(f"There is no folder {folder}.")
    return folder


def inside(folder: Path, *parts: str) -> Path:
    """Return a path in a folder, unless it leads out of it."""
    path = folder.joinpath(*parts)
    for each in (path, *(path.iterdir() if path.is_dir() else ())):
        if not each.resolve().is_relative_to(folder.resolve()):
            raise InputError(f"{each} leads out of {folder}, so it was not opened. Put a copy there.")
    return path


def read_record(path: Path, *needed: str) -> dict[str, Any]:
    """Read a JSON record that has some keys."""
    return dict(read_json(path, FORMAT, lambda found: found | {key: found[key] for key in needed}, _RESTORE))


def read_csv(path: Path, text: Collection[str] = ()) -> pd.DataFrame:
    """Undo `write_csv`. Only a blank is missing, so "NA" stays text, as "007" does in a column of `text`."""
    try:
        table = pd.read_csv(path, keep_default_na=False, na_values=[""], dtype=dict.fromkeys(text, str))
    except (OSError, ValueError) as error:
        raise StorageError(f"{path} cannot be read ({error}). {_RESTORE}") from error
    guard = r"""(^|[;\t\r\n])'(?=[\s"]*[=+\-@])"""
    table.columns = table.columns.str.replace(guard, r"\1", regex=True)
    return table.replace(guard, r"\1", regex=True)


def read_parquet(path: Path, days: Collection[int] | None = None) -> pd.DataFrame:
    """Read a table, or only the parts of it that hold some days."""
    try:
        return pq.read_table(path, filters=None if days is None else [("day", "in", list(days))]).to_pandas()
    except (OSError, pa.ArrowException) as error:
        raise StorageError(f"{path} cannot be read ({error}). {_RESTORE}") from error
