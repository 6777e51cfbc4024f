"""`llmabm run`."""

from pathlib import Path
from typing import Annotated

import typer

from .options import (
    AgentsOption,
    CacheOption,
    DaysOption,
    ExtensionsOption,
    LLMOption,
    OneSeedOption,
    ReplaceRunOption,
    Review,
    ScenarioArgument,
    SetOption,
    SettingsOption,
    TownOption,
    scenario_parameters,
)
from .stopping import drive

_OWN_OPTIONS = (
    *("llm", "days", "seed", "cache", "out", "overwrite"),
    *("review", "extensions", "settings", "progress"),
)


def run(
    scenario: ScenarioArgument,
    llm: LLMOption = None,
    town: TownOption = None,
    agents: AgentsOption = None,
    days: DaysOption = None,
    seed: OneSeedOption = 1,
    settings: SetOption = None,
    settings_file: SettingsOption = None,
    cache: CacheOption = None,
    out: Annotated[
        Path | None, typer.Option(metavar="DIR", help="The run folder.", show_default="a new one in runs/")
    ] = None,
    overwrite: ReplaceRunOption = False,
    review: Annotated[
        Review,
        typer.Option(
            help="Agents' requests: pause for each, queue them, approve what passes, or do not ask."
        ),
    ] = Review.LATER,
    extensions: ExtensionsOption = None,
) -> None:
    """Run a scenario, and write a run folder with a report."""
    from ..runs.session import Session

    parameters = scenario_parameters("run", settings, town, agents, _OWN_OPTIONS)
    parameters |= {"days": days, "seed": seed, "cache": cache, "out": out, "overwrite": overwrite}
    parameters |= {"review": review.value, "extensions": extensions, "settings": settings_file}
    drive(lambda: Session(scenario, llm=llm, **parameters))
