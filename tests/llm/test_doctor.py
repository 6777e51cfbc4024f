"""`llmabm doctor`, on machines with and without the default model."""

import re

import psutil
import pytest

from llmabm.cli import doctor
from llmabm.cli.main import main
from llmabm.llm import speed

GB = 1e9


@pytest.fixture
def examine(capsys, monkeypatch):
    monkeypatch.setattr(speed, "_LEAST_SECONDS", 0.01)

    def run(*options):
        with pytest.raises(SystemExit) as ended:
            main(["doctor", *map(str, options)])
        return ended.value.code, "".join(capsys.readouterr())

    return run


def test_a_new_machine_is_told_the_downloads_and_the_time_and_fetches_nothing(examine, home):
    status, said = examine()
    assert status == 0 and not home.exists()
    assert f"of {psutil.virtual_memory().total / GB:.1f} GB" in said
    assert re.search(r"should read [1-9]\d* tokens a second", said)
    assert re.search(
        r"Downloads: \S+1.7B-Instruct \(3.4 GB\) and \S+3B \(6.2 GB\) and \S+ \(0.1 GB\), in about 13 min",
        said,
    )
    assert re.search(r"The default run: .* in about \d", said)


def test_a_named_model_is_timed_itself(examine, small_model):
    status, said = examine("--llm", small_model)
    assert status == 0 and re.search(r"model.gguf reads [1-9]\d* tokens a second", said)
    assert "3.4 GB" not in said.partition("Speed")[2]


def test_a_wrong_model_is_an_error(examine):
    status, said = examine("--llm", "missing.gguf")
    assert status == 2 and "was not found" in said


@pytest.mark.parametrize(
    ("memory", "disk", "advice"),
    [
        (8, 20, "the default, .* suits"),
        (4, 20, "needs 4.4 GB of memory. --llm .*360M"),
        (8, 5, "needs 6.8 GB of disk. --llm .*360M"),
        (1, 20, "none fits"),
    ],
)
def test_the_model_suits_the_memory_and_the_disk(home, memory, disk, advice):
    assert re.search(advice, doctor._suited(memory * GB, disk * GB))
