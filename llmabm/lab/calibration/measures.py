"""What a model gives for an observed figure, and how far off that is."""

import math
from collections.abc import Collection, Mapping, Sequence
from statistics import fmean

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy import stats

from ...errors import InputError, suggest
from ...io.text import fold
from ...world.calendar import Calendar
from .google import CATEGORIES
from .simulator import Paired
from .sources import BURGLARIES
from .target import Target

# police.uk does not tell homes from other premises.
_USUAL = CATEGORIES | {BURGLARIES: "burglaries_home+burglaries_commercial"}


def match_columns(
    targets: Sequence[Target], columns: Collection[str], given: Mapping[str, str]
) -> dict[str, list[str]]:
    """Return the daily columns that add up to each observed measure. One that has none is left out."""
    spelt, observed = {fold(name): name for name in columns}, {fold(t.measure): t.measure for t in targets}
    usual, chosen = ({fold(name): x for name, x in table.items()} for table in (_USUAL, given))
    for name, text in given.items():
        if fold(name) not in observed:
            raise InputError(
                f"--match names {name!r}, which is not an observed measure. "
                f"{suggest(name, observed.values())}"
            )
        for part in text.split("+"):
            if fold(part) not in spelt:
                raise InputError(
                    f"--match names {part!r}, which is not a daily measure of the scenario. "
                    f"{suggest(part, columns)}"
                )
    found = {}
    for key, name in observed.items():
        parts = chosen[key].split("+") if key in chosen else [key] if key in spelt else None
        parts = parts or usual.get(key, key).split("+")
        if key not in {*chosen, *spelt} and parts == ["visits_leisure"] and fold("visits_shop") in spelt:
            parts.append(
                "visits_shop"
            )  # Google counts them together, and hourly residents have no such trips
        if all(fold(part) in spelt for part in parts):
            found[name] = [spelt[fold(part)] for part in parts]
    googles = set(map(fold, CATEGORIES)) - spelt.keys() - chosen.keys()
    for name in (t.measure for t in targets if not t.change and fold(t.measure) in googles):
        raise InputError(
            f"{name} is given as a level, but under Google's name for a percent change. Put percent changes "
            f"in a column called change, beside one called measure. For a level, add --match {name}=COLUMN."
        )
    return found


class Comparer:
    """Puts a model's days into the terms of the observed figures.

    Args:
        fit: The figures of the fit period, whose sizes put levels on the scale of percent changes.
    """

    def __init__(self, columns: Mapping[str, list[str]], calendar: Calendar | None, fit: Sequence[Target]):
        self.columns, self.calendar, self._fit = columns, calendar, fit

    def simulated(self, targets: Sequence[Target], runs: Sequence[Paired]) -> NDArray[np.float64]:
        """Return the model's figure for each target, over all the seeds. It is NaN where there is none."""
        run = self._series([each.run for each in runs])
        baseline = self._series([each.baseline for each in runs if each.baseline is not None])
        return np.array(
            [
                self._change(t.days, run[t.measure], baseline[t.measure])
                if t.change
                else run[t.measure][list(t.days)].mean()
                for t in targets
            ]
        )

    def margins(self, targets: Sequence[Target], runs: Sequence[Paired]) -> NDArray[np.float64]:
        """Return half of each figure's 95% interval. A change is a ratio, so seeds are jackknifed."""
        if (n := len(runs)) < 2:
            return np.full(len(targets), math.nan)
        without = np.array([self.simulated(targets, [*runs[:i], *runs[i + 1 :]]) for i in range(n)])
        return np.asarray(stats.t.ppf(0.975, n - 1) * without.std(axis=0) * math.sqrt(n - 1))

    def residuals(self, targets: Sequence[Target], simulated: NDArray[np.float64]) -> NDArray[np.float64]:
        """Return simulated minus observed in points: of percent change, or of a level's observed mean."""
        sizes = {name: self._size(name, targets) for name in {t.measure for t in targets if not t.change}}
        scales = [1 if t.change else 100 / sizes[t.measure] for t in targets]
        return np.asarray((simulated - [t.value for t in targets]) * scales)

    def _size(self, measure: str, others: Sequence[Target]) -> float:
        for targets in (self._fit, others):
            if levels := [abs(t.value) for t in targets if t.measure == measure and not t.change]:
                return fmean(levels) or 1.0
        raise KeyError(measure)

    def _series(self, frames: Sequence[pd.DataFrame]) -> dict[str, NDArray[np.float64]]:
        """Return each measure by day, as a mean over seeds. A day that any seed lacks is NaN."""
        return {
            name: np.mean([frame.reindex(columns=parts).to_numpy().sum(axis=1) for frame in frames], axis=0)
            for name, parts in (self.columns.items() if frames else ())
        }

    def _change(self, days: Sequence[int], run: NDArray[np.float64], baseline: NDArray[np.float64]) -> float:
        """Google's baseline is by weekday, so a quiet Sunday counts as much as a Monday in its means."""
        changes, weights = [], []
        for weekend in (False, True):
            some = [d for d in days if bool(self.calendar and self.calendar.is_weekend(d)) == weekend]
            if baseline[some].sum():  # from nothing there is no percent change
                changes.append(100 * (run[some].sum() / baseline[some].sum() - 1))
                weights.append(len(some))
        return fmean(changes, weights) if changes else math.nan
