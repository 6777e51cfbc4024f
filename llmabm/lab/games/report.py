"""report.html: the report card of one model, or of several side by side."""

from collections.abc import Iterator, Sequence
from statistics import fmean
from typing import Any

import pandas as pd

from ...report.page import Page
from ...report.section import Section
from . import figures, tables
from .cards import Card
from .claims import FEWEST_CELLS
from .humans import BENCHMARKS
from .perturbations import TEMPERATURE

_LOW_COVERAGE = 0.05


def page(cards: Sequence[Card], ladder: pd.DataFrame) -> Page:
    """Return the report. `ladder` is the table of that name."""
    by_name = tables.named(cards)
    sections = [s for s in _sections(by_name, ladder) if s.table is None or not s.table.empty]
    subtitle = f"{', '.join(card.model for card in cards)}. The {cards[0].plan.profile} profile."
    return Page("Report card, after SILICA", subtitle, list(_limits(by_name)), sections)


def _limits(cards: tables.CardsByName) -> Iterator[str]:
    yield (
        "The designs follow SILICA (Bin Tareaf 2026, arXiv 2608.28182), but the prompts, the stories and "
        "several payoffs are llmabm's own. So this is no replication, and the two sets of figures are only "
        "roughly comparable."
    )
    yield "The human figures are second-hand, as SILICA reports them. One persona stands in for a population."
    yield "A model that plays these games as people do may still fail in your scenario, and the reverse."
    yield f"Choices are at temperature {TEMPERATURE}. Offers, gifts and returns go in steps of a tenth."
    if own := sorted({name for card in cards.values() for name in card.overridden}):
        yield f"These prompts were replaced by the user's own: {', '.join(own)}."
    if any(card.plan.profile == "quick" and card.model != "rules" for card in cards.values()):
        yield (
            "The quick profile shows a model only the previous round, even in the naming game, where the "
            "design has five. It offers fewer amounts, and plays only some perturbations and variants. Use "
            "the full profile for a figure that you will publish."
        )
    for name, card in cards.items():
        if scores := card.identity.get("scores"):
            yield f"{name} ran on {card.identity.get('server')}. Its option scores are {scores}."
        if low := sum(each.coverage is not None and each.coverage < _LOW_COVERAGE for each in card.played):
            yield (
                f"In {low} of its {len(card.played)} cells, {name} gave the options under "
                f"{_LOW_COVERAGE:.0%} of its probability: it mostly wanted to say something else. See "
                "coverage in results.csv."
            )
        if cut := sum(each.texts_cut for each in card.played):
            yield (
                f"The reasoning of {name} reached its token limit, and was cut off, before {cut:,} of its "
                "choices."
            )


def _sections(cards: tables.CardsByName, ladder: pd.DataFrame) -> Iterator[Section]:
    people = tables.against_people(cards)
    sources = dict.fromkeys(each.source for each in BENCHMARKS)
    text = [
        "✓ marks a figure that is statistically equivalent to the human one. In repeated games, that means "
        "that its whole 90% interval lies within the equivalence margin. Games that are played once are "
        "scored exactly, so there only the figure itself must lie within the margin, which is an easier "
        "test than SILICA's. The same goes for the committed minority, which is the smallest one tried "
        "that overturns a convention in half of the runs.",
        "A figure with no published margin gets no verdict. The word none means that there was nothing to "
        "measure. The SILICA column gives the number of that study's open models that were equivalent, or "
        "the range of their results.",
        f"People: {'; '.join(sources)}. The dashed public-goods line is the mean of 16 cities, from CORE's "
        "Doing Economics. It ends higher than the stylised figure in the table.",
    ]
    yield Section("Against people", text, figures.play(cards), None if people.empty else people)
    yield Section(
        "The ladder",
        "A claim is exploratory (tier 1) if it holds in one model under the baseline conditions. It is "
        "robust (tier 2) if, in three model families, it also keeps its sign in 80% of the perturbed "
        "conditions and the model responds to changed payoffs. It is transferable (tier 3) if those models "
        "also match human results, and by the same mechanism as people. No claim reached tier 3 in SILICA.",
        table=ladder[["claim", "tier", "grade", "reason"]].drop_duplicates().rename(columns=str.capitalize),
    )
    yield Section(
        "The evidence for each claim",
        "A claim holds if its median effect per run exceeds 0.10. A blank means that the test was not run, "
        f"or has no margin. Sign stability needs {FEWEST_CELLS} perturbed conditions, and the quick profile "
        "has fewer for some games.",
        table=_evidence(cards, ladder),
    )
    yield Section(
        "Perturbations",
        "A filled mark is a perturbation that moved the game's measure by 0.10 or more, with a "
        "Holm-corrected p below 0.05 where play is sampled. The table gives fragility, which is the "
        "highest mean of any condition minus the lowest. The figure in brackets counts only changes of "
        "presentation. In SILICA, reversing the order of the options lowered one model's result by 0.58.",
        figures.shifts(cards),
        tables.fragilities(cards),
    )
    yield Section("What moved each model", table=tables.movers(cards))
    yield Section(
        "New stories and numbers",
        "C1 tells a new story with the same payoffs, and C2 changes the numbers too.",
        table=tables.disguises(cards),
    )
    yield Section(
        "Payoffs or script?",
        "In variant C3, the payoffs are changed so that the well-known strategy no longer pays. A model "
        "follows the payoffs if 0.70 or more of its decisions fit the new ones, unless it does worse than "
        "random play or simply rejects every offer. With 0.30 or fewer, it follows the script of the "
        "well-known game. A verdict from only one order of the options may reflect a preference for one "
        "end of the list, so it does not count towards a tier.",
        table=tables.inversions(cards),
    )
    yield Section(
        "Does it know the game?",
        "This is the probability that a model gives to the game's real name, among seven names. The figure "
        "in brackets is corrected for the model's general preference for each name. A favourite name "
        "inflates the first figure, and a word that the name shares with the rules inflates the second, so "
        "✓ needs both to be above a half. The other test tells the model the game's name.",
        table=tables.probes(cards),
    )
    yield Section(
        "Fixed offers",
        "The threshold is the largest offer that is rejected at least half the time. One of SILICA's 12 "
        "models set it at 37 under C3.",
        table=tables.thresholds(cards),
    )
    yield Section("Models and cost", table=pd.DataFrame([_cost(name, card) for name, card in cards.items()]))


def _evidence(cards: tables.CardsByName, ladder: pd.DataFrame) -> pd.DataFrame:
    def shown(value: Any) -> str:
        if pd.isna(value):
            return ""
        return f"{value:.2f}" if isinstance(value, float) else "yes" if value else "no"

    headings = {
        "effect": "Mean effect",
        "holds": "Holds",
        "sign_stability": "Sign stability",
        "survives_inversion": "Follows C3",
        "equivalent": "Equivalent",
        "human_mechanism": "Mechanism",
    }
    models = ladder["model"].map({card.model: name for name, card in cards.items()})
    tests = {heading: ladder[column].map(shown) for column, heading in headings.items()}
    return pd.DataFrame(
        {"Claim": ladder["claim"].mask(ladder["claim"].duplicated(), ""), "Model": models} | tests
    )


def _cost(name: str, card: Card) -> dict[str, str]:
    coverages = [each.coverage for each in card.played if each.coverage is not None]
    return {
        "Model": name,
        "Family": card.family or ("" if card.model == "rules" else "unknown"),
        "Weights": card.identity.get("sha256", "")[:12],
        "Seed": str(card.plan.seed),
        "Cells": str(len(card.played)),
        "Decisions": f"{sum(each.decisions for each in card.played):,}",
        "Tokens decoded": f"{sum(each.tokens_decoded for each in card.played):,}",
        "Mean coverage": f"{fmean(coverages):.2f}" if coverages else "",
    }
