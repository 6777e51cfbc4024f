"""Put households into dwellings."""

from typing import TYPE_CHECKING

import numpy as np
from numpy.random import Generator

from ...errors import InputError
from .households import Household, apportion, draw_sizes, form_households
from .shares import ADULT, Ints, Shares

if TYPE_CHECKING:
    from ..town import Town

type Housed = list[tuple[int, Household]]  # each household, after the row of its home

MAX_PEOPLE = 2_000_000
_LEAST_POOL = 500  # households; a handful of people cannot be matched by age among themselves


def list_dwellings(town: "Town") -> Ints:
    """Return the row of each home, once for every dwelling in it."""
    places = town.places
    homes = np.flatnonzero(places["kind"] == "home")
    dwellings = np.repeat(homes, places["dwellings"].to_numpy()[homes].astype(np.int64))
    if not len(dwellings):
        raise InputError("The town has no homes, so nobody can live in it. Use a map that has some.")
    return dwellings


def allot(dwellings: Ints, households: int, rng: Generator) -> list[int]:
    """Pick a dwelling for each household at random. None is used again until all have been used."""
    return list(np.resize(rng.permutation(dwellings), households).tolist())


def take(households: list[Household], n: int) -> list[Household]:
    """Return the first households that hold `n` people. The last may lose its youngest members."""
    taken = []
    for household in households:
        if n <= 0:
            break
        taken.append(household[:n])
        n -= len(household)
    return taken


def house_by_shares(dwellings: Ints, n: int | None, shares: Shares, rng: Generator) -> Housed:
    """Draw `n` people from the shares, or a household for every dwelling."""
    mean = shares.mean_size()
    number = max(len(dwellings) if n is None else int(n / mean) + 2, _LEAST_POOL)
    counts = apportion(shares.age_weights(), round(number * mean), rng)
    number = min(number, int(counts[ADULT:].sum()))
    households = form_households(
        counts, draw_sizes(shares.size_weights(), number, int(counts.sum()), rng), rng
    )
    households = households[: len(dwellings)] if n is None else take(households, n)
    return list(zip(allot(dwellings, len(households), rng), households, strict=True))
