"""`llmabm run`."""

from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from ..errors import InputError
from .stopping import drive

_OWN_OPTIONS = ("llm", "days", "seed", "cache", "out", "overwrite", "review", "extensions", "progress")


class Review(StrEnum):
    """What becomes of the agents' requests."""

    ASK = "ask"
    LATER = "later"
    AUTO = "auto"
    OFF = "off"


def run(
    scenario: Annotated[str, typer.Argument(help="lockdown, burglary, or your own file.py:Class.")],
    llm: Annotated[
        str | None,
        typer.Option(
            metavar="M",
            help="A Hugging Face name, a GGUF file, a folder, a server's URL, or 'rules' for the baseline.",
            show_default="HuggingFaceTB/SmolLM2-1.7B-Instruct",
        ),
    ] = None,
    town: Annotated[
        str | None, typer.Option(metavar="T", help="kotka, helsinki, an imported folder or a map file.")
    ] = None,
    agents: Annotated[int | None, typer.Option(metavar="N", min=1, help="How many agents.")] = None,
    days: Annotated[int | None, typer.Option(metavar="D", min=1, help="How many days.")] = None,
    seed: Annotated[int, typer.Option(metavar="S", min=0, help="The same seed gives the same outputs.")] = 1,
    settings: Annotated[
        list[str] | None,
        typer.Option("--set", metavar="KEY=VALUE", help="A scenario parameter. Can be repeated."),
    ] = None,
    cache: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Where to cache answers, instead of the shared file.")
    ] = None,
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
    extensions: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Start with the extensions approved in another run.")
    ] = None,
) -> None:
    """Run a scenario, and write a run folder with a report."""
    from ..runs.scenarios import parse_settings
    from ..runs.session import Session

    parameters = parse_settings(settings or [])
    for name in parameters.keys() & _OWN_OPTIONS:
        raise InputError(f"{name} is not a scenario parameter. See `llmabm run --help` for the options.")
    for name, value in (("town", town), ("agents", agents)):
        if value is not None and parameters.setdefault(name, value) is not value:
            raise InputError(f"{name} is given both by --{name} and by --set.")
    if str(parameters.get("author_llm")).lower() == "none":
        parameters.pop("author_llm", None)
    parameters |= {"llm": llm, "days": days, "seed": seed, "cache": cache, "out": out, "overwrite": overwrite}
    drive(lambda: Session(scenario, review=review.value, extensions=extensions, **parameters))
