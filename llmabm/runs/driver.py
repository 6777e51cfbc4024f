"""The order of things in one step of a run, and the outputs that come of the steps."""

import hashlib
import json
import time
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pandas as pd

from ..engine.daily import with_zeros
from ..engine.events import Event, EventBatch
from ..extend import ExtensionLoop
from ..io.files import written_whole
from ..io.tables import write_csv
from ..llm.embedder import DEFAULT_EMBEDDER
from ..modelling.host import host_of
from ..modelling.model import Model
from ..report.section import Section, figures_of
from ..world.maps.storage import MANIFEST, write_town
from .entries import Step
from .folder import describe_run, write_answers, write_events, write_record
from .journal import History
from .parameters.files import INPUTS
from .parameters.values import plain
from .recording import Recorder
from .report import sections_of, write_report
from .tables.keeper import Keeper
from .tables.names import KEPT, usual_for_a_run

if TYPE_CHECKING:
    from matplotlib.figure import Figure


@dataclass(frozen=True)
class Run:
    """What a run left: its folder, the content of its run.json and daily.csv, and the model as it ended.

    Attributes:
        summary: What its agents asked for, and how to review that.
    """

    folder: Path
    record: dict[str, Any]
    daily: pd.DataFrame
    model: Model
    summary: str = ""

    @cached_property
    def figures(self) -> "dict[str, Figure]":
        """The report's figures, by their titles. `llmabm.save_figure` saves one with its data."""
        with host_of(self.model).randomness_kept():
            return figures_of(sections_of(self.model, self.daily))


class Driver:
    """Steps a model and keeps what it gives. `Session` adds the folder, the journal and the interventions."""

    model: Model
    loop: ExtensionLoop | None = None
    _keeper: Keeper | None = None
    _history: History
    _recorder: Recorder

    def __init__(self, days: int) -> None:
        self.days, self.steps = days, 0
        self.rows: list[dict[str, Any]] = []
        self._seconds = self._seconds_saved = 0.0
        self._events_seen = 0

    @property
    def author_llm(self) -> str | None:
        """The model that was named to describe wishes, if one was."""
        return self._history.start.author_llm

    @property
    def ended(self) -> bool:
        """Whether the planned days are done, or the model has asked to stop and its day is over."""
        per_day = self.model.steps_per_day
        stopped = self.steps > 0 and self.steps % per_day == 0 and not self.model.running
        return (stopped and host_of(self.model).failure is None) or self.steps >= self.days * per_day

    def _keep(self, tables: list[str] | None) -> list[str]:
        """Start keeping some tables, or the usual ones for a run of this size. Return them."""
        host = host_of(self.model)
        self._keeper = Keeper(host, usual_for_a_run(host.count(), self.days) if tables is None else tables)
        return self._keeper.tables

    def _take_step(self) -> None:
        model, started, asked = self.model, time.perf_counter(), self.model.ledger.decisions
        with self._recorder.recording():
            row = host_of(model).advance()
        events = model.event_log.since(self._events_seen)
        digest = hashlib.blake2b(json.dumps(events, default=_as_plain).encode(), digest_size=8).hexdigest()
        self._seconds += time.perf_counter() - started
        step = Step(
            step=self.steps,
            agents=host_of(model).count(),
            decisions=model.ledger.decisions - asked,
            events=sum(len(each) if isinstance(each, EventBatch) else 1 for each in events),
            digest=digest,
            row=plain(row),
            seconds=round(self._seconds - self._seconds_saved, 5),
        )
        self._checkpoint(step, events)
        self.steps, self._events_seen = self.steps + 1, self._events_seen + len(events)
        if row is not None:
            self.rows.append(row)
            if self.loop:
                self._recorder.in_request_loop = True
                try:
                    self.loop.listen()
                    if self._recorder.can_ask and self.loop.review != "off":
                        self._recorder.note_embedder(host_of(model).asking.get("embedder", DEFAULT_EMBEDDER))
                finally:
                    self._recorder.in_request_loop = False
            model.event_log.end_day()
            self._events_seen = 0

    def _checkpoint(self, step: Step, events: list[Event | EventBatch]) -> None:
        self._recorder.journal.write(step)
        self._seconds_saved = self._seconds

    def _describe(self, status: str, *, results: bool = False) -> dict[str, Any]:
        start, plans = self._history.start, self._history.plans
        with self._recorder.recording(), host_of(self.model).randomness_kept():
            results = results and bool(self.rows)
            record = describe_run(
                self.model, start.scenario, start.shown, len(self.rows), self._seconds, results=results
            )
        if self.loop:
            # The loop misses work that a kill cut short, and the journal that of `llmabm requests`.
            stats, noted = record["stats"], dict(self._recorder.request_cost)
            more = {
                name: max(self.loop.stats[name], noted[name]) for name in ("tokens_decoded", "llm_seconds")
            }
            for kind, count in noted["unusable"].items():
                stats[f"replies_{kind}"] = stats.get(f"replies_{kind}", 0) + count
            stats["request_tokens"] = int(more["tokens_decoded"])
            stats["tokens_decoded"] += stats["request_tokens"]
            for name in ("llm_seconds", "seconds"):
                stats[name] = round(stats[name] + more["llm_seconds"], 3)
        auto = any(plan.review == "auto" for plan in plans) or bool(self.loop and self.loop.approved_unread)
        return (
            {"format": record["format"], "status": status}
            | record
            | {"steps": self.steps, "days_planned": self.days, "resumes": len(plans) - 1}
            | {"review": plans[-1].review, "auto_approval": auto}
            | {"author_llm": start.author_llm}
            | {"other_models": {name: each for name, each in self._recorder.identities.items() if name}}
            | {"embedders": dict(self._recorder.embedders)}
        )

    def _write_outputs(
        self, folder: Path, story: Section | None, *, report: bool = True, **extra: Any
    ) -> tuple[dict[str, Any], pd.DataFrame, Exception | None]:
        """Write run.json last, so that its status vouches for the rest. Return any error of the report."""
        record = self._describe("finished" if self.ended else "stopped", results=True) | extra
        rows = with_zeros(self.rows, host_of(self.model).counted)
        daily = pd.DataFrame(rows) if rows else pd.DataFrame(columns=["day"])
        write_csv(daily, folder / "daily.csv")
        with written_whole(folder / "events.parquet") as scratch:
            write_events(self.model.event_log, scratch)
        with written_whole(folder / "answers.parquet") as scratch:
            write_answers(self.model.ledger, scratch)
        record["tables"] = self._write_kept(folder)
        report_error = self._write_report(record, daily, folder, story) if report else None
        write_record(record, folder)
        return record, daily, report_error

    def _write_kept(self, folder: Path) -> list[str]:
        if not (self._keeper and self._keeper.tables and self.rows):
            return []
        with written_whole(folder / KEPT) as scratch:
            scratch.mkdir()
            self._keeper.write(scratch)
            if (town := host_of(self.model).town) and not (folder / INPUTS / "town" / MANIFEST).is_file():
                write_town(town, scratch / "town")
        return self._keeper.tables

    def _write_report(
        self, record: dict[str, Any], daily: pd.DataFrame, folder: Path, story: Section | None
    ) -> Exception | None:
        with written_whole(folder / "report.html") as scratch, self._recorder.recording():
            try:
                write_report(self.model, record, daily, scratch, story)
            except OSError:
                raise
            except Exception as error:  # a scenario's own plot must not cost it the run
                scratch.write_text(
                    "The report failed. The run's other files are complete.\n", encoding="utf-8"
                )
                return error
        return None


def _as_plain(value: object) -> object:
    return value.digest() if isinstance(value, EventBatch) else plain(value)
