"""Questions about an event, whose true answers a model can know only by having read of it."""

import math
import re
from collections.abc import Iterable, Sequence
from functools import reduce
from pathlib import Path
from typing import Annotated, Literal, Self

import numpy as np
import pandas as pd
from pydantic import BaseModel, BeforeValidator, Field, StringConstraints, model_validator

from ...errors import InputError
from ...io.files import bundled
from ...io.folder import PathLike
from ...io.progress import progress_bar
from ...io.settings import read_settings
from ...llm.answers import Distribution
from ...llm.questions import Choice
from ...llm.scheduler import LLM
from ...llm.templates import templates
from ...modelling.model import LLMSource
from ...runs.parameters.values import shown
from ..study import as_list, open_llms

COVID = "covid"

type _Words = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1)]


class Question(BaseModel, coerce_numbers_to_str=True):
    """A question, the opening of its answer, and one true and some false ways to go on."""

    question: _Words
    begin: _Words
    truth: _Words
    foils: Annotated[list[_Words], BeforeValidator(as_list), Field(min_length=1)]

    @model_validator(mode="after")
    def _all_differ(self) -> Self:
        if len({self.truth, *self.foils}) <= len(self.foils):
            raise ValueError("the true answer and the false ones must all differ")
        return self


class Probe(Question):
    """`about` says whether it asks what happened, what came of it, or an older thing as a control."""

    about: Literal["event", "outcome", "control"] = "event"


class Event(BaseModel, coerce_numbers_to_str=True):
    """The content of an event file."""

    format: Literal[1]
    name: _Words
    year: int
    giveaways: Annotated[list[_Words], BeforeValidator(as_list)] = []
    recognition: Question | None = None
    probe: Annotated[list[Probe], BeforeValidator(as_list), Field(min_length=1)]

    def given_away(self, texts: Iterable[str]) -> list[str]:
        """Return the giveaways with which a word in any of some texts begins."""
        whole = "\n".join(texts)
        return [word for word in self.giveaways if re.search(rf"(?<!\w){re.escape(word)}", whole, re.I)]


def read_event(source: PathLike) -> Event:
    """Read an event file, or the bundled one that "covid" names."""
    path = bundled("prompts") / "lab" / "leakage" / "covid.toml" if source == COVID else Path(source)
    return read_settings(path.expanduser(), Event)


def probe(
    llm: LLMSource = None, event: PathLike = COVID, *, cache: PathLike | None = None, progress: bool = True
) -> pd.DataFrame:
    """Ask a model what it knows of an event, with no scenario.

    Args:
        llm: As in `llmabm.run`.
        event: A TOML file of probes, or "covid" for the bundled one.
        cache: As in `llmabm.run`.
        progress: Whether to show progress on standard error.

    Returns:
        A row per probe, with the likeliest `answer`, whether it is `right`, and the truth's `probability`.
    """
    probes = read_event(event).probe
    with open_llms([llm], cache) as (_, model):
        if model is None:
            raise InputError(
                "Probe questions need a language model, and --llm rules has none. Name a language model."
            )
        table = ask(model, [("", each) for each in probes], progress)
    table.insert(1, "about", [each.about for each in probes])
    return table


def ask(llm: LLM, questions: Sequence[tuple[str, Question]], show: bool) -> pd.DataFrame:
    """Score each question, after any news that goes with it. A tie for first place is not right."""
    prompts, name = templates(), shown(llm)
    choices = [
        Choice.of(
            prompts.render("lab/leakage/probe", {"news": news, "question": a.question, "begin": a.begin}),
            [a.truth, *a.foils],
        )
        for news, a in questions
    ]
    with progress_bar(f"Probing {name}", 1, show=show) as update:
        answers = llm.answer(choices, on_batch=lambda done, total: update(done / total))
    rows = []
    for (_, asked), answer in zip(questions, answers, strict=True):
        assert isinstance(answer, Distribution)
        likeliest = max([*asked.foils, asked.truth], key=answer.__getitem__)
        rows.append(
            {"model": name, "question": asked.question, "truth": asked.truth, "answer": likeliest}
            | {"right": likeliest == asked.truth, "probability": answer[asked.truth]}
            | {"chance": 1 / len(answer), "coverage": answer.coverage}
        )
    return pd.DataFrame(rows)


def knowledge_table(probes: pd.DataFrame) -> pd.DataFrame:
    """Total each model's probes of each sort. `p` is the chance that guessing gets as many right."""
    rows = []
    for (model, about), some in probes.groupby(["model", "about"], sort=False):
        right = int(some["right"].sum())
        guessing = reduce(np.convolve, (np.array([1 - chance, chance]) for chance in some["chance"]))
        rows.append(
            {"model": model, "about": about, "probes": len(some), "right": right}
            | {"by_chance": some["chance"].sum(), "probability": some["probability"].mean()}
            | {"p": min(1.0, math.fsum(guessing[right:]))}
        )
    return pd.DataFrame(rows)
