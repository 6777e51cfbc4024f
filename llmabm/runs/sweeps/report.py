"""A sweep's report.html: means, intervals, paired differences and sensitivity."""

import logging
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import pandas as pd

from ...errors import printable
from ...io.folder import REPORT, Folder
from ...llm.limits import failed_replies
from ...report.labels import with_unit
from ...report.page import Page, counted
from ...report.plots import COLOURS
from ...report.section import Section
from ..measures import Estimate, estimates, minus, worded
from ..parameters.values import as_typed, describe
from . import figures
from .analysis import Analysis
from .design import Factor
from .job import RULES, Result, Task
from .layout import Layout
from .plan import Plan

log = logging.getLogger("llmabm")

_MOST_ROWS = 40
_MOST_MEASURES = 15
_MOST_PARAMETERS = 8
_DESIGNS = {"grid": "A grid", "lhs": "A Latin hypercube", "sobol": "A Sobol design"}


def write_outputs(plan: Plan, ended: Mapping[Task, Result], folder: Folder) -> dict[str, pd.DataFrame]:
    """Write the tables and the report, and return the tables."""
    analysis = Analysis(plan.layout(), ended)
    tables = analysis.tables()
    for note in analysis.notes:
        log.warning("%s", printable(note))
    folder.write_tables({name: table for name, table in tables.items() if len(table) or name == "results"})
    write_report(analysis, tables, folder.path / REPORT)
    return {name: table.infer_objects() for name, table in tables.items()}


def write_report(analysis: Analysis, tables: Mapping[str, pd.DataFrame], path: Path) -> None:
    """Write the report of the runs that have ended."""
    page(analysis, tables["sensitivity"]).write(path)


def page(analysis: Analysis, sensitivity: pd.DataFrame) -> Page:
    """Return what the report says."""
    plan, sections = analysis.plan, list[Section]()
    llms = dict.fromkeys((plan.settings["fixed"] | point)["llm"] for point in plan.points)
    subtitle = (
        f"{_DESIGNS[plan.design]} of {counted(len(analysis.points), 'point')}, "
        f"with {counted(len(plan.seeds), 'seed')} each. "
        f"Decisions by {' or '.join('fixed rules' if llm == RULES else llm for llm in llms)}."
    )
    if not analysis.measures.empty:
        sections += _grid(analysis) if plan.design == "grid" else _sampled(analysis, sensitivity)
    sections += [*_failures(analysis), *(replace(each, folded=True) for each in _about(analysis))]
    title = f"A sweep of {plan.settings['scenario']}"
    return Page(title, subtitle, list(_limits(analysis)), sections, list(_alerts(analysis)))


def stored_page(
    record: Mapping[str, Any],
    points: Sequence[dict[str, Any]],
    runs: Sequence[tuple[str, int, Mapping[str, Any]]],
    sensitivity: pd.DataFrame,
) -> Page:
    """Return the same from the content of sweep.json, and each run's key, point and file."""
    ended = {Task(key, point, each["seed"]): Result.model_validate(each) for key, point, each in runs}
    factors = [
        Factor(name, tuple(each.get("values", ())), each.get("range"))
        for name, each in record["vary"].items()
    ]
    settings, models = record["settings"], record.get("models", {})
    layout = Layout(settings, record["design"], factors, points, (), record["seeds"], list(ended), models)
    return page(Analysis(layout, ended), sensitivity)


def _alerts(analysis: Analysis) -> Iterator[str]:
    plan, done = analysis.plan, [result for result in analysis.ended.values() if result.error is None]
    if len(done) < len(plan.tasks):
        yield (
            f"The figures rest on the {len(done):,} of {counted(len(plan.tasks), 'run')} that finished. "
            "Start the sweep again to do the rest."
        )


def _limits(analysis: Analysis) -> Iterator[str]:
    plan, done = analysis.plan, [result for result in analysis.ended.values() if result.error is None]
    yield from analysis.notes
    yield from list(dict.fromkeys(warning for result in done for warning in result.warnings))[:10]
    if done:  # the others concern single runs
        yield from (limit for limit in done[0].limits if all(limit in result.limits for result in done))
    for name, identity in plan.identities.items():
        if "scores" in identity:
            yield f"{name} is a server. Its option scores are {identity['scores']}."
    names = {name for result in done for name in result.stats}
    yield from failed_replies({name: sum(result.stats.get(name, 0) for result in done) for name in names})
    if emulated := sum(result.stats.get("emulated", 0) for result in done):
        yield (
            f"An emulator or a small model made {emulated:,} of "
            f"{sum(result.stats['decisions'] for result in done):,} decisions. "
            "Each run's file in runs/ has its audited errors."
        )
    if len(plan.seeds) == 1:
        yield "With one seed, the effect of a parameter cannot be distinguished from chance."
    else:
        yield (
            "The intervals cover only random variation between runs, and are not corrected for multiple "
            "comparisons."
        )
    yield "This shows what these agents did, and is not evidence of what people would do."
    if len(analysis.measures.columns) > _MOST_MEASURES:
        yield f"Only the first {_MOST_MEASURES} measures are shown. The CSV files have them all."


def _label(point: Mapping[str, Any]) -> str:
    return describe({name: as_typed(value) for name, value in point.items()})


def _failures(analysis: Analysis) -> Iterator[Section]:
    rows = [
        (_label(analysis.points[task.point] | {"seed": task.seed}), result.error[:400])
        for task, result in analysis.ended.items()
        if result.error is not None
    ]
    if rows:
        text = f"{counted(len(rows), 'run')} failed. runs.csv lists each, and the file with its traceback."
        yield Section("Failed runs", text, table=pd.DataFrame(rows[:_MOST_ROWS], columns=["Run", "Error"]))


def _grid(analysis: Analysis) -> Iterator[Section]:
    names = [_label(point) for point in analysis.points]
    contrasts = list(analysis.contrasts())
    for name, first in analysis.points[0].items():
        rows = {
            names[c.point]: found for c in contrasts if c.parameter == name and (found := analysis.paired(c))
        }
        text = (
            f"Each difference is a run minus the run with {name}={as_typed(first)} that has the same seed "
            "and the same other values. The two share their random numbers, so much of the noise cancels."
        )
        if rows:
            yield _estimates_section(f"Paired differences: {name}", text, rows, "differences.csv", zero=True)

    means = {names[point] or "All runs": estimates(runs) for point, runs in analysis.by_point.items()}
    text = "Each daily measure is averaged over a run's days, and then over seeds, with a 95% interval."
    yield _estimates_section("Means", text, means, "means.csv")

    daily = analysis.daily.iloc[:, :_MOST_MEASURES]
    if daily.empty:
        return
    most = len(COLOURS)
    text = (
        "Each line is the mean over seeds, and its band is the 95% interval. A band is cut off at 0 if no "
        "run had a negative value, and at 100% for time at home."
    )
    shown = {names[point]: daily.loc[point] for point in list(analysis.by_point)[:most]}
    more = f" These are the first {most} points." if len(analysis.by_point) > most else ""
    yield Section("Day by day", text + more, figures.by_day(shown))
    if changes := {
        names[c.point]: minus(daily.loc[c.point], daily.loc[0]) for c in contrasts if c.baseline == 0
    }:
        text = (
            f"These runs differ from {names[0]} in one parameter. Each line shows the difference, paired by "
            "seed."
        )
        more = f" These are the first {most}." if len(changes) > most else ""
        figure = figures.by_day(dict(list(changes.items())[:most]), differences=True)
        yield Section("Paired differences, day by day", text + more, figure, folded=True)


def _sampled(analysis: Analysis, sensitivity: pd.DataFrame) -> Iterator[Section]:
    plan, responses = analysis.plan, analysis.responses().iloc[:, :_MOST_MEASURES]
    if len(sensitivity):
        sensitivity = sensitivity[sensitivity["measure"].isin(responses.columns)]
    if plan.design == "sobol":
        text = [
            "A first-order index is the share of a measure's variance that a parameter explains alone. A "
            "total index adds its interactions. The margins are 95% bootstrap intervals. If they are wide, "
            "double the number of samples.",
            "At each sampled point, a measure is averaged over the days and over the seeds that finished "
            "at every point. A measure has no indices if it never varies, or if no seed finished at every "
            "point. With few seeds, random noise remains and raises the total indices.",
        ]
        figure = figures.sobol_bars(sensitivity) if len(sensitivity) else None
        yield Section("Sobol indices", text, figure, sensitivity if len(sensitivity) else None)
    elif len(sensitivity):
        rows = {
            name: {
                r.measure: Estimate(r.points, r.correlation, r.ci_low, r.ci_high) for r in some.itertuples()
            }
            for name, some in sensitivity.groupby("parameter", sort=False)
        }
        note = (
            "This is Spearman's rank correlation across the sampled points. It misses an effect that rises "
            "and then falls."
        )
        yield Section(
            "Rank correlations",
            note,
            figures.intervals(rows, zero=True, unit="rank correlation"),
            sensitivity,
        )
    for factor in plan.factors[:_MOST_PARAMETERS]:
        values = [analysis.points[point][factor.name] for point in responses.index]
        figure = figures.scatter(factor.name, values, responses, numeric=analysis.is_numeric(factor))
        note, table = "Each dot is one sampled point, averaged over its days and seeds.", None
        if factor.values and plan.design == "lhs":
            groups = responses.groupby([_label({factor.name: value}) for value in values], sort=False)
            note += " The table has the mean of the dots, with a 95% interval."
            table = _table({label: estimates(some) for label, some in groups})
        yield Section(f"Against {factor.name}", note, figure, table)
    means = {_label(analysis.points[point]): estimates(runs) for point, runs in analysis.by_point.items()}
    yield _estimates_section(
        "Means", "These are daily means, averaged over seeds, with 95% intervals.", means, "means.csv"
    )


def _about(analysis: Analysis) -> Iterator[Section]:
    plan, totals = analysis.plan, pd.DataFrame([result.stats for result in analysis.ended.values()]).sum()
    cost = [
        (name.replace("_", " ").replace("llm", "language model").capitalize(), f"{value:,.0f}")
        for name, value in totals.items()
        if name != "distinct_questions"  # runs share them, so their sum means nothing
    ]
    yield Section("What the sweep cost", table=pd.DataFrame(cost, columns=["Over all runs", "Total"]))
    rows = [
        (f.name, "{} to {}".format(*f.ends) if f.ends else ", ".join(str(as_typed(x)) for x in f.values))
        for f in plan.factors
    ]
    rows += [(name, str(as_typed(value))) for name, value in plan.settings["fixed"].items()]
    rows += [("seeds", ", ".join(map(str, plan.seeds)))]
    rows += [("extension", each) for each in plan.settings["extensions"]]
    rows += [(name, identity["fingerprint"]) for name, identity in plan.identities.items()]
    text = "Other parameters have their defaults. sweep.json has the versions, and a hash of every input."
    yield Section("Settings", text, table=pd.DataFrame(rows, columns=["Name", "Value"]))


def _estimates_section(
    title: str, text: str, rows: Mapping[str, Mapping[str, Estimate]], file: str, *, zero: bool = False
) -> Section:
    if len(rows) > _MOST_ROWS:
        text += f" These are the first {_MOST_ROWS} of {len(rows):,}: {file} has them all."
    figure = figures.intervals(_cut(rows), zero=zero) if zero else None
    return Section(title, text, figure, _table(_cut(rows)))


def _cut(rows: Mapping[str, Mapping[str, Estimate]]) -> dict[str, dict[str, Estimate]]:
    return {label: dict(list(row.items())[:_MOST_MEASURES]) for label, row in list(rows.items())[:_MOST_ROWS]}


def _table(rows: Mapping[str, Mapping[str, Estimate]]) -> pd.DataFrame:
    """Lay out estimates with the longer side running down the page."""
    table = pd.DataFrame(
        {label: {name: worded(x) for name, x in row.items()} for label, row in rows.items()}
    ).rename(index=with_unit)
    table = table.T if len(table.columns) > len(table) else table
    return table.fillna("").rename_axis(index=" ").reset_index()
