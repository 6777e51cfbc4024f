"""`llmabm.load_run`: open a run's folder without executing anything."""

import json
import logging
import shlex
from functools import partial
from pathlib import Path
from typing import Any

import pandas as pd

from ..errors import InputError, StorageError
from ..io.text import MB, read_bytes
from ..runs.tables.names import KEPT
from ..world.maps.loading import bundled_towns, load_town
from ..world.maps.storage import MANIFEST, read_town
from ..world.town import Town
from .common import Results
from .files import folder_of, inside, read_csv, read_parquet, read_record
from .methods import Study
from .rates import Arm
from .tables import RunTables, Source

log = logging.getLogger("llmabm")

_BUNDLED = ("lockdown", "burglary", "neighbourhood")
_ALL = ("daily", "areas", "areas_by_day", "places", "agents", "state", "place_state", "trips", "occupancy")


class RunResults(RunTables, Results):
    """What `llmabm.load_run` returns. Each table is read from the folder when you first use it."""

    def __repr__(self) -> str:
        return f"<RunResults of {self.folder}: {', '.join(self.tables)}>"

    def _arms(self) -> list[Arm]:
        return [Arm({}, [self])]

    def _study(self) -> Study:
        from ..runs.authors import drafts_of  # it loads Mesa

        examples = self._source.logs.get("answers", self._file("examples"))
        decisions = inside(self.folder, "extensions", "decisions.json")
        return Study(
            self.folder,
            [({}, self.record)],
            [read_parquet(examples)] if examples.is_file() else [],
            _decisions(decisions) if decisions.is_file() else {},
            drafts=drafts_of(self.folder, self.record) if self.record.get("extensions") else {},
        )

    def _exports(self) -> tuple[list[str], list[str]]:
        of_town = ["streets"] if "town" in self.record else []
        usual = [name for name in _ALL if name in self.tables]
        if "trips" not in usual and "events" in self.tables and "areas" not in usual:
            usual.append("events")
        if of_town and "areas" not in usual:
            log.warning(
                "%s has only these tables: %s. %s", self.folder, ", ".join(usual), self._source.remedy("all")
            )
        return [*_ALL, "events", *of_town], usual + of_town

    def _layer(self, name: str, days: list[int] | None) -> pd.DataFrame:
        if name == "streets":
            return self._map.street_table
        table = self.read(name, days)
        if name == "events" and self.town:
            return self._located(
                table, self._points[pd.Index(self._map.places["id"]).get_indexer(table["place"])]
            )
        return table


def load_run(run: Any) -> RunResults:
    """Open a run's results. This runs no code of the scenario's, and needs no language model.

    Args:
        run: A run folder, or what `llmabm.run` returned.

    Example:
        >>> results = llmabm.load_run("runs/my-run")
        >>> results.trips.groupby("mode")["metres"].median()
    """
    folder = folder_of(run)
    if not (folder / "run.json").is_file():
        hint = "It is a sweep, which `llmabm.load_sweep` opens." if (folder / "sweep.json").is_file() else ""
        raise InputError(f"{folder} has no run.json, so it is not a run folder. {hint}".strip())
    record = read_record(inside(folder, "run.json"), "scenario", "seed", "parameters", "model", "versions")
    if not (folder / "daily.csv").is_file():
        raise InputError(f"The run in {folder} has written no tables yet. Finish it with `llmabm resume`.")
    if record.get("status") != "finished":
        log.warning("The run in %s has not finished. Its tables are as it last wrote them.", folder)
    logs = {name: inside(folder, f"{name}.parquet") for name in ("events", "answers")}
    daily, town = partial(_daily, folder, record), partial(_town, folder, record)
    return RunResults(
        record, Source(folder, folder / KEPT, logs, daily, town, partial(_remedy, folder, record))
    )


def _daily(folder: Path, record: dict[str, Any]) -> pd.DataFrame:
    daily = read_csv(inside(folder, "daily.csv"))
    if "town" in record and "counted" not in record:  # version 0.1 left a day without a count blank
        counts = [
            n for n, x in daily.select_dtypes("float").items() if x.hasnans and not (x.dropna() % 1).any()
        ]
        daily = daily.fillna(dict.fromkeys(counts, 0)).astype(dict.fromkeys(counts, int))
        for name in counts:
            log.warning("%s: %s is blank on some days, which were read as 0.", folder / "daily.csv", name)
    return daily


def _town(folder: Path, record: dict[str, Any]) -> Town | None:
    if "town" not in record:
        return None
    for part in (KEPT, "inputs"):
        if (folder / part / "town" / MANIFEST).is_file():
            return read_town(inside(folder, part, "town"))
    name = str(record["town"].get("name")).lower()
    if name in bundled_towns() and (town := load_town(name)).fingerprint == record["town"].get("fingerprint"):
        return town
    raise InputError(f"{folder} holds no copy of its town. {_remedy(folder, record, 'all')}")


def _remedy(folder: Path, record: dict[str, Any], keep: str) -> str:
    own = [] if record["scenario"] in _BUNDLED else ["--scenario", "FILE.py:CLASS"]
    command = shlex.join(["llmabm", "replay", str(folder), "--out", "NEW", "--keep", keep or "all", *own])
    return f"To get the rest, without the language model, run: {command}"


def _decisions(path: Path) -> dict[str, dict[str, Any]]:
    try:
        return {name: dict(each) for name, each in json.loads(read_bytes(path, 50 * MB))["decisions"].items()}
    except (AttributeError, LookupError, TypeError, ValueError) as error:
        raise StorageError(f"{path} is damaged ({error!r:.80}). Restore it from a copy.") from error
