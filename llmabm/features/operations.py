"""What each operator of an expression does: for one agent, and for whole columns.

Both give the same values and fail in the same cases. So `and`, `or` and `if` on columns work out their
second part only for the rows that reach it, and `x > 0 and 1 / x > 2` is no error.
"""

import math
import operator
from collections.abc import Callable, Collection, Iterable, Sequence
from functools import reduce
from typing import Any, Protocol, Self

import numpy as np
from numpy.typing import NDArray

type Reader = Callable[[Any], Any]
#: Turns the failure of a function of some text into the feature's own error.
type Guard = Callable[[Reader, str], Reader]


class Rows(Protocol):
    """Some agents, as rows of columns. A fact that is the same for all of them may be one plain value."""

    def __len__(self) -> int: ...

    def __getitem__(self, which: NDArray[Any]) -> Self: ...

    @property
    def ids(self) -> NDArray[np.int64]:
        """Their `unique_id`s."""

    def fact(self, name: str) -> Any:
        """Return one of the model's facts."""

    def owners(self, scope: str) -> NDArray[Any]:
        """Return a number for each one's household, place or the like."""

    def read(self, scope: str, name: str) -> NDArray[np.float64]:
        """Return a variable, with NaN where it has no value yet."""

    def write(self, scope: str, name: str, values: Any) -> None:
        """Set a variable. No two of the rows may share its owner."""

    def draw(self, purpose: str) -> NDArray[np.float64]:
        """Return a repeatable number in [0, 1) for each."""

    def one_by_one(self) -> Iterable[Any]:
        """Return them as the objects that facts and handlers take."""

    # In format 2 the rows may also be households, places, areas or the town.

    def link(self, name: str) -> Self:
        """Return the other agent, the place or the area that each is linked to. "" is themselves."""

    def of_kind(self, kind: str | None) -> NDArray[np.bool_]:
        """Tell which agents are of a new kind, or with None which are of none."""

    def any_fact(self, name: str) -> Any:
        """Return one of the model's facts, whether or not it is in a column."""

    def built_in(self, name: str) -> Any:
        """Return one of the engine's own facts."""

    def total(self, how: str, over: str, key: str, read: Reader, every_kind: bool) -> Any:
        """Return for each the "count", "sum" or "mean" of a value over a relation. `key` names the value."""

    def measure(self, name: str, read: Reader) -> Any:
        """Return a value of the whole town."""

    def during(self, shock: str) -> bool:
        """Tell whether a shock holds."""

    def add(self, scope: str, name: str, amounts: Any, low: float, high: float) -> None:
        """Add to a variable, within its bounds. Rows may share its owner."""


class Operations:
    """Joins functions of one agent into larger ones."""

    def truth(self, value: Any) -> Any:
        """Say whether a value counts as true."""
        return bool(value)

    def number(self, value: Any) -> Any:
        """Return a value as a float, and refuse text and NaN."""
        if math.isnan(value := value + 0.0):
            raise ArithmeticError("the result is not a number")
        return float(value)

    def negation(self, a: Reader) -> Reader:
        """`not a`."""
        return lambda agent: not a(agent)

    def arithmetic(self, apply: Callable[[Any, Any], Any], a: Reader, b: Reader) -> Reader:
        """`a + b` and the like. Adding 0.0 makes an error of text, which `*` would repeat."""
        return lambda agent: apply(a(agent) + 0.0, b(agent) + 0.0)

    def both(self, a: Reader, b: Reader) -> Reader:
        """`a and b`."""
        return lambda agent: bool(a(agent) and b(agent))

    def either(self, a: Reader, b: Reader) -> Reader:
        """`a or b`."""
        return lambda agent: bool(a(agent) or b(agent))

    def membership(self, a: Reader, members: Collection[Any]) -> Reader:
        """`a in [...]`."""
        return lambda agent: a(agent) in members

    def choice(self, holds: Reader, a: Reader, b: Reader) -> Reader:
        """`a if holds else b`."""
        return lambda agent: a(agent) if holds(agent) else b(agent)

    def extreme(self, pick: Callable[[Iterable[Any]], Any], parts: Sequence[Reader]) -> Reader:
        """`min(...)` or `max(...)`."""
        return lambda agent: pick(each(agent) for each in parts)


class _ColumnOperations(Operations):
    def truth(self, value: Any) -> Any:
        return value.astype(bool, copy=False) if isinstance(value, np.ndarray) else np.bool_(bool(value))

    def number(self, value: Any) -> Any:
        if np.isnan(value := np.asarray(value + 0.0, float)).any():
            raise ArithmeticError("the result is not a number")
        return value

    def negation(self, a: Reader) -> Reader:
        return lambda rows: ~self.truth(a(rows))

    def arithmetic(self, apply: Callable[[Any, Any], Any], a: Reader, b: Reader) -> Reader:
        def work_out(rows: Rows) -> Any:
            left, right = a(rows) + 0.0, b(rows) + 0.0
            if apply in (operator.truediv, operator.mod) and not np.all(right):
                raise ZeroDivisionError("float division by zero")
            with np.errstate(all="ignore"):  # Python's floats overflow in silence too
                return apply(left, right)

        return work_out

    def both(self, a: Reader, b: Reader) -> Reader:
        return self.choice(a, lambda rows: self.truth(b(rows)), lambda rows: np.False_)

    def either(self, a: Reader, b: Reader) -> Reader:
        return self.choice(a, lambda rows: np.True_, lambda rows: self.truth(b(rows)))

    def membership(self, a: Reader, members: Collection[Any]) -> Reader:
        def among(rows: Rows) -> Any:
            values = a(rows)
            return reduce(operator.or_, (values == member for member in members), np.False_)

        return among

    def choice(self, holds: Reader, a: Reader, b: Reader) -> Reader:
        def choose(rows: Rows) -> Any:
            mask = self.truth(holds(rows))
            if (everyone := mask.all()) or not mask.any():
                return a(rows) if everyone else b(rows)
            these, those = _array(a(rows[mask])), _array(b(rows[~mask]))
            values = np.empty(len(rows), np.result_type(these, those))
            values[mask], values[~mask] = these, those
            return values

        return choose

    def extreme(self, pick: Callable[[Iterable[Any]], Any], parts: Sequence[Reader]) -> Reader:
        beats = operator.lt if pick is min else operator.gt

        def find(rows: Rows) -> Any:
            values = (_array(each(rows)) for each in parts)
            return reduce(lambda best, other: np.where(beats(other, best), other, best), values)

        return find


def _array(value: Any) -> NDArray[Any]:
    return np.asarray(value, object if isinstance(value, str) else None)


ON_ONE, ON_COLUMNS = Operations(), _ColumnOperations()
