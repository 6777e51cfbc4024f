"""Text with values in it. They are banded, so that few distinct questions come of it."""

import re
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..errors import InputError, suggest
from .changes import number
from .operations import Guard, Rows
from .scopes import Scope

MOST_TEXTS = 50

_PLACEHOLDER = re.compile(r"\{([^{}]*)\}")
_ROUND = np.array([0, *(step * 10.0**power for power in range(-2, 13) for step in (1, 2, 5))])

type Filler = Callable[[Rows], tuple[list[str], NDArray[np.intp]]]


def placeholders(text: str) -> list[str]:
    """List the names in braces."""
    return [name.strip() for name in _PLACEHOLDER.findall(text)]


def filler(text: str, scope: Scope, guard: Guard, bands: Mapping[str, Sequence[float]]) -> Filler:
    """Return a function from rows to the distinct texts, and to which of them each row is told."""
    words, names = _PLACEHOLDER.split(text)[::2], placeholders(text)
    for name in bands.keys() - set(names):
        raise InputError(f"there are bands for {name!r}, which {text!r} lacks. {suggest(name, names)}")
    readers = [number(scope, guard, name) for name in names]

    def banded(name: str, values: Any) -> Any:
        if edges := sorted(bands.get(name, ())):
            return np.take(edges, np.maximum(np.searchsorted(edges, values, side="right") - 1, 0))
        if name in scope.names.parameters:
            return values
        return np.sign(values) * _ROUND[np.searchsorted((_ROUND[1:] + _ROUND[:-1]) / 2, np.abs(values))]

    def fill(rows: Rows) -> tuple[list[str], NDArray[np.intp]]:
        which, found = np.zeros(len(rows), np.intp), [words[0]]
        for name, read, after in zip(names, readers, words[1:], strict=True):
            values, codes = np.unique(
                np.broadcast_to(banded(name, read(rows)), len(rows)), return_inverse=True
            )
            pairs, which = np.unique(which * len(values) + codes, return_inverse=True)
            if len(pairs) > MOST_TEXTS:
                raise ArithmeticError(f"it comes out in over {MOST_TEXTS} ways. Give its values wider bands")
            found = [
                f"{found[a]}{values[b] + 0:,.12g}{after}" for a, b in (divmod(n, len(values)) for n in pairs)
            ]
        return found, which

    return guard(fill, text)
