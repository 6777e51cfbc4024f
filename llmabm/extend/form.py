"""The short form in which an author describes a wish. Judging and drafting both start from it."""

from collections.abc import Collection
from typing import Annotated, Literal

from pydantic import BaseModel, ConfigDict, Field

from ..features.additions import MOST_PLACES

type Type = Literal[
    "activity",
    "travel",
    "buying",
    "selling",
    "giving",
    "borrowing",
    "earning",
    "delivery",
    "facility",
    "staff",
    "beyond",
    "nonsense",
]
type Amount = Annotated[float, Field(ge=0, le=1e9)]

#: The types that need another resident.
EXCHANGES = ("selling", "giving", "borrowing")


class Form(BaseModel):
    """What a wish would change. Places and things are in the author's own words.

    Attributes:
        deed: A long wish in a few words, which follow "to".
        thing: What is bought, sold, given, borrowed or handed out, and `lasts` for how long it is any use.
        job: What new agents are called.
        partner: The relation of the other resident who takes part, if one does.
        replaces: The action whose place it takes, or for travel the trip that it is for.
        helps: The scenario's variables that it changes for the better.
        shelter: Whether people can sleep at a new place.
        price: What it costs. For a gift, a loan or earnings it is the money that is received.
        pays: Whether a new place, or new staff, hand out money.
        chore: What a thing needs from its owner, `every_days`.
        between: The hours of the day in which it is offered.
        ages_are_others: Whether the limits on age are for the partner.
        rate: Like `count` and `capacity`, it has a value only if the researcher gives one.
        stated: The fields that the researcher gave. Every other number is a guess.
    """

    model_config = ConfigDict(allow_inf_nan=False)

    type: Type
    deed: str = ""
    mode: Literal["walk", "cycle", "bus", "car"] | None = None
    thing: str = ""
    lasts: Literal["hours", "days", "years"] = "days"
    job: str = ""
    where: str = ""
    partner: Literal["nobody", "friends", "neighbours", "household", "town"] = "nobody"
    replaces: str | None = None
    helps: tuple[str, ...] = ()
    price: Amount = 0
    every_days: Amount = 1
    hours: Annotated[float, Field(ge=0, le=24)] = 1
    shelter: bool = False
    pays: bool = False
    chore: str = ""
    chore_where: str = ""
    between: tuple[int, int] | None = None
    older_than: Amount | None = None
    younger_than: Amount | None = None
    ages_are_others: bool = False
    rate: Annotated[float, Field(ge=0, le=1)] | None = None
    count: Annotated[int, Field(ge=1, le=MOST_PLACES)] | None = None
    capacity: Annotated[int, Field(ge=0, le=10**9)] | None = None
    stated: tuple[str, ...] = ()

    @property
    def is_kept(self) -> bool:
        """Whether it is about a thing that stays with whoever gets it."""
        return bool(self.thing) and self.lasts == "years"

    def is_supply(self, stocks: Collection[str]) -> bool:
        """Tell whether it is about a thing that lasts some days, and is none of the scenario's own stocks."""
        is_goods = self.type in ("buying", "delivery", *EXCHANGES) and self.thing and self.lasts == "days"
        return bool(is_goods) and not (self.replaces or set(self.helps) & set(stocks))
