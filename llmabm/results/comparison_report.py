"""The report of a comparison: overall, over time, by group and on the map."""

from collections.abc import Iterator

import pandas as pd
from matplotlib.figure import Figure

from ..report.labels import noun_of, title_of, with_unit, words
from ..report.page import Page, cell, counted
from ..report.section import Section, with_data
from ..runs.measures import Estimate, worded
from ..runs.sweeps.figures import by_day
from . import maps
from .differences import Differences

_MOST_MEASURES = 15


def page(found: Differences) -> Page:
    """Return what the report says."""
    limits = [*found.notes, "This shows what these agents did, and is not evidence of what people would do."]
    if len(found.seeds) > 1:
        limits.append(
            "The intervals cover only random variation between runs, and are not corrected for multiple "
            "comparisons."
        )
    else:
        limits.append(
            "With one run on each side, an effect cannot be distinguished from chance. Use a sweep to get "
            "intervals."
        )
    pairs = counted(len(found.seeds), "pair")
    subtitle = f"{'. '.join(found.names)}. Differences are B minus A, over {pairs} of runs."
    return Page("A comparison", subtitle, limits, list(_sections(found)))


def _sections(found: Differences) -> Iterator[Section]:
    a, b, change = (table.iloc[:, :_MOST_MEASURES] for table in found.daily)
    first = sorted(found.overall.itertuples(), key=lambda row: row.measure != found.measure)
    rows = [
        (
            with_unit(row.measure),
            row.a,
            row.b,
            _difference(row),
            f"{row.percent:+.0f}%" if pd.notna(row.percent) else "",
        )
        for row in first
    ]
    table = pd.DataFrame(rows, columns=["Mean per day", "A", "B", "Difference", "Change"])
    yield Section("Overall", _headline(found), table=table)
    bands = " Bands are 95% intervals over seeds." * (len(found.seeds) > 1)
    yield Section(
        "Day by day",
        f"The two sides, day by day.{bands}",
        by_day(dict(zip(found.names, (a, b), strict=True))),
    )
    if rate := found.group_rate:
        figure = Figure(figsize=(10, 3.4), layout="constrained")
        maps.plot_groups(figure.subplots(), {"": found.by_group}, rate, "difference")
        groups = [(row[1], row.a, row.b, _difference(row)) for row in found.by_group.itertuples() if row.runs]
        table = pd.DataFrame(groups, columns=[title_of(str(rate.by)), "A", "B", "Difference"])
        text = f"{title_of(rate.measure)}, as {rate.unit}."
        yield Section(f"By {words(str(rate.by))}", text, with_data(figure, found.by_group), table)
    if found.town and found.area_rate:
        dots = " A dot marks an area whose 95% interval excludes 0." * (len(found.seeds) > 1)
        figure = maps.difference_map(found.town, found.by_area, found.area_rate)
        yield Section("On the map", f"The map shows B minus A in each area.{dots}", figure)
    elif found.town and len(found.by_area):
        is_count = found.measure in a and (found.measure.startswith("visits_") or found.group_rate is None)
        figure = maps.places_map(found.town, found.by_area, noun_of(found.measure) if is_count else "visits")
        yield Section(
            "On the map", "The map shows B minus A at each place, because the town has no areas.", figure
        )
    yield Section(
        "Paired differences, day by day", f"B less A.{bands}", by_day({"": change}, differences=True)
    )


def _headline(found: Differences) -> list[str]:
    return [
        f"{with_unit(row.measure)} was {cell(row.a)} in A and {cell(row.b)} in B, "
        f"a difference of {_difference(row)}."
        + (" The margin is that of a 95% interval." if row.runs > 1 else "")
        for row in found.overall.itertuples()
        if row.measure == found.measure
    ]


def _difference(row: "pd.Series") -> str:
    return worded(Estimate(row.runs, row.difference, row.ci_low, row.ci_high))
