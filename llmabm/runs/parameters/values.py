"""Parameters and results as plain values: to store, to compare and to show."""

import copy
import json
import os
import re
from collections.abc import Callable, Mapping
from datetime import date
from typing import Any

import numpy as np

from ...errors import InputError
from ...llm.scheduler import LLM
from ...world.town import Town


def plain(value: Any) -> Any:
    """Return a value as JSON can hold it. Other objects become the name of their type."""
    return _converted(value, _plain_item)


def shown(value: Any) -> Any:
    """Do as `plain` does, but tell other objects apart by their names or text, as a table must."""
    return _converted(value, _shown_item)


def _converted(value: Any, convert: Callable[[Any], Any]) -> Any:
    if isinstance(value, np.generic | np.ndarray):
        value = value.tolist()
    if isinstance(value, Mapping):
        return {str(key): _converted(item, convert) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_converted(item, convert) for item in value]
    return convert(value)


def _plain_item(value: Any) -> Any:
    if isinstance(value, str | int | float | None):
        return value
    return str(value) if isinstance(value, os.PathLike | date) else f"<{type(value).__name__}>"


def _shown_item(value: Any) -> Any:
    if isinstance(value, set | frozenset):
        return sorted(map(shown, value), key=str)
    if type(value) in (str, int, float, bool, type(None)):
        return value
    if isinstance(value, LLM):
        return value.identity()["name"]
    if isinstance(value, Town):
        return value.name
    if isinstance(value, os.PathLike):
        return os.fspath(value)
    return getattr(value, "__name__", None) or re.sub(" at 0x[0-9a-fA-F]+", "", str(value))


def canonical(value: Any) -> str:
    """Return text that is equal for equal values, such as 1 and 1.0."""

    def number(text: str) -> float:
        return int(real) if (real := float(text)).is_integer() else real

    return json.dumps(json.loads(json.dumps(value), parse_float=number), sort_keys=True)


def copied(parameters: Mapping[str, Any]) -> dict[str, Any]:
    """Return parameters for one run. A model may change a list that it is given, and no other may see it."""
    return {n: copy.deepcopy(x) if isinstance(x, list | dict | set) else x for n, x in parameters.items()}


def cell(value: Any) -> Any:
    """Return a parameter's value as `--set` would take it."""
    return "none" if value is None else json.dumps(value) if isinstance(value, list | dict) else value


def as_typed(value: Any) -> Any:
    """Do as `cell` does for a label, in which a whole number has no decimal point."""
    return (
        int(value) if isinstance(value, float) and value.is_integer() and abs(value) < 1e15 else cell(value)
    )


def describe(varied: Mapping[str, Any]) -> str:
    """Put some parameters into words."""
    return ", ".join(f"{name}={cell(value)}" for name, value in varied.items())


def flattened(parameters: Mapping[str, Any]) -> dict[str, Any]:
    """Write each entry of a dict under its dotted name, so that other entries of it can be varied."""
    flat: dict[str, Any] = {}
    for name, value in parameters.items():
        has_named_entries = type(value) is dict and value and all(isinstance(k, str) and k for k in value)
        if has_named_entries and "." not in name:
            flat |= {f"{name}.{key}": item for key, item in value.items()}
        else:
            flat[name] = value
    return flat


def nested(flat: Mapping[str, Any]) -> dict[str, Any]:
    """Gather dotted names into dicts."""
    gathered: dict[str, Any] = {}
    for name, value in flat.items():
        whole, _, entry = name.partition(".")
        if entry and whole in flat:
            raise InputError(f"{whole} is given both whole and as {name}. Give each of its entries by name.")
        (gathered.setdefault(whole, {}) if entry else gathered)[entry or name] = value
    return gathered
