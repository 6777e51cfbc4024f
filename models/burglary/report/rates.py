"""How much the daily rate of events differs in lockdown."""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from scipy import optimize, special, stats


class LockdownEffect(NamedTuple):
    """The daily rate in lockdown over the rate without, and the days and events that were compared."""

    ratio: float
    low: float
    high: float
    events_normal: int
    events_lockdown: int
    days_normal: int
    days_lockdown: int


def lockdown_effect(
    counts: ArrayLike, lockdown: ArrayLike, weekend: ArrayLike | None = None
) -> LockdownEffect | None:
    """Return the common rate ratio of weekdays and weekends, with an exact 95% interval.

    Counts are taken as Poisson. Given its total, each kind of day then splits binomially between the
    periods. The estimate is the conditional maximum likelihood one. A kind of day that only one period
    has is left out.

    Args:
        counts: Events on each day.
        lockdown: Whether each day was locked down.
        weekend: Whether each day was a Saturday or Sunday. By default all days are alike.

    Returns:
        None if no kind of day is in both periods, or no event fell on the days compared.
    """
    events, locked = np.asarray(counts, np.int64), np.asarray(lockdown, bool)
    ends = np.zeros_like(locked) if weekend is None else np.asarray(weekend, bool)
    strata = [days for days in (ends, ~ends) if locked[days].any() and not locked[days].all()]
    totals = np.array([events[days].sum() for days in strata])
    if not (total := int(totals.sum())):
        return None
    used = np.any(strata, axis=0)
    during = int(events[used & locked].sum())
    offsets = special.logit([locked[days].mean() for days in strata])

    def at_most(k: int, log_ratio: float) -> float:
        chances = special.expit(offsets + log_ratio)
        if len(strata) == 1:
            return float(stats.binom.cdf(k, total, chances[0]))
        first = np.arange(totals[0] + 1)
        rest = stats.binom.cdf(k - first, totals[1], chances[1])
        return float(stats.binom.pmf(first, totals[0], chances[0]) @ rest)

    def solve(gap: Callable[[float], float]) -> float:
        return math.exp(optimize.brentq(gap, -25, 25))

    if during in (0, total):
        ratio = math.inf if during else 0.0
    else:
        ratio = solve(lambda log: totals @ special.expit(offsets + log) - during)
    low = solve(lambda log: at_most(during - 1, log) - 0.975) if during else 0.0
    high = solve(lambda log: at_most(during, log) - 0.025) if during < total else math.inf
    days_normal, days_lockdown = int((used & ~locked).sum()), int((used & locked).sum())
    return LockdownEffect(ratio, low, high, total - during, during, days_normal, days_lockdown)
