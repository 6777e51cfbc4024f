import json

import pandas as pd
import pytest
from killing import approve, outputs

from llmabm.cli.main import main

OWN = """
import os, llmabm

class Counter(llmabm.Model):
    has_rules = True

    def step(self):
        if self.time == float(os.environ.get("BREAK_AT", 0)):
            raise llmabm.LLMError("The server is down.")

    def summarise_day(self):
        return {"word": os.environ.get("WORD", "same")}
"""


def status(*arguments):
    with pytest.raises(SystemExit) as ended:
        main(list(map(str, arguments)))
    return ended.value.code


def test_a_failed_run_says_how_to_go_on_and_that_works(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "own.py").write_text(OWN)
    monkeypatch.setenv("BREAK_AT", "3")
    assert status("run", "own.py:Counter", "--llm", "rules", "--days", 4, "--out", "run") == 2
    said = capsys.readouterr().err
    assert "server is down" in said and said.endswith("llmabm resume run --scenario own.py:Counter\n")
    monkeypatch.delenv("BREAK_AT")
    assert status("replay", "run") == 0
    monkeypatch.setenv("LLMABM_HOME", str(tmp_path / "another-computer"))
    assert status("resume", "run") == 2 and "--scenario" in capsys.readouterr().err
    own = ["--scenario", "own.py:Counter"]
    assert status("replay", "run", *own) == 0 and "planned for 4 days" in capsys.readouterr().out
    assert status("resume", "run", *own) == 0 and len(pd.read_csv("run/daily.csv")) == 4
    assert status("resume", "run") == 0 and "has finished" in capsys.readouterr().out
    assert status("resume", "run", *own, "--days", 6) == 0 and len(pd.read_csv("run/daily.csv")) == 6
    assert status("replay", "run", *own, "--out", "again") == 0
    assert outputs(tmp_path / "again") == outputs(tmp_path / "run")
    monkeypatch.setenv("WORD", "other")
    assert status("replay", "run", *own) == 2
    assert "diverges at step 0, on day 0. The day's word was 'same'" in capsys.readouterr().err


@pytest.mark.usefixtures("undrawn")
def test_the_options_of_the_extension_loop_reach_the_run(tmp_path, capsys):
    approve(tmp_path / "first")
    options = ["--llm", "rules", "--agents", 5, "--days", 1, "--out", tmp_path / "run", "--review", "auto"]
    assert status("run", "lockdown", *options, "--extensions", tmp_path / "nowhere") == 2
    assert "no extensions folder" in capsys.readouterr().err and not (tmp_path / "run").exists()
    options += ["--extensions", tmp_path / "first" / "extensions", "--set", "author_llm=big/model"]
    assert status("run", "lockdown", *options) == 0
    record = json.loads((tmp_path / "run" / "run.json").read_text())
    assert (record["review"], record["author_llm"], record["status"]) == ("auto", "big/model", "finished")
    assert [(each["name"], each["step"]) for each in record["extensions"]] == [("kites", 0)]


@pytest.mark.parametrize("command", ["resume", "replay"])
def test_what_is_no_run_is_refused_and_left_alone(command, tmp_path, capsys):
    assert status(command, tmp_path / "gone") == 2 and "no run folder" in capsys.readouterr().err
    assert status(command, tmp_path) == 2 and "is not a run folder" in capsys.readouterr().err
    assert not list(tmp_path.iterdir())
