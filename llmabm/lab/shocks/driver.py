"""`score_shocks`: ask about each case, fit curves that have not seen it, simulate its day, and score."""

import shlex
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from ...engine.departures import Curve, Questionnaire, find_curve, keep_curve, read_curve, write_curve
from ...errors import InputError
from ...io.folder import PathLike
from ...io.progress import progress_bar
from ...llm.scheduler import LLM
from ...llm.templates import templates
from ...modelling.model import LLMSource
from ...world.habits.names import Floats
from ..folder import ResultsFolder
from ..study import as_list, open_llms
from . import report, scores
from .cases import BUNDLED, MEASURES, Case, read_cases
from .fitting import Problem
from .scores import HOURLY, MODEL, RULES, UNSEEN
from .simulator import Simulator

_LIMITS = (
    "The observed changes mostly come from mobile phone data, in places whose geography differs from the "
    "simulated town's.",
    "The language model may have read about these events, although the news names no place or date.",
)
_LEFT_OUT = "Each event, or country in the pandemic, was predicted by a curve that was fitted without it."


@dataclass(frozen=True)
class ShockScores:
    """A benchmark that has ended. Each table is also a CSV file of that name in `folder`.

    Attributes:
        cases: A row per case and measure, with the observed percent change and each method's prediction.
        errors: A row per group of cases and method, with the mean absolute error and its 95% interval.
        findings: The main errors, in sentences.
        curve: With `fit`, the file of the curve that was fitted to every case.
    """

    folder: Path
    cases: pd.DataFrame
    errors: pd.DataFrame
    findings: list[str]
    curve: Path | None
    tokens_decoded: int


def score_shocks(
    *,
    out: PathLike,
    llm: LLMSource = None,
    cases: PathLike | Sequence[PathLike] = (),
    fit: bool = False,
    curve: PathLike | None = None,
    hourly: int = 0,
    town: Any = "kotka",
    agents: int | None = None,
    seed: int = 1,
    prompts: PathLike | None = None,
    cache: PathLike | None = None,
    overwrite: bool = False,
    progress: bool = True,
) -> ShockScores:
    """Do what `llmabm shocks` does.

    Args:
        out: The folder for results.
        llm: As in `llmabm.run`.
        cases: Your own files of cases. They replace the bundled ones, and are predicted by the model's
            curve as it stands. With `fit` they are added to the bundled ones.
        fit: Whether to fit a curve to every case, and keep it for all later runs of this language model.
        curve: A curve to score as it stands, in place of the model's own.
        hourly: On how many of the cases to score `behaviour="hourly"` too, which is slow.
        town: Where to simulate the cases.
        agents: How many residents. None fills every dwelling.
        seed: The seed of every simulated day.
        prompts: A folder with your own wording of the questions.
        cache: The file of answers, if not the shared one.
        overwrite: Whether to replace the results that `out` holds.
        progress: Whether to show progress on standard error.
    """
    if llm == "rules":
        raise InputError(
            "The benchmark needs a language model. It always scores the rule-based baseline as well."
        )
    if fit and curve:
        raise InputError("Give either --fit, which makes a curve, or --curve, which scores one.")
    if not isinstance(hourly, int) or hourly < 0:
        raise InputError(f"hourly must be a number of cases, 0 or more, not {hourly!r}.")
    folder, own, given = ResultsFolder(out, "shocks", overwrite), as_list(cases), curve and read_curve(curve)
    chosen, credits = read_cases([BUNDLED, *own] if fit else own or [BUNDLED])
    past = chosen if fit else read_cases([BUNDLED])[0]
    wording = templates(prompts)
    simulator = Simulator(town, seed, {"agents": agents} | ({"prompts": prompts} if prompts else {}))
    situations = list(map(simulator.situation, chosen))
    simple = scores.baselines(chosen, past)

    with open_llms([llm], cache) as (_, real):
        assert real is not None
        before, identity, questions, signals = (
            real.tokens_decoded,
            real.identity(),
            Questionnaire(wording),
            [],
        )
        given = given and given.checked_for(identity)
        with progress_bar("Asking about each shock", len(chosen), show=progress) as update:
            for done, situation in enumerate(situations, 1):
                signals.append(questions.read(situation, real.answer).signals)
                update(done)
        observed = np.array([case.observed.measures for case in chosen])
        problem = Problem(signals, list(map(simulator.planned, chosen)), observed)

        def fitted(some: Sequence[bool]) -> Curve:
            about: dict[str, Any] = {
                "model": identity["name"],
                "fingerprint": identity["fingerprint"],
                "questions": questions.id,
            }
            return Curve(format=1, **about, cases=sum(some), parameters=problem.fit(np.array(some)))

        curves: dict[str, list[Curve | None]]
        if given or (own and not fit):
            standing = given or find_curve(identity)
            curves, method = {MODEL: [standing] * len(chosen)}, standing.describe(questions.id)
        else:
            folds = {fold: fitted([c.fold != fold for c in chosen]) for fold in {c.fold for c in chosen}}
            unseen = fitted([not case.pandemic for case in chosen])
            curves = {
                MODEL: [folds[c.fold] for c in chosen],
                UNSEEN: [unseen if c.pandemic else None for c in chosen],
            }
            method = _LEFT_OUT
        predicted = _simulate(simulator, chosen, real, curves, hourly, progress)
        tokens = real.tokens_decoded - before

    table = scores.cases_table(chosen, predicted | simple)
    tables = {"cases": table, "errors": scores.errors_table(table)}
    said = report.findings(tables["errors"], method)
    agents = len(simulator.normal_day(chosen[0].weekend, None).residents)
    about = {"llm": dict(identity), "town": simulator.town.name, "agents": agents, "seed": seed}
    subtitle = f"{identity['name']}, with {agents:,} residents of {simulator.town.name} and seed {seed}"
    page = report.page(subtitle, said, [*_LIMITS, *(f"Figures: {each}" for each in credits)], chosen, tables)
    folder.write(about | {"questions": questions.id, "findings": said}, tables, page)
    file = folder.path / "curve.toml"
    file.unlink(missing_ok=True)
    if fit:
        words = [word for path in own for word in ("--cases", Path(path).name)]
        command = shlex.join(["llmabm", "shocks", "--fit", "--llm", identity["name"], *words])
        facts = {"command": command, "held_out_error": float(tables["errors"]["error"].iloc[0])}
        write_curve(whole := fitted([True] * len(chosen)).model_copy(update=facts), file)
        keep_curve(whole)
    return ShockScores(
        folder.path, **tables, findings=said, curve=file if fit else None, tokens_decoded=tokens
    )


def _simulate(
    simulator: Simulator,
    cases: Sequence[Case],
    llm: LLM,
    curves: dict[str, list[Curve | None]],
    hourly: int,
    show: bool,
) -> dict[str, Floats]:
    """Return each method's change for each case, with NaN where it was not tried."""
    methods = [*curves, RULES, *[HOURLY] * bool(hourly)]
    changes = {method: np.full((len(cases), len(MEASURES)), np.nan) for method in methods}
    sample = ((np.arange(hourly) + 0.5) * len(cases) / max(1, hourly)).astype(int)
    with progress_bar("Simulating each shock", len(cases), show=show) as update:
        for number, case in enumerate(cases):
            changes[RULES][number] = simulator.change(case, None)
            if np.isnan(changes[RULES][number]).any():
                raise InputError("A normal day in this town lacks some kinds of visit. Try more --agents.")
            for method, each in curves.items():
                if curve := each[number]:
                    changes[method][number] = simulator.change(case, llm, curve)
            if number in sample:
                changes[HOURLY][number] = simulator.change(case, llm, behaviour="hourly")
            update(number + 1)
    return changes
