"""`llmabm shocks`: score a language model on real shocks, and fit its response curve."""

from pathlib import Path
from typing import Annotated

import typer

from . import options
from .printing import say, show_files, show_table


def shocks(
    context: typer.Context,
    llm: Annotated[
        str | None, options.llm_option("A Hugging Face name, a GGUF file, a folder or a server's URL.")
    ] = None,
    fit: Annotated[
        bool, typer.Option("--fit", help="Also fit the model's response curve, and keep it for later runs.")
    ] = False,
    cases: Annotated[
        list[Path] | None,
        options.path_option(
            "FILE", "Score your own cases. With --fit, add them to the others. Can be repeated."
        ),
    ] = None,
    curve: Annotated[
        Path | None, options.path_option("FILE", "Score this response curve without fitting it again.")
    ] = None,
    hourly: Annotated[
        int,
        typer.Option(
            metavar="N", min=0, help="Also score hour-by-hour decisions, on this many cases. This is slow."
        ),
    ] = 0,
    town: options.TownOption = None,
    agents: options.AgentsOption = None,
    seed: options.OneSeedOption = 1,
    prompts: options.PromptsOption = None,
    cache: options.CacheOption = None,
    out: options.OutOption = None,
    overwrite: options.OverwriteOption = False,
) -> None:
    """Run a language model through real shocks, and report predicted against observed change."""
    from ..lab.shocks import score_shocks

    done = options.call_with(context, score_shocks, out=options.checked_folder(out, "shocks", overwrite))
    show_table(done.errors)
    say(*done.findings, f"{done.tokens_decoded:,} tokens decoded.")
    if done.curve:
        say(f"Curve: {done.curve}. Later runs of this language model use it.")
    show_files(done.folder, "cases")
