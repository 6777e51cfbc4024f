"""The features in force in one model, ready to run for one agent or for many rows at once.

Many rows give what taking them one at a time, in order, would give.
"""

import logging
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from functools import cache
from itertools import chain
from pathlib import Path
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

from ..errors import InputError
from .compiling import Compiled, FeatureError, Language, NotApplicableError, Parts, World, compile_feature
from .expressions import names_in
from .format import DAILY, Action, Feature, Need, read_feature
from .operations import Reader, Rows
from .plans import ActionPlan, AmendmentPlan, Plans
from .scopes import mentioned
from .texts import expressions_of, in_starting_order
from .waves import fixed_steps, waves

log = logging.getLogger("llmabm")

type Mask = NDArray[np.bool_]


class Actor(Protocol):
    """What a rulebook needs of an agent, beyond its model's facts and scopes."""

    def draw(self, purpose: str) -> float:
        """Return a repeatable number in [0, 1)."""


class _Index:
    """The parts of several features, by when they apply."""

    def __init__(self, parts: Sequence[Parts]) -> None:
        self.actions = {each.action.name: each for part in parts for each in part.actions}
        self.needs = [need for part in parts for need in part.needs]
        self.offers = _grouped((c.action.occasion, (c.action, c.when)) for c in self.actions.values())
        self.tells = _grouped(
            (t.occasion, ((t.text, f), when)) for part in parts for t, when, f in part.tells
        )
        self.rules = _grouped((rule[0].every, rule) for part in parts for rule in part.rules)


class Rulebook:
    """Offers actions, applies effects, and runs rules.

    An extension that fails while running is switched off. A failure in any other feature is an error,
    because the scenario would mean nothing without it.

    Args:
        facts: For each name that expressions may read, a function of the agent.
        scopes: For each thing that can have variables, a function from the agent to their dict.
        occasions: The questions that actions and sentences can belong to.
        handlers: The Python functions of an agent that actions may name.
        may_lack: Tells whether an agent is of a kind that need not have every fact and scope.
        world: What format 2 needs besides.

    Attributes:
        actions: Every action in force, by name, and `variables` likewise.
        plans: The compiled parts of each feature of format 2.
        parameters: The value of each of their parameters.
        additions: The features that the user has added to the scenario's own.
        waiting: Those of them that are still to be put in force.
        uses: How often each action has worked.
        switched_off: Why each extension that failed did so.
        warns: Whether that is also logged.
    """

    def __init__(
        self,
        facts: Mapping[str, Reader],
        scopes: Mapping[str, Reader],
        occasions: Sequence[str],
        handlers: Mapping[str, Callable[[Any], object]] | None = None,
        may_lack: Callable[[Any], bool] = lambda agent: False,
        world: World | None = None,
    ) -> None:
        self._language = Language(
            facts, scopes, (*occasions, DAILY), handlers or {}, may_lack, world or World()
        )
        self.additions: list[Feature] = []
        self.waiting: list[Feature] = []
        self._loaded: list[Compiled] = []
        self.uses: Counter[str] = Counter()
        self.switched_off: dict[str, str] = {}
        self.warns = True
        self._index()

    @property
    def in_force(self) -> list[Feature]:
        """The features, in the order they were added."""
        return [compiled.feature for compiled in self._loaded]

    @property
    def extensions(self) -> dict[str, Feature]:
        """Those of them that are extensions, by the extension's name."""
        return {compiled.extension: compiled.feature for compiled in self._loaded if compiled.extension}

    def add(
        self,
        feature: Feature,
        agents: Iterable[Actor] = (),
        *,
        extension: str | None = None,
        among: Collection[int] | None = None,
        check: Callable[[Feature, Plans | None], None] | None = None,
    ) -> None:
        """Put a feature in force, and give `agents` its starting state. If it is wrong, nothing changes.

        Args:
            feature: What to add.
            agents: Those that exist already.
            extension: Its name as an extension. It replaces any earlier one of that name.
            among: The ids of the only agents that it applies to.
            check: Is given the compiled feature, and may refuse it.
        """
        others = [each for each in self._loaded if extension is None or each.extension != extension]
        try:
            for needed in self._built_in_for(feature, others):
                others.insert(0, compile_feature(needed, self._language, others, None, None))
            compiled = compile_feature(feature, self._language, others, extension, among)
            if check:
                check(feature, compiled.plans)
        except InputError as error:
            raise InputError(f"The feature {feature.name!r}: {error}") from None
        # A new version keeps its place, since later extensions may use its variables.
        later = (n for n, each in enumerate(self._loaded[::-1]) if extension and each.extension == extension)
        at = len(others) - next(later, 0)
        self._loaded = [*others[:at], compiled, *others[at:]]
        self.switched_off.pop(extension or "", None)
        self._index()
        for agent in agents:
            self.start(agent)

    def withdraw(self, extension: str) -> None:
        """Take an extension out of force. What it has changed stays changed."""
        self._loaded = [compiled for compiled in self._loaded if compiled.extension != extension]
        self._index()

    def withdraw_additions(self) -> None:
        """Leave only the scenario's own features in force."""
        self._loaded = [c for c in self._loaded if not c.extension and c.feature not in self.additions]
        self.waiting = []
        self._index()

    @contextmanager
    def guarding(self) -> Iterator[None]:
        """End a block, and switch off an extension, if that fails in it."""
        try:
            yield
        except FeatureError as error:
            self._switch_off(error)

    def plan_of(self, action: Action) -> ActionPlan | None:
        """Return how an action of format 2 is carried out."""
        return self._action_plans.get(action.name)

    def amendments_of(self, action: Action) -> list[AmendmentPlan]:
        """Return the amendments to an action."""
        return self._amendments.get(action.name, [])

    def handle(self, action: Action, rows: Rows) -> None:
        """Call any handler of an action of format 2, for those for whom it has worked."""
        self.uses[action.name] += len(rows)
        self._rows.actions[action.name].effects(rows)

    def has_rules(self, every: str) -> bool:
        """Tell whether any rule runs every "step", or every "day"."""
        return every in self._one.rules

    def offers(self, occasion: str) -> bool:
        """Tell whether any action belongs to an occasion."""
        return occasion in self._one.offers

    def start(self, agent: Actor, scopes: Collection[str] | None = None) -> None:
        """Give an agent the starting value of each variable that it lacks, in all scopes or in some."""
        for name, state in self._states_of(agent, scopes):
            if name not in self._starts:
                self._start(name, state, agent.draw)
            elif name not in state and scopes is None:  # only a finished agent has every fact
                with self.guarding():
                    self.start_variable(name, self._language.world.row_of(agent))

    def start_own(self, state: dict[str, float], draw: Callable[[str], float]) -> None:
        """Give the starting values of just its own variables to an agent that is still being built."""
        for name, variable in self.variables.items():
            if variable.of == "agent" and name not in self._starts:
                self._start(name, state, draw)

    def variables_of(self, agent: Actor) -> dict[str, float]:
        """Return the values of an agent's own variables, and of those that it shares now."""
        return {name: state.get(name, 0.0) for name, state in self._states_of(agent)}

    def offered(self, agent: Actor, occasion: str = "activity") -> list[Action]:
        """Return the actions whose conditions hold for an agent."""
        try:
            found = [action for action, when in self._one.offers.get(occasion, ()) if when(agent)]
            if self._amendments:
                row = self._language.world.row_of(agent)
                found = [a for a in found if all(each.ready(row)[0] for each in self.amendments_of(a))]
            return found
        except FeatureError as error:
            self._switch_off(error)
            return self.offered(agent, occasion)

    def is_offered(self, action: Action, agent: Actor) -> bool:
        """Tell whether an action's condition holds for an agent, as it does if no feature declares it."""
        with self.guarding():
            return (compiled := self._one.actions.get(action.name)) is None or bool(compiled.when(agent))
        return False

    def told(self, agent: Actor, occasion: str = "activity") -> str:
        """Return the sentences that apply to an agent."""
        return " ".join(self.sentences(agent, occasion))

    def sentences(self, agent: Actor, occasion: str = "activity") -> list[str]:
        """Return them one by one."""
        try:
            told = [tell for tell, when in self._one.tells.get(occasion, ()) if when(agent)]
            return [fill(self._language.world.row_of(agent))[0][0] if fill else text for text, fill in told]
        except FeatureError as error:
            self._switch_off(error)
            return self.sentences(agent, occasion)

    def unmet(self, agent: Actor) -> list[Need]:
        """Return the declared needs that an agent has now."""
        return [need for need, holds in self._tested(lambda: self._one.needs, agent) if holds]

    def apply(self, action: Action, agent: Actor) -> bool:
        """Draw an action's chance, apply the effects of success or of failure, and say which it was."""
        if (compiled := self._one.actions.get(action.name)) is None:
            return False  # its extension was switched off while the agent was deciding
        if self.plan_of(action):
            raise InputError(f"{action.name} is of format 2, so do it with the agent's `perform` or `go`.")
        try:
            if (chance := compiled.chance(agent)) < 1 and agent.draw(f"chance {action.name}") >= chance:
                compiled.otherwise(agent)
                return False
            compiled.effects(agent)
        except NotApplicableError:
            return False
        except FeatureError as error:
            self._switch_off(error)
            return False
        self.uses[action.name] += 1
        return True

    def run_rules(self, every: str, agents: Iterable[Actor]) -> None:
        """Apply the rules for "step" or "day" to each agent, in the order they were declared."""
        for agent in agents:
            for _, extension, when, effects in self._one.rules.get(every, ()):
                try:
                    if extension not in self.switched_off and when(agent):
                        effects(agent)
                except NotApplicableError:
                    pass
                except FeatureError as error:
                    self._switch_off(error)

    def read_by_rules(self, every: str) -> set[str]:
        """Return the facts and variables that the rules for "step" or "day" read or set."""
        rules = [rule for rule, *_ in self._one.rules.get(every, ())]
        texts = [text for rule in rules for text in (rule.when, *rule.effects, *rule.effects.values())]
        return {name for text in texts for name in names_in(text)}

    def read_by(self, action: Action) -> Collection[str]:
        """Return the facts and variables that trying an action reads or sets."""
        return self._read_by.get(action.name, ())

    def start_rows(self, rows: Rows) -> None:
        """Do `start` for many agents. The first to lack a shared variable draws it."""
        for name in self.variables:
            self.start_variable(name, rows)

    def start_variable(self, name: str, rows: Rows) -> None:
        """Give one variable its starting value, wherever some rows lack it."""
        variable = self.variables[name]
        lacking, (low, high) = rows[np.isnan(rows.read(variable.of, name))], variable.start_range
        first = lacking[np.unique(lacking.owners(variable.of), return_index=True)[1]]
        if name not in self._starts:
            first.write(
                variable.of, name, low + ((high - low) * first.draw(f"start {name}") if low < high else 0.0)
            )
        elif len(first):
            first.write(variable.of, name, np.clip(self._starts[name](first), low, high))

    def unmet_in_rows(self, rows: Rows) -> list[tuple[Need, Mask]]:
        """Return each declared need, and which of many agents have it now."""
        return self._tested(lambda: self._rows.needs, rows)

    def told_to_rows(self, rows: Rows, occasion: str = "activity") -> list[tuple[str, Mask]]:
        """Return each sentence, in each way that it is filled, and which of many agents it applies to."""
        found = []
        for (text, fill), holds in self._tested(lambda: self._rows.tells.get(occasion, ()), rows):
            if fill is None:
                found.append((text, holds))
            elif holds.any():
                with self.guarding():
                    which = np.full(len(rows), -1)
                    texts, which[holds] = fill(rows[holds])
                    found += [(each, which == number) for number, each in enumerate(texts)]
        return found

    def offered_to_rows(self, action: Action, rows: Rows) -> Mask:
        """Tell for which of many agents an action's condition holds."""

        def conditions() -> list[tuple[int, Reader]]:
            own = [compiled.when] if (compiled := self._rows.actions.get(action.name)) else []
            return list(enumerate([*own, *(each.ready for each in self.amendments_of(action) if own)]))

        found = [holds for _, holds in self._tested(conditions, rows)]
        return np.asarray(np.all(found, axis=0)) if found else np.zeros(len(rows), bool)

    def apply_to_rows(self, action: Action, rows: Rows) -> Mask:
        """Do `apply` for many agents, who may come more than once."""
        worked, compiled = np.zeros(len(rows), bool), self._rows.actions.get(action.name)
        if compiled is None or not len(rows):
            return worked
        if (steps := self._steps[action.name]) is not None:  # then the order cannot matter
            for name, amount, is_added in steps:
                of, low, high = (variable := self.variables[name]).of, variable.min, variable.max
                if is_added:
                    rows.add(of, name, amount, low, high)
                else:
                    rows.write(of, name, min(high, max(low, amount)))
            self.uses[action.name] += len(rows)
            return ~worked
        written = {self.variables[name].of for name in (*action.effects, *action.otherwise)}
        # What everyone was offered may have run out. A place's variable was read where they set out from.
        used_up = names_in(action.when) & action.effects.keys()
        is_rationed = any(self.variables[name].of not in ("agent", "place") for name in used_up)
        try:
            for at in waves(rows, written, repeats=True):
                wave = rows[at]
                if is_rationed:
                    at, wave = at[holds := compiled.when(wave)], wave[holds]
                if action.chance != "1":
                    failed = wave.draw(f"chance {action.name}") >= compiled.chance(wave)
                    compiled.otherwise(wave[failed])
                    at, wave = at[~failed], wave[~failed]
                compiled.effects(wave)
                worked[at] = True
        except FeatureError as error:
            self._switch_off(error)
        self.uses[action.name] += int(np.count_nonzero(worked))
        return worked

    def run_rules_on_rows(self, every: str, rows: Rows) -> None:
        """Do `run_rules` for many agents."""
        rules = self._rows.rules.get(every, ()) if len(rows) else ()
        written = {(self.variables[name].of, name) for rule, *_ in rules for name in rule.effects}
        before = {key: rows.read(*key) for key in written}
        with suppress(FeatureError):
            for wave in (rows[at] for at in waves(rows, {scope for scope, _ in written})):
                for _, _, when, effects in rules:
                    if len(some := wave[when(wave)]):
                        effects(some)
            return
        # A failing extension holds for those before the agent at which it fails, so that one must be found.
        for key, values in before.items():
            rows.write(*key, values)
        self.run_rules(every, rows.one_by_one())

    def _start(self, name: str, state: dict[str, float], draw: Callable[[str], float]) -> None:
        if name not in state:
            low, high = self.variables[name].start_range
            state[name] = low if low == high else low + (high - low) * draw(f"start {name}")

    def _tested[T](self, parts: Callable[[], Iterable[tuple[T, Reader]]], who: object) -> list[tuple[T, Any]]:
        try:
            return [(part, when(who)) for part, when in parts()]
        except FeatureError as error:
            self._switch_off(error)
            return self._tested(parts, who)

    def _states_of(self, agent: Actor, scopes: Collection[str] | None = None) -> Iterable[tuple[str, Any]]:
        for name, variable in self.variables.items():
            try:
                if scopes is None or variable.of in scopes:
                    yield name, self._language.scopes[variable.of](agent)
            except AttributeError:
                if not self._language.may_lack(agent):
                    raise

    def _built_in_for(self, feature: Feature, others: Sequence[Compiled]) -> list[Feature]:
        """Return the built-in features whose variables a feature reads, and no feature declares."""
        if feature.format == 1 or "place" not in self._language.world.built_in:
            return []
        features = (feature, *(each.feature for each in others))
        declared = {name for each in features for name in (*each.variables, *each.parameter, *each.measure)}
        unknown = {name for text in expressions_of(feature) for name in mentioned(text)} - declared
        unknown -= {*self._language.facts, *self._language.world.built_in["agent"]}
        return [each for each in _built_in() if unknown & each.state.keys()]

    def _switch_off(self, error: FeatureError) -> None:
        if error.extension is None:
            raise error
        self.switched_off[error.extension] = str(error)
        self.withdraw(error.extension)
        if self.warns:
            log.warning("The extension %s was switched off, and the run goes on. %s", error.extension, error)

    def _index(self) -> None:
        variables = {name: v for each in self._loaded for name, v in each.feature.variables.items()}
        variables |= {name: v for each in self._loaded for name, v in each.feature.state.items()}
        self.variables = {name: variables[name] for name in in_starting_order(variables, self.in_force)}
        self.plans: list[Plans] = [each.plans for each in self._loaded if each.plans]
        self.parameters = {name: value for each in self.plans for name, value in each.parameters.items()}
        self._starts = {name: read for each in self.plans for name, read in each.starts.items()}
        self._action_plans = {name: plan for each in self.plans for name, plan in each.actions.items()}
        self._amendments = _grouped((a.amendment.action, a) for each in self.plans for a in each.amendments)
        self._one = _Index([each.for_one for each in self._loaded])
        self._rows = _Index([each.for_rows for each in self._loaded])
        self.actions = {name: each.action for name, each in self._one.actions.items()}
        self._steps = {name: fixed_steps(action, self.variables) for name, action in self.actions.items()}
        self._read_by = {
            name: {
                n
                for t in (a.when, a.chance, *chain(*a.effects.items(), *a.otherwise.items()))
                for n in names_in(t)
            }
            for name, a in self.actions.items()
        }


@cache
def _built_in() -> list[Feature]:
    return [read_feature(path) for path in sorted(Path(__file__).with_name("built_in").glob("*.toml"))]


def _grouped[T](pairs: Iterable[tuple[str, T]]) -> dict[str, list[T]]:
    groups: dict[str, list[T]] = {}
    for key, value in pairs:
        groups.setdefault(key, []).append(value)
    return groups
