"""A scenario with and without a cause, swept over seeds and models, under one variant after another."""

import tempfile
from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from ...engine import loop
from ...errors import InputError, LLMABMError, printable, suggest
from ...extend import install, read_approved
from ...io.folder import PathLike
from ...io.progress import console
from ...llm.questions import Question
from ...llm.scheduler import LLM
from ...llm.templates import Templates
from ...modelling.host import host_of, run_days
from ...modelling.model import Model, parameters_of
from ...modelling.prompts import news_of
from ...runs.building import build_model, check_days
from ...runs.measures import NOT_MEASURES, means_by
from ...runs.parameters.values import cell, flattened, nested, shown
from ...runs.scenarios import find_scenario
from ...runs.sweeps import Sweep, sweep
from ...runs.sweeps.design import read_factors, read_seeds
from ..folder import ResultsFolder
from ..study import count_hint
from .variants import UNCHANGED, Variant, assemble

#: "KEY=A,B", or a dict of one parameter and its two values: without the cause, and then with it.
type Comparison = str | Mapping[str, Any]

CONTROL, TREATED = 0, 1


@dataclass
class Pilot:
    """One run, for what it asks and not for what comes of it.

    Attributes:
        news: For how many steps each text was the model's `news`.
    """

    model: Model
    news: Counter[str] = field(default_factory=Counter)

    @property
    def questions(self) -> set[Question]:
        """Every distinct question, with its exact words."""
        return set(self.model.ledger.answers)


def read_comparison(scenario: str | type[Model], compare: Comparison | None) -> tuple[str, list[Any]]:
    """Return the parameter that holds the cause, and its two values."""
    if compare is None:
        if "lockdown_day" not in parameters_of(find_scenario(scenario)):
            raise InputError(
                "Say what is compared with --compare KEY=A,B: a parameter of the scenario, with its "
                "control value and then its treatment value."
            )
        compare = {"lockdown_day": [None, 0]}
    if isinstance(compare, str):
        compare = {compare.partition("=")[0].strip(): compare.partition("=")[2] or [None]}
    factors = read_factors(compare, "grid")
    if len(factors) != 1 or len(factors[0].values) != 2 or factors[0].name in ("llm", "days"):
        raise InputError("--compare takes one scenario parameter and two values, as in lockdown_day=none,7.")
    return factors[0].name, list(factors[0].values)


class Experiment:
    """Each variant is a sweep of its own under `sweeps/`, so it resumes and can run on a cluster.

    Args:
        options: `cache`, `extensions`, `workers`, `cluster` and `progress`, as `llmabm.sweep` takes them.
    """

    def __init__(
        self,
        scenario: str | type[Model],
        comparison: tuple[str, list[Any]],
        study: ResultsFolder,
        parameters: Mapping[str, Any],
        seeds: int | Iterable[int],
        days: int | None,
        from_day: int,
        **options: Any,
    ) -> None:
        self.model_class, self.study, self.seeds = find_scenario(scenario), study, read_seeds(seeds)
        self.key, self.values = comparison
        self.days, self.from_day = check_days(self.model_class, days), from_day
        self.parameters, self.known = flattened(parameters), parameters_of(self.model_class)
        self._scenario, self._options = scenario, options
        self._pilots: dict[int, Pilot] = {}
        self._notes: dict[str, None] = {}
        if len(self.seeds) < 2:
            raise InputError(
                "With one seed, an effect cannot be distinguished from chance. Give --seeds 2 or more."
            )
        if not isinstance(from_day, int | np.integer) or not 0 <= from_day < self.days:
            raise InputError(f"--from-day must be from 0 to {self.days - 1}, the last day, not {from_day!r}.")
        if self.key in self.parameters:
            raise InputError(f"{self.key} is both compared and fixed. Give it only once.")

    def __str__(self) -> str:
        control, treated = (cell(shown(value)) for value in self.values)
        return (
            f"{self.key}={treated} against {self.key}={control}, over days {self.from_day} to "
            f"{self.days - 1} and {len(self.seeds)} seeds"
        )

    def effects(
        self, variant: Variant, llms: Sequence[LLM | str], measures: Sequence[str] | None
    ) -> pd.DataFrame:
        """Return a row for each model, seed and measure, with its `control`, `treated` and `effect`."""
        arms = [self._parameters(variant, arm) for arm in (CONTROL, TREATED)]
        self.study.discard_if_asked(each.parent for each in self.study.path.glob("sweeps/*/sweep.json"))
        if self._options["progress"]:
            console.print(printable(f"Next: {variant.slug}"), markup=False)
        done = sweep(
            self._scenario,
            {"llm": list(llms), self.key: [arm.pop(self.key) for arm in arms]},
            out=self.study.path / "sweeps" / variant.slug,
            seeds=self.seeds,
            days=self.days,
            keep_tables="none",
            **self._options,
            **arms[TREATED],
        )
        if done.failed:
            failure = done.runs.dropna(subset="error").iloc[0]
            raise LLMABMError(
                f"{done.failed:,} runs of {variant.slug} failed, first with {failure['llm']}: "
                f"{failure['error']} See {done.folder / 'runs.csv'}. The finished runs are kept."
            )
        means, first = self._means(done, measures), done.runs[self.key].astype(str).iat[0]
        is_control = means.index.get_level_values(self.key) == first
        control, treated = (
            means[rows].droplevel(self.key).rename_axis(columns="measure").stack(future_stack=True)
            for rows in (is_control, ~is_control)
        )
        table = pd.DataFrame({"control": control, "treated": treated, "effect": treated - control})
        table = table.reset_index().rename(columns={"llm": "model"})
        return table.assign(kind=variant.kind, variant=variant.name)

    def settle(self, variants: Iterable[Variant], llm: LLM) -> None:
        """Let a default that one arm or one of the user's variants needs hold for the whole study."""
        for arm in (CONTROL, TREATED):
            self.study.settle(self.build(UNCHANGED, arm, llm))
        for variant in (each for each in variants if not each.is_bundled):
            with tempfile.TemporaryDirectory() as scratch:
                folder = Path(scratch, "prompts")
                if variant.prompts and self.key != "prompts":
                    own = self.build(UNCHANGED, TREATED, llm).prompts.folders[:-1]
                    assemble(variant, own[0] if own else None, (), folder, self.study.path)
                ready = replace(variant, parameters={"prompts": folder}) if folder.is_dir() else variant
                self.study.settle(self.build(ready, TREATED, llm))

    def check_measures(self, llm: LLM | None, measures: Sequence[str]) -> None:
        """Refuse a measure that the scenario lacks after one day, rather than after every run."""
        model = self.build(UNCHANGED, TREATED, llm)
        known = {*next(run_days(model, 1)), *model.report_results()} - {"day", "date", "lockdown"}
        for name in measures:
            if name not in known:
                raise InputError(
                    f"The scenario has no measure {name!r}. {suggest(name, known)}{count_hint(model)}"
                )
        if not known:
            raise InputError(
                "The scenario measures nothing. Give it a datacollector, or a summarise_day method."
            )

    def prepared(self, variant: Variant, llm: LLM) -> Variant | None:
        """Return a variant ready to run. If it changes no question, skip a bundled one and refuse any other.

        Otherwise a rewording that never reached the model would count as a test that was passed.
        """
        if (ready := self._if_effective(variant, llm)) or variant.is_bundled:
            return ready
        remedy = "Give its files the subfolders and names of those that they replace. "
        raise InputError(
            f"The {variant.kind} {variant.name} changes no question that the agents are asked. "
            f"{remedy if variant.prompts else ''}The questions of a run are in its answers.parquet."
        )

    def _if_effective(self, variant: Variant, llm: LLM) -> Variant | None:
        if variant.prompts:
            if "prompts" not in self.known or self.key == "prompts":
                return None
            pilots = (self.pilot(arm, llm).model for arm in (CONTROL, TREATED))
            used = {name for model in pilots for name in model.prompts.used}
            own = self.pilot(TREATED, llm).model.prompts.folders[:-1]
            folder = (self.study.path / "prompts" / variant.slug).resolve()
            if not assemble(variant, own[0] if own else None, used, folder, self.study.path):
                return None
            variant = replace(variant, parameters={"prompts": folder})
        for arm in (TREATED, CONTROL):
            usual = self.pilot(arm, llm).questions
            if self.run(variant, arm, llm, lambda pilot: not pilot.questions <= usual).questions != usual:  # noqa: B023
                return variant
        return None

    def never_reworded(self, variants: Sequence[Variant], llm: LLM) -> list[str]:
        """Return the templates that were asked, and whose question and reply no variant's folder changes."""
        if not (folders := [variant.parameters["prompts"] for variant in variants if variant.prompts]):
            return []
        pilot = self.pilot(TREATED, llm)
        usual, asked = pilot.model.prompts, {q.prompt.template: q.prompt.facts for q in pilot.questions}
        others = [Templates([folder, *usual.folders]) for folder in folders]

        def words(templates: Templates, name: str) -> tuple[str, str]:
            return (prompt := templates.render(name, asked[name])).user, prompt.reply

        return sorted(n for n in asked if n and all(words(each, n) == words(usual, n) for each in others))

    def limits(self, models: int) -> list[str]:
        """Point out measures with gaps, and offsets or a temperature that several models were given alike."""
        given = sorted({name.partition(".")[0] for name in self.parameters} & {"offsets", "temperature"})
        text = (
            f"Every model ran with the same {' and '.join(given)}. Values that were fitted on one model may "
            "not suit another, and they can build the data that they were fitted to into its results."
        )
        return [*self._notes, *([text] if given and models > 1 else [])]

    def pilot(self, arm: int, llm: LLM) -> Pilot:
        """Return the scenario's run with the first seed, which is made once."""
        if arm not in self._pilots:
            self._pilots[arm] = self.run(UNCHANGED, arm, llm)
        return self._pilots[arm]

    def run(
        self, variant: Variant, arm: int, llm: LLM, until: Callable[[Pilot], bool] = lambda pilot: False
    ) -> Pilot:
        """Run the first seed here. Its answers are cached for the sweep."""
        pilot = Pilot(model := self.build(variant, arm, llm))

        def stops() -> bool:
            pilot.news[news_of(model)] += 1
            return until(pilot)

        list(loop.run_days(host_of(model), self.days, stops))
        return pilot

    def build(self, variant: Variant, arm: int, llm: LLM | None) -> Model:
        """Make the model of one arm, with the first seed."""
        model = build_model(self.model_class, llm, self.seeds[0], nested(self._parameters(variant, arm)))
        source: PathLike | None = self._options["extensions"]
        for extension in read_approved(Path(source).expanduser()) if source else ():
            install(model, extension)
        return model

    def _parameters(self, variant: Variant, arm: int) -> dict[str, Any]:
        """A variant that sets the compared parameter is another form of the cause."""
        given = self.parameters | {self.key: self.values[arm]} | dict(variant.parameters)
        return given | ({self.key: self.values[CONTROL]} if arm == CONTROL else {})

    def _means(self, done: Sweep, measures: Sequence[str] | None) -> pd.DataFrame:
        """Return each run's mean of the daily columns from `from_day` on, or else its own results."""
        index = ["llm", self.key, "seed"]
        daily, runs = (table.astype({self.key: str}) for table in (done.results, done.runs))
        numbers = daily.set_index(index).select_dtypes(["number", "bool"])
        numbers = numbers[(daily["day"] >= self.from_day).to_numpy()].astype(float)
        numbers = numbers.drop(columns=list(NOT_MEASURES), errors="ignore")
        means = means_by(numbers, index)
        runs = runs.set_index(index)
        means = means.reindex(runs.index)
        for name in measures or ():
            results = runs.select_dtypes(["number", "bool"])
            if name not in means and name not in results:
                raise InputError(f"{name} is not a number in every run, so it cannot be compared.")
            means[name] = means[name] if name in means else results[name].astype(float)
        for name in measures or list(means):
            if problem := _problem(means[name]):
                if measures:
                    raise InputError(f"{name} {problem}, so its effect cannot be measured. Choose another.")
                self._notes[f"{name} was left out, because it {problem}."] = None
                del means[name]
            elif name in numbers and numbers[name].isna().any():
                self._notes[f"{name} has no value on some days, so a run's mean is of its other days."] = None
        return means[list(measures)] if measures else means


def _problem(means: pd.Series) -> str | None:
    if np.isinf(means).any():
        return "is infinite in some runs"
    return "has no value in some runs" if means.isna().any() else None
