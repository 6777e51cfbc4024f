"""The agent that asks a language model."""

import inspect
from collections.abc import Mapping, Sequence
from dataclasses import replace
from numbers import Integral
from typing import TYPE_CHECKING, Any

import mesa
import numpy as np
from pydantic import BaseModel, ValidationError

from ..engine.choices import Decision, as_choice, reusable, shifted
from ..engine.doing import able, at_its_rate
from ..engine.rounds import Turn, ask
from ..engine.wants import Want
from ..errors import InputError, LLMError, StepError, explain
from ..features.format import Action
from ..llm.answers import Distribution, Written
from ..llm.questions import Choice, OptionsOf, Prompt, Writing
from ..llm.schemas import describe_fields, json_schema
from . import acting
from .prompts import as_prompt, in_normal_times
from .turns import watched
from .views import OwnState, mark_in_columns

if TYPE_CHECKING:
    from .model import Model

_FILL_ATTEMPTS = 3


class Agent(mesa.Agent):  # type: ignore[misc]
    """A Mesa agent that decides by asking. Write `describe` and `async def act`.

    It has no constructor of its own, so it mixes into any Mesa agent class:
    `class Household(llmabm.Agent, mesa_geo.GeoAgent)`.

    Each question is either a sentence, which is put after `describe()` in the standard template, or
    a whole prompt from `self.prompt(...)`. The world can change across an `await`.

    Attributes:
        last_decision: The latest `choose` or `rate`, with its prompt and probabilities.
        last_decisions: Every one from the same step as that.
        decided_at: The model's `time` at that step.
        state: A dict of the variables that the model's features declare for each agent.
    """

    model: "Model"
    state: Any = OwnState()
    last_decision: Decision | None = None
    last_decisions: tuple[Decision, ...] = ()
    decided_at: float | None = None
    _llmabm_row: Any = None
    _llmabm_calls: list[Turn] | None = None
    _llmabm_draws: tuple[float, int] = (-1.0, 0)

    def __init_subclass__(cls, **kwargs: Any) -> None:
        super().__init_subclass__(**kwargs)
        if inspect.iscoroutinefunction(vars(cls).get("step")):
            raise StepError(f"Mesa never awaits {cls.__name__}.step. Name it `async def act` instead.")
        for name, method in list(vars(cls).items()):
            if inspect.isfunction(method) and method.__code__.co_flags & inspect.CO_COROUTINE:
                setattr(cls, name, watched(method))

    def describe(self) -> str:
        """Say who this agent is and what it knows. Put what many agents share first."""
        return ""

    async def act(self) -> None:
        """Take one turn."""
        raise StepError(f"{type(self).__name__} needs an `async def act(self)`.")

    def step(self) -> None:
        """Act alone, as Mesa's `shuffle_do("step")` expects. `Model.step_together` is much faster."""
        self.model.step_together([self])

    def prompt(self, template: str, /, **facts: Any) -> Prompt:
        """Fill in a template from the prompts folder, named without its `.jinja`."""
        return self.model.prompts.render(template, facts)

    def draw(self, purpose: str) -> float:
        """Return a number in [0, 1) that depends only on the seed, this agent, the time and `purpose`.

        Unlike `self.random`, it gives the same number in runs with and without a policy.
        """
        model = self.model
        return model._llmabm.draws.for_agent(model.time, self.unique_id, purpose)

    @watched
    async def weigh[T](
        self,
        question: str | Prompt,
        options: OptionsOf[T],
        *,
        begin: str | None = None,
        offsets: Mapping[Any, float] | None = None,
        temperature: float | None = None,
        usual: Mapping[Any, float] | None = None,
        normal: str | Prompt | None = None,
    ) -> Distribution:
        """Return the probability of each option, without choosing. The arguments are those of `choose`."""
        choice = as_choice(as_prompt(self, question, "choose", begin), options := reusable(options))
        own = list(options)  # now, because the caller's list can change across the `await`
        if usual is None and normal is None:
            answer = self.model._llmabm.adjusted(await ask(choice), offsets, temperature)
        else:
            answer = await _shift(self, choice, usual, normal, begin, offsets, temperature)
        return answer if {*map(type, own)} == {str} else answer._keyed_by(own)

    @watched
    async def choose[T](
        self,
        question: str | Prompt,
        options: OptionsOf[T],
        *,
        begin: str | None = None,
        offsets: Mapping[Any, float] | None = None,
        temperature: float | None = None,
        usual: Mapping[Any, float] | None = None,
        normal: str | Prompt | None = None,
    ) -> T:
        """Draw one option, by how likely the language model is to continue its reply with it.

        Args:
            question: What to ask.
            options: Texts that continue the reply, or a dict from each option to its phrasings. An option
                can also be a number or a member of an enum, and is returned as it was given.
            begin: Replaces the words that begin the reply, "I will".
            offsets: Log-odds to add to options, on top of the model's `offsets`.
            temperature: Replaces the model's. 0 always takes the likeliest option.
            usual: Each option's probability in normal times, from your own data. The language model then
                supplies only the shift from them, which the temperature divides. It needs `normal`.
            normal: A description of normal times, or the whole question as it would read then. It takes
                the place of `question`, and the difference between the two answers is the shift.
        """
        choice = as_choice(as_prompt(self, question, "choose", begin), options := reusable(options))
        host, own = self.model._llmabm, list(options)
        if usual is None and normal is None:
            answer = host.adjusted(await ask(choice), offsets, temperature)
        else:
            answer = await _shift(self, choice, usual, normal, begin, offsets, temperature)
        return own[choice.options.index(host.decide(self, choice, answer))]

    @watched
    async def rate(
        self, question: str | Prompt, low: int = 1, high: int = 5, *, temperature: float | None = None
    ) -> int:
        """Draw a whole number from `low` to `high`. Say in the question what the two ends mean."""
        if not (all(isinstance(end, Integral) for end in (low, high)) and 0 < int(high) - int(low) <= 100):
            raise InputError(f"A scale needs 2 to 101 whole numbers, but got {low!r} to {high!r}.")
        low, high = int(low), int(high)
        prompt = as_prompt(self, question, "rate", None, low=low, high=high)
        choice = as_choice(prompt, [str(point) for point in range(low, high + 1)])
        host = self.model._llmabm
        return int(host.decide(self, choice, host.adjusted(await ask(choice), None, temperature)))

    @watched
    async def write(
        self,
        question: str | Prompt,
        *,
        begin: str | None = None,
        max_tokens: int = 80,
        temperature: float = 0.7,
        stop: str | Sequence[str] = (),
    ) -> str:
        """Return free text, which follows `begin` if that is given, and ends before any `stop`."""
        stops = (stop,) if isinstance(stop, str) else tuple(stop)
        prompt = as_prompt(self, question, "write", begin)
        written: Written = await ask(
            Writing(prompt, self.model._llmabm.next_seed(self), max_tokens, temperature, stops)
        )
        return written.text

    @watched
    async def fill[M: BaseModel](
        self, question: str | Prompt, schema: type[M], *, max_tokens: int = 256, temperature: float = 0.7
    ) -> M:
        """Return an instance of a pydantic model, written under a grammar.

        An answer that fails validation is counted and asked for again. The third failure is an error.
        """
        grammar = json_schema(schema)
        prompt = as_prompt(self, question, "fill", None, fields=describe_fields(schema))
        for _ in range(_FILL_ATTEMPTS):
            written: Written = await ask(
                Writing(prompt, self.model._llmabm.next_seed(self), max_tokens, temperature, (), grammar)
            )
            try:
                return schema.model_validate_json(written.text)
            except ValidationError as error:
                self.model.ledger.invalid += 1
                problem = f"it did not end within max_tokens={max_tokens}" if written.cut else explain(error)
        raise LLMError(
            f"The model failed {_FILL_ATTEMPTS} times to fill in {schema.__name__}: {problem}. "
            f"It last wrote {written.text[:200]!r}."
        )

    def perform(self, action: Action) -> bool:
        """Try a declared action: draw its chance, apply its effects if it works, and record it."""
        return acting.perform(self.model._llmabm, self, action)

    def takes_unasked(self, action: Action) -> bool:
        """Draw whether it takes an action at the `rate` that its feature states for rule-based agents."""
        host = self.model._llmabm
        if action.rate is None:
            return False
        return bool(at_its_rate(host, action, able(host, action, np.array([self._llmabm_row]))).any())

    def want(self, text: str, goal: str, *, days: int = 2) -> None:
        """Note an unmet need. After `days` days running, the agent may be asked what it would do about it.

        Example:
            >>> self.want("Your feet are wet.", "keep your feet dry")
        """
        self.model._llmabm.note_want(self, Want(_sentence(text, "text"), _sentence(goal, "goal"), days=days))

    def thwarted(self, action: Action | str, text: str, *, days: int = 2) -> None:
        """Note why an action, or an option, came to nothing. After `days` such days the agent may be asked.

        Example:
            >>> self.thwarted("take the bus", "The bus is always full.")
        """
        name = action.name if isinstance(action, Action) else _sentence(action, "action")
        self.model._llmabm.note_want(self, Want(_sentence(text, "text"), action=name, days=days))


mark_in_columns(Agent, "state", "draw")


async def _shift(
    agent: Agent,
    choice: Choice,
    usual: Mapping[str, float] | None,
    normal: str | Prompt | None,
    begin: str | None,
    offsets: Mapping[str, float] | None,
    temperature: float | None,
) -> Distribution:
    if usual is None or normal is None:
        raise InputError(
            "Give usual and normal together: the usual probabilities, and the times they hold in."
        )
    baseline = replace(choice, prompt=in_normal_times(agent, normal, begin))
    temperature = agent.model.choice_temperature if temperature is None else temperature
    moved = shifted(usual, await ask(choice), await ask(baseline), temperature)
    return agent.model._llmabm.adjusted(moved, offsets, 1)


def _sentence(text: object, what: str) -> str:
    if not isinstance(text, str) or not text.strip():
        raise InputError(f"The {what} of a want must be some words, not {text!r}.")
    return text.strip()
