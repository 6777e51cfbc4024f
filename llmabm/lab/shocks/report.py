"""The report on a benchmark of shocks."""

from collections.abc import Sequence

import pandas as pd
from matplotlib.figure import Figure

from ...report.page import Page, counted
from ...report.plots import BLUE, ORANGE
from ...report.section import Section
from .cases import MEASURES, Case
from .scores import ALL, MODEL, PANDEMIC, RULES, UNSEEN

_TITLES = {"work": "Work", "retail": "Shops and leisure", "grocery": "Groceries"}


def findings(errors: pd.DataFrame, method: str) -> list[str]:
    """Say how far out the model was, beside the rules. `method` says where its curves came from."""
    rows = errors.set_index(["shocks", "method"])

    def error(shocks: str, name: str) -> str:
        row = rows.loc[shocks, name]
        interval = f" (95% interval {row['low']:.1f} to {row['high']:.1f})" if pd.notna(row["low"]) else ""
        return f"{row['error']:.1f} points{interval}"

    count = counted(int(rows["cases"].iloc[0]), "shock")
    said = [
        f"On {count}, the mean absolute error is {error(ALL, MODEL)}. That of the rule-based baseline is "
        f"{error(ALL, RULES)}."
    ]
    said[0] += f" {method}"
    if (PANDEMIC, UNSEEN) in rows.index:
        said.append(
            f"Fitted only on the shocks that are not the pandemic, it predicts the pandemic to within "
            f"{error(PANDEMIC, UNSEEN)}. The rules' error there is {error(PANDEMIC, RULES)}."
        )
    return said


def page(
    subtitle: str,
    said: Sequence[str],
    limits: Sequence[str],
    cases: Sequence[Case],
    tables: dict[str, pd.DataFrame],
) -> Page:
    """Put the findings, the plot, the errors and every case on one page."""
    table = tables["cases"]
    cells = [f"{a:+.0f} ({b:+.0f})" for a, b in zip(table[MODEL], table["observed"], strict=True)]
    by_case = table.assign(cell=cells).pivot(index="case", columns="measure", values="cell")
    by_case = by_case.reindex(
        index=[case.name for case in cases], columns=list(MEASURES), fill_value=""
    ).fillna("")
    by_case = by_case.assign(news=[case.news for case in cases]).rename_axis(columns=None).reset_index()
    errors = "Mean absolute errors in percentage points, with 95% intervals from resampling whole events."
    sections = [
        Section("Predicted against observed", said, plot(table)),
        Section("Errors", errors, table=tables["errors"]),
        Section(
            "Each shock",
            "The table gives each predicted percent change, with the observed change in brackets.",
            table=by_case,
        ),
    ]
    return Page("Real shocks", subtitle, limits, sections)


def plot(table: pd.DataFrame) -> Figure:
    """Plot predicted against observed change. A perfect model's points lie on the line."""
    figure = Figure(figsize=(10, 4.3), layout="constrained")
    ends = -105, max(40, table[["observed", MODEL]].max(axis=None) + 5)
    for ax, measure in zip(figure.subplots(1, len(MEASURES), sharey=True), MEASURES, strict=True):
        some = table[table["measure"] == measure]
        ax.axline((0, 0), slope=1, color="0.7", linewidth=1, zorder=0)
        ax.scatter(
            some["observed"], some[RULES], s=14, color="0.6", marker="x", linewidths=0.8, label="rules"
        )
        for pandemic, colour, label in ((False, BLUE, MODEL), (True, ORANGE, f"{MODEL}, pandemic")):
            if table["pandemic"].eq(pandemic).any():
                points = some[some["pandemic"] == pandemic]
                ax.scatter(points["observed"], points[MODEL], s=20, color=colour, alpha=0.8, label=label)
        ax.set(xlim=ends, ylim=ends, xlabel="observed change, %", aspect="equal")
        ax.set_title(_TITLES[measure], fontsize="medium")
        ax.spines[["top", "right"]].set_visible(False)
    figure.axes[0].set_ylabel("predicted change, %")
    figure.legend(
        *figure.axes[0].get_legend_handles_labels(), loc="outside lower center", ncols=3, frameon=False
    )
    return figure
