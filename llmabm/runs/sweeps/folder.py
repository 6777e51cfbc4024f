"""A sweep's folder: what it was started with, and a file for each run that has ended."""

import json
import logging
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from pydantic import BaseModel, Field

from ...errors import InputError
from ...extend import Extension, read_approved
from ...extend.review.approvals import extensions_folder, read_decisions
from ...io.folder import REPORT, Folder, Kind, PathLike, remove, versions, write_json
from ...io.settled import FIRST_RELEASE
from ...io.text import MB, read_text
from ..authors import drafts_of
from ..parameters.values import canonical, cell
from ..source import SOURCE, SUFFIX, keep_source
from ..tables.names import KEPT
from .job import FORMAT, Result, Task
from .kept import SUBFOLDERS, unpack
from .plan import Plan

log = logging.getLogger("llmabm")

RUNS = "runs"

_TABLES = ("results.csv", "runs.csv", "means.csv", "differences.csv", "sensitivity.csv")
_SWEEP = Kind("sweep", "sweep", FORMAT, (*_TABLES, REPORT), "resumable")


class _Settings(BaseModel):
    scenario: str
    varied: list[str]
    extensions: list[str]
    fixed: dict[str, Any]


class _Record(BaseModel):
    format: int
    settings: _Settings
    input_hashes: dict[str, str | None] = Field(alias="marks")
    extensions_from: str | None
    extensions: list[tuple[str, str | None]]
    approved_by: dict[str, str] = {}
    drafts: dict[str, dict[str, str | None]] = {}
    versions: dict[str, str] = {}
    settled: dict[str, Any] = dict(FIRST_RELEASE)


class SweepFolder(Folder):
    """Refuses a folder that holds anything but a sweep. Nothing is written before `opened`."""

    def __init__(self, path: PathLike, overwrite: bool) -> None:
        super().__init__(path, _SWEEP, overwrite)
        self._extensions_from: str | None = None
        self._content: dict[str, Any] = {}
        self._earlier = self._read()

    def extensions(self, source: Path | None) -> list[Extension]:
        """Return the approved extensions in `source`, as they were when the sweep first started."""
        if source is None:
            return []
        self._extensions_from = str(source.resolve())
        if not (self._earlier and self._earlier.extensions_from == self._extensions_from):
            return read_approved(source)
        kept = [Extension(name, text) for name, text in self._earlier.extensions]
        with suppress(InputError):
            if read_approved(source) != kept:
                log.warning("The extensions in %s have changed. The sweep keeps those it began with.", source)
        return kept

    def check_settings(self, settings: Mapping[str, Any], input_hashes: Mapping[str, str]) -> None:
        """Refuse to add runs to others that were made differently."""
        if self._earlier is None:
            return
        then, now = _by_name(self._earlier.settings.model_dump()), _by_name(settings)
        earlier_hashes = self._earlier.input_hashes

        def is_same(name: str) -> bool:
            digest = earlier_hashes.get(f"{name}={then[name]}")  # of a file, which may only have moved
            return canonical(then[name]) == canonical(now[name]) or (
                digest is not None and digest == input_hashes.get(f"{name}={now[name]}")
            )

        changes = [
            f"{name} was {_describe_setting(then, name)} and is now {_describe_setting(now, name)}"
            for name in then | now
            if name not in then or name not in now or not is_same(name)
        ]
        edits = [
            f"{name} has changed"
            for name, digest in input_hashes.items()
            if earlier_hashes.get(name) not in (digest, None)
        ]
        if changes := changes + edits:
            harmless = ' If a file cannot affect the runs, delete its line under "marks" in sweep.json.'
            raise InputError(
                f"{self.path} holds a sweep whose runs cannot be mixed with these: {'; '.join(changes)}. "
                "Name another folder with --out, or add --overwrite to start afresh."
                + (harmless if edits else "")
            )

    @property
    def settled(self) -> dict[str, Any]:
        """What an earlier start's models settled for themselves."""
        return self._earlier.settled if self._earlier else {}

    def check_settled(self, defaults: Mapping[str, Any]) -> None:
        """Refuse new values that would change a default under which runs were made."""
        for name in sorted(defaults.keys() - self.settled.keys()) if self._earlier else ():
            raise InputError(
                f"{self.path} holds runs that cannot be mixed with these, which need another {name}. "
                "Name another folder with --out, or add --overwrite to start afresh."
            )

    def finished(self, tasks: Sequence[Task], keep: Collection[str]) -> dict[Task, Result]:
        """Return the runs that need not be done again, being whole and having the tables to `keep`."""
        found = {}
        for task in tasks if self._earlier else ():
            with suppress(OSError, ValueError, RecursionError):
                result = Result.model_validate(json.loads(self._file(task).read_bytes()))
                if result.rows and result.error is None and set(keep) <= set(result.keep):
                    found[task] = result
        return found

    @contextmanager
    def opened(self, plan: Plan, input_hashes: Mapping[str, str]) -> Iterator[None]:
        """Hold the folder for this sweep alone, and record its settings."""
        with self.locked():
            self._earlier = self._read()  # another sweep may have been here meanwhile
            self.check_settings(plan.settings, input_hashes)
            if self._earlier and (then := self._earlier.versions.get("llmabm")) != versions().get("llmabm"):
                log.warning("%s was last run with llmabm %s. Its finished runs are kept.", self.path, then)
            remove((self.path / RUNS).glob(".partial-*"))  # left by a sweep that was killed
            remove((self.path / KEPT).glob(".partial-*"))
            if self.overwrite:
                self.discard((self.path / RUNS).glob("[0-9a-f]" * 20 + ".json"))
                remove(path for pattern in SUBFOLDERS for path in (self.path / KEPT).glob(pattern))
                remove((self.path / SOURCE).rglob(f"*{SUFFIX}"))
            if not any((self.path / SOURCE).rglob("*.*")):
                keep_source(plan.job.model_class, self.path)
            self._content = self._describe(plan, input_hashes)
            write_json(self._content, self.record, indent=1)
            self.check_inputs(plan)
            yield

    def check_inputs(self, plan: Plan) -> None:
        """Stop if an input has been edited. Stop comparing a file that the scenario seems to write."""
        for name in plan.inputs.newly_written():
            if self._content["marks"][name] is not None:
                log.warning(
                    "%s changed while the sweep ran. If the runs read it, they are not comparable.", name
                )
                self._content["marks"][name] = None
                write_json(self._content, self.record, indent=1)

    def save(self, plan: Plan, task: Task, result: Result) -> None:
        """Keep a run that has ended."""
        about = {"format": FORMAT, "varied": plan.job.points[task.point].varied, "seed": task.seed}
        unpack(result.files, self.path / KEPT)
        result.files = {}
        write_json(about | result.model_dump(exclude={"files"}), self._file(task), indent=1)

    def _file(self, task: Task) -> Path:
        return self.path / RUNS / f"{task.key}.json"

    def _read(self) -> _Record | None:
        self.check()
        return self.earlier_record(_Record.model_validate)

    def _approved_by(self) -> dict[str, str]:
        if self._earlier or not self._extensions_from:
            return self._earlier.approved_by if self._earlier else {}
        decisions = read_decisions(extensions_folder(self._extensions_from)).decisions
        return {name: each.by for name, each in decisions.items() if each.status == "approved"}

    def _drafts(self) -> Mapping[str, Any]:
        """Note who drafted the extensions now, since the run that they come from may not be kept."""
        if self._earlier or not self._extensions_from:
            return self._earlier.drafts if self._earlier else {}
        run = extensions_folder(self._extensions_from).parent
        try:
            drafts = drafts_of(run, json.loads(read_text(run / "run.json", limit=100 * MB)))
        except (InputError, ValueError):  # the folder need not be a run's
            return {}
        return {name: drafts[name] for name in self._approved_by() if name in drafts}

    def _describe(self, plan: Plan, input_hashes: Mapping[str, str]) -> dict[str, Any]:
        return {
            "format": FORMAT,
            "settings": plan.settings,
            "design": plan.design,
            "samples": plan.samples,
            "vary": {
                f.name: {"range": f.ends} if f.ends else {"values": plan.levels(f)} for f in plan.factors
            },
            "seeds": plan.seeds,
            "models": plan.identities(),
            "marks": {**input_hashes, **(self._earlier.input_hashes if self._earlier else {})},
            "extensions_from": self._extensions_from,
            "extensions": [(each.name, each.text) for each in plan.job.extensions],
            "approved_by": self._approved_by(),
            **({"drafts": drafts} if (drafts := self._drafts()) else {}),
            "settled": plan.job.settled,
            "versions": versions(),
        }


def _by_name(settings: Mapping[str, Any]) -> dict[str, Any]:
    names = {"scenario": "the scenario", "varied": "what is varied", "extensions": "the list of extensions"}
    return {words: settings[name] for name, words in names.items()} | dict(settings["fixed"])


def _describe_setting(settings: Mapping[str, Any], name: str) -> str:
    return str(cell(settings[name])) if name in settings else "not given"
