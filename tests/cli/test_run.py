import json
import os
import subprocess
import sys
import zipfile
from pathlib import Path

import pandas as pd
import pytest

from llmabm.cli.main import main

pytestmark = pytest.mark.usefixtures("drawn_once")

ROOT = Path(__file__).parents[2]
OWN = """
import llmabm, mesa

class Voter(llmabm.Agent):
    async def act(self):
        self.vote = await self.choose(f"Do you support {self.model.topic}?", ["agree", "refuse"])

class Poll(llmabm.Model):
    def __init__(self, n=3, topic="1.0", share=0.5, llm=None, rng=None):
        super().__init__(llm=llm, rng=rng)
        self.topic, self.share = topic, share
        self.datacollector = mesa.DataCollector({"twice": lambda m: 2 * m.share, "topic": "topic"})
        Voter.create_agents(self, n)

    def step(self):
        self.step_together(self.agents)
        self.datacollector.collect(self)
"""


def status(*arguments):
    with pytest.raises(SystemExit) as ended:
        main(["run", *map(str, arguments)])
    return ended.value.code


def test_settings_take_the_types_that_the_scenario_declares(tmp_path):
    settings = [
        "lockdown_day=none",
        "decision_hours=8,17",
        "offsets.park=0.5",
        "start=2021-01-02",
        "temperature=2",
    ]
    options = ["--llm", "rules", "--town", "helsinki", "--agents", 9, "--days", 1, "--out", tmp_path]
    assert status("lockdown", *options, *(f"--set={setting}" for setting in settings)) == 0
    found = json.loads((tmp_path / "run.json").read_text())["parameters"]
    assert (found["lockdown_day"], found["decision_hours"], found["offsets"]) == (
        None,
        [8, 17],
        {"park": 0.5},
    )
    assert pd.read_csv(tmp_path / "daily.csv")["date"].tolist() == ["2021-01-02"]


def test_a_users_own_model_runs(tmp_path, small_model):
    (tmp_path / "poll.py").write_text(OWN)
    options = ["--llm", small_model, "--cache", tmp_path / "cache", "--out", tmp_path / "run", "--days", 2]
    assert (
        status(f"{tmp_path}/poll.py:Poll", *options, "--agents", 5, "--set", "share=2", "--set", "topic==tax")
        == 0
    )
    daily = pd.read_csv(tmp_path / "run" / "daily.csv")
    assert daily.to_numpy().tolist() == [[0, 4, "'=tax"], [1, 4, "'=tax"]]
    assert len(pd.read_parquet(tmp_path / "run" / "events.parquet")) == 10


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("lockdwn", "Did you mean 'lockdown'"),
        ("nothing.py:Model", "does not exist"),
        ("lockdown --set lockdwn_day=3", "Did you mean 'lockdown_day'"),
        ("lockdown --set lockdown_day=soon", "cannot be 'soon'"),
        ("lockdown --set lockdown_day", "KEY=VALUE"),
        ("lockdown --set seed=2", "not a scenario parameter"),
        ("lockdown --set agents=2 --agents 3", "given both"),
        ("lockdown --town kotak", "kotka"),
        ("lockdown --llm gone.gguf --agents 3", "was not found"),
        ("lockdown --cache notes.txt --agents 3", "damaged"),
    ],
)
def test_a_mistake_exits_with_2_and_writes_nothing(arguments, message, tmp_path, monkeypatch, capsys, home):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "notes.txt").write_text("my notes " * 99)
    assert status(*arguments.split()) == 2
    assert message in capsys.readouterr().err
    assert not (tmp_path / "runs").exists()


def test_help_imports_nothing_heavy():
    code = "import sys, llmabm.cli.main; print({'mesa', 'numpy', 'pandas', 'llama_cpp'} & sys.modules.keys())"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"


def test_the_wheel_and_the_script_run_outside_the_checkout(tmp_path):
    build = [sys.executable, "-m", "hatchling", "build", "--target", "wheel", "--directory", tmp_path]
    subprocess.run(build, cwd=ROOT, check=True, capture_output=True)
    with zipfile.ZipFile(next(tmp_path.glob("*.whl"))) as wheel:
        assert {name.split("/")[0].split("-")[0] for name in wheel.namelist()} == {"llmabm"}
        wheel.extractall(tmp_path / "site")
    options = ["--llm", "rules", "--agents", "10", "--days", "1", "--out"]
    code = "import sys, llmabm.cli.main as m; assert 'site' in m.__file__.split('/'); m.main(sys.argv[1:])"
    installed = os.environ | {"PYTHONPATH": str(tmp_path / "site")}
    subprocess.run(
        [sys.executable, "-c", code, "run", "lockdown", *options, "a"],
        cwd=tmp_path,
        env=installed,
        check=True,
    )
    subprocess.run([sys.executable, ROOT / "models/lockdown/run.py", *options, "b"], cwd=tmp_path, check=True)
    assert (tmp_path / "a/events.parquet").read_bytes() == (tmp_path / "b/events.parquet").read_bytes()
