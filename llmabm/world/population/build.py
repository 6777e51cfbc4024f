"""Make a town's population from whichever source the researcher has."""

import logging
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from ...errors import InputError
from .homes import house_by_shares, list_dwellings
from .shares import read_shares
from .work import draw_bases, draw_roles

if TYPE_CHECKING:
    from ..town import Town

log = logging.getLogger("llmabm")

MAX_PEOPLE = 2_000_000
_STREAM = 0x706F70  # keeps these draws apart from others that start from the same seed


@dataclass(frozen=True, slots=True)
class Person:
    """One resident.

    Attributes:
        household: Counted from 0. The members of a household are next to each other in the list.
        home: The row of their home in `town.places`.
        age: In whole years.
        role: One of the roles in the shares file.
        base: The row of the place where they work or study, if they do.
    """

    household: int
    home: int
    age: int
    role: str
    base: int | None


def populate(
    town: "Town",
    *,
    n: int | None,
    seed: int,
    shares: Path | None = None,
    counts: Path | None = None,
    boundaries: Path | None = None,
    people: Path | None = None,
) -> list[Person]:
    """Return the residents of a town. The same arguments always give the same people.

    Args:
        town: Where they live.
        n: How many people, in whole households but for the last. None means everyone: a household in
            every dwelling, or as many people as `counts` or `people` has.
        seed: Seeds every draw.
        shares: A TOML file whose tables replace those of `DEFAULT_SHARES`.
        counts: A table of people by age for each small area. It needs `boundaries`.
        boundaries: A map of the areas in `counts`.
        people: A table with a row for each person, instead of `counts`.

    Raises:
        InputError: An argument or a file is wrong.
    """
    if n is not None and not 1 <= n <= MAX_PEOPLE:
        raise InputError(f"The number of people must be from 1 to {MAX_PEOPLE:,}, not {n:,}.")
    if seed < 0:
        raise InputError(f"The seed must be 0 or more, not {seed}.")
    if counts or boundaries or people:
        raise InputError("Only shares can be read so far.")
    rng = np.random.default_rng([_STREAM, seed])
    table = read_shares(shares)
    dwellings = list_dwellings(town)
    housed = house_by_shares(dwellings, n, table, rng)
    if len(housed) > len(dwellings):
        log.warning(
            "The town has %s dwellings for %s households, so some dwellings are shared.",
            f"{len(dwellings):,}",
            f"{len(housed):,}",
        )
    rows = [(number, home, age) for number, (home, ages) in enumerate(housed) for age in ages]
    roles = draw_roles([age for _, _, age in rows], table, rng)
    sampled = min(1.0, len(housed) / len(dwellings))
    bases = draw_bases(town, [home for _, home, _ in rows], roles, [None] * len(rows), table, sampled, rng)
    return [Person(*row, role, base) for row, role, base in zip(rows, roles, bases, strict=True)]
