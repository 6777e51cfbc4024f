"""The options that commands share, and how they are read."""

import inspect
from collections.abc import Callable, Collection, Sequence
from enum import StrEnum
from pathlib import Path
from typing import Annotated, Any

import typer

from ..errors import InputError


class Review(StrEnum):
    """What becomes of the agents' requests."""

    ASK = "ask"
    LATER = "later"
    AUTO = "auto"
    OFF = "off"


def llm_option(help_text: str) -> Any:
    """Declare --llm. The default is spelt out, because importing it would slow down --help."""
    return typer.Option(metavar="M", help=help_text, show_default="HuggingFaceTB/SmolLM2-1.7B-Instruct")


def path_option(metavar: str, help_text: str, *names: str) -> Any:
    """Declare an option that is a `Path` in `context.params` too, where it would otherwise be text."""
    return typer.Option(*names, metavar=metavar, help=help_text, path_type=Path)  # type: ignore[arg-type]


REVIEW_HELP = (
    "What to do with agents' requests: pause for each one, queue them for later, approve those that pass "
    "the checks, or collect none."
)

ScenarioArgument = Annotated[
    str,
    typer.Argument(metavar="SCENARIO", help="lockdown, burglary, neighbourhood, or your own file.py:Class."),
]
LLMOption = Annotated[
    str | None,
    llm_option("A Hugging Face name, a GGUF file, a folder, a server's URL, or 'rules' for the baseline."),
]
ModelsOption = Annotated[
    list[str] | None,
    llm_option("A Hugging Face name, a GGUF file, a folder or a server's URL. Can be repeated."),
]
ModelsOrRulesOption = Annotated[
    list[str] | None,
    llm_option(
        "A language model, named as for `llmabm run`, or 'rules' for the rule-based baseline. Can be "
        "repeated."
    ),
]
TownOption = Annotated[
    str | None, typer.Option(metavar="T", help="kotka, helsinki, an imported folder or a map file.")
]
AgentsOption = Annotated[int | None, typer.Option(metavar="N", min=1, help="How many agents.")]
SetOption = Annotated[
    list[str] | None,
    typer.Option("--set", metavar="KEY=VALUE", help="A scenario parameter. Can be repeated."),
]
SettingsOption = Annotated[
    Path | None,
    path_option(
        "FILE", "A file of parameters that `llmabm calibrate` wrote. Other options override it.", "--settings"
    ),
]
OneSeedOption = Annotated[int, typer.Option(metavar="S", min=0, help="The same seed gives the same outputs.")]
SeedOption = Annotated[int, typer.Option(metavar="S", min=0, help="The first seed.")]
WorkersOption = Annotated[
    int,
    typer.Option(
        metavar="N",
        min=1,
        help="How many processes to run on this machine. They share one copy of the model's weights.",
    ),
]
ClusterOption = Annotated[str | None, typer.Option(metavar="ADDRESS", help="A Dask scheduler to run on.")]
CompareOption = Annotated[
    str | None,
    typer.Option(
        metavar="KEY=A,B",
        help="The parameter to compare, with its control value and then its treatment value.",
        show_default="lockdown_day=none,0 if the scenario has that, and otherwise required",
    ),
]
PairedSeedsOption = Annotated[
    int, typer.Option(metavar="N", min=2, help="How many seeds to run in each condition.")
]
DaysOption = Annotated[int | None, typer.Option(metavar="D", min=1, help="How many days.")]
StudyOption = Annotated[
    Path, path_option("DIR", "The study's folder. Runs that it holds are not done again.")
]
ReplaceRunOption = Annotated[bool, typer.Option("--overwrite", help="Replace the run that is in --out.")]
DiscardOption = Annotated[bool, typer.Option("--overwrite", help="Discard the runs that are in --out.")]
FromDayOption = Annotated[int, typer.Option(metavar="D", min=0, help="The first day that is measured.")]
CacheOption = Annotated[
    Path | None, path_option("FILE", "Where to cache answers, instead of the shared file.")
]
FeatureOption = Annotated[
    list[Path] | None,
    path_option("FILE", "A feature file to add to the scenario. Can be repeated.", "--feature"),
]
ExtensionsOption = Annotated[
    Path | None, path_option("DIR", "Start with the extensions approved in another run.")
]
KeepOption = Annotated[
    str | None,
    typer.Option(
        "--keep",
        metavar="TABLES",
        help="The tables to keep: all, none, or some of areas,agents,state,trips,occupancy.",
        show_default="all, but only areas in a large run or a sweep",
    ),
]
PromptsOption = Annotated[
    Path | None, path_option("DIR", "A folder whose files override the bundled prompts.")
]
FamilyOption = Annotated[
    list[str] | None,
    typer.Option(
        metavar="M=FAMILY",
        help="The family of a language model, if its name does not show it. Can be repeated.",
    ),
]
OutOption = Annotated[
    Path | None,
    typer.Option(metavar="DIR", help="The folder for results.", show_default="a new one in runs/"),
]
OverwriteOption = Annotated[bool, typer.Option("--overwrite", help="Replace what an earlier call wrote.")]
CostOption = Annotated[
    bool,
    typer.Option("--cost", help="Only say what it would cost. The model is fetched, to count its tokens."),
]

# For the commands that open a saved run.
RunArgument = Annotated[Path, typer.Argument(metavar="RUN", help="A run folder.")]
RunScenarioOption = Annotated[
    str | None,
    typer.Option(
        metavar="FILE.py:CLASS",
        help="The run's scenario, if it is your own. For safety, code that a run folder names is "
        "not run unless you name it too.",
    ),
]
RunLLMOption = Annotated[
    str | None, typer.Option(metavar="M", help="The run's language model, if it or the run has moved.")
]
AllowLLMOption = Annotated[
    list[str] | None,
    typer.Option(
        metavar="M",
        help="Allow a run from another computer to use this further language model. Can be repeated.",
    ),
]
RunSetOption = Annotated[
    list[str] | None,
    typer.Option(
        "--set",
        metavar="KEY=VALUE",
        help="Give again a parameter that could not be saved in the run folder. Can be repeated.",
    ),
]


def named_values(option: str, form: str, example: str, given: Sequence[str] | None) -> dict[str, str]:
    """Read a repeated option whose values are a name, = and some text."""
    found: dict[str, str] = {}
    for text in given or ():
        name, equals, value = (part.strip() for part in text.partition("="))
        if not (name and equals):
            raise InputError(f"{option} takes {form}, as in {option} {example}, not {text!r}.")
        if name in found:
            verb = "varied" if option == "--vary" else "given"
            raise InputError(f"{name} is {verb} twice. Give all of its values in one {option}.")
        found[name] = value
    return found


def set_parameters(settings: Sequence[str] | None) -> dict[str, Any]:
    """Read `--set`."""
    from ..runs.parameters.conversion import parse_settings

    return parse_settings(settings or [])


def scenario_parameters(
    command: str,
    settings: Sequence[str] | None,
    town: str | None,
    agents: int | None,
    reserved: Collection[str],
    features: Sequence[Path] | None = None,
) -> dict[str, Any]:
    """Join `--set`, `--town`, `--agents` and `--feature`. `reserved` names the command's own options."""
    parameters = set_parameters(settings)
    for name in parameters.keys() & reserved:
        raise InputError(
            f"{name} is not a scenario parameter. See `llmabm {command} --help` for the options."
        )
    for name, value in (("town", town), ("agents", agents), ("feature", list(features or ()) or None)):
        if value is not None and parameters.setdefault(name, value) is not value:
            raise InputError(f"{name} is given both by --{name} and by --set.")
    if str(parameters.get("author_llm")).lower() == "none":
        parameters.pop("author_llm", None)
    return parameters


def own_arguments(function: Callable[..., Any]) -> set[str]:
    """Return the names that a function takes for itself, and so cannot pass on to a scenario."""
    arguments = inspect.signature(function).parameters.values()
    return {a.name for a in arguments if a.kind in (a.KEYWORD_ONLY, a.POSITIONAL_OR_KEYWORD)}


def call_with[T](context: typer.Context, function: Callable[..., T], /, *first: Any, **others: Any) -> T:
    """Call a function with each of the command's options that it takes under the same name, if that is set.

    `first` and `others` are the arguments that the command has worked out itself.
    """
    own = own_arguments(function)
    given = {name: value for name, value in context.params.items() if name in own and value not in (None, ())}
    return function(*first, **given | others)


def comma_separated(given: list[str] | None) -> list[str] | None:
    """Read an option that can be repeated, or list names with commas."""
    return [name.strip() for each in given or () for name in each.split(",")] or None


def checked_folder(out: Path | None, kind: str, overwrite: bool) -> Path:
    """Return --out, or a new folder under runs/. Refuse it now, and not after the work."""
    from ..io.folder import new_folder
    from ..lab.folder import ResultsFolder

    return ResultsFolder(out or new_folder(kind), kind, overwrite).path
