"""`llmabm doctor`: what this machine has, which model suits it, and how long the default run will take."""

import os
import platform
import re
import shutil
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Annotated

import typer

from .printing import say

_GB = 1e9
# By their size on disk, the best first. A model needs as much memory, and _BESIDE more for a run.
_MODELS = {"HuggingFaceTB/SmolLM2-1.7B-Instruct": 3.4 * _GB, "HuggingFaceTB/SmolLM2-360M-Instruct": 0.7 * _GB}
_BESIDE = 1.0 * _GB
_EMBEDDER = 0.09 * _GB
_BYTES_A_SECOND = 100e6 / 8
# What `make run` decodes with an empty cache: the job default-burglary in benchmarks/jobs.toml.
_RUN_TOKENS, _AUTHOR_TOKENS = 5500, 2600


def doctor(
    llm: Annotated[
        str | None, typer.Option(metavar="M", help="Time this model instead. It is fetched if need be.")
    ] = None,
) -> None:
    """Say what this machine has, which model suits it, and how long the default run will take."""
    import psutil

    from ..io.files import cache_home
    from ..llm.llama import build_features
    from ..llm.local import usable_cores

    home, memory = cache_home().absolute(), psutil.virtual_memory()
    free = shutil.disk_usage(next(each for each in (home, *home.parents) if each.exists())).free
    has_gpu, features = build_features()
    say(
        f"Processor: {_processor()}, with {usable_cores()} of {os.cpu_count()} cores usable",
        f"Memory: {memory.available / _GB:.1f} GB free, of {memory.total / _GB:.1f} GB",
        f"Disk: {free / _GB:.1f} GB free for {home}",
        f"llama.cpp: built {'for a GPU' if has_gpu else 'for the CPU alone'}, with {', '.join(features)}",
        _suited(min(memory.total, _container_memory()), free),
    )
    for line in _default_run(llm):
        say(line)


def _processor() -> str:
    with suppress(OSError):
        if found := re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text()):
            return found[1]
    return platform.processor() or platform.machine()


def _container_memory() -> float:
    with suppress(OSError, ValueError):  # there is no such file, or it says "max"
        return float(Path("/sys/fs/cgroup/memory.max").read_text())
    return float("inf")


def _suited(memory: float, disk: float) -> str:
    """Name the best model that fits. Converting needs room for the download and the result together."""
    from ..llm.scheduler import DEFAULT_MODEL
    from ..llm.weights.store import is_fetched

    lacks = ""
    for name, size in _MODELS.items():
        if size + _BESIDE > memory:
            lacks = lacks or f"{(size + _BESIDE) / _GB:.1f} GB of memory"
        elif 2 * size > disk and not is_fetched(name):
            lacks = lacks or f"{2 * size / _GB:.1f} GB of disk"
        elif name == DEFAULT_MODEL:
            return f"Model: the default, {name}, suits this machine."
        else:
            return (
                f"Model: the default needs {lacks}. --llm {name} fits, and will do for trying things out, "
                "but its agents are not sensible. For a study, use a server."
            )
    return f"Model: none fits, and the default needs {lacks}. Use a server, or --llm rules."


def _default_run(llm: str | None) -> Iterator[str]:
    from ..extend.draft.author import AUTHOR_BYTES, DEFAULT_AUTHOR
    from ..llm.embedder import DEFAULT_EMBEDDER, FILES
    from ..llm.scheduler import DEFAULT_MODEL
    from ..llm.speed import DEFAULT_SHAPE, expected_rate, measured_rate
    from ..llm.weights import find_weights
    from ..llm.weights.names import HubName
    from ..llm.weights.store import fetched_files, is_fetched

    name, downloads = llm or DEFAULT_MODEL, {}
    if llm or is_fetched(name):
        rate = measured_rate(find_weights(name).path)
        yield f"Speed: {name} reads {rate:.0f} tokens a second."
    else:
        rate, downloads = expected_rate(DEFAULT_SHAPE), {name: _MODELS[name]}
        yield (
            f"Speed: {name} should read {rate:.0f} tokens a second, as estimated by timing one layer of a "
            "model of that size."
        )
    # The default model has a larger author, whose tokens take longer in proportion.
    slower = AUTHOR_BYTES / _MODELS[name] if name == DEFAULT_MODEL else 1
    if name == DEFAULT_MODEL and not is_fetched(DEFAULT_AUTHOR):
        downloads[DEFAULT_AUTHOR] = AUTHOR_BYTES
    if not fetched_files(HubName(DEFAULT_EMBEDDER), FILES):
        downloads[DEFAULT_EMBEDDER] = _EMBEDDER
    if downloads:
        listed = " and ".join(f"{each} ({size / _GB:.1f} GB)" for each, size in downloads.items())
        yield f"Downloads: {listed}, in {_time(sum(downloads.values()) / _BYTES_A_SECOND)} at 100 Mbit/s."
    seconds = (_RUN_TOKENS + slower * _AUTHOR_TOKENS) / rate
    yield (
        f"The default run: with an empty cache it reads about {_RUN_TOKENS + _AUTHOR_TOKENS:,} tokens, in "
        f"{_time(seconds)}. Later runs find their answers in the cache."
    )


def _time(seconds: float) -> str:
    from ..io.progress import time_left

    return time_left(seconds).removesuffix(" left")
