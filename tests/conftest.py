import gc
import os
from pathlib import Path

import pytest
from hypothesis import settings

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=50, database=None)
settings.load_profile("seeded")

MOST_WORKERS = 4
#: The files that take longest, slowest first. One that started last would leave the other workers idle.
SLOWEST = (
    "viz/test_browser.py",
    "viz/test_page_town.py",
    "viz/test_page_controls.py",
    "llm/server/test_real_servers.py",
    "runs/test_killing.py",
    "runs/sweeps/test_sweep.py",
    "engine/test_world.py",
    "formats/test_opening.py",
    "runs/test_runner.py",
    "models/test_burglary.py",
    "extend/test_loop.py",
    "test_tutorial.py",
    "lab/test_shocks.py",
    "llm/test_scores.py",
    "lab/games/test_validation.py",
    "viz/test_live.py",
    "results/test_outputs.py",
    "runs/test_resuming.py",
    "runs/sweeps/test_cluster.py",
    "cli/test_run.py",
    "lab/surveys/test_survey.py",
)


@pytest.hookimpl(optionalhook=True)
def pytest_xdist_auto_num_workers(config):
    """Work in parallel only where workers can be held to cores. Two share a core, since tests often wait."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else 1
    return min(2 * cores, MOST_WORKERS) if cores > 1 else 0


def pytest_configure(config):
    # With the default threshold, Python searches its libraries for garbage again and again.
    gc.set_threshold(50_000)
    config.option.loadscopereorder = False  # or xdist starts with the files that have most tests
    # llama.cpp starts a thread for each usable core, and threads that share a core are very slow.
    if (worker := getattr(config, "workerinput", None)) and hasattr(os, "sched_setaffinity"):
        cores = sorted(os.sched_getaffinity(0))
        shares = min(worker["workercount"], len(cores))
        os.sched_setaffinity(0, cores[int(worker["workerid"].removeprefix("gw")) % shares :: shares])


@pytest.hookimpl(trylast=True)
def pytest_collection_modifyitems(config, items):
    if hasattr(config, "workerinput"):
        rank = {Path(__file__).parent / name: place for place, name in enumerate(SLOWEST)}
        items.sort(key=lambda item: rank.get(item.path, len(rank)))


def pytest_collection_finish():
    gc.collect()
    gc.freeze()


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


@pytest.fixture(scope="session")
def _embedder_files():
    from llmabm.llm import embedder

    return embedder.find_files(embedder.DEFAULT_EMBEDDER, embedder.FILES)


@pytest.fixture
def fetched_embedder(_embedder_files, monkeypatch):
    """Spare a test with its own LLMABM_HOME another download of the default embedder."""
    monkeypatch.setattr("llmabm.llm.embedder.find_files", lambda name, files: _embedder_files)


@pytest.fixture
def undrawn(monkeypatch):
    """Build a report's figures but do not draw them, which takes seconds for a sweep of a town."""
    monkeypatch.setattr("llmabm.report.page._png", lambda figure: "")


@pytest.fixture(scope="session")
def _drawings():
    return {}


@pytest.fixture(scope="module")
def drawn_once(_drawings):
    """Draw each kind of figure once, for files that write many reports and read only their words."""
    from llmabm.report import page

    draw = page._png

    def png(figure):
        kind = tuple(
            (ax.get_title(), ax.get_xlabel(), ax.get_ylabel(), frozenset(map(type, ax.get_children())))
            for ax in figure.axes
        )
        if kind not in _drawings:
            _drawings[kind] = draw(figure)
        return _drawings[kind]

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(page, "_png", png)
        yield
