"""Choropleths of rates and of their differences, and plots of them by group."""

import textwrap
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.colors import CenteredNorm, Normalize
from matplotlib.figure import Figure, SubFigure
from matplotlib.patches import Patch
from matplotlib.ticker import MaxNLocator

from ..errors import InputError
from ..report.labels import is_share, title_of, words
from ..report.plots import BLUE, COLOURS, ORANGE, label_measure, short_label
from ..report.section import with_data
from ..world.maps.drawing import draw_areas, draw_town
from ..world.town import AREA_ID, Town
from .groups import NO_GROUP
from .rates import Arm, Rate

#: A rate of fewer residents or dwellings is mostly chance, and would set the scale for the rest.
LEAST_SIZE = 20
_MOST_ARMS, _MOST_GROUPS = 5, 30


def rate_map(arms: Sequence[Arm], by_area: Rate, by_group: Rate | None) -> Figure:
    """Map each arm's rate on one scale, above a plot of it by group."""
    if len(arms) > _MOST_ARMS:
        raise InputError(
            f"That is {len(arms):,} maps, and a figure holds {_MOST_ARMS}. Choose some with `where`."
        )
    town, tables = arms[0].runs[0]._map, {arm.name: by_area.table([arm]) for arm in arms}
    values = {name: _shaded(town, table, "mean", by_area.of) for name, table in tables.items()}
    known = pd.concat(values).dropna()
    low = known.min() if len(known) and not by_area.is_count else min(0, known.min())
    scale = ScalarMappable(Normalize(low, known.max() if known.max() > low else low + 1), "YlOrRd")
    shows_groups = by_group is not None and by_group.is_by_area and len(by_group.area_groups.categories) <= 11
    figure, maps, below = _layout(town, len(arms) + shows_groups, by_group is not None)
    figure.suptitle(short_label(title_of(by_area.measure)))
    if by_group and shows_groups:
        _group_map(maps.pop(0), town, by_group)
    for ax, (name, each) in zip(maps, values.items(), strict=True):
        draw_areas(ax, town, [None if np.isnan(x) else scale.to_rgba(x) for x in each])
        ax.set_title(textwrap.fill(short_label(name, 80), 40), fontsize="medium")
    _colour_bar(maps, scale, by_area, any(each.hasnans for each in values.values()))
    data = [pd.concat(tables.values()).assign(panel="map")]
    if by_group and below:
        groups = {arm.name: by_group.table([arm]) for arm in arms}
        plot_groups(below, groups, by_group, "mean")
        data.append(pd.concat(groups.values()).assign(panel="groups"))
    return with_data(figure, pd.concat(data, ignore_index=True))


def difference_map(town: Town, table: pd.DataFrame, rate: Rate) -> Figure:
    """Map each area's difference, with a dot where its interval leaves out 0."""
    values = _shaded(town, table, "difference", rate.of)
    scale = ScalarMappable(CenteredNorm(0, np.nan_to_num(values.abs().max()) or 1), "RdBu_r")
    figure, (ax,), _ = _layout(town, 1, False)
    draw_areas(ax, town, [None if np.isnan(x) else scale.to_rgba(x) for x in values])
    clear = _shaded(town, table.assign(clear=table["ci_low"] * table["ci_high"]), "clear", rate.of) > 0
    homes = town.places[town.places["dwellings"] > 0].groupby(AREA_ID)[["x", "y"]].median()
    dots = homes.reindex(clear.index[clear])
    ax.scatter(dots["x"], dots["y"], s=18, color="black", edgecolors="white", linewidths=0.6, zorder=2)
    ax.set_title(short_label(title_of(rate.measure)), fontsize="medium")
    if len(dots):
        ax.annotate(
            "\u25cf the 95% interval excludes 0", (0.3, 0.025), xycoords="axes fraction", size="x-small"
        )
    _colour_bar([ax], scale, rate, values.hasnans, difference=True)
    return with_data(figure, table)


def places_map(town: Town, table: pd.DataFrame, noun: str) -> Figure:
    """Map each place's difference as a circle, for a town without areas."""
    figure, (ax,), _ = _layout(town, 1, False)
    draw_town(ax, town, muted=True)
    places = town.places.set_index("id").loc[table["id"], ["x", "y"]].assign(change=table["difference"].array)
    most = places["change"].abs().max() or 1
    for sign, colour, name in ((-1, BLUE, "fewer"), (1, ORANGE, "more")):
        some = places[sign * places["change"] > 0]
        ax.scatter(some["x"], some["y"], s=500 * some["change"].abs() / most, color=colour, alpha=0.6, lw=0)
        ax.scatter([], [], s=60, color=colour, alpha=0.6, lw=0, label=short_label(f"{name} {noun}"))
    title = short_label(f"The largest circle is {most:,.3g} {noun} a day")
    ax.legend(title=title, loc="upper center", bbox_to_anchor=(0.5, 0), ncols=2, frameon=False)
    return with_data(figure, table)


def plot_groups(ax: Axes, tables: Mapping[str, pd.DataFrame], rate: Rate, column: str) -> None:
    """Draw each table's `column` by group, as dots with their intervals."""
    by = str(rate.by)
    names = list(dict.fromkeys(name for table in tables.values() for name in table.dropna(subset=column)[by]))
    if all(table.loc[table[by] == NO_GROUP, rate.of].sum() < LEAST_SIZE for table in tables.values()):
        names = [name for name in names if name != NO_GROUP] or names
    shown = names[:_MOST_GROUPS]
    for number, ((name, table), colour) in enumerate(zip(tables.items(), COLOURS, strict=False)):
        rows = table.set_index(by).reindex(shown)
        x = np.arange(len(shown)) + (number - (len(tables) - 1) / 2) * 0.5 / max(len(tables), 3)
        ax.vlines(x, rows["ci_low"], rows["ci_high"], color=colour)
        ax.plot(x, rows[column], "o", color=colour, markersize=5, label=short_label(name, 60) or None)
    slant: dict[str, Any] = {"rotation": 35, "ha": "right"} if sum(map(len, shown)) > 80 else {}
    ax.set_xticks(range(len(shown)), [short_label(name, 24) for name in shown], **slant)
    label = words(by) if by == AREA_ID else f"{'areas' if rate.is_by_area else 'residents'}, by {words(by)}"
    label += f" (the first {len(shown)} of {len(names):,})" if len(names) > len(shown) else ""
    ax.set(xlabel=short_label(label), xlim=(-0.5, max(len(shown), 1) - 0.5))
    _label(ax.yaxis, rate, difference=column == "difference", width=28)
    if column == "difference":
        ax.axhline(0, color="grey", linewidth=0.8, zorder=0)
    elif rate.is_count:
        ax.set_ylim(
            bottom=min(0, *(table["ci_low"].fillna(table[column]).min() for table in tables.values()))
        )
    if (runs := max(table["runs"].max() for table in tables.values())) > 1:
        ax.set_title(
            f"Means of {runs} seeds, with 95% intervals", fontsize="small", loc="right", color="#606060"
        )
    if len(tables) > 1:
        ax.legend(frameon=False, loc="upper left", bbox_to_anchor=(1, 1))
    ax.spines[["top", "right"]].set_visible(False)


def _shaded(town: Town, table: pd.DataFrame, column: str, size: str) -> pd.Series:
    rows = table.set_index(AREA_ID).reindex(town.areas[AREA_ID])
    is_enough = rows[size] >= (LEAST_SIZE if size in ("residents", "dwellings") else 0)
    return rows[column].where(is_enough if is_enough.any() else rows[size] > 0).astype(float)


def _layout(town: Town, maps: int, has_plot: bool) -> tuple[Figure, list[Axes], Axes | None]:
    across = 2 if maps == 4 else min(maps, 3)
    down, (width, height) = -(-maps // across), np.ptp(town.places[["x", "y"]].to_numpy(), axis=0) + 1
    tall = down * (min(9.4 / across * 1.12 * height / width, 5.2) + 0.3) + 1.1
    figure = Figure(figsize=(10, tall + 3 * has_plot + 0.3), layout="constrained")
    parts: Any = figure.subfigures(2, 1, height_ratios=[tall, 3]) if has_plot else [figure]
    top: Figure | SubFigure = parts[0]
    grid = top.add_gridspec(down, across)
    credit = textwrap.fill(town.notice, 170, max_lines=2)
    figure.supxlabel(credit, fontsize="x-small", color="#606060", parse_math=False)
    axes = [top.add_subplot(grid[divmod(n, across)], anchor="N") for n in range(maps)]
    return figure, axes, parts[1].subplots() if has_plot else None


def _colour_bar(
    axes: list[Axes], scale: ScalarMappable, rate: Rate, hatched: bool, difference: bool = False
) -> None:
    bar = axes[0].figure.colorbar(
        scale, ax=axes, location="bottom", shrink=0.6, aspect=35, pad=0.02, panchor=False
    )
    bar.locator = MaxNLocator(6)
    bar.update_ticks()
    _label(bar.ax.xaxis, rate, difference=difference, width=70)
    if hatched:
        key = Patch(facecolor="white", edgecolor="#b0b0b0", hatch="////")
        label = short_label(f"under {LEAST_SIZE} {words(rate.of)}, or no value")
        axes[-1].legend([key], [label], loc="lower right", frameon=False, fontsize="x-small", borderpad=0)


def _label(axis: Any, rate: Rate, *, difference: bool, width: int) -> None:
    label_measure(
        axis, rate.measure, difference=difference, unit=None if is_share(rate.measure) else rate.unit
    )
    axis.set_label_text(textwrap.fill(axis.get_label_text(), width))


def _group_map(ax: Axes, town: Town, rate: Rate) -> None:
    names = [name for name in rate.area_groups.categories if name != NO_GROUP]
    is_ordered = town.areas[rate.by].dtype.kind in "iuf"
    palette = (
        colormaps["Purples"](np.linspace(0.2, 0.95, len(names)))
        if is_ordered
        else colormaps["Set3"](range(12))
    )
    colours = dict(zip(names, map(tuple, palette), strict=False))
    draw_areas(ax, town, [colours.get(group) for group in rate.area_groups])
    ax.set_title(short_label(title_of(str(rate.by)), 40), fontsize="medium")
    keys = [Patch(color=colour) for colour in colours.values()]
    style: dict[str, Any] = {"frameon": False, "fontsize": "x-small", "columnspacing": 1, "handlelength": 1.2}
    labels = [short_label(name, 18) for name in colours]
    ax.legend(keys, labels, loc="upper center", bbox_to_anchor=(0.5, 0), ncols=3, **style).set_in_layout(
        False
    )
