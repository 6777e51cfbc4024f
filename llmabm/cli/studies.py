"""The commands that run a scenario many times: `llmabm sweep`, `robustness`, `calibrate` and `leakage`."""

from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any

import typer

from ..errors import InputError
from . import options
from .printing import say, show_files, show_table
from .stopping import resumable


def _study[T](context: typer.Context, function: Callable[..., T], *reserved: str, **read: Any) -> T:
    """Call a study with the command's options, and with `read`. `reserved` cannot be given with --set."""
    given, taken = context.params, {*options.own_arguments(function), "seed", *reserved}
    parameters = options.scenario_parameters(
        str(context.info_name),
        given["settings"],
        given["town"],
        given["agents"],
        taken,
        given["feature_files"],
    )
    seeds = range(given["seed"], given["seed"] + given["seeds"])
    read |= {"seeds": seeds, "settings": given["settings_file"]}
    with resumable(given["overwrite"]):
        return options.call_with(context, function, given["scenario"], **read, **parameters)


def sweep(
    context: typer.Context,
    scenario: options.ScenarioArgument,
    out: Annotated[
        Path, options.path_option("DIR", "The sweep's folder. Runs that it holds are not done again.")
    ],
    vary: Annotated[
        list[str] | None,
        typer.Option(
            metavar="KEY=A,B",
            help="A parameter (or llm, or days) with a list of values or a range LOW..HIGH. Can be repeated.",
        ),
    ] = None,
    seeds: Annotated[
        int, typer.Option(metavar="N", min=1, help="How many seeds to run for each combination of values.")
    ] = 5,
    seed: options.SeedOption = 1,
    design: Annotated[
        str,
        typer.Option(
            metavar="grid|lhs|sobol",
            help="How to choose the values: every combination, a Latin hypercube, or a Sobol design.",
        ),
    ] = "grid",
    samples: Annotated[
        int | None, typer.Option(metavar="N", help="The number of samples in an lhs or sobol design.")
    ] = None,
    workers: options.WorkersOption = 1,
    cluster: options.ClusterOption = None,
    llm: options.LLMOption = None,
    town: options.TownOption = None,
    agents: options.AgentsOption = None,
    days: options.DaysOption = None,
    settings: options.SetOption = None,
    feature_files: options.FeatureOption = None,
    settings_file: options.SettingsOption = None,
    cache: options.CacheOption = None,
    extensions: options.ExtensionsOption = None,
    review: Annotated[str, typer.Option(metavar="off", help="A sweep's agents make no requests.")] = "off",
    keep_tables: options.KeepOption = None,
    overwrite: options.DiscardOption = False,
) -> None:
    """Run a scenario over parameters and seeds, and write results.csv and a report."""
    from ..runs.sweeps import sweep as run_sweep

    if review != "off":
        raise InputError(
            "A sweep's extensions are fixed, so --review can only be off. "
            "Review them in a single run, and name its folder with --extensions."
        )
    varied = options.named_values("--vary", "KEY=A,B", "lockdown_day=3,7", vary)
    done = _study(context, run_sweep, "review", vary=varied)
    skipped = f", {done.skipped:,} of them in an earlier attempt" if done.skipped else ""
    tokens = f" {done.tokens_decoded:,} tokens decoded in all." if done.tokens_decoded else ""
    typer.echo(f"{len(done.runs) - done.failed:,} of {len(done.runs):,} runs finished{skipped}.{tokens}")
    show_files(done.folder, "results")
    if done.failed:
        typer.echo(
            f"{done.failed:,} failed: see {done.folder / 'runs.csv'}. Run the same command again to retry "
            "them.",
            err=True,
        )
        raise typer.Exit(1)


def robustness(
    context: typer.Context,
    scenario: options.ScenarioArgument,
    claim: Annotated[
        str,
        typer.Option(
            metavar="'MEASURE rises|falls'", help="The claim to check, such as 'burglaries_home falls'."
        ),
    ],
    out: options.StudyOption,
    compare: options.CompareOption = None,
    from_day: options.FromDayOption = 0,
    threshold: Annotated[
        float,
        typer.Option(metavar="X", help="The smallest median effect that counts as support for the claim."),
    ] = 0,
    llm: options.ModelsOrRulesOption = None,
    rewording: Annotated[
        list[str] | None,
        typer.Option(metavar="DIR|KEY=VALUE", help="A rewording of your own to try. Can be repeated."),
    ] = None,
    persona_format: Annotated[
        list[str] | None,
        typer.Option(metavar="DIR|KEY=VALUE", help="A persona format of your own to try. Can be repeated."),
    ] = None,
    temperatures: Annotated[
        str | None,
        typer.Option(
            metavar="A,B", help="The temperatures to try, or none.", show_default="0.7 and 1.4 times its own"
        ),
    ] = None,
    bundled: Annotated[bool, typer.Option(help="Try the bundled rewordings and persona formats.")] = True,
    family: options.FamilyOption = None,
    seeds: options.PairedSeedsOption = 5,
    seed: options.SeedOption = 1,
    workers: options.WorkersOption = 1,
    cluster: options.ClusterOption = None,
    town: options.TownOption = None,
    agents: options.AgentsOption = None,
    days: options.DaysOption = None,
    settings: options.SetOption = None,
    feature_files: options.FeatureOption = None,
    settings_file: options.SettingsOption = None,
    cache: options.CacheOption = None,
    extensions: options.ExtensionsOption = None,
    overwrite: options.DiscardOption = False,
) -> None:
    """Rerun your claim under other wordings, persona formats, temperatures and models, and grade it."""
    from ..lab.robustness import check_claim

    done = _study(
        context,
        check_claim,
        llm=llm,
        rewordings=rewording or (),
        persona_formats=persona_format or (),
        temperatures=_numbers(temperatures),
        families=options.named_values("--family", "M=FAMILY", "tuned.gguf=llama", family),
    )
    typer.echo("The mean measure without the cause (control) and with it (treated):")
    show_table(done.cells[["model", "kind", "variant", "control", "treated", "effect", "keeps_sign"]])
    show_table(done.models)
    say(done.verdict, *done.not_tried)
    show_files(done.folder)


def _numbers(text: str | None) -> list[float] | None:
    try:
        return None if text is None else [] if text.lower() == "none" else list(map(float, text.split(",")))
    except ValueError:
        raise InputError(f"--temperatures takes numbers, as in 0.5,2, or none, not {text!r}.") from None


def calibrate(
    context: typer.Context,
    scenario: options.ScenarioArgument,
    targets: Annotated[
        list[Path],
        typer.Option(
            metavar="FILE",
            help="A plain table, a Google mobility report or police.uk files. Can be repeated.",
        ),
    ],
    vary: Annotated[
        list[str],
        typer.Option(
            metavar="KEY=LOW..HIGH", help="A parameter to fit, with a range or A,B. Can be repeated."
        ),
    ],
    out: options.StudyOption,
    fit_to: Annotated[
        list[str] | None,
        typer.Option(
            metavar="A,B", help="The measures to fit. The others are only reported.", show_default="all"
        ),
    ] = None,
    period: Annotated[
        str | None, typer.Option(metavar="FIRST..LAST", help="The dates or days to fit.", show_default="all")
    ] = None,
    hold_out: Annotated[
        str | None,
        typer.Option(
            metavar="FIRST..LAST",
            help="The dates or days to hold out from the fit, or none.",
            show_default="the last quarter",
        ),
    ] = None,
    targets_region: Annotated[
        str | None, typer.Option(metavar="NAME", help="The region to use from a Google mobility report.")
    ] = None,
    match: Annotated[
        list[str] | None,
        typer.Option(
            metavar="MEASURE=COLUMN",
            help="The column of daily.csv that corresponds to an observed measure. Can be repeated.",
        ),
    ] = None,
    baseline: Annotated[
        list[str] | None,
        typer.Option(
            metavar="KEY=VALUE",
            help="A parameter of the baseline run, from which changes are measured. Can be repeated.",
            show_default="a town with no policy",
        ),
    ] = None,
    day_zero: Annotated[
        str | None, typer.Option(metavar="DATE", help="The date of day 0, for a scenario with no calendar.")
    ] = None,
    trials: Annotated[int, typer.Option(metavar="N", min=1, help="How many sets of values to try.")] = 30,
    seeds: Annotated[int, typer.Option(metavar="N", min=1, help="How many seeds each trial runs.")] = 1,
    seed: options.SeedOption = 1,
    check_seeds: Annotated[
        int, typer.Option(metavar="N", min=1, help="How many new seeds to run for the figures in the report.")
    ] = 3,
    llm: options.LLMOption = None,
    town: options.TownOption = None,
    agents: options.AgentsOption = None,
    days: Annotated[
        int | None,
        typer.Option(metavar="D", min=1, help="Leave out observed figures from after this many days."),
    ] = None,
    settings: options.SetOption = None,
    feature_files: options.FeatureOption = None,
    settings_file: options.SettingsOption = None,
    cache: options.CacheOption = None,
    extensions: options.ExtensionsOption = None,
    overwrite: options.DiscardOption = False,
) -> None:
    """Fit a scenario to observed figures, test it on held-out ones, and write settings for `run`."""
    from ..lab import calibration
    from ..runs.parameters.values import describe

    done = _study(
        context,
        calibration.calibrate,
        vary=options.named_values("--vary", "KEY=LOW..HIGH or KEY=A,B", "temperature=0.5..2", vary),
        targets=targets,
        fit_to=options.comma_separated(fit_to),
        match=options.named_values("--match", "MEASURE=COLUMN", "parks=visits_park", match),
        baseline=options.named_values("--baseline", "KEY=VALUE", "lockdown_day=none", baseline),
    )
    say(
        f"Fitted: {describe(done.values)}",
        "",
        "Root mean square errors in points, on seeds that the search did not use:",
    )
    show_table(done.errors)
    say(*done.limits, f"{done.tokens_decoded:,} tokens decoded.", f"Settings: {done.settings}")
    show_files(done.folder)


def leakage(
    context: typer.Context,
    scenario: options.ScenarioArgument,
    out: options.StudyOption,
    compare: options.CompareOption = None,
    from_day: options.FromDayOption = 0,
    measure: Annotated[
        list[str] | None,
        typer.Option(metavar="A,B", help="What to compare.", show_default="every daily column"),
    ] = None,
    event: Annotated[
        str | None,
        typer.Option(
            metavar="FILE",
            help="A file of questions that test what the model knows of the event, or covid for "
            "the bundled ones.",
            show_default="covid, for a lockdown",
        ),
    ] = None,
    disguise: Annotated[
        list[str] | None,
        typer.Option(
            metavar="DIR|KEY=VALUE", help="The same shock with a different cover story. Can be repeated."
        ),
    ] = None,
    llm: options.LLMOption = None,
    earlier_llm: Annotated[
        str, typer.Option(metavar="M", help="A language model that was trained before the event, or none.")
    ] = "openai-community/gpt2",
    seeds: options.PairedSeedsOption = 5,
    seed: options.SeedOption = 1,
    workers: options.WorkersOption = 1,
    cluster: options.ClusterOption = None,
    town: options.TownOption = None,
    agents: options.AgentsOption = None,
    days: options.DaysOption = None,
    settings: options.SetOption = None,
    feature_files: options.FeatureOption = None,
    settings_file: options.SettingsOption = None,
    cache: options.CacheOption = None,
    extensions: options.ExtensionsOption = None,
    overwrite: options.DiscardOption = False,
) -> None:
    """Look for signs that the model recalls an event: probes, a disguise, and a model from before it."""
    from ..lab.leakage import check_leakage

    done = _study(
        context,
        check_leakage,
        earlier_llm=None if earlier_llm.lower() == "none" else earlier_llm,
        measures=options.comma_separated(measure) or (),
        disguises=disguise or (),
    )
    say(*done.findings, "", *done.limits)
    show_files(done.folder)
