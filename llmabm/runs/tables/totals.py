"""A town's day, added up for each area and role and for each place. It all sums to the daily table."""

from collections import Counter
from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
from numpy.typing import NDArray

from ...modelling.town_host import TownHost
from .agents import as_text
from .events import Words
from .names import COUNT, SUM


def visits_of(events: Mapping[str, NDArray[Any]], words: Words) -> dict[str, NDArray[np.intp]]:
    """Return, under the name of each daily count of visits, which of some events it counts."""
    names, counts = list(words), np.bincount(events["purpose"], minlength=1)
    purposes = np.flatnonzero(counts[1:]) + 1
    return {f"visits_{names[code]}": np.flatnonzero(events["purpose"] == code) for code in purposes}


def by_home(
    host: TownHost, hours: Mapping[str, Any], visitors: Mapping[str, Any], variables: Mapping[str, Any]
) -> dict[str, Any]:
    """Return a row for each area and role that anyone lives in. The first row has what is nobody's.

    Args:
        host: The town.
        hours: Columns with a value for each agent, to be added up.
        visitors: For each count of visits, the row of the agent behind each visit.
        variables: Columns with a value for each resident, whose means are wanted.
    """
    agents, residents = host.state.agents, host.residents()
    role, roles = pd.factorize(agents["role"] if "role" in agents.arrays else np.full(agents.size, None))
    area, width = np.append(host.town.area_rows, -1)[agents["home"]], len(roles) + 1
    group, size = (area + 1) * width + role + 1, (len(host.town.areas) + 1) * width
    own = group[residents]
    sums: dict[str, Any] = {"residents": np.bincount(own, minlength=size)}
    sums |= {name: np.bincount(group, column, size).astype(np.int64) for name, column in hours.items()}
    for name in (name for name in host.model.today if _is_visits(name, host)):
        sums[name] = np.bincount(group[visitors.get(name, [])], minlength=size)
        sums[name] = sums[name] + (np.arange(size) == 0) * (host.model.today[name] - sums[name].sum())
    for name, values in variables.items():
        known = ~np.isnan(values)
        sums[SUM + name] = np.bincount(own[known], values[known], size).astype(float)
        sums[COUNT + name] = np.bincount(own[known], minlength=size)
    used = np.flatnonzero(np.any([column != 0 for column in sums.values()], axis=0))
    keys = {"area": (used // width - 1).astype(np.int32), "role": as_text([None, *roles]).take(used % width)}
    return keys | {name: column[used] for name, column in sums.items()}


def by_place(host: TownHost, visited: Mapping[str, Any]) -> dict[str, Any]:
    """Return a row for each count and place. Place -1 has what was counted without a place."""
    found: dict[str, tuple[Any, Any]] = {}
    for name, rows in visited.items():
        counts = np.bincount(rows)
        found[name] = np.flatnonzero(counts), counts[counts > 0]
    tallies: dict[str, Counter[int]] = {}
    for (name, place), amount in host.counted_at.items():
        tallies.setdefault(name, Counter())[place] += amount  # type: ignore[assignment]
    for name, tally in tallies.items():
        tally.update(dict(zip(*found.get(name, ((), ())), strict=True)))
        found[name] = np.array(list(tally)), np.array(list(tally.values()))
    names, places, amounts = [], [np.empty(0, np.int32)], [np.empty(0)]
    for name, total in host.model.today.items():
        at, placed = found.get(name, (np.empty(0, np.int32), np.empty(0)))
        if not np.isclose(total, placed.sum(), rtol=1e-12, atol=0):
            at, placed = np.append(at, np.int32(-1)), np.append(placed, total - placed.sum())
        names += [str(name)] * len(at)
        places.append(at.astype(np.int32))
        amounts.append(placed)
    return {
        "place": np.concatenate(places),
        "name": pa.array(names, pa.string()),
        "amount": np.concatenate(amounts),
    }


def _is_visits(name: object, host: TownHost) -> bool:
    return name in host.model._visits
