"""The format of a feature: state, actions, rules over time, needs, and what agents are told.

Format 2 also has what `additions.py` describes. docs/reference/features.md explains every key.
"""

import re
from pathlib import Path
from typing import Annotated, Literal, Self

from pydantic import BeforeValidator, Field, model_validator

from ..errors import InputError
from ..io.settings import read_settings
from .additions import AgentKind, DeclaredShock, Parameter, PlaceKind
from .fields import Chance, Effects, Expression, Name, Part, Several, Target, Words, listed

#: The occasion that every model has: once a day, each action in it is put as a question of its own.
DAILY = "daily"
#: Where a transfer comes from or goes to, when that is beyond the town.
OUTSIDE = "outside"

_ONLY_IN_FORMAT_2 = {
    *("parameter", "measure", "shock", "place", "agent", "amend", "conserved", "transfer", "bands"),
    *("partner", "instead_of", "by", "rate", "asks", "prefer", "mode"),
}


class Variable(Part):
    """A number kept for each agent, or for whatever else `of` names, and held between its bounds."""

    of: str = "agent"
    start: Annotated[float | tuple[float, float] | str, Field(union_mode="left_to_right")] = 0.0
    min: float = Field(default=-1e12, ge=-1e12)
    max: float = Field(default=1e12, le=1e12)
    conserved: bool = False

    @property
    def start_range(self) -> tuple[float, float]:
        """The lowest and highest starting value. For an expression, they are the bounds."""
        if isinstance(self.start, str):
            return self.min, self.max
        return self.start if isinstance(self.start, tuple) else (self.start, self.start)

    @property
    def usual_start(self) -> float:
        """What it reads as where it has no value yet."""
        return min(max(0, self.min), self.max) if isinstance(self.start, str) else sum(self.start_range) / 2

    @model_validator(mode="after")
    def _ordered(self) -> Self:
        low, high = self.start_range
        if not self.min <= low <= high <= self.max:
            raise ValueError("start must lie between min and max, and a range must be [low, high]")
        return self


class Transfer(Part):
    """An amount that leaves one variable and joins another, either of which may be OUTSIDE."""

    source: Target = Field(alias="from")
    to: Target
    amount: Expression

    @model_validator(mode="after")
    def _forwards(self) -> Self:
        if re.fullmatch(r"-[\d.]+", self.amount):
            raise ValueError("an amount cannot be negative. Swap `from` and `to`")
        return self


type Transfers = Annotated[tuple[Transfer, ...], BeforeValidator(listed), Field(max_length=10)]


class Partner(Part):
    """The other agent in an action.

    Attributes:
        among: A relation such as "neighbours", or a new kind of agent.
        agrees: True, or what they are asked whether they do. `rate` is how often rule-based ones agree.
    """

    among: Words
    when: Expression = "true"
    agrees: bool | Words = False
    rate: Chance = "1"


class Action(Part):
    """Something that an agent can choose.

    Attributes:
        says: Phrasings that continue the reply of the question in which it is offered.
        occasion: Which of the scenario's questions offers it.
        when: Who is offered it.
        to: Kinds or labels of place, or one place of the agent's own, such as "base". Empty is on the spot.
        going: Words for the trip, for asking where to go. Without them, the nearest range is taken.
        hours: How long the agent stays.
        chance: The probability that it works.
        effects: New values of variables, all worked out from the values before.
        otherwise: The same, for when it fails.
        counts_as: Its trips add to the daily column `visits_` plus this name.
        handler: One of the model's `handlers`, which is called after the effects.
        means: What it is, in words that follow "to". Wishes are compared with these.
        verb: With `noun`, how it is done at a place: "buy food at" and "the supermarket".
        noun: Its usual place, as that appears in `says`.
        instead_of: The action whose place it takes.
        by: The new kind of agent that does it.
        rate: The chance that an agent who is not asked takes it when it is offered.
        asks: Whether the language model is asked. By default it is, except for a new kind of agent.
        prefer: The weight of each possible destination, in place of its size and nearness.
        mode: How its trip is made, in place of the agent's usual way.
    """

    name: Name
    says: Annotated[Several, Field(min_length=1)]
    occasion: Name = "activity"
    when: Expression = "true"
    to: Several = ()
    going: Words | None = None
    hours: float = Field(default=1.0, ge=0, le=24)
    chance: Chance = "1"
    effects: Effects = {}
    otherwise: Effects = {}
    counts_as: Name | None = None
    handler: Name | None = None
    means: Several = ()
    verb: Words | None = None
    noun: Words | None = None
    partner: Partner | None = Field(default=None, alias="with")
    transfer: Transfers = ()
    instead_of: Name | None = None
    by: Words | None = None
    rate: Chance | None = None
    asks: bool | None = None
    prefer: Expression | None = None
    mode: Literal["walk", "cycle", "bus", "car"] | None = None

    @property
    def is_asked(self) -> bool:
        """Whether it is put to the language model, in a run that has one."""
        return self.by is None if self.asks is None else self.asks


class Amendment(Part):
    """A further condition, and further effects, for an action that is in force."""

    action: Name
    when: Expression = "true"
    effects: Effects = {}
    transfer: Transfers = ()


class Rule(Part):
    """Effects that apply to each agent at the start of every step or day, where `when` holds."""

    every: Literal["step", "day", "hour", "trip"] = "day"
    when: Expression = "true"
    effects: Effects = {}
    of: Words = "agent"
    chance: Chance = "1"
    transfer: Transfers = ()

    @model_validator(mode="after")
    def _does_something(self) -> Self:
        if not self.model_fields_set & {"effects", "transfer"}:
            raise ValueError("effects: this setting is missing")
        return self


class Tell(Part):
    """A sentence that is put in an agent's prompt for one occasion, while `when` holds."""

    occasion: Name = "activity"
    when: Expression = "true"
    text: Words
    bands: dict[str, Annotated[tuple[float, ...], Field(min_length=1, max_length=20)]] = {}


class Need(Part):
    """Something that an agent lacks while `when` holds. After `days` days of it, the agent asks.

    Attributes:
        text: What the agent is told is wrong, when it is asked.
        goal: What it wants, in words that follow "to".
        relief: The effects of anything that meets the need once. Drafts use them.
    """

    when: Expression
    days: int = Field(2, ge=1, le=1000)
    text: Words
    goal: Words
    relief: Effects = {}


class Feature(Part):
    """One feature file."""

    format: Literal[1, 2]
    name: Words
    state: dict[Name, Variable] = Field({}, max_length=50)
    action: list[Action] = Field([], max_length=50)
    rule: list[Rule] = Field([], max_length=50)
    tell: list[Tell] = Field([], max_length=50)
    need: list[Need] = Field([], max_length=20)
    parameter: dict[Name, Parameter] = Field({}, max_length=50)
    measure: dict[Name, Expression] = Field({}, max_length=30)
    amend: list[Amendment] = Field([], max_length=20)
    shock: list[DeclaredShock] = Field([], max_length=20)
    place: list[PlaceKind] = Field([], max_length=10)
    agent: list[AgentKind] = Field([], max_length=5)

    @property
    def variables(self) -> dict[str, Variable]:
        """Its `state`, and the variables that only its kinds of place or of agent declare."""
        kinds: list[tuple[str, PlaceKind | AgentKind]] = [
            *(("place", each) for each in self.place),
            *(("agent", each) for each in self.agent),
        ]
        return {name: Variable(of=of, min=0) for of, kind in kinds for name in kind.state} | self.state

    @model_validator(mode="after")
    def _fits_its_format(self) -> Self:
        if self.format == 1:
            parts: list[Part] = [self, *self.state.values(), *self.action, *self.rule, *self.tell]
            found = [
                key
                for part in parts
                for key in part.model_fields_set & _ONLY_IN_FORMAT_2
                if _is_set(part, key)
            ]
            found += [f"a rule's {key}" for r in self.rule for key in ("of", "chance") if _is_set(r, key)]
            found += [f"every = {r.every!r}" for r in self.rule if r.every in ("hour", "trip")]
            found += [f"start = {v.start!r}" for v in self.state.values() if isinstance(v.start, str)]
            if found:
                raise ValueError(f"{min(found).replace('partner', 'with')} needs format = 2")
        return self


def _is_set(part: Part, key: str) -> bool:
    return bool(getattr(part, key) != type(part).model_fields[key].default)


def read_feature(path: Path | str) -> Feature:
    """Read a feature file. Its expressions are checked when a rulebook takes it."""
    feature = read_settings(path, Feature)
    try:
        shocks = [shock.with_outline(Path(path).parent) for shock in feature.shock]
    except InputError as error:
        raise InputError(f"{path}: {error}") from None
    return feature.model_copy(update={"shock": shocks}) if shocks else feature
