"""What a rule or an action of format 2 does to many rows: its condition, chance, effects and transfers."""

import ast
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from enum import IntEnum
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..errors import InputError
from .expressions import parsed
from .format import OUTSIDE, Transfer, Variable
from .operations import ON_COLUMNS, Guard, Reader, Rows
from .scopes import Scope, mentioned, reader_of
from .waves import waves_by


class Outcome(IntEnum):
    """What became of an attempt. After the first two, the agent has not set out."""

    DONE = 0
    FAILED = 1
    UNAVAILABLE = 2
    CANNOT_PAY = 3
    FULL = 4
    NO_PARTNER = 5
    DECLINED = 6
    UNREACHABLE = 7
    NO_TRANSPORT = 8


OUTCOMES = [each.name.lower() for each in Outcome]


class _Target(NamedTuple):
    link: str
    name: str
    variable: Variable

    def owners(self, rows: Rows) -> NDArray[Any]:
        return rows.link(self.link).owners(self.variable.of)

    def read(self, rows: Rows) -> Any:
        return reader_of(self.name, self.variable)(rows.link(self.link))

    def write(self, rows: Rows, values: Any) -> None:
        variable = self.variable
        rows.link(self.link).write(variable.of, self.name, np.clip(values, variable.min, variable.max))

    def add(self, rows: Rows, amounts: Any, *, capped: bool = True) -> None:
        variable, linked = self.variable, rows.link(self.link)
        linked.write(variable.of, self.name, self.read(rows))  # in case it has no value yet
        linked.add(variable.of, self.name, amounts, variable.min, variable.max if capped else np.inf)


class Change:
    """One rule, action or amendment. Rows that share something which it sets take it one after another.

    Args:
        scope: What its expressions can read.
        guard: Turns the failure of a function of some text into the feature's own error.
        when: Conditions that must still hold when each row's turn comes.
    """

    def __init__(
        self,
        scope: Scope,
        guard: Guard,
        name: str,
        *,
        when: Sequence[str] = (),
        chance: str = "1",
        effects: Mapping[str, str],
        otherwise: Mapping[str, str] | None = None,
        transfers: Sequence[Transfer] = (),
    ) -> None:
        self._scope, self._guard, self._name = scope, guard, name
        self.holds = all_of([condition(scope, guard, text) for text in when])
        self._chance = None if chance == "1" else number(scope, guard, chance)
        ends = [end for each in transfers for end in (each.source, each.to) if end != OUTSIDE]
        texts = [
            *when,
            chance,
            *effects.values(),
            *(otherwise or {}).values(),
            *(t.amount for t in transfers),
        ]
        self._mentions = Counter(name for text in (*texts, *ends) for name in mentioned(text))
        self._mentions.update(path.partition(".")[0] for path in effects if "." in path)
        self._in_turn: list[_Target] = []
        self._set = {path.rpartition(".")[2] for path in effects}
        self._effects, self._otherwise = self._compiled(effects), self._compiled(otherwise or {})
        self._amounts = [number(scope, guard, each.amount) for each in transfers]
        self._ends: list[tuple[_Target, int, int]] = []
        for at, each in enumerate(transfers):
            if each.source == each.to:
                raise InputError(f"a transfer goes from {each.to!r} to itself.")
            for end, sign in ((each.source, -1), (each.to, 1)):
                if end != OUTSIDE:
                    self._add_end(_Target(*scope.locate(end)), at, sign)

    def mentions_any(self, *names: str) -> bool:
        """Tell whether it reads or sets any of some names, or anything that belongs to a place."""
        variables = self._scope.names.variables
        return any(n in names or (n in variables and variables[n].of == "place") for n in self._mentions)

    def is_possible(self, rows: Rows) -> NDArray[np.bool_]:
        """Tell for which rows its conditions hold, and its transfers could be made."""
        fine = np.array(self.holds(rows))
        if self._amounts and fine.any():
            fine[fine] = _affordable(rows[fine], self._ends, self._amounts_of(rows[fine]))
        return fine

    def lucky(self, rows: Rows) -> NDArray[np.bool_]:
        """Draw its chance for each row."""
        if self._chance is None:
            return np.ones(len(rows), bool)
        chance = np.broadcast_to(self._chance(rows), len(rows))
        lucky = chance > 0
        lucky[lucky] = rows[lucky].draw(f"chance {self._name}") < chance[lucky]
        return lucky

    def make(self, rows: Rows, *, is_settled: bool = False, repeats: bool = False) -> NDArray[np.int8]:
        """Return each row's outcome. `is_settled` says that the condition held and the chance was drawn."""
        outcomes = np.full(len(rows), Outcome.UNAVAILABLE, np.int8)
        is_shared = repeats or "other" in self._scope.links
        keys = _keys(
            rows, [t for t in self._in_turn if is_shared or t.link or t.variable.of != self._scope.subject]
        )
        for at in waves_by(len(rows), keys):
            wave = rows[at] if keys else rows
            if (keys or not is_settled) and not (holds := self.holds(wave)).all():
                at, wave = at[holds], wave[holds]
            if len(at):
                outcomes[at] = self._make_once(wave, is_settled)
        return outcomes

    @staticmethod
    def make_together(changes: Sequence["Change"], rows: Rows) -> NDArray[np.int8]:
        """Make each change in turn, for the rows for which all hold and all can be paid for."""
        outcomes = np.full(len(rows), Outcome.UNAVAILABLE, np.int8)
        holds, ends, before = all_of([each.holds for each in changes]), [], 0
        for each in changes:
            ends += [(target, before + at, sign) for target, at, sign in each._ends]
            before += len(each._amounts)
        for wave in waves_by(len(rows), _keys(rows, [t for each in changes for t in each._in_turn])):
            if not len(wave) or not len(at := wave[holds(rows[wave])]):
                continue
            outcomes[at] = Outcome.DONE
            if amounts := [amount for each in changes for amount in each._amounts_of(rows[at])]:
                outcomes[at[~_affordable(rows[at], ends, amounts)]] = Outcome.CANNOT_PAY
            for each in changes:
                if len(at := at[outcomes[at] == Outcome.DONE]):
                    outcomes[at] = each._make_once(rows[at], is_settled=False)
        return outcomes

    def _make_once(self, rows: Rows, is_settled: bool) -> NDArray[np.int8]:
        outcomes = np.full(len(rows), Outcome.DONE, np.int8)
        if not is_settled:
            outcomes[~self.lucky(rows)] = Outcome.FAILED
        if amounts := self._amounts_of(rows):
            outcomes[~_affordable(rows, self._ends, amounts)] = Outcome.CANNOT_PAY
        done = outcomes == Outcome.DONE
        succeeding, failing = rows if done.all() else rows[done], rows[outcomes == Outcome.FAILED]
        parts = [(succeeding, self._effects), (failing, self._otherwise)]
        writes = [
            (write, some, np.array(read(some)))
            for some, effects in parts
            if len(some)
            for write, read in effects
        ]
        for write, some, values in writes:
            write(some, values)
        # What is received comes first, since it may be what pays for the rest.
        for target, at, sign in sorted(self._ends, key=lambda end: -end[2]) if len(succeeding) else ():
            target.add(succeeding, sign * amounts[at][done], capped=False)
        return outcomes

    def _amounts_of(self, rows: Rows) -> list[Any]:
        return [np.array(np.broadcast_to(read(rows), len(rows))) for read in self._amounts]

    def _compiled(self, effects: Mapping[str, str]) -> list[tuple[Callable[[Rows, Any], None], Reader]]:
        compiled: list[tuple[Callable[[Rows, Any], None], Reader]] = []
        for path, text in effects.items():
            target = _Target(*self._scope.locate(path))
            if target.variable.conserved:
                raise InputError(f"{target.name} is conserved, so only a transfer can change it.")
            if (step := _step_of(path, text)) and self._is_only_added_to(target):
                compiled.append((target.add, number(self._scope, self._guard, step)))
            else:
                compiled.append((target.write, number(self._scope, self._guard, text)))
                self._in_turn.append(target)
        return compiled

    def _add_end(self, target: _Target, at: int, sign: int) -> None:
        if target.name in self._set:
            raise InputError(f"{target.name} is in both a transfer and an effect. Use one of them.")
        self._ends.append((target, at, sign))
        if sign < 0 or target.variable.max < Variable().max or not self._is_only_added_to(target):
            self._in_turn.append(target)

    def _is_only_added_to(self, target: _Target) -> bool:
        """Everyone can add to a counter at once, if nothing here reads it."""
        return self._mentions[target.name] == 1 and self._mentions.keys().isdisjoint(
            self._scope.names.measures
        )


def condition(scope: Scope, guard: Guard, text: str) -> Reader:
    """Compile a text to a function that gives each row a truth value."""
    holds = guard(scope.compile(text), text)
    return lambda rows: np.broadcast_to(len(rows) > 0 and ON_COLUMNS.truth(holds(rows)), len(rows))


def number(scope: Scope, guard: Guard, text: str) -> Reader:
    """Compile a text to a function that gives a number, or one for each row."""
    read = scope.compile(text)

    def work_out(rows: Rows) -> Any:
        try:
            return ON_COLUMNS.number(read(rows))
        except TypeError as error:
            raise TypeError("it has text or a missing value where a number is needed") from error

    return guard(work_out, text)


def all_of(conditions: Sequence[Reader]) -> Reader:
    """Join conditions. Each is worked out only for the rows that pass those before it."""

    def holds(rows: Rows) -> NDArray[np.bool_]:
        found = np.ones(len(rows), bool)
        for each in conditions:
            found[found] = each(rows if found.all() else rows[found])
        return found

    return conditions[0] if len(conditions) == 1 else holds


def _keys(rows: Rows, targets: Sequence[_Target]) -> list[tuple[str, NDArray[Any]]]:
    distinct = {(each.link, each.variable.of): each for each in targets}
    return [(each.variable.of, each.owners(rows)) for each in distinct.values()]


def _affordable(
    rows: Rows, ends: Sequence[tuple[_Target, int, int]], amounts: list[Any]
) -> NDArray[np.bool_]:
    """All of the transfers are made, or none. Two ends may be one variable of one household."""
    fine = np.all([(amount >= 0) & (amount < np.inf) for amount in amounts], axis=0)
    owners = [target.owners(rows) for target, _, _ in ends]
    for (target, _, sign), own in zip(ends, owners, strict=True):
        after = target.read(rows) + sum(
            np.where(fine & (theirs == own), way * amounts[at], 0)
            for (other, at, way), theirs in zip(ends, owners, strict=True)
            if other.name == target.name
        )
        fine &= after >= max(target.variable.min, 0) if sign < 0 else after <= target.variable.max
    return np.asarray(fine)


def _step_of(path: str, text: str) -> str | None:
    """Return what an effect of the form `x + step` or `x - step` adds."""
    match parsed(text):
        case ast.BinOp(left=left, op=ast.Add() | ast.Sub() as op, right=step) if ast.unparse(left) == path:
            return ast.unparse(step if isinstance(op, ast.Add) else ast.UnaryOp(ast.USub(), step))
    return None
