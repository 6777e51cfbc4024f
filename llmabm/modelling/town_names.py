"""What expressions can name in a town besides the engine's facts: quoted words, and columns of people."""

from collections.abc import Collection, Mapping
from typing import Any

import numpy as np

from ..engine.facts import as_column
from ..engine.town import TownState
from ..world.habits import ACTIVITIES, OCCUPATIONS
from ..world.modes import MODES
from ..world.policy import Timeline
from ..world.population.shares import read_shares
from ..world.town import Town
from .views import Views


def known_words(
    name: str, state: TownState, town: Town, timeline: Timeline, facts: Mapping[str, str]
) -> Collection[str] | None:
    """Return the texts that a name can equal, if that is known. For "during" they are the shocks."""
    if name == "during":
        declared = (shock for each in state.rulebook.in_force for shock in each.shock)
        return {*(shock.name for shock in declared), *(shock.name for shock in timeline.shocks)}
    link, _, name = name.rpartition(".")
    if name in state.rulebook.variables:
        return None
    if link in ("there", "here", "home"):
        return set(town.places[name].unique()) if name in ("kind", "label") else None
    if name == "role" and facts.get(name) == "role":
        return {*read_shares(None).roles, *state.agents["role"], *state.kinds} - {None}
    known = {
        "mode": MODES,
        "occupation": OCCUPATIONS,
        "activity": (*state.rulebook.actions, *ACTIVITIES, "home"),
    }
    kinds = ("resident", *state.kinds, *town.places["kind"].unique()) if name == "kind" else None
    return None if name in facts else known.get(name, kinds)


def people_column(name: str, views: Views, size: int) -> Any:
    """Return one of the user's own columns of people, for each of the agents' rows."""
    values = np.full(size, None)
    if crowd := views.crowd:
        values[: len(crowd)] = crowd.people.attributes.get(name)
    for row, agent in views.agents.items():
        values[row] = getattr(getattr(agent, "person", None), "attributes", {}).get(name)
    return as_column(values)


def people_columns(views: Views) -> list[str]:
    """Return the names of those columns."""
    first = views.crowd.people if views.crowd else None
    first = first or getattr(next(iter(views.agents.values()), None), "person", None)
    return list(getattr(first, "attributes", {}))
