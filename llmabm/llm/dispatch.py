"""Decide which model, or the emulator, answers each question of one run."""

from collections.abc import Callable, Mapping, Sequence

from .answers import Answer
from .ledger import Ledger
from .questions import Question
from .scheduler import LLM


class Dispatcher:
    """Stands between one model and its language models."""

    def __init__(self, *, emulate: float | None, small_llm: str | None, llm_for: Mapping[str, str] | None) -> None:
        pass

    def answer(
        self,
        llm: LLM,
        questions: Sequence[Question],
        ledger: Ledger,
        seed: int,
        on_batch: Callable[[int, int], None] | None = None,
    ) -> list[Answer]:
        """Answer a round of questions, in order."""
        return llm.answer(questions, ledger, on_batch)
