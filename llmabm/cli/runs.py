"""The commands for a single run: `llmabm run`, `resume`, `replay` and `interview`."""

import json
from importlib import import_module
from pathlib import Path
from typing import Annotated

import typer

from . import options
from .printing import say, show_files
from .stopping import drive


def run(
    scenario: options.ScenarioArgument,
    llm: options.LLMOption = None,
    town: options.TownOption = None,
    agents: options.AgentsOption = None,
    days: options.DaysOption = None,
    seed: options.OneSeedOption = 1,
    settings: options.SetOption = None,
    feature_files: options.FeatureOption = None,
    settings_file: options.SettingsOption = None,
    cache: options.CacheOption = None,
    out: Annotated[
        Path | None, typer.Option(metavar="DIR", help="The run folder.", show_default="a new one in runs/")
    ] = None,
    overwrite: options.ReplaceRunOption = False,
    review: Annotated[options.Review, typer.Option(help=options.REVIEW_HELP)] = options.Review.LATER,
    extensions: options.ExtensionsOption = None,
    keep_tables: options.KeepOption = None,
) -> None:
    """Run a scenario, and write a run folder with a report."""
    import_module("llmabm.modelling")  # Mesa loads more slowly the deeper the import that asks for it
    from ..runs.session import Session

    parameters = options.scenario_parameters(
        "run", settings, town, agents, {*options.own_arguments(Session), "seed", "progress"}, feature_files
    )
    parameters |= {"days": days, "seed": seed, "cache": cache, "out": out, "overwrite": overwrite}
    parameters |= {"review": review.value, "extensions": extensions, "settings": settings_file}
    drive(lambda: Session(scenario, llm=llm, keep_tables=keep_tables, **parameters))


def resume(
    run: options.RunArgument,
    days: Annotated[
        int | None,
        typer.Option(
            metavar="D", min=1, help="The total number of days, if the run is to go further than planned."
        ),
    ] = None,
    review: Annotated[
        options.Review | None, typer.Option(help="Review requests another way from now on.")
    ] = None,
    scenario: options.RunScenarioOption = None,
    llm: options.RunLLMOption = None,
    allow_llm: options.AllowLLMOption = None,
    cache: options.CacheOption = None,
    settings: options.RunSetOption = None,
) -> None:
    """Go on with a run that was stopped or killed, with the extensions approved since."""
    from ..runs.resuming import open_to_resume
    from ..runs.saved import is_complete

    if days is None and is_complete(run):
        typer.echo(f"{run} has finished. To run it further, give a larger total number of days with --days.")
        return
    parameters = options.set_parameters(settings)
    drive(
        lambda: open_to_resume(
            run, days, scenario, llm, cache, review and review.value, allow_llm or (), parameters
        )
    )


def replay(
    run: options.RunArgument,
    out: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Where to write the replay.", show_default="only check")
    ] = None,
    scenario: options.RunScenarioOption = None,
    settings: options.RunSetOption = None,
    overwrite: options.ReplaceRunOption = False,
    keep_tables: options.KeepOption = None,
) -> None:
    """Execute a run again from its folder alone, with no weights, and say where it diverges if it does."""
    from ..runs.resuming import replay as replay_run

    parameters = options.set_parameters(settings)
    done = replay_run(
        run, out, scenario=scenario, parameters=parameters, overwrite=overwrite, keep_tables=keep_tables
    )
    record = done.record
    unfinished = (
        "" if record["status"] == "finished" else f" The run is planned for {record['days_planned']} days."
    )
    typer.echo(f"All {record['steps']:,} steps, {record['days']} days, replay as recorded.{unfinished}")
    if out:
        show_files(done.folder)


def interview(
    context: typer.Context,
    run: options.RunArgument,
    agent: Annotated[str, typer.Argument(metavar="AGENT", help="An agent's id or name.")],
    question: Annotated[str, typer.Argument(metavar="QUESTION", help="What to ask, in quotes.")],
    step: Annotated[
        int | None,
        typer.Option(metavar="N", min=0, help="Ask the agent after this many steps.", show_default="the end"),
    ] = None,
    option: Annotated[
        list[str] | None,
        typer.Option(
            metavar="TEXT",
            help="An option to score, in place of a written answer. Repeat it for each option.",
        ),
    ] = None,
    hide: Annotated[
        list[str] | None,
        typer.Option(
            metavar="KIND",
            help="observation, action, conversation, reflection, plan or all. Can be repeated.",
        ),
    ] = None,
    limit: Annotated[
        int, typer.Option(metavar="N", min=0, help="The largest number of memories to recall.")
    ] = 5,
    tokens: Annotated[
        int,
        typer.Option(
            metavar="N", min=0, help="The largest number of tokens that those memories may take together."
        ),
    ] = 120,
    as_json: Annotated[bool, typer.Option("--json", help="Print JSON, with the prompt.")] = False,
    scenario: options.RunScenarioOption = None,
    llm: options.RunLLMOption = None,
    allow_llm: options.AllowLLMOption = None,
    cache: options.CacheOption = None,
    settings: options.RunSetOption = None,
) -> None:
    """Put a question to an agent of a saved run, and show the memories behind its answer."""
    from ..runs import interviews

    parameters = options.set_parameters(settings)
    result = options.call_with(
        context, interviews.interview, options=option, allow_llms=allow_llm or (), parameters=parameters
    )
    say(json.dumps(result.as_dict(), indent=2) if as_json else str(result))
