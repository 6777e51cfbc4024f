"""The commands that use a finished run or sweep: `llmabm export`, `compare`, `figures` and `methods`."""

import re
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from ..errors import InputError
from . import options
from .printing import say, show_files, show_table

if TYPE_CHECKING:
    from ..results.common import Results

Folder = Annotated[Path, typer.Argument(metavar="RUN", help="The folder of a run or a sweep.")]
Where = Annotated[
    list[str] | None,
    typer.Option(
        metavar="KEY=VALUE", help="Use only the runs of a sweep that have this value. Can be repeated."
    ),
]
Days = Annotated[str | None, typer.Option(metavar="FIRST..LAST", help="Only these days, counted from 0.")]


def export(
    run: Folder,
    out: Annotated[Path, typer.Option(metavar="FILE", help="A name that ends in .gpkg, .parquet or .csv.")],
    table: Annotated[
        list[str] | None,
        typer.Option(metavar="NAME", help="Only this table, such as areas. Can be repeated."),
    ] = None,
    where: Where = None,
    days: Days = None,
    crs: Annotated[
        str | None, typer.Option(metavar="CODE", help="Such as EPSG:27700.", show_default="the town's")
    ] = None,
    overwrite: options.OverwriteOption = False,
) -> None:
    """Write a run's tables, or a sweep's means over seeds, for a GIS or a spreadsheet."""
    files = _open(run, where).export(out, table, days=_days(days), crs=crs, overwrite=overwrite)
    for path in dict.fromkeys(files.values()):
        say(f"{path}: {', '.join(name for name in files if files[name] == path)}")


def compare(
    a: Annotated[
        Path, typer.Argument(metavar="A", help="The baseline run, or a sweep that holds both arms.")
    ],
    b: Annotated[
        Path | None, typer.Argument(metavar="[B]", help="The run to compare with the baseline.")
    ] = None,
    arms: Annotated[
        str | None,
        typer.Option(
            metavar="KEY=A,B",
            help="A parameter of the sweep, with its baseline value and then the value to compare.",
            show_default="the two points of a sweep that has two",
        ),
    ] = None,
    where: Where = None,
    measure: Annotated[
        str | None,
        typer.Option(
            metavar="NAME", help="The measure to map and to show by group.", show_default="share_at_home"
        ),
    ] = None,
    by: Annotated[
        str, typer.Option(metavar="COLUMN", help="The column of the areas or the agents to group by.")
    ] = "role",
    days: Days = None,
    out: options.OutOption = None,
    overwrite: options.OverwriteOption = False,
) -> None:
    """Set two runs, or two arms of a sweep, side by side: over time, by group and on the map."""
    from ..io.folder import new_folder
    from ..results.comparison import compare as compare_sides

    if b is not None and arms:
        raise InputError("--arms chooses two arms of one sweep, so name one folder.")
    sides = [_open(a, where), _open(b, where)] if b is not None else _arms(_open(a, where), arms)
    folder = out or new_folder("comparison")
    done = compare_sides(*sides, measure=measure, by=by, days=_days(days), out=folder, overwrite=overwrite)
    show_table(done.overall.dropna(axis=1, how="all"), 20)
    show_files(folder)


def figures(
    run: Folder,
    out: Annotated[Path, typer.Option(metavar="DIR", help="The folder for the figures and their data.")],
    form: Annotated[str, typer.Option("--format", metavar="pdf|svg|png", help="What to write.")] = "pdf",
    scenario: options.RunScenarioOption = None,
    settings: options.RunSetOption = None,
    overwrite: options.OverwriteOption = False,
) -> None:
    """Save each figure of a report, with its data. A run is replayed for that, without its language model."""
    from ..report.saving import FORMATS, data_path, save_figure
    from ..results import SweepResults

    if form not in FORMATS:
        raise InputError(f"--format is pdf, svg or png, not {form!r}.")
    if isinstance(results := _open(run, None), SweepResults):
        found = results.figures
    else:
        from ..runs.resuming import replay

        found = replay(run, scenario=scenario, parameters=options.set_parameters(settings)).figures
    stems = (re.sub(r"\W+", "-", title.lower()).strip("-")[:60] for title in found)
    paths = [out / f"{number:02}-{stem}.{form}" for number, stem in enumerate(stems, 1)]
    for path in () if overwrite else filter(Path.exists, [*paths, *map(data_path, paths)]):
        raise InputError(f"{path} already exists. Name another folder with --out, or add --overwrite.")
    for figure, path in zip(found.values(), paths, strict=True):
        save_figure(figure, path)
        say(f"{path}, with {data_path(path).name}")
    if not paths:
        say("This report has no figures.")


def methods(
    run: Folder,
    full: Annotated[bool, typer.Option("--full", help="Add the scenario's code and each extension.")] = False,
) -> None:
    """Print what a paper must state about a run or a sweep, as Markdown."""
    say(_open(run, None).methods(full=full).rstrip())


def _open(folder: Path, where: list[str] | None) -> "Results":
    from ..results import SweepResults
    from ..results.comparison import open_results

    results, values = open_results(folder), options.named_values("--where", "KEY=VALUE", "town=kotka", where)
    if isinstance(results, SweepResults):
        return results.where(values)
    if values:
        raise InputError(f"--where chooses among a sweep's runs, and {folder} is a single run.")
    return results


def _arms(results: Any, arms: str | None) -> "list[Results]":
    if not hasattr(results, "where"):
        raise InputError(f"{results.folder} is a single run. Name a second one to compare it with.")
    if arms is None:
        if len(points := [arm.point for arm in results._arms()]) != 2:
            raise InputError(
                f"The sweep has {len(points):,} combinations of values. Choose two with --arms KEY=A,B."
            )
        return [results.where(point) for point in points]
    ((name, values),) = options.named_values("--arms", "KEY=A,B", "lockdown_day=none,7", [arms]).items()
    if len(listed := values.split(",")) != 2:
        raise InputError("--arms takes two values, as in --arms lockdown_day=none,7.")
    return [results.where({name: value.strip()}) for value in listed]


def _days(text: str | None) -> range | None:
    if text is None:
        return None
    if not (found := re.fullmatch(r"\s*(\d+)\s*(?:\.\.\s*(\d+)\s*)?", text)) or int(
        found[2] or found[1]
    ) < int(found[1]):
        raise InputError(f"--days takes one day or FIRST..LAST, as in 7..13, not {text!r}.")
    return range(int(found[1]), int(found[2] or found[1]) + 1)
