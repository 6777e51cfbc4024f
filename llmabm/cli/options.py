"""The options that `run`, `sweep` and `app` share."""

from collections.abc import Collection, Sequence
from enum import StrEnum
from pathlib import Path
from typing import Annotated, Any

import typer

from ..errors import InputError


class Review(StrEnum):
    """What becomes of the agents' requests."""

    ASK = "ask"
    LATER = "later"
    AUTO = "auto"
    OFF = "off"


LLMOption = Annotated[
    str | None,
    typer.Option(
        metavar="M",
        help="A Hugging Face name, a GGUF file, a folder, a server's URL, or 'rules' for the baseline.",
        show_default="HuggingFaceTB/SmolLM2-1.7B-Instruct",
    ),
]
TownOption = Annotated[
    str | None, typer.Option(metavar="T", help="kotka, helsinki, an imported folder or a map file.")
]
AgentsOption = Annotated[int | None, typer.Option(metavar="N", min=1, help="How many agents.")]
SetOption = Annotated[
    list[str] | None,
    typer.Option("--set", metavar="KEY=VALUE", help="A scenario parameter. Can be repeated."),
]
CacheOption = Annotated[
    Path | None, typer.Option(metavar="FILE", help="Where to cache answers, instead of the shared file.")
]
ExtensionsOption = Annotated[
    Path | None, typer.Option(metavar="DIR", help="Start with the extensions approved in another run.")
]


def scenario_parameters(
    command: str,
    settings: Sequence[str] | None,
    town: str | None,
    agents: int | None,
    reserved: Collection[str],
) -> dict[str, Any]:
    """Join `--set`, `--town` and `--agents`. `reserved` names the command's own options."""
    from ..runs.scenarios import parse_settings

    parameters = parse_settings(settings or [])
    for name in parameters.keys() & reserved:
        raise InputError(
            f"{name} is not a scenario parameter. See `llmabm {command} --help` for the options."
        )
    for name, value in (("town", town), ("agents", agents)):
        if value is not None and parameters.setdefault(name, value) is not value:
            raise InputError(f"{name} is given both by --{name} and by --set.")
    if str(parameters.get("author_llm")).lower() == "none":
        parameters.pop("author_llm", None)
    return parameters
