import os
from pathlib import Path

import pytest
from hypothesis import settings

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=50, database=None)
settings.load_profile("seeded")

MOST_WORKERS = 4


@pytest.hookimpl(optionalhook=True)
def pytest_xdist_auto_num_workers(config):
    """Work in parallel only where each worker can be held to cores of its own."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else 1
    return min(cores, MOST_WORKERS) if cores > 1 else 0


def pytest_configure(config):
    # llama.cpp starts a thread for each usable core, and threads that share a core are very slow.
    if (worker := getattr(config, "workerinput", None)) and hasattr(os, "sched_setaffinity"):
        cores = sorted(os.sched_getaffinity(0))
        shares = min(worker["workercount"], len(cores))
        os.sched_setaffinity(0, cores[int(worker["workerid"].removeprefix("gw")) % shares :: shares])


@pytest.fixture(scope="session")
def shared_data():
    """Real data that the project may not hold. Tests that need it skip without it."""
    folder = Path(__file__).parents[2] / "shared" / "data"
    if not folder.is_dir():
        pytest.skip("needs the real data in ../shared/data")
    return folder


@pytest.fixture(scope="session")
def small_model():
    """The real 135M model, as a GGUF path. It is downloaded and converted once."""
    from llmabm.llm.weights import find_weights

    return find_weights("HuggingFaceTB/SmolLM2-135M-Instruct").path


@pytest.fixture(scope="session")
def llm(small_model):
    from llmabm import LLM

    with LLM(small_model, cache=False) as shared:
        yield shared


@pytest.fixture
def home(tmp_path, monkeypatch):
    """An empty LLMABM_HOME."""
    monkeypatch.setenv("LLMABM_HOME", str(tmp_path / "home"))
    return tmp_path / "home"
