"""A town's events of one day as whole numbers, from which its visits and trips are counted in bulk."""

from collections.abc import Iterable, Sequence
from itertools import groupby
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from ...engine.events import SCHEMA, EventBatch
from ...modelling.town_host import TownHost
from ...world.habits import ACTIVITIES
from ...world.modes import MODES

_CODED = ("action", "outcome", "mode")


class Words(dict[str | None, int]):
    """Numbers for words, which stay the same through a run. None is 0."""

    def __init__(self) -> None:
        super().__init__({None: 0})

    def __missing__(self, word: str) -> int:
        return self.setdefault(word, len(self))

    def codes(self, words: Iterable[str | None]) -> NDArray[np.int32]:
        """Return the number of each."""
        return np.fromiter(map(self.__getitem__, words), np.int32)

    def text(self, codes: NDArray[Any]) -> pa.Array:
        """Return the word of each."""
        return pa.array(list(self), pa.string()).take(codes)


def events_at_places(host: TownHost, words: Words) -> dict[str, NDArray[Any]]:
    """Return today's events at the town's places: `row`, `place`, `time`, `metres` and coded words.

    `purpose` is what daily.csv counts the event as, after "visits_".
    """
    parts = [_singly([], host, words)]
    for is_batch, some in groupby(host.state.event_log.today(), lambda part: isinstance(part, EventBatch)):
        found: list[Any] = list(some)
        parts += [_in_bulk(each, words) for each in found] if is_batch else [_singly(found, host, words)]
    events = {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}
    ids = host.state.agents["id"]
    row_of_id = np.full(max(ids.max(initial=0), events["agent"].max(initial=0)) + 1, -1, np.int32)
    row_of_id[ids] = np.arange(len(ids))
    events["row"] = row_of_id[events.pop("agent")]
    if (events["row"] < 0).any():  # a plain Mesa agent
        events = {name: column[events["row"] >= 0] for name, column in events.items()}
    return events | {"purpose": _purposes(events, host, words)}


def _purposes(events: dict[str, NDArray[Any]], host: TownHost, words: Words) -> NDArray[np.int32]:
    actions = [*host.state.rulebook.actions.values(), *(host.habits.actions.values() if host.habits else ())]
    counted = {words[each.name]: words[each.counts_as] for each in actions if each.counts_as}
    tried, of_residents = words.codes(["done", "failed"]), words.codes(ACTIVITIES)
    purpose_of, codes = np.zeros(len(words), np.int32), np.arange(len(words))
    purpose_of[list(counted)] = list(counted.values())
    purpose = purpose_of[events["action"]]
    may_count = host.state.agents["resident"][events["row"]] | ~np.isin(codes, of_residents)[purpose]
    return np.asarray(np.where(may_count & np.isin(codes, tried)[events["outcome"]], purpose, 0))


def _in_bulk(batch: EventBatch, words: Words) -> dict[str, NDArray[Any]]:
    numbers = dict(zip(SCHEMA.names[1:], batch.numbers, strict=True))
    at = np.flatnonzero(numbers["place"] >= 0)
    lists = {"action": batch.words[0], "outcome": batch.words[3], "mode": MODES}
    found = {name: numbers[name][at] for name in ("agent", "place")}
    found |= {name: words.codes([*lists[name], None])[numbers[name][at]] for name in _CODED}
    metres = numbers["metres"][at].astype(np.float32)
    return found | {
        "time": np.full(len(at), batch.time, np.int32),
        "metres": np.where(metres < 0, np.nan, metres),
    }


def _singly(events: Sequence[tuple[Any, ...]], host: TownHost, words: Words) -> dict[str, NDArray[Any]]:
    rows, at = host.town._rows, SCHEMA.names.index("place")
    placed = [event for event in events if event[at] in rows]
    columns: dict[str, Any] = {name: [event[n] for event in placed] for n, name in enumerate(SCHEMA.names)}
    return {
        "agent": np.array(columns["agent"], np.int32),
        "place": np.array([rows[place] for place in columns["place"]], np.int32),
        **{name: words.codes(columns[name]) for name in _CODED},
        "time": np.array(columns["time"], np.int32),
        "metres": np.array(columns["metres"], np.float32),
    }
