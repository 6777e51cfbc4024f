"""Who is where in a town, as a mesa-geo space. It is a view of the engine's columns."""

from collections.abc import Iterable, Iterator, Set
from contextlib import contextmanager
from copy import deepcopy
from operator import attrgetter
from typing import Any

import numpy as np
import shapely
from geopandas import GeoDataFrame, GeoSeries
from mesa_geo import GeoAgent, GeoSpace
from numpy.typing import NDArray

from ..engine.places import is_full_for
from ..engine.town import NOWHERE
from ..errors import InputError
from .town_host import TownHost


class TownSpace(GeoSpace):  # type: ignore[misc]
    """A mesa-geo space in metres, with the places and streets as layers.

    Each town agent in it has `place`, a row of `town.places`, and a `geometry` at that place. Other
    GeoAgents, such as a flood zone, can be added as to any GeoSpace.
    """

    def __init__(self, host: TownHost) -> None:
        self._host, self._state, self._indexed_at = host, host.state, 0
        self._is_changing = False
        self.town, self.router = host.town, host.town.router
        super().__init__(crs=self.town.crs)
        self.add_layer(self.town.places)
        self.add_layer(self.town.street_table)
        self.points: list[shapely.Point] = list(shapely.points(self.town.places[["x", "y"]].to_numpy()))

    def __deepcopy__(self, memo: dict[int, Any]) -> "TownSpace":
        # Only who is where is copied. The map and the routes never change, and are large.
        self._layer._invalidate()
        for fixed in (self.router, self.crs, self.transformer, *self.layers, self.points):
            memo[id(fixed)] = fixed
        copy = memo[id(self)] = TownSpace.__new__(TownSpace)
        copy.__dict__.update(deepcopy(vars(self), memo))
        return copy

    @property
    def _agent_layer(self) -> Any:
        if self._host.views.crowd and not self._is_changing:
            self._host.views.crowd.make_all()
        # mesa-geo would go on using its index after agents have moved. This has it rebuilt when it is needed.
        if self._indexed_at != self._state.moves:
            self._indexed_at = self._state.moves
            self._layer._invalidate()
        return self._layer

    @_agent_layer.setter
    def _agent_layer(self, layer: Any) -> None:
        self._layer = layer

    def to_crs(self, crs: Any, inplace: bool = False) -> Any:
        """As in mesa-geo. The town itself, which other models share, stays in its own CRS."""
        if not inplace:
            return super().to_crs(crs)
        points = GeoSeries(self.points, crs=self.crs)
        self._static_layers = [
            layer.copy() if isinstance(layer, GeoDataFrame) else layer for layer in self.layers
        ]
        super().to_crs(crs, inplace=True)
        self.points = list(points.to_crs(self.crs))
        return None

    def _extend(self, town: Any) -> None:
        """Take the same town with more places."""
        added = town.places.geometry.iloc[len(self.points) :]
        self._static_layers[0] = town.places if self.crs == town.crs else town.places.to_crs(self.crs)
        self.town, self.points = town, [*self.points, *added.to_crs(self.crs)]

    def enter(self, agent: Any, place: int | str) -> None:
        """Put a town agent who is not in the town at a place."""
        self.move(agent, place)
        self.add_agents(agent)

    def move(self, agent: Any, place: int | str) -> None:
        """Take a town agent to a place, along the shortest streets. Coming home ends its trip."""
        place, state = self.town.row_of(place), self._state
        if is_full_for(state, agent._llmabm_row, place) and state.is_in_town(agent._llmabm_row):
            raise InputError(f"{self.town.places['id'].iat[place]} is full. Use `go`, which allows for that.")
        self._state.move(row := agent._llmabm_row, place)
        if place == agent.home:
            self._state.set_activity(row, None)

    def add_agents(self, agents: Any) -> None:
        """Add one GeoAgent, or a list of them."""
        with self._changing():
            super().add_agents(agents)

    def remove_agent(self, agent: Any) -> None:
        """Take an agent out of the town."""
        with self._changing():
            super().remove_agent(agent)
        if (row := getattr(agent, "_llmabm_row", None)) is not None and self._state.is_in_town(row):
            vars(agent)["place"] = agent.place  # where it was last
            self._host.views.unstored["place"].add(row)
            self._state.move(row, NOWHERE)

    def _sort(self) -> None:
        """Put the agents in the order of their ids, as if the crowd had been made at the start."""
        agents, self._layer = self._layer.agents, type(self._layer)()
        self._layer.add_agents(sorted(agents, key=attrgetter("unique_id")))

    @contextmanager
    def _changing(self) -> Iterator[None]:
        """Adding or removing one agent needs no other to be an object."""
        self._is_changing = True
        try:
            yield
        finally:
            self._is_changing = False

    def occupants(self, place: int | str) -> Set[Any]:
        """Return who is at a place, in the order that they came. It is a live view."""
        return _Occupants(self._host, self.town.row_of(place))

    @property
    def closed_streets(self) -> frozenset[int]:
        """The numbers of the street edges that shocks have closed."""
        return self._state.journeys.closed

    def metres(self, origin: int | str, destination: int | str) -> float:
        """Return the distance between two places by open streets, which is infinite if none joins them."""
        return self._state.journeys.metres(self.town.row_of(origin), self.town.row_of(destination))

    def route(self, origin: int | str, destination: int | str) -> NDArray[np.int32]:
        """Return the numbers of the street edges between two places, in order."""
        return self._state.journeys.route(self.town.row_of(origin), self.town.row_of(destination))

    def footfall(self) -> NDArray[np.int64]:
        """Count the journeys along each street edge since `clear_footfall`."""
        return self._state.footfall()

    def clear_footfall(self) -> None:
        """Start counting journeys afresh."""
        self._state.clear_footfall()

    def get_agents_as_GeoDataFrame(self, agent_cls: type = GeoAgent) -> GeoDataFrame:  # noqa: N802
        """Return a table of the agents' attributes, with those that are columns."""
        for agent in self.agents:
            getattr(agent, "_llmabm_copy_columns", bool)()
        return super().get_agents_as_GeoDataFrame(agent_cls)


class _Occupants(Set[Any]):
    def __init__(self, host: TownHost, place: int) -> None:
        self._host, self._place = host, place

    def __len__(self) -> int:
        return int(self._host.state.places["occupancy"][self._place])

    def __iter__(self) -> Iterator[Any]:
        return iter(self._host.objects(np.array(self._host.state.occupants(self._place), np.intp)))

    def __contains__(self, agent: object) -> bool:
        row = getattr(agent, "_llmabm_row", None)
        return row is not None and bool(self._host.state.agents["place"][row] == self._place)

    @classmethod
    def _from_iterable(cls, agents: Iterable[Any]) -> set[Any]:
        return set(agents)
