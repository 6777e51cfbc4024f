"""Where an action of format 2 happens, and who gets in."""

from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray
from scipy.spatial import KDTree

from ..features.format import Action
from ..features.plans import ActionPlan
from ..world.destinations import pull
from ..world.habits.draws import choose
from ..world.town import Town
from .asking import Asker
from .columns import Index
from .rows import Rows
from .town import NOWHERE, TownState

_NEAREST, _TRIES = 12, 4


class TownSource(Asker, Protocol):
    """What the engine needs of a model with a town."""

    @property
    def state(self) -> TownState:
        """The tables."""

    @property
    def town(self) -> Town:
        """The map."""

    @property
    def hours_done(self) -> int:
        """How many hours are finished."""

    def own_places(self, name: str, rows: Rows) -> NDArray[Any] | None:
        """Return each agent's own place of some name, or None if that is no such name."""

    def count_visits(self, action: Action, rows: Index, places: NDArray[Any] | None) -> None:
        """Add some attempts to the day's visits."""


def with_places(source: TownSource, rows: Rows, action: Action, plan: ActionPlan) -> Rows:
    """Return those of some rows who have an open place within reach, each linked to theirs as "there"."""
    state, origin = source.state, source.state.agents["place"][rows.index]
    own = (
        state.lodging(rows.links["other"])
        if action.to == ("other",)
        else source.own_places(action.to[0], rows)
    )
    there = _drawn(source, rows, action, plan) if own is None else own
    fine = ~state.is_closed[there]
    fine[fine] = state.journeys.connects(origin[fine], there[fine])
    return rows.linked_to(there=there)[fine]


def admitted(
    state: TownState, rows: Index, places: NDArray[Any], uniform: NDArray[np.float64]
) -> NDArray[np.bool_]:
    """Tell which of some agents find room at their places. Those with lower numbers come first."""
    fits, capacity = np.ones(len(rows), bool), state.places["capacity"][places]
    inside = (state.agents["place"][rows] == places) | (state.agents["refuge"][rows] == places)
    if len(at := np.flatnonzero(np.isfinite(capacity) & ~inside)):
        at = at[np.lexsort((uniform[at], places[at]))]
        fits[at] = np.arange(len(at)) - places[at].searchsorted(places[at]) < state.room()[places[at]]
    return fits


def is_full_for(state: TownState, row: int, place: int) -> bool:
    """Tell whether one agent would find no room at a place."""
    is_limited = state.places.arrays["capacity"][place] < np.inf
    return bool(is_limited and not admitted(state, np.array([row]), np.array([place]), np.zeros(1))[0])


def _drawn(source: TownSource, rows: Rows, action: Action, plan: ActionPlan) -> NDArray[Any]:
    """Draw among the places that suit, by size and nearness or else by `prefer`."""
    state, town = source.state, source.town
    places = town.destinations.matching(action.to)
    places = places[~state.is_closed[places]]
    seen = Rows(source, np.zeros_like(places), "town", {"there": places})
    seen = seen[plan.place_fits(seen)]
    if (has_room := state.room()[seen.links["there"]] > 0).any():  # otherwise they try, and find it full
        seen = seen[has_room]
    places, there = seen.links["there"], np.full(len(rows), NOWHERE)
    weights = np.broadcast_to(plan.prefer(seen), len(seen)).clip(0) if plan.prefer and len(seen) else None
    if not len(places) or (weights is not None and not weights.any()):
        return there
    points, origin = state.relations.layout.points, state.agents["place"][rows.index]
    if weights is None:
        xy = [np.column_stack([points[each].real, points[each].imag]) for each in (places, origin)]
        metres, nearest = KDTree(xy[0]).query(xy[1], range(1, min(_NEAREST, len(places)) + 1))
        near = places[nearest]
        pulls = pull(town.destinations.size[near], metres) * state.journeys.connects(
            *np.broadcast_arrays(origin[:, None], near)
        )
        some = np.flatnonzero(pulls.any(axis=1))
        there[some] = near[some, choose(pulls[some], rows.draw(f"{action.name} place")[some])]
        return there
    for attempt in range(_TRIES):
        drawn = places[choose(weights, rows.draw(f"{action.name} place {attempt}"))]
        there = np.where((there == NOWHERE) & state.journeys.connects(origin, drawn), drawn, there)
    return there
