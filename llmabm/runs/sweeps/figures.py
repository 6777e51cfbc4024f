"""The figures of a sweep's report."""

import re
from collections.abc import Mapping, Sequence
from itertools import cycle
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from ...report.labels import is_share, words
from ...report.plots import (
    BLUE,
    COLOURS,
    ORANGE,
    label_days,
    label_measure,
    measure_panels,
    panels,
    short_label,
)
from ...report.section import with_data
from ..measures import Estimate, estimates

_DASHES = ("-", "--", ":")  # so that a line does not hide an equal one
_ESTIMATE = ["runs", "mean", "ci_low", "ci_high"]


def by_day(runs: Mapping[str, pd.DataFrame], *, differences: bool = False) -> Figure:
    """Plot a mean and its band for each table, which has a row per seed and day."""
    figure, keys, data = Figure(layout="constrained"), {}, []
    for ax, measure in measure_panels(figure, list(next(iter(runs.values())).columns), 2.3, 0.22 * len(runs)):
        for (label, table), colour, dashes in zip(runs.items(), COLOURS, cycle(_DASHES)):
            if found := estimates(table[measure].unstack("day")):
                days, (_, mean, low, high) = list(found), np.transpose(list(found.values()))
                if not differences and table[measure].min() >= 0:  # few seeds give a band of negative counts
                    low, high = np.clip([low, high], 0, 1 if is_share(measure) else None)
                ax.fill_between(days, low, high, color=colour, alpha=0.2, linewidth=0)
                (keys[_in_words(label)],) = ax.plot(days, mean, "o", ls=dashes, color=colour, markersize=3)
                data += [(measure, label, day, *estimate) for day, estimate in found.items()]
        if differences:
            ax.axhline(0, color="grey", linewidth=0.8, zorder=0)
        label_days(ax)
        label_measure(ax.yaxis, measure, difference=differences)
    if any(keys):
        figure.legend(list(keys.values()), list(keys), loc="outside lower center", frameon=False)
    return with_data(figure, pd.DataFrame(data, columns=["measure", "series", "day", *_ESTIMATE]))


def intervals(
    rows: Mapping[str, Mapping[str, Estimate]],
    *,
    zero: bool,
    unit: str | None = None,
    of_measures: bool = True,
) -> Figure:
    """Draw a dot and a bar for each row, in a panel for each measure, or other name."""
    figure = Figure(layout="constrained")
    titled = measure_panels if of_measures else panels
    measures = list(dict.fromkeys(name for row in rows.values() for name in row))
    for index, (ax, measure) in enumerate(titled(figure, measures, 1 + 0.25 * len(rows))):
        for place, row in enumerate(rows.values()):
            if measure in row:
                ax.plot([row[measure].low, row[measure].high], [place, place], color=BLUE)
                ax.plot(row[measure].mean, place, "o", color=BLUE, markersize=4)
        if zero:
            ax.axvline(0, color="grey", linewidth=0.8, zorder=0)
        ax.set_yticks(range(len(rows)), [_in_words(label, 45) if index % 3 == 0 else "" for label in rows])
        ax.set_ylim(len(rows) - 0.5, -0.5)
        ax.xaxis.set_major_locator(MaxNLocator(4))
        if of_measures:
            label_measure(ax.xaxis, "" if unit else measure, difference=zero and not unit, unit=unit)
    data = [(measure, label, *estimate) for label, row in rows.items() for measure, estimate in row.items()]
    return with_data(figure, pd.DataFrame(data, columns=["measure", "series", *_ESTIMATE]))


def scatter(name: str, values: Sequence[Any], responses: pd.DataFrame, *, numeric: bool) -> Figure:
    """Plot each measure against one parameter, with a dot for each point."""
    figure, levels = Figure(layout="constrained"), list(dict.fromkeys(values))
    for ax, measure in measure_panels(figure, list(responses.columns), 2.3):
        x = values if numeric else [levels.index(value) for value in values]
        ax.scatter(x, responses[measure], s=12, color=BLUE, alpha=0.6, linewidths=0)
        ax.set_xlabel(short_label(words(name)))
        label_measure(ax.yaxis, measure)
        if not numeric:
            ax.set_xticks(range(len(levels)), [short_label(level, 16) for level in levels])
            ax.set_xlim(-0.5, len(levels) - 0.5)
    return with_data(figure, pd.concat([pd.Series(values, responses.index, name=name), responses], axis=1))


def sobol_bars(indices: pd.DataFrame) -> Figure:
    """Draw each parameter's first-order and total index."""
    figure, names = Figure(layout="constrained"), list(indices["parameter"].unique())
    axes = measure_panels(figure, list(indices["measure"].unique()), 1.1 + 0.4 * len(names), 0.3)
    for index, (ax, measure) in enumerate(axes):
        rows, places = indices[indices["measure"] == measure], np.arange(len(names))
        bars = [
            ax.barh(places + shift, rows[column], 0.38, xerr=rows[f"{column}_margin"], color=colour)
            for column, shift, colour in (("first_order", -0.2, BLUE), ("total", 0.2, ORANGE))
        ]
        ax.set_yticks(places, [short_label(name) if index % 3 == 0 else "" for name in names])
        ax.set_xlabel("share of variance")
        ax.invert_yaxis()
    keys = [bar[0] for bar in bars]
    figure.legend(keys, ["first order", "total"], loc="outside lower center", ncols=2, frameon=False)
    return with_data(figure, indices)


def _in_words(label: str, longest: int = 110) -> str:
    """Turn "lockdown_day=7" into "lockdown day: 7"."""
    return short_label(
        re.sub(r"(^|, )([\w.]+)=", lambda found: f"{found[1]}{words(found[2])}: ", label), longest
    )
