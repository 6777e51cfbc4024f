"""The commands that question a language model itself: `llmabm survey`, `horton` and `validate`."""

from dataclasses import replace
from pathlib import Path
from typing import Annotated

import typer

from ..errors import InputError
from . import options
from .printing import say, show_files, show_table
from .stopping import resumable

_MOST_ROWS = 40


def survey(
    file: Annotated[Path, typer.Argument(metavar="SURVEY.toml", help="The questions and scenarios.")],
    personas: Annotated[
        Path | None, typer.Option(metavar="FILE", help="A table of personas, in place of the survey's own.")
    ] = None,
    llm: options.ModelsOption = None,
    by: Annotated[
        list[str] | None,
        typer.Option(metavar="COLUMN", help="Split the summary by this column. Can be repeated."),
    ] = None,
    run: Annotated[
        Path | None, typer.Option("--run", metavar="RUN", help="Ask the agents of a saved run instead.")
    ] = None,
    days: Annotated[
        list[int] | None,
        typer.Option(metavar="D", help="With --run, ask the agents after this many days. Can be repeated."),
    ] = None,
    agents: Annotated[
        int | None,
        typer.Option(metavar="N", min=1, help="With --run, ask a random sample of this many agents."),
    ] = None,
    scenario: Annotated[
        str | None,
        typer.Option(
            metavar="FILE.py:CLASS", help="With --run, the scenario of that run, if it is your own."
        ),
    ] = None,
    settings: options.SetOption = None,
    prompts: options.PromptsOption = None,
    seed: options.OneSeedOption = 1,
    cache: options.CacheOption = None,
    out: options.OutOption = None,
    overwrite: options.OverwriteOption = False,
    cost: options.CostOption = False,
) -> None:
    """Put questions to personas, or to a run's agents, and write tidy results and a report."""
    from ..lab.surveys import read_survey
    from ..lab.surveys.answers import likeliest_answers
    from ..lab.surveys.survey import check_columns

    if run and personas:
        raise InputError("Ask either the personas of --personas or the agents of --run, not both.")
    if not run and (days or agents or scenario or settings):
        raise InputError("--days, --agents, --scenario and --set are about a saved run. Name it with --run.")
    design, by = read_survey(file), options.comma_separated(by)
    design = replace(
        design, personas=personas or design.personas, llm=llm or design.llm, prompts=prompts or design.prompts
    )
    folder = Path() if cost else options.checked_folder(out, "survey", overwrite)
    if run:
        from ..llm.scheduler import LLM

        given = options.set_parameters(settings)
        design = design.with_agents(
            run, days=days or None, agents=agents, seed=seed, scenario=scenario, cache=cache, parameters=given
        )
        cache = None if isinstance(design.llm, LLM) else cache  # the run's own model has it already
    check_columns(design, by or ())
    if cost:
        show_table(design.cost(seed=seed, cache=cache))
        return
    results = design.run(seed=seed, cache=cache)
    results.save(folder, by=by or (), overwrite=overwrite)
    if not (brief := likeliest_answers(results, by or ())).empty:
        show_table(brief, _MOST_ROWS)
    show_files(folder, "results")


def horton(
    llm: options.ModelsOption = None,
    experiment: Annotated[
        list[str] | None,
        typer.Option(
            metavar="NAME", help="dictator, shovel, status_quo or wage. Can be repeated.", show_default="all"
        ),
    ] = None,
    prompts: options.PromptsOption = None,
    cache: options.CacheOption = None,
    out: options.OutOption = None,
    overwrite: options.OverwriteOption = False,
    cost: options.CostOption = False,
) -> None:
    """Put Horton's four economic experiments to a model, and compare its answers with people's."""
    from ..lab.horton import experiments
    from ..lab.horton.report import caveats, side_by_side

    experiment = options.comma_separated(experiment)
    if cost:
        show_table(experiments.cost(llm, experiments=experiment, cache=cache, prompts=prompts))
        return
    folder = options.checked_folder(out, "horton", overwrite)
    done = experiments.run(llm, experiments=experiment, cache=cache, prompts=prompts)
    done.save(folder, overwrite=overwrite)
    show_table(side_by_side(done.findings))
    for caveat in caveats(done.findings):
        say(caveat)
    show_files(folder, "findings")


def validate(
    context: typer.Context,
    llm: options.ModelsOrRulesOption = None,
    profile: Annotated[
        str,
        typer.Option(
            metavar="quick|full",
            help="The quick profile plays some conditions with short histories. The full one plays them all.",
        ),
    ] = "quick",
    out: Annotated[
        Path | None,
        typer.Option(
            metavar="DIR",
            help="The folder for the results. Conditions that it already holds are not played again.",
        ),
    ] = None,
    card: Annotated[
        list[Path] | None,
        typer.Option(
            metavar="DIR",
            help="Another folder of report cards to grade together with these. Can be repeated.",
        ),
    ] = None,
    family: options.FamilyOption = None,
    game: Annotated[
        list[str] | None,
        typer.Option(metavar="A,B", help="Play only these games, such as dilemma,offers."),
    ] = None,
    seeds: Annotated[
        int | None,
        typer.Option(metavar="N", min=2, help="Runs in a cell.", show_default="30 at baseline, 10 elsewhere"),
    ] = None,
    seed: options.OneSeedOption = 1,
    prompts: options.PromptsOption = None,
    cache: options.CacheOption = None,
    cost: Annotated[
        bool, typer.Option("--cost", help="Only say what one complete report card would cost.")
    ] = False,
    overwrite: Annotated[
        bool, typer.Option("--overwrite", help="Discard the cards that are in --out.")
    ] = False,
) -> None:
    """Compare a model with people in economic games, and write results.csv and a report card."""
    if out is None and not cost:
        raise InputError("Name a folder for the report card with --out, or add --cost to see only the cost.")
    families = options.named_values("--family", "M=FAMILY", "tuned.gguf=llama", family)
    game = options.comma_separated(game)
    from ..lab import games
    from ..lab.games.estimating import describe_estimate

    if cost or out is None:
        tokens = games.cost(profile=profile, games=game, seeds=seeds, prompts=prompts)
        for name, count in tokens.items():
            say(f"{name}: {describe_estimate(count)}")
        say(f"In all: {describe_estimate(sum(tokens.values()))}. A model that repeats itself takes fewer.")
        return
    with resumable(overwrite):
        done = options.call_with(context, games.validate, games=game, cards=card or (), families=families)
    if not done.card.empty:
        say(
            done.card.to_string(index=False),
            "✓ marks a result that is statistically equivalent to the human one.",
            "",
        )
    for claim, tier, grade in done.ladder[["claim", "tier", "grade"]].drop_duplicates().to_numpy():
        say(f"Tier {tier}, {grade}: {claim}.")
    if done.tokens_decoded:
        say(f"{done.tokens_decoded:,} tokens decoded.")
    show_files(done.folder, "results")
