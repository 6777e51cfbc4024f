"""Run a scenario from start to finish, and leave a run folder."""

import json
import logging
import os
import time
import uuid
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path
from typing import Any

import pandas as pd
import pyarrow.parquet as pq

from ..errors import InputError
from ..files import written_whole
from ..llm.scheduler import DEFAULT_MODEL, LLM
from ..model import LLMSource, Model
from ..progress import progress_bar, time_left
from ..town_model import TownModel
from ..world.events import SCHEMA
from ..world.tables import write_csv
from .folder import FORMAT, check_destination, describe_run, write_answers
from .pace import Pace
from .report import write_report
from .scenarios import check_parameters, find_scenario

log = logging.getLogger("llmabm")


@dataclass(frozen=True)
class Run:
    """A finished run: its folder, the content of its run.json and daily.csv, and the model as it ended."""

    folder: Path
    record: dict[str, Any]
    daily: pd.DataFrame
    model: Model


def run(
    scenario: str | type[Model],
    /,
    *,
    llm: LLMSource = None,
    days: int | None = None,
    seed: int = 1,
    cache: str | os.PathLike[str] | None = None,
    out: str | os.PathLike[str] | None = None,
    overwrite: bool = False,
    progress: bool = True,
    **parameters: Any,
) -> Run:
    """Do what `llmabm run` does. The folder appears when the run is complete.

    Args:
        scenario: A bundled name, "file.py:Class", or a subclass of `llmabm.Model`.
        llm: A Hugging Face name, a path, an `llmabm.LLM`, or "rules".
        days: How long to run. The default is the scenario's `default_days`.
        seed: The same seed gives the same outputs.
        cache: The SQLite file for answers, instead of the shared one.
        out: The run folder. The default is a new one under `runs/`.
        overwrite: Whether `out` may replace an earlier run.
        progress: Whether to show progress on standard error.
        **parameters: The scenario's own.

    Example:
        >>> llmabm.run("lockdown", llm="rules", agents=200, days=3, lockdown_day=1).daily
    """
    model_class = find_scenario(scenario)
    name = scenario if isinstance(scenario, str) else scenario.__name__
    days = model_class.default_days if days is None else days
    if not isinstance(days, int) or days < 1:
        raise InputError(f"days must be a whole number of at least 1, not {days!r}.")
    if "rng" in parameters:
        raise InputError("Give the seed with --seed, or seed=, rather than as rng.")
    folder = Path(out).expanduser() if out else _new_folder(model_class.__name__.lower())
    check_destination(folder, overwrite)
    if isinstance(llm, LLM) and cache is not None:
        raise InputError("An llmabm.LLM has its own cache. Give `cache` to it, not to the run.")
    if not isinstance(llm, LLM) and llm != "rules":
        llm = LLM(DEFAULT_MODEL if llm is None else llm, cache=cache or True)

    if isinstance(llm, LLM) and llm.cache_file and llm.cache_file.resolve().is_relative_to(folder.resolve()):
        raise InputError(f"The cache cannot lie inside the run folder {folder}. Put it beside that folder.")

    given = check_parameters(model_class, parameters | {"llm": llm, "rng": seed})
    model = model_class(**given)
    if isinstance(llm, LLM):
        if model.llm is not llm or model.seed != seed:
            raise InputError(f"{model_class.__name__} must pass `llm` and `rng` on to llmabm.Model.")
        llm.identity()  # after the cheap checks, because it may download gigabytes

    report_error = None
    with written_whole(folder) as scratch:
        scratch.mkdir()
        started = time.perf_counter()
        rows = []
        with pq.ParquetWriter(
            scratch / "events.parquet", SCHEMA.with_metadata({"format": str(FORMAT)})
        ) as file:
            for day in _step_days(model, days, name, progress):
                rows.append(
                    model.daily[-1] if isinstance(model, TownModel) else {"day": day} | model.summarise_day()
                )
                file.write_table(model.event_log.drain())
        record = describe_run(model, name, given, len(rows), time.perf_counter() - started)
        daily = pd.DataFrame(rows)
        write_csv(daily, scratch / "daily.csv")
        write_answers(model.ledger, scratch / "answers.parquet")
        (scratch / "run.json").write_text(json.dumps(record, indent=2), encoding="utf-8")
        try:
            write_report(model, record, daily, scratch / "report.html")
        except OSError:
            raise
        except Exception as error:  # a scenario's own plot must not cost it the run
            error.add_note(f"Only the report failed. The run's other files are in {folder}.")
            report_error = error
        check_destination(folder, overwrite)  # another run may have taken it meanwhile
    if report_error:
        raise report_error
    _warn_of_unused_settings(model)
    return Run(folder, record, daily, model)


def _new_folder(name: str) -> Path:
    # The suffix keeps apart runs that are started in the same second.
    return Path("runs", f"{name}-{datetime.now():%Y%m%d-%H%M%S}-{uuid.uuid4().hex[:6]}")


def _warn_of_unused_settings(model: Model) -> None:
    for path in model.prompts.unused():
        log.warning(
            "The run never used %s. To override a bundled prompt, give it the same subfolder and name.", path
        )
    offered = {option for question in model.ledger.answers for option in getattr(question, "options", ())}
    for name in sorted(model.choice_offsets.keys() - offered):
        log.warning("The offset %r had no effect: the language model was never offered that option.", name)
    if model.llm is None and model.choice_temperature != 1:
        log.warning("The temperature has no effect on rules.")


def _step_days(model: Model, days: int, title: str, show: bool) -> Iterator[int]:
    """Step the model, and yield each day as it ends. A model can stop early through `running`."""
    pace = Pace([model.kind_of_day(day) for day in range(days)])
    steps = model.steps_per_day
    with progress_bar(f"Running {title}", days, show=show) as update:
        step, last = 0, time.monotonic()

        def report(done: int, total: int) -> None:
            nonlocal last
            now = time.monotonic()
            pace.spent(step // steps, now - last)
            last = now
            days_done = (step + done / total) / steps
            left = pace.seconds_left(days_done)
            parts = [f"day {step // steps}", f"new question {done} of {total}" if done < total else ""]
            update(days_done, ", ".join(filter(None, [*parts, time_left(left) if left else ""])))

        model.on_batch = report
        for step in range(days * steps):
            model.step()
            report(1, 1)
            if (step + 1) % steps == 0:
                yield step // steps
                if not model.running:
                    break
        model.on_batch = None
