"""`llmabm run`."""

from pathlib import Path
from typing import Annotated

import typer

from .options import (
    AgentsOption,
    CacheOption,
    ExtensionsOption,
    LLMOption,
    Review,
    SetOption,
    TownOption,
    scenario_parameters,
)
from .stopping import drive

__all__ = ["Review", "run"]

_OWN_OPTIONS = ("llm", "days", "seed", "cache", "out", "overwrite", "review", "extensions", "progress")


def run(
    scenario: Annotated[str, typer.Argument(help="lockdown, burglary, or your own file.py:Class.")],
    llm: LLMOption = None,
    town: TownOption = None,
    agents: AgentsOption = None,
    days: Annotated[int | None, typer.Option(metavar="D", min=1, help="How many days.")] = None,
    seed: Annotated[int, typer.Option(metavar="S", min=0, help="The same seed gives the same outputs.")] = 1,
    settings: SetOption = None,
    cache: CacheOption = None,
    out: Annotated[
        Path | None, typer.Option(metavar="DIR", help="The run folder.", show_default="a new one in runs/")
    ] = None,
    overwrite: Annotated[bool, typer.Option("--overwrite", help="Replace the run that is in --out.")] = False,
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
    parameters |= {"llm": llm, "days": days, "seed": seed, "cache": cache, "out": out, "overwrite": overwrite}
    drive(lambda: Session(scenario, review=review.value, extensions=extensions, **parameters))
