"""Economic games with known human results, after SILICA, and the report card of a model that plays them."""

from .bargaining import Dictator, FixedOffers, Trust, Ultimatum
from .dilemma import PrisonersDilemma
from .naming import NamingGame
from .perturbations import PERTURBATIONS
from .public_goods import PublicGoods, Punishment
from .request import MoneyRequest
from .validation import Validation, cost, validate

__all__ = [
    "PERTURBATIONS",
    "Dictator",
    "FixedOffers",
    "MoneyRequest",
    "NamingGame",
    "PrisonersDilemma",
    "PublicGoods",
    "Punishment",
    "Trust",
    "Ultimatum",
    "Validation",
    "cost",
    "validate",
]
