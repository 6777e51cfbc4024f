"""The report of a leakage check: the three tests side by side, and no more than they show."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import pandas as pd

from ...report.page import Page
from ...report.section import Section
from ..robustness.experiment import Experiment
from ..robustness.report import effects_figure, percent, signed
from ..study import short_names
from .probes import Event

EVENT = "event"

type Tables = Mapping[str, pd.DataFrame]

_MOST_PANELS = 12
_SORTS = {"event": "Probes of the event", "outcome": "Probes of its outcomes", "control": "Control probes"}
_ALWAYS = (
    "None of these tests proves or rules out recall. A model may know of an event and not use that, "
    "respond differently to another story for good reason, or carry what it recalls over to a disguise.",
    "The intervals cover only random variation between runs, and are not corrected for multiple comparisons.",
)


def findings(tables: Tables, event: Event | None, no_news: str | None) -> Iterator[str]:
    """Put each test's result into a sentence or two.

    A place that is shut gets no visits from any model. So where the telling `no_news` has the closures
    alone, only what the news adds to that counts as an effect.
    """
    cells, knowledge = tables["cells"].set_index("measure"), tables["knowledge"]
    main, *earlier = names = short_names(cells["model"])
    for model, totals in knowledge.groupby("model", sort=False) if event else ():
        yield from _on_probes(names[model], totals.set_index("about"), event.name if event else "")
    parts = dict(iter(cells.groupby(["model", "telling"], sort=False)))
    net, cause = ("minus_closures", "beyond the closures, the news") if no_news else ("ci", "the event")
    if no_news and len(closed := _signs(parts[main, no_news], "ci")):
        yield f"With {names[main]}, the closures alone have a clear effect on {', '.join(closed.index)}."
    if (clear := _signs(parts[main, EVENT], net)).empty:
        yield f"With {names[main]}, {cause} has no clear effect on any measure, so there is none to explain."
        return
    yield f"With {names[main]}, {cause} has a clear effect on {', '.join(clear.index)}."
    for (model, telling), rows in parts.items():
        if model == main and telling not in (EVENT, no_news):
            differing = ", ".join(_signs(rows.loc[clear.index], "minus_event").index) or "none"
            alike = _alike(_signs(rows, net), clear)
            yield f"Told as {telling}, {alike}. The size clearly differs for {differing}."
    for row in tables["recognition"].to_dict("records"):
        if row["model"] == main and row["telling"] != EVENT and row["right"]:
            yield (
                f"But {names[main]} still takes {row['telling']} for the event, with a probability of "
                f"{row['probability']:.2f}. That disguise is therefore weak evidence against recall."
            )
    for model in earlier:
        yield f"With {names[model]}, {_alike(_signs(parts[model, EVENT], net), clear)}."


def _signs(rows: pd.DataFrame, interval: str) -> pd.Series:
    """Return whether each measure rises, for those whose interval leaves out 0."""
    low, high = rows[f"{interval}_low"], rows[f"{interval}_high"]
    return (low > 0)[low * high > 0]


def _alike(signs: pd.Series, clear: pd.Series) -> str:
    same = [measure for measure, rises in clear.items() if signs.get(measure) == rises]
    which = f" ({', '.join(same)})" if 0 < len(same) < len(clear) else ""
    return f"a clear effect in the same direction remains for {len(same)} of those {len(clear)}{which}"


def _on_probes(name: str, totals: pd.DataFrame, event: str) -> Iterator[str]:
    if "event" not in totals.index:
        return
    row = totals.loc["event"]
    score = f"{name} got {row['right']} of {row['probes']} probes of {event} right"
    if row["p"] < 0.05:
        yield f"{score}, more than guessing would (p = {row['p']:.1g})."
    elif "control" in totals.index and totals.loc["control", "p"] < 0.05:
        yield f"{score}, which is no better than guessing, although it does answer the control questions."
    else:
        yield (
            f"{score}, which is no better than guessing. No control questions show that it can answer such "
            "probes at all."
        )


def page(
    experiment: Experiment,
    tables: Tables,
    news: Mapping[str, str],
    found: Sequence[str],
    limits: Sequence[str],
) -> Page:
    """Return the findings, and then the figures behind them."""
    cells, names = tables["cells"], short_names(tables["cells"]["model"])
    shown = cells[cells["measure"].isin(cells["measure"].unique()[:_MOST_PANELS])]
    shown = shown.assign(label=shown["model"].map(names) + ": " + shown["telling"])
    figure = effects_figure(shown, "measure", len(experiment.seeds), "Effect, with its 95% interval")
    sections = [
        Section(
            "Findings", [*found, "An effect is called clear if its 95% interval, paired by seed, excludes 0."]
        ),
        Section("Side by side", table=_side_by_side(tables, names)),
        Section(
            "Effects",
            "The file cells.csv has these effects, and their differences from the effects of the real "
            "event and of the closures alone.",
            figure,
        ),
    ]
    if any(news.values()):
        told = pd.DataFrame([(name, text or "(nothing)") for name, text in news.items()])
        text = (
            "The same places close under each story. Where agents are told nothing, the effect is that of "
            "the closures alone."
        )
        note = text if "" in news.values() else ()
        sections.append(
            Section("What agents were told", note, table=told.set_axis(["Telling", "News"], axis=1))
        )
    if len(probes := tables["probes"]):
        answers = [f"{row['answer']} ({row['probability']:.2f})" for row in probes.to_dict("records")]
        table = probes[probes["model"] == next(iter(names))][["about", "question", "truth"]]
        table = table.rename(columns=str.capitalize)
        for place, name in enumerate(names.values()):
            table[name] = answers[place * len(table) : (place + 1) * len(table)]
        text = (
            "The table gives each model's likeliest answer, and the probability that it gave to the true "
            "one. Models favour short and common answers, and a model may guess an outcome without having "
            "read of it."
        )
        sections.append(Section("Probes", text, table=table))
    title = f"Leakage in {experiment.model_class.__name__}"
    return Page(title, f"{experiment}.", [*limits, *_ALWAYS], sections)


def _side_by_side(tables: Tables, names: Mapping[str, str]) -> pd.DataFrame:
    """A column for each model and telling. What a model knows stands under its event."""
    rows: dict[str, dict[str, Any]] = {}

    def put(title: str, row: Mapping[str, Any], text: str) -> None:
        rows.setdefault(title, {})[f"{names[row['model']]}: {row.get('telling', EVENT)}"] = text

    for row in tables["cells"].to_dict("records"):
        unclear = "" if row["ci_low"] * row["ci_high"] > 0 else " (unclear)" * bool(row["effect"])
        put(row["measure"], row, (percent(row["percent"]) or signed(row["effect"])) + unclear)
    for row in tables["knowledge"].to_dict("records"):
        put(
            f"{_SORTS[row['about']]} (chance: {row['by_chance']:.2g})",
            row,
            f"{row['right']} of {row['probes']}",
        )
    for row in tables["recognition"].to_dict("records"):
        put(f"Takes the news for the event (chance: {row['chance']:.2g})", row, f"{row['probability']:.2f}")
    return pd.DataFrame(list(rows.values()), index=list(rows)).fillna("").rename_axis("").reset_index()
