"""The standard sections of a town's report."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from ..report.labels import HOUR, with_unit
from ..report.plots import BLUE, GREEN, ORANGE, daily_panels, label_measure, plot_by_day
from ..report.section import Section, with_data
from ..world.calendar import WAKING_HOURS
from ..world.maps.drawing import COLOURS, NEW_KIND_COLOUR, draw_town
from ..world.shocks import Shock

_MOST_PANELS = 15
PERIODS = {False: "No lockdown", True: "Lockdown"}
_NORMAL, _SHOCK = "Normal days", "Shock days"
_WHEN = {_NORMAL: "on normal days", _SHOCK: "on shock days", PERIODS[True]: "in lockdown"}
_COLOURS = {PERIODS[False]: BLUE, _NORMAL: BLUE, _SHOCK: GREEN, PERIODS[True]: ORANGE}


def sections(model: Any, daily: pd.DataFrame) -> Iterator[Section]:
    """Yield time at home, trips by purpose, where they went, and the policy."""
    visits = [column for column in daily if column.startswith("visits_")]
    text = [f"Waking time is {WAKING_HOURS.start}:00 to {WAKING_HOURS.stop}:00."]
    if daily["lockdown"].any():
        text[0] += " Locked-down days are shaded."
    periods = _periods(model, daily)
    if partly := ", ".join(map(str, daily["day"][periods.isna()])):
        what = "under a shock" if _has_other_shocks(model, daily) else "locked down"
        text.append(f"The comparison leaves out the days that were {what} only in part: {partly}.")
    means = daily.groupby(periods, observed=True)[["share_at_home", *visits]].mean().T
    means.columns = names = list(means.columns)
    if len(names) > 1:
        text.insert(0, _headline(means.loc["share_at_home"]))
        for name in names[1:]:
            changes = [
                f"{round(b / a - 1, 2) + 0:+.0%}" if a else "" for a, b in means[[names[0], name]].to_numpy()
            ]
            means["Change" if len(names) == 2 else f"Change {_WHEN[name]}"] = changes
        weekends = daily["day"].map(model.calendar.is_weekend).groupby(periods, observed=True).mean()
        if weekends.max() - weekends.min() > 0.05:
            which = "two periods" if len(names) == 2 else "periods"
            text.append(f"The {which} have different shares of weekend days, which is part of the change.")
    elif len(daily):
        text.insert(0, f"People were at home for {daily['share_at_home'].mean():.0%} of waking time.")
    if any(shock.closes_homes for shock in model.timeline.shocks):
        text.append("People whose homes are closed do not count as at home, wherever they stay.")
    table = means.rename(index=with_unit).rename_axis(index="Mean per day", columns=None).reset_index()
    yield Section("Time at home", text, time_at_home(model, daily), table)
    if visits:
        yield Section("Trips by purpose", figure=daily_panels(daily, visits))
    numbers = daily.select_dtypes("number").dropna(axis=1, how="all")
    if others := [name for name in numbers if name not in ("day", "lockdown", "share_at_home", *visits)]:
        yield Section("Other measures", figure=daily_panels(daily, others[:_MOST_PANELS]))
    caption = (
        "A circle's area is its visits per day. Places out of town lie where a main road leaves the map."
    )
    yield Section("Where people went", caption, visits_map(model, daily))
    if shocks := model.timeline.shocks:
        rows = [(s.name, *_first_and_last(s), _closures(s), s.news) for s in shocks]
        columns = ["Name", "First day", "Last day", "Closes", "What agents are told"]
        yield Section("Policy", table=pd.DataFrame(rows, columns=columns), folded=True)


def _shocked(model: Any, daily: pd.DataFrame) -> pd.Series:
    """Return the share of each day's hours under any shock."""
    hours = [sum(bool(model.timeline.in_force(day, hour)) for hour in range(24)) for day in daily["day"]]
    return pd.Series(hours, daily.index, dtype=float) / 24


def _has_other_shocks(model: Any, daily: pd.DataFrame) -> bool:
    return bool(((_shocked(model, daily) > 0) & (daily["lockdown"] == 0)).any())


def _periods(model: Any, daily: pd.DataFrame) -> pd.Series:
    """Name each day's period. A day that lies in two has none."""
    normal = _NORMAL if _has_other_shocks(model, daily) else PERIODS[False]
    periods = _shocked(model, daily).map({0: normal, 1: _SHOCK}).astype(object)
    periods = periods.where(daily["lockdown"] == 0).mask(daily["lockdown"] == 1, PERIODS[True])
    return periods.astype(pd.CategoricalDtype([normal, _SHOCK, PERIODS[True]]))


def _headline(shares: pd.Series) -> str:
    first, *others = (f"{share:.0%} {_WHEN.get(str(name), '')}".strip() for name, share in shares.items())
    first = first.replace("%", "% of waking time")
    return f"People were at home for {', '.join([first, *others[:-1]])}, and {others[-1]}."


def _closures(shock: Shock) -> str:
    streets = ["streets"] if shock.closes_streets is True else shock.closes_streets or []
    closed = [*shock.closes, *["homes"] * shock.closes_homes, *streets]
    if shock.area and (closed or not shock.removes):
        closed = [f"{', '.join(closed) or 'everything'} in its area"]
    return ", ".join([*closed, *(f"travel by {mode}" for mode in shock.removes)])


def _first_and_last(shock: Shock) -> tuple[str, str]:
    first = f"{shock.start}, from {shock.start_hour:02}:00" if shock.start_hour else str(shock.start)
    if shock.end is None:
        return first, ""
    return first, f"{shock.end}, until {shock.end_hour:02}:00" if shock.end_hour else str(shock.end - 1)


def time_at_home(model: Any, daily: pd.DataFrame) -> Figure:
    """Plot the share at home by day, and by hour of a weekday."""
    figure = Figure(figsize=(10, 3.2), layout="constrained")
    by_day, by_hour = figure.subplots(1, 2)
    plot_by_day(by_day, daily, "share_at_home")
    by_day.set_title("Waking time spent at home", fontsize="medium")
    hours = np.reshape(model.at_home_by_hour[: 24 * len(daily)], (-1, 24))
    weekday = np.array([not model.calendar.is_weekend(day) for day in daily["day"]])
    periods = _periods(model, daily)
    for name, colour in _COLOURS.items():
        if (days := weekday & (periods == name).to_numpy()).any():
            by_hour.stairs(hours[days].mean(axis=0), color=colour, label=name, baseline=None, lw=1.5)
            by_hour.legend(frameon=False, loc="lower left")
    by_hour.set_title("People at home through a weekday", fontsize="medium")
    by_hour.set(xlabel=HOUR, xticks=range(0, 25, 6), ylim=(0, 1.02))
    by_day.set_ylim(0, 1.02)
    label_measure(by_hour.yaxis, "share_at_home", unit="% of residents")
    by_hour.spines[["top", "right"]].set_visible(False)
    return figure


def visits_map(model: Any, daily: pd.DataFrame) -> Figure:
    """Map visits a day to each place, without and with lockdown, on one scale."""
    days = pd.Series({False: (1 - daily["lockdown"]).sum(), True: daily["lockdown"].sum()})
    days = days[days > 0]
    rates = {key: count / days[key[1]] for key, count in model.arrivals.items() if key[1] in days}
    scale = 600 / max([*rates.values(), 10])
    figure = Figure(figsize=(10, 5.6 if len(days) > 1 else 8), layout="constrained")
    keys, data, titles = {}, [], dict(PERIODS)
    if _has_other_shocks(model, daily):  # arrivals are counted only by lockdown
        titles[False] = "All days outside lockdown" if True in days else "All days"
    for ax, locked in zip(figure.subplots(1, len(days), squeeze=False)[0], days.index, strict=True):
        draw_town(ax, model.town, muted=True)
        visits = pd.Series(
            {place: rate for (place, when), rate in rates.items() if when == locked}, dtype=float
        )
        places = model.town.places.loc[visits.index].assign(visits=visits)
        data.append(places[["id", "kind", "x", "y"]].assign(period=PERIODS[locked], visits_a_day=visits))
        for kind, some in places.groupby("kind"):
            style = {"color": COLOURS.get(kind, NEW_KIND_COLOUR), "alpha": 0.75, "linewidths": 0}
            ax.scatter(some["x"], some["y"], s=scale * some["visits"], **style)
            keys[kind] = ax.scatter([], [], s=50, label="friend's home" if kind == "home" else kind, **style)
        ax.set_title(f"{titles[locked]}: {visits.sum():,.0f} visits a day", fontsize="medium")
    if keys:
        figure.legend(handles=list(keys.values()), loc="outside lower center", ncols=8, frameon=False)
    return with_data(figure, pd.concat(data))
