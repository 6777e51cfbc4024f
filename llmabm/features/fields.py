"""The kinds of value in a feature file."""

import keyword
import re
from typing import Annotated, Any

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field

from ..world.policy import Hour
from .expressions import RESERVED


def _as_text(value: Any) -> Any:
    return str(value).lower() if isinstance(value, bool | int | float) else value


def listed(value: Any) -> Any:
    """Take one text or one table for a list of one."""
    return [value] if isinstance(value, str | dict) else value


def plain_spaces(value: Any) -> Any:
    """Text pasted from a web page has spaces that look ordinary, but are other tokens to a language model."""
    return re.sub("[\xa0\u2007\u202f]", " ", value) if isinstance(value, str) else value


def _probability(text: str) -> str:
    if re.fullmatch(r"-?\d+\.?\d*", text) and not 0 <= float(text) <= 1:
        raise ValueError(f"a chance is from 0 to 1, not {text}. Write 90% as 0.9")
    return text


def _identifier(name: str) -> str:
    if not (name.isidentifier() and name.isascii()) or name[0] == "_" or keyword.iskeyword(name):
        raise ValueError(f"{name!r} must be one word of letters, digits and underscores")
    if name in RESERVED:
        raise ValueError(f"{name!r} is a reserved word")
    return name


def _target(name: str) -> str:
    return ".".join(map(_identifier, name.split(".", 1)))


def _undotted(effects: Any) -> Any:
    """TOML reads `effects.other.food` as a table within a table."""
    if not isinstance(effects, dict):
        return effects
    nested = {
        f"{a}.{b}": v for a, inner in effects.items() if isinstance(inner, dict) for b, v in inner.items()
    }
    return {name: value for name, value in effects.items() if not isinstance(value, dict)} | nested


def _two_hours(hours: tuple[float, float]) -> tuple[float, float]:
    if hours[0] == hours[1] or not all(0 <= hour <= 24 for hour in hours):
        raise ValueError("give two different hours from 0 to 24, like [9, 17]")
    return hours


type Expression = Annotated[str, BeforeValidator(_as_text)]
type Name = Annotated[str, Field(max_length=60), AfterValidator(_identifier)]
type Words = Annotated[str, Field(min_length=1, max_length=300), BeforeValidator(plain_spaces)]
type Several = Annotated[tuple[Words, ...], BeforeValidator(listed), Field(max_length=20)]
type Chance = Annotated[Expression, AfterValidator(_probability)]
#: A variable, which in format 2 may be someone else's, as in "other.food".
type Target = Annotated[str, Field(max_length=70), AfterValidator(_target)]
type Effects = Annotated[dict[Target, Expression], BeforeValidator(_undotted), Field(max_length=20)]
type Hours = Annotated[tuple[Hour, Hour], AfterValidator(_two_hours)]


class Part(BaseModel):
    """Any table of a feature file."""

    model_config = ConfigDict(
        frozen=True,
        extra="forbid",
        allow_inf_nan=False,
        str_strip_whitespace=True,
        populate_by_name=True,
        serialize_by_alias=True,
    )
