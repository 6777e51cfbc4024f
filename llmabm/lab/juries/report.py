"""The reports of a fitted model, and of its verdicts."""

from collections.abc import Iterator, Sequence
from pathlib import Path

import pandas as pd
from matplotlib.figure import Figure

from ...errors import InputError
from ...io.folder import PathLike
from ...report.page import Page
from ...report.section import Section
from ..folder import ResultsFolder
from ..surveys.answers import By
from ..surveys.plots import COLOURS, label, label_rows
from .effects import Array
from .groups import SMALLEST_GROUP, all_groups, describe, rows_matching
from .verdicts import Verdict, is_high

_SHOWN, _LISTED = 6, 100
_PREDICTED = (
    "These are predictions of what annotators would say, not their words. A group's figure describes its "
    "members in these ratings, and not the group in the world."
)


def group_table(annotators: pd.DataFrame, leniency: Array) -> pd.DataFrame:
    """Return how much higher than the consensus each group is predicted to rate an average text."""
    rows = []
    for group in all_groups(annotators):
        own = leniency[rows_matching(annotators, group)]
        rows.append((describe(group), len(own), own.mean(), own.std()))
    return pd.DataFrame(rows, columns=["group", "annotators", "higher_by", "spread"])


def caveats(accuracy: pd.DataFrame) -> Iterator[str]:
    """Say where the model did no better than a simpler predictor."""
    rows = accuracy.set_index("predictor")
    if rows.loc["aggregate", "worse_by"] < 2 * rows.loc["aggregate", "standard_error"]:
        yield "Knowing the annotator did not clearly help, so differences between juries may be noise."
    if rows.loc["overall median", "worse_by"] < 0:
        yield (
            "Always guessing the median has a lower mean absolute error (mae), as is common where most "
            "ratings are the same. The model predicts mean ratings, which juries average, so judge it by "
            "its root mean square error (rmse) as well."
        )


def model_page(about: str, accuracy: pd.DataFrame, groups: pd.DataFrame) -> Page:
    """Return the accuracy, and the groups' leanings."""
    text = (
        "These are the errors on the individual ratings of a fifth of the texts, from a model that was "
        "fitted to the rest. The column worse_by shows how far the mean absolute error (mae) exceeds that "
        "of the first row, with its standard error."
    )
    sections = [Section("Accuracy", text, table=accuracy.round(3))]
    if not groups.empty:
        figure = Figure(figsize=(10, 0.9 + 0.22 * len(shown := groups.head(_LISTED))), layout="constrained")
        ax = figure.subplots()
        ax.axvline(0, color="grey", linewidth=0.8)
        ax.errorbar(shown["higher_by"], range(len(shown)), xerr=shown["spread"], fmt="o", color=COLOURS[0])
        label_rows(ax, [f"{row.group} ({row.annotators:,})" for row in shown.itertuples()])
        ax.set_xlabel("rating of an average text, less the consensus")
        text = (
            "Each group's mean, with one standard deviation among its members, whose number is in brackets. "
            f"Groups of fewer than {SMALLEST_GROUP} are not shown, although their members can sit."
        )
        sections.append(Section("Groups", text, figure))
    return Page("Jury model", about, [_PREDICTED, *caveats(accuracy)], sections)


def verdict_table(verdicts: Sequence[Verdict], by: By | None = None) -> pd.DataFrame:
    """Return a row for each verdict, with its counterfactual juries, whose groups are those of `by`."""
    rows = []
    for each in verdicts:
        groups, jurors = each.counterfactual(by), each.counterfactual("annotator")
        plain = ("text", "score", "outcome", "juries_high", "jurors_high", "spread", "population")
        rows.append(
            {name: getattr(each, name) for name in plain}
            | dict(zip(("lower", "upper"), each.interval, strict=True))
            | {"rule": each.rule, "simulated": each.simulated, "rated": each.rated}
            | {"jurors_to_flip": jurors and jurors.changed, "seats_to_flip": groups and groups.changed}
            | {"counterfactual": groups and "; ".join(map(str, groups.jury.seats))}
            | {"counterfactual_score": groups and groups.verdict.score}
            | {"flips_when_drawn": groups and groups.verdict.outcome != each.outcome}
        )
    return pd.DataFrame(rows).astype({"jurors_to_flip": "Int64", "seats_to_flip": "Int64"})


def save_verdicts(
    verdicts: Sequence[Verdict], out: PathLike, *, by: By | None = None, overwrite: bool = False
) -> Path:
    """Write verdicts.csv, jurors.csv, verdicts.json and report.html into a folder."""
    if not verdicts:
        raise InputError("There are no verdicts to save.")
    folder, table, first = ResultsFolder(out, "verdicts", overwrite), verdict_table(verdicts, by), verdicts[0]
    table.insert(0, "number", range(1, len(table) + 1))
    jurors = pd.concat({i + 1: each.jurors for i, each in enumerate(verdicts)}, names=["number"])
    juries = {each.rule or "default": list(map(str, each.seats)) for each in verdicts}
    record = {"threshold": first.threshold, "seats": juries}
    record |= {"juries": len(first.means), "seed": first._panel.seed} | first._panel.sources
    limits = [_PREDICTED]
    if table["simulated"].any():
        limits.append(
            "Some jurors are simulated: a language model's personas, checked against no real person."
        )
    subtitle = f"Each text went before {len(first.means):,} juries. {summary(verdicts)}"
    page = Page("Jury verdicts", subtitle, limits, list(_sections(verdicts, table, by)))
    return folder.write(record, {"verdicts": table, "jurors": jurors.reset_index(level=0)}, page)


def summary(verdicts: Sequence[Verdict]) -> str:
    """Say how many verdicts are high, and how many the jury's make-up has changed."""
    high = sum(each.outcome == "high" for each in verdicts)
    changed = sum(
        bool(is_high(each.population, each.threshold)) != (each.outcome == "high") for each in verdicts
    )
    return (
        f"{high:,} of {len(verdicts):,} are high. {changed:,} differ from the outcome among all annotators."
    )


def describe_counterfactuals(verdict: Verdict, by: By | None) -> Iterator[str]:
    """Put a verdict's counterfactual juries into words."""
    if (groups := verdict.counterfactual(by)) is None:
        yield "No change in the groups on the jury would reverse the verdict."
    elif not groups.changed:
        yield f"It is too close to call: this jury's expected score is {groups.expected:.3f}."
    else:
        close = ", too close to call" if groups.verdict.outcome == verdict.outcome else ""
        yield (
            f"To flip it by groups, change {groups}. That jury's expected score is {groups.expected:.3f}, "
            f"and its drawn score {groups.verdict.score:.3f}{close}."
        )
    if (jurors := verdict.counterfactual("annotator")) is None:
        yield "No choice of annotators would reverse the verdict."
    else:
        yield f"To flip it by single jurors, change {jurors}. That jury's score is {jurors.expected:.3f}."


def _sections(verdicts: Sequence[Verdict], table: pd.DataFrame, by: By | None) -> Iterator[Section]:
    closest = (table["score"] - verdicts[0].threshold).abs().sort_values(kind="stable").index
    if len(table) > 1:
        shown = table.loc[sorted(closest[:_LISTED]), ["number", "text", "score", "outcome", "jurors_high"]]
        note = f"These are the {_LISTED} nearest the threshold. All are in verdicts.csv."
        shown = shown.assign(text=[label(text, 160).replace(r"\$", "$") for text in shown["text"]])
        yield Section("Verdicts", note if len(table) > _LISTED else (), table=shown.round(2))
    for i in sorted(closest[:_SHOWN]):
        each = verdicts[i]
        rule = [f"Its jury was set by {each.rule}."] if each.rule else []
        text = [f"\u201c{each.text}\u201d", *rule, repr(each), *describe_counterfactuals(each, by)]
        text.append("The median jury is below.")
        yield Section(f"Text {i + 1}", text, each.plot(), each.jurors.round(2))
