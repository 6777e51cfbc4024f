"""The report of Horton's experiments."""

from collections.abc import Iterator, Mapping

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter

from ...report.page import Page
from ...report.section import Section
from ..statistics import rms
from ..surveys.answers import LOW_COVERAGE, Answers
from ..surveys.plots import COLOURS, label
from ..surveys.report import first_prompt, model_limits
from . import measures

_EVEN = rms(measures.HUMANS_LEFT - 0.5)
_ABOUT = {
    "dictator": "The respondent picks one of two allocations between itself and a stranger. The mixture is "
    "the blend of the fair, efficient and selfish personas that comes closest to the people of Charness and "
    "Rabin (2002). Errors are root mean squares over the six games. A coin toss has an error of "
    f"{_EVEN:.2f}.",
    "shovel": "A shop puts up the price of a $15 snow shovel after a storm. At $20, "
    f"{measures.HUMANS_UNFAIR:.0%} of people called that unfair or very unfair (Kahneman, Knetsch and Thaler "
    "1986). The model's figure is the mean of six political outlooks.",
    "status_quo": "A budget is split between car and highway safety. People choose a split more often when "
    "it is the present one (Samuelson and Zeckhauser 1988). A model may just repeat the last number that "
    "it read, so a control mentions the same number as the charge of a battery.",
    "wage": "An employer hires an experienced dishwasher, or a novice who asks for $13. A $15 floor lifts "
    "lower asks, which should shift hiring to experience. The wage rises whoever is hired, so that is no "
    "test.",
}
_LIMITS = (
    "The designs follow Horton (2023, arXiv 2301.07543), and the human figures are as he reports them. The "
    "wording and the targets are llmabm's own.",
    "Each figure is the mean of the two orders in which the options can be described. It is a probability, "
    "with no sampling error, but other wording can give other results.",
    "The experiments are famous, so a model may have read their results.",
)


def page(experiments: Mapping[str, Answers], findings: pd.DataFrame) -> Page:
    """Return the verdicts, then a part for each experiment."""
    models = next(iter(experiments.values())).record["models"]
    sections = [Section("Verdicts", table=side_by_side(findings[findings["target"] != ""]))]
    for name, results in experiments.items():
        figure = Figure(figsize=(10, 3.1 * len(models)), layout="constrained")
        for ax, model in zip(figure.subplots(len(models), squeeze=False)[:, 0], models, strict=True):
            _PLOTS[name](ax, results.frame[results.frame["model"] == model])
            ax.set_title(label(model, 80), loc="left", size="medium")
            ax.set_ylim(0, 1.04)
            ax.yaxis.set_major_formatter(PercentFormatter(1))
            ax.spines[["top", "right"]].set_visible(False)
            ax.legend(loc="upper left", bbox_to_anchor=(1.01, 1), frameon=False, fontsize="small")
        prompt = first_prompt(results.record["questions"]["forward"])
        table = side_by_side(findings[findings["experiment"] == name]).drop(columns="experiment")
        sections.append(Section(results.record["title"], [_ABOUT[name], *prompt], figure, table))
    limits = [*_LIMITS, *caveats(findings), *model_limits(models)]
    return Page("Homo silicus", f"Answers by {', '.join(models)}.", limits, sections)


def caveats(findings: pd.DataFrame) -> Iterator[str]:
    """Say which figures should not be read at face value."""
    for row in findings.itertuples():
        if row.measure == measures.AS_TOLD and not row.met:
            yield f"{row.model} hardly follows the dictator personas, so its mixture's weights mean nothing."
        if row.measure == measures.COVERAGE and row.value < LOW_COVERAGE:
            yield (
                f"In {row.experiment}, {row.model} gave the options only {row.value:.2g} of its "
                "probability, so it would mostly have said something else."
            )


def side_by_side(findings: pd.DataFrame) -> pd.DataFrame:
    """Put the findings into words, with a column for each model."""
    verdicts = {True: " met", False: " missed", None: ""}
    words = [
        f"{row.value:.2g}" if row.measure == measures.COVERAGE else f"{row.value:z.2f}{verdicts[row.met]}"
        for row in findings.itertuples()
    ]
    index = ["experiment", "measure", "target"]
    table = findings.assign(words=words).pivot_table("words", index, "model", "first", sort=False)
    return findings[index].drop_duplicates().join(table, on=index)


def _bars(ax: Axes, table: pd.DataFrame, colours: tuple[str, ...] = COLOURS) -> None:
    width = 0.8 / table.shape[1]
    for i, (name, colour) in enumerate(zip(table, colours, strict=False)):
        ax.bar(np.arange(len(table)) - 0.4 + (i + 0.5) * width, table[name], width, color=colour, label=name)
    ax.set_xticks(range(len(table)), [label(name, 20) for name in table.index])


def _dictator(ax: Axes, frame: pd.DataFrame) -> None:
    left = measures.choosing_left(frame).rename(columns={"none": "no persona"})
    _bars(ax, left, (COLOURS[-1], *COLOURS))
    places, humans = np.arange(len(left)), measures.HUMANS_LEFT[left.index]
    ax.hlines(humans, places - 0.45, places + 0.45, color="black", linewidth=2, label="people")
    fitted = measures.mixture(frame).fitted[left.index]
    ax.plot(places, fitted, "D", color="white", markeredgecolor="black", label="fitted mixture")
    ax.set(xlabel="game", ylabel="chooses Left")


def _shovel(ax: Axes, frame: pd.DataFrame) -> None:
    table = measures.calling_unfair(frame[frame["verb"] == "raises"], "persona")
    _bars(ax, table.rename(index="${}".format))
    at = table.index.get_loc(20)
    ax.hlines(measures.HUMANS_UNFAIR, at - 0.45, at + 0.45, color="black", linewidth=2, label="people")
    ax.set(xlabel="price that it is raised to", ylabel="unfair or very unfair")


def _status_quo(ax: Axes, frame: pd.DataFrame) -> None:
    names = {"present": "as the present split", "mentioned": "number mentioned", "neither": "neither"}
    table = measures.keeping(frame).rename(columns=names, index="{}%".format)
    _bars(ax, table)
    ax.set(xlabel="share for cars", ylabel="chosen")


def _wage(ax: Axes, frame: pd.DataFrame) -> None:
    table = measures.hiring_experience(frame).rename(index="${}".format)
    _bars(ax, table.rename(columns=lambda floor: rf"floor of \${floor}" if floor else "no floor"))
    ax.set(xlabel="the experienced applicant's own ask", ylabel="hires experience")


_PLOTS = {"dictator": _dictator, "shovel": _shovel, "status_quo": _status_quo, "wage": _wage}
