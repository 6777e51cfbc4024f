"""`llmabm.load_sweep`: open a sweep's folder without executing anything."""

import logging
from collections.abc import Mapping
from contextlib import suppress
from functools import cached_property, partial
from itertools import product
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import pandas as pd
from geopandas import GeoDataFrame

from ..errors import InputError, suggest
from ..report.section import figures_of
from ..runs.measures import NOT_MEASURES, Measures
from ..runs.parameters.values import canonical, cell, shown
from ..runs.tables.names import KEPT
from ..world.maps.storage import read_town
from ..world.town import AREA_ID, Town, own_columns
from .common import Results
from .files import folder_of, inside, read_csv, read_parquet, read_record
from .methods import Study
from .rates import Arm
from .run import RunResults
from .seeds import over_seeds
from .tables import Source

if TYPE_CHECKING:
    from matplotlib.figure import Figure

log = logging.getLogger("llmabm")

_SUMMARIES = ("means", "differences", "sensitivity", "results", "runs")
_OVER_SEEDS = ("daily", "areas", "areas_by_day", "places")
_MOST_DESCRIBED = 20


class _Stored(NamedTuple):
    key: str
    point: int
    content: dict[str, Any]


class SweepResults(Results):
    """What `llmabm.load_sweep` returns. Its tables by area and place are means over seeds.

    Those have a row for each point of the sweep too, and give each measure's 95% interval as `NAME_low` and
    `NAME_high`.

    Attributes:
        folder: The sweep's folder.
        record: The content of sweep.json.
    """

    def __init__(self, folder: Path, record: dict[str, Any], chosen: Mapping[str, Any]) -> None:
        self.folder, self.record, self._chosen = folder, record, dict(chosen)
        self._towns: dict[str, Town] = {}

    def __repr__(self) -> str:
        return f"<SweepResults of {self.folder}, which varies {', '.join(self.record['vary']) or 'nothing'}>"

    def where(self, values: Mapping[str, Any] | None = None, /, **more: Any) -> "SweepResults":
        """Return the part of the sweep that has some values, as in `where(lockdown_day=None)`."""
        chosen = self._chosen | dict(values or {}) | more
        for name, value in chosen.items():
            if name not in self.record["vary"]:
                raise InputError(f"The sweep does not vary {name!r}. {suggest(name, self.record['vary'])}")
            if not any(_same(point[name], value) for point in self._points):
                known = {str(cell(point[name])) for point in self._points}
                raise InputError(f"No run has {name}={cell(shown(value))}. {suggest(str(value), known)}")
        part = SweepResults(self.folder, self.record, chosen)
        vars(part).update(_stored=self._stored, _points=self._points, _towns=self._towns)
        return part

    def run(self, seed: int, values: Mapping[str, Any] | None = None, /, **more: Any) -> RunResults:
        """Return one run's results, by its seed and its values, as in `run(1, lockdown_day=7)`."""
        if len(arms := self.where(values, **more)._arms()) > 1:
            raise InputError(
                f"{len(arms):,} points of the sweep match those values. To choose one, give a value for: "
                f"{', '.join(self.record['vary'])}."
            )
        for each in arms[0].runs:
            if each.record["seed"] == seed and isinstance(each, RunResults):
                return each
        raise InputError(
            f"No such run has finished with the seed {seed!r}. The seeds are {self.record['seeds']}."
        )

    @property
    def results(self) -> pd.DataFrame:
        """A row for each run and day."""
        return self._summary("results")

    @property
    def runs(self) -> pd.DataFrame:
        """A row for each run, with its status, its cost and the scenario's own results."""
        return self._summary("runs")

    @property
    def means(self) -> pd.DataFrame:
        """Each measure's mean at each point, with its interval."""
        return self._summary("means")

    @property
    def differences(self) -> pd.DataFrame:
        """In a grid, each value against its parameter's first, paired by seed."""
        return self._summary("differences")

    @property
    def sensitivity(self) -> pd.DataFrame:
        """Sobol indices, or rank correlations in a Latin hypercube."""
        return self._summary("sensitivity")

    @cached_property
    def daily(self) -> pd.DataFrame:
        """A row for each day."""
        return self._layer("daily", None)

    @cached_property
    def areas(self) -> GeoDataFrame:
        """A row for each area, with its totals over a run."""
        return self._layer("areas", None)

    @cached_property
    def areas_by_day(self) -> pd.DataFrame:
        """A row for each area and day."""
        return self._layer("areas_by_day", None)

    @cached_property
    def places(self) -> GeoDataFrame:
        """A row for each place, with the visits to it and the counts at it over a run."""
        return self._layer("places", None)

    @cached_property
    def figures(self) -> "dict[str, Figure]":
        """The figures of the whole sweep's report, by their titles."""
        from ..runs.sweeps.report import stored_page  # it loads Mesa and Matplotlib

        stored = [(each.key, each.point, each.content) for each in self._stored]
        whole = SweepResults(self.folder, self.record, {})
        return figures_of(stored_page(self.record, self._points, stored, whole.sensitivity).sections)

    def _summary(self, name: str) -> pd.DataFrame:
        path = inside(self.folder, f"{name}.csv")
        listed = {n: each.get("values", ()) for n, each in self.record["vary"].items()}
        text = [n for n, values in listed.items() if any(isinstance(value, str) for value in values)]
        table = read_csv(path, text) if path.is_file() else pd.DataFrame()
        for column in self._chosen.keys() & set(table):
            table = table[[_same(value, self._chosen[column]) for value in table[column]]]
        return table.reset_index(drop=True)

    @cached_property
    def _points(self) -> list[dict[str, Any]]:
        if self.record["design"] == "grid":
            vary = self.record["vary"]
            return [
                dict(zip(vary, each, strict=True)) for each in product(*(x["values"] for x in vary.values()))
            ]
        return list({canonical(each["varied"]): each["varied"] for _, each in self._files}.values())

    @cached_property
    def _files(self) -> list[tuple[str, dict[str, Any]]]:
        """runs.csv lists the runs of the latest start. The folder can hold others, from earlier starts."""
        listed = SweepResults(self.folder, self.record, {}).runs
        paths = [inside(self.folder, name) for name in listed.loc[listed["status"] != "not run", "file"]]
        return [(path.stem, read_record(path, "varied", "seed", "rows")) for path in paths]

    @cached_property
    def _stored(self) -> list[_Stored]:
        index = {canonical(point): number for number, point in enumerate(self._points)}
        found = [(key, index.get(canonical(each["varied"])), each) for key, each in self._files]
        return [_Stored(key, point, each) for key, point, each in found if point is not None]

    @cached_property
    def _rows(self) -> Mapping[tuple[int, int], list[Mapping[str, Any]]]:
        done = {
            (each.point, each.content["seed"]): each.content for each in self._stored if each.content["rows"]
        }
        rows = {run: each["rows"] for run, each in done.items()}
        return Measures(rows, {}, self._counted).rows

    @cached_property
    def _counted(self) -> list[str]:
        return sorted({name for each in self._stored for name in each.content.get("counted", ())})

    def _arms(self) -> list[Arm]:
        arms: dict[int, list[RunResults]] = {}
        for each in self._stored:
            point = self._points[each.point]
            if each.content["rows"] and all(_same(point[name], x) for name, x in self._chosen.items()):
                arms.setdefault(each.point, []).append(self._open(each))
        if not arms:
            raise InputError(
                f"None of the matching runs of {self.folder} has finished. Start the sweep again to run them."
            )
        return [
            Arm({n: cell(x) for n, x in self._points[point].items()}, runs) for point, runs in arms.items()
        ]

    def _open(self, stored: _Stored) -> RunResults:
        kept, content, settings = (
            inside(self.folder, KEPT, stored.key),
            stored.content,
            self.record["settings"],
        )
        if (kept / "run.json").is_file():
            record = read_record(kept / "run.json", "parameters")
        else:
            record = {"scenario": settings["scenario"], "parameters": settings["fixed"] | content["varied"]}
            record |= {"town": {}} if "share_at_home" in content["rows"][0] else {}
        record |= {name: content.get(name) for name in ("seed", "results", "stats", "emulation")}
        record["counted"] = self._counted

        def daily() -> pd.DataFrame:
            return pd.DataFrame(self._rows[stored.point, content["seed"]])

        return RunResults(record, Source(self.folder, kept, {}, daily, partial(self._town, record), _remedy))

    def _town(self, record: Mapping[str, Any]) -> Town | None:
        if "town" not in record:
            return None
        if not (name := record.get("town_folder")):
            raise InputError(f"{self.folder} holds no copy of its town. {_remedy('areas')}")
        if name not in self._towns:
            self._towns[name] = read_town(inside(self.folder, KEPT, name))
        return self._towns[name]

    def _study(self) -> Study:
        arms = self._arms()
        firsts = [(arm.point, arm.runs[0]) for arm in arms[:_MOST_DESCRIBED]]
        examples = [path for _, run in firsts if (path := run._file("examples")).is_file()]
        approved = self.record.get("approved_by", {})
        return Study(
            self.folder,
            [(point, run.record) for point, run in firsts],
            list(map(read_parquet, examples)),
            {name: {"status": "approved", "by": by} for name, by in approved.items()},
            self.record | {"statuses": self.runs["status"].value_counts().to_dict()},
            self.record.get("drafts", {}),
            [[run.record.get("timeline", []) for run in arm.runs] for arm in arms[:_MOST_DESCRIBED]],
        )

    def _exports(self) -> tuple[list[str], list[str]]:
        first = self._arms()[0].runs[0]
        usual = [name for name in _OVER_SEEDS if name in first.tables]
        of_town = ["streets"] if "areas" in usual else []
        if "town" in first.record and not of_town:
            log.warning("%s has no tables by area or place. %s", self.folder, _remedy("areas"))
        usual += [name for name in _SUMMARIES[:3] if len(self._summary(name))]
        return [*_OVER_SEEDS, *_SUMMARIES, *of_town], usual + of_town

    def _layer(self, name: str, days: list[int] | None) -> pd.DataFrame:
        if name in _SUMMARIES:
            return self._summary(name)
        arms = self._arms()
        if name == "streets":
            towns = list(dict.fromkeys(arm.runs[0]._map.original for arm in arms))
            return pd.concat([town.street_table.to_crs(towns[0].crs) for town in towns], ignore_index=True)
        parts: list[pd.DataFrame] = []
        for arm in arms:
            tables = [run.read(name, days) for run in arm.runs]
            part = over_seeds(tables, _KEYS[name], _descriptions(name, arm, tables[0]))
            part = part.to_crs(parts[0].crs) if parts and isinstance(part, GeoDataFrame) else part
            for number, (varied, value) in enumerate(arm.point.items()):
                part = part.rename(columns={varied: f"result_{varied}"})
                part.insert(number, varied, pd.Series(value, part.index, dtype=object))
            parts.append(part)
        return pd.concat(parts, ignore_index=True)


_KEYS = {"daily": ["day"], "areas": [AREA_ID], "areas_by_day": ["day", AREA_ID], "places": ["id"]}


def _descriptions(name: str, arm: Arm, table: pd.DataFrame) -> list[str]:
    """Name the columns that say what a row is about, and so have no mean."""
    own = own_columns(arm.runs[0]._map)[name].columns if name in ("areas", "places") else []
    about = [
        *NOT_MEASURES,
        "dwellings",
        "out_of_town",
        *(f"own_{n}" if f"own_{n}" in table else n for n in own),
    ]
    return [column for column, values in table.items() if column in about or values.dtype.kind not in "biuf"]


def load_sweep(sweep: Any) -> SweepResults:
    """Open a sweep's results. This runs no code of the scenario's, and needs no language model.

    Args:
        sweep: A sweep's folder, or what `llmabm.sweep` returned.

    Example:
        >>> llmabm.load_sweep("study").rates("burglaries_home", by="deprivation")
    """
    folder = folder_of(sweep)
    if not (folder / "sweep.json").is_file():
        hint = "It is a run, which `llmabm.load_run` opens." if (folder / "run.json").is_file() else ""
        raise InputError(f"{folder} has no sweep.json, so it is not a sweep's folder. {hint}".strip())
    record = read_record(inside(folder, "sweep.json"), "settings", "design", "vary", "seeds")
    if not (folder / "runs.csv").is_file():
        raise InputError(f"The sweep in {folder} has written no tables yet. Start it again to finish it.")
    results = SweepResults(folder, record, {})
    if lacking := int((results.runs["status"] != "finished").sum()):
        log.warning("%d runs of %s have not finished, and are left out of every mean.", lacking, folder)
    return results


def _remedy(keep: str) -> str:
    if not keep:
        return (
            "A sweep keeps no events or answers. For those, give one run's values and seed to `llmabm run`."
        )
    return f"To get the rest, start the sweep again with --keep {keep}. The answers come from the cache."


def _same(stored: Any, wanted: Any) -> bool:
    """Compare a value with one that may have been typed, so that "none" is None and "3" is 3.0."""
    one, other = (str(cell(shown(value))) for value in (stored, wanted))
    with suppress(ValueError):
        return float(one) == float(other)
    return one == other or (one.lower() == other.lower() and one.lower() in ("none", "true", "false"))
