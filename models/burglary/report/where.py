"""The sections on where burglary happened, each against what chance would give."""

import numpy as np
import pandas as pd

import llmabm

from . import figures, patterns
from .patterns import Floats
from .wording import FEWEST_FOR_A_PATTERN, REMEDY, counted, too_few

FEWEST_PAIRS = 10
FEWEST_ORIGINS = 5
SIGNIFICANT = 0.05

_WEISBURD = (0.02, 0.06)


def hotspots(town: llmabm.Town, burglaries: pd.DataFrame) -> llmabm.Section:
    """Map the burglaries."""
    dots = "A dot is a burgled building, and its area is the number of burglaries there."
    data = burglaries.groupby(["x", "y"]).size().reset_index(name="burglaries")
    if len(burglaries) < FEWEST_FOR_A_PATTERN:
        text = too_few(len(burglaries), "to estimate a density")
        if burglaries.empty:
            return llmabm.Section("Hotspots", text)
        return llmabm.Section(
            "Hotspots", [text, dots], figures.hotspots(town, _xy(burglaries), density=False), data=data
        )
    text = (
        f"{dots} The colour is a Gaussian kernel density with a bandwidth of {figures.BANDWIDTH_METRES} m. "
        "It is burglaries per area, not risk per home, so dense housing looks hot even at equal risk."
    )
    return llmabm.Section("Hotspots", text, figures.hotspots(town, _xy(burglaries), density=True), data=data)


def journeys(town: llmabm.Town, burglaries: pd.DataFrame) -> llmabm.Section:
    """Test whether burglars favoured nearer homes."""
    title = "The journey to crime"
    if len(burglaries) < FEWEST_FOR_A_PATTERN:
        return llmabm.Section(title, too_few(len(burglaries), "of homes to test distance decay"))
    homes, nodes = _homes(town), town.places["node"].to_numpy()

    def targets(origin: int) -> tuple[Floats, Floats]:
        others = homes[homes.index != origin]
        metres = town.router.metres_to(nodes[origin]).astype(float)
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
            f"The journeys began at only {counted(origins, 'home')}, too few to test whether they fall off "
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


def near_repeats(burglaries: pd.DataFrame, daily: pd.DataFrame, seed: int) -> llmabm.Section:
    """Test whether burglaries that are close in space are close in time."""
    title, metres = "Near repeats", patterns.KNOX_METRES
    if len(burglaries) < FEWEST_FOR_A_PATTERN:
        return llmabm.Section(title, too_few(len(burglaries), "of homes to test for near repeats"))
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
        return llmabm.Section(title, f"{why} {REMEDY}")

    verdict = "Burglaries clustered" if test.p <= SIGNIFICANT else "There is no clear sign of clustering"
    result = (
        f"{verdict} in space and time together. Pairs of home burglaries within {metres} m and "
        f"{counted(window, 'day')} were {test.ratio:.2f} times as common as with the days shuffled (Knox "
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


def concentration(town: llmabm.Town, burglaries: pd.DataFrame, seed: int) -> llmabm.Section:
    """Test whether a few streets hold more burglaries than their homes explain."""
    title, homes = "Concentration on streets", _homes(town)
    dwellings = np.bincount(homes["edge"], homes["dwellings"], len(town.street_table))
    found = patterns.concentration(burglaries["edge"], dwellings, seed=seed)
    if found is None or len(burglaries) < FEWEST_FOR_A_PATTERN:
        return llmabm.Section(title, too_few(len(burglaries), "of homes to measure concentration"))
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
        f"{'also ' if chance == ours else ''}{chance} it. A small number of events always looks "
        "concentrated, so random placement is the fairer comparison. The published range is for all crime. "
        f"The segments here include paths, and {np.count_nonzero(dwellings):,} of them have a home.",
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


def against_records(
    town: llmabm.Town, burglaries: pd.DataFrame, observed: pd.DataFrame, seed: int
) -> llmabm.Section:
    """Compare the pattern with that of recorded burglary."""
    title, homes = "Against recorded burglary", _homes(town)
    if len(observed) < FEWEST_FOR_A_PATTERN:
        why = too_few(len(observed), "on record to compare with", "Give the police files of more months.")
        return llmabm.Section(title, why)
    found = patterns.compare_with_observed(
        _xy(burglaries), _xy(observed), _xy(homes), homes["dwellings"], seed=seed
    )
    if found is None or len(burglaries) < FEWEST_FOR_A_PATTERN:
        return llmabm.Section(title, too_few(len(burglaries), "in this run to compare with the records"))
    verdict, p = "not clearly closer to, or further from,", min(1, 2 * min(found.p_closer, found.p_further))
    if p <= SIGNIFICANT:
        verdict = "closer to" if found.p_closer < found.p_further else "further from"
    records = (
        "The records differ from the pattern of homes by more than sampling would explain"
        if found.p_observed <= SIGNIFICANT
        else (
            "The records cannot be distinguished from the pattern of homes, which leaves little for a "
            "model to explain"
        )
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
    data = pd.DataFrame(found.cells * patterns.CELL_METRES, columns=["west", "south"])
    data[["simulated", "recorded", "dwellings"]] = found.counts.T
    return llmabm.Section(title, text, figures.side_by_side(town, found), table, data=data)


def _homes(town: llmabm.Town) -> pd.DataFrame:
    return town.places.loc[town.places["kind"] == "home", ["x", "y", "edge", "dwellings"]]


def _xy(table: pd.DataFrame) -> Floats:
    return np.asarray(table[["x", "y"]], float)
