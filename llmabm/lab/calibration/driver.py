"""`calibrate`: read the figures, search, check the best values on fresh seeds, and write the outputs."""

import math
import os
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from datetime import date
from pathlib import Path
from typing import Any

from ...errors import InputError, LLMABMError, require, suggest, whole_number
from ...extend import read_approved
from ...io.files import written_whole
from ...io.folder import PathLike
from ...io.progress import progress_bar
from ...io.settled import settling
from ...io.text import fold
from ...modelling.host import host_of
from ...modelling.model import LLMSource, Model
from ...runs.building import check_days
from ...runs.destination import check_cache
from ...runs.parameters.storage import with_settings, write_settings
from ...runs.parameters.values import shown
from ...runs.scenarios import find_scenario
from ...runs.sweeps.design import MOST_RUNS, Factor, read_seeds
from ...world.calendar import Calendar, parse_date
from ..folder import ResultsFolder
from ..study import as_list, count_hint, open_llms
from . import report, result
from .measures import Comparer, match_columns
from .periods import Period, split
from .problem import Checks, Problem, Version, initial_trials
from .result import Calibration
from .simulator import LLM_PARAMETERS, Simulator
from .sources import read_targets
from .store import Store
from .target import Target


def calibrate(
    scenario: str | type[Model],
    /,
    vary: Mapping[str, Any],
    *,
    targets: PathLike | Sequence[PathLike],
    out: PathLike,
    fit_to: str | Sequence[str] | None = None,
    period: Period | None = None,
    hold_out: Period | None = None,
    targets_region: str | None = None,
    match: Mapping[str, str] | None = None,
    baseline: Mapping[str, Any] | None = None,
    day_zero: date | str | None = None,
    trials: int = 30,
    seeds: int | Iterable[int] = 1,
    check_seeds: int = 3,
    llm: LLMSource = None,
    days: int | None = None,
    cache: PathLike | None = None,
    extensions: PathLike | None = None,
    settings: PathLike | None = None,
    overwrite: bool = False,
    progress: bool = True,
    **parameters: Any,
) -> Calibration:
    """Do what `llmabm calibrate` does. Called again, it does only the runs that `out` lacks.

    Args:
        scenario: A bundled name, "file.py:Class", or a subclass of `llmabm.Model`.
        vary: For each parameter to fit, a range as a tuple of two numbers, or a list of values.
        targets: A plain table, a Google mobility report, or police.uk street files. Or a list of these.
        out: The calibration's folder.
        fit_to: The measures to fit. The rest are only reported. The default is all of them.
        period: The first and last day to fit, as dates or day numbers. The default is all.
        hold_out: The days to keep from the fit, or "none". The default is the last quarter.
        targets_region: Which region of a Google report, by name or code.
        match: For an observed measure, the daily column to compare it with, or a sum such as "a+b".
        baseline: The parameters of the run from which percent changes are measured. A town needs none.
        day_zero: The date of day 0, for a scenario that has no calendar.
        trials: How many sets of values to try.
        seeds: A count N, for the seeds 1 to N, or the seeds themselves. Every trial runs with each.
        check_seeds: How many further seeds the reported figures come from.
        llm: As in `llmabm.run`.
        days: Leave out figures from after so many days.
        cache: As in `llmabm.run`.
        extensions: As in `llmabm.run`.
        settings: As in `llmabm.run`.
        overwrite: Whether to discard the runs that `out` holds.
        progress: Whether to show progress on standard error.
        **parameters: The scenario's own. One that is also in `vary` gives the uncalibrated value.

    Example:
        >>> done = calibrate("lockdown", {"offsets.work": (-3, 3)}, targets="observed.csv", out="fit")
        >>> llmabm.run("lockdown", settings=done.settings)
    """
    require("optuna", "lab", "Calibration")
    trials = whole_number("trials", trials, most=MOST_RUNS)
    check_seeds = whole_number("check_seeds", check_seeds, most=MOST_RUNS)
    model_class, used = find_scenario(scenario), read_seeds(seeds)
    study = ResultsFolder(out, "calibration", overwrite)
    days = None if days is None else check_days(model_class, days)
    llm, parameters = with_settings(settings, llm, parameters)
    replaced = os.path.abspath(study.path / "fitted")  # noqa: PTH100
    for name, value in parameters.items():
        if isinstance(value, str | Path) and Path(os.path.abspath(value)).is_relative_to(replaced):  # noqa: PTH100
            raise InputError(f"{name} is a file that this calibration would replace. Name another --out.")
    approved = read_approved(extensions) if extensions else []
    simulator = Simulator(model_class, vary, parameters, baseline or {}, approved)
    for_rules = [
        factor for factor in simulator.factors if factor.name.partition(".")[0] not in LLM_PARAMETERS
    ]
    if llm == "rules" and len(for_rules) < len(simulator.factors):
        raise InputError("Offsets, temperature and prompts have no effect on rules. Fit other parameters.")

    with open_llms([llm], cache) as (_, real), settling(study.settled):
        check_cache(real.cache_file if real else None, study.path)
        before = real.tokens_decoded if real else 0
        study.settle(model := simulator.step({}, real, used[0], days=0)[0])
        for factor in simulator.factors:  # the uncalibrated runs and the rules must share a trial's defaults
            for value in factor.values or [factor.at(0.5)]:
                with suppress(LLMABMError):  # the trial that meets it says so
                    study.settle(simulator.step({factor.name: value}, real, used[0], days=0)[0])
        calendar, town = _calendar(model, day_zero), host_of(model).town
        observed = _read(as_list(targets), targets_region, calendar, town)
        if any(target.change for target in observed) and not (baseline or town):
            raise InputError(
                "A percent change needs a run to measure it from. Give that run's parameters with "
                "--baseline KEY=VALUE."
            )
        with progress_bar("Running one day, to see what the scenario measures", 1, show=progress):
            daily = list(simulator.step({}, real, used[0], days=1)[1].columns)
        columns = match_columns(observed, daily, match or {})
        compared, fitted = _compared(observed, columns, fit_to, daily, count_hint(model))
        periods = split(compared, fitted, calendar, days=days, period=period, hold_out=hold_out)
        unmatched = ", ".join(sorted({target.measure for target in observed} - columns.keys()))
        limits = [f"The scenario has no measure of {unmatched}. Name one with --match."] if unmatched else []

        with study.held():
            comparer = Comparer(columns, calendar, periods.fit)
            problem = Problem(simulator, Store(study, simulator, real), comparer, periods, fitted)
            best = problem.fit(simulator.factors, real, used, trials, progress)
            versions = {"calibrated": best, "uncalibrated": Version({}, real)}
            try:
                versions |= {"rules": _rules(problem, for_rules, used, trials, progress)} if real else {}
            except InputError as error:
                limits.append(f"There is no rule-based baseline to compare with. {error}")
            fresh = list(range(max(used) + 1, max(used) + 1 + check_seeds))
            checks = problem.check(versions, fresh, progress)

            tokens = real.tokens_decoded - before if real else 0
            done = _outputs(problem, best, checks, limits, study.path, tokens)
            chosen = {name: shown(version.values) for name, version in versions.items()}
            about = {"llm": shown(real or "rules"), "values": chosen, "seeds": used, "check_seeds": fresh}
            record = {"scenario": model_class.__name__, **about, "marks": problem.store.input_hashes}
            tables = {"figures": done.figures, "errors": done.errors, "trials": done.trials}
            study.write(record, tables, report.page(done, problem, checks, **about))
    return done


def _rules(problem: Problem, factors: Sequence[Factor], seeds: list[int], trials: int, show: bool) -> Version:
    """For a fair comparison, the rules get as many trials for each parameter that can act on them."""
    if not (model_class := problem.simulator.model_class).has_rules:
        raise InputError(f"{model_class.__name__} does not have one.")
    if not factors:
        problem.simulator.step({}, None, seeds[0], days=0)
        return Version({}, None)
    share = max(math.ceil(trials * len(factors) / len(problem.simulator.factors)), initial_trials(factors))
    return problem.fit(factors, None, seeds, min(share, trials), show)


def _outputs(
    problem: Problem, best: Version, checks: Checks, limits: list[str], folder: Path, tokens: int
) -> Calibration:
    """Write the settings, and make the tables."""
    unsaved = _write_settings(problem.simulator, best, settings := folder / "settings.toml")
    figures = result.figures_table(problem, checks)
    tables = {"figures": figures, "errors": result.errors_table(problem, figures)}
    tables["trials"] = result.trials_table(problem.trials)
    limits = [*report.limits(problem, best.values), *limits]
    if unsaved := [*unsaved, *(["--extensions"] if problem.simulator.extensions else [])]:
        limits.append(f"{', '.join(unsaved)} cannot be saved in settings.toml, so give it again to each run.")
    return Calibration(folder, best.values, settings, **tables, limits=limits, tokens_decoded=tokens)


def _calendar(model: Model, day_zero: date | str | None) -> Calendar | None:
    if calendar := host_of(model).calendar:
        if day_zero is not None:
            raise InputError("A town has its own calendar. Set its first day with --set start=DATE.")
        return calendar
    return None if day_zero is None else Calendar(parse_date(str(day_zero)))


def _read(
    paths: Sequence[PathLike], region: str | None, calendar: Calendar | None, town: Any
) -> list[Target]:
    """Read every file, and give each measure one spelling."""
    spellings: dict[str, str] = {}
    found = [
        target._replace(measure=spellings.setdefault(fold(target.measure), target.measure))
        for path in paths
        for target in read_targets(Path(path), region, calendar, town)
    ]
    if not found:
        raise InputError("There are no figures to fit. Name a file that has some with --targets.")
    if len({(target.measure, target.days, target.change) for target in found}) < len(found):
        raise InputError("Two of the files have a figure for the same measure and days. Keep one.")
    return found


def _compared(
    observed: Sequence[Target], columns: Mapping[str, Any], fit_to: Any, daily: Sequence[str], hint: str
) -> tuple[list[Target], list[str]]:
    """Return the figures that the scenario has a measure for, and the measures to fit."""
    measures = {fold(target.measure): target.measure for target in observed}
    named = list(map(str, as_list(fit_to)))
    for name in named:
        if fold(name) not in measures:
            raise InputError(f"--fit-to: no figure is called {name!r}. {suggest(name, measures.values())}")
    fitted = [measures[fold(name)] for name in named] or list(columns) or list(measures.values())
    for name in fitted:
        if name not in columns:
            raise InputError(
                f"The scenario has no daily column for {name!r}. {suggest(name, daily)} "
                f"Name one with --match {name}=COLUMN.{hint}"
            )
    return [target for target in observed if target.measure in columns], list(dict.fromkeys(fitted))


def _write_settings(simulator: Simulator, best: Version, path: Path) -> list[str]:
    with written_whole(fitted := path.parent / "fitted") as scratch:
        scratch.mkdir()
        parameters = {
            name: fitted / x.relative_to(scratch) if isinstance(x, Path) and x.is_relative_to(scratch) else x
            for name, x in simulator.parameters(best.values, scratch).items()
        }
    if not any(fitted.iterdir()):
        fitted.rmdir()
    return write_settings(path, simulator.model_class, shown(best.llm or "rules"), parameters)
