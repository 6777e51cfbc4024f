"""`llmabm jury`."""

from dataclasses import replace
from pathlib import Path
from typing import Annotated

import typer

from ..errors import InputError
from . import options
from .printing import say, show_files, show_table

app = typer.Typer(no_args_is_help=True, help="Learn each annotator's ratings, and ask juries of them.")

_Embedder = Annotated[
    str | None,
    typer.Option(
        metavar="M", help="An embedding model in ONNX format.", show_default="Xenova/all-MiniLM-L6-v2"
    ),
]
_MOST_SPELT_OUT = 5


@app.command()
def fit(
    context: typer.Context,
    ratings: Annotated[Path, typer.Argument(metavar="RATINGS", help="A table with a row for each rating.")],
    out: options.OutOption = None,
    annotator: Annotated[str | None, typer.Option(metavar="COLUMN", help="Who gave each rating.")] = None,
    text: Annotated[
        list[str] | None,
        typer.Option(metavar="COLUMN", help="A column that holds the text that was rated. Can be repeated."),
    ] = None,
    rating: Annotated[str | None, typer.Option(metavar="COLUMN", help="The rating.")] = None,
    attribute: Annotated[
        list[str] | None,
        typer.Option(metavar="COLUMN", help="A column that describes the annotators. Can be repeated."),
    ] = None,
    label: Annotated[
        list[str] | None,
        typer.Option(
            metavar="WORDS", help="A rating that is given in words. Repeat it for each rating, lowest first."
        ),
    ] = None,
    annotators: Annotated[
        Path | None,
        typer.Option(
            metavar="FILE", help="A table of the annotators' attributes, if they are not with the ratings."
        ),
    ] = None,
    embedder: _Embedder = None,
    seed: options.OneSeedOption = 1,
    overwrite: options.OverwriteOption = False,
) -> None:
    """Fit a model of every annotator, and report its accuracy. Columns not named are worked out."""
    from ..lab import juries
    from ..lab.juries.report import caveats
    from ..llm.embedder import DEFAULT_EMBEDDER

    folder = options.checked_folder(out, "jury-model", overwrite)
    attributes = options.comma_separated(attribute)
    found = options.call_with(context, juries.read_ratings, ratings, attributes=attributes, labels=label)
    say(str(found))
    model = juries.fit(found, embedder=embedder or DEFAULT_EMBEDDER, seed=seed)
    model.save(folder, overwrite=overwrite)
    show_table(model.accuracy.round(3))
    say(*caveats(model.accuracy), f"Report: {folder / 'report.html'}")
    say(f'Next: llmabm jury ask {folder} "a text to judge"')


@app.command()
def ask(
    model: Annotated[Path, typer.Argument(metavar="MODEL", help="The folder that `llmabm jury fit` wrote.")],
    texts: Annotated[list[str] | None, typer.Argument(metavar="TEXT...", help="What to judge.")] = None,
    table: Annotated[
        Path | None, typer.Option("--texts", metavar="FILE", help="A table of texts to judge instead.")
    ] = None,
    seats: Annotated[
        list[str] | None,
        typer.Option(metavar="QUOTA", help='A quota of seats, such as "6 gender=Woman". Can be repeated.'),
    ] = None,
    size: Annotated[
        int | None, typer.Option(metavar="N", help="The seats in all.", show_default="12")
    ] = None,
    threshold: Annotated[
        float | None,
        typer.Option(metavar="X", help="The lowest score that counts as high.", show_default="mid-scale"),
    ] = None,
    jury: Annotated[
        Path | None, typer.Option(metavar="FILE", help="A TOML file of quotas and conditional rules.")
    ] = None,
    by: Annotated[
        list[str] | None,
        typer.Option(
            metavar="COLUMN",
            help="An attribute by which to look for a jury that would decide otherwise. Can be repeated.",
            show_default="all",
        ),
    ] = None,
    personas: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Personas for the seats with simulated=yes.")
    ] = None,
    question: Annotated[
        str | None, typer.Option(metavar="WORDS", help="What the personas are asked.")
    ] = None,
    llm: Annotated[str | None, typer.Option(metavar="M", help="The personas' language model.")] = None,
    prompts: options.PromptsOption = None,
    cache: options.CacheOption = None,
    juries: Annotated[int, typer.Option(metavar="N", help="How many juries to draw.")] = 101,
    embedder: _Embedder = None,
    seed: options.OneSeedOption = 1,
    out: Annotated[Path | None, typer.Option(metavar="DIR", help="Write tables and a report here.")] = None,
    overwrite: options.OverwriteOption = False,
) -> None:
    """Give a jury's verdict on each text, the spread of opinion, and the jury that would flip it."""
    from ..lab.juries import Jury, Simulated, load, read_jury, report

    if bool(texts) == bool(table):
        raise InputError("Give the texts to judge either as arguments, or in a table with --texts.")
    if bool(personas) != bool(question) or ((llm or prompts) and not personas):
        raise InputError("Simulated jurors need both --personas and --question.")
    fitted, base = load(model, embedder=embedder), read_jury(jury) if jury else Jury()
    given = {"seats": seats or None, "size": size, "threshold": threshold}
    chosen = replace(base, **{name: value for name, value in given.items() if value is not None})  # type: ignore[arg-type]
    simulated = None
    if personas and question:
        simulated = Simulated(personas, question, llm=llm, cache=cache, prompts=prompts)
    if out:
        options.checked_folder(out, "verdicts", overwrite)
    verdicts = fitted.judge_all(table or texts or [], chosen, simulated=simulated, juries=juries, seed=seed)
    if len(verdicts) <= _MOST_SPELT_OUT:
        for each in verdicts:
            seated = f"Jury{f' ({each.rule})' if each.rule else ''}: {'; '.join(map(str, each.seats))}."
            flips = report.describe_counterfactuals(each, options.comma_separated(by))
            lines = [" ".join(each.text.split())[:200], seated, repr(each), *flips]
            say("\n  ".join(lines))
    else:
        say(report.summary(verdicts))
        out = options.checked_folder(out, "verdicts", overwrite)
    if out:
        folder = report.save_verdicts(verdicts, out, by=options.comma_separated(by), overwrite=overwrite)
        show_files(folder, "verdicts")
