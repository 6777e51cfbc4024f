"""The language model as a run in a sweep sees it: every answer comes from the hub."""

import threading
import time
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import replace
from functools import cache
from typing import Any

from ...errors import LLMABMError
from ...llm.answers import Answer
from ...llm.backend import Backend
from ...llm.ledger import Ledger
from ...llm.local import LocalBackend
from ...llm.questions import Choice, Question, Writing
from ...llm.scheduler import LLM
from .hub import Desk, Evaluated, Route

#: Calls a method of the hub, wherever that is, for one run.
type Call = Callable[..., Any]

_MEMORY_LIMIT = 100_000


class Memory:
    """The answers that one process has had from the hub, kept from run to run."""

    def __init__(self) -> None:
        self._known: dict[tuple[Route, Question], Answer] = {}
        self._vectors: dict[tuple[str, str], bytes] = {}

    def answers(self, call: Call, route: Route, questions: Sequence[Question]) -> dict[Question, Answer]:
        """Return the answer to each question."""
        found = {q: answer for q in questions if (answer := self._known.get((route, q))) is not None}
        # Facts can hold whole agents, and do not affect the answer.
        if new := [replace(q, prompt=replace(q.prompt, facts={})) for q in questions if q not in found]:
            if len(self._known) > _MEMORY_LIMIT:
                self._known.clear()
            for question, answer in zip(new, self._fetch(call, route, new), strict=True):
                found[question] = self._known[route, question] = answer
        return found

    def vectors(self, call: Call, route: Route, embedder: str, texts: Sequence[str]) -> list[bytes]:
        """Return each text's vector. The hub embeds them all, so that no worker's processor has a say."""
        found = {text: vector for text in texts if (vector := self._vectors.get((embedder, text)))}
        if new := [text for text in texts if text not in found]:
            if len(self._vectors) > _MEMORY_LIMIT:
                self._vectors.clear()
            for text, vector in zip(new, call("vectors", route, embedder, new), strict=True):
                found[text] = self._vectors[embedder, text] = vector
        return [found[text] for text in texts]

    def _fetch(self, call: Call, route: Route, questions: list[Question]) -> list[Answer]:
        answers: list[Answer] = call("answer", route, questions)
        return answers


class Evaluator(Memory):
    """The memory of a process on a cluster, which also loads weights and evaluates its share of questions.

    Args:
        named: The language models that were given by name, and so can be loaded here.
        threads: How many CPU threads the weights may use.
    """

    def __init__(self, named: Collection[str], threads: int) -> None:
        super().__init__()
        self._named, self._threads = named, threads
        self._backends: dict[Route, Backend | None] = {}
        self._lock = threading.Lock()

    def _fetch(self, call: Call, route: Route, questions: list[Question]) -> list[Answer]:
        # A server is asked from one place, so that its key stays there and its concurrency stays bounded.
        if route[0] in self._named and "://" not in route[-1]:
            while self._backends.get(route, True):
                answers: list[Answer] | None = call("look_up", route, questions)
                if answers is not None:
                    return answers
                while self._work(call, route):
                    pass
        return super()._fetch(call, route, questions)

    def _work(self, call: Call, route: Route) -> bool:
        """Evaluate one batch, or wait a moment for others. Return whether there may be more to do."""
        with self._lock:
            if route not in self._backends:
                self._backends[route] = self._open(call, route)
            if (backend := self._backends[route]) is None or (batch := call("borrow")) is None:
                return False
            if batch:
                for other, idle in self._backends.items():
                    if idle and other[0] != route[0]:
                        idle.close()
                started, decoded = time.perf_counter(), backend.tokens_decoded
                done = _evaluated(backend, batch)
                call("deliver", route, done, backend.tokens_decoded - decoded, time.perf_counter() - started)
        if not batch:
            time.sleep(0.2)
        return True

    def _open(self, call: Call, route: Route) -> Backend | None:
        wanted = call("identity", route)["fingerprint"]
        backend = self._load(call("locate", route))
        try:
            if backend.identity()["fingerprint"] == wanted:
                return backend
            reason = "Its weights differ."
        except LLMABMError as error:
            reason = str(error)
        call("no_weights", route, reason)
        return None

    def _load(self, name: str) -> Backend:
        return LocalBackend(name, context=None, threads=self._threads, gpu_layers=-1)


def _evaluated(backend: Backend, batch: Sequence[Question]) -> Evaluated:
    done: Evaluated = {}
    if choices := [question for question in batch if isinstance(question, Choice)]:
        for scored in backend.score([(choice.prompt, choice.texts) for choice in choices]):
            done |= {choices[index]: scores for index, scores in scored}
    if writings := [question for question in batch if isinstance(question, Writing)]:
        for written in backend.generate(writings):
            done |= {writings[index]: text for index, text in written}
    return done


class HubLLM(LLM):
    """An LLM with no weights and no cache of its own. The hub counts what its answers cost."""

    def __init__(self, call: Call, route: Route, memory: Memory) -> None:
        @cache
        def identify() -> Mapping[str, str]:
            return dict(call("identity", route))

        super().__init__(Desk(identify), cache=False)
        self._call, self._route, self._memory = call, route, memory

    def sibling(self, name: str) -> LLM:
        """Return another model, which the hub also answers for."""
        if name == self._route[-1]:
            return self
        return self._siblings.setdefault(name, HubLLM(self._call, (*self._route, name), self._memory))

    def vectors(self, embedder: str, texts: Sequence[str]) -> list[bytes]:
        """Return an embedder's vectors, which also come from the hub."""
        return self._memory.vectors(self._call, self._route, embedder, texts)

    def _look_up_or_evaluate(
        self, questions: list[Question], ledger: Ledger, on_batch: Callable[[int, int], None] | None
    ) -> None:
        self._answers |= self._memory.answers(self._call, self._route, questions)
