"""The report's sections on habits: the simulated day beside the diaries, and what moved it."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter

from ..engine.departures import WHO, Asked
from ..report.labels import HOUR
from ..report.plots import BLUE, ORANGE
from ..report.section import Section
from ..world.habits import ACTIVITIES

_MOST_SITUATIONS = 8
_DAYS = {"weekday": "A weekday", "weekend": "A day at the weekend"}


def sections(habits: Any, model: Any) -> Iterator[Section]:
    """Yield the day, and then the response to each situation and to what features told people."""
    if habits.adults_at_home:
        yield _day(habits, model)
    situations = sorted(habits.responses.items(), key=lambda item: -len(item[1][0]))
    for situation, (days, response) in sorted(situations[:_MOST_SITUATIONS], key=lambda item: item[1][0]):
        shut = [name for name in ACTIVITIES if name in situation.closed]
        text = [f"The news: {situation.news}"] * bool(situation.news)
        text += [f"No place is open for: {', '.join(shut)}."] * bool(shut)
        text.append("The table gives the change in each habit, before any lost trip is replaced by another.")
        table = pd.DataFrame(response.ratio - 1, index=list(WHO), columns=list(ACTIVITIES)).map(
            "{:+.0%}".format
        )
        table[shut] = "shut"
        table["Could work from home"] = [f"{share:.0%}" for share in response.signals.remote]
        title = f"{len(days)} days from day {days[0]}" if len(days) > 1 else f"day {days[0]}"
        yield Section(
            f"Departures from habit, {title}", text, table=table.reset_index(names="Who"), folded=True
        )
        yield Section(
            f"The questions, {title}",
            _signals(response.signals.of_news()),
            table=_questions(response.asked),
            folded=True,
        )
    if len(situations) > _MOST_SITUATIONS:
        more = len(situations) - _MOST_SITUATIONS
        yield Section(
            "Other situations",
            f"There were {more:,} more. Their questions are in answers.parquet.",
            folded=True,
        )
    if habits.sentences:
        rows = {text: response.ratio - 1 for text, response in habits.sentences.items()}
        table = pd.DataFrame(rows, index=list(ACTIVITIES)).T.map("{:+.0%}".format).reset_index(names="Told")
        caption = "The change in each habit while a person is told this. Its size is not fitted to any data."
        yield Section("Departures that needs caused", caption, table=table, folded=True)


def _day(habits: Any, model: Any) -> Section:
    hours = pd.Series(habits.adults_at_home).dropna()
    day, hour = divmod(hours.index.to_numpy(), 24)
    weekend = np.array([model.calendar.is_weekend(each) for each in day.tolist()], bool)
    unusual = np.isin(day, list(habits.unusual_days))
    figure, gaps = Figure(figsize=(10, 3.2), layout="constrained"), []
    for ax, (name, title) in zip(figure.subplots(1, 2, sharey=True), _DAYS.items(), strict=True):
        diaries = habits.fitted.at_home.get(("adults", name))
        if diaries is not None:
            ax.plot(np.arange(24) + 0.5, diaries, color="0.3", linestyle="--", label="Diaries")
        for is_unusual, colour, label in ((False, BLUE, "Normal days"), (True, ORANGE, "Days with a shock")):
            if (some := (weekend == (name == "weekend")) & (unusual == is_unusual)).any():
                shares = hours[some].groupby(hour[some]).mean()
                ax.plot(shares.index + 0.5, shares, color=colour, label=label)
                if not is_unusual and diaries is not None:
                    gap = 100 * np.sqrt(np.mean((shares - diaries[shares.index]) ** 2))
                    gaps.append(f"{gap:.1f} points on {name}s")
        ax.set(xlabel=HOUR, ylabel="adults at home", xticks=range(0, 25, 6), ylim=(0, 1.02))
        ax.set_title(title, fontsize="medium")
        ax.yaxis.set_major_formatter(PercentFormatter(1))
        ax.spines[["top", "right"]].set_visible(False)
        if ax.lines:
            ax.legend(frameon=False, loc="lower left")
    text = "The lines show the share of people aged 15 and over who are at home, hour by hour."
    if gaps:
        text += f" Normal days differ from the diaries by {' and '.join(gaps)} (root mean square)."
    return Section("The day against the diaries", text, figure, folded=True)


def _signals(signals: dict[str, float]) -> list[str]:
    return [
        "Each question is also asked about an ordinary day. Its shift is the change in the log-odds of the "
        "answer between that day and this one. The response curve takes several signals, each of which is "
        "the mean shift of a group of questions.",
        f"The signals are: {', '.join(f'{name} {value:+.1f}' for name, value in signals.items())}.",
    ]


def _questions(asked: Sequence[Asked]) -> pd.DataFrame:
    columns = ["For", "Question", "Answer", "Normally", "Now", "Shift"]
    return pd.DataFrame([each.in_words() for each in asked], columns=columns)
