import itertools
import math

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats

from llmabm.models.burglary.report import patterns, rates

LOCKED = np.arange(14) >= 7
WEEKEND = np.arange(14) % 7 >= 5
fortnights = st.lists(st.integers(0, 30), min_size=14, max_size=14).filter(any)


@pytest.fixture
def rng():
    return np.random.default_rng(1)


@settings(max_examples=20)
@given(st.integers(0, 300), st.integers(1, 300), st.integers(1, 9))
def test_one_kind_of_day_gives_the_clopper_pearson_interval(during, before, days):
    effect = rates.lockdown_effect([during, before] + [0] * (days - 1), [1] + [0] * days)
    low, high = stats.binomtest(during, during + before).proportion_ci()
    assert effect[:3] == pytest.approx(
        (days * during / before, days * low / (1 - low), days * high / (1 - high)), rel=1e-6
    )


def test_the_stratified_limits_leave_the_right_tails():
    effect = rates.lockdown_effect([5, 4, 2, 3, 1, 2], [0, 0, 1, 0, 1, 1], [0, 0, 0, 1, 1, 1])

    def chance(ratio, totals):
        weekdays, weekends = stats.binom(11, ratio / (ratio + 2)), stats.binom(6, 2 * ratio / (2 * ratio + 1))
        splits = itertools.product(range(12), range(7))
        return sum(weekdays.pmf(a) * weekends.pmf(b) for a, b in splits if a + b in totals)

    assert chance(effect.low, range(5, 18)) == pytest.approx(0.025)
    assert chance(effect.high, range(6)) == pytest.approx(0.025)
    assert chance(effect.ratio, [5]) > max(chance(effect.ratio * step, [5]) for step in (0.99, 1.01))


@settings(max_examples=20)
@given(fortnights)
def test_swapping_the_periods_inverts_the_effect(counts):
    effect, swapped = (rates.lockdown_effect(counts, locked, WEEKEND) for locked in (LOCKED, ~LOCKED))
    assert effect.low <= effect.ratio <= effect.high
    inverse = [1 / value if value else math.inf for value in (swapped.ratio, swapped.high, swapped.low)]
    assert effect[:3] == pytest.approx(inverse, rel=1e-6)


def test_a_different_mix_of_weekends_is_not_an_effect():
    counts, locked = np.where(WEEKEND, 2000, 10000), np.arange(14) >= 6
    assert rates.lockdown_effect(counts, locked).high < 1
    assert rates.lockdown_effect(counts, locked, WEEKEND).ratio == pytest.approx(1)


def test_the_interval_covers_a_planted_fall(rng):
    daily = np.where(WEEKEND, 4, 10) * np.where(LOCKED, 0.5, 1)
    effects = [rates.lockdown_effect(rng.poisson(daily), LOCKED, WEEKEND) for _ in range(60)]
    assert np.mean([effect.low <= 0.5 <= effect.high for effect in effects]) >= 0.9
    assert np.mean([effect.high < 1 for effect in effects]) > 0.7


def test_days_with_nothing_to_compare_with_are_left_out():
    assert rates.lockdown_effect([4, 2, 99], [0, 1, 1], [0, 0, 1])[3:] == (4, 2, 1, 1)


@pytest.mark.parametrize(
    "days", [([], []), ([3], [0]), ([3, 4], [1, 1]), ([0, 0], [0, 1]), ([3, 4], [0, 1], [0, 1])]
)
def test_no_effect_is_given_where_none_is_defined(days):
    assert rates.lockdown_effect(*days) is None


@given(
    st.lists(st.tuples(st.integers(0, 4), st.integers(0, 4), st.integers(-5, 300)), min_size=2, max_size=25),
    st.integers(0, 300),
    st.booleans(),
)
def test_knox_counts_agree_with_brute_force(events, window, same_place):
    xy, days = [(100 * x, 100 * y) for x, y, _ in events], [day for *_, day in events]
    gaps = [
        abs(days[a] - days[b])
        for a, b in itertools.combinations(range(len(xy)), 2)
        if math.dist(xy[a], xy[b]) <= 200 and (same_place or xy[a] != xy[b])
    ]
    test = patterns.knox(xy, days, seed=0, window=window, same_place=same_place)
    close = sum(gap <= window for gap in gaps)
    if test is None:
        assert not close
    else:
        assert (test.observed, test.near_pairs) == (close, len(gaps))
        assert 0 < test.p <= 1


def test_knox_agrees_with_every_permutation_written_out():
    xy, days = [(0, 0), (50, 0), (90, 0), (900, 0), (950, 0), (2000, 0)], [0, 1, 3, 10, 11, 5]
    pairs = [(0, 1), (0, 2), (1, 2), (3, 4)]
    counts = np.array([sum(abs(d[a] - d[b]) <= 2 for a, b in pairs) for d in itertools.permutations(days)])
    test = patterns.knox(xy, days, seed=0, window=2, permutations=20_000)
    assert test.expected == pytest.approx(counts.mean(), abs=0.02)
    assert test.p == pytest.approx(np.mean(counts >= counts[0]), abs=0.005)


@pytest.mark.parametrize("last", [127, 128, 255, 256, 40_000])
def test_knox_does_not_overflow_its_narrow_types(last):
    test = patterns.knox(np.zeros((600, 2)), [0, last] * 300, seed=0, permutations=3)
    assert test.observed == test.expected == 300 * 299


def test_knox_finds_planted_near_repeats(rng):
    xy, days = rng.uniform(0, 3000, (100, 2)), rng.integers(0, 90, 100)
    xy = np.r_[xy, xy[:40] + rng.normal(0, 50, (40, 2))]
    days = np.r_[days, days[:40] + rng.integers(1, 7, 40)]
    test = patterns.knox(xy, days, seed=0)
    assert test.ratio > 1.3
    assert test.p < 0.01
    assert test == patterns.knox(xy, days, seed=0) != patterns.knox(xy, days, seed=1)


def test_knox_is_not_fooled_by_lasting_hotspots_or_a_trend(rng):
    samples = [(rng.normal(0, 300, (60, 2)), rng.geometric(0.03, 60)) for _ in range(60)]
    tests = [patterns.knox(xy, days, seed=0, permutations=99) for xy, days in samples]
    assert np.mean([test.p <= 0.05 for test in tests]) <= 0.12
    assert np.mean([test.ratio for test in tests]) == pytest.approx(1, abs=0.03)


def test_shuffling_within_periods_ignores_a_move_between_them(rng):
    days = rng.integers(0, 60, 200)
    xy = rng.normal(0, 200, (200, 2)) + 2000 * (days >= 30)[:, None]
    assert patterns.knox(xy, days, seed=0).p < 0.01
    assert patterns.knox(xy, days, seed=0, periods=days >= 30).p > 0.05


def test_the_window_is_the_published_one_only_in_a_long_period():
    assert [patterns.knox_window(days) for days in (0, 3, 4, 7, 41, 42, 400)] == [0, 0, 1, 2, 13, 14, 14]


@given(st.lists(st.integers(0, 6), min_size=1, max_size=30))
def test_concentration_agrees_with_brute_force(segments):
    subsets = (subset for size in range(1, 8) for subset in itertools.combinations(range(7), size))
    fewest = next(len(s) for s in subsets if 2 * sum(e in s for e in segments) >= len(segments))
    found = patterns.concentration(segments, [1] * 7 + [0] * 3, seed=0, draws=9)
    assert (found.segments, found.share) == (fewest, fewest / 10)


def test_concentration_is_judged_against_where_the_dwellings_are(rng):
    dwellings = rng.geometric(0.1, 400) ** 2

    def place(weights):
        segments = rng.choice(400, 150, p=weights / weights.sum())
        return patterns.concentration(segments, dwellings, seed=0, draws=99)

    assert np.mean([place(dwellings).p <= 0.05 for _ in range(40)]) <= 0.1
    planted = place(dwellings * np.where(np.arange(400) < 20, 30, 1))
    assert planted.p == 0.01
    assert planted.share < planted.null_low < planted.null < planted.null_high


def street(origin):
    return 10.0 * np.abs(np.arange(300) - origin), np.ones(300)


def test_journeys_are_ranked_among_weighted_targets():
    targets = np.array([300.0, 100, 200, 200]), np.array([4.0, 2, 1, 3])
    decay = patterns.distance_decay([100, 200.001, 300], [7, 7, 7], lambda origin: targets)
    assert decay.ranks == pytest.approx([0.1, 0.4, 0.8])
    assert decay.null_median == pytest.approx(200, abs=5)
    assert math.isnan(decay.low)


def test_planted_decay_is_found(rng):
    decay = patterns.distance_decay(rng.exponential(300, 200), rng.integers(0, 20, 200) * 15, street)
    assert decay.high < 0.5
    assert decay.median < decay.null_median
    assert decay.null_shares.sum() == pytest.approx(1)


def test_returning_to_one_random_target_is_not_decay(rng):
    def run():
        origins, chosen = rng.choice(300, (2, 12), replace=False).repeat(20, axis=1)
        return patterns.distance_decay(10 * np.abs(origins - chosen), origins, street)

    assert np.mean([decay.low <= 0.5 <= decay.high for decay in (run() for _ in range(100))]) >= 0.88


HOMES = 400.0 * np.array(list(itertools.product(range(-3, 3), repeat=2))) + 200
DWELLINGS = 1.0 + np.arange(36) % 5
WEST, EAST = (DWELLINGS * np.where(side * HOMES[:, 0] > 0, 4, 1) for side in (-1, 1))


def compare(rng, simulated, size, observed=WEST):
    ours, theirs = (rng.choice(HOMES, n, p=w / w.sum()) for w, n in ((simulated, size), (observed, 800)))
    return patterns.compare_with_observed(ours, theirs, HOMES, DWELLINGS, seed=0, draws=99)


def test_dissimilarity_is_the_share_that_must_change_cell():
    ours, theirs = [(10, 10), (390, 390), (-10, 10), (410, 10)], [(200, 200), (-200, 200)]
    found = patterns.compare_with_observed(ours, theirs, [(0, 900)], [7], seed=0, draws=9)
    assert (found.dissimilarity, found.null) == (0.25, 1)
    assert found.cells.tolist() == [[-1, 0], [0, 0], [0, 2], [1, 0]]
    assert found.counts.tolist() == [[1, 2, 0, 1], [1, 1, 0, 0], [0, 0, 7, 0]]


def test_the_right_pattern_is_closer_and_the_wrong_one_further(rng):
    right, wrong = compare(rng, WEST, 300), compare(rng, EAST, 300)
    assert right.p_closer == wrong.p_further == right.p_observed == 0.01
    assert right.floor < right.null_low
    assert compare(rng, WEST, 300, observed=DWELLINGS).p_observed > 0.05


@pytest.mark.parametrize("size", [20, 2000])
def test_a_sample_of_homes_is_neither_closer_nor_further_at_any_size(rng, size):
    found = [compare(rng, DWELLINGS, size) for _ in range(30)]
    assert np.mean([min(each.p_closer, each.p_further) <= 0.025 for each in found]) <= 0.15


def test_no_events_give_no_statistics():
    assert patterns.knox([], [], seed=0) is None
    assert patterns.concentration([], [1, 2], seed=0) is None
    assert patterns.distance_decay([], [], street) is None
    assert patterns.compare_with_observed([], HOMES, HOMES, DWELLINGS, seed=0) is None
