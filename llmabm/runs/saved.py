"""Opening a run folder that may come from anyone: nothing in it is taken on trust."""

import json
import re
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ..errors import InputError, LLMError, check_format
from ..io.text import MB, read_bytes
from ..llm.scheduler import DEFAULT_MODEL, LLM
from ..modelling.model import LLMSource, Model
from .building import open_llm
from .destination import OUTPUTS, REPLACED, check_no_links
from .folder import FORMAT
from .journal import JOURNAL, History, Journal, read_history
from .origins import recall
from .recording import Recorder
from .scenarios import BUNDLED, find_scenario


def check_is_run(folder: Path) -> None:
    """Refuse what is not a run folder with a journal."""
    if not folder.is_dir():
        raise InputError(f"There is no run folder {folder}.")
    check_no_links(folder)
    read_record(folder)  # refuses a newer format, before anything in the folder is locked or cleared
    if not (folder / JOURNAL).is_file():
        what = "cannot be run again" if (folder / "run.json").exists() else "is not a run folder"
        raise InputError(f"{folder} has no {JOURNAL}, so it {what}.")


def read_record(folder: Path) -> dict[str, Any]:
    """Return the content of run.json. It can be written again from the journal, so it may be lost."""
    try:
        record = json.loads(read_bytes(folder / "run.json", 50 * MB))
    except (ValueError, RecursionError):
        return {}
    if not isinstance(record, dict):
        return {}
    check_format(record.get("format"), FORMAT, f"The run in {folder}")
    return record


def is_complete(folder: Path) -> bool:
    """Tell whether a run has finished, and still has all its files."""
    check_is_run(folder := folder.expanduser())
    saved = Saved.read(folder)
    whole = saved.record.get("steps") == saved.history.steps and all((folder / n).is_file() for n in OUTPUTS)
    return whole and saved.record.get("status") == "finished" and not (folder / REPLACED).exists()


@dataclass(frozen=True)
class Saved:
    """A run folder whose journal has been checked."""

    folder: Path
    record: dict[str, Any]
    history: History

    @classmethod
    def read(cls, folder: Path) -> "Saved":
        """Read a folder that has passed `check_is_run`."""
        return cls(folder, read_record(folder), read_history(folder / JOURNAL))

    @property
    def lost_steps(self) -> int:
        """How many steps run.json tells of that the journal lacks, as after an unfinished copy."""
        steps = self.record.get("steps")
        return max(0, steps - self.history.steps) if isinstance(steps, int) else 0

    def scenario(self, given: str | type[Model] | None) -> type[Model]:
        """Return the run's model class. Code of a user's own is loaded only if this user has named it."""
        name = self.history.start.scenario
        if given is None and (mine := recall(self.history.start)):
            given = mine.scenario
        if given is None and name not in BUNDLED:
            raise InputError(
                f"This run's scenario is {name!r}, which is Python code. For safety, llmabm does not run "
                "code just because a run folder names it. If you trust that file, name it yourself with "
                "--scenario file.py:Class, or scenario=."
            )
        return find_scenario(name if given is None else given)

    def check_record(self, model: Model) -> None:
        """Refuse a run.json that has been edited, and so tells of another run than the journal does."""
        start, record = self.history.start, self.record
        parameters = found if isinstance(found := record.get("parameters"), dict) else {}
        given = {name: v for name, v in start.shown.items() if name not in model.settled_parameters}
        for said, true in ((record, {"scenario": start.scenario, "seed": start.seed}), (parameters, given)):
            for name, value in true.items():
                if json.dumps(said.get(name, value)) != json.dumps(value):
                    raise InputError(
                        f"run.json gives {name} as {said[name]!r}, but the run was made with {value!r}. "
                        "Undo that edit. To change a setting, start a new run."
                    )

    def recorder(
        self, llm: LLMSource, cache: str | Path | None, allowed: Collection[str], *, needed: bool
    ) -> Recorder:
        """Set up the run's language models, if they are `needed` or named, and check their weights."""
        start, identities = self.history.start, self.history.identities
        if start.rules and llm not in (None, "rules"):
            raise InputError("This run uses rules, and cannot change to a language model. Leave out --llm.")
        if not start.rules and llm == "rules":
            raise InputError("This run uses a language model, and cannot change to rules. Leave out --llm.")
        mine, real = recall(start), None
        if not start.rules and (needed or llm is not None):
            name = str(identities[""].get("name"))
            if llm is None and mine is None:
                if not _is_well_known(name):
                    raise InputError(
                        f"This run was made elsewhere, with the model {name!r}. For safety, llmabm does not "
                        "open a file or contact a server just because a run folder names it, so name the "
                        "model yourself with --llm."
                    )
                llm = name
            if mine and cache is None and not isinstance(llm, LLM):
                real = LLM(llm or mine.llm, cache=mine.cache or False)
            else:
                real = open_llm(llm or (mine.llm if mine else None), cache)
        recorder = Recorder(real, Journal())
        known = filter(_is_well_known, [*identities, start.author_llm or "", DEFAULT_MODEL])
        recorder.identities, recorder.allowed = dict(identities), None if mine else {*allowed, *known}
        for name, then in identities.items() if real else ():
            try:
                now = recorder.real_llm(name).identity()
            except LLMError as error:
                raise LLMError(f"{error} If the run's model has moved, name it with --llm.") from error
            if now["fingerprint"] != then.get("fingerprint"):
                raise _another_model(now, then)
        return recorder


def _another_model(now: Mapping[str, str], then: Mapping[str, Any]) -> InputError:
    if "sha256" in now and all(now.get(key) == then.get(key) for key in ("sha256", "lora_sha256", "server")):
        remedy = (
            "The weights are the same, but their chat template is now applied differently. The run can "
            "still be replayed."
        )
    else:
        remedy = "Name the same weights with --llm."
        remedy += f" Add @{then['revision']} to their name for that commit." if "revision" in then else ""
    return InputError(
        f"{now['name']} is not the model that this run began with: its fingerprint is "
        f"{now['fingerprint']}, not {then.get('fingerprint')}. {remedy}"
    )


def _is_well_known(name: str) -> bool:
    """Tell whether a model comes from the default one's publisher. Anyone else's file could be crafted."""
    publisher = re.escape(DEFAULT_MODEL.partition("/")[0])
    return bool(re.fullmatch(rf"{publisher}/\w[\w.-]{{0,95}}(:\w+)?", name)) and not Path(name).exists()
