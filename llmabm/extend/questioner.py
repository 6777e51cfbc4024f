"""The loop's questions to the language model and the embedder. They are batched as agents' are."""

import re
from collections.abc import Coroutine, Iterable, Mapping, Sequence
from typing import Any

import numpy as np
from pydantic import BaseModel

from ..engine.rounds import ask, run_rounds
from ..io.settings import read_settings
from ..llm.answers import Distribution, Written
from ..llm.embedder import Embedder
from ..llm.ledger import Ledger
from ..llm.questions import Choice, Options, Writing
from ..llm.scheduler import LLM
from ..modelling.host import host_of
from ..modelling.model import Model
from .vocabulary import Vocabulary

_ENDS = (".", ";", ":", "!", "?", "\n", '"', "(")


class Words(BaseModel):
    """prompts/extend/words.toml, which explains each entry."""

    openers: tuple[str, ...]
    prepositions: tuple[str, ...]
    subjects: tuple[str, ...]
    articles: tuple[str, ...]
    second_person: dict[str, str]
    clause_ends: tuple[str, ...]
    get: str
    get_one: str
    kinds: dict[str, tuple[str, ...]]


class AgeGroup(BaseModel):
    """Words for the old or the young, and the age that is guessed for them."""

    age: int
    names: tuple[str, ...]


class FormWords(BaseModel):
    """prompts/extend/describe.toml, which explains each entry."""

    examples: str
    changes: str
    ways: tuple[str, ...]
    outing: str
    residents: tuple[str, ...]
    paid: tuple[str, ...]
    company: tuple[str, ...]
    remote: tuple[str, ...]
    room: tuple[str, ...]
    counts: tuple[str, ...]
    says: dict[str, str]
    labels: dict[str, str]
    settings: dict[str, str]
    options: dict[str, dict[str, tuple[str, ...]]]
    verbs: dict[str, tuple[str, ...]]
    ages: dict[str, tuple[str, ...]]
    groups: dict[str, AgeGroup]
    times: dict[str, tuple[int, int]]
    places: dict[str, tuple[str, ...]]
    goods: dict[str, tuple[str, ...]]


class Questioner:
    """Puts the templates under prompts/extend/ to a language model, and keeps count of the cost."""

    def __init__(self, model: Model, embedder: Embedder) -> None:
        self.embed, self.prompts = embedder, model.prompts
        self.words = read_settings(self.prompts.find("extend/words.toml"), Words)
        self.form_words = read_settings(self.prompts.find("extend/describe.toml"), FormWords)
        self.vocabulary, self.closed_kinds = Vocabulary.of(model), host_of(model).closed_kinds()
        self.ledger, self.on_batch = Ledger(), host_of(model).on_batch

    def run_batched[T](self, llm: LLM, tasks: Iterable[Coroutine[Any, Any, T]]) -> list[T]:
        """Run each task to its next question, have a model answer them all at once, and so on."""
        return run_rounds(tasks, lambda questions: llm.answer(questions, self.ledger, self.on_batch))

    async def weigh(self, template: str, options: Options, **facts: Any) -> Distribution:
        """Score some options."""
        answer: Distribution = await ask(Choice.of(self.prompts.render(f"extend/{template}", facts), options))
        return answer

    async def write(
        self, template: str, max_tokens: int, ends: tuple[str, ...], seed: int = 0, **facts: Any
    ) -> str:
        """Write up to any of `ends`. Seed 0 gives the likeliest words, and any other a sample."""
        prompt = self.prompts.render(f"extend/{template}", facts)
        written: Written = await ask(Writing(prompt, seed, max_tokens, 0.7 if seed else 0.0, ends))
        return written.text

    async def phrase(self, template: str, seed: int, **facts: Any) -> str:
        """Sample the rest of a clause."""
        prompt = self.prompts.render(f"extend/{template}", facts)
        ends = (*_ENDS, *(f" {word} " for word in self.words.clause_ends))
        written: Written = await ask(Writing(prompt, seed, 12, 0.7, ends))
        endings = "|".join(map(re.escape, self.words.clause_ends))
        text = re.sub(rf" (?:for a )?(?:{endings})$", "", written.text.rstrip())
        before, comma, _ = text.partition(",")
        if comma and before.count(" ") >= 2:  # an earlier comma lies between two adjectives
            return before
        parts = text.replace(",", "").split()
        joints = [at for at, word in enumerate(parts) if at > 1 and word in self.words.prepositions]
        return " ".join(parts[: joints[-1]] if written.cut and joints else parts)

    def likeness(self, text: str, groups: Mapping[str, Sequence[str]]) -> dict[str, float]:
        """Return the cosine between a text and the nearest member of each group."""
        (vector,) = self.embed([text])
        return {name: float(np.max(self.embed(texts) @ vector)) for name, texts in groups.items()}


def best(scores: Mapping[str, float]) -> str:
    """Return the key with the highest score."""
    return max(scores, key=scores.__getitem__)
