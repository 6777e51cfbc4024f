"""The file that holds fitted habits. docs/reference/habits.md says what each table means."""

import json
from collections.abc import Iterator
from typing import Annotated, Any, Literal, Self

import tomli_w
from pydantic import BaseModel, Field, model_validator

from .chain import BASE, HOME, LENGTHS, PERIODS, STATES, STOPS
from .names import ACTIVITIES, AGE_BANDS, DAYS, GROUPS, OCCUPATIONS, PATTERNS, WORKERS

MAX_ROUTINES = 200
MAX_KINDS = 500

#: The kinds of people who do not work. Each role and age leads to one of them.
OTHER_KINDS = {
    "pupil": "student",
    "student": "student",
    "unemployed": "unemployed",
    "not_working_under65": "not_working_under65",
    "not_working_65plus": "not_working_65plus",
    "child": "child",
    "child_at_home": "child",
}
_WITHOUT_BASE = ("unemployed", "not_working_under65", "not_working_65plus", "child_at_home")

_Rate = Annotated[float, Field(ge=0, le=1e6)]
_Share = Annotated[float, Field(ge=0, le=1)]
_ByHour = Annotated[list[_Rate], Field(min_length=24, max_length=24)]
_ByState = Annotated[list[_Rate], Field(min_length=len(STATES), max_length=len(STATES))]
_ByLength = Annotated[list[_Rate], Field(min_length=len(LENGTHS), max_length=len(LENGTHS))]
_ByPeriod = Annotated[list[_ByState], Field(min_length=PERIODS, max_length=PERIODS)]

_HEADER = f"""\
# Habits fitted to time-use diaries by `llmabm habits fit`. docs/reference/habits.md explains the model.
#
# A routine's hours, and its periods of three hours, begin at 04:00. Observed hours begin at midnight.
# States: {", ".join(STATES)}
# Rows of `stay`: {", ".join(STOPS)}
# Columns of `stay`, as minutes so far: {", ".join(map(str, LENGTHS))}
# Columns of `visiting`: {", ".join(ACTIVITIES)}
# Columns of `occupations`: {", ".join(OCCUPATIONS)}

"""


class Family(BaseModel, frozen=True):
    """What the routines of work days, of night shifts, of school days or of other days have in common."""

    base: Literal["work", "school", "none"]
    stay: Annotated[list[_ByLength], Field(min_length=len(STOPS), max_length=len(STOPS))]
    after: Annotated[list[_ByState], Field(min_length=len(STATES), max_length=len(STATES))]
    again: _ByState


class Routine(BaseModel, frozen=True):
    """The rates of one sort of day, such as a part-time worker's free Saturday."""

    family: str
    diaries: int
    first: _ByState
    leave: Annotated[list[_ByHour], Field(min_length=2, max_length=2)]
    end: Annotated[list[_ByHour], Field(min_length=2, max_length=2)]
    go_before: _ByPeriod
    go_after: _ByPeriod


class Kind(BaseModel, frozen=True):
    """A kind of person: how common it is in each age band, and its chance of each routine."""

    group: str
    occupation: str = ""
    pattern: str = ""
    shares: Annotated[
        list[Annotated[float, Field(gt=0, le=1)]],
        Field(min_length=len(AGE_BANDS) + 1, max_length=len(AGE_BANDS) + 1),
    ]
    weekday: dict[str, _Share]
    saturday: dict[str, _Share]
    sunday: dict[str, _Share]

    def routines(self) -> list[dict[str, float]]:
        """Return the chance of each routine on each of DAYS."""
        return [self.weekday, self.saturday, self.sunday]


class Observed(BaseModel, frozen=True):
    """What the diaries of one group record on one kind of day."""

    diaries: int
    at_home: Annotated[list[_Share], Field(min_length=24, max_length=24)]
    visiting: Annotated[list[_Share], Field(min_length=len(ACTIVITIES), max_length=len(ACTIVITIES))]


class HabitsFile(BaseModel, frozen=True):
    """The whole file."""

    format: Literal[1]
    source: str
    command: str
    assumptions: list[str]
    borrowed: list[str]
    held_out: dict[str, dict[str, float]] = {}
    occupations: dict[
        str, Annotated[list[_Share], Field(min_length=len(OCCUPATIONS), max_length=len(OCCUPATIONS))]
    ] = {}
    observed: dict[str, dict[str, Observed]]
    kind: Annotated[dict[str, Kind], Field(max_length=MAX_KINDS)]
    family: dict[str, Family]
    routine: Annotated[dict[str, Routine], Field(max_length=MAX_ROUTINES)]

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        for name, routine in self.routine.items():
            self._check_routine(name, routine)
        for name, kind in self.kind.items():
            self._check_kind(name, kind)
        jobs = {kind.occupation for kind in self.kind.values()}
        if missing := sorted((OTHER_KINDS.keys() - self.kind.keys()) | (set(OCCUPATIONS) - jobs)):
            raise ValueError(f"there is no kind for {missing[0]!r}, and every resident needs one.")
        for role, shares in self.occupations.items():
            if not any(shares):
                raise ValueError(f"occupations.{role} needs a share above 0.")
        return self

    def _check_routine(self, name: str, routine: Routine) -> None:
        if (family := self.family.get(routine.family)) is None:
            raise ValueError(f"routine.{name} has the family {routine.family!r}, which the file lacks.")
        rows = [routine.first, *routine.go_before, *routine.go_after]
        if not any(routine.first):
            raise ValueError(f"routine.{name}.first needs a share above 0.")
        if family.base == "none" and any(row[BASE] for row in rows):
            raise ValueError(f"routine.{name} goes to a base, and its family has none.")
        if family.after[HOME][HOME]:
            raise ValueError(f"family.{routine.family}.after must start with 0: home cannot follow home.")

    def _check_kind(self, name: str, kind: Kind) -> None:
        if kind.group not in GROUPS:
            raise ValueError(f"kind.{name}.group must be one of {', '.join(GROUPS)}.")
        if kind.group in WORKERS and not (kind.occupation in OCCUPATIONS and kind.pattern in PATTERNS):
            raise ValueError(f"kind.{name} needs one of the ten occupations, and a pattern of work.")
        for day, chances in zip(DAYS, kind.routines(), strict=True):
            if unknown := chances.keys() - self.routine.keys():
                raise ValueError(f"kind.{name}.{day} has the routine {min(unknown)!r}, which the file lacks.")
            if abs(sum(chances.values()) - 1) > 0.02:
                raise ValueError(f"kind.{name}.{day} adds up to {sum(chances.values()):g}. Make it 1.")
            bases = {self.family[self.routine[routine].family].base for routine in chances}
            if name in _WITHOUT_BASE and bases != {"none"}:
                raise ValueError(f"kind.{name}.{day} goes to work or school, and such people have neither.")

    def as_toml(self) -> str:
        """Return the file's text, with a line for each row of numbers. tomli_w gives each number one."""
        tables = self.model_dump(exclude_defaults=True)
        words = {key: tables.pop(key) for key in ("format", "source", "command", "assumptions", "borrowed")}
        return _HEADER + tomli_w.dumps(words) + "\n".join(_lines(tables, ())) + "\n"


def _lines(table: dict[str, Any], path: tuple[str, ...]) -> Iterator[str]:
    """Write tables, whose keys and texts are all this package's own words."""
    tables_only = all(isinstance(value, dict) for value in table.values())
    if not tables_only:
        yield f"\n[{'.'.join(path)}]"
    for key, value in table.items():
        if tables_only:
            yield from _lines(value, (*path, _key(key)))
        else:
            yield f"{_key(key)} = {_value(value)}"


def _key(key: str) -> str:
    return key if key.isidentifier() else json.dumps(key)


def _value(value: Any) -> str:
    if isinstance(value, dict):
        return "{ " + ", ".join(f"{_key(key)} = {_value(each)}" for key, each in value.items()) + " }"
    if isinstance(value, list) and isinstance(value[0], list):
        return "[\n" + "".join(f"  {_value(row)},\n" for row in value) + "]"
    if isinstance(value, list):
        return "[" + ", ".join(map(_value, value)) + "]"
    return json.dumps(value).removesuffix(".0")
