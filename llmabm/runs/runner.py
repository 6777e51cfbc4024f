"""Run a scenario from start to finish, and leave a run folder."""

import json
import os
import time
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime
from itertools import count
from pathlib import Path
from typing import Any

import pandas as pd
import pyarrow.parquet as pq

from ..errors import InputError
from ..files import written_whole
from ..llm.scheduler import DEFAULT_MODEL, LLM
from ..model import LLMSource, Model
from ..progress import progress_bar, time_left
from ..world.events import SCHEMA
from ..world.tables import write_csv
from .folder import FORMAT, check_destination, describe_run, write_answers
from .pace import Pace
from .report import write_report
from .scenarios import check_parameters, find_scenario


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

    given = check_parameters(model_class, parameters | {"llm": llm, "rng": seed})
    model = model_class(**given)
    if isinstance(llm, LLM):
        if model.llm is not llm or model.seed != seed:
            raise InputError(f"{model_class.__name__} must pass `llm` and `rng` on to llmabm.Model.")
        llm.identity()  # after the cheap checks, because it may download gigabytes

    with written_whole(folder) as scratch:
        scratch.mkdir()
        started = time.perf_counter()
        rows = []
        with pq.ParquetWriter(
            scratch / "events.parquet", SCHEMA.with_metadata({"format": str(FORMAT)})
        ) as file:
            for day in _step_days(model, days, name, progress):
                rows.append({"day": day} | model.summarise_day())
                file.write_table(model.events.drain())
        record = describe_run(model, name, given, len(rows), time.perf_counter() - started)
        daily = pd.DataFrame(rows)
        write_csv(daily, scratch / "daily.csv")
        write_answers(model.ledger, scratch / "answers.parquet")
        write_report(model, record, daily, scratch / "report.html")
        (scratch / "run.json").write_text(json.dumps(record, indent=2), encoding="utf-8")
        check_destination(folder, overwrite)  # another run may have taken it meanwhile
    return Run(folder, record, daily, model)


def _new_folder(name: str) -> Path:
    stem = f"{name}-{datetime.now():%Y%m%d-%H%M%S}"
    candidates = (Path("runs", f"{stem}-{n}" if n > 1 else stem) for n in count(1))
    return next(path for path in candidates if not any(path.parent.glob(f"*{path.name}")))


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
