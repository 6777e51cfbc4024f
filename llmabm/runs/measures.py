"""From many runs' daily rows to measures with intervals. The unit is a run, and never a day.

No mean skips a value in silence. A count that is left out is 0, an infinite value leaves its mean blank, and
`Measures.notes` tells of both.
"""

import math
from collections.abc import Collection, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy import special

from ..engine.daily import omitted_counts, with_zeros

#: Columns of the daily table that say when, not what happened.
NOT_MEASURES = ("day", "lockdown")

type Rows = Sequence[Mapping[str, Any]]


class Estimate(NamedTuple):
    """A mean of `n` values, with Student's 95% interval. One value has no interval."""

    n: int
    mean: float
    low: float
    high: float


def half_interval(n: Any, deviation: Any) -> Any:
    """Return half of Student's 95% interval of a mean. With one value it is NaN."""
    return special.stdtrit(np.asarray(n) - 1, 0.975) * deviation / np.sqrt(np.maximum(n, 1))


def estimates(table: pd.DataFrame) -> dict[Any, Estimate]:
    """Summarise each column that has a value. One with an infinite value has no mean."""
    finite = table.loc[:, ~np.isinf(table).any()]
    n, mean, deviation = table.count(), finite.mean(), finite.std()
    mean, half = mean.reindex(n.index), half_interval(n, deviation.reindex(n.index))
    return {
        name: Estimate(int(count), float(middle), float(middle - width), float(middle + width))
        for name, count, middle, width in zip(table.columns, n, mean, half, strict=True)
        if count
    }


def minus(one: pd.DataFrame, other: pd.DataFrame) -> pd.DataFrame:
    """Subtract. Infinity less infinity stays infinite, so that it is not skipped as a missing value."""
    one, other = one.align(other)
    return (one - other).mask(np.isinf(one) & np.isinf(other), math.inf)


def means_by(table: pd.DataFrame, levels: str | list[str]) -> pd.DataFrame:
    """Return means within groups. A group with an infinite value has an infinite mean."""
    is_infinite = np.isinf(table)
    means = table.mask(is_infinite).groupby(levels, sort=False).mean()
    return means.mask(is_infinite.groupby(levels, sort=False).any(), math.inf)


class Measures:
    """The numbers of some runs, each of which is known by its point and seed.

    Args:
        rows: Each run's daily rows.
        results: What each gave for the run as a whole.
        counted: The names under which a town has counted anything.

    Attributes:
        rows: The same, with 0 for a count that was left out, and `results` likewise.
        daily: The numeric daily columns, by point, seed and day.
        by_run: By point and seed, each one's mean per day, and the numeric results.
    """

    def __init__(
        self,
        rows: Mapping[tuple[int, int], Rows],
        results: Mapping[tuple[int, int], Mapping[str, Any]],
        counted: Collection[str],
    ) -> None:
        days = {(*run, day): row for run, some in rows.items() for day, row in enumerate(some)}
        given, own = list(days.values()), list(results.values())
        # An action that a run lacks was used 0 times there, so that is no assumption.
        omitted = [name for name in omitted_counts(given) if not str(name).startswith("uses_")]
        self._assumed = [name for name in omitted + omitted_counts(own) if name not in counted]
        days = dict(zip(days, with_zeros(given, counted), strict=True))
        self.rows = {run: [days[*run, day] for day in range(len(some))] for run, some in rows.items()}
        self.results = dict(zip(results, with_zeros(own), strict=True))
        self._mixed: list[str] = []
        self.daily = self._numbers(days, ["point", "seed", "day"])
        means = means_by(self.daily, ["point", "seed"])
        whole = self._numbers(self.results, ["point", "seed"])
        self._whole = whole.drop(columns=means.columns, errors="ignore")
        self.by_run = means.join(self._whole).sort_index()

    def notes(self) -> Iterator[str]:
        """Say where a mean is blank, or does not rest on every day of every run."""
        for name in self._assumed:
            yield (
                f"{name} is sometimes left out, and was then counted as 0. "
                "If it has no value at those times, give None for it."
            )
        for table, unit in ((self.daily, "days"), (self._whole, "runs")):
            for name, values in table.items():
                if infinite := int(np.isinf(values).sum()):
                    share = f"{infinite:,} of {len(values):,} {unit}"
                    yield f"{name} is infinite in {share}, so any mean that includes those is left blank."
                # A point that never has a value has no mean, so there nothing is skipped.
                if (values.isna().groupby("point").nunique() > 1).any():
                    share = f"{values.isna().sum():,} of {len(values):,} {unit}"
                    yield f"{name} has no value in {share}, so its means are of the other {unit} alone."
        for name in self._mixed:
            yield f"{name} is sometimes a number and sometimes not, so it has no mean."
        lengths = pd.Series({run: len(some) for run, some in self.rows.items()}, dtype=int)
        if len(lengths) and (lengths.groupby(level=0).nunique() > 1).any():
            yield (
                "Some runs stopped sooner than others. A run's mean is of its own days, "
                "and a day's mean is of the runs that reached it."
            )

    def _numbers(self, rows: Mapping[Any, Mapping[str, Any]], levels: list[str]) -> pd.DataFrame:
        index = pd.MultiIndex.from_tuples(list(rows), names=levels)
        table = pd.DataFrame(list(rows.values()), index, dtype=object).dropna(axis=1, how="all")
        kinds = {name: {*map(type, x.dropna())} for name, x in table.items() if name not in NOT_MEASURES}
        numeric = [name for name in kinds if kinds[name] <= {int, float, bool}]
        self._mixed += [name for name in kinds if name not in numeric and kinds[name] & {int, float}]
        return table[numeric].astype(float)


def worded(estimate: Estimate) -> str:
    """Round to the second digit of the margin."""
    if math.isnan(estimate.mean):
        return "infinite"
    margin = estimate.high - estimate.mean
    if not margin > 1e-9 * abs(estimate.mean):
        return f"{estimate.mean:,.{3 if math.isnan(margin) and abs(estimate.mean) < 100 else 6}g}" + (
            "" if math.isnan(margin) else "\xa0\xb1\xa00"
        )
    places = max(0, 1 - math.floor(math.log10(margin)))
    return f"{estimate.mean:,.{places}f}\xa0\xb1\xa0{margin:,.{places}f}"
