"""The features in force in one model, ready to run."""

import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, NamedTuple, Protocol

from ..errors import InputError, suggest
from .expressions import Reader, compile_expression
from .features import Action, Feature, Variable


class Actor(Protocol):
    """What a rulebook needs of an agent, beyond its model's facts and scopes."""

    def draw(self, purpose: str) -> float:
        """Return a repeatable number in [0, 1)."""


class _Compiled(NamedTuple):
    action: Action
    when: Reader
    chance: Reader
    effects: Callable[[Actor], None]
    otherwise: Callable[[Actor], None]


class Rulebook:
    """Offers actions, applies effects, and runs rules.

    Args:
        facts: For each name that expressions may read, a function of the agent.
        scopes: For each thing that can have variables, a function from the agent to their dict.
        occasions: The questions that actions and sentences can belong to.
    """

    def __init__(
        self, facts: Mapping[str, Reader], scopes: Mapping[str, Reader], occasions: Sequence[str]
    ) -> None:
        self.in_force: list[Feature] = []
        self._names, self._scopes = dict(facts), scopes
        self._occasions = occasions
        self._variables: dict[str, Variable] = {}
        self._actions: dict[str, _Compiled] = {}
        self._rules: list[tuple[str, Reader, Callable[[Actor], None]]] = []
        self._tells: list[tuple[str, Reader, str]] = []

    @property
    def actions(self) -> dict[str, Action]:
        """Every action, by name."""
        return {name: compiled.action for name, compiled in self._actions.items()}

    def add(self, feature: Feature, agents: Iterable[Actor]) -> None:
        """Put a feature in force, and give `agents` its starting state. If it is wrong, nothing changes."""
        names, variables, actions = dict(self._names), self._variables | feature.state, dict(self._actions)
        try:
            for occasion in {part.occasion for part in feature.action} | {
                tell.occasion for tell in feature.tell
            }:
                if occasion not in self._occasions:
                    raise InputError(
                        f"there is no occasion {occasion!r}. {suggest(occasion, self._occasions)}"
                    )
            for name, variable in feature.state.items():
                if name in names:
                    raise InputError(f"the name {name!r} is taken.")
                if variable.of not in self._scopes:
                    raise InputError(f"{name} is of {variable.of!r}. {suggest(variable.of, self._scopes)}")
                names[name] = self._reader(name, variable)

            def reader(text: str) -> Reader:
                return _guarded(compile_expression(text, names), text, feature)

            def effects(texts: Mapping[str, str]) -> Callable[[Actor], None]:
                for name in texts.keys() - variables.keys():
                    raise InputError(
                        f"an effect sets {name!r}, which is no variable. {suggest(name, variables)}"
                    )
                return self._writer([(name, variables[name], number(text)) for name, text in texts.items()])

            def number(text: str) -> Reader:
                return _guarded(_as_number(compile_expression(text, names)), text, feature)

            for action in feature.action:
                _check_distinct(action, [compiled.action for compiled in actions.values()])
                parts = reader(action.when), number(action.chance), effects(action.effects)
                actions[action.name] = _Compiled(action, *parts, effects(action.otherwise))
            rules = [(rule.every, reader(rule.when), effects(rule.effects)) for rule in feature.rule]
            tells = [(tell.occasion, reader(tell.when), tell.text) for tell in feature.tell]
        except InputError as error:
            raise InputError(f"The feature {feature.name!r}: {error}") from None
        self._names, self._variables, self._actions = names, variables, actions
        self._rules += rules
        self._tells += tells
        self.in_force.append(feature)
        for agent in agents:
            self.start(agent)

    def start(self, agent: Actor) -> None:
        """Give an agent the starting value of each variable that it lacks."""
        for name, variable in self._variables.items():
            if name not in (state := self._scopes[variable.of](agent)):
                low, high = _range(variable)
                state[name] = low if low == high else low + (high - low) * agent.draw(f"start {name}")

    def offered(self, agent: Actor, occasion: str = "activity") -> list[Action]:
        """Return the actions whose conditions hold for an agent."""
        return [c.action for c in self._actions.values() if c.action.occasion == occasion and c.when(agent)]

    def told(self, agent: Actor, occasion: str = "activity") -> str:
        """Return the sentences that apply to an agent."""
        return " ".join([text for of, when, text in self._tells if of == occasion and when(agent)])

    def apply(self, action: Action, agent: Actor) -> bool:
        """Draw an action's chance, apply the effects of success or of failure, and say which it was."""
        compiled = self._actions[action.name]
        if (chance := compiled.chance(agent)) < 1 and agent.draw(f"chance {action.name}") >= chance:
            compiled.otherwise(agent)
            return False
        compiled.effects(agent)
        return True

    def run_rules(self, every: str, agents: Iterable[Actor]) -> None:
        """Apply the rules for "step" or "day" to each agent, in the order they were declared."""
        if rules := [(when, effects) for period, when, effects in self._rules if period == every]:
            for agent in agents:
                for when, effects in rules:
                    if when(agent):
                        effects(agent)

    def _reader(self, name: str, variable: Variable) -> Reader:
        scope, start = self._scopes[variable.of], sum(_range(variable)) / 2
        return lambda agent: scope(agent).get(name, start)

    def _writer(self, targets: list[tuple[str, Variable, Reader]]) -> Callable[[Actor], None]:
        slots = [(self._scopes[v.of], name, v.min, v.max) for name, v, _ in targets]
        readers = [reader for _, _, reader in targets]

        def write(agent: Actor) -> None:
            for (scope, name, low, high), value in zip(slots, [read(agent) for read in readers], strict=True):
                scope(agent)[name] = min(high, max(low, value))

        return write


def _range(variable: Variable) -> tuple[float, float]:
    return variable.start if isinstance(variable.start, tuple) else (variable.start, variable.start)


def _as_number(reader: Reader) -> Reader:
    def read(agent: Actor) -> float:
        if math.isnan(value := reader(agent) + 0.0):
            raise ArithmeticError("the result is not a number")
        return float(value)

    return read


def _guarded(reader: Reader, text: str, feature: Feature) -> Reader:
    def read(agent: Actor) -> Any:
        try:
            return reader(agent)
        except (ArithmeticError, TypeError) as error:
            raise InputError(f"The feature {feature.name!r} failed at {text!r}: {error}.") from error

    return read


def _check_distinct(action: Action, others: Iterable[Action]) -> None:
    for other in others:
        if other.name == action.name:
            raise InputError(f"there is already an action called {action.name!r}.")
        if other.occasion == action.occasion and (same := set(other.says) & set(action.says)):
            raise InputError(f"the actions {other.name} and {action.name} both say {same.pop()!r}.")
