"""The report of one run."""

from collections import Counter
from dataclasses import replace
from pathlib import Path
from typing import Any

import pandas as pd

from ..llm.answers import Distribution
from ..llm.limits import failed_replies, low_coverage
from ..modelling.host import host_of
from ..modelling.model import Model
from ..report.page import render
from ..report.section import Section

_SITUATIONS = 16


def write_report(
    model: Model, record: dict[str, Any], daily: pd.DataFrame, path: Path, story: Section | None = None
) -> None:
    """Write the report of a run. `story` tells what its agents asked for."""
    sections = sections_of(model, daily, story)
    coverage, name = model.ledger.coverage, record["model"]["name"]
    limits = [
        *model.report_limits(),
        *answer_limits(model, record),
        "This is one run with one seed. It shows what these agents did, and is not evidence of what people "
        "would do."
        + ("" if coverage is None else " Another model, or other wording, can give other results."),
    ]
    unread = "Review was automatic: requests that passed the checks were approved unread."
    render(
        "report.html.jinja",
        path,
        title=type(model).__name__ + (f" in {record['town']['name']}" if "town" in record else ""),
        subtitle=f"{record['agents']:,} agents, {record['days']} days, seed {record['seed']}. "
        f"Decisions by {'fixed rules' if name == 'rules' else name}.",
        alerts=[unread] if record.get("auto_approval") else [],
        limits=limits,
        sections=sections,
        run=record,
        situations=_situations(model),
        coverage=coverage,
    )


def sections_of(model: Model, daily: pd.DataFrame, story: Section | None = None) -> list[Section]:
    """Return the report's sections. A scenario's own come first, and the standard ones are then folded."""
    sections = []
    if not daily.empty:
        own, standard = model.report_sections(), host_of(model).report_sections(daily)
        standard = _other_sections(daily) if standard is None else standard
        sections = [*own, *(replace(each, folded=each.folded or len(own) > 2) for each in standard)]
    if story:
        sections.append(story)
    audit = host_of(model).dispatcher.section()
    return [*sections, audit] if audit else sections


def answer_limits(model: Model, record: dict[str, Any]) -> list[str]:
    """Say which servers and stand-ins gave answers, and how exact those are."""
    identities = [record["model"], *record.get("other_models", {}).values()]
    served = [
        f"The model ran on {each.get('server')}. Its option scores are {each['scores']}."
        + (f" It was asked with: {each['settings']}." if "settings" in each else "")
        for each in identities
        if "scores" in each
    ]
    doubts = [*low_coverage(model.ledger.coverage), *failed_replies(record["stats"])]
    return [*served, *doubts, *host_of(model).dispatcher.limits()]


def _other_sections(daily: pd.DataFrame) -> list[Section]:
    from ..report.plots import daily_panels  # it loads Matplotlib

    columns = [name for name in daily.select_dtypes("number").dropna(axis=1, how="all") if name != "day"]
    return [Section("By day", figure=daily_panels(daily, columns))] if columns else []


def _situations(model: Model) -> list[dict[str, Any]]:
    """Return the questions asked most, with at least two from each template."""
    ranks = Counter[str]()
    found: list[tuple[bool, int, int, dict[str, Any]]] = []
    for question, times in model.ledger.times_asked.most_common():
        if isinstance(answer := model.ledger.answers[question], Distribution):
            ranks[question.prompt.template] += 1
            if (rank := ranks[question.prompt.template]) <= _SITUATIONS:
                likeliest = sorted(answer.items(), key=lambda pair: -pair[1])[:8]
                row = {"prompt": question.prompt, "times": times, "options": likeliest, "answer": answer}
                found.append((rank > 2, -times, len(found), row))
    return sorted((row for *_, row in sorted(found)[:_SITUATIONS]), key=lambda row: -row["times"])
