"""Parameters on disk: in a run's journal with copies of their files, or in a settings file.

Either may come from anyone. So no path may lead out of a run's folder, and no settings may name a server.
"""

import logging
import os
from collections.abc import Collection, Mapping
from datetime import date, datetime
from itertools import count
from pathlib import Path
from typing import Any, Literal

import numpy as np
import tomli_w
from pydantic import BaseModel

from ...errors import InputError, StorageError, printable
from ...io.files import written_whole
from ...io.settings import read_settings
from ...llm.weights.store import anywhere
from ...modelling.host import host_of
from ...modelling.model import LLMSource, Model
from ...world.maps.storage import write_town
from ...world.town import Town
from .conversion import RESERVED, convert
from .files import INPUTS, UnstorableError, area_files, copy_input, paths_in
from .values import flattened, nested

log = logging.getLogger("llmabm")

#: What `run`, `sweep` and `app` take for themselves. In a file, `out` and `overwrite` could erase a run.
_NOT_PARAMETERS = {
    *("llm", "rng", "days", "seed", "seeds", "cache", "out", "overwrite", "review", "extensions", "progress"),
    *("vary", "design", "samples", "workers", "cluster", "tiles", "tiles_credit", "recorded"),
    *("settings", "keep_tables"),
}
_MODELS = ("llm", "small_llm", "llm_for", "author_llm")


def store_parameters(model: Model, given: Mapping[str, Any], folder: Path) -> dict[str, Any]:
    """Encode the given parameters, and copy their files. What cannot be stored is marked as missing."""
    stored = {}
    for name, converted in convert(type(model), given).items():
        value = given[name]
        if paths_in(type(model), name, converted):
            value = (name == "town" and host_of(model).town) or converted
        try:
            stored[name] = _encode(value, name, paths_in(type(model), name, value), folder)
        except UnstorableError as reason:
            log.warning(
                "The run folder cannot hold %s (%s). Give that parameter again when you resume or replay "
                "the run.",
                name,
                reason,
            )
            stored[name] = {"missing": str(reason)}
    return stored


def unstored(stored: Mapping[str, Any]) -> list[str]:
    """Name the parameters that could not be stored."""
    return [name for name, value in stored.items() if isinstance(value, dict) and "missing" in value]


def restore_parameters(
    model_class: type[Model], stored: Mapping[str, Any], folder: Path, again: Mapping[str, Any]
) -> dict[str, Any]:
    """Return the parameters of the run in `folder`. `again` has those that the folder cannot supply."""
    for name in again.keys() - stored.keys():
        raise InputError(f"The run was not given {name}, and its settings cannot change. Start a new run.")
    given = {}
    for name, value in stored.items():
        try:
            given[name] = again[name] if name in again else _decode(value, folder.resolve())
        except UnstorableError as reason:
            raise InputError(
                f"{folder} does not hold {name} ({reason}). Give it again with --set {name}=VALUE."
            ) from None
        except (TypeError, ValueError, RecursionError):
            raise StorageError(f"The journal of {folder} has no usable value for {name}.") from None
    if reserved := given.keys() & RESERVED:
        raise StorageError(f"The journal of {folder} has no usable value for {reserved.pop()}.")
    for name, value in convert(model_class, given).items():
        for path in () if name in again else paths_in(model_class, name, value):
            _confine(Path(path), name, folder)
    return given


def _confine(path: Path, name: str, folder: Path) -> None:
    def check(each: Path) -> None:
        if not Path(os.path.expanduser(each)).resolve().is_relative_to(folder.resolve() / INPUTS):  # noqa: PTH111
            raise InputError(
                f"The run's {name} names {each}, which is outside its folder and so was not opened. "
                f"If you mean to use it, give it with --set {name}=VALUE."
            )

    check(path)
    if not path.exists():
        raise InputError(f"{path} is missing from the run. Restore it, or give it with --set {name}=VALUE.")
    for area in area_files(path):
        check(area)


def _encode(value: Any, name: str, paths: list[Any], folder: Path) -> Any:
    value = value.item() if isinstance(value, np.generic) else value
    if isinstance(value, Town) or any(value is path for path in paths):
        places = (folder / INPUTS / (f"{name}-{n}" if n > 1 else name) for n in count(1))
        place = next(place for place in places if not place.exists())
        if isinstance(value, Town):
            write_town(value, copy := place)
        else:
            copy = copy_input(Path(value).expanduser(), place, prompts=name == "prompts")
        return {"path" if isinstance(value, os.PathLike) else "file": copy.relative_to(folder).as_posix()}
    if type(value) in (str, int, float, bool, type(None)):
        return value
    if type(value) in (date, datetime):
        return {type(value).__name__: value.isoformat()}
    if type(value) in (list, tuple):
        items = [_encode(item, name, paths, folder) for item in value]
        return items if isinstance(value, list) else {"tuple": items}
    if type(value) is dict:
        return {"dict": [_encode(list(pair), name, paths, folder) for pair in value.items()]}
    raise UnstorableError(f"it is a {type(value).__name__}")


def _decode(value: Any, folder: Path) -> Any:
    match value:
        case list():
            return [_decode(item, folder) for item in value]
        case {"tuple": list(items)}:
            return tuple(_decode(items, folder))
        case {"dict": list(pairs)}:
            return dict(_decode(pairs, folder))
        case {"date": str(text)}:
            return date.fromisoformat(text)
        case {"datetime": str(text)}:
            return datetime.fromisoformat(text)
        case {"path": str(text)} if "\0" not in text:
            return folder / text
        case {"file": str(text)} if "\0" not in text:
            return str(folder / text)
        case {"missing": reason}:
            raise UnstorableError(reason)
        case dict():
            raise ValueError(value)
    return value


class _SettingsFile(BaseModel):
    format: Literal[1]
    llm: str | None = None
    parameters: dict[str, Any] = {}
    files: dict[str, str] = {}


def with_settings(
    path: str | os.PathLike[str] | None,
    llm: LLMSource,
    parameters: Mapping[str, Any],
    varied: Collection[str] = (),
) -> tuple[LLMSource, dict[str, Any]]:
    """Return the language model and the parameters, with a settings file beneath whatever was given.

    Args:
        path: The file, if there is one.
        llm: The language model that was asked for, or None.
        parameters: Those that were given.
        varied: Names that the caller sets by itself, and so does not want from the file.
    """
    if path is None:
        return llm, dict(parameters)
    file = read_settings(path := Path(path).expanduser(), _SettingsFile)
    for name in sorted(file.parameters.keys() & file.files.keys()):
        raise InputError(f"{path} has {name} under both [parameters] and [files]. Keep one.")
    saved = file.parameters | {
        name: str(path.parent / Path(x).expanduser()) for name, x in file.files.items()
    }
    for name in sorted(saved.keys() & _NOT_PARAMETERS):
        raise InputError(f"{path}: {name} is not a scenario parameter. Give it as an option instead.")
    given = flattened(parameters)
    taken = {*given, *varied, *(["llm"] if llm is not None else [])}
    kept = {
        name: value
        for name, value in flattened(saved | ({"llm": file.llm} if file.llm else {})).items()
        if not any(f"{name}.".startswith(f"{other}.") or other.startswith(f"{name}.") for other in taken)
    }
    for name, value in kept.items():  # the file may be someone else's
        if name.partition(".")[0] in _MODELS and "://" in str(value):
            option = "--llm" if name == "llm" else f"--set {name}=URL"
            raise InputError(f"{path} names a server for {name}. To use one, give it yourself with {option}.")
    if file.llm and ("llm" in varied or (isinstance(llm, str) and llm not in (file.llm, "rules"))):
        log.warning("The settings in %s are for %s, and may not suit another.", path, printable(file.llm))
    return kept.pop("llm", llm), nested(kept | given)


def write_settings(
    path: Path, model_class: type[Model], llm: str, parameters: Mapping[str, Any]
) -> list[str]:
    """Write a settings file. Return the names of any parameters that TOML cannot hold."""
    plain, files, left_out = {}, {}, []
    for name, value in parameters.items():
        if paths_in(model_class, name, value) == [value]:
            files[name] = _from_folder(Path(value).expanduser().resolve(), path.parent.resolve())
            continue
        try:
            tomli_w.dumps({name: (value := "none" if value is None else value)})
            plain[name] = value
        except TypeError:
            left_out.append(name)
    llm = llm if llm == "rules" else anywhere(llm)
    content = {"format": 1, "llm": llm, "parameters": plain} | ({"files": files} if files else {})
    with written_whole(path) as scratch:
        scratch.write_text(tomli_w.dumps(content), encoding="utf-8")
    return left_out


def _from_folder(file: Path, folder: Path) -> str:
    """Relative where possible, so that a project can be moved or shared whole."""
    return (file.relative_to(folder, walk_up=True) if file.drive == folder.drive else file).as_posix()
