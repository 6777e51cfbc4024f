"""A calibration's report.html."""

import math
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from ...report.page import Page, counted
from ...report.section import Section
from ...runs.parameters.values import cell, describe
from . import plots
from .problem import Checks, Problem, initial_trials
from .result import VERSIONS, Calibration, levels_table
from .simulator import HOURS_AT_HOME

_EDGE = 0.02  # of a range


def limits(problem: Problem, values: Mapping[str, Any]) -> Iterator[str]:
    """Say what is particular to this fit that a reader should know."""
    simulator, periods = problem.simulator, problem.periods
    if not any(target.measure in problem.fitted for target in periods.held_out):
        yield "No period of the fitted measures was held out, so nothing here tests the fit on other days."
    if len(values) >= (figures := len(problem.fitted_targets)):
        yield (
            f"The calibration fitted {counted(len(values), 'parameter')} to only "
            f"{counted(figures, 'figure')}. A close fit is then to be expected and is no evidence for the "
            "model, and other values may fit as well."
        )
    for factor in simulator.factors:
        (whole, _, entry), (low, high) = factor.name.partition("."), factor.ends or (0, 0)
        if whole == "offsets" and entry not in problem.store.offered:
            yield f"No agent was offered {entry!r}, so the value of {factor.name} means nothing."
        elif factor.ends and not _EDGE < (values[factor.name] - low) / (high - low) < 1 - _EDGE:
            yield f"{factor.name} is at an end of its range. A wider one may fit better."
    own = [t for t in problem.trials if t.version.llm is problem.trials[0].version.llm]
    if len(own) < (needed := initial_trials(simulator.factors) + any(f.ends for f in simulator.factors)):
        yield f"The search had too few trials to begin to converge. It needs {needed:,} trials or more."
    if len(usable := [trial for trial in own if not math.isnan(trial.error)]) > 1:
        moves = zip(problem.fitted_targets, problem.moved(usable), strict=True)
        stuck = Counter(target.measure for target, moved in moves if not moved)
        for measure, count in stuck.items():
            yield (
                f"No trial moved {counted(count, 'figure')} of {measure}. Check whether a policy is "
                "missing, or whether a policy fixes the result by itself."
            )
    if failed := sum(math.isnan(trial.error) for trial in problem.trials):
        yield (
            f"In {counted(failed, 'trial')}, a figure could not be computed, because the run ended early or "
            "its baseline was 0."
        )
    if periods.left_out:
        yield (
            f"The calibration left out {counted(periods.left_out, 'observed figure')} that did not lie "
            "wholly in the fitted period or in the held-out period."
        )


def page(
    done: Calibration,
    problem: Problem,
    checks: Checks,
    *,
    llm: str,
    values: Mapping[str, Mapping[str, Any]],
    seeds: Sequence[int],
    check_seeds: Sequence[int],
) -> Page:
    """Return the report. `values` has those of each version."""
    subtitle = (
        f"{counted(len(done.trials), 'trial')} on {counted(len(seeds), 'seed')}, fitted to "
        f"{', '.join(problem.fitted)}. Every figure below is from {counted(len(check_seeds), 'other seed')}. "
        f"Decisions by {'fixed rules' if llm == 'rules' else llm}."
    )
    always = "The values hold for this language model, wording and population. Fit again if those change."
    sections = [
        Section(
            "Errors", list(_about_errors(values)), table=done.errors.round(1).rename(columns=str.capitalize)
        ),
        Section(
            "Observed and simulated", list(_about_figures(problem)), plots.figures(done.figures), _means(done)
        ),
        Section(
            "Fitted values",
            f"Load them with --settings {done.settings}. Each dot is one trial, run on the seeds of the "
            "search. If trials with a low error are spread across a range, the data do not identify that "
            "parameter.",
            plots.trials(done.trials, problem.simulator.factors, done.values),
            _values(problem, done.values),
        ),
        Section(
            "What the fit did to the model",
            "A fit can match changes by distorting levels, or one measure at the cost of another. These are "
            f"the daily means{' at baseline' if any(t.change for t in problem.figures) else ''}.",
            table=levels_table(checks),
        ),
        Section(
            "Cost",
            f"The trials decoded {done.trials['tokens'].sum():,} tokens. This invocation decoded "
            f"{done.tokens_decoded:,} in all. Offsets and temperature are applied to cached answers, so "
            "they cost tokens only where they lead agents into new situations.",
        ),
    ]
    title = f"Calibration of {problem.simulator.model_class.__name__}"
    return Page(title, subtitle, [*done.limits, always], sections)


def _about_errors(chosen: Mapping[str, Mapping[str, Any]]) -> Iterator[str]:
    yield (
        "The table gives root mean square errors. For a percent change they are in percentage points, and "
        "for a level they are a percentage of the measure's observed mean. Only the first row was fitted."
    )
    if chosen.get("rules"):
        yield f"The rule-based baseline was calibrated separately, which gave {describe(chosen['rules'])}."
    elif "rules" in chosen:
        yield "None of the fitted parameters acts on the rules, so those are not fitted."


def _about_figures(problem: Problem) -> Iterator[str]:
    yield "Bars are 95% intervals over seeds. Held-out periods are shaded. The table has each period's mean."
    pairs = {name: " + ".join(parts) for name, parts in problem.comparer.columns.items()}
    if renamed := [f"{name} with {column}" for name, column in pairs.items() if name != column]:
        yield f"Compared: {'; '.join(renamed)}."
    if any(target.change for target in problem.figures):
        baseline = problem.simulator.baseline
        yield (
            "A change is measured from the same days of a run with the same seed and values, "
            f"{f'but {describe(baseline)}' if baseline else 'but no policy'}. Where there is a calendar, "
            "weekdays and weekends are compared apart and weighted by their number. If one of them has a "
            "baseline of 0, only the other counts."
        )
    if HOURS_AT_HOME in pairs.values():
        yield f"{HOURS_AT_HOME} covers all 24 hours, as Google's figure does. share_at_home does not."


def _means(done: Calibration) -> pd.DataFrame:
    columns = ["observed", *(version for version in VERSIONS if version in done.figures)]
    rows = []
    for (measure, unit, period), some in done.figures.groupby(["measure", "unit", "period"], sort=False):
        means = {name: float(np.average(some[name], weights=some["days"])) for name in columns}
        if unit == "% change":
            means = {name: "" if math.isnan(x) else f"{x:+.1f}%" for name, x in means.items()}  # type: ignore[misc]
        role = "not fitted" if period == "fit" and not some["fitted_measure"].iat[0] else period
        when = f"{some['from'].min()} to {some['to'].max()}"
        rows.append({"measure": measure, "use": role, "days": when} | means)
    return pd.DataFrame(rows).rename(columns=str.capitalize)


def _values(problem: Problem, values: Mapping[str, Any]) -> pd.DataFrame:
    rows = [
        (
            factor.name,
            cell(values[factor.name]),
            "{} to {}".format(*factor.ends) if factor.ends else ", ".join(map(str, map(cell, factor.values))),
        )
        for factor in problem.simulator.factors
    ]
    return pd.DataFrame(rows, columns=["Parameter", "Value", "Searched"], dtype=object)
