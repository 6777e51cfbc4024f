"""One agent or one place, looked at closely."""

import random
import re
from collections import Counter
from collections.abc import Mapping
from typing import Any

import numpy as np
import pyarrow as pa
import solara
from mesa.visualization.utils import force_update

from ...engine.choices import Decision
from ...errors import LLMABMError
from ...modelling.model import Model
from ..driven import Driven
from ..frames import Frame
from ..history import ACTION, AGENT, PLACE, Events
from ..interviews import hold_interview
from ..recording import Recording
from ..sources import Source
from .views import as_json, use_source, view, worded

_show = view("inspector")
_TRAIL, _HISTORY, _OCCUPANTS = 12, 20, 40
_LONGEST_QUESTION = 500
_OWN_PLACES = {"Now at": "place", "Home": "home", "Staying at": "refuge", "Work or school": "base"}


@solara.component
def Inspector(model: Model | Source) -> None:
    """Show the agent or place that was clicked: who it is, its state, its past, and how it last decided.

    An agent can be interviewed there too.
    """
    source = use_source(model)
    frame, selected = source.frame, source.selected.value
    problem, set_problem = solara.use_state("")

    def ask(agent: int, question: str) -> None:
        if isinstance(source, Driven):
            source.interview(agent, question)
        elif frame and isinstance(model, Model):  # under Mesa's own controls there is no worker
            try:
                source.interviews += (hold_interview(model, agent, question, frame),)
            except LLMABMError as error:
                set_problem(str(error))
            force_update()

    def receive(message: Mapping[str, Any]) -> None:
        set_problem("")
        if "question" in message:
            ask(int(message["id"]), str(message["question"])[:_LONGEST_QUESTION])
        elif "id" in message:
            source.select(str(message["kind"]), int(message["id"]))
        elif frame and len(frame.agents):
            # Its own generator, in case the model draws from the module's.
            source.select(
                "agent", random.Random().choice(list(frame.decisions) or frame.agents["id"].to_pylist())
            )

    personas = source.personas if isinstance(source, Recording) else {}
    shown = solara.use_memo(lambda: describe_selected(frame, selected, personas), [frame, selected, personas])
    asks = bool(frame and frame.llm != "rules") and not (isinstance(source, Recording) and source.is_example)
    _show(as_json(shown | {"interviews": source.interviews, "asks": asks, "problem": problem}), receive)


def describe_selected(
    frame: Frame | None,
    selected: tuple[str, int] | None,
    personas: Mapping[int, tuple[str, int]] | None = None,
) -> dict[str, Any]:
    """Return what the inspector shows. `personas` stand in for those that the frame lacks."""
    if frame is None or selected is None:
        return {}
    kind, number = selected
    if kind == "place" and frame.scene and 0 <= number < len(frame.scene.xy):
        return {"place": _place(frame, number)}
    if kind == "agent" and (row := frame.row_of(number)) is not None:
        return {"agent": _agent(frame, row, (personas or {}).get(number))}
    return {"missing": f"There is no {kind} {number} at this step."}


def trail_of(frame: Frame, agent: int) -> list[dict[str, Any]]:
    """Return an agent's latest events, newest first."""
    return _latest(frame, frame.past.where(AGENT, agent), _TRAIL)


def _agent(frame: Frame, row: int, stand_in: tuple[str, int] | None) -> dict[str, Any]:
    (agent,) = frame.agents.slice(row, 1).to_pylist()
    places, notes, state = [], [], _state(frame.variables, row)
    if frame.scene:
        for label, key in _OWN_PLACES.items():
            if agent[key] is not None:
                places.append([label, agent[key], frame.scene.name(agent[key])])
    if agent["persona"] is None and stand_in:
        agent["persona"] = stand_in[0]
        notes += [f"This is how the agent described itself at step {stand_in[1]}."] * (
            stand_in[1] != frame.step
        )
    told, age = re.search(r"(\d+)-year-old", agent["persona"] or ""), dict(state).get("age")
    if told and age and told[1] != age:
        notes.append(
            f"Its own age is {age}. One age stands for everyone of its kind, so that they share answers."
        )
    group, colour = frame.group_of(row)
    step = None if agent["decided"] is None else int(agent["decided"])
    return {
        **{key: agent[key] for key in ("id", "type", "persona")},
        "group": group,
        "colour": colour,
        "notes": notes,
        "places": places,
        "state": state,
        "trail": trail_of(frame, agent["id"]),
        "decided": None if step is None else frame.when(step),
        "decisions": [_decision(frame, each, step or 0) for each in frame.decisions.get(agent["id"], ())],
        "habit": frame.habits and frame.habits.of(agent["id"]),
        "rules": frame.llm == "rules",
    }


def _decision(frame: Frame, decision: Decision, step: int) -> dict[str, Any]:
    question, prompt = decision.question, decision.question.prompt
    phrasings = dict(zip(question.options, question.phrasings, strict=True))
    options = sorted(decision.probabilities.items(), key=lambda item: -item[1])
    told, note = [prompt.facts.get(name) for name in ("day", "time")], ""
    if frame.calendar and all(isinstance(each, str) for each in told):
        note = (
            f"This was asked on {frame.when(step, in_full=True)}. The prompt's “{told[0]}, {told[1]}” stands "
            "for all days of that kind and the hours around then, so that agents share answers."
        )
    return {
        **{part: getattr(prompt, part) for part in ("template", "system", "user", "reply")},
        "options": [[name, probability, phrasings[name]] for name, probability in options],
        "chosen": decision.chosen,
        "coverage": decision.probabilities.coverage,
        "note": note,
    }


def _place(frame: Frame, row: int) -> dict[str, Any]:
    assert frame.scene is not None
    place, agents = frame.scene.town.places.iloc[row], frame.agents
    inside, events = np.flatnonzero(agents["place"].to_numpy() == row), frame.past.where(PLACE, row)
    facts = [["use", f"{place['kind']} (inferred)" if place["inferred"] else place["kind"]]]
    facts += [["kind", place["label"]]] if place["label"] != place["kind"] else []
    if place["dwellings"]:
        residents = np.count_nonzero(agents["home"].to_numpy() == row)
        facts += [["dwellings", str(place["dwellings"])], ["residents", str(residents)]]
    return {
        "name": frame.scene.name(row),
        "id": place["id"],
        "closed": row in frame.closed,
        "state": facts + _state(frame.places, row),
        "count": len(inside),
        "occupants": [
            [agents["id"][at].as_py(), agents["type"][at].as_py(), *frame.group_of(at)]
            for at in inside[:_OCCUPANTS].tolist()
        ],
        "totals": [[frame.past.words[code], n] for code, n in Counter(events[ACTION].tolist()).most_common()],
        "history": _latest(frame, events, _HISTORY),
    }


def _state(table: pa.Table, row: int) -> list[list[str]]:
    values = {name: table[name][row].as_py() for name in table.column_names}
    return [[name.replace("_", " "), worded(value)] for name, value in values.items() if value is not None]


def _latest(frame: Frame, events: Events, count: int) -> list[dict[str, Any]]:
    latest, words, scene = [], frame.past.words, frame.scene
    for step, agent, action, place, outcome in events[:, : -count - 1 : -1].T.tolist():
        row = place if scene and place >= 0 else None
        elsewhere = words[-2 - place] if place < -1 else None
        latest.append(
            {
                "when": frame.when(step),
                "agent": agent,
                "action": words[action],
                "outcome": "" if words[outcome] in ("done", "chosen") else words[outcome].replace("_", " "),
                "place": row,
                "where": scene.name(row) if scene and row is not None else elsewhere,
            }
        )
    return latest
