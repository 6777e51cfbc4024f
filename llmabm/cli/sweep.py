"""`llmabm sweep`."""

import signal
from pathlib import Path
from typing import Annotated

import typer

from ..errors import InputError
from .options import (
    AgentsOption,
    CacheOption,
    ExtensionsOption,
    LLMOption,
    SetOption,
    TownOption,
    scenario_parameters,
)

_OWN_OPTIONS = {
    *("llm", "days", "cache", "out", "overwrite", "progress", "review", "extensions"),
    *("vary", "seed", "seeds", "design", "samples", "workers", "cluster"),
}


def sweep(
    scenario: Annotated[str, typer.Argument(help="lockdown, burglary, or your own file.py:Class.")],
    out: Annotated[
        Path, typer.Option(metavar="DIR", help="The sweep's folder. Runs that it holds are not done again.")
    ],
    vary: Annotated[
        list[str] | None,
        typer.Option(
            metavar="KEY=A,B", help="A parameter, llm or days, with its values or LOW..HIGH. Can be repeated."
        ),
    ] = None,
    seeds: Annotated[int, typer.Option(metavar="N", min=1, help="How many seeds to run at each point.")] = 5,
    seed: Annotated[int, typer.Option(metavar="S", min=0, help="The first seed.")] = 1,
    design: Annotated[
        str, typer.Option(metavar="grid|lhs|sobol", help="Every combination, a Latin hypercube, or Sobol's.")
    ] = "grid",
    samples: Annotated[
        int | None, typer.Option(metavar="N", help="The size of an lhs or sobol design.")
    ] = None,
    workers: Annotated[
        int,
        typer.Option(
            metavar="N", min=1, help="Processes on this machine. They share one copy of the weights."
        ),
    ] = 1,
    cluster: Annotated[
        str | None, typer.Option(metavar="ADDRESS", help="A Dask scheduler to run on.")
    ] = None,
    llm: LLMOption = None,
    town: TownOption = None,
    agents: AgentsOption = None,
    days: Annotated[int | None, typer.Option(metavar="D", min=1, help="How many days.")] = None,
    settings: SetOption = None,
    cache: CacheOption = None,
    extensions: ExtensionsOption = None,
    review: Annotated[str, typer.Option(metavar="off", help="A sweep's agents make no requests.")] = "off",
    overwrite: Annotated[
        bool, typer.Option("--overwrite", help="Discard the runs that are in --out.")
    ] = False,
) -> None:
    """Run a scenario over parameters and seeds, and write results.csv and a report."""
    from ..runs.sweeps import sweep as run_sweep

    if review != "off":
        raise InputError(
            "A sweep's extensions are fixed, so --review can only be off. "
            "Review them in a single run, and name its folder with --extensions."
        )
    parameters = scenario_parameters("sweep", settings, town, agents, _OWN_OPTIONS)
    # A batch system ends a job with SIGTERM, after which the tables should still be written.
    earlier = signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        done = run_sweep(
            scenario,
            _varied(vary or []),
            out=out,
            seeds=range(seed, seed + seeds),
            design=design,
            samples=samples,
            workers=workers,
            cluster=cluster,
            llm=llm,
            days=days,
            cache=cache,
            extensions=extensions,
            overwrite=overwrite,
            **parameters,
        )
    except KeyboardInterrupt:
        again = "the same command without --overwrite" if overwrite else "the same command"
        typer.echo(f"Stopped. The finished runs are kept, and {again} does the rest.", err=True)
        raise typer.Exit(130) from None
    finally:
        signal.signal(signal.SIGTERM, earlier)
    skipped = f", {done.skipped:,} of them before" if done.skipped else ""
    tokens = f" {done.tokens_decoded:,} tokens decoded in all." if done.tokens_decoded else ""
    typer.echo(f"{len(done.runs) - done.failed:,} of {len(done.runs):,} runs finished{skipped}.{tokens}")
    typer.echo(f"Results: {done.folder / 'results.csv'}\nReport: {done.folder / 'report.html'}")
    if done.failed:
        typer.echo(f"{done.failed:,} failed: see {done.folder / 'runs.csv'}. Start again to retry.", err=True)
        raise typer.Exit(1)


def _varied(options: list[str]) -> dict[str, str]:
    varied: dict[str, str] = {}
    for option in options:
        name, equals, values = (part.strip() for part in option.partition("="))
        if not (name and equals):
            raise InputError(f"--vary takes KEY=A,B, as in --vary lockdown_day=3,7, not {option!r}.")
        if name in varied:
            raise InputError(f"{name} is varied twice. List all its values in one --vary.")
        varied[name] = values
    return varied
