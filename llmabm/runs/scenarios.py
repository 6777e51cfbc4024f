"""Finding a scenario: its class, the files that make it up, and the code in them that affects a run."""

import ast
import importlib
import sys
import sysconfig
from collections.abc import Iterator, Mapping
from contextlib import suppress
from pathlib import Path
from types import ModuleType
from typing import Any, NamedTuple

from ..errors import InputError, suggest
from ..modelling.model import Model
from .modules import module_by_name, module_from_file

BUNDLED = {"lockdown": "Lockdown", "burglary": "Burglary", "neighbourhood": "Neighbourhood"}

_DEFINITIONS = (ast.ClassDef, ast.FunctionDef, ast.AsyncFunctionDef)
_OUTPUTS = (".sqlite", ".log", ".html", ".png", ".pdf", ".svg")


class Source(NamedTuple):
    """The file that defines a scenario, and the folder from which its imports are found."""

    file: Path
    root: Path


def find_scenario(name: str | type[Model]) -> type[Model]:
    """Return the class for a bundled name, or run the code of `file.py:Class` or `package.module:Class`."""
    found: object = name
    if isinstance(name, str):
        file, _, class_name = name.rpartition(":")
        if name in BUNDLED:
            found = getattr(importlib.import_module(f"llmabm.models.{name}"), BUNDLED[name])
        elif file.endswith(".py"):
            found = _class_in(module_from_file(Path(file).expanduser()), class_name, file)
        elif all(part.isidentifier() for part in file.split(".")):
            found = _class_in(module_by_name(file), class_name, file)
        else:
            raise InputError(
                f"There is no scenario {name!r}. {suggest(name, BUNDLED)} For your own, write file.py:Class."
            )
    if not (isinstance(found, type) and issubclass(found, Model)):
        raise InputError(f"The scenario {name!r} is not a subclass of llmabm.Model.")
    return found


def name_of(scenario: str | type[Model]) -> str:
    """Return what a run folder calls a scenario."""
    if isinstance(scenario, str):
        return scenario
    for name, class_name in BUNDLED.items():
        if (scenario.__module__, scenario.__name__) == (f"llmabm.models.{name}.model", class_name):
            return name
    return scenario.__name__


def located(scenario: str) -> str | None:
    """Return a name for a user's scenario that holds in any working folder. It has been imported."""
    where, _, class_name = scenario.rpartition(":")
    if (file := Path(where.removesuffix(".py") + ".py").expanduser()).is_file():
        return f"{file.absolute()}:{class_name}"
    source = source_of(find_scenario(scenario)) if where else None
    return f"{source.file}:{class_name}" if source else scenario if where else None


def _class_in(module: ModuleType, class_name: str, where: str) -> object:
    if not hasattr(module, class_name):
        models = [name for name, x in vars(module).items() if isinstance(x, type) and issubclass(x, Model)]
        raise InputError(f"{where} has no class {class_name!r}. {suggest(class_name, models)}")
    return getattr(module, class_name)


def resume_options(scenario: str, again: Mapping[str, Any]) -> list[str]:
    """Return the options that tell `llmabm resume` what a run folder cannot."""
    own = scenario if ":" in scenario else f"FILE.py:{scenario}"
    words = [] if scenario in BUNDLED else ["--scenario", own]
    for name, value in again.items():
        words += ["--set", f"{name}={value if isinstance(value, str | Path) else 'VALUE'}"]
    return words


def source_of(model_class: type) -> Source | None:
    """Return where a user's class is defined. A bundled, installed or notebook class has no such place."""
    name = model_class.__module__
    found = getattr(sys.modules.get(name), "__file__", None)
    if not found or name.startswith("llmabm.") or not (file := Path(found).resolve()).is_file():
        return None
    if any(file.is_relative_to(Path(sysconfig.get_path(kind)).resolve()) for kind in ("purelib", "platlib")):
        return None
    depth = name.count(".") + (file.name == "__init__.py")
    return Source(file, file.parents[min(depth, len(file.parents) - 1)])


def files_of(source: Source) -> list[Path]:
    """Return the file, the modules beside it that it imports, and the files and folders that they name."""
    found = [source.file]
    for path in found:
        if path.suffix == ".py":
            for node in ast.walk(model_code(path.read_bytes())):
                found += [new for new in _named(node, path, source.root) if new not in found]
    return found


def model_code(source: bytes) -> ast.Module:
    """Parse a file, less its call to `sweep` and what then uses the results, which no run depends on."""
    try:
        statements = ast.parse(source).body
    except (SyntaxError, ValueError):  # a file that is named, but never imported
        statements = []
    return ast.Module(_before_sweep(statements), [])


def _before_sweep(statements: list[ast.stmt]) -> list[ast.stmt]:
    kept: list[ast.stmt] = []
    swept = False
    for statement in statements:
        if _calls_sweep(statement):
            swept = swept or not isinstance(statement, _DEFINITIONS)
            # A block such as `if __name__ == "__main__":` may define the model before it sweeps it.
            for block in ("body", "orelse"):
                kept += _before_sweep(getattr(statement, block, []))
        elif not swept or isinstance(statement, _DEFINITIONS):
            kept.append(statement)
    return kept


def _calls_sweep(statement: ast.stmt) -> bool:
    calls = {ast.unparse(node.func) for node in ast.walk(statement) if isinstance(node, ast.Call)}
    names = {call.rpartition(".")[2] for call in calls if "self." not in call}
    studies = {"sweep", "calibrate", "check_claim", "check_leakage"}
    return not isinstance(statement, ast.ClassDef) and bool(names & studies)


def _named(node: ast.AST, path: Path, root: Path) -> Iterator[Path]:
    if isinstance(node, ast.Import):
        for alias in node.names:
            yield from _modules(root, alias.name)
    elif isinstance(node, ast.ImportFrom):
        base = path.parents[min(node.level, len(path.parents)) - 1] if node.level else root
        for alias in node.names:
            yield from _modules(base, f"{node.module}.{alias.name}" if node.module else alias.name)
    elif isinstance(node, ast.Constant) and isinstance(node.value, str):
        named = Path(node.value)
        if named.parts and not named.is_absolute() and not any(part[0] == "." for part in named.parts):
            with suppress(OSError, ValueError):  # most text is no file name
                if (path.parent / named).exists() and not _is_output(path.parent, named):
                    yield path.parent / named


def _is_output(folder: Path, named: Path) -> bool:
    in_sweep = any((folder / part / "sweep.json").exists() for part in (named, *named.parents[:-1]))
    return in_sweep or named.suffix in _OUTPUTS


def _modules(folder: Path, dotted: str) -> Iterator[Path]:
    if dotted.partition(".")[0] != "llmabm":
        for part in dotted.split("."):
            yield from filter(Path.is_file, (folder / f"{part}.py", folder / part / "__init__.py"))
            folder /= part
