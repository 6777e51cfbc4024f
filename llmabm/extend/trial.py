"""Try a draft on a fork of the model, beside a fork without it. The model itself is never touched."""

import copy
import logging
import random
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from numbers import Real
from operator import attrgetter
from statistics import fmean

import numpy as np

from ..agent import Agent
from ..errors import LLMError, StorageError
from ..llm.ledger import Ledger
from ..model import Model
from ..town_model import TownModel
from ..world.events import EventLog
from ..world.features import Feature
from .approvals import parse_feature, sha256_of
from .requests import Trial, TrialRow


def cohort(model: Model, askers: Sequence[int], size: int) -> list[int]:
    """Pick the agents who get the feature: the commonest kind of asker, and others described alike.

    Agents who are alike share their questions, so this keeps a trial cheap.
    """
    agents = {agent.unique_id: agent for agent in model._askers(model.agents)}
    present = [agents[id_] for id_ in askers if id_ in agents]
    if not present:  # a researcher's own wish: take a spread of everyone
        return sorted(random.Random(model.seed).sample(sorted(agents), min(size, len(agents))))
    personas = [agent._persona() for agent in present]
    typical = present[personas.index(max(personas, key=personas.count))]
    description, persona = typical.describe(), typical._persona()
    alike = [agent for agent in agents.values() if agent.describe() == description]
    alike.sort(key=lambda agent: (agent not in present, agent._persona() != persona))
    return sorted(agent.unique_id for agent in (alike if len(alike) >= len(present) else present)[:size])


class Trials:
    """Trials from one moment of a model. They share the fork that has no feature."""

    def __init__(self, model: Model, ledger: Ledger, days: int) -> None:
        self._model, self._ledger, self._days = model, ledger, days
        self._control: tuple[Model, list[dict[str, object]]] | None = None

    def run(self, name: str, text: str, among: Sequence[int]) -> Trial:
        """Try a feature file on the agents with these ids."""
        trial = Trial(sha256=sha256_of(text), agents=len(among), days=self._days)
        feature, offered = parse_feature(text, name), False
        try:
            with _kept_apart():
                if self._control is None:
                    control = self._fork()
                    self._control = control, [row for row in self._steps(control) if row is not None]
                fork, rows = self._fork(), []
                fork.add_feature(feature, extension=name, among=frozenset(among))
                for row in self._steps(fork):
                    offered = offered or _is_offered(fork, feature, among)
                    rows += [] if row is None else [row]
        except (LLMError, StorageError):
            raise  # these say nothing about the draft
        except Exception as error:  # a draft can break a user's own code in any way
            trial.problems.append(f"The trial stopped with {type(error).__name__}: {error}")
            return trial
        if name in fork.rulebook.switched_off:
            trial.problems.append(fork.rulebook.switched_off[name])
        elif feature.action and not (offered or any(fork.rulebook.uses[a.name] for a in feature.action)):
            trial.problems.append("No agent in the trial was ever offered it.")
        trial.rows = list(_compared(feature, among, self._control, (fork, rows)))
        return trial

    def _fork(self) -> Model:
        model = self._model
        fork = copy.deepcopy(model, {id(model.ledger): self._ledger, id(model.event_log): EventLog()})
        fork.on_batch = None
        fork.rulebook.uses.clear()
        return fork

    def _steps(self, fork: Model) -> Iterator[dict[str, object] | None]:
        """Step a fork, and yield after each step: the day's row at the end of a day, and otherwise None."""
        for _ in range(self._days * fork.steps_per_day):
            fork.step()
            if int(fork.time) % fork.steps_per_day:
                yield None
            else:
                fork.event_log.drain()
                yield fork.daily[-1] if isinstance(fork, TownModel) else fork.summarise_day()


def _members(model: Model, among: Sequence[int]) -> list[Agent]:
    wanted = set(among)
    return [agent for agent in model.agents if agent.unique_id in wanted]


def _is_offered(fork: Model, feature: Feature, among: Sequence[int]) -> bool:
    members = _members(fork, among)
    return any(a in fork.rulebook.offered(agent, a.occasion) for a in feature.action for agent in members)


def _compared(
    feature: Feature, among: Sequence[int], *sides: tuple[Model, list[dict[str, object]]]
) -> Iterator[TrialRow]:
    def row(measure: str, values: list[float]) -> TrialRow:
        return TrialRow(measure=measure, without=round(values[0], 4), with_it=round(values[1], 4))

    forks = [fork for fork, _ in sides]
    for action in feature.action:
        yield row(f"{action.name}, times done", [fork.rulebook.uses[action.name] for fork in forks])
    written = {name for part in (*feature.action, *feature.rule) for name in part.effects}
    for each in (*forks[0].rulebook.in_force, feature):
        for name, variable in each.state.items():
            if name in written and variable.of != "place":
                scope, start = attrgetter(forks[0].scopes[variable.of]), fmean(variable.start_range)
                values = [[scope(a).get(name, start) for a in _members(fork, among)] for fork in forks]
                yield row(f"{name}, their mean at the end", [fmean(v or [start]) for v in values])
    for column in sides[1][1][-1] if sides[1][1] else ():
        series = [[day.get(column, 0) for day in rows] for _, rows in sides]
        if all(isinstance(value, Real) for values in series for value in values):
            means = row(f"{column}, everyone's daily mean", [fmean(v) for v in series])  # type: ignore[arg-type]
            if means.without != means.with_it and np.isfinite([means.without, means.with_it]).all():
                yield means


@contextmanager
def _kept_apart() -> Iterator[None]:
    """Restore the global random streams, which a user's code may draw from, and hold back warnings."""
    log = logging.getLogger("llmabm")
    states, level = (random.getstate(), np.random.get_state()), log.level
    log.setLevel(logging.ERROR)
    try:
        yield
    finally:
        random.setstate(states[0])
        np.random.set_state(states[1])
        log.setLevel(level)
