"""`llmabm habits`: fit residents' normal days to time-use diaries."""

import shlex
from pathlib import Path
from typing import Annotated

import typer

from ..errors import printable
from .options import OverwriteOption

app = typer.Typer(help="Fit residents' normal days to time-use diaries.", no_args_is_help=True)


@app.command()
def fit(
    diaries: Annotated[
        Path,
        typer.Argument(help="A table of episodes, or a folder with the American Time Use Survey's files."),
    ],
    out: Annotated[Path, typer.Option(metavar="FILE", help="The .toml file to write.")],
    people: Annotated[
        Path | None, typer.Option(metavar="FILE", help="A table that describes each person in the episodes.")
    ] = None,
    year: Annotated[int | None, typer.Option(help="Use only this year's diaries.")] = None,
    source: Annotated[
        str | None,
        typer.Option(metavar="TEXT", help="A description of the diaries, which reports will quote."),
    ] = None,
    overwrite: OverwriteOption = False,
) -> None:
    """Fit habits to two thirds of the diaries, and print their error on the rest."""
    from ..io.files import written_whole
    from ..perception.paths import destination
    from ..world.habits.fitting import fit_habits
    from ..world.habits.reading import read_diaries

    path = destination(out, ".toml", overwrite)
    options = {"--people": people, "--year": year, "--source": source, "--out": out}
    words = [str(word) for pair in options.items() if pair[1] is not None for word in pair]
    command = shlex.join(["llmabm", "habits", "fit", str(diaries), *words])
    read, described = read_diaries(diaries, people=people, year=year)
    file, errors = fit_habits(read, source=source or described, command=command)
    with written_whole(path) as scratch:
        scratch.write_text(file.as_toml(), encoding="utf-8", errors="replace", newline="\n")
    lines = [file.source, *file.borrowed, "", "On the diaries that were held out:", *errors.lines()]
    typer.echo(printable("\n".join([*lines, "", f"Wrote {out}, which also lists what was assumed."])))
