"""The standard sections of a town's report."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from ..report.labels import HOUR, with_unit
from ..report.plots import BLUE, ORANGE, daily_panels, label_measure, plot_by_day
from ..report.section import Section, with_data
from ..world.calendar import WAKING_HOURS
from ..world.maps.drawing import COLOURS, NEW_KIND_COLOUR, draw_town
from ..world.shocks import Shock

_MOST_PANELS = 15
PERIODS = {False: "No lockdown", True: "Lockdown"}


def sections(model: Any, daily: pd.DataFrame) -> Iterator[Section]:
    """Yield time at home, trips by purpose, where they went, and the policy."""
    visits = [column for column in daily if column.startswith("visits_")]
    text = [f"Waking time is {WAKING_HOURS.start}:00 to {WAKING_HOURS.stop}:00."]
    if daily["lockdown"].any():
        text[0] += " Locked-down days are shaded."
    whole = daily[daily["lockdown"].isin([0, 1])]
    if partly := ", ".join(map(str, daily["day"].drop(whole.index))):
        text.append(f"The comparison leaves out the days that were locked down only in part: {partly}.")
    means = whole.groupby("lockdown")[["share_at_home", *visits]].mean().T
    means = means.rename(columns={int(locked): name for locked, name in PERIODS.items()})
    if len(means.columns) == 2:
        before, during = means.loc["share_at_home"]
        text.insert(0, f"People were at home for {before:.0%} of waking time, and {during:.0%} in lockdown.")
        means["Change"] = [f"{b / a - 1:+.0%}" if a else "" for a, b in means.to_numpy()]
        weekends = whole["day"].map(model.calendar.is_weekend).groupby(whole["lockdown"]).mean()
        if abs(weekends[0] - weekends[1]) > 0.05:
            text.append("The two periods have different shares of weekend days, which is part of the change.")
    elif len(daily):
        text.insert(0, f"People were at home for {daily['share_at_home'].mean():.0%} of waking time.")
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
    for locked, colour in ((False, BLUE), (True, ORANGE)):
        if (days := weekday & (daily["lockdown"] == locked).to_numpy()).any():
            by_hour.stairs(
                hours[days].mean(axis=0), color=colour, label=PERIODS[locked], baseline=None, lw=1.5
            )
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
    keys, data = {}, []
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
        ax.set_title(f"{PERIODS[locked]}: {visits.sum():,.0f} visits a day", fontsize="medium")
    if keys:
        figure.legend(handles=list(keys.values()), loc="outside lower center", ncols=8, frameon=False)
    return with_data(figure, pd.concat(data))
