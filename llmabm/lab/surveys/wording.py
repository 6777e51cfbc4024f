"""Put a persona's and a scenario's values into the {placeholders} of a survey's words."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import pandas as pd

from ...errors import InputError, suggest
from ...io.text import fold
from ...llm.questions import Prompt
from ...llm.templates import Templates

# Not str.format, which would let a survey file reach into Python objects.
_PLACEHOLDER = re.compile(r"\{\{|\}\}|\{([^{}]+)\}( ?)")


def as_text(value: Any) -> str:
    """Write a value as a person would: nothing for a missing one, and 34 for 34.0."""
    if pd.api.types.is_scalar(value) and pd.isna(value):
        return ""
    return str(int(value)) if isinstance(value, float) and value.is_integer() else str(value).strip()


def placeholders(text: str) -> list[str]:
    """Return the names between braces, folded."""
    return [fold(found[1]) for found in _PLACEHOLDER.finditer(text) if found[1]]


def without_placeholders(text: str) -> str:
    """Return a question's own words, as a cue for memories."""
    return _PLACEHOLDER.sub(lambda found: f"{found[1]}{found[2]}" if found[1] else "", text).strip() or text


def fill(text: str, values: Mapping[str, Any]) -> str:
    """Replace each placeholder, once: braces inside a value stay as they are."""
    if "{" not in text and "}" not in text:
        return text
    by_name = {fold(name): value for name, value in values.items()}

    def replacement(found: re.Match[str]) -> str:
        if found[1] is None:
            return found[0][0]
        if fold(found[1]) not in by_name:
            raise InputError(
                f"{text!r:.80} has the placeholder {{{found[1]}}}, which is not a column of the personas or "
                f"scenarios. {suggest(found[1], values)} For a real brace, write two."
            )
        words = as_text(by_name[fold(found[1])])
        return words + found[2] if words else ""

    return _PLACEHOLDER.sub(replacement, text).strip()


@dataclass(frozen=True)
class Wording:
    """The words for one persona in one scenario. `values` includes `context` and `persona`.

    `used` collects the names of the placeholders that have been filled.
    """

    templates: Templates
    values: Mapping[str, Any]
    used: set[str] = field(default_factory=set)

    def fill(self, text: str) -> str:
        """Fill in the placeholders of a question's text or option."""
        self.used.update(placeholders(text))
        return fill(text, self.values)

    def prompt(self, template: str, text: str, begin: str | None, **facts: Any) -> Prompt:
        """Put the context and the persona before a question, unless it has a place for them."""
        placed = placeholders(f"{text} {begin or ''}")
        first = {name: "" if name in placed else self.values[name] for name in ("context", "persona")}
        prompt = self.templates.render(f"survey/{template}", first | {"question": self.fill(text)} | facts)
        if begin is None:
            return prompt
        return Prompt(prompt.user, prompt.system, self.fill(begin), template=prompt.template)
