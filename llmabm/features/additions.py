"""What format 2 adds to a world: parameters, kinds of place, kinds of agent and shocks."""

from datetime import date
from pathlib import Path
from typing import Annotated, Any, Self

from pydantic import BeforeValidator, Field, model_validator

from ..world.areas import Area
from .fields import Expression, Hours, Name, Part, Several, Words, plain_spaces

MOST_PLACES, MOST_AGENTS = 100, 1000  # of one kind

type Kind = Annotated[Words, Field(max_length=60)]
type Starts = Annotated[dict[Name, Expression], Field(max_length=20)]
type Point = tuple[Annotated[float, Field(ge=-180, le=180)], Annotated[float, Field(ge=-90, le=90)]]


def _points(value: Any) -> Any:
    return [value] if isinstance(value, list) and value and not isinstance(value[0], list | tuple) else value


class Parameter(Part):
    """A number that can be set, swept and calibrated. `guess` says that nothing supports its value."""

    value: float
    min: float = -1e12
    max: float = 1e12
    about: Words | None = None
    guess: bool = False

    @model_validator(mode="before")
    @classmethod
    def _alone(cls, given: Any) -> Any:
        return {"value": given} if isinstance(given, int | float) else given

    @model_validator(mode="after")
    def _ordered(self) -> Self:
        if not self.min <= self.value <= self.max:
            raise ValueError("value must lie between min and max")
        return self


class PlaceKind(Part):
    """New places.

    Attributes:
        at: The longitude and latitude of each. Without it, `count` are sited where they serve most homes.
        beside: The kinds or labels of the map's places that may be sites.
        outside: A shock, whose area holds no site.
        capacity: The most agents that each holds.
        hours: When they open and close.
        shelter: Whether people whose homes are closed can stay there.
        state: The starting values of their variables.
    """

    kind: Kind
    count: Expression = "1"
    at: Annotated[tuple[Point, ...], BeforeValidator(_points), Field(max_length=MOST_PLACES)] = ()
    beside: Several = ()
    outside: Words | None = None
    capacity: Expression | None = None
    hours: Hours | None = None
    shelter: bool = False
    state: Starts = {}

    @model_validator(mode="after")
    def _sited_one_way(self) -> Self:
        if self.at and (self.beside or self.outside or self.count not in ("1", str(len(self.at)))):
            raise ValueError("give either at, or count, beside and outside")
        return self


class AgentKind(Part):
    """New agents, who are no residents. They wait at a place of one of the kinds `base`, and work `hours`."""

    kind: Kind
    count: Expression = "1"
    base: Several = ("workplace",)
    hours: Hours = (9, 17)
    state: Starts = {}


class Outline(Part):
    """A circle, a file of polygons, or their well-known text in longitude and latitude."""

    longitude: float | None = None
    latitude: float | None = None
    radius_m: Expression | None = None
    file: str | None = None
    wkt: str | None = None

    @model_validator(mode="after")
    def _one_form(self) -> Self:
        given = {name for name, value in self if value is not None}
        if given not in ({"file"}, {"wkt"}, {"longitude", "latitude", "radius_m"}):
            raise ValueError("give either longitude, latitude and radius_m, or a file of polygons")
        return self


class DeclaredShock(Part):
    """A shock that starts on the first morning from day `start` on which `when` holds.

    Attributes:
        until: It ends on the first morning on which this holds, and can then start again.
        days: It ends after so many days, or on the day `end`.
        among: Who loses the modes of travel in `removes`.
    """

    name: Words
    news: Annotated[str, Field(max_length=600), BeforeValidator(plain_spaces)]
    when: Expression = "true"
    until: Expression | None = None
    start: Expression = "0"
    end: Expression | None = None
    days: Expression | None = None
    closes: Several = ()
    hours: Hours | None = None
    area: Outline | None = None
    lockdown: bool = False
    closes_streets: bool | Several = False
    closes_homes: bool = False
    removes: Several = ()
    among: Expression = "true"

    @model_validator(mode="before")
    @classmethod
    def _no_dates(cls, given: Any) -> Any:
        if isinstance(given, dict) and any(isinstance(given.get(key), date) for key in ("start", "end")):
            raise ValueError("a feature's shock counts its days from 0. Only a timeline takes dates")
        return given

    def with_outline(self, folder: Path) -> Self:
        """Read the file of its area, so that the feature is whole without it."""
        if self.area is None or self.area.file is None:
            return self
        outline = Outline(wkt=Area.from_file(folder / Path(self.area.file).expanduser()).wkt)
        return self.model_copy(update={"area": outline})
