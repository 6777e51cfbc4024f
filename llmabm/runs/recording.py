"""A language model whose answers go into a run's journal, and come back from it."""

import logging
import time
from base64 import b64decode, b64encode
from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from ..errors import InputError, LLMError
from ..llm.answers import Answer, Distribution, Written
from ..llm.embedder import DEFAULT_EMBEDDER, exact_vectors
from ..llm.ledger import Ledger
from ..llm.questions import Choice, Question, digest
from ..llm.scheduler import LLM, Forecast
from .entries import Answers, Cost, Identity, Vectors
from .journal import Journal

log = logging.getLogger("llmabm")


class UnknownQuestionError(LLMError):
    """A question is not in the journal, and may not be put to a language model."""


class Recorder:
    """What the language models of one run share.

    Args:
        llm: The real main model, if there is one to ask.
        journal: Where new answers go.

    Attributes:
        live: Whether the run's own new questions may be asked. While it is run again, it should have none.
        allowed: The only further models that may be used, where their names come from someone else.
        active: Whether the run itself is at work.
        hearing: Whether the extension loop is. Its cost goes into the journal, and its answers do not.
    """

    def __init__(self, llm: LLM | None, journal: Journal) -> None:
        self.real, self.journal = llm, journal
        self.live = True
        self.allowed: Collection[str] | None = None
        self.identities: dict[str, dict[str, Any]] = {}
        self.unused: defaultdict[str, dict[str, Answer]] = defaultdict(dict)
        self.vectors: defaultdict[str, dict[str, bytes]] = defaultdict(dict)
        self.active = self.hearing = False
        self.request_cost = Cost()
        self._models: dict[str, RecordedLLM] = {}

    def llm(self, name: str = "") -> "RecordedLLM":
        """Return the stand-in for the main model, or for a further one."""
        if name not in self._models:
            self._models[name] = RecordedLLM(self, name)
        return self._models[name]

    def real_llm(self, name: str) -> LLM:
        """Return the model that a stand-in stands for."""
        if self.real is None:
            raise LLMError("This run was opened with no language model, so it cannot answer new questions.")
        self.check_allowed(name)
        return self.real.sibling(name) if name else self.real

    def check_allowed(self, name: str) -> None:
        """Refuse a further model that only someone else's folder names."""
        if name and self.allowed is not None and name not in self.allowed:
            raise InputError(
                f"This run was made elsewhere, and also uses the model {name!r}. "
                "If you agree to that, give its name with --allow-llm."
            )

    @contextmanager
    def recording(self) -> Iterator[None]:
        """Mark the run's own work. Other questions, such as a trial's, are no part of the journal."""
        before, self.active = self.active, True
        try:
            yield
        finally:
            self.active = before

    def load(self, entry: Answers | Vectors) -> None:
        """Take in answers or vectors from the journal."""
        if isinstance(entry, Vectors):
            self.vectors[entry.embedder] |= {key: b64decode(code) for key, code in entry.vectors.items()}
            return
        self.unused[entry.llm] |= {id: Distribution(scores) for id, scores in entry.log_scores.items()}
        self.unused[entry.llm] |= {id: Written(*text) for id, text in entry.texts.items()}


def real_llm(llm: LLM | None) -> LLM | None:
    """Return the model that a session's stand-in asks, which outlives the session. Any other is itself."""
    return llm.real if isinstance(llm, RecordedLLM) else llm


class RecordedLLM(LLM):
    """Answers from the journal where it can, and otherwise asks the real model and notes its answer."""

    def __init__(self, recorder: Recorder, name: str) -> None:
        self._recorder, self._key = recorder, name
        self._answers = {}

    def sibling(self, name: str) -> LLM:
        """Return the stand-in for a further model."""
        return self._recorder.llm(name)

    def identity(self) -> Mapping[str, str]:
        """Return the identity that the model had when the run first used it."""
        recorder = self._recorder
        if self._key not in recorder.identities:
            identity = dict(recorder.real_llm(self._key).identity())
            if not recorder.active:
                return identity
            if identity.get("scores", "").startswith("estimated"):
                log.warning("The option scores of %s are %s.", identity["name"], identity["scores"])
            recorder.identities[self._key] = identity
            recorder.journal.write(Identity(llm=self._key, identity=identity))
        return recorder.identities[self._key]

    @property
    def real(self) -> LLM | None:
        """The model that this stands for, unless the run was opened without one."""
        return self._recorder.real_llm(self._key) if self._recorder.real else None

    @property
    def cache_file(self) -> Path | None:
        """Where the real model stores answers, if anywhere."""
        return self._recorder.real.cache_file if self._recorder.real else None

    @property
    def tokens_decoded(self) -> int:
        """Tokens that have gone through the real model."""
        return self.real.tokens_decoded if self.real else 0

    @property
    def asks(self) -> bool:
        """Whether the run's new questions go to a real model, as they do not in a replay."""
        return self._recorder.live and self._recorder.real is not None

    def vectors(self, embedder: str, texts: Sequence[str]) -> list[bytes]:
        """Return an embedder's vectors from the journal, or else get them, and note the run's own."""
        recorder, known = self._recorder, self._recorder.vectors[embedder]
        keys, found = [digest(text).hex() for text in texts], {}
        if new := {key: text for key, text in zip(keys, texts, strict=True) if key not in known}:
            if recorder.active and not self.asks:
                raise UnknownQuestionError(f"The run never embedded {next(iter(new.values()))[:400]!r}.")
            if embedder != DEFAULT_EMBEDDER:
                recorder.check_allowed(embedder)
            found = dict(zip(new, exact_vectors(recorder.real, embedder, list(new.values())), strict=True))
            if recorder.active:
                coded = {key: b64encode(vector).decode() for key, vector in found.items()}
                recorder.journal.write(Vectors(embedder=embedder, vectors=coded))
                known |= found
        return [known.get(key) or found[key] for key in keys]

    def forecast(self, questions: Sequence[Question]) -> Forecast:
        """Count what the real model would evaluate."""
        return self._recorder.real_llm(self._key).forecast(questions)

    def close(self) -> None:
        """Free the real model's weights."""
        if self.real:
            self.real.close()

    def answer(
        self,
        questions: Sequence[Question],
        ledger: Ledger | None = None,
        on_batch: Callable[[int, int], None] | None = None,
    ) -> list[Answer]:
        """Answer a round of questions, in order."""
        recorder, known = self._recorder, self._answers
        ledger = ledger or Ledger()
        if not recorder.active and recorder.real:
            ask = self._metered if recorder.hearing else recorder.real_llm(self._key).answer
            return ask(questions, ledger, on_batch)
        counts = Counter(questions)
        if new := [question for question in counts if question not in known and not self._recall(question)]:
            if not (recorder.live and recorder.real):
                words = f"{new[0].prompt.user} {new[0].prompt.reply}".strip()[-400:]
                options = f" with the options {list(new[0].options)}" if isinstance(new[0], Choice) else ""
                raise UnknownQuestionError(f"The run never asked {words!r}{options}.")
            self._ask(new, ledger, on_batch)
        ledger.record(counts, known)
        return [known[question] for question in questions]

    def _recall(self, question: Question) -> bool:
        answer = self._recorder.unused[self._key].pop(question.id, None)
        options = tuple(answer) if isinstance(answer, Distribution) else None
        if answer is None or options != getattr(question, "options", None):
            return False
        self._answers[question] = answer
        return True

    def _ask(
        self, questions: list[Question], ledger: Ledger, on_batch: Callable[[int, int], None] | None
    ) -> None:
        self.identity()
        work = Ledger()
        answers = dict(zip(questions, self._metered(questions, work, on_batch), strict=True))
        ledger.tokens_decoded += work.tokens_decoded
        ledger.llm_seconds += work.llm_seconds
        ledger.evaluated += work.evaluated
        scores = {q.id: a.log_scores for q, a in answers.items() if isinstance(a, Distribution)}
        texts = {q.id: (a.text, a.cut) for q, a in answers.items() if isinstance(a, Written)}
        self._recorder.journal.write(Answers(llm=self._key, log_scores=scores, texts=texts))
        self._answers |= answers

    def _metered(
        self, questions: Sequence[Question], ledger: Ledger, on_batch: Callable[[int, int], None] | None
    ) -> list[Answer]:
        """A round can take an hour, so its cost is noted after each batch, to outlive a kill."""
        recorder, noted = self._recorder, Cost()
        real, started = recorder.real_llm(self._key), time.perf_counter()
        decoded, evaluated = real.tokens_decoded, ledger.evaluated

        def note(done: int) -> None:
            more = Cost(
                tokens_decoded=real.tokens_decoded - decoded - noted.tokens_decoded,
                llm_seconds=round(time.perf_counter() - started - noted.llm_seconds, 4),
                evaluated=done - noted.evaluated,
                for_requests=not recorder.active,
            )
            if more.tokens_decoded or more.evaluated:
                noted.add(more)
                recorder.journal.write(more)
                if more.for_requests:
                    recorder.request_cost.add(more)

        def after_batch(done: int, total: int) -> None:
            note(done)
            if on_batch:
                on_batch(done, total)

        answers = real.answer(questions, ledger, after_batch)
        note(ledger.evaluated - evaluated)
        return answers
