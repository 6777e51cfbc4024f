"""Who belongs with whom: the owners of variables, and the groups that expressions count over."""

from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from ..world.town import Town
from .columns import Index, Table

type Ints = NDArray[Any]

AREA_METRES, _NEIGHBOUR_METRES = 500, 100


class Relations:
    """In a model with no town, there are only the agents and all of them together."""

    def __init__(self, tables: dict[str, Table]) -> None:
        self._tables, self._agents = tables, tables["agent"]

    def residents(self) -> NDArray[np.bool_]:
        """Tell which rows are those whom the model is about."""
        return np.asarray(self.present() & (self._agents["kind"] == 0))

    def present(self) -> NDArray[np.bool_]:
        """Tell which rows are agents that are in the model now."""
        return self._agents["alive"]

    def members(self, subject: str) -> NDArray[np.bool_]:
        """Tell which rows of a table are those that rules and counts are about."""
        return np.ones(self._tables[subject].size, bool)

    def owners(self, scope: str, subject: str, index: Any) -> Ints:
        """Return the rows, in a scope's table, that some subjects belong to. `index` may be a slice."""
        return np.zeros(len(self._tables[subject].rows()[index]), np.intp)

    def place_of(self, link: str, subject: str, index: Any) -> Ints:
        """Return the place that is "here" or "home" for some subjects."""
        raise NotImplementedError

    def groups(self, over: str, subject: str, index: Any) -> tuple[Ints, int]:
        """Return the group of each subject under a relation, and how many groups there are."""
        return self.owners("town", subject, index), 1

    def places_of_kind(self, kind: str) -> Index:
        """Return the places of a new kind."""
        raise NotImplementedError


class Layout:
    """What follows from the map, for each place.

    Attributes:
        area: The row of its area. These are the town's own, with one more for any place outside them
            all. A town that has none is cut into squares.
        block: The number of its small square, within which people are neighbours.
    """

    def __init__(self, town: Town) -> None:
        self.town, xy = town, town.places[["x", "y"]].to_numpy()
        self.block = _squares(xy, _NEIGHBOUR_METRES)
        self.area = town.area_rows % (len(town.areas) + 1) if len(town.areas) else _squares(xy, AREA_METRES)
        self.areas = len(town.areas) + 1 if len(town.areas) else int(self.area.max()) + 1
        self.points = xy @ [1, 1j]

    def __deepcopy__(self, memo: object) -> Self:
        return self


class TownRelations(Relations):
    """An agent belongs to its household, to the place where it is, and to the area where it lives."""

    def __init__(self, tables: dict[str, Table], town: Town) -> None:
        super().__init__(tables)
        self.town = town
        self.retired: list[int] = []  # the places of extensions that were withdrawn or changed
        self._layout: Layout | None = None
        self._hosts: tuple[tuple[int, int], Ints] | None = None

    @property
    def layout(self) -> Layout:
        """It is made when it is first needed."""
        if self._layout is None or self._layout.town is not self.town:
            self._layout = Layout(self.town)
            self._tables["area"].grow(self._layout.areas - self._tables["area"].size)
        return self._layout

    def residents(self) -> NDArray[np.bool_]:
        """Tell which rows are residents who are in the town."""
        return self.present() & self._agents["resident"]

    def present(self) -> NDArray[np.bool_]:
        """Tell which rows are agents that are in the town."""
        return np.asarray(self._agents["place"] >= 0)

    def members(self, subject: str) -> NDArray[np.bool_]:
        """Leave out retired places, households with no resident, and the row for what is in no area."""
        if subject == "area":
            return np.arange(self.layout.areas) < (len(self.town.areas) or self.layout.areas)
        if subject == "place":
            return ~np.isin(self._tables[subject].rows(), self.retired)
        if subject != "household":
            return super().members(subject)
        housed = np.zeros(self._tables[subject].size, bool)
        housed[self._agents[subject][self.residents()]] = True
        return housed

    def owners(self, scope: str, subject: str, index: Any) -> Ints:
        """Return the rows, in a scope's table, that some subjects belong to."""
        if scope == "area":
            return np.asarray(self.layout.area[self.place_of("home", subject, index)])
        return super().owners(scope, subject, index) if scope == "town" else self._agents[scope][index]

    def place_of(self, link: str, subject: str, index: Any) -> Ints:
        """Return the place that is "here" or "home" for some subjects. A place is both for itself."""
        if subject == "agent":
            return np.asarray(self._agents["place" if link == "here" else "home"][index])
        if subject == "place":
            return np.asarray(self._tables["place"].rows()[index])
        homes, housed = np.zeros(self._tables["household"].size, np.intp), self.present()
        homes[self._agents["household"][housed]] = self._agents["home"][housed]
        return np.asarray(homes[index])

    def groups(self, over: str, subject: str, index: Any) -> tuple[Ints, int]:
        """Return the group of each subject under a relation, and how many groups there are."""
        places, layout = self._tables["place"].size, self.layout
        if over == "town":
            return super().groups(over, subject, index)
        if over == "household" or subject == "area":
            own = self._tables[subject].rows()[index] if subject != "agent" else self._agents[over][index]
            return own, self._tables["household" if over == "household" else "area"].size
        place = self.place_of("here" if over in ("here", "place", "nearby") else "home", subject, index)
        if over == "here":
            return self._rooms(place, index), places + self._tables["household"].size
        if over in ("area", "nearby"):
            return layout.area[place], layout.areas
        return (layout.block[place] if over == "neighbours" else place), places

    def places_of_kind(self, kind: str) -> Index:
        """Return the places of a new kind."""
        return np.setdiff1d(self.town.destinations.matching((kind,)), self.retired)

    def _rooms(self, place: Ints, index: Any) -> Ints:
        """In a block of flats a household meets only itself, and visitors join one household."""
        agents, places = self._agents, self._tables["place"].size
        if self._hosts is None or self._hosts[0] != (agents.size, places):
            room = np.arange(places, dtype=np.int32)
            housed = np.flatnonzero(self.residents())
            room[agents["home"][housed]] = places + agents["household"][housed]
            self._hosts = (agents.size, places), room
        own = agents["household"][index] + np.int32(places)
        return np.where(place == agents["home"][index], own, self._hosts[1][place])


def _squares(xy: NDArray[np.float64], side: float) -> Ints:
    """Number the squares in the order that they come, so that adding places renumbers none."""
    _, first, square = np.unique(xy // side @ [1, 1j], return_index=True, return_inverse=True)
    return np.asarray(first.argsort().argsort()[square])
