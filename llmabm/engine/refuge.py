"""Where people stay while their homes are closed: with friends, in a shelter or out of town."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..llm.questions import Choice
from ..world.habits.draws import choose
from .asking import ask_groups
from .columns import Index
from .events import EventBatch, blank_numbers, coded_questions
from .places import TownSource
from .town import NOWHERE

REFUGES = ("friends", "shelter", "out_of_town")
FRIENDS, SHELTER, OUT_OF_TOWN = range(len(REFUGES))
#: An assumption, for rule-based households.
_RULE_WEIGHTS = np.array([0.5, 0.25, 0.25])
_FRIENDS_TRIED = 4


def rehouse(source: TownSource, is_closed: NDArray[np.bool_], shelters: Index) -> None:
    """Send home those whose homes have opened, and find a place for each household that has lost its own.

    They move as the closure begins, so they can still use the streets that it closes.
    """
    state, agents = source.state, source.state.agents
    housed, refuge = state.relations.residents(), agents["refuge"]
    lost = housed & is_closed[agents["home"]]
    back = np.flatnonzero(housed & ~lost & (refuge != NOWHERE))
    rows = np.flatnonzero(lost & ((refuge == NOWHERE) | is_closed[refuge]))
    refuge[back] = refuge[rows] = NOWHERE
    state.send_home(back)
    if len(rows):
        _, first, household, sizes = np.unique(agents["household"][rows], True, True, True)
        kind, place, questions = _choose(source, rows[first], sizes, is_closed, shelters)
        numbers = blank_numbers(len(rows))
        texts, which = coded_questions(questions)
        numbers[:5] = (
            agents["id"][rows],
            np.zeros(len(rows)),
            place[household],
            which[household],
            kind[household],
        )
        words = ["evacuate"], state.journeys.place_ids, texts, REFUGES
        state.event_log.add_batch(EventBatch(float(source.hours_done), numbers, words))
        refuge[rows] = place[household]
    state.displaced = int(np.count_nonzero(refuge[housed] != NOWHERE))
    state.send_home(rows)


def _choose(
    source: TownSource, heads: Index, sizes: Any, is_closed: Any, shelters: Index
) -> tuple[Any, Any, Any]:
    """Households choose among what they have. One that finds no room in a shelter chooses again."""
    state, town, ids = source.state, source.town, source.state.agents["id"][heads]
    places = np.full((len(heads), len(REFUGES)), NOWHERE)
    places[:, OUT_OF_TOWN] = town.places.query("out_of_town and kind == 'leisure'").index[0]
    for attempt in range(_FRIENDS_TRIED):
        friend = state.friends_of(heads, source.draws.in_bulk(source.time, ids, f"host {attempt}"))
        places[:, FRIENDS] = np.where(is_closed[friend], places[:, FRIENDS], friend)
    can = places != NOWHERE
    room = state.room()
    can[:, SHELTER] = room[shelters].max(initial=0) >= sizes
    kind, questions = _ask(source, can, source.draws.in_bulk(source.time, ids, "refuge"))
    points, seeking = state.relations.layout.points, np.flatnonzero(kind == SHELTER)
    for at in seeking[np.argsort(source.draws.in_bulk(source.time, ids[seeking], "queue"))].tolist():
        if len(free := shelters[room[shelters] >= sizes[at]]):
            places[at, SHELTER] = nearest = free[
                abs(points[free] - points[state.agents["home"][heads[at]]]).argmin()
            ]
            room[nearest] -= sizes[at]
    if len(refused := seeking[places[seeking, SHELTER] == NOWHERE]):
        can[:, SHELTER] = False
        kind[refused], questions[refused] = _ask(
            source, can[refused], source.draws.in_bulk(source.time, ids[refused], "again")
        )
    return kind, places[np.arange(len(heads)), kind], questions


def _ask(source: TownSource, can: NDArray[np.bool_], uniform: NDArray[np.float64]) -> tuple[Any, Any]:
    kind, questions = choose(can * _RULE_WEIGHTS, uniform), np.full(len(can), None)
    if source.asks and len(at := np.flatnonzero(can.sum(axis=1) > 1)):
        words = source.words("refuge")

        def question(*has: int) -> Choice:
            options = {name: words[name] for name, may in zip(REFUGES, has, strict=True) if may}
            return Choice.of(source.prompt("refuge", ""), options)

        chosen, questions[at] = ask_groups(source, list(can[at].T), question, uniform[at])
        kind[at] = [REFUGES.index(name) for name in chosen]
    return kind, questions
