"""Pydantic models as JSON schemas that a grammar can enforce."""

import json
from functools import lru_cache
from typing import Any

from pydantic import BaseModel

from ..errors import InputError

# Left unbounded, a small model often writes on until the token limit, and the JSON never closes.
_LONGEST_TEXT = 120
_LONGEST_LIST = 8
_WIDEST_RANGE = 300


@lru_cache(maxsize=256)
def json_schema(schema: type[BaseModel]) -> str:
    """Return the schema as text, with bounds wherever the model gives none."""
    if not (isinstance(schema, type) and issubclass(schema, BaseModel)):
        raise InputError(f"The schema must be a pydantic model class, not {schema!r}.")
    return json.dumps(_bounded(schema.model_json_schema()))


def describe_fields(schema: type[BaseModel]) -> str:
    """List the fields for a prompt: a grammar limits what is written, but the model cannot see it."""
    fields = schema.model_fields.items()
    return ", ".join(f"{name} ({field.description})" if field.description else name for name, field in fields)


def _bounded(node: Any) -> Any:
    if isinstance(node, list):
        return [_bounded(item) for item in node]
    if not isinstance(node, dict):
        return node
    node = {key: _bounded(value) for key, value in node.items()}
    if node.keys() & {"enum", "const", "pattern", "format"}:
        return node
    match node.get("type"):
        case "string":
            node.setdefault("maxLength", node.get("minLength", 0) + _LONGEST_TEXT)
            if node["maxLength"] > 2 * _LONGEST_TEXT:  # the grammar nests a level for each character
                del node["maxLength"]
        case "array":
            node.setdefault("maxItems", node.get("minItems", 0) + _LONGEST_LIST)
        case "integer":
            # The grammar builder ignores numeric bounds, but follows a list of values.
            low = node.get("minimum", node.get("exclusiveMinimum", -1e18) + 1)
            high = node.get("maximum", node.get("exclusiveMaximum", 1e18) - 1)
            if 0 <= high - low <= _WIDEST_RANGE:
                node["enum"] = list(range(int(low), int(high) + 1))
    return node
