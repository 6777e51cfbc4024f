"""The questions that one run asked, their answers, and what they cost."""

from collections import Counter
from dataclasses import dataclass, field

from .answers import Answer
from .questions import Question


@dataclass
class Ledger:
    """Kept per model, because several models can share one LLM.

    Attributes:
        answers: Each distinct question's answer, before offsets and temperature.
        times_asked: How often each was asked.
        evaluated: Questions that reached the language model. The rest were cache hits.
        invalid: Filled schemas that failed validation.
        cut: Texts that reached their token limit.
    """

    answers: dict[Question, Answer] = field(default_factory=dict)
    times_asked: Counter[Question] = field(default_factory=Counter)
    decisions: int = 0
    evaluated: int = 0
    tokens_decoded: int = 0
    llm_seconds: float = 0.0
    invalid: int = 0
    cut: int = 0

    @property
    def stats(self) -> dict[str, float]:
        """The totals, as in a run's `run.json`."""
        return {
            "decisions": self.decisions,
            "distinct_questions": len(self.answers),
            "cache_hits": self.decisions - self.evaluated,
            "emulated": 0,
            "tokens_decoded": self.tokens_decoded,
            "llm_seconds": round(self.llm_seconds, 3),
            "invalid_answers": self.invalid,
            "texts_cut": self.cut,
        }
