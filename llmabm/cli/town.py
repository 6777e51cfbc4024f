"""`llmabm town`: import a map, and show a town."""

import json
import re
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Annotated, Any

import typer

from ..errors import InputError
from .options import call_with

app = typer.Typer(help="Import a map as a town, or show one.", no_args_is_help=True)

Layers = list[str] | None


def _layer_option(what: str) -> Any:
    return typer.Option(metavar="LAYER", help=f"A layer or file of {what}. Can be repeated.")


@app.command("import")
def import_(
    context: typer.Context,
    sources: Annotated[
        list[str],
        typer.Argument(
            metavar="SOURCE...",
            help="OSM, GeoPackage, Shapefile, GeoJSON or GeoParquet files, zips or folders; or a place name.",
        ),
    ],
    out: Annotated[Path, typer.Option(metavar="DIR", help="The folder to write the town to.")],
    name: Annotated[str | None, typer.Option(metavar="TEXT", help="What to call the town.")] = None,
    buildings: Annotated[Layers, _layer_option("buildings")] = None,
    streets: Annotated[Layers, _layer_option("street lines")] = None,
    places: Annotated[Layers, _layer_option("points or areas of interest")] = None,
    landuse: Annotated[Layers, _layer_option("land-use zones")] = None,
    parks: Annotated[Layers, _layer_option("parks")] = None,
    crs: Annotated[
        str | None,
        typer.Option(
            metavar="CODE",
            help="The coordinate reference system of layers that do not state one, such as EPSG:27700.",
        ),
    ] = None,
    use_column: Annotated[
        str | None, typer.Option(metavar="COLUMN", help="The column that gives each building's use.")
    ] = None,
    kind: Annotated[
        list[str] | None,
        typer.Option(metavar="VALUE=KIND", help="Map a value of that column to a kind of place, or to skip."),
    ] = None,
    kinds: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="A table of such mappings, with the columns value and kind."),
    ] = None,
    areas: Annotated[
        str | None, typer.Option(metavar="FILE", help="The boundaries of small areas, with their columns.")
    ] = None,
    area_data: Annotated[
        str | None, typer.Option(metavar="FILE", help="A table with more columns for those areas.")
    ] = None,
    notice: Annotated[
        str | None, typer.Option(metavar="TEXT", help="The credit that the map's licence asks for.")
    ] = None,
    overwrite: Annotated[
        bool, typer.Option("--overwrite", help="Replace a town already in the folder.")
    ] = False,
) -> None:
    """Build a town from maps, and say what was read, inferred and dropped."""
    from ..world.maps import import_town

    if kind and kinds:
        raise InputError("Give --kind or --kinds, not both.")
    mapping = _pairs(kind or [])
    typer.echo("Reading the map...", err=True)
    town = call_with(context, import_town, kinds=kinds or mapping)
    _print(*_describe(town.summary()), "", f"Wrote {out}. To draw it: llmabm town show {out}")


@app.command()
def show(
    town: Annotated[
        str, typer.Argument(metavar="T", help="A bundled town's name, an imported folder or a map file.")
    ],
    as_json: Annotated[
        bool, typer.Option("--json", help="Print JSON, and draw only if --png is given.")
    ] = False,
    png: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Where to draw the map. By default, NAME-map.png.")
    ] = None,
    overwrite: Annotated[bool, typer.Option("--overwrite", help="Replace a picture already there.")] = False,
) -> None:
    """Draw a town, and say what was read, inferred and dropped."""
    from ..world.maps import load_town

    if png and png.suffix.lower() != ".png":
        raise InputError(f"The map is a PNG, so --png needs a name ending in .png, not {png}.")
    if png and png.exists() and not overwrite:
        raise InputError(f"{png} already exists. Choose another --png, or replace it with --overwrite.")
    loaded = load_town(town)
    if as_json:
        typer.echo(json.dumps(loaded.summary(), indent=2))
    else:
        _print(*_describe(loaded.summary()))
        png = png or _picture_name(loaded.name, overwrite=overwrite)
    if png:
        from ..world.maps.drawing import save_map

        save_map(loaded, png)
        typer.echo(f"Drew the map in {png}", err=as_json)


def _pairs(options: list[str]) -> dict[str, str]:
    mapping: dict[str, str] = {}
    for option in options:
        value, _, kind = option.rpartition("=")
        if not value.strip():
            raise InputError(
                f"--kind {option!r} should be a value and a kind of place, such as --kind R1=home."
            )
        if mapping.setdefault(value, kind) != kind:
            raise InputError(f"The value {value!r} is mapped to two kinds of place. Keep one.")
    return mapping


def _picture_name(town: str, *, overwrite: bool) -> Path:
    """Return a free name in the working folder. The town's name is map text, so it may not be a path."""
    stem = re.sub(r"\W+", "-", town.lower())[:50].strip("-") or "town"
    path, number = Path(f"{stem}-map.png"), 1
    while path.exists() and not overwrite:
        number += 1
        path = Path(f"{stem}-map-{number}.png")
    return path


def _describe(summary: dict[str, Any]) -> Iterator[str]:
    yield f"{summary['name']} ({summary['crs']})"
    yield f"{summary['street_km']:,.1f} km of streets in {summary['street_edges']:,} stretches"
    yield f"{summary['dwellings']:,} dwellings (estimated)"
    if summary["areas"]:
        yield f"{summary['areas']:,} areas"
    for table, names in summary["own_columns"].items():
        if names:
            yield f"Your columns of {table}: {', '.join(map(str, names))}"
    yield ""
    yield f"{'Kind':<12}{'Places':>8}{'Inferred':>10}"
    for kind, count in summary["places"].items():
        remark = "  only out of town" if kind in summary["only_out_of_town"] else ""
        yield f"{kind:<12}{count:>8,}{summary['places_inferred'][kind]:>10,}{remark}"
    for heading in ("sources", "read", "inferred", "repaired", "dropped", "notes"):
        entries = summary["import"].get(heading, [])
        if isinstance(entries, dict):
            entries = [f"{count:>7,}  {what}" for what, count in entries.items()] or ["nothing"]
        if entries:
            yield from ("", heading.capitalize(), *(f"  {entry}" for entry in entries))
    yield from ("", summary["notice"])


def _print(*lines: str) -> None:
    """Print lines that may hold map text, with no markup and nothing that a terminal would obey."""
    encoding = sys.stdout.encoding or "utf-8"  # a redirected Windows console cannot hold every name
    for line in lines:
        text = "".join(character if character.isprintable() else " " for character in line)
        typer.echo(text.encode(encoding, "replace").decode(encoding))
