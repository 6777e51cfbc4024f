"""Go on with a saved run, or execute it again from its folder alone."""

import logging
import shutil
import tempfile
from collections.abc import Collection, Mapping
from pathlib import Path
from typing import Any

from ..errors import InputError, StorageError
from ..extend import ExtensionLoop
from ..io.folder import PathLike, lock
from ..io.text import read_text
from ..modelling.model import LLMSource, Model
from . import destination
from .building import check_days, check_review
from .divergence import DivergenceError, differing_output
from .driver import Run
from .entries import Plan
from .folder import write_record
from .journal import JOURNAL
from .parameters.files import INPUTS
from .restored import Restored
from .saved import Saved, check_is_run
from .scenarios import name_of, resume_options
from .source import SOURCE
from .tables.names import Keep, read_keep

log = logging.getLogger("llmabm")

type Scenario = str | type[Model] | None


def resume(
    run: PathLike,
    *,
    days: int | None = None,
    scenario: Scenario = None,
    llm: LLMSource = None,
    cache: PathLike | None = None,
    review: str | None = None,
    allow_llms: Collection[str] = (),
    parameters: Mapping[str, Any] | None = None,
    progress: bool = True,
) -> Run:
    """Do what `llmabm resume` does: catch up from the journal, then go on to the end.

    Args:
        run: The run folder.
        days: How many days to run in all, such as more than a finished run has had.
        scenario: Needed for a scenario of your own, because a folder never gets code run.
        llm: Needed for a run that was begun on another computer. It must have the same weights.
        cache: The SQLite file for answers, instead of the one that the run began with.
        review: Another way to review requests from now on.
        allow_llms: The further models that a run from another computer may use.
        parameters: Those that the folder could not hold, such as Python objects.
        progress: Whether to show progress on standard error.

    Raises:
        DivergenceError: Catching up did not give what the journal records. The run is left as it was.
    """
    session = open_to_resume(Path(run), days, scenario, llm, cache, review, allow_llms, parameters or {})
    return session.run(progress=progress)


def open_to_resume(
    folder: Path,
    days: int | None,
    scenario: Scenario,
    llm: LLMSource,
    cache: PathLike | None,
    review: str | None,
    allow_llms: Collection[str],
    parameters: Mapping[str, Any],
) -> Restored:
    """Lock a saved run, and return the session that goes on with it. The arguments are those of `resume`."""
    check_is_run(folder := folder.expanduser())
    given = {"--days": days, "--review": review, "--llm": llm, "--cache": cache}
    typed = [*given.items(), *(("--allow-llm", name) for name in allow_llms)]
    options = [str(word) for pair in typed if isinstance(pair[1], str | int | Path) for word in pair]
    held = lock(folder)
    try:
        saved = Saved.read(folder)
        history, model_class = saved.history, saved.scenario(scenario)
        begun = -(-history.steps // model_class.steps_per_day)
        days = max(history.plans[-1].days, begun) if days is None else check_days(model_class, days)
        if days < begun:
            raise InputError(
                f"This run has already had {begun} days. Give --days as the total number of days, including "
                "those."
            )
        latest = history.plans[-1]
        plan = Plan(days=days, review=check_review(review or latest.review), keep=latest.keep)
        recorder = saved.recorder(llm, Path(cache) if cache else None, allow_llms, needed=True)
        destination.check_cache(recorder.real.cache_file if recorder.real else None, folder)
        if (author_llm := history.start.author_llm) and recorder.real and plan.review != "off":
            recorder.check_allowed(author_llm)
        if saved.lost_steps:
            log.warning("The journal has lost its last %d steps, which will be run afresh.", saved.lost_steps)
        session = Restored(saved, model_class, recorder, parameters, (plan, held))
        session.model.event_log.folder = folder
        session._keep(read_keep(plan.keep))
        session._options = [*resume_options(name_of(scenario or model_class), parameters), *options]
        session.loop = ExtensionLoop(session.model, folder, review=plan.review, author_llm=author_llm)
    except BaseException:
        held.release()
        raise
    return session


def reopen(
    run: PathLike,
    *,
    scenario: Scenario = None,
    asks: bool = False,
    llm: LLMSource = None,
    cache: PathLike | None = None,
    allow_llms: Collection[str] = (),
    parameters: Mapping[str, Any] | None = None,
) -> Restored:
    """Return a read-only session at step 0 of a saved run, which needs no weights and writes nothing.

    Step it as far as `recorded_steps`. With `asks`, or with `llm`, its language model can also answer
    questions that the run never asked. The other arguments are those of `resume`.

    Example:
        >>> session = llmabm.reopen("runs/my-run")
        >>> session.step_to(36)
        >>> sum(agent.at_home for agent in session.model.agents)
    """
    check_is_run(folder := Path(run).expanduser())
    saved = Saved.read(folder)
    model_class = saved.scenario(scenario)
    recorder = saved.recorder(llm, Path(cache) if cache else None, allow_llms, needed=asks)
    return Restored(saved, model_class, recorder, parameters or {})


def replay(
    run: PathLike,
    out: PathLike | None = None,
    *,
    scenario: Scenario = None,
    parameters: Mapping[str, Any] | None = None,
    overwrite: bool = False,
    keep_tables: Keep = None,
    progress: bool = True,
) -> Run:
    """Do what `llmabm replay` does: execute a run again with no weights, cache or network, and check it.

    Args:
        run: The run folder, which is only read.
        out: A folder for the replay, which is a whole run folder too. Without it, nothing is kept.
        scenario: Needed for a scenario of your own, because a folder never gets code run.
        parameters: Those that the folder could not hold, such as Python objects.
        overwrite: Whether `out` may replace an earlier run.
        keep_tables: As in `llmabm.run`, for `out`. The default is what the run kept.
        progress: Whether to show progress on standard error.

    Raises:
        DivergenceError: A step, or an output file, is not what the journal leads to.
    """
    folder, target = Path(run).expanduser(), Path(out).expanduser() if out else None
    check_is_run(folder)
    if (keep := read_keep(keep_tables)) is not None and target is None:
        raise InputError("A replay keeps tables only in a folder of its own. Name one with --out.")
    kept = [read_text(file) for file in folder.glob("extensions/*.toml") if file.is_file()]
    if target:
        source, copy = folder.resolve(), target.resolve()
        if copy.is_relative_to(source) or source.is_relative_to(copy):
            raise InputError(f"The replay needs a folder of its own, outside {folder}. Name another --out.")
        destination.check_destination(target, overwrite, kept)
    saved = Saved.read(folder)
    if saved.lost_steps:
        raise StorageError(
            f"{folder / JOURNAL} is cut short: it has {saved.history.steps} of the run's "
            f"{saved.record['steps']} steps. Copy it again, or run the rest afresh with `llmabm resume`."
        )
    model_class, recorder = saved.scenario(scenario), saved.recorder(None, None, (), needed=False)
    with Restored(saved, model_class, recorder, parameters or {}) as session:
        if target:
            session._keep(read_keep(saved.history.plans[-1].keep) if keep is None else keep)
        session.catch_up(progress=progress)
        if target is None:
            with tempfile.TemporaryDirectory() as scratch:
                return _write_replay(session, saved, Path(scratch), folder, report=False)
        made, held = not target.exists(), lock(target)
        try:
            destination.check_destination(target, overwrite, kept)
            with destination.staged(target) as scratch_folder:
                done = _write_replay(session, saved, scratch_folder, target, report=True)
            destination.drop_replaced(target)
        finally:
            held.release()
            destination.remove_if_empty(target, remove=made)
    return done


def _write_replay(session: Restored, saved: Saved, scratch: Path, shown: Path, *, report: bool) -> Run:
    # File by file, so that the copy of a read-only folder is not read-only.
    for name in (INPUTS, SOURCE, "requests", "extensions"):
        for path in (saved.folder / name).rglob("*"):
            copy = scratch / path.relative_to(saved.folder)
            (copy if path.is_dir() else copy.parent).mkdir(parents=True, exist_ok=True)
            if path.is_file():
                shutil.copyfile(path, copy)
    shutil.copyfile(saved.folder / JOURNAL, scratch / JOURNAL)
    with (scratch / JOURNAL).open("r+b") as journal:
        journal.truncate(saved.history.end.offset)  # the run may have gone on meanwhile
    write_record(saved.record, scratch)  # the loop reads only a run folder
    loop = ExtensionLoop(session.model, scratch, review="off")
    flags = {"replay": True} | ({"auto_approval": True} if loop.approved_unread else {})
    story = loop.section() if report else None
    record, daily, report_error = session._write_outputs(scratch, story, report=report, **flags)
    if saved.record.get("status") == "finished" and (what := differing_output(saved.folder, scratch)):
        raise DivergenceError(f"Every step replays, but the run's outputs have been changed since. {what}")
    if report_error:
        log.warning("The replay's report failed: %r", report_error)
    return Run(shown, record, daily, session.model)
