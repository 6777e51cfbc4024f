"""Write one text a token at a time, from its own seed."""

from typing import TYPE_CHECKING

import numpy as np

from ..errors import LLMError
from .answers import Written
from .prefix_store import Logits
from .questions import Writing

if TYPE_CHECKING:
    from .llama import Grammar, Weights


class Writer:
    """Samples by adding Gumbel noise and taking the best token that is allowed.

    That is an exact draw from the allowed tokens, and the grammar rarely has to check more than a few.
    """

    def __init__(self, request: Writing, weights: "Weights", grammar: "Grammar | None") -> None:
        self._request, self._weights, self._grammar = request, weights, grammar
        self._random = np.random.default_rng(request.seed)
        self._banned = list(weights.control - weights.endings)
        self._bytes = b""
        self._count = 0
        self._cut = False

    def pick(self, logits: Logits) -> int | None:
        """Return the next token to decode, or None when the text has ended."""
        scores = logits.astype(np.float64)
        if self._request.temperature:
            scores += self._request.temperature * self._random.gumbel(size=len(scores))
        scores[self._banned] = -np.inf
        token = self._best_allowed(scores)
        if token in self._weights.endings:
            return None
        self._bytes += self._weights.piece(token)
        self._count += 1
        text = self._bytes.lstrip()
        if stops := [at for stop in self._request.stop if (at := text.find(stop.encode())) >= 0]:
            self._bytes = text[: min(stops)]
            return None
        self._cut = self._count >= self._request.max_tokens
        return None if self._cut else token

    def result(self) -> Written:
        """Return the text, without any half character left by the token limit."""
        return Written(self._bytes.decode(errors="ignore").strip(), self._cut)

    def _best_allowed(self, scores: np.ndarray) -> int:
        if self._grammar is None:
            return int(scores.argmax())
        likeliest = np.argpartition(scores, -min(64, len(scores)))[-64:]
        for candidates in (likeliest, np.arange(len(scores))):
            allowed = self._grammar.allowed(candidates[np.isfinite(scores[candidates])])
            if len(allowed):
                token = int(allowed[scores[allowed].argmax()])
                self._grammar.accept(token)
                return token
        raise LLMError("No token of this model can continue the text under the schema.")
