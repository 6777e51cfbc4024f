"""The one reader for settings files that users type: TOML, checked against a pydantic model."""

import re
import tomllib
from collections.abc import Mapping
from pathlib import Path
from types import UnionType
from typing import Annotated, Any, Literal, TypeAliasType, Union, get_args, get_origin

from pydantic import BaseModel, ValidationError

from ..errors import InputError, check_format, suggest
from .text import fold, read_text

__all__ = ["parse_settings", "read_settings", "read_text"]

type _Key = tuple[str | int, ...]

_HINTS = (
    (r"[\u201c\u201d\u2018\u2019]", 'Use straight quotes ("), not curly ones.'),
    (r"=\s*(True|False|TRUE|FALSE)\b", "Write true and false in lower case."),
    (r"=\s*-?\d+,\d", "Write decimals with a point, and lists in [brackets]."),
    (r"=\s*\d+[/.-]\w+[/.-]\d+", "Write dates as 2020-03-23."),
    (r"=\s*[\d.]+\s*%", "Leave out the % sign."),
    (r'=\s*"[^"]*\\', "Write paths with / or put them in 'single quotes'."),
    (r"=\s*\[?\s*[^\W\d]", 'Put text in "quotes".'),
    (r"^[^=\[]*$", "Write settings as name = value, and start a comment with #."),
)


def read_settings[M: BaseModel](path: Path | str, schema: type[M]) -> M:
    """Read a TOML file of at most 1 MB into a pydantic model.

    Any common encoding and line ending will do. Field names and `Literal` values may differ from the
    schema's in letter case, spaces and hyphens. A key that the schema lacks is an error, unless the
    schema allows extra ones.

    Raises:
        InputError: The file cannot be read, is not TOML or does not fit the schema.
    """
    return parse_settings(read_text(path), schema, path)


def parse_settings[M: BaseModel](text: str, schema: type[M], path: Path | str) -> M:
    """Do what `read_settings` does, to text that has been read. `path` names it in errors."""
    try:
        data = _parse(text)
    except tomllib.TOMLDecodeError as error:
        raise InputError(f"{path} is not valid TOML: {error}.{_show_line(text, error)}") from None
    except (RecursionError, ValueError):
        raise InputError(f"{path} has a value that is too long or too deeply nested.") from None
    _refuse_newer(data, schema, path)
    try:
        return schema.model_validate(_respell(data, schema, ()))
    except InputError as error:
        raise InputError(f"{path}: {error}") from None
    except ValidationError as error:
        raise InputError(f"{path}: {_findings(error)}") from None


def _refuse_newer(data: dict[str, Any], schema: type[BaseModel], path: Path | str) -> None:
    """A later format may have keys that this one lacks, which would be taken for misspellings."""
    field = schema.model_fields.get("format")
    if known := [each for each in get_args(field and field.annotation) if isinstance(each, int)]:
        found = next((value for key, value in data.items() if fold(key) == "format"), None)
        check_format(found, max(known), path, error=InputError)


def _parse(text: str) -> dict[str, Any]:
    try:
        return tomllib.loads(text)
    except tomllib.TOMLDecodeError:
        # Text pasted from a web page or a word processor brings spaces that only look ordinary.
        return tomllib.loads(re.sub(r"[\xa0\u2000-\u200b\u202f\u3000]", " ", text))


def _show_line(text: str, error: tomllib.TOMLDecodeError) -> str:
    found = re.search(r"at line (\d+)", str(error))
    line = text.split("\n")[int(found[1]) - 1 if found else -1].strip()[:200]
    if not line:
        return ""
    hint = next((f" {hint}" for pattern, hint in _HINTS if re.search(pattern, line)), "")
    return f"{hint} The line reads: {line}"


def _findings(error: ValidationError) -> str:
    findings = []
    for problem in error.errors()[:5]:
        what = problem["msg"].removeprefix("Value error, ").rstrip(".")
        if problem["type"] == "missing":
            what = "this setting is missing"
            if problem["loc"] == ("format",):
                what += ". Start the file with the line format = 1"
        elif (
            problem["type"] == "list_type" and isinstance(problem["input"], dict) and len(problem["loc"]) == 1
        ):
            what = f"there can be several of these, so head each with [[{problem['loc'][0]}]]"
        elif problem["type"] == "model_type":
            what = f"this takes a table, written {{ key = value }}, not {problem['input']!r:.60}"
        elif problem["type"] != "value_error" and not isinstance(problem["input"], dict):
            what += f", not {problem['input']!r:.60}"
        findings.append(f"{_name(problem['loc'])}: {what}" if problem["loc"] else what)
    message = "; ".join(findings)
    return message if message.endswith("?") else f"{message}."


def _name(key: _Key) -> str:
    """Spell a key as a person would: entries are counted from 1."""
    return "".join(f" #{part + 1}" if isinstance(part, int) else f".{part}" for part in key).lstrip(".")


def _alternatives(annotation: Any) -> list[Any]:
    """Return the plain types that an annotation allows."""
    if isinstance(annotation, TypeAliasType):
        return _alternatives(annotation.__value__)
    if get_origin(annotation) is Annotated:
        return _alternatives(get_args(annotation)[0])
    if get_origin(annotation) in (Union, UnionType):
        return [plain for member in get_args(annotation) for plain in _alternatives(member)]
    return list(annotation) if isinstance(annotation, list) else [annotation]


def _respell(value: Any, annotation: Any, key: _Key) -> Any:
    """Give keys and literal values the schema's spelling, and refuse keys that it lacks."""
    if not isinstance(value, str | list | dict):
        return value
    types = _alternatives(annotation)
    if isinstance(value, str):
        words = [word for t in types if get_origin(t) is Literal for word in get_args(t)]
        if value in words or str in types:
            return value
        return next((word for word in words if fold(str(word)) == fold(value)), value)
    if isinstance(value, list):
        items = [plain for t in types for item in get_args(t) for plain in _alternatives(item)]
        return [_respell(item, items, (*key, i)) for i, item in enumerate(value)]
    for mapping in (t for t in types if get_origin(t) in (dict, Mapping)):
        names, values = get_args(mapping)
        table = {_respell(k, names, key): _respell(v, values, (*key, k)) for k, v in value.items()}
        if len(table) < len(value):
            raise InputError(f"{_name(key)} has a name twice, in different spellings. Keep one.")
        return table
    models = [t for t in types if isinstance(t, type) and issubclass(t, BaseModel)]
    return _respell_fields(value, models, key) if models else value


def _respell_fields(given: dict[str, Any], models: list[type[BaseModel]], key: _Key) -> dict[str, Any]:
    fields: dict[str, list[Any]] = {}
    for model in models:
        for name, field in model.model_fields.items():
            fields.setdefault(field.alias or name, []).extend(_alternatives(field.annotation))
    spellings = {fold(name): name for name in fields}
    table = {}
    for typed, value in given.items():
        name = spellings.get(fold(typed), typed)
        if name not in fields and not any(model.model_config.get("extra") == "allow" for model in models):
            raise InputError(f"unknown setting {_name((*key, typed))!r}. {suggest(typed, fields)}")
        if name in table:
            raise InputError(f"{_name((*key, name))} is set twice, in different spellings. Keep one.")
        table[name] = _respell(value, fields.get(name, []), (*key, name))
    return table
