"""Helpers for the studies that run a scenario or a game many times."""

import os
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from pydantic import BaseModel

from ..errors import InputError
from ..io.folder import PathLike
from ..io.settings import read_settings
from ..llm.scheduler import DEFAULT_MODEL, LLM
from ..modelling.host import host_of
from ..modelling.model import LLMSource, Model, parameters_of
from ..runs.building import open_llm


@contextmanager
def open_llms(
    llms: Sequence[LLMSource], cache: PathLike | None
) -> Iterator[tuple[list[LLM | str], LLM | None]]:
    """Yield the models as a sweep takes them, and the first language model among them, ready to ask."""
    sources = [each if isinstance(each, LLM) else os.fspath(each or DEFAULT_MODEL) for each in llms]
    first = next((source for source in sources if source != "rules"), "rules")
    llm = open_llm(first, cache)
    try:
        yield sources, llm
    finally:
        if llm and llm is not first:
            llm.close()


def require_parameter(model_class: type[Model], name: str) -> None:
    """Refuse a scenario whose constructor keeps one of `llmabm.Model`'s parameters from it."""
    if name not in parameters_of(model_class):
        raise InputError(
            f"{model_class.__name__} does not take {name}. Add **kwargs to its constructor, "
            "and pass them on to llmabm.Model."
        )


def count_hint(model: Model) -> str:
    """Say, after a measure was not found on a town's first day, how to make a rare count known."""
    return (
        " To measure something rare, add 0 to its count in `today` on every day, so that it always has a "
        "column."
    ) * host_of(model).has_town


class _Anything(BaseModel, extra="allow"):
    pass


def read_toml(path: Path) -> dict[str, Any]:
    """Read a TOML file whose content is for a scenario to check."""
    return read_settings(path, _Anything).model_dump()


def as_list(given: Any) -> list[Any]:
    """Take one value where a list of them is expected."""
    return [] if given is None else list(given) if isinstance(given, list | tuple) else [given]


def short_names(models: Iterable[str]) -> dict[str, str]:
    """Return the end of each model's name or path, which fits in a table, unless two would end alike."""
    ends = {name: name if "://" in name else name.rstrip("/").rpartition("/")[2] for name in models}
    return ends if len(set(ends.values())) == len(ends) else {name: name for name in ends}
