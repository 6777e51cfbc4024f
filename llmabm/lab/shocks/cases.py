"""Real shocks: the news, what was shut, and how people's visits changed."""

import datetime
from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import Annotated, Literal, Self

import numpy as np
from pydantic import BaseModel, BeforeValidator, Field, StringConstraints, model_validator

from ...errors import InputError
from ...features.fields import plain_spaces
from ...io.folder import PathLike
from ...io.settings import read_settings
from ...world.habits.names import Floats

BUNDLED = Path(__file__).with_name("cases.toml")
#: The habits whose visits make up each measure. Google counts shops and restaurants together.
MEASURES = {"work": ("work",), "retail": ("shop", "leisure"), "grocery": ("grocery",)}
MOST_CASES = 1000

type _Text = Annotated[
    str,
    StringConstraints(strip_whitespace=True, min_length=1, max_length=2000),
    BeforeValidator(plain_spaces),
]
type _Change = Annotated[float, Field(ge=-100, le=1000)] | None


class Observed(BaseModel, frozen=True):
    """Percent changes from normal. `home` is time at home, which is neither fitted nor scored."""

    work: _Change = None
    retail: _Change = None
    grocery: _Change = None
    home: _Change = None

    @model_validator(mode="after")
    def _has_a_measure(self) -> Self:
        if np.isnan(self.measures).all():
            raise ValueError(f"give the percent change in at least one of {', '.join(MEASURES)}")
        return self

    @property
    def measures(self) -> Floats:
        """The change in each of MEASURES, or NaN."""
        return np.array([getattr(self, name) for name in MEASURES], float)


class Case(BaseModel, frozen=True):
    """One shock. Only `news`, `closes` and `weekend` reach the town. See cases.toml for the others."""

    name: _Text
    news: _Text
    observed: Observed
    closes: list[_Text] | _Text = []
    weekend: bool = False
    event: str = ""
    pandemic: bool = False
    source: str = ""
    area: str = ""
    date: datetime.date | None = None
    days: int | None = None

    @property
    def fold(self) -> str:
        """The name of the cases that are left out of a fit together."""
        return self.event or self.name


class _File(BaseModel):
    format: Literal[1]
    credit: str = ""
    case: Annotated[list[Case], Field(min_length=1, max_length=MOST_CASES)]


def read_cases(paths: Sequence[PathLike]) -> tuple[list[Case], list[str]]:
    """Return the cases in some files, and the credits for their figures."""
    files = [read_settings(Path(path).expanduser(), _File) for path in paths]
    cases = [case for file in files for case in file.case]
    for name, count in Counter(case.name for case in cases).items():
        if count > 1:
            raise InputError(f"{count} cases are called {name!r}. Give each a name of its own.")
    return cases, [file.credit for file in files if file.credit]
