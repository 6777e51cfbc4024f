"""Every journey in a town, with what its event says of it."""

from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from ...modelling.town_host import TownHost
from .events import Words

_KEYS = ["time", "row", "place"]


class TripLog:
    """The engine tells it of each move, whoever makes it. A copy of the model tells nobody."""

    def __init__(self, host: TownHost, words: Words) -> None:
        self._host, self._words = host, words
        self._moves: list[NDArray[np.int32]] = []
        self._single: list[tuple[int, int, int, int]] = []
        self._modes = np.zeros(0, np.int32)

    def __deepcopy__(self, memo: object) -> None:
        return None

    def __call__(self, rows: Any, origins: Any, places: Any) -> None:
        """Note one agent's move, or those of an array of agents."""
        time = int(self._host.event_time())
        if isinstance(rows, np.ndarray):
            self._gather()
            self._moves.append(np.array([np.full(len(rows), time), rows, origins, places], np.int32))
        else:
            self._single.append((time, rows, origins, places))

    def end_day(self, events: dict[str, NDArray[Any]]) -> dict[str, Any]:
        """Return the day's trips. An agent's nth arrival at a place in an hour has its nth event there."""
        self._gather()
        moves = np.concatenate([np.empty((4, 0), np.int32), *self._moves], axis=1)
        trips, self._moves = pd.DataFrame(moves.T, columns=["time", "row", "origin", "place"]), []
        told = pd.DataFrame(events)
        told = told[told["metres"].notna() | (told["purpose"] > 0)]  # the others are not about a journey
        trips, told = (each.assign(nth=each.groupby(_KEYS).cumcount()) for each in (trips, told))
        trips = trips.merge(told, how="left", on=[*_KEYS, "nth"])
        trips = trips[trips["action"].notna() | (trips["origin"] != trips["place"])]
        rows, origins, places = (trips[name].to_numpy() for name in ("row", "origin", "place"))
        coded = trips.reindex(columns=["action", "purpose", "outcome", "mode"]).fillna(0).astype(np.int32)
        going_home = (coded["action"] == 0) & (places == self._host.state.agents["home"][rows])
        coded["action"] = coded["action"].mask(going_home, self._words["home"])
        coded["mode"] = self._carried(coded["mode"], rows, going_home)
        metres = trips["metres"].to_numpy(np.float32, copy=True)
        unknown = np.isnan(metres)
        metres[unknown] = self._host.state.journeys.all_metres(origins[unknown], places[unknown])
        return {
            "agent": self._host.state.agents["id"][rows],
            "time": trips["time"].to_numpy(),
            "origin": origins,
            "destination": places,
            **{str(name): self._words.text(codes.to_numpy(np.int32)) for name, codes in coded.items()},
            "metres": metres,
        }

    def _gather(self) -> None:
        if self._single:
            self._moves.append(np.array(self._single, np.int32).T)
            self._single = []

    def _carried(self, modes: pd.Series, rows: NDArray[Any], going_home: pd.Series) -> pd.Series:
        """People come home as they last travelled, which may have been yesterday."""
        self._modes = np.pad(self._modes, (0, self._host.state.agents.size - len(self._modes)))
        latest = (
            modes.mask(modes == 0).groupby(rows).ffill().fillna(pd.Series(self._modes[rows], modes.index))
        )
        self._modes[rows] = latest
        return modes.mask(going_home & (modes == 0), latest.astype(np.int32))
