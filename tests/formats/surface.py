"""The public surface as lines, each a thing that a user's program may rely on."""

import inspect
import re
from dataclasses import fields, is_dataclass
from importlib import import_module
from pathlib import Path

import typer

from llmabm.cli.main import app
from llmabm.lab.games.game import Game

REFERENCE = Path(__file__).parents[2] / "docs/reference/commands.md"


def surface():
    """Return every public name, member, argument, command and option."""
    modules = set(re.findall(r"(?m)^\| `(llmabm[\w.]*)` \|", REFERENCE.read_text(encoding="utf-8")))
    lines = set(_of_command("llmabm", typer.main.get_command(app)))
    for module in map(import_module, modules):
        for name in module.__all__:
            lines.update(_of_name(f"{module.__name__}.{name}", getattr(module, name)))
    return lines


def _of_command(path, command):
    yield path
    arguments = [each for each in command.params if each.param_type_name == "argument"]
    yield from (f"{path} ARGUMENT {number}" for number, _ in enumerate(arguments, 1))
    for option in (each for each in command.params if each not in arguments):
        yield from (f"{path} {name}" for name in option.opts + option.secondary_opts)
    for name, inner in getattr(command, "commands", {}).items():
        yield from _of_command(f"{path} {name}", inner)


def _of_name(path, value):
    yield path
    yield from _of_signature(path, value)
    if inspect.isclass(value):
        own = [base for base in value.__mro__ if base.__module__.startswith("llmabm")]
        names = {name for base in own for name in vars(base)} - {"model_config", "model_post_init"}
        names |= {each.name for each in fields(value)} if is_dataclass(value) else set()
        names |= set(getattr(value, "model_fields", ()))
        if issubclass(value, Game):  # the rest is how the lab plays one
            names = {"measures"}
        for name in (name for name in names if not name.startswith("_")):
            yield f"{path}.{name}"
            yield from _of_signature(f"{path}.{name}", getattr(value, name, None))


def _of_signature(path, value):
    if not callable(value) or (inspect.isclass(value) and issubclass(value, Exception)):
        return
    parameters = [each for each in inspect.signature(value).parameters.values() if each.name != "self"]
    for position, each in enumerate(parameters, 1):
        if each.kind in (each.VAR_POSITIONAL, each.VAR_KEYWORD) or each.name.startswith("_"):
            continue
        yield f"{path}({each.name})"
        if each.kind is not each.KEYWORD_ONLY:
            yield f"{path}({each.name} is number {position})"
        if each.default is not each.empty:
            yield f"{path}({each.name} is optional)"
