"""`llmabm embeddings`: attach vectors to a town's places, and look at them."""

import shlex
from pathlib import Path
from typing import Annotated

import typer

from .options import OverwriteOption, PromptsOption, TownOption, call_with
from .printing import say

app = typer.Typer(help="Attach embeddings to a town's places, or show them.", no_args_is_help=True)


@app.command()
def attach(
    context: typer.Context,
    out: Annotated[Path, typer.Option(metavar="FILE", help="The .parquet file to write.")],
    sources: Annotated[
        list[Path] | None,
        typer.Argument(
            metavar="[SOURCE...]",
            help="A table by place id, a file of points, or GeoTIFF tiles. Without one, the "
            "embeddings are computed from the map.",
        ),
    ] = None,
    town: TownOption = "kotka",
    crs: Annotated[
        str | None, typer.Option(help="The coordinate reference system, if the source does not state one.")
    ] = None,
    column: Annotated[
        list[str] | None,
        typer.Option(metavar="NAME", help="A column that holds part of the embedding. Can be repeated."),
    ] = None,
    radius: Annotated[
        float, typer.Option(metavar="M", help="Average the embeddings within this many metres of each place.")
    ] = 30,
    reach: Annotated[
        float,
        typer.Option(
            metavar="M", help="If none is within the radius, use the nearest point within this many metres."
        ),
    ] = 200,
    min_coverage: Annotated[
        float, typer.Option(metavar="SHARE", help="The smallest share of places that must get an embedding.")
    ] = 0.8,
    overwrite: OverwriteOption = False,
) -> None:
    """Give each place a vector, say how much of the town is covered, and save them."""
    from ..perception import place_embeddings
    from ..perception.paths import destination

    destination(out, ".parquet", overwrite)  # refuse it now, and not after the work
    embeddings = call_with(context, place_embeddings, town=town or "kotka", sources=sources, columns=column)
    embeddings.save(out, overwrite=overwrite)
    use = shlex.join(["--town", town or "kotka", "--set", f"embeddings={out}"])
    say(*embeddings.report(), f"Wrote {out}. To use it: {use}")


@app.command()
def show(
    source: Annotated[
        Path | None, typer.Argument(help="Place embeddings.", show_default="computed from the map")
    ] = None,
    town: TownOption = "kotka",
    neighbourhoods: Annotated[
        int, typer.Option(metavar="N", help="How many clusters to sort the places into.")
    ] = 8,
    prompts: PromptsOption = None,
    png: Annotated[Path | None, typer.Option(metavar="FILE", help="Draw the clusters on a map.")] = None,
    overwrite: OverwriteOption = False,
) -> None:
    """Say what is covered, and list the kinds of neighbourhood that perception=described would tell of."""
    from ..io.files import written_whole
    from ..perception import describe_neighbourhoods, place_embeddings
    from ..perception.paths import destination

    path = png and destination(png, ".png", overwrite)
    section = describe_neighbourhoods(
        place_embeddings(town or "kotka", source), neighbourhoods, prompts=prompts
    )
    assert section.table is not None and section.figure is not None
    rows = [section.table.columns, *section.table.itertuples(index=False)]
    table = (f"{kind:>4}{places:>8}  {words}" for kind, places, words in rows)
    say(*section.text, "", *table)
    if path:
        with written_whole(path) as scratch:
            section.figure.savefig(scratch, format="png", dpi=150)
        typer.echo(f"Drew the map in {png}")
