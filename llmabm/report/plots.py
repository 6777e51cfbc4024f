"""The colours of every report, and plots of a daily table."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter, MaxNLocator

from .labels import DAY, is_share, title_of, unit_of
from .section import with_data

BLUE, ORANGE, GREEN, SHADE = "#0072b2", "#d55e00", "#009e73", "#fbe9dc"
#: Okabe and Ito's, which colour-blind readers can tell apart.
COLOURS = (BLUE, ORANGE, GREEN, "#cc79a7", "#e69f00", "#56b4e9", "#000000", "#999999")


def daily_panels(daily: pd.DataFrame, columns: list[str]) -> Figure:
    """Plot each column by day, with locked-down days shaded."""
    figure = Figure(layout="constrained")
    for ax, column in measure_panels(figure, columns, 2.2):
        plot_by_day(ax, daily, column)
    return with_data(figure, daily[[name for name in ("day", "date", "lockdown") if name in daily] + columns])


def plot_by_day(ax: Axes, daily: pd.DataFrame, column: str) -> None:
    """Draw one column of the daily table, with locked-down days shaded."""
    if "lockdown" in daily:
        for day, share in daily.loc[daily["lockdown"] > 0, ["day", "lockdown"]].itertuples(index=False):
            alpha = 1 if share == 1 else 0.45  # paler for part of a day
            ax.axvspan(day - 0.5, day + 0.5, color=SHADE, alpha=alpha, linewidth=0, antialiased=False)
    values = daily[column].astype(float)
    finite = values.where(np.isfinite(values))
    ax.plot(daily["day"], finite, color=BLUE, marker="o", markersize=3, label=short_label(title_of(column)))
    ax.set_ylim(
        min(0, finite.min()), 1.08 * finite.max() if finite.max() > 0 else None if finite.any() else 1
    )
    if infinite := int(np.isinf(values).sum()):
        note = f"infinite on {infinite:,} days"
        ax.text(0.98, 0.04, note, ha="right", color=ORANGE, transform=ax.transAxes)
    ax.set_xlim(-0.5, len(daily) - 0.5)
    label_days(ax)
    label_measure(ax.yaxis, column)
    ax.spines[["top", "right"]].set_visible(False)


def label_days(ax: Axes) -> None:
    """Make the horizontal axis one of whole days."""
    ax.xaxis.set_major_locator(MaxNLocator(nbins=7, integer=True, min_n_ticks=1))
    ax.set_xlabel(DAY)


def label_measure(axis: Axis, measure: str, *, difference: bool = False, unit: str | None = None) -> None:
    """Give an axis a measure's unit. A share is shown in per cent, and a difference of shares in points."""
    unit, scale = unit or unit_of(measure), 100 if is_share(measure) else 1
    if difference:
        unit = "change, percentage points" if is_share(measure) else f"change in {unit}"
    axis.set_label_text(short_label(unit, 60))
    axis.set_major_formatter(
        FuncFormatter(lambda x, _: f"{round(scale * x, 10) + 0:,.10g}".replace("-", "\u2212"))
    )


def panels(
    figure: Figure, names: Sequence[str], height: float, extra: float = 0
) -> Iterator[tuple[Axes, str]]:
    """Size a figure, and yield a titled panel for each name, three to a row."""
    across = min(3, len(names))
    down = -(-len(names) // across)
    figure.set_size_inches(10, height * down + 0.3 + extra)
    figure.set_layout_engine("constrained", hspace=0.08)
    for index, name in enumerate(names):
        ax = figure.add_subplot(down, across, index + 1)
        ax.set_title(short_label(name, 32), fontsize="medium")
        ax.spines[["top", "right"]].set_visible(False)
        yield ax, name


def measure_panels(
    figure: Figure, measures: Sequence[str], height: float, extra: float = 0
) -> Iterator[tuple[Axes, str]]:
    """Do the same for columns of results, with their titles in words."""
    titled = panels(figure, [title_of(measure) for measure in measures], height, extra)
    return ((ax, measure) for (ax, _), measure in zip(titled, measures, strict=True))


def short_label(value: Any, longest: int = 110) -> str:
    """Keep a long label's end, where paths and model names differ, and stop it being read as maths."""
    text = " ".join(str(value).split())
    return (text if len(text) <= longest else f"\u2026{text[1 - longest :]}").replace("$", r"\$")
