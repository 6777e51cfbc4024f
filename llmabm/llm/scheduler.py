"""The scheduler: merge a round's equal questions, and get their answers from a source."""

import os
import time
from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple, Self

from ..errors import InputError
from ..io.files import cache_home
from .answer_store import AnswerStore
from .answers import Answer, Distribution
from .backend import Backend, evaluate
from .embedder import exact_vectors
from .ledger import Ledger
from .local import LocalBackend
from .questions import Choice, Options, Prompt, Question, Writing

DEFAULT_MODEL = "HuggingFaceTB/SmolLM2-1.7B-Instruct"

type OnBatch = Callable[[int, int], None] | None


class Forecast(NamedTuple):
    """How many distinct questions there are, how many the cache lacks, and the tokens that those need.

    `tokens` is None for a server. It takes every text to run to its limit, and no prefix to be evicted.
    """

    distinct: int
    uncached: int
    tokens: int | None


class AnswerSource(ABC):
    """Where an `LLM` gets its answers: a backend and its cache, a run's journal, or a sweep's hub.

    The members serve those of `LLM` with the same names. A source may also have `vectors`.
    """

    name: str | None = None
    cache_file: Path | None = None

    @abstractmethod
    def answer(
        self, questions: list[Question], ledger: Ledger, on_batch: OnBatch
    ) -> Mapping[Question, Answer]:
        """Answer distinct questions, and add only their cost to the ledger."""

    @abstractmethod
    def identity(self) -> Mapping[str, str]:
        """Return the model's name and fingerprint."""

    @abstractmethod
    def forecast(self, questions: Sequence[Question]) -> Forecast:
        """Count what `answer` would evaluate."""

    @abstractmethod
    def sibling(self, name: str) -> "AnswerSource":
        """Return a source of this kind for another model."""

    def tokens_decoded(self) -> int:
        """Count the tokens that have gone through weights in this process."""
        return 0

    def close(self) -> None:  # noqa: B027
        """Free any weights."""


class LLM:
    """A language model behind a cache. Nothing is downloaded or loaded until it is needed.

    Args:
        model: A Hugging Face name, a GGUF file, a folder of safetensors, or the URL of a server. For one
            file of a GGUF repository, write `owner/repository:Q8_0`, and for one revision,
            `owner/repository@commit`. A LoRA's file brings its model with it, or can follow one as in
            `model+lora.gguf`.
        cache: The SQLite file for answers. True is the user's shared one, and False is memory alone.
        context: The most tokens that the KV cache may hold. By default it starts small, and grows
            when a prompt needs it, up to the length that the model was trained on.
        threads: CPU threads. The default is every core that this process may use.
        gpu_layers: Layers to put on a GPU, where llama.cpp was built for one. -1 is all.

    Example:
        >>> llm = LLM("HuggingFaceTB/SmolLM2-135M-Instruct")
        >>> llm.weigh(Prompt("It is raining. What do you take?", reply="I take"), ["an umbrella", "a fan"])
    """

    def __init__(
        self,
        model: str | os.PathLike[str] | Backend | AnswerSource = DEFAULT_MODEL,
        *,
        cache: str | os.PathLike[str] | bool = True,
        context: int | None = None,
        threads: int | None = None,
        gpu_layers: int = -1,
    ) -> None:
        if not isinstance(model, AnswerSource):
            cache = cache_home() / "answers.sqlite" if cache is True else cache
            cache_file = Path(cache).expanduser().absolute() if cache else None
            model = LocalSource(model, cache_file, context, threads, gpu_layers)
        self._source = model
        self._siblings: dict[str, LLM] = {}

    def sibling(self, name: str) -> "LLM":
        """Return another model that uses the same cache. A run gets every further model this way."""
        if name == self._source.name:
            return self
        if name not in self._siblings:
            self._siblings[name] = LLM(self._source.sibling(name))
        return self._siblings[name]

    def identity(self) -> Mapping[str, str]:
        """Return the model's name and fingerprint, after fetching it if needed and checking the cache."""
        return self._source.identity()

    @property
    def cache_file(self) -> Path | None:
        """Where answers are stored, if anywhere."""
        return self._source.cache_file

    @property
    def tokens_decoded(self) -> int:
        """Tokens that have gone through the model since this object was made."""
        return self._source.tokens_decoded()

    def weigh(self, prompt: Prompt, options: Options) -> Distribution:
        """Return the probability of each option as the continuation of one prompt's reply."""
        (answer,) = self.answer([Choice.of(prompt, options)])
        assert isinstance(answer, Distribution)
        return answer

    def answer(
        self, questions: Sequence[Question], ledger: Ledger | None = None, on_batch: OnBatch = None
    ) -> list[Answer]:
        """Answer a round of questions, in order.

        Args:
            questions: May repeat; equal ones are evaluated once.
            ledger: Where to record the answers and their cost.
            on_batch: Called with the requests done and in all, as the model works through the misses.
        """
        ledger, counts = ledger or Ledger(), Counter(questions)
        answers = self._source.answer(list(counts), ledger, on_batch)
        ledger.record(counts, answers)
        return [answers[question] for question in questions]

    def forecast(self, questions: Sequence[Question]) -> Forecast:
        """Count what `answer` would evaluate. Weights load only to tokenize what is not cached."""
        return self._source.forecast(questions)

    def vectors(self, embedder: str, texts: Sequence[str]) -> list[bytes]:
        """Return an embedder's rounded vectors, which a run records and a sweep shares like answers."""
        return exact_vectors(answer_source(self), embedder, texts)

    def close(self) -> None:
        """Free the weights. They load again on the next miss."""
        self._source.close()
        for sibling in self._siblings.values():
            sibling.close()

    def __deepcopy__(self, memo: object) -> Self:
        return self  # a copy of a model shares the weights and the cache

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()


def answer_source(llm: LLM | None) -> AnswerSource | None:
    """Return a model's source. Rules have none, and nor has a subclass that does all the answering itself."""
    return getattr(llm, "_source", None)


class LocalSource(AnswerSource):
    """Looks in memory, then on disk, and has a backend evaluate the rest. The arguments are `LLM`'s."""

    def __init__(
        self,
        model: object,
        cache_file: Path | None,
        context: int | None,
        threads: int | None,
        gpu_layers: int,
    ) -> None:
        self.name = os.fspath(model) if isinstance(model, str | os.PathLike) else None
        self.cache_file, self._threads, self._gpu_layers = cache_file, threads, gpu_layers
        if isinstance(model, str) and "://" in model:
            from .server import ServerBackend  # it loads httpx

            model = ServerBackend(model)
        elif isinstance(model, str | os.PathLike):
            model = LocalBackend(os.fspath(model), context=context, threads=threads, gpu_layers=gpu_layers)
        elif not isinstance(model, Backend):
            raise InputError(f"The LLM must be a name, a path or an llmabm.LLM, not {model!r}.")
        self.backend: Backend = model
        self._store = AnswerStore(cache_file, lambda: self.backend.identity())

    def answer(
        self, questions: list[Question], ledger: Ledger, on_batch: OnBatch
    ) -> Mapping[Question, Answer]:
        """Store each batch before the next is evaluated."""
        self._store.begin_round()
        if missing := self._store.look_up(questions):
            started, decoded = time.perf_counter(), self.tokens_decoded()
            requests, done, report = self._store.requests(missing), 0, on_batch or (lambda done, total: None)
            unusable = self._unusable()
            try:
                report(done, len(requests))
                for batch in evaluate(self.backend, requests):
                    self._store.save(batch)
                    report(done := done + len(batch), len(requests))
            finally:
                ledger.tokens_decoded += self.tokens_decoded() - decoded
                ledger.llm_seconds += time.perf_counter() - started
                ledger.unusable += self._unusable() - unusable
            ledger.evaluated += len(missing)
            self._store.look_up(missing)
        return self._store.answers

    def stored(self, questions: Sequence[Question]) -> dict[Question, Answer]:
        """Return the answers that need no evaluation."""
        self._store.look_up(questions)
        return {each: self._store.answers[each] for each in questions if each in self._store.answers}

    def identity(self) -> Mapping[str, str]:
        """Check the cache first, because the backend may download gigabytes."""
        if self._store.cache:
            self._store.cache.check()
        return self.backend.identity()

    def forecast(self, questions: Sequence[Question]) -> Forecast:
        """Only weights in this process can count tokens."""
        self.identity()
        missing = self._store.look_up(distinct := dict.fromkeys(questions))
        if not missing or not isinstance(self.backend, LocalBackend):
            return Forecast(len(distinct), len(missing), None if missing else 0)
        requests = self._store.requests(missing)
        choices = [(each.prompt, each.texts) for each in requests if isinstance(each, Choice)]
        writings = [each for each in requests if isinstance(each, Writing)]
        return Forecast(len(distinct), len(missing), self.backend.count_tokens(choices, writings))

    def sibling(self, name: str) -> AnswerSource:
        """Share the cache and the hardware settings."""
        return LocalSource(name, self.cache_file, None, self._threads, self._gpu_layers)

    def tokens_decoded(self) -> int:
        """Ask the backend."""
        return self.backend.tokens_decoded

    def close(self) -> None:
        """Free the backend's weights."""
        self.backend.close()

    def _unusable(self) -> Counter[str]:
        """Only a server can refuse to answer."""
        return Counter(getattr(self.backend, "unusable", ()))
