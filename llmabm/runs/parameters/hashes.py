"""The hashes that name a stored run, and those that tell whether its inputs have changed."""

import ast
import hashlib
import os
from collections.abc import Mapping
from contextlib import suppress
from functools import lru_cache
from pathlib import Path
from typing import Any

import jinja2

from ... import __version__
from ...errors import InputError
from ...io.files import bundled
from ...io.settings import read_text
from ...llm.questions import digest
from ...modelling.model import Model, parameters_of, takes_town
from ...world.maps import load_town
from ...world.town import Town, content_hash
from ..scenarios import files_of, model_code, source_of
from .conversion import convert
from .files import files_in, files_read, is_small, paths_in
from .values import canonical, shown

KEY_LENGTH = 20


def run_key(values: Mapping[str, Any], *more: object) -> str:
    """Return the name under which a sweep or a study stores the run with some plain values."""
    return digest(canonical(values), *more).hex()[:KEY_LENGTH]


class Inputs:
    """The towns, files and folders that many runs of one scenario read.

    Attributes:
        file_hashes: A hash of each file or folder, under the name by which messages call it.
        code: The same for Python files, by their paths.
        paths: Where each file or folder that a parameter names is, by the parameter and the name.
        files: The files that make up each input.
    """

    def __init__(self, model_class: type[Model]) -> None:
        self._model_class, self.source = model_class, source_of(model_class)
        self.file_hashes: dict[str, str] = {}
        self.code: dict[Path, str] = {}
        self.paths: dict[tuple[str, str], Path] = {}
        self.files: dict[Path, list[Path]] = {}
        self._towns: dict[Any, Town] = {}
        self._watched: dict[str, tuple[Path, object, bool]] = {}
        self.source_files = files_of(self.source) if self.source else []
        for path in self.source_files:
            name = os.path.relpath(path, self.source_files[0].parent)
            self._add(f"the scenario's {name}", path, read_only=False)

    def resolve(self, given: Mapping[str, Any]) -> dict[str, Any]:
        """Hash what one run's parameters name. Return them with the town loaded and paths converted."""
        resolved = dict(given)
        for name, value in convert(self._model_class, given).items():
            if name == "town" and takes_town(self._model_class):
                if value not in self._towns:  # once, because a map file takes long to import
                    self._towns[value] = load_town(value)
                resolved[name] = self._towns[value]
            else:
                for path in paths_in(self._model_class, name, value):
                    resolved[name] = value
                    self._add_parameter(name, os.fspath(path))
        return resolved

    def hashes(self) -> dict[str, str]:
        """Return a hash of every input, the bundled ones and the towns included."""
        # The version is in the name, so that a later one does not compare it, and can go on with the runs.
        hashes = {f"a bundled scenario or prompt of llmabm {__version__}": bundled_hash()} | self.file_hashes
        return hashes | {
            f"the town {shown(given)}": content_hash(town) for given, town in self._towns.items()
        }

    def newly_written(self) -> list[str]:
        """Return what has changed since the last call, and may be a scenario's output.

        Raises:
            InputError: If a known input was edited, because later runs would differ from earlier ones.
        """
        written = []
        for name, (path, stamps, read_only) in list(self._watched.items()):
            with suppress(OSError):
                files = _listed(name, path)
                if _stamps(files) == stamps or _hash(path, files) == self.file_hashes[name]:
                    continue
            if read_only:
                raise InputError(
                    f"The sweep stopped because {name} changed while it ran. "
                    "Put that back and start again: the finished runs are kept."
                )
            del self._watched[name]
            written.append(name)
        return written

    def _add_parameter(self, name: str, text: str) -> None:
        path = Path(os.path.abspath(os.path.expanduser(text)))  # noqa: PTH100, PTH111
        if (name, text) in self.paths or not path.exists():
            return
        self.paths[name, text] = path
        ours = next(c for c in self._model_class.__mro__ if c.__module__.startswith("llmabm."))
        self._add(f"{name}={text}", path, read_only=name in parameters_of(ours))
        for template in sorted(path.rglob("*.jinja")) if name == "prompts" else ():
            try:
                jinja2.Environment().parse(read_text(template))
            except jinja2.TemplateSyntaxError as error:
                raise InputError(f"The prompt {template}, line {error.lineno}: {error.message}") from error

    def _add(self, name: str, path: Path, *, read_only: bool) -> None:
        """Take note of a file or folder as it is now. `read_only` says that no run writes to it."""
        try:
            files = self.files[path] = _listed(name, path)
            self.file_hashes[name] = _hash(path, files)
            if path.suffix == ".py":  # a process reads it once, so only a new worker would see an edit
                self.code[path] = self.file_hashes[name]
            else:
                self._watched[name] = path, _stamps(files), read_only
        except OSError as error:
            raise InputError(f"Could not read {error.filename or path}: {error.strerror}.") from error


def check_code(code: Mapping[Path, str]) -> None:
    """Raise if one of `Inputs.code` has been edited since."""
    for path, expected in code.items():
        if not path.is_file() or _hash(path, [path]) != expected:
            raise InputError(f"{path} changed while the sweep ran. Put that back and start again.")


def bundled_hash() -> str:
    """Return a hash of the bundled scenarios and prompts, which a user may edit."""
    return "".join(
        _hash(folder, [file for file in files_in(folder) if file.suffix in (".py", ".toml", ".jinja")])[:8]
        for folder in (bundled("models"), bundled("prompts"))
    )


def _listed(name: str, path: Path) -> list[Path]:
    return files_read(path, prompts=name.startswith("prompts="))


def _stamps(files: list[Path]) -> object:
    return files, [(stat.st_size, stat.st_mtime_ns) for stat in map(Path.stat, files)]


def _hash(path: Path, files: list[Path]) -> str:
    if not is_small(files):
        return f"{sum(file.stat().st_size for file in files)} bytes"
    whole = hashlib.sha256()
    for file in files:
        content = _bare_code(file.read_bytes()) if file.suffix == ".py" else file.read_bytes()
        name = file.relative_to(path).as_posix() if path.is_dir() else file.suffix
        whole.update(os.fsencode(name) + hashlib.sha256(content).digest())
    return whole.hexdigest()


@lru_cache(maxsize=256)  # each sweep of a study hashes every bundled scenario again
def _bare_code(source: bytes) -> bytes:
    return ast.unparse(model_code(source)).encode()
