"""`llmabm app`."""

import os
import signal
import sys
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from ..errors import InputError
from . import options
from .printing import say

if TYPE_CHECKING:
    from ..viz import App


def app(
    target: Annotated[
        str | None,
        typer.Argument(
            metavar="SCENARIO|RUN",
            help="lockdown, burglary, neighbourhood, your own file.py:Class, or a run folder.",
        ),
    ] = None,
    example: Annotated[
        bool, typer.Option("--example", help="Show a small recorded run, which needs no language model.")
    ] = False,
    llm: options.LLMOption = None,
    town: options.TownOption = None,
    agents: options.AgentsOption = None,
    days: Annotated[
        int | None, typer.Option(metavar="D", min=1, help="Stop and save after so many days.")
    ] = None,
    seed: Annotated[
        int | None, typer.Option(metavar="S", min=0, help="Kept across Reset.", show_default="1")
    ] = None,
    settings: options.SetOption = None,
    feature_files: options.FeatureOption = None,
    settings_file: options.SettingsOption = None,
    cache: options.CacheOption = None,
    out: Annotated[
        Path | None,
        typer.Option(
            metavar="DIR",
            help="The run folder. After a Reset, the next run goes in DIR-2.",
            show_default="in runs/",
        ),
    ] = None,
    overwrite: options.ReplaceRunOption = False,
    review: Annotated[
        options.Review | None, typer.Option(help=options.REVIEW_HELP, show_default="later")
    ] = None,
    extensions: options.ExtensionsOption = None,
    scenario: options.RunScenarioOption = None,
    port: Annotated[
        int,
        typer.Option(
            metavar="P", min=0, max=65535, help="The port to listen on. With 0, any free port is used."
        ),
    ] = 8765,
    host: Annotated[
        str,
        typer.Option(
            metavar="H",
            help="The address to listen on. Any but this computer's own lets other people control the run.",
        ),
    ] = "127.0.0.1",
    tiles: Annotated[
        str | None,
        typer.Option(metavar="URL", help="The URL of background map tiles, with {z}, {x} and {y} in it."),
    ] = None,
    tiles_credit: Annotated[
        str | None, typer.Option(metavar="TEXT", help="The attribution that the tiles ask for.")
    ] = None,
    browse: Annotated[bool, typer.Option("--open/--no-open", help="Open the page in a browser.")] = True,
) -> None:
    """Watch and steer a scenario in the browser, or look through a finished run."""
    from ..runs.parameters.storage import with_settings
    from ..runs.saved import Saved, check_is_run
    from ..runs.scenarios import BUNDLED

    given: dict[str, Any] = {"llm": llm, "days": days, "seed": seed, "cache": cache, "out": out}
    given |= {"overwrite": overwrite or None, "review": review and review.value, "extensions": extensions}
    parameters = options.scenario_parameters(
        "app", settings, town, agents, {*given, *_APP_ARGUMENTS}, feature_files
    )
    shown = _without_none(tiles=tiles, tiles_credit=tiles_credit)
    if example:
        if target or scenario or settings_file or parameters or _without_none(**given):
            raise InputError("The example is a recording, so leave out the scenario and its options.")
        return _show_example(shown, port, host, browse)
    if target is None:
        raise InputError("Name a scenario or a run folder, as in `llmabm app lockdown`, or add --example.")
    recorded = target not in BUNDLED and (folder := Path(target).expanduser()).is_dir()
    if recorded and settings_file:
        raise InputError("A finished run is shown as it was, so leave out --settings.")
    given["llm"], parameters = with_settings(settings_file, llm, parameters)
    given = parameters | _without_none(**given)

    if recorded:
        # --set supplies what the folder could not hold.
        if refused := [name for name in given if name not in options.set_parameters(settings)]:
            raise InputError(f"A finished run is shown as it was, so leave out {', '.join(refused)}.")
        check_is_run(folder)
        saved = Saved.read(folder)
        if scenario is None:
            saved.scenario(None)  # refuses code that only the folder names
        target, given = scenario or saved.history.start.scenario, given | {"recorded": folder}
    elif scenario:
        raise InputError(f"--scenario goes with a run folder, and {target} is not one.")
    return _serve(app_for(target, **given, **shown), port, host, browse)


def _show_example(shown: dict[str, Any], port: int, host: str, browse: bool) -> None:
    from ..runs.saved import Saved
    from ..viz.example import copy_of_example
    from ..viz.recording import Recording

    with copy_of_example() as folder:
        page = app_for(Saved.read(folder).history.start.scenario, recorded=folder, **shown)
        assert isinstance(page.source, Recording)
        page.source.is_example = True
        _serve(page, port, host, browse)


_APP_ARGUMENTS = (
    *("layers", "colour_by", "plots", "shocks", "components", "model_params"),
    *("tiles", "tiles_credit", "recorded"),
)


def app_for(scenario: str, /, **given: Any) -> "App":
    """Return the `App` in the scenario's own file, that of the bundled one it builds on, or a plain one."""
    from ..runs.scenarios import BUNDLED, name_of
    from ..viz import App

    plain = App(scenario, **given)
    own = vars(sys.modules[plain.model_class.__module__]).values()
    for found in own:
        if isinstance(found, App) and found.model_class is plain.model_class:
            return found.using(scenario, **given)
    for base in plain.model_class.__mro__:
        if base.__module__.startswith("llmabm.models.") and (name := name_of(base)) in BUNDLED:
            bundled: App = import_module(f"llmabm.models.{name}.app").app
            return bundled.using(scenario, **given)
    return plain


def _without_none(**given: Any) -> dict[str, Any]:
    return {name: value for name, value in given.items() if value is not None}


def _serve(page: "App", port: int, host: str, browse: bool) -> None:
    # With no screen, Python would start a text browser in this terminal.
    screen = sys.platform != "linux" or os.environ.get("DISPLAY") or os.environ.get("WAYLAND_DISPLAY")
    before = signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        page.serve(port=port, host=host, browse=browse and bool(screen) and sys.stdout.isatty())
    except KeyboardInterrupt:
        # A batch of the language model cannot be interrupted, and the journal is whole at every moment.
        os._exit(130)
    finally:
        signal.signal(signal.SIGTERM, before)
    if page.source.folder and page.source.model:
        say(f"The run is in {page.source.folder}")
