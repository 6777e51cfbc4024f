"""Make a town's population from whichever source the researcher has."""

import logging
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from ...errors import InputError
from ...io.progress import tell_watcher
from .census import house_by_counts
from .homes import MAX_PEOPLE, house_by_shares, list_dwellings
from .occupations import draw_occupations
from .people import People, Person
from .roster import Entry, house_roster
from .shares import Ints, read_shares
from .work import draw_bases, draw_roles

if TYPE_CHECKING:
    from ..town import Town

log = logging.getLogger("llmabm")

_STREAM = 0x706F70  # keeps these draws apart from others that start from the same seed


def populate(
    town: "Town",
    *,
    n: int | None,
    seed: int,
    shares: Path | str | None = None,
    counts: Path | str | None = None,
    boundaries: Path | str | None = None,
    people: Path | str | None = None,
) -> list[Person]:
    """Return the residents of a town. The same arguments always give the same people.

    Args:
        town: Where they live.
        n: How many people, in whole households but for the last. None means everyone: a household in
            every dwelling, or as many people as `counts` or `people` has.
        seed: Seeds every draw.
        shares: A TOML file whose tables replace the default ones.
        counts: A table of people by age for each small area. It needs `boundaries`.
        boundaries: A map of the areas in `counts`.
        people: A table with a row for each person, instead of `counts`.

    Raises:
        InputError: An argument or a file is wrong.
    """
    sources = {"shares": shares, "counts": counts, "boundaries": boundaries, "people": people}
    return list(draw_people(town, n=n, seed=seed, **sources))


def draw_people(
    town: "Town",
    *,
    n: int | None,
    seed: int,
    shares: Path | str | None = None,
    counts: Path | str | None = None,
    boundaries: Path | str | None = None,
    people: Path | str | None = None,
) -> People:
    """Do what `populate` does, and return columns."""
    if n is not None and not 1 <= n <= MAX_PEOPLE:
        raise InputError(f"The number of people must be from 1 to {MAX_PEOPLE:,}, not {n:,}.")
    if seed < 0:
        raise InputError(f"The seed must be 0 or more, not {seed}.")
    if (counts is None) != (boundaries is None):
        raise InputError(
            "Give counts and boundaries together. The counts say how many people live in each area, and "
            "the boundaries say where the areas are."
        )
    if people is not None and counts is not None:
        raise InputError("Give either people or counts, not both: each says who lives in the town.")
    rng = np.random.default_rng([_STREAM, seed])
    table = read_shares(shares)
    dwellings = list_dwellings(town)
    own = pd.DataFrame()
    if people is not None:
        housed, own = house_roster(town, dwellings, n, table, Path(people), rng)
    else:
        if counts is not None and boundaries is not None:
            by_age = house_by_counts(town, dwellings, n, table, Path(counts), Path(boundaries), rng)
        else:
            by_age = house_by_shares(dwellings, n, table, rng)
        entry_of = cache(Entry)
        housed = [(home, list(map(entry_of, ages))) for home, ages in by_age]
    tell_watcher(f"{len(housed):,} households housed")
    homes = np.array([home for home, _ in housed])
    _warn_if_crowded(homes, dwellings)

    entries = [entry for _, members in housed for entry in members]
    household = np.arange(len(housed)).repeat([len(members) for _, members in housed])
    ages, homes = np.array([entry.age for entry in entries]), homes[household]
    roles = np.array([entry.role for entry in entries], object)
    roles = np.where(roles.astype(bool), roles, draw_roles(ages, table, rng))
    tell_watcher(f"Finding work and schools for {len(ages):,} people")
    given = np.array([-1 if entry.base is None else entry.base for entry in entries])
    bases = draw_bases(town, homes, roles, given, table, min(1.0, len(housed) / len(dwellings)), rng)
    listed = np.array([entry.occupation for entry in entries], object)
    occupations = draw_occupations(ages, roles, bases, listed, seed)
    rows = [entry.row for entry in entries] if len(own.columns) else []
    attributes = {str(name): column.to_numpy()[rows] for name, column in own.items()}
    return People(household, homes, ages, roles, bases, occupations, attributes)


def _warn_if_crowded(homes: Ints, dwellings: Ints) -> None:
    room = np.bincount(dwellings, minlength=homes.max() + 1)
    if extra := int(np.maximum(np.bincount(homes, minlength=len(room)) - room, 0).sum()):
        log.warning(
            "The map has too few dwellings where people live, so %s of %s households share one with another.",
            f"{extra:,}",
            f"{len(homes):,}",
        )
