"""The burglary sections of a run's report. Every verdict is worded from the numbers."""

import math
from datetime import date

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy.sparse import csr_array
from scipy.sparse.csgraph import dijkstra

import llmabm

from . import figures, patterns
from .patterns import Floats

FEWEST_FOR_A_RATE = 10
FEWEST_FOR_A_PATTERN = 20
FEWEST_PAIRS = 10
FEWEST_ORIGINS = 5
SIGNIFICANT = 0.05

_LONDON = (0.55, 0.64)  # the rate ratios for homes in April and May 2020
_WEISBURD = (0.02, 0.06)
_PUBLISHED = [
    ("London, April and May 2020 against 2019 (Metropolitan Police Service)", "-45%, -36%", "-34%, -48%"),
    ("One UK force, first week (Halford et al. 2020)", "-25%", "-25%"),
    ("16 US cities (Ashby 2020)", "down in some", "little change"),
    ("New York, April 2020 (city police, second-hand)", "", "+169%"),
    ("27 cities (Nivette et al. 2021, second-hand)", "-28% for all burglary", ""),
]
_COLUMNS = {"day": int, "hour": int, "place": int, "succeeded": bool, "metres": float, "origin": int}
_REMEDY = "Run more days, or raise the burglary rate."


def sections(
    town: llmabm.Town,
    attempts: pd.DataFrame,
    daily: pd.DataFrame,
    *,
    observed: pd.DataFrame | None,
    seed: int,
) -> list[llmabm.Section]:
    """Return the sections that describe a run's burglaries.

    Args:
        town: Where the run took place.
        attempts: A row per attempt: `day`, `hour`, `place`, `succeeded`, `metres` by street from the
            burglar's home, and that home as `origin`. A burglary is an attempt that succeeded.
        daily: A row per day: `day`, `date`, `lockdown`, `burglaries_home` and `burglaries_commercial`.
        observed: Recorded burglaries, with `x` and `y` in the town's CRS and `month`.
        seed: For the shuffles and random placements that the patterns are tested against.
    """
    tried = attempts.reindex(columns=list(_COLUMNS)).astype(_COLUMNS)
    where = town.places[["kind", "x", "y", "edge", "out_of_town"]]
    burglaries = tried[tried["succeeded"]].join(where, on="place")
    in_town = burglaries[~burglaries["out_of_town"]]
    of_homes = in_town[in_town["kind"] == "home"]
    found = [
        _lockdown(daily),
        _timing(burglaries, len(tried), daily),
        _hotspots(town, in_town),
        _journeys(town, of_homes),
        _near_repeats(of_homes, daily, seed),
        _concentration(town, of_homes, seed),
    ]
    return found if observed is None else [*found, _against_records(town, in_town, observed, seed)]


def _lockdown(daily: pd.DataFrame) -> llmabm.Section:
    title, columns = "Burglary in lockdown", ["Source", "Homes", "Other premises"]
    published = pd.DataFrame(_PUBLISHED, columns=columns)
    locked = daily["lockdown"].to_numpy(bool)
    weekend = np.array([date.fromisoformat(str(day)[:10]).weekday() >= 5 for day in daily["date"]], bool)
    if not locked.any() or locked.all():
        why = f"{'Every' if locked.any() else 'No'} day of this run was locked down"
        return llmabm.Section(title, f"{why}, so there is no effect to measure.", table=published)
    if not (shared := set(weekend[locked]) & set(weekend[~locked])):
        why = "One period has only weekdays and the other only weekend days, so they cannot be compared."
        return llmabm.Section(title, f"{why} Run more days.", table=published)

    homes, others = (_effect(daily[f"burglaries_{kind}"], locked, weekend) for kind in ("home", "commercial"))
    if homes is None:
        text = [
            f"Too few burglaries of homes to measure a change: the days that can be compared have fewer "
            f"than {FEWEST_FOR_A_RATE}. {_REMEDY}"
        ]
    else:
        verdict = (
            "was lower" if homes.high < 1 else "was higher" if homes.low > 1 else "did not clearly change"
        )
        overlaps = homes.low <= _LONDON[1] and homes.high >= _LONDON[0]
        text = [
            f"Burglary of homes {verdict} in lockdown: {homes.events_lockdown:,} in "
            f"{_count(homes.days_lockdown, 'day')}, against {homes.events_normal:,} in "
            f"{_count(homes.days_normal, 'day')} without. The rate ratio is {_ratio(homes.ratio)} (exact 95% "
            f"interval {_ratio(homes.low)} to {_ratio(homes.high)}). That interval "
            f"{'overlaps' if overlaps else 'lies outside'} London's {_LONDON[0]} to {_LONDON[1]}."
        ]
    if homes or others:
        strata = "Weekdays are compared with weekdays, and weekends with weekends."
        if len(shared) == 1:
            kept, lost = ("weekend days", "weekdays") if True in shared else ("weekdays", "weekend days")
            strata = f"Only {kept} are compared, because the run does not have {lost} in both periods."
        text.append(
            f"{strata} This is a before-and-after figure from one run, so it includes anything else that "
            "drifts as the run goes on. The interval takes burglaries as independent, and is too narrow if "
            "they come in bursts. To isolate the policy, compare runs with and without it over several seeds."
        )
    text.append("Published changes for other premises go both ways, so they are shown without a verdict.")
    ours = ("This run (95% interval)", _change(homes, daily, "home"), _change(others, daily, "commercial"))
    return llmabm.Section(title, text, table=pd.DataFrame([ours, *_PUBLISHED], columns=columns))


def _effect(counts: ArrayLike, locked: ArrayLike, weekend: ArrayLike) -> patterns.LockdownEffect | None:
    effect = patterns.lockdown_effect(counts, locked, weekend)
    return effect if effect and effect.events_normal + effect.events_lockdown >= FEWEST_FOR_A_RATE else None


def _change(effect: patterns.LockdownEffect | None, daily: pd.DataFrame, kind: str) -> str:
    if effect is None:
        return "too few" if daily[f"burglaries_{kind}"].any() else "none burgled"
    if math.isinf(effect.ratio):
        return f"{effect.events_lockdown:,} in lockdown, none without"
    return f"{effect.ratio - 1:+.0%} ({effect.low - 1:+.0%} to {effect.high - 1:+.0%})"


def _timing(burglaries: pd.DataFrame, attempts: int, daily: pd.DataFrame) -> llmabm.Section:
    title = "Burglary by day and hour"
    if burglaries.empty or daily.empty:
        return llmabm.Section(title, f"Nothing to plot, from {_count(attempts, 'attempt')}. {_REMEDY}")
    homes = int((burglaries["kind"] == "home").sum())
    text = (
        f"Of {_count(attempts, 'attempt')}, {len(burglaries):,} succeeded: {homes:,} at homes and "
        f"{len(burglaries) - homes:,} at other premises. Only those that succeeded count as burglaries."
    )
    if len(burglaries) < FEWEST_FOR_A_PATTERN:
        return llmabm.Section(title, [text, _too_few(len(burglaries), "to show a pattern in time")])
    return llmabm.Section(title, text, figures.timing(burglaries, daily))


def _hotspots(town: llmabm.Town, burglaries: pd.DataFrame) -> llmabm.Section:
    dots = "A dot is a burgled building, and its area is the number of burglaries there."
    if len(burglaries) < FEWEST_FOR_A_PATTERN:
        text = _too_few(len(burglaries), "to estimate a density")
        if burglaries.empty:
            return llmabm.Section("Hotspots", text)
        return llmabm.Section(
            "Hotspots", [text, dots], figures.hotspots(town, _xy(burglaries), density=False)
        )
    text = (
        f"{dots} The colour is a Gaussian kernel density with a bandwidth of {figures.BANDWIDTH_METRES} m. "
        "It is burglaries per area, not risk per home, so dense housing looks hot even at equal risk."
    )
    return llmabm.Section("Hotspots", text, figures.hotspots(town, _xy(burglaries), density=True))


def _journeys(town: llmabm.Town, burglaries: pd.DataFrame) -> llmabm.Section:
    title = "The journey to crime"
    if len(burglaries) < FEWEST_FOR_A_PATTERN:
        return llmabm.Section(title, _too_few(len(burglaries), "of homes to test distance decay"))
    homes, streets, nodes = _homes(town), town.street_table, town.places["node"].to_numpy()
    ends = (streets["u"].to_numpy(np.int32), streets["v"].to_numpy(np.int32))
    graph = csr_array((streets["length"].to_numpy(), ends), (len(town.node_xy),) * 2)

    def targets(origin: int) -> tuple[Floats, Floats]:
        others = homes[homes.index != origin]
        metres = dijkstra(graph, directed=False, indices=nodes[origin])
        return metres[nodes[others.index]], others["dwellings"].to_numpy(float)

    decay = patterns.distance_decay(burglaries["metres"], burglaries["origin"], targets)
    if decay is None:
        return llmabm.Section(title, "The town has too few homes to test distance decay.")
    text = [
        f"The median journey to a burgled home was {decay.median:,.0f} m by street. Had the same burglars "
        f"chosen among the town's dwellings at random, it would be about {decay.null_median:,.0f} m."
    ]
    if (origins := burglaries["origin"].nunique()) < FEWEST_ORIGINS:
        text.append(
            f"The journeys began at only {_count(origins, 'home')}, too few to test whether they fall off "
            f"with distance: the test needs {FEWEST_ORIGINS}."
        )
    else:
        verdict = "There is no clear sign that journeys fall off with distance"
        if decay.high < 0.5:
            verdict = "Burglars favoured nearer homes, as studies of real offenders find"
        elif decay.low > 0.5:
            verdict = "Burglars favoured further homes, unlike real offenders"
        text.append(
            f"{verdict}. On average {decay.rank:.0%} of dwellings were nearer than the one burgled (95% "
            f"interval {decay.low:.0%} to {decay.high:.0%}), against 50% by chance. One burglar's journeys "
            f"are alike, so each of the {origins:,} homes that they began at counts once."
        )
    return llmabm.Section(title, text, figures.journeys(burglaries["metres"].to_numpy(), decay))


def _near_repeats(burglaries: pd.DataFrame, daily: pd.DataFrame, seed: int) -> llmabm.Section:
    title, metres = "Near repeats", patterns.KNOX_METRES
    if len(burglaries) < FEWEST_FOR_A_PATTERN:
        return llmabm.Section(title, _too_few(len(burglaries), "of homes to test for near repeats"))
    lengths = daily["lockdown"].value_counts().to_numpy()
    if not (window := patterns.knox_window(int(lengths.max(initial=0)))):
        why = "The run is too short to test for near repeats: that needs four days under one policy."
        return llmabm.Section(title, why)
    xy, days = _xy(burglaries), burglaries["day"]
    periods = days.isin(daily.loc[daily["lockdown"] == 1, "day"])
    tests = {}
    for name, same_place in (("All", True), ("In different buildings", False)):
        test = patterns.knox(xy, days, seed=seed, window=window, periods=periods, same_place=same_place)
        if test and test.near_pairs >= FEWEST_PAIRS:
            tests[name] = test
    if not (test := tests.get("All")):
        why = f"Too few pairs of burglaries lie within {metres} m of each other to test for near repeats."
        return llmabm.Section(title, f"{why} {_REMEDY}")

    verdict = "Burglaries clustered" if test.p <= SIGNIFICANT else "There is no clear sign of clustering"
    result = (
        f"{verdict} in space and time together. Pairs of home burglaries within {metres} m and "
        f"{_count(window, 'day')} were {test.ratio:.2f} times as common as with the days shuffled (Knox "
        f"test, one-sided p = {test.p:.3f}, {test.permutations} shuffles)."
    )
    apart = tests.get("In different buildings")
    if test.p <= SIGNIFICANT and not (apart and apart.p <= SIGNIFICANT):
        result += " Without repeats at the same building, there is no clear excess."
    method = f"Johnson et al. (2007) found raised risk within {metres} m for at least two weeks."
    if window < patterns.KNOX_DAYS:
        method += (
            f" The window here is shorter, because in a period of {lengths.max()} days too many pairs are "
            "within two weeks of each other whatever burglars do."
        )
    if len(lengths) > 1:
        method += (
            " Lockdown days and other days are shuffled separately, so that a shift which the policy "
            "causes does not count as near repeats."
        )
    rows = [
        (name, f"{t.observed:,}", f"{t.expected:,.1f}", f"{t.ratio:.2f}", f"{t.p:.3f}")
        for name, t in tests.items()
    ]
    table = pd.DataFrame(rows, columns=["Close pairs", "Found", "Expected", "Knox ratio", "p"])
    return llmabm.Section(title, [result, method], table=table)


def _concentration(town: llmabm.Town, burglaries: pd.DataFrame, seed: int) -> llmabm.Section:
    title, homes = "Concentration on streets", _homes(town)
    dwellings = np.bincount(homes["edge"], homes["dwellings"], len(town.street_table))
    found = patterns.concentration(burglaries["edge"], dwellings, seed=seed)
    if found is None or len(burglaries) < FEWEST_FOR_A_PATTERN:
        return llmabm.Section(title, _too_few(len(burglaries), "of homes to measure concentration"))
    verdict = "more" if found.p <= SIGNIFICANT else "not clearly more"
    ours, chance = (
        "below" if share < _WEISBURD[0] else "above" if share > _WEISBURD[1] else "within"
        for share in (found.share, found.null)
    )
    text = [
        f"Half of the {len(burglaries):,} burglaries of homes were on {found.segments:,} of the town's "
        f"{len(dwellings):,} street segments. That is {verdict} concentrated than the same number placed at "
        f"random in proportion to dwellings (one-sided p = {found.p:.3f}).",
        f"The share is {ours} the published range, and random placement is "
        f"{'also ' if chance == ours else ''}{chance} it. Few events always look concentrated, so random "
        "placement is the fairer yardstick. The published range is for all crime, and segments here include "
        f"paths: {np.count_nonzero(dwellings):,} have a home on them.",
    ]
    rows = [
        ("This run", f"{found.share:.2%}"),
        (
            "Random placement (95% of draws)",
            f"{found.null:.2%} ({found.null_low:.2%} to {found.null_high:.2%})",
        ),
        ("All crime (Weisburd 2015, second-hand)", f"{_WEISBURD[0]:.0%} to {_WEISBURD[1]:.0%}"),
    ]
    return llmabm.Section(title, text, table=pd.DataFrame(rows, columns=["Source", "Segments holding half"]))


def _against_records(
    town: llmabm.Town, burglaries: pd.DataFrame, observed: pd.DataFrame, seed: int
) -> llmabm.Section:
    title, homes = "Against recorded burglary", _homes(town)
    if len(observed) < FEWEST_FOR_A_PATTERN:
        why = _too_few(len(observed), "on record to compare with", "Give the police files of more months.")
        return llmabm.Section(title, why)
    found = patterns.compare_with_observed(
        _xy(burglaries), _xy(observed), _xy(homes), homes["dwellings"], seed=seed
    )
    if found is None or len(burglaries) < FEWEST_FOR_A_PATTERN:
        return llmabm.Section(title, _too_few(len(burglaries), "in this run to compare with the records"))
    verdict, p = "not clearly closer to, or further from,", min(1, 2 * min(found.p_closer, found.p_further))
    if p <= SIGNIFICANT:
        verdict = "closer to" if found.p_closer < found.p_further else "further from"
    records = (
        "The records differ from the pattern of homes by more than sampling would explain"
        if found.p_observed <= SIGNIFICANT
        else "The records cannot be told from the pattern of homes, which leaves a model little to add"
    )
    months = " to ".join(sorted({observed["month"].min(), observed["month"].max()}))
    text = [
        f"The simulated pattern is {verdict} the recorded one than the same number of burglaries placed in "
        f"proportion to dwellings (two-sided p = {p:.3f}). The random placements are independent, so repeat "
        "burglaries alone can put a run further off.",
        f"{records} (p = {found.p_observed:.3f}). They are {len(observed):,} burglaries from {months}, and "
        "include premises other than homes. Each was moved to a nearby point to keep it anonymous, so the "
        f"comparison is on {patterns.CELL_METRES} m squares. Some still land in the wrong square, which "
        "alone can set the records apart from the homes.",
        "Dissimilarity is the share of burglaries that would have to change square to match the records. A "
        "sample never matches exactly: the last row is about the best that a run of this size could do.",
    ]
    spread = f"{found.null:.1%} ({found.null_low:.1%} to {found.null_high:.1%})"
    rows = [
        ("This run", f"{found.dissimilarity:.1%}"),
        ("In proportion to dwellings (95% of draws)", spread),
        ("Drawn from the records themselves", f"{found.floor:.1%}"),
    ]
    table = pd.DataFrame(rows, columns=[f"{len(burglaries):,} burglaries", "Dissimilarity from the records"])
    return llmabm.Section(title, text, figures.side_by_side(town, found), table)


def _homes(town: llmabm.Town) -> pd.DataFrame:
    return town.places.loc[town.places["kind"] == "home", ["x", "y", "edge", "dwellings"]]


def _xy(table: pd.DataFrame) -> Floats:
    return np.asarray(table[["x", "y"]], float)


def _too_few(found: int, purpose: str, remedy: str = _REMEDY) -> str:
    return f"Too few burglaries {purpose}: {found:,}, where {FEWEST_FOR_A_PATTERN} are needed. {remedy}"


def _count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def _ratio(value: float) -> str:
    return "infinite" if math.isinf(value) else f"{value:.2f}"


def stages(attempts: pd.DataFrame, daily: pd.DataFrame) -> llmabm.Section:
    """Split burglary into going out, finding a target and succeeding, for each policy period."""
    table = {"": ["Searches a day", "Ending in an attempt", "Attempts that succeeded", "On occupied places"]}
    for locked, days in daily.groupby("lockdown"):
        tried, searches = attempts[attempts["day"].isin(days["day"])], days["searches"].sum()
        shares = [
            (len(tried), searches),
            *((tried[name].sum(), len(tried)) for name in ("succeeded", "occupied")),
        ]
        worded = [
            f"{part / whole:.0%} ({part:,} of {whole:,})" if whole else "none" for part, whole in shares
        ]
        table["Lockdown" if locked else "No lockdown"] = [f"{searches / len(days):,.1f}", *worded]
    text = (
        "A policy can change how often burglars go out, and what they find when they do. "
        "Whether an attempt succeeds depends only on the place's security."
    )
    return llmabm.Section("From search to burglary", text, table=pd.DataFrame(table))
