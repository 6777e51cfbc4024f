"""The `llmabm` command. Heavy modules load inside the commands, so that `--help` is quick."""

import logging
import sys
from collections.abc import Sequence
from typing import Annotated

import typer

from .. import __version__
from ..errors import LLMABMError, printable
from . import requests, town
from .app import app as serve
from .resume import replay, resume
from .run import run
from .sweep import sweep

app = typer.Typer(no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False)
app.command()(run)
app.command()(resume)
app.command()(replay)
app.command()(sweep)
app.command("app")(serve)
app.add_typer(requests.app, name="requests")
app.add_typer(town.app, name="town")


def _show_version(wanted: bool) -> None:
    if wanted:
        typer.echo(f"llmabm {__version__}")
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[
        bool, typer.Option("--version", callback=_show_version, help="Show the version.")
    ] = False,
) -> None:
    """Agent-based models whose agents decide with a local language model."""


def main(arguments: Sequence[str] | None = None) -> None:
    """Run the command line. A user's mistake exits with status 2, and without a traceback."""
    logging.basicConfig(format="Warning: %(message)s", level=logging.WARNING)
    try:
        app(arguments, prog_name="llmabm")
    except LLMABMError as error:
        typer.echo(f"Error: {printable(str(error))}", err=True)
        sys.exit(2)
