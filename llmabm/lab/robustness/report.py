"""The report of a robustness check."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

import pandas as pd
from matplotlib.figure import Figure

from ...report.page import Page
from ...report.section import Section
from ...runs.measures import Estimate
from ...runs.sweeps import figures
from ..study import short_names
from .analysis import BASELINE, Claim
from .experiment import Experiment

_LIMITS = (
    "A claim can keep its sign for a reason that has nothing to do with the language model, such as a "
    "place being shut. Add --llm rules to see that.",
    "Tier 3 needs a match with human results, by the same mechanism, which this check does not test. Nor "
    "does it test whether the model is recalling a real event. Use llmabm leakage for that.",
)


def page(
    experiment: Experiment,
    claim: Claim,
    verdict: str,
    models: pd.DataFrame,
    cells: pd.DataFrame,
    limits: Sequence[str],
) -> Page:
    """Return the verdict, and then each perturbation."""
    names = short_names(models["model"])
    labels = [
        kind if kind == BASELINE else f"{kind}: {name}" for kind, name in cells[["kind", "variant"]].values
    ]
    cells = cells.assign(model=cells["model"].map(names), label=labels)
    figure = effects_figure(cells, "model", len(experiment.seeds), f"Effect on {claim.measure}")
    sections = [
        Section(
            "Verdict",
            [
                verdict,
                "The claim holds if the 95% interval of its effect lies on the claimed side of 0. Sign "
                "stability is the share of perturbations whose mean effect is on that side. Fragility is "
                "the highest mean effect minus the lowest. For tier 2, stability must reach 0.8 both "
                "overall and among the rewordings alone. Different sizes of one model count as one family.",
            ],
            table=pd.DataFrame(_model_row(row, names) for row in models.to_dict("records")),
        ),
        Section(
            "One perturbation at a time",
            "Effects are paired by seed, with 95% intervals. The last two columns compare a perturbation's "
            "effects with the baseline's: Cliff's delta, and the Mann-Whitney p after Holm's correction "
            "within each kind. With under 5 seeds that test can show little.",
            figure,
            pd.DataFrame(map(_cell_row, cells.to_dict("records"))),
        ),
        Section(
            "What was run",
            "Each perturbation is a sweep under sweeps/, with its own report and cost. Its words are under "
            "prompts/.",
        ),
    ]
    subtitle = f"{experiment.model_class.__name__}, {experiment}."
    return Page(f"Claim: {claim}", subtitle, [*limits, *_LIMITS], sections)


def effects_figure(cells: pd.DataFrame, panel: str, seeds: int, title: str) -> Figure:
    """Draw each cell's effect and interval, in a row for its `label` and a panel for its column `panel`."""
    rows: dict[str, dict[str, Estimate]] = {}
    for cell in cells.to_dict("records"):
        effect = Estimate(seeds, cell["effect"], cell["ci_low"], cell["ci_high"])
        rows.setdefault(cell["label"], {})[cell[panel]] = effect
    figure = figures.intervals(rows, zero=True, of_measures=False)
    figure.supxlabel(title, fontsize="medium", parse_math=False)
    return figure


def signed(value: float) -> str:
    """Write a difference to three figures, with its sign."""
    return f"{value:+,.0f}" if abs(value) >= 100 else f"{value:+.3g}" if value else "0"


def percent(value: float) -> str:
    """Write a percent change, of which there is none from 0."""
    return "" if math.isnan(value) else f"{value:+.0f}%" if round(value) else "0%"


def _model_row(row: Mapping[str, Any], names: Mapping[str, str]) -> dict[str, Any]:
    return {
        "Model": names[row["model"]],
        "Family": "" if pd.isna(row["family"]) else row["family"],
        "Effect at baseline": signed(row["effect"]),
        "Holds": "yes" if row["holds"] else "no",
        "Perturbations": row["perturbations"],
        "Sign stability": row["sign_stability"],
        "Among wordings": row["among_wordings"],
        "Fragility": row["fragility"],
    }


def _cell_row(row: Mapping[str, Any]) -> dict[str, Any]:
    return {
        "Model": row["model"],
        "Perturbation": row["label"],
        "Without": row["control"],
        "With": row["treated"],
        "Effect": f"{signed(row['effect'])} ({signed(row['ci_low'])} to {signed(row['ci_high'])})",
        "Change": percent(row["percent"]),
        "Sign": "kept" if row["keeps_sign"] else "lost",
        "Delta": row["delta"],
        "p": row["p_holm"],
    }
