"""The host joins one Mesa model to the engine, and answers what the rest of llmabm asks of a model.

`Model` and `Agent` are mixed into users' own Mesa classes, where any name, even a private one, may be in use.
So what llmabm keeps and does is here, behind the one attribute `_llmabm`. A town has a `TownHost`, which
overrides the hooks at the end of the class.
"""

import logging
import math
import random
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext, suppress
from functools import cached_property, partial
from operator import attrgetter
from types import SimpleNamespace
from typing import TYPE_CHECKING, Any, ClassVar

import mesa
import numpy as np
from pydantic import BaseModel

from ..engine import doing, loop
from ..engine.actions import attempt, offered
from ..engine.choices import Decision, adjusted
from ..engine.columns import Index
from ..engine.draws import Draws, GlobalGenerators, generators_kept
from ..engine.rounds import Turn
from ..engine.rows import Rows
from ..engine.rules import measures
from ..engine.state import State
from ..engine.wants import Want
from ..errors import InputError, StepError, suggest
from ..features.compiling import World
from ..features.format import DAILY, Action, Feature
from ..features.rulebook import Rulebook
from ..io.progress import tell_watcher
from ..io.settings import read_settings
from ..io.settled import already_settled
from ..llm.answers import Answer, Distribution
from ..llm.dispatch import Dispatcher
from ..llm.question_table import QuestionTable
from ..llm.questions import Choice, Prompt, Question
from ..llm.scheduler import LLM
from .misreadings import misreadings
from .prompts import news_of, persona_of, setting
from .turns import run_turns
from .views import Views, scope_at

if TYPE_CHECKING:
    import pandas as pd

    from ..report.section import Section
    from ..world.calendar import Calendar
    from ..world.shocks import Timeline
    from ..world.town import Town

log = logging.getLogger("llmabm")

_SAMPLE = 2500


class _YesOrNo(BaseModel):
    yes: tuple[str, ...]
    no: tuple[str, ...]


class _AnyWords(BaseModel, extra="allow"):
    pass


class Host:
    """One model's hidden side. It is the engine's `Hooks` and `Source`.

    Attributes:
        llm_for: The model's parameter of that name, and `asking` likewise.
        installed: A record of each time that an extension came into force or was withdrawn.
        failure: The exception that ended a step, after which the model refuses to go on.
        on_batch: Is told how many of a round's questions are answered, and how many there are.
        watcher: Is called after each step of a run, with whether that ended a day.
        settled: What the model has settled for itself. See `settled.py`.
        parameters: The values that the user has set for features' parameters.
        generators: In a run, its own state of `random` and `numpy.random`.
    """

    #: For each path of a fact or a scope that the engine holds, the agents' attributes that it goes through.
    paths: ClassVar[Mapping[str, tuple[str, ...]]] = {"unique_id": (), "state": ("state", "draw")}
    #: The path at which each of the engine's tables is seen from an agent.
    scopes: ClassVar[Mapping[str, str]] = {"agent": "state"}
    #: The names under which anything has been counted. A day's row that lacks one means 0.
    counted: frozenset[str] = frozenset()
    has_town: ClassVar[bool] = False
    state_class: ClassVar[type[State]] = State

    def __init__(self, model: Any, dispatcher: Dispatcher, llm_for: Any, asking: Any, seed: object) -> None:
        self.state = self.state_class()  # first, so that a deep copy meets the tables before their views
        self.model, self.dispatcher, self.views = model, dispatcher, Views(self.state)
        self.llm_for, self.asking = dict(llm_for or {}), dict(asking or {})
        self.llm: LLM | None = None
        self.installed: list[dict[str, Any]] = []
        self.failure: BaseException | None = None
        self.on_batch: Callable[[int, int], None] | None = None
        self.watcher: Callable[[bool], None] | None = None
        self.generators: GlobalGenerators | None = None
        self.settled = already_settled()
        self._given_seed, self._shuffles, self._in_step = seed, (-1.0, 0), False
        self._newborn: list[Any] = []
        self.parameters: dict[str, float] = {}
        self._uses_at_dawn: Mapping[str, int] = {}
        self._words: dict[str, dict[str, Any]] = {}

    @property
    def time(self) -> float:
        """Mesa's clock."""
        return self.model.time  # type: ignore[no-any-return]

    @property
    def steps_per_day(self) -> int:
        """How many steps make a day."""
        return self.model.steps_per_day  # type: ignore[no-any-return]

    @property
    def day(self) -> int:
        """The day of the step in progress or last taken."""
        return max(0, math.ceil(self.model.time) - 1) // self.steps_per_day

    @property
    def asks(self) -> bool:
        """Whether there is a language model."""
        return self.llm is not None

    @property
    def running(self) -> bool:
        """Whether the model wants to go on."""
        return bool(self.model.running)

    @cached_property
    def draws(self) -> Draws:
        """The random numbers. Their seed is the one given, or else the one that Mesa was given or picked."""
        for seed in (self._given_seed, self.model.scenario.rng):
            if isinstance(seed, int | float | np.integer):
                return Draws(seed)
        return Draws(hash(self.model.random.getstate()[1]) % 2**31)

    def new_rulebook(self) -> Rulebook:
        """Return an empty rulebook that knows the model's facts, scopes, occasions and handlers."""
        model = self.model
        clocks = [name for name, path in model.facts.items() if path.startswith("model.")]
        return Rulebook(
            {name: attrgetter(path) for name, path in model.facts.items()},
            {name: scope_at(path) for name, path in model.scopes.items()},
            model.occasions,
            {name: partial(_handle, name) for name in model.handlers},
            _may_lack,
            World(clocks, self.built_in_names, self.parameters, _row_of),
        )

    @cached_property
    def built_in_names(self) -> dict[str, list[str]]:
        """The engine's own facts about each kind of subject. A town fills it in once it has its map."""
        return {"agent": [], "town": []}

    def add_given_features(self) -> None:
        """Put in force the features that the user has added. They come after all of the model's own."""
        while waiting := self.state.rulebook.waiting:
            self.model.add_feature(feature := waiting.pop(0))
            self.state.rulebook.additions.append(feature)

    def register(self, agent: Any) -> None:
        """Give a new agent its row and its own variables. Those that it shares wait until it is built."""
        row, rulebook = self.views.add(agent), self.state.rulebook
        if row and not row % 1000:
            tell_watcher(f"{row:,} agents made")
        if rulebook.variables:
            self._newborn.append(agent)
            if self.model.scopes.get("agent") == "state":
                draw = partial(self.draws.for_agent, self.time, agent.unique_id)
                rulebook.start_own(self.state.agents.view(row), draw)

    def add_feature(self, feature: Feature, extension: str | None, among: Collection[int] | None) -> None:
        """Put a feature in force, and give every agent its starting state."""
        rulebook = self.state.rulebook
        own_scopes = any(self.scopes.get(name, path) != path for name, path in self.model.scopes.items())
        if feature.format > 1 and (own_scopes or self.views.unstored["state"]):
            raise InputError(
                f"The feature {feature.name!r} is of format 2, so agents must not replace their `state`."
            )
        rulebook.add(feature, extension=extension, among=among, check=self.check_feature)
        self.start_shared()
        rows, others = self.split(rulebook.variables, self.state.living())
        if len(rows):
            rulebook.start_rows(rows)
        for agent in others:
            rulebook.start(agent)
        for warning in (
            misreadings(feature, rulebook, self.known_words, asks=self.asks) if rulebook.warns else ()
        ):
            log.warning("In the feature %r, %s", feature.name, warning)

    def split(self, names: Collection[str], rows: Index) -> tuple[Rows, Sequence[Any]]:
        """Return the first rows, for which some facts and variables are all in columns, and the others."""
        self.start_newborn()
        in_columns, others = self.views.split(rows, self._attributes_behind(names))
        return Rows(self, in_columns), self.views.of(others)

    def any_fact(self, name: str, rows: Index) -> Any:
        """Return a fact for any rows. For an agent of a kind that lacks it, it is false."""
        read = attrgetter(path := self.model.facts[name])
        if path.startswith("model."):
            return read(SimpleNamespace(model=self.model))
        if not len(apart := self.views.apart(rows, self._attributes_behind([name]))):
            return self.fact(name, rows)
        values, usual = np.empty(len(rows), object), np.ones(len(rows), bool)
        usual[apart] = False
        values[usual] = self.fact(name, rows[usual]) if usual.any() else None
        values[apart] = [_fact_or_false(read, agent) for agent in self.views.of(rows[apart])]
        return (
            values if any(isinstance(value, str | None) for value in values[apart]) else _as_numbers(values)
        )

    def _attributes_behind(self, names: Collection[str]) -> set[str]:
        attributes = set[str]()
        for name in names:
            if variable := self.state.rulebook.variables.get(name):
                path = self.model.scopes[variable.of]
                attributes.update(self.paths[path] if self.scopes.get(variable.of) == path else [""])
            elif (path := self.model.facts.get(name, "unique_id")) in self.paths:
                attributes.update(self.paths[path])
            elif not isinstance(self._of_model(path), int | float | str | np.generic):
                attributes.add(path)
        return attributes

    def fact(self, name: str, rows: Index) -> Any:
        """Return a fact for rows that `split` has found to hold it."""
        if (path := self.model.facts[name]).startswith("model."):
            return self._of_model(path)
        return self.state.agents["id" if path == "unique_id" else path][rows]

    def agents(self) -> list[Any]:
        """Return the agents that have rows, which leaves out plain Mesa agents such as patches of grass."""
        return self.views.of(self.state.living())

    def count(self) -> int:
        """Return how many agents there are, of every kind."""
        return len(self.made_agents()) + int(self.views.crowd.unmade if self.views.crowd else 0)

    def made_agents(self) -> Collection[Any]:
        """Return the agents of every kind that are objects already."""
        return mesa.Model.agents.fget(self.model)  # type: ignore[no-any-return]

    def sample(self, including: Collection[int] = ()) -> list[Any]:
        """Return `agents`. Of a large crowd, return only an even sample and those with some ids."""
        rows = self.state.living()
        if self.views.crowd and (every := len(self.views.crowd) // _SAMPLE) > 1:
            named = np.isin(self.state.agents["id"][rows], list(including))
            rows = rows[named | (rows % every == 0) | (rows >= len(self.views.crowd))]
        return self.views.of(rows)

    def rows_of(self, ids: Collection[int]) -> Index:
        """Return the rows of the living agents that have some ids, oldest first."""
        return np.flatnonzero(np.isin(self.state.agents["id"], list(ids)) & self.state.agents["alive"])

    def objects(self, rows: Index) -> list[Any]:
        """Return the agents in some rows."""
        return self.views.of(rows)

    def answer(self, questions: Sequence[Question]) -> Sequence[Answer]:
        """Answer one round of questions, and enter them in the ledger."""
        if self.llm is None:
            raise StepError(f"An agent asked {questions[0].prompt.user[-60:]!r}, but this run uses rules.")
        model = self.model
        return self.dispatcher.answer(
            self.llm, questions, model.ledger, model.seed, self.on_batch, news_of(model)
        )

    def answer_table(self, table: QuestionTable) -> Any:
        """Return the log-scores of many questions from one template, in bulk if there is an emulator."""
        model = self.model
        return self.dispatcher.answer_table(
            model.llm, table, model.ledger, model.seed, self.on_batch, news_of(model)
        )

    def take_turns(self, agents: Iterable[Any], turn: str | Callable[[Any], Turn]) -> None:
        """Run each agent's turn in a shuffled order. It is a method's name, or a function of the agent."""
        with self.stopped_by_failure():
            order, now = list(agents), self.time
            self.start_newborn()
            if len(order) > 1:
                self._shuffles = (now, count := self._shuffles[1] + 1 if self._shuffles[0] == now else 1)
                random.Random(self.draws.one(now, f"order {count}")).shuffle(order)
            living = self.views.agents
            run_turns(order, turn, self.answer, lambda agent: living.get(agent._llmabm_row) is agent)

    def next_draw(self, agent: Any) -> float:
        """Return the number for an agent's next question of this step."""
        (time, count), now = agent._llmabm_draws, self.model.time
        agent._llmabm_draws = (now, count := count + 1 if time == now else 1)
        return self.draws.for_agent(now, agent.unique_id, f"#{count}")

    def next_seed(self, agent: Any) -> int:
        """Return the seed for an agent's next text."""
        return int(self.next_draw(agent) * 2**53)

    def adjusted(
        self, answer: Distribution, offsets: Mapping[str, float] | None, temperature: float | None
    ) -> Distribution:
        """Apply a question's offsets on top of the model's, and its temperature in place of the model's."""
        temperature = self.model.choice_temperature if temperature is None else temperature
        return adjusted(answer, temperature, self.model.choice_offsets, offsets)

    def decide(self, agent: Any, choice: Choice, probabilities: Distribution) -> str:
        """Draw an option, and keep the decision on the agent."""
        model, chosen = self.model, probabilities.pick(self.next_draw(agent))
        agent.last_decision = decision = Decision(choice, probabilities, chosen)
        if agent.decided_at == (now := model.time):
            agent.last_decisions += (decision,)
        else:
            agent.decided_at, agent.last_decisions = now, (decision,)
        if model.records_choices:
            model.record_event(agent, chosen, outcome="chosen", decision=decision)
        return chosen

    def attempt(self, agent: Any, action: Action) -> bool:
        """Draw an action's chance and apply its effects."""
        return attempt(self, action, agent)

    def prompt(self, template: str, persona: str, **facts: Any) -> Prompt:
        """Fill in a template for whoever fits a description."""
        return self.model.prompts.render(template, setting(self.model, persona) | facts)  # type: ignore[no-any-return]

    def words(self, name: str) -> dict[str, Any]:
        """Return the content of a TOML file among the prompts."""
        if name not in self._words:
            schema = _YesOrNo if name == "daily" else _AnyWords
            self._words[name] = read_settings(self.model.prompts.find(f"{name}.toml"), schema).model_dump()
        return self._words[name]

    def weigh(self, choices: Sequence[Choice]) -> list[Distribution]:
        """Answer some questions, with the model's offsets and temperature."""
        answers: Any = self.answer(choices) if choices else ()
        return [self.adjusted(answer, None, None) for answer in answers]

    def personas(self, rows: Index, occasion: str) -> tuple[list[str], Index]:
        """Return some agents' distinct descriptions, with what they are told, and whose each is."""
        told = self.state.rulebook.told
        texts, whose = np.unique(
            [persona_of(a, told(a, occasion)) for a in self.views.of(rows)], return_inverse=True
        )
        return texts.tolist(), whose

    def feature_columns(self) -> dict[str, float]:
        """Return the measures, and how often each action of format 2 has worked today."""
        rulebook = self.state.rulebook
        names = [name for plans in rulebook.plans for name in plans.actions]
        uses = {f"uses_{name}": rulebook.uses[name] - self._uses_at_dawn.get(name, 0) for name in names}
        return measures(self) | uses if rulebook.plans else {}

    def begin_step(self, step: int) -> None:
        """Do what must come before the features run, at a step of the day."""
        self.add_given_features()
        is_first = self.time <= 1 and self.state.rulebook.warns  # a pilot lacks the added features
        if step == 0:
            self._uses_at_dawn = dict(self.state.rulebook.uses)
        for name in self.parameters.keys() - self.state.rulebook.parameters.keys() if is_first else ():
            raise InputError(
                f"No feature has the parameter {name!r}. {suggest(name, self.state.rulebook.parameters)}"
            )

    def note_want(self, agent: Any, want: Want) -> None:
        """Record that an agent has a want today."""
        self.state.wants.note(want, agent.unique_id, self.day)

    def step(self) -> None:
        """Take the step that Mesa's clock has come to."""
        self._in_step = True
        try:
            self._step()
        finally:
            self._in_step = False

    def advance(self) -> loop.Row | None:
        """Move the clock on by a step. If that ends a day, return its row."""
        model, day_ends = self.model, self.steps_taken % self.steps_per_day == self.steps_per_day - 1
        if self._in_step:  # a copy that was made inside a step, which lacks Mesa's event for the next one
            with self.own_generators():
                self._step()
            model.time += 1
        else:
            model.step()
        if self.watcher:
            self.watcher(day_ends)
        if not day_ends:
            return None
        with self.own_generators():
            return self.day_row()

    @property
    def steps_taken(self) -> int:
        """How many steps are finished."""
        return math.ceil(self.time) - self._in_step

    def own_generators(self) -> AbstractContextManager[None]:
        """In a run, have a block draw from the run's own `random` and `numpy.random`."""
        return self.generators.in_use() if self.generators else nullcontext()

    @contextmanager
    def randomness_kept(self) -> Iterator[None]:
        """Undo the draws of a user's code, or a run that is looked at would differ from its replay."""
        model, generators = self.model, self.generators
        states = model.random.getstate(), model.rng.bit_generator.state
        try:
            with generators.in_use(keep=False) if generators else generators_kept():
                yield
        finally:
            model.random.setstate(states[0])
            model.rng.bit_generator.state = states[1]

    @contextmanager
    def stopped_by_failure(self) -> Iterator[None]:
        """Refuse to work on a model that has failed, and count any exception in the block as its failure."""
        self.refuse_after_failure()
        try:
            yield
        except BaseException as error:
            self.failure, self.model.running = self.failure or error, False
            raise

    def refuse_after_failure(self) -> None:
        """Raise a StepError if an exception has ended one of the model's steps."""
        if self.failure is not None:
            raise StepError(
                f"This model failed part-way through a step ({self.failure!r}), so it cannot go on. "
                "Make a new one: the answers so far are in the cache."
            ) from self.failure

    def _step(self) -> None:
        self._count_step(-1)  # to rules, Mesa 3's `steps` is the number that are finished
        day, step = divmod(math.ceil(self.time) - 1, self.steps_per_day)
        self.begin_step(step)
        loop.take_step(self, day, step)

    def _count_step(self, change: int) -> None:
        if isinstance(steps := vars(self.model).get("steps"), int):
            self.model.steps = steps + change

    def start_newborn(self) -> None:
        """Give their shared variables to the agents that have been made since the last call."""
        while self._newborn:
            if (agent := self._newborn.pop(0))._llmabm_row in self.views.agents:
                self.state.rulebook.start(agent)

    def _of_model(self, path: str) -> object:
        """A property of the model might change from agent to agent, so only plain attributes count."""
        return vars(self.model).get(path.removeprefix("model.")) if path.startswith("model.") else None

    async def _take_up_daily(self, agent: Any) -> None:
        rulebook = self.state.rulebook
        for action in rulebook.offered(agent, DAILY):
            if (
                not rulebook.plan_of(action)
                and action in rulebook.offered(agent, DAILY)
                and self._can_do(agent, action)
            ):
                facts = setting(self.model, persona_of(agent, rulebook.told(agent, DAILY)))
                question = agent.prompt("daily", **facts, action=action.says[0])
                if await agent.choose(question, self.words("daily")) == "yes" and (
                    "first_release" in self.settled or rulebook.is_offered(action, agent)
                ):
                    self._do(agent, action)

    def offer_daily(self, step: int) -> None:
        """Put each action of the daily occasion to those whose turn it is, as a question of its own."""
        rulebook = self.state.rulebook
        actions = [each for each in rulebook.actions.values() if each.occasion == DAILY and not each.by]
        planned, others = (
            [a for a in actions if bool(rulebook.plan_of(a)) == wanted] for wanted in (True, False)
        )
        due = self._due_for_daily(step) if planned or self.asks else np.empty(0, np.intp)
        for action in planned:
            went = doing.offer(self, action, due)
            due = np.setdiff1d(due, went) if action.to else due
        if others and self.asks:
            offers = [offered(self, action, due) for action in others]
            self.take_turns(self.views.of(due[np.any(offers, axis=0)]), self._take_up_daily)

    # The hooks.

    town: "Town | None" = None
    calendar: "Calendar | None" = None
    timeline: "Timeline | None" = None

    def settle(self) -> dict[str, Any]:
        """Settle all that can be before the first step, and return it. This may fetch a language model."""
        return self.settled

    def check_feature(self, feature: Feature, plans: Any) -> None:
        """Refuse a feature that has compiled, and does not fit this model."""
        for action in feature.action if plans else ():
            if action.to:
                raise InputError(f"the action {action.name} has a `to`, but this model has no town.")

    def start_shared(self) -> None:
        """Make whatever a new feature declares besides variables of agents."""

    def known_words(self, name: str) -> Collection[str] | None:
        """Return the texts that a name in an expression can equal, if that is known."""
        return None

    def built_in(self, name: str, rows: Rows) -> Any:
        """Return one of `built_in_names`."""
        raise KeyError(name)

    def during(self, shock: str) -> bool:
        """Tell whether a shock holds."""
        return False

    def count_visits(self, action: Action, rows: Index, places: Any) -> None:
        """Add some attempts at an action to the day's visits."""

    def offsets_used(self) -> set[str]:
        """Return the options that offsets could act on in the run so far."""
        return {
            option for question in self.model.ledger.answers for option in getattr(question, "options", ())
        }

    def act(self) -> None:
        """Give this step's turns."""
        self._count_step(1)
        type(self.model).step(self.model)

    def residents(self) -> Index:
        """Return the rows of those whom the model is about."""
        return self.state.living()

    def is_resident(self, agent: Any) -> bool:
        """Tell whether an agent is one of those."""
        return True

    def event_time(self) -> float:
        """Return the time that an event is given now."""
        return float(self.time)

    def latest_trip(self, agent: Any) -> tuple[str | None, str | None]:
        """Return where an agent's latest trip began, and its mode."""
        return None, None

    def day_row(self) -> loop.Row:
        """Return the row of `daily.csv` for the day that has just ended."""
        own: loop.Row = self.model.summarise_day()
        return {"day": (self.steps_taken - 1) // self.steps_per_day} | own | self.feature_columns()

    def rows_so_far(self) -> list[loop.Row]:
        """Return the days' rows without calling `summarise_day`, which may reset the model's counters."""
        series = getattr(getattr(self.model, "datacollector", None), "model_vars", {})
        rows = [dict(zip(series, values, strict=True)) for values in zip(*series.values(), strict=False)]
        return rows[-int(self.time) :][self.steps_per_day - 1 :: self.steps_per_day] if self.time else []

    def hours_at_home(self, day: int) -> float | None:
        """Return the mean time at home on a day, if agents have homes."""
        return None

    def record(self) -> dict[str, Any]:
        """Return what `run.json` says of this kind of model."""
        return {}

    def report_sections(self, daily: "pd.DataFrame") -> "Iterable[Section] | None":
        """Return the standard parts of the report, if this kind of model has its own."""
        return None

    def vocabulary(self) -> dict[str, Any]:
        """Return what a drafted feature may say of places, as fields of `extend.Vocabulary`."""
        return {}

    def closed_kinds(self) -> frozenset[str]:
        """Return the kinds of place of which none is open at noon today."""
        return frozenset()

    def snapshot(self) -> dict[str, Any]:
        """Return the clock and the policy, as fields of the app's `Frame`."""
        return {}

    def prepare(self) -> None:
        """Do now the work that would otherwise hold up the first steps."""

    def looking_ahead(self, hour: int) -> AbstractContextManager[None]:
        """Set the clock to a later hour of today, for opening hours and the like. Await nothing inside."""
        return nullcontext()

    def _due_for_daily(self, step: int) -> Index:
        return self.state.living() if step == 0 else np.empty(0, np.intp)

    def _can_do(self, agent: Any, action: Action) -> bool:
        return True

    def _do(self, agent: Any, action: Action) -> None:
        agent.perform(action)


def host_of(model: Any) -> Host:
    """Return a model's host."""
    return model._llmabm  # type: ignore[no-any-return]


def run_days(model: Any, days: int) -> Iterator[dict[str, Any]]:
    """Step a model through some days, and yield each one's row of `daily.csv`.

    It also works on a `copy.deepcopy` that was made inside a step, which begins with that step.
    """
    return loop.run_days(host_of(model), days)


def _handle(name: str, agent: Any) -> object:
    return getattr(agent.model, name)(agent)


def _row_of(agent: Any) -> Rows:
    return Rows(host_of(agent.model), np.array([agent._llmabm_row]))


def _fact_or_false(read: Callable[[Any], Any], agent: Any) -> Any:
    try:
        return read(agent)
    except AttributeError:
        if not _may_lack(agent):
            raise
        return False


def _as_numbers(values: Any) -> Any:
    with suppress(TypeError, ValueError):
        return values.astype(float)
    return values


def _may_lack(agent: Any) -> bool:
    return hasattr(agent, "_llmabm_row") and not host_of(agent.model).is_resident(agent)
