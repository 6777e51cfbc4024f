import signal
import subprocess
import sys

import pandas as pd
import pytest

from llmabm.cli.main import main

OWN = """
import os, time
import llmabm

class Walk(llmabm.Model):
    has_rules, default_days = True, 2

    def __init__(self, size: float = 1, **kwargs):
        super().__init__(**kwargs)
        self.size = size

    def summarise_day(self):
        if str(self.seed) == os.environ.get("WALK_WAITS_AT"):
            print("waiting", flush=True)
            time.sleep(600)
        return {"far": self.draw("far") / self.size}
"""


@pytest.fixture
def walk(tmp_path):
    (tmp_path / "walk.py").write_text(OWN)
    return ["sweep", f"{tmp_path / 'walk.py'}:Walk", "--llm", "rules", "--out", str(tmp_path / "sweep")]


def status(*arguments):
    with pytest.raises(SystemExit) as ended:
        main(arguments)
    return ended.value.code


@pytest.mark.parametrize(("stop", "code"), [(signal.SIGKILL, -signal.SIGKILL), (signal.SIGTERM, 130)])
@pytest.mark.usefixtures("undrawn")
def test_a_stopped_sweep_goes_on_where_it_was(walk, tmp_path, monkeypatch, capsys, stop, code):
    arguments = [*walk, "--vary", "size=1,2", "--seeds", "3"]
    monkeypatch.setenv("WALK_WAITS_AT", "3")
    with subprocess.Popen([sys.executable, "-m", "llmabm", *arguments], stdout=subprocess.PIPE) as process:
        assert process.stdout.readline() == b"waiting\n"
        process.send_signal(stop)
    assert process.returncode == code
    assert stop == signal.SIGKILL or len(pd.read_csv(tmp_path / "sweep/results.csv")) == 4 * 2
    monkeypatch.delenv("WALK_WAITS_AT")
    assert (
        status(*arguments) == 0
        and "6 of 6 runs finished, 4 of them in an earlier attempt" in capsys.readouterr().out
    )
    assert pd.read_csv(tmp_path / "sweep/results.csv")["seed"].tolist() == [1, 1, 2, 2, 3, 3] * 2


def test_a_failed_run_gives_status_1(walk, tmp_path, capsys):
    assert status(*walk, "--vary", "size=0,1", "--seeds", "2", "--seed", "7") == 1
    assert "2 failed" in capsys.readouterr().err
    assert set(pd.read_csv(tmp_path / "sweep/results.csv")["seed"]) == {7, 8}


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--vary", "size"], "--vary takes KEY=A,B"),
        (["--vary", "size=1", "--vary", "size=2"], "varied twice"),
        (["--vary", "llm=a,b"], "both varied and fixed"),
        (["--set", "seeds=2"], "not a scenario parameter"),
        (["--review", "auto"], "--extensions"),
        (["--design", "sobel"], "Did you mean 'sobol'"),
        (["--cluster", ""], "Could not reach a Dask scheduler"),
    ],
)
def test_a_mistake_gives_status_2(walk, capsys, arguments, message):
    assert status(*walk, *arguments) == 2 and message in capsys.readouterr().err
