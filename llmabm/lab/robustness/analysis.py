"""From the effect in each run to sign stability, fragility and a tier."""

import math
import re
from collections.abc import Mapping
from typing import Any, NamedTuple

import pandas as pd

from ...errors import InputError
from .. import ladder, statistics

BASELINE, TEMPERATURE = "baseline", "temperature"

_SIGNS = {"rises": 1, "increases": 1, "falls": -1, "decreases": -1}


class Claim(NamedTuple):
    """That a cause moves a measure one way, by more than `threshold` in the median run."""

    measure: str
    sign: int
    threshold: float

    @classmethod
    def read(cls, text: str, threshold: float) -> "Claim":
        """Read words such as "visits_work falls"."""
        found = re.fullmatch(r"\s*(\S.*?)\s+(\w+)\.?\s*", str(text))
        if not found or found[2].lower() not in _SIGNS:
            raise InputError(
                f'A claim is a measure and "rises" or "falls", as in "visits_work falls", not {text!r}.'
            )
        if not 0 <= threshold < math.inf:
            raise InputError(
                "The threshold is the smallest effect that counts, so it must be 0 or more, not "
                f"{threshold!r}."
            )
        return cls(found[1], _SIGNS[found[2].lower()], threshold)

    def __str__(self) -> str:
        by = f" by more than {self.threshold:g}" if self.threshold else ""
        return f"{self.measure} {'rises' if self.sign > 0 else 'falls'}{by}"


def summarise(runs: pd.DataFrame) -> dict[str, float]:
    """Return the means of one cell, and the 95% interval of its effect, which is paired by seed."""
    effect, control = statistics.interval(runs["effect"], 0.95), float(runs["control"].mean())
    return {
        "control": control,
        "treated": float(runs["treated"].mean()),
        "effect": effect.mean,
        "ci_low": effect.low,
        "ci_high": effect.high,
        "percent": 100 * effect.mean / abs(control) if control else math.nan,
    }


def cells_table(effects: pd.DataFrame, claim: Claim) -> pd.DataFrame:
    """Return a row for each model and variant. `p` tests it against the model's baseline."""
    rows = []
    for model, own in effects.groupby("model", sort=False):
        baseline = own.loc[own["kind"] == BASELINE, "effect"]
        for (kind, variant), runs in own.groupby(["kind", "variant"], sort=False):
            row: dict[str, Any] = {"model": model, "kind": kind, "variant": variant} | summarise(runs)
            row["keeps_sign"] = statistics.sign_stability([row["effect"]], claim.sign) == 1
            clear = min(row["ci_low"] * claim.sign, row["ci_high"] * claim.sign) > 0
            row["holds"] = clear and statistics.has_direction(runs["effect"], claim.sign, claim.threshold)
            tested = None if kind == BASELINE else statistics.compare(baseline, runs["effect"])
            row |= {name: getattr(tested, name, math.nan) for name in ("delta", "p")}
            rows.append(row)
    table = pd.DataFrame(rows).assign(p_holm=math.nan)
    for _, family in table.dropna(subset="p").groupby(["model", "kind"]):
        table.loc[family.index, "p_holm"] = statistics.holm(family["p"])
    return table


def models_table(cells: pd.DataFrame, claim: Claim, families: Mapping[str, str]) -> pd.DataFrame:
    """Return a row for each model."""
    rows = []
    for model, own in cells.groupby("model", sort=False):
        perturbed = own[own["kind"] != BASELINE]
        overall, among_wordings = (
            statistics.sign_stability(some["effect"], claim.sign) if len(some) else math.nan
            for some in (perturbed, perturbed[perturbed["kind"] != TEMPERATURE])
        )
        rows.append(
            {
                "model": model,
                "family": families.get(model) or ladder.family_of(model),
                "effect": own["effect"].iat[0],
                "holds": own["holds"].iat[0],
                "perturbations": len(perturbed),
                "sign_stability": overall,
                "among_wordings": among_wordings,
                "fragility": statistics.fragility(own["effect"]) if len(perturbed) else math.nan,
            }
        )
    return pd.DataFrame(rows)


def grade(models: pd.DataFrame) -> ladder.Grade:
    """Place the claim on the ladder. It has no payoffs to invert, and no human figure."""
    evidence = [
        ladder.Evidence(
            row["model"],
            bool(row["holds"]),
            # Temperatures seldom move a sign, so they must not outvote a wording that does.
            None if pd.isna(row["among_wordings"]) else min(row["sign_stability"], row["among_wordings"]),
            family=None if pd.isna(row["family"]) else row["family"],
        )
        for row in models.to_dict("records")
        if row["model"] != "rules"
    ]
    return ladder.grade(evidence, needs_inversion=False)
