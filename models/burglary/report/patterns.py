"""Statistics of where burglaries happen: pure functions on arrays, with distances in metres.

A function returns None where its statistic is undefined. How many events are enough is for the caller
to judge. Simulated p-values are one-sided and count the data as one draw, so they are never zero.
"""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy import stats
from scipy.spatial import KDTree

type Floats = NDArray[np.float64]

KNOX_METRES, KNOX_DAYS = 200, 14  # Johnson et al. 2007
CELL_METRES = 400  # several streets wide, because police.uk moves each crime to a nearby point
DRAWS = 999

_FEWEST_DRAWS = 199
_KNOX_COMPARISONS = 2e9  # a few seconds' work
_STEP_METRES = 10


class Knox(NamedTuple):
    """Pairs of events close in both space and time, against their mean with the days shuffled."""

    ratio: float
    p: float
    observed: int
    expected: float
    near_pairs: int  # close in space, at any time
    permutations: int


class Concentration(NamedTuple):
    """The share of segments that holds half of the events, and its mean and 95% range by chance."""

    share: float
    null: float
    null_low: float
    null_high: float
    p: float
    segments: int


class Decay(NamedTuple):
    """Journeys against random choice. A journey's rank is the share of possible targets that are nearer."""

    median: float
    null_median: float
    rank: float  # the mean over origins, which is 0.5 by chance
    low: float  # its 95% interval, or NaN with one origin
    high: float
    ranks: Floats  # of each journey
    null_metres: Floats
    null_shares: Floats  # of random journeys, at each of `null_metres`


class Comparison(NamedTuple):
    """How far a pattern is from the observed one: the share of its events that would have to change cell."""

    dissimilarity: float
    null: float  # the mean for as many events placed in proportion to homes, and its 95% range
    null_low: float
    null_high: float
    p_closer: float
    p_further: float
    floor: float  # the mean for as many events drawn from the observed pattern itself
    p_observed: float  # small if the records are not in proportion to homes, which snapping can cause
    cells: NDArray[np.int64]  # the column and row of each, counted from the origin of the coordinates
    counts: Floats  # per cell: simulated events, observed events and dwellings


def knox_window(days: int) -> int:
    """Return the days that count as close in a period of this length, or 0 if it is too short to test.

    Beyond a third of the period most pairs are close in time, and an excess has no room to show.
    """
    return min(KNOX_DAYS, days // 3) if days >= 4 else 0


def knox(
    xy: ArrayLike,
    days: ArrayLike,
    *,
    seed: int,
    metres: float = KNOX_METRES,
    window: int = KNOX_DAYS,
    periods: ArrayLike | None = None,
    same_place: bool = True,
    permutations: int | None = None,
) -> Knox | None:
    """Test whether events that are close in space are also close in time.

    Args:
        xy: A row for each event.
        days: Its day, as a whole number.
        seed: For the shuffles.
        metres: The greatest straight distance that counts as close.
        window: The greatest difference in days that counts as close.
        periods: A label for each event, such as lockdown or not. Days are shuffled only within a label,
            so that a policy which moves crime is not taken for near repeats.
        same_place: Whether to count pairs at the very same point.
        permutations: By default 999, falling to 199 where there are millions of pairs.

    Returns:
        None if no pair is close in both space and time under any of the shuffles.
    """
    points, times = np.asarray(xy, float).reshape(-1, 2), np.asarray(days, np.int64)
    if len(times) < 2:
        return None
    tree = KDTree(points)
    if permutations is None:
        affordable = _KNOX_COMPARISONS / (tree.count_neighbors(tree, metres) / 2)
        permutations = DRAWS if affordable >= DRAWS else _FEWEST_DRAWS

    # A column per shuffle, in the narrowest signed type, so one pass over the pairs serves them all.
    times = times - times.min()
    dealt = np.tile(times.astype(np.min_scalar_type(-times.max() - 1))[:, None], permutations + 1)
    labels = np.zeros(len(times)) if periods is None else np.asarray(periods)
    rng = np.random.default_rng(seed)
    for label in np.unique(labels):
        dealt[labels == label, 1:] = rng.permuted(dealt[labels == label, 1:], axis=0)

    close, near_pairs = np.zeros(permutations + 1, np.int64), 0
    for event, point in enumerate(points):
        near = np.array(tree.query_ball_point(point, metres))
        near = near[near > event]
        if not same_place:
            near = near[(points[near] != point).any(axis=1)]
        near_pairs += len(near)
        hits = np.abs(dealt[near] - dealt[event]) <= window
        close += hits.view(np.uint8).sum(axis=0, dtype=np.min_scalar_type(len(near)))
    observed, expected = int(close[0]), float(close[1:].mean())
    if not expected:
        return None
    return Knox(observed / expected, _p(close[1:] >= observed), observed, expected, near_pairs, permutations)


def concentration(
    segments: ArrayLike, dwellings: ArrayLike, *, seed: int, draws: int = DRAWS
) -> Concentration | None:
    """Find how few street segments hold half of the events, against placement in proportion to dwellings.

    Args:
        segments: The number of each event's segment.
        dwellings: The dwellings on every segment of the town, including those with none.
        seed: For the random placements, each of which has as many events as the data.
        draws: How many of them to make.
    """
    events, weights = np.asarray(segments, np.int64), np.asarray(dwellings, float)
    if not len(events) or not weights.any():
        return None
    rng, chances = np.random.default_rng(seed), weights[weights > 0] / weights.sum()
    needed = _holding_half(np.bincount(events))
    null = np.array([_holding_half(rng.multinomial(len(events), chances)) for _ in range(draws)])
    return Concentration(needed / len(weights), *_spread(null / len(weights)), _p(null <= needed), needed)


def distance_decay(
    metres: ArrayLike, origins: ArrayLike, targets: Callable[[int], tuple[Floats, Floats]]
) -> Decay | None:
    """Compare journeys with those to targets chosen at random from the same origins.

    One offender's journeys are not independent, so the interval is Student's, on a mean rank per origin.

    Args:
        metres: The length of each journey.
        origins: Where each began, as a whole number.
        targets: Given an origin, returns the distance to every possible target and its weight.
    """
    lengths, starts = np.asarray(metres, float), np.asarray(origins, np.int64)
    if not len(lengths):
        return None
    ranks, means, pooled = np.empty(len(lengths)), [], np.zeros(0)
    for origin in np.unique(starts):
        own = starts == origin
        distances, weights = targets(int(origin))
        if not weights.any():
            return None
        order, shares = np.argsort(distances), weights / weights.sum()
        nearer = np.r_[0, np.cumsum(shares[order])]
        # Homes on one junction are equally far, to within rounding, and share the middle rank.
        ends = np.searchsorted(distances[order], lengths[own] + [[-0.05], [0.05]])
        ranks[own] = nearer[ends].mean(axis=0).clip(0, 1)
        means.append(ranks[own].mean())
        steps = np.bincount((distances // _STEP_METRES).astype(int), shares * own.mean(), len(pooled))
        pooled = steps + np.pad(pooled, (0, len(steps) - len(pooled)))
    rank, margin = float(np.mean(means)), math.nan
    if len(means) > 1:
        margin = float(stats.t.ppf(0.975, len(means) - 1) * np.std(means, ddof=1) / math.sqrt(len(means)))
    low, high = np.clip([rank - margin, rank + margin], 0, 1).tolist()
    middles = (np.arange(len(pooled), dtype=float) + 0.5) * _STEP_METRES
    null_median = float(middles[np.searchsorted(np.cumsum(pooled), 0.5)])
    return Decay(float(np.median(lengths)), null_median, rank, low, high, ranks, middles, pooled)


def compare_with_observed(
    simulated: ArrayLike,
    observed: ArrayLike,
    homes: ArrayLike,
    dwellings: ArrayLike,
    *,
    seed: int,
    cell: float = CELL_METRES,
    draws: int = DRAWS,
) -> Comparison | None:
    """Ask whether simulated events lie more like the observed ones than homes alone would put them.

    A small sample is far from any pattern, so every random draw has as many events as the simulation.

    Args:
        simulated: A row of x and y for each simulated event.
        observed: The same for each recorded event.
        homes: The same for each residential building.
        dwellings: How many each building holds.
        seed: For the draws.
        cell: The side of a grid square.
        draws: How many to make of each kind.
    """
    layers = [np.asarray(points, float).reshape(-1, 2) for points in (simulated, observed, homes)]
    sizes, weights = [len(layer) for layer in layers], np.asarray(dwellings, float)
    if not all(sizes) or not weights.any():
        return None
    cells, index = np.unique((np.concatenate(layers) // cell).astype(np.int64), axis=0, return_inverse=True)
    ours, theirs, housed = np.split(index.ravel(), np.cumsum(sizes)[:2])
    layered = ((ours, None), (theirs, None), (housed, weights))
    counts = np.array([np.bincount(where, weight, len(cells)) for where, weight in layered], float)
    model, record, housing = counts / counts.sum(axis=1, keepdims=True)
    rng = np.random.default_rng(seed)

    def apart(shares: Floats, reference: Floats) -> Any:
        return (np.abs(shares - reference).sum(axis=-1) / 2).round(12)  # so that equal values tie

    def drawn(size: int, source: Floats, reference: Floats) -> Floats:
        return np.array([apart(rng.multinomial(size, source) / size, reference) for _ in range(draws)])

    found, null = float(apart(model, record)), drawn(sizes[0], housing, record)
    floor = float(drawn(sizes[0], record, record).mean())
    p_observed = _p(drawn(sizes[1], housing, housing) >= apart(record, housing))
    closer, further = _p(null <= found), _p(null >= found)
    return Comparison(found, *_spread(null), closer, further, floor, p_observed, cells, counts)


def _holding_half(counts: NDArray[np.integer[Any]]) -> int:
    running = np.cumsum(np.sort(counts[counts > 0])[::-1])
    return int(np.searchsorted(running, running[-1] / 2)) + 1


def _spread(draws: Floats) -> tuple[float, float, float]:
    low, high = np.quantile(draws, [0.025, 0.975]).tolist()
    return float(draws.mean()), low, high


def _p(as_extreme: NDArray[np.bool_]) -> float:
    return (1 + int(as_extreme.sum())) / (1 + len(as_extreme))
