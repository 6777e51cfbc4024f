"""A survey: what it asks of whom, what that would cost, and the asking."""

import logging
import time
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import KW_ONLY, dataclass, replace
from functools import cached_property
from itertools import islice, product
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
import pandas as pd

from ...errors import InputError
from ...io.folder import PathLike
from ...io.progress import progress_bar
from ...io.text import fold
from ...llm import questions as requests
from ...llm.answers import Answer
from ...llm.ledger import Ledger
from ...llm.scheduler import DEFAULT_MODEL, LLM, Forecast
from ...llm.templates import Templates, templates
from .answers import LOW_COVERAGE, By, columns_among, with_numbers
from .design import Persona, Records, Scenario, check_placed, read_personas, read_scenarios
from .questions import Question, for_a_server
from .results import Results
from .wording import Wording, as_text, fill, placeholders

if TYPE_CHECKING:
    from ...modelling.agent import Agent
    from ...modelling.model import Model

log = logging.getLogger("llmabm")

type Models = LLM | PathLike | Sequence[LLM | PathLike] | None

_MOST_CELLS = 1_000_000


class _Cell(NamedTuple):
    persona: Persona
    scenario: Scenario
    question: Question
    requests: list[requests.Question]
    draw: float


@dataclass(frozen=True, eq=False)
class Survey:
    """Questions, each put separately to every persona in every scenario.

    Attributes:
        questions: `Choice`, `Scale`, `Number` and `Text`.
        personas: A CSV file, a DataFrame, a list of dicts or of descriptions, or a dict of those by name.
        persona: Describes each from its columns, as in "You are a {job}, aged {age}."
        scenarios: Given like the personas. Their columns fill placeholders too.
        vary: Variables whose values are crossed with each other and with the scenarios.
        context: What every respondent is told first.
        title: The report's title.
        llm: The model, or the models, for when `run` names none.
        prompts: A folder of templates that override those in prompts/survey.

    Example:
        >>> question = Choice("travel", "The bus costs £{fare}. How do you travel?", ["by bus", "by car"])
        >>> survey = Survey([question], ["You are a nurse.", "You are a banker."], vary={"fare": [1, 5]})
        >>> survey.run("HuggingFaceTB/SmolLM2-135M-Instruct").summary()
    """

    questions: Sequence[Question]
    personas: Records | None = None
    _: KW_ONLY
    persona: str | None = None
    scenarios: Records | None = None
    vary: Mapping[str, Sequence[Any]] | None = None
    context: str | None = None
    title: str = "Survey"
    llm: Models = None
    prompts: PathLike | None = None

    def __post_init__(self) -> None:
        questions: Any = self.questions if isinstance(self.questions, list | tuple) else [self.questions]
        if not questions or not all(isinstance(question, Question) for question in questions):
            raise InputError("A survey needs a list of questions, each a Choice, Scale, Number or Text.")
        if twice := [name for name, count in Counter(q.name for q in questions).items() if count > 1]:
            raise InputError(f"Two questions are called {twice[0]!r}. Give each its own name.")
        object.__setattr__(self, "questions", tuple(questions))

    def with_agents(
        self,
        run: "PathLike | Model",
        *,
        days: int | Sequence[int] | None = None,
        agents: int | None = None,
        where: "Callable[[Agent], bool] | None" = None,
        seed: int = 1,
        scenario: "str | type[Model] | None" = None,
        llm: Models = None,
        cache: PathLike | None = None,
        parameters: Mapping[str, Any] | None = None,
        progress: bool = True,
    ) -> "Survey":
        """Return this survey with the agents of a run as its personas. The run is not changed.

        Args:
            run: A run folder, or a model as it stands.
            days: After how many days to ask, once or several times. The default is the run's end.
            agents: How many to ask, drawn with `seed`, and the same ones each time. The default is all.
            where: Says which agents may be asked.
            seed: For that draw.
            scenario: Needed for a scenario of your own from elsewhere, as in `llmabm.reopen`.
            llm: Who answers for them. The default is the run's own model.
            cache: The file for answers, if the run's own model gives them.
            parameters: Those that the run's folder could not hold.
            progress: Whether to show the replay's progress on standard error.
        """
        from .agents import Sample, personas_of_run

        sample = Sample(self.questions, agents, where, seed)
        llm = llm or self.llm
        opening = {"scenario": scenario, "cache": cache, "parameters": parameters}
        personas, own = personas_of_run(run, days, sample, llm, opening, progress)
        return replace(self, personas=personas, persona=None, llm=llm or own)

    def cost(self, llm: Models = None, *, seed: int = 1, cache: PathLike | None = None) -> pd.DataFrame:
        """Return each model's distinct `prompts`, how many are `uncached`, and their `tokens`.

        Nothing is asked, but a model that is not yet on this machine is fetched, to count its tokens.
        """
        cells, rows = self._cells(seed), []
        for name, model in open_models(llm or self.llm, cache).items():
            with model as opened:
                rows.append((name, *opened.forecast(_requests(cells, opened))))
        return pd.DataFrame(rows, columns=["model", "prompts", "uncached", "tokens"])

    def run(
        self, llm: Models = None, *, seed: int = 1, cache: PathLike | None = None, progress: bool = True
    ) -> Results:
        """Ask everything. Answers are cached as they come, so a survey that is stopped loses nothing.

        Args:
            llm: A name, a path, a URL or an `llmabm.LLM`, or a list of them.
            seed: Decides free text and the `drawn` answers. Probabilities do not depend on it.
            cache: The file for answers, instead of the shared one.
            progress: Whether to say the cost first, and show progress, on standard error.
        """
        cells, frames, models = self._cells(seed), [], {}
        for name, model in open_models(llm or self.llm, cache).items():
            ledger, started = Ledger(), time.perf_counter()
            with model as opened:
                asked = _requests(cells, opened)
                title = describe_cost(name, opened.forecast(asked)) if progress else ""
                with progress_bar(title, 1, show=progress) as update:
                    answers = opened.answer(asked, ledger, lambda done, total: update(done / total))
                stats = ledger.stats | {"seconds": round(time.perf_counter() - started, 3)}
                models[name] = {"identity": dict(opened.identity()), "stats": stats}
            frames.append(_tidy(name, cells, iter(answers)))
        examples = {cell.question.name: cell.requests[0].prompt for cell in reversed(cells)}
        record = {
            "title": self.title,
            "seed": seed,
            "models": models,
            "attributes": list(self._attributes),
            "variables": list(self._scenarios[0].variables),
            "questions": {
                q.name: {"kind": q.kind, "text": q.text}
                | {part: getattr(examples[q.name], part) for part in ("system", "user", "reply")}
                for q in self.questions
            },
            "prompts": dict(self._templates.used),
        }
        frame = pd.concat(frames, ignore_index=True)
        results = Results(with_numbers(frame, [*self._attributes, *self._scenarios[0].variables]), record)
        for low in results.coverage.query(f"coverage < {LOW_COVERAGE}").itertuples():
            log.warning(
                "The options of %r held only %.2g of the probability of %s, which would mostly have said "
                "something else. Try another `begin`, so that each option is a natural way to go on.",
                *(low.question, low.coverage, low.model),
            )
        return results

    @cached_property
    def _templates(self) -> Templates:
        return templates_in(self.prompts)

    @cached_property
    def _personas(self) -> list[Persona]:
        return read_personas(self.personas, self.persona, self._templates)

    @cached_property
    def _attributes(self) -> dict[str, None]:
        return dict.fromkeys(name for persona in self._personas for name in persona.attributes)

    @cached_property
    def _scenarios(self) -> list[Scenario]:
        return read_scenarios(self.scenarios, self.vary, self.context)

    def _cells(self, seed: int) -> list[_Cell]:
        """Word every question, so that any mistake shows before a model is loaded."""
        personas, scenarios = self._personas, self._scenarios
        if both := [name for name in scenarios[0].variables if fold(name) in map(fold, self._attributes)]:
            raise InputError(f"The personas and the scenarios both have a column {both[0]!r}. Rename one.")
        if (size := len(personas) * len(scenarios) * len(self.questions)) > _MOST_CELLS:
            raise InputError(f"That is {size:,} answers, and the limit is {_MOST_CELLS:,}. Split the survey.")
        cells, used, gaps = [], set[str](), set[str]()
        for scenario, persona in product(scenarios, personas):
            values = {**self._attributes, **persona.attributes, **scenario.variables}
            values["context"] = fill(scenario.context, values)
            used.update(placeholders(scenario.context))
            for question in self.questions:
                text = persona.by_question.get(question.name, persona.text)
                # The scenario is no part of the key, so that scenarios share their random numbers.
                key = int.from_bytes(requests.digest(int(seed), persona.name, question.name)[:6])
                asked = question._requests(Wording(self._templates, values | {"persona": text}, used), key)
                cells.append(_Cell(persona, scenario, question, asked, key / 2**48))
            gaps.update(name for name in self._attributes if not as_text(values[name]))
        check_placed(used, scenarios, self.vary or (), gaps)
        return cells


def check_columns(survey: Survey, by: By) -> None:
    """Refuse a wrong column for the summary before the asking, and not after it."""
    columns_among(by, ["model", "persona", "scenario", *survey._attributes, *survey._scenarios[0].variables])


def design_of(survey: Survey) -> set[tuple[str, ...]]:
    """Return the names in everything that a survey asks, without its words."""
    return {
        (c.persona.name, c.scenario.name, *c.scenario.variables, c.question.name, *sorted(options))
        for c in survey._cells(0)
        for options in [getattr(c.requests[0], "options", ())]
    }


def templates_in(prompts: PathLike | None) -> Templates:
    """Return the bundled prompts, under those of a user's own folder."""
    *own, ours = (found := templates(prompts)).folders
    if own and not any((ours / path.relative_to(own[0])).exists() for path in found.unused()):
        raise InputError(
            f"{prompts} overrides nothing. Give a file the subfolder and name of a bundled prompt, such as "
            "survey/choice.jinja or horton/wage.toml."
        )
    return found


def open_models(llm: Models, cache: PathLike | None) -> dict[str, AbstractContextManager[LLM]]:
    """Return, by name, a context for each model. One that is opened here is freed before the next loads."""
    sources = list(llm) if isinstance(llm, list | tuple) else [llm or DEFAULT_MODEL]
    models: dict[str, AbstractContextManager[LLM]] = {}
    for source in sources:
        if source == "rules":
            raise InputError("Fixed rules cannot answer a survey. Name a language model with --llm.")
        if isinstance(source, LLM) and cache is not None:
            raise InputError("An llmabm.LLM has its own cache. Give `cache` to it, not to the survey.")
        model = source if isinstance(source, LLM) else LLM(source, cache=cache or True)  # type: ignore[arg-type]
        if (name := model.identity()["name"]) in models:
            raise InputError(f"The model {name} is named twice.")
        models[name] = nullcontext(model) if model is source else model
    return models


def describe_cost(name: str, cost: Forecast) -> str:
    """Say in a line what a model has to do."""
    if not cost.uncached:
        return f"{name}: all {cost.distinct:,} prompts are cached"
    tokens = f", about {cost.tokens:,} tokens" if cost.tokens else ""
    return f"{name}: {cost.uncached:,} of {cost.distinct:,} prompts to answer{tokens}"


def _requests(cells: Sequence[_Cell], llm: LLM) -> list[requests.Question]:
    asked = [request for cell in cells for request in cell.requests]
    return list(map(for_a_server, asked)) if "scores" in llm.identity() else asked


def _tidy(model: str, cells: Sequence[_Cell], answers: Iterator[Answer]) -> pd.DataFrame:
    labels, rows, sizes = [], [], []
    for persona, scenario, question, asked, draw in cells:
        found = question._rows(list(islice(answers, len(asked))))
        totals = np.cumsum([row.probability for row in found])
        drawn = int(np.searchsorted(totals, draw * totals[-1], side="right"))
        rows += [(*row, position == drawn) for position, row in enumerate(found)]
        sizes.append(len(found))
        labels.append(
            {"model": model, "persona": persona.name, **persona.attributes, "weight": persona.weight}
            | {"scenario": scenario.name, **scenario.variables}
            | {"question": question.name, "kind": question.kind}
        )
    repeated = pd.DataFrame(labels).iloc[np.repeat(range(len(cells)), sizes)].reset_index(drop=True)
    return repeated.join(pd.DataFrame(rows, columns=["answer", "value", "probability", "coverage", "drawn"]))
