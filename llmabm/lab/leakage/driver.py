"""`check_leakage`: probe two models, and run an event and its disguises on both."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pandas as pd

from ...errors import InputError
from ...io.folder import PathLike
from ...llm.scheduler import LLM
from ...modelling.host import host_of
from ...modelling.model import LLMSource, Model
from ...runs.parameters.storage import with_settings
from .. import ladder, statistics
from ..folder import ResultsFolder
from ..robustness.analysis import summarise
from ..robustness.experiment import CONTROL, TREATED, Comparison, Experiment, read_comparison
from ..robustness.variants import UNCHANGED, Variant, VariantSource, bundled_variants, own_variants
from ..study import as_list, open_llms, require_parameter
from . import probes, report
from .probes import COVID, Event
from .report import EVENT

GPT2 = "openai-community/gpt2"
_GPT2_RELEASED = 2019


@dataclass(frozen=True)
class Leakage:
    """A leakage check that has ended. Each table is also a CSV file of that name in `folder`, unless empty.

    Attributes:
        cells: A row per model, telling and measure, with the effect and its paired differences.
        effects: The effects for each seed.
        probes: A row per model and probe.
        knowledge: Their totals.
        recognition: Whether each model takes each telling's news for the event.
        findings: What the three tests show, in sentences.
        limits: What was not tried, and anything that weakens a test.
    """

    folder: Path
    cells: pd.DataFrame
    effects: pd.DataFrame
    probes: pd.DataFrame
    knowledge: pd.DataFrame
    recognition: pd.DataFrame
    findings: list[str]
    limits: list[str]


def check_leakage(
    scenario: str | type[Model],
    /,
    *,
    out: PathLike,
    compare: Comparison | None = None,
    from_day: int = 0,
    measures: str | Sequence[str] = (),
    event: PathLike | None = None,
    disguises: VariantSource | Sequence[VariantSource] = (),
    llm: LLMSource = None,
    earlier_llm: LLMSource = GPT2,
    seeds: int | Iterable[int] = 5,
    days: int | None = None,
    workers: int = 1,
    cluster: Any = None,
    cache: PathLike | None = None,
    extensions: PathLike | None = None,
    settings: PathLike | None = None,
    overwrite: bool = False,
    progress: bool = True,
    **parameters: Any,
) -> Leakage:
    """Do what `llmabm leakage` does. Called again, it does only the runs that `out` lacks.

    Args:
        scenario: A bundled name, "file.py:Class", or a subclass of `llmabm.Model`.
        out: The study's folder.
        compare: One parameter with two values, without the event and with it. The default is
            `{"lockdown_day": [None, 0]}`.
        from_day: The first day that is measured.
        measures: Daily columns or results of the scenario. The default is every daily column.
        event: A TOML file of probes, or "covid", which is the default where `lockdown_day` is compared.
        disguises: Each a folder of prompt files or a dict of parameters. They replace the bundled ones.
        llm: As in `llmabm.run`.
        earlier_llm: A model that was trained before the event, or None.
        seeds: As in `llmabm.sweep`.
        days: As in `llmabm.run`.
        workers: As in `llmabm.sweep`.
        cluster: As in `llmabm.sweep`.
        cache: As in `llmabm.run`.
        extensions: As in `llmabm.sweep`.
        settings: As in `llmabm.run`.
        overwrite: Whether to discard the runs that `out` holds.
        progress: Whether to show progress on standard error.
        **parameters: The scenario's own, for every run.

    Example:
        >>> check_leakage("lockdown", agents=200, days=5, out="study").findings
    """
    comparison, study = read_comparison(scenario, compare), ResultsFolder(out, "leakage", overwrite)
    llm, parameters = with_settings(settings, llm, parameters, [comparison[0]])
    if "rules" in (llm, earlier_llm):
        raise InputError("A leakage check needs a language model, and --llm rules has none.")
    options = {"cache": cache, "extensions": extensions, "workers": workers, "cluster": cluster}
    experiment = Experiment(
        scenario, comparison, study, parameters, seeds, days, from_day, **options, progress=progress
    )
    event = event or (COVID if experiment.key == "lockdown_day" else None)
    known = probes.read_event(event) if event else None
    variants = own_variants("disguise", as_list(disguises))
    if any(variant.prompts for variant in variants):
        require_parameter(experiment.model_class, "prompts")
    variants = variants or bundled_variants("disguise", "leakage/disguises")
    names = as_list(measures)

    with open_llms([llm, *as_list(earlier_llm)], cache) as (sources, main), study.held():
        assert main is not None
        experiment.settle(variants, main)
        experiment.check_measures(main, names)
        tables = [experiment.effects(plain := Variant(EVENT, EVENT), sources, names)]
        tellings = [plain, *_disguises(experiment, variants, main)]
        news, limits = _news_and_giveaways(experiment, tellings, known, main)
        no_news = next((name for name, text in news.items() if not text), None) if news[EVENT] else None
        main.close()
        names = list(tables[0]["measure"].unique())
        tables += [experiment.effects(variant, sources, names) for variant in tellings[1:]]
        effects = (
            pd.concat(tables, ignore_index=True).drop(columns="kind").rename(columns={"variant": "telling"})
        )
        asked = [probes.probe(each, event, cache=cache, progress=progress) for each in sources if event]
        answers = pd.concat(asked, ignore_index=True) if asked else pd.DataFrame()
        found = {
            "cells": _cells(effects, no_news),
            "effects": effects,
            "probes": answers,
            "knowledge": probes.knowledge_table(answers) if asked else answers,
            "recognition": _recognition(sources, known, news, cache),
        }
        limits += _not_tried(known, tellings, list(effects["model"].unique()))
        limits += experiment.limits(len(sources))
        if "habits" in host_of(experiment.pilot(TREATED, main).model).record():
            limits += _curves(experiment, sources, cache)
        if no_news is None and len(_restrictions(experiment.pilot(TREATED, main).model)):
            limits.append(
                "The effects include those of any closures, which do not depend on the language model. To "
                "separate the two, add a disguise whose news is empty."
            )
        findings = list(report.findings(found, known, no_news))
        record = {"comparison": str(experiment), "news": news, "findings": findings, "limits": limits}
        study.write(record, found, report.page(experiment, found, news, findings, limits))
    return Leakage(study.path, **found, findings=findings, limits=limits)


def _disguises(experiment: Experiment, variants: Sequence[Variant], llm: LLM) -> Iterator[Variant]:
    for variant in filter(None, (experiment.prepared(each, llm) for each in variants)):
        disguised, plain = (experiment.build(each, TREATED, llm) for each in (variant, UNCHANGED))
        if _restrictions(disguised) != _restrictions(plain):
            raise InputError(
                f"The disguise {variant.name} does not impose the event's restrictions. Its shocks must be "
                "the event's, in the same order, and differ only in name and news."
            )
        yield variant


def _restrictions(model: Model) -> list[dict[str, Any]]:
    shocks = host_of(model).record().get("timeline", [])
    return [shock | {"name": "", "news": "", "closes": sorted(shock["closes"])} for shock in shocks]


def _news_and_giveaways(
    experiment: Experiment, tellings: Sequence[Variant], event: Event | None, llm: LLM
) -> tuple[dict[str, str], list[str]]:
    """Return the news that holds longest under each telling, and a sentence on each leaky disguise."""
    news, limits, usual = {}, [], experiment.pilot(CONTROL, llm).news
    for telling in tellings:
        pilot = (
            experiment.pilot(TREATED, llm) if telling.kind == EVENT else experiment.run(telling, TREATED, llm)
        )
        news[telling.name] = next((text for text, _ in pilot.news.most_common() if text not in usual), "")
        texts = (f"{q.prompt.system} {q.prompt.user} {q.prompt.reply}" for q in pilot.questions)
        if event and telling.kind != EVENT and (words := event.given_away(texts)):
            limits.append(
                f"The disguise {telling.name} gives the event away: its prompts say {', '.join(words)}."
            )
    if len(tellings) > 1 and host_of(experiment.pilot(TREATED, llm).model).timeline is None:
        limits.append("The scenario has no timeline, so a disguise's restrictions could not be checked.")
    return news, limits


def _cells(effects: pd.DataFrame, no_news: str | None) -> pd.DataFrame:
    """`no_news` names a telling with no news, whose effect is that of the closures alone."""
    rows = []
    for (model, measure), own in effects.groupby(["model", "measure"], sort=False):
        by_seed = own.pivot(index="seed", columns="telling", values="effect")
        for telling, runs in own.groupby("telling", sort=False):
            row = {"model": model, "measure": measure, "telling": telling} | summarise(runs)
            for name, other in (("minus_event", EVENT), ("minus_closures", no_news)):
                if other not in (telling, None):
                    gap = statistics.interval(by_seed[telling] - by_seed[other], 0.95)
                    row |= {name: gap.mean, f"{name}_low": gap.low, f"{name}_high": gap.high}
            rows.append(row)
    return pd.DataFrame(rows)


def _recognition(
    sources: Sequence[LLMSource], event: Event | None, news: dict[str, str], cache: PathLike | None
) -> pd.DataFrame:
    """A disguise that the model sees through is no disguise."""
    told = {telling: text for telling, text in news.items() if text}
    if not (event and event.recognition and told):
        return pd.DataFrame()
    tables = []
    for source in sources:
        with open_llms([source], cache) as (_, llm):
            assert llm is not None
            tables.append(probes.ask(llm, [(text, event.recognition) for text in told.values()], False))
            tables[-1].insert(1, "telling", list(told))
    return pd.concat(tables, ignore_index=True)


def _curves(experiment: Experiment, sources: Sequence[LLMSource], cache: PathLike | None) -> Iterator[str]:
    """A curve can carry the event into a run, whatever the model itself recalls."""
    for source in sources:
        with open_llms([source], cache) as (_, llm):
            curve = host_of(experiment.build(UNCHANGED, TREATED, llm)).record()["habits"]["curve"]
        if curve["cases"]:  # every fit includes the bundled cases
            yield (
                f"Under habits, the answers of {curve['model']} pass through a response curve that was "
                f"fitted to {curve['cases']} real shocks, which include the lockdowns of 2020. The size "
                "of its response to a lockdown is therefore not independent of that year. To test without a "
                "curve, add --set behaviour=hourly."
            )
        else:
            yield (
                f"{curve['model']} has no fitted response curve, so under habits the size of its response "
                "means little."
            )


def _not_tried(event: Event | None, tellings: Sequence[Variant], models: Sequence[str]) -> Iterator[str]:
    if event is None:
        yield (
            "The model's knowledge of the event was not tested. Give a file of probe questions with --event."
        )
    if len(tellings) == 1:
        yield (
            "No disguise was tried, because none of the bundled ones applies to this scenario's prompts. "
            "Give one with --disguise."
        )
    if len(models) == 1:
        yield "No earlier model was tried. Name one with --earlier-llm."
    elif ladder.family_of(models[1]) != "gpt2":
        yield f"It is taken on trust that {models[1]} predates the event. It differs in other ways too."
    elif event and event.year <= _GPT2_RELEASED:
        yield f"GPT-2 was released in {_GPT2_RELEASED}, so it may have read of this event too."
    else:
        yield (
            "GPT-2 is far weaker than a current model, and was not trained to follow instructions. "
            "An effect that is missing there says little about leakage."
        )
