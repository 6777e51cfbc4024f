"""`llmabm.compare`: two runs, or two arms of a sweep, with their differences paired by seed."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pandas as pd

from .. import __version__
from ..errors import InputError, printable, suggest
from ..io.folder import REPORT, Folder, Kind, PathLike, versions, write_json
from ..report.section import figures_of
from ..runs.measures import Measures, estimates, means_by, minus
from ..runs.parameters.values import canonical, cell
from ..world.town import AREA_ID
from .common import Results
from .differences import Differences
from .files import folder_of
from .rates import Arm, Rate, summarised
from .run import load_run
from .sweep import load_sweep
from .tables import SHARE_AT_HOME, Days, RunTables

if TYPE_CHECKING:
    from matplotlib.figure import Figure

log = logging.getLogger("llmabm")

_TABLES = ("overall", "by_day", "by_group", "by_area")
_FILES = (*(f"{name}.csv" for name in _TABLES), REPORT)
_KIND = Kind("comparison", "folder of a comparison", 1, _FILES, "shared", signature=b'"llmabm"')


@dataclass(frozen=True)
class Comparison:
    """What `llmabm.compare` returns. Every `difference` is B less A, with Student's 95% interval over seeds.

    Attributes:
        overall: A row for each measure, as a mean per day.
        by_day: A row for each measure and day.
        by_group: The chosen measure as a rate in each group. It is empty without a town.
        by_area: The same in each area or, in a town without areas, the change a day at each place.
        notes: What could not be compared, and why.
        folder: Where the tables and the report are, if they were written.
    """

    overall: pd.DataFrame
    by_day: pd.DataFrame
    by_group: pd.DataFrame
    by_area: pd.DataFrame
    notes: list[str]
    folder: Path | None
    _found: Differences = field(repr=False)

    @cached_property
    def figures(self) -> "dict[str, Figure]":
        """The report's figures, by their titles."""
        from .comparison_report import page  # it loads Matplotlib

        return figures_of(page(self._found).sections)


def open_results(source: Any) -> Results:
    """Open a run or a sweep, whichever a folder holds."""
    if isinstance(source, Results):
        return source
    return load_sweep(source) if (folder_of(source) / "sweep.json").is_file() else load_run(source)


def compare(
    a: Any,
    b: Any,
    *,
    measure: str | None = None,
    by: str = "role",
    per: float = 1000,
    of: str | None = None,
    days: Days = None,
    out: PathLike | None = None,
    overwrite: bool = False,
) -> Comparison:
    """Do what `llmabm compare` does.

    Args:
        a: The baseline: a run's folder or results, or one point of a sweep, as `SweepResults.where` gives.
        b: What is set against it.
        measure: What to show by group and on the map. By default it is the share of time at home.
        by: The groups, and `per` and `of` the rate, as in `RunResults.rates`.
        per: See `by`.
        of: See `by`.
        days: Which days count. By default, all that both have.
        out: A folder for the tables and a report.
        overwrite: Whether to replace an earlier comparison there.

    Example:
        >>> study = llmabm.load_sweep("study")
        >>> llmabm.compare(study.where(lockdown_day=None), study.where(lockdown_day=0)).overall
    """
    folder = Folder(out, _KIND, overwrite) if out is not None else None
    if folder:
        folder.check()
    arms, notes = [_one_arm(each) for each in (a, b)], list[str]()
    pairs = _paired(arms[0], arms[1], notes)
    chosen = _shared_days(pairs, days, notes)
    found = _overall(pairs, chosen, _names(*arms), measure, notes)
    if all("town" in run.record for run in pairs[0]):
        _add_rates(found, pairs, chosen, by, per, of)
    for note in notes:
        log.warning("%s", printable(note))
    tables = {name: getattr(found, name) for name in _TABLES}
    if folder:
        from .comparison_report import page

        record = {
            "format": 1,
            "versions": versions() | {"llmabm": __version__},
            "a": found.names[0],
            "b": found.names[1],
        }
        write_json(record | {"seeds": found.seeds, "days": chosen, "notes": notes}, folder.record, indent=1)
        folder.write_tables({name: table for name, table in tables.items() if len(table)})
        page(found).write(folder.path / REPORT)
    return Comparison(**tables, notes=notes, folder=folder.path if folder else None, _found=found)


def _one_arm(source: Any) -> Arm:
    results = open_results(source)
    if len(arms := results._arms()) > 1:
        varied = [name for name in arms[0].point if len({str(arm.point[name]) for arm in arms}) > 1]
        raise InputError(
            f"{results.folder} has {len(arms):,} points, and each side must be one. Choose a value of "
            f"{' and '.join(varied)} with --arms and --where, or with `where` in Python."
        )
    return arms[0]


def _names(a: Arm, b: Arm) -> tuple[str, str]:
    """Call each side by what differs in it, or else by its folder."""
    one, other = (arm.runs[0].record["parameters"] | arm.point for arm in (a, b))
    differing = [n for n in one | other if canonical(cell(one.get(n))) != canonical(cell(other.get(n)))]
    differing = [name for name in differing if name in a.point] or differing
    if 0 < len(differing) <= 2:
        first, second = (
            Arm({name: cell(each.get(name)) for name in differing}, ()).name for each in (one, other)
        )
    else:
        first, second = (arm.runs[0].folder.resolve().name for arm in (a, b))
    return f"A, {first}", f"B, {second}"


def _paired(a: Arm, b: Arm, notes: list[str]) -> list[tuple[RunTables, RunTables]]:
    if len(a.runs) == len(b.runs) == 1:
        if a.runs[0].record["seed"] != b.runs[0].record["seed"]:
            notes.append("The two runs have different seeds, so their differences include much more chance.")
        return [(a.runs[0], b.runs[0])]
    others = {run.record["seed"]: run for run in b.runs}
    pairs = [(run, others[run.record["seed"]]) for run in a.runs if run.record["seed"] in others]
    if not pairs:
        raise InputError("The two sides have no seed in common, so no run can be paired with another.")
    if unpaired := len(a.runs) + len(b.runs) - 2 * len(pairs):
        notes.append(f"{unpaired:,} runs have no partner with the same seed, and were left out.")
    return pairs


def _shared_days(pairs: Sequence[tuple[RunTables, RunTables]], days: Days, notes: list[str]) -> list[int]:
    runs = [run for pair in pairs for run in pair]
    shortest = min(runs, key=lambda run: len(run.daily))
    if (chosen := shortest._days(days)) is None and any(len(run.daily) > len(shortest.daily) for run in runs):
        notes.append(f"Runs differ in length, so only the first {len(shortest.daily):,} days were compared.")
    return chosen or list(range(len(shortest.daily)))


def _overall(
    pairs: Sequence[tuple[RunTables, RunTables]],
    days: list[int],
    names: tuple[str, str],
    measure: str | None,
    notes: list[str],
) -> Differences:
    rows, counted = {}, set[str]()
    for number, pair in enumerate(pairs):
        for side, run in enumerate(pair):
            rows[side, number] = run.daily.iloc[days].astype(object).to_dict("records")
            counted.update(run._counted)
    measures = Measures(rows, {}, counted)
    notes += measures.notes()
    if measures.daily.columns.empty:
        raise InputError("These runs have no daily numbers to compare.")
    if measure is not None and measure not in measures.daily and "town" not in pairs[0][0].record:
        raise InputError(f"There is no measure {measure!r}. {suggest(measure, measures.daily.columns)}")
    daily = measures.daily.rename(index=dict(enumerate(days)), level="day")
    a, b = daily.loc[0], daily.loc[1]
    change, overall, by_day = minus(b, a), [], []
    means = [estimates(means_by(table, "seed")) for table in (a, b, change)]
    for name, (n, mean, low, high) in means[2].items():
        before, after = means[0][name].mean, means[1][name].mean
        percent = 100 * mean / abs(before) if before else None
        overall.append((name, before, after, mean, low, high, percent, n))
        sides = [estimates(table[name].unstack("day")) for table in (a, b, change)]
        by_day += [(name, d, sides[0][d].mean, sides[1][d].mean, *x[1:], x.n) for d, x in sides[2].items()]
    columns = ["a", "b", "difference", "ci_low", "ci_high"]
    return Differences(
        names,
        [pair[0].record["seed"] for pair in pairs],
        measure or (SHARE_AT_HOME if SHARE_AT_HOME in daily else str(daily.columns[0])),
        (a, b, change),
        pd.DataFrame(overall, columns=["measure", *columns, "percent", "runs"]),
        pd.DataFrame(by_day, columns=["measure", "day", *columns, "runs"]),
        notes,
    )


def _add_rates(
    found: Differences,
    pairs: Sequence[tuple[RunTables, RunTables]],
    days: list[int],
    by: str,
    per: float,
    of: str | None,
) -> None:
    if lacking := next((run for pair in pairs for run in pair if "areas" not in run.tables), None):
        found.notes.append(
            f"{lacking.folder} kept no totals by group or area. {lacking._source.remedy('areas')}"
        )
        return
    first, other = pairs[0]
    is_one_map = first._map.fingerprint == other._map.fingerprint
    has_areas = len(first._map.areas) > 0 and first._map.areas[AREA_ID].equals(other._map.areas[AREA_ID])
    whole = Rate(first, found.measure, None, per, of, days)
    if by != "role" or whole.of == "residents":
        found.group_rate = Rate(first, found.measure, by, per, of, days)
        found.by_group = _rate_differences(found.group_rate, pairs)
    else:
        found.notes.append(f"{found.measure} has no rate by role. Name a column of the areas with --by.")
    if not is_one_map:
        found.notes.append("The two sides are in different towns, so there is no map.")
    elif has_areas:
        found.town, found.area_rate = first._map, Rate(first, found.measure, "area", per, of, days)
        found.by_area = _rate_differences(found.area_rate, pairs)
    else:
        added = other._map.places[~other._map.places["id"].isin(first._map.places["id"])]  # by a feature
        found.town = first._map.with_places(added) if len(added) else first._map
        found.by_area = _place_differences(pairs, found.measure, days)


def _rate_differences(rate: Rate, pairs: Sequence[tuple[RunTables, RunTables]]) -> pd.DataFrame:
    (a, size), (b, _) = (rate.of_runs(side) for side in zip(*pairs, strict=True))
    a, b = (
        a.set_axis(a.columns.astype(str), axis=1),
        b.set_axis(b.columns.astype(str), axis=1).set_axis(a.index),
    )
    a, b = (each.reindex(columns=list(dict.fromkeys([*a, *b]))) for each in (a, b))
    is_paired = a.notna() & b.notna()
    table = pd.DataFrame({"a": a.where(is_paired).mean(), "b": b.where(is_paired).mean()})
    table = table.join(summarised(b - a, "difference"))
    table = table.assign(**{rate.of: size.set_axis(size.index.astype(str))}, unit=rate.unit)
    return table.rename_axis(rate.by).reset_index()


def _place_differences(
    pairs: Sequence[tuple[RunTables, RunTables]], measure: str, days: list[int]
) -> pd.DataFrame:
    """A measure that is not counted at places is mapped as all the visits to each."""

    def per_day(run: RunTables) -> pd.Series:
        places = run.read("places", days).dropna(subset="id").set_index("id")
        is_count = any(measure in each._counted for each in pairs[0])
        names = [measure] if is_count else [name for name in run._counted if name.startswith("visits_")]
        return places.reindex(columns=names, fill_value=0).sum(axis=1) / len(days)

    a, b = (pd.DataFrame([per_day(run) for run in side]) for side in zip(*pairs, strict=True))
    a, b = a.align(b, fill_value=0)
    table = pd.DataFrame({"a": a.mean(), "b": b.mean()}).join(summarised(b - a, "difference"))
    return table[(table["a"] != 0) | (table["b"] != 0)].rename_axis("id").reset_index()
