"""The tutorial's code is that of its files, and its commands work outside the checkout."""

import json
import re
import runpy
import shlex
import shutil
from pathlib import Path

import pandas as pd
import pytest

from llmabm.cli.main import main
from llmabm.io.files import cache_home

FILES = Path(__file__).parents[1] / "docs" / "tutorial"
PAGE = (FILES.parent / "guide/build-a-model.md").read_text(encoding="utf-8")
FLOOD, MESA = PAGE.split("## A Mesa model that you already have")
LLM = re.search(r"^LLM=(\S+)$", PAGE, re.MULTILINE)[1]


def blocks(text, language):
    return re.findall(rf"^```{language}\n(.*?)^```$", text, re.MULTILINE | re.DOTALL)


def follow(text):
    """Run the commands of a part of the page, in this process."""
    for line in "".join(blocks(text, "sh")).replace("\\\n", "").replace("$LLM", LLM).splitlines():
        match shlex.split(line):
            case ["llmabm", *arguments]:
                with pytest.raises(SystemExit) as ended:
                    main(arguments)
                assert ended.value.code == 0, line
            case ["python", script]:
                runpy.run_path(script)
            case _:
                assert line == f"LLM={LLM}"


@pytest.fixture
def runs(small_model, tmp_path, monkeypatch):
    """Work in a copy of the files, with the downloaded models but no cached answers."""
    home = tmp_path / "home"
    home.mkdir()
    for kept in ("models", "hashes"):
        (cache_home() / kept).mkdir(exist_ok=True)
        (home / kept).symlink_to(cache_home() / kept)
    monkeypatch.setenv("LLMABM_HOME", str(home))
    monkeypatch.chdir(shutil.copytree(FILES, tmp_path / "study", ignore=shutil.ignore_patterns("runs")))
    return Path("runs")


def test_the_page_shows_every_file_whole():
    def read(*names):
        return [(FILES / name).read_text(encoding="utf-8") for name in names]

    assert "\n\n".join(blocks(PAGE, "python")) == "\n\n".join(read("flood.py", "why.py", "segregation.py"))
    assert blocks(PAGE, "jinja") == read("prompts/flood.jinja", "reworded/flood.jinja")


def test_the_flood_model_goes_from_a_first_run_to_a_tested_claim(runs, monkeypatch, capsys):
    # The app's command is read, but its page is not served: that is slow, and tests/viz does it.
    served = []
    monkeypatch.setattr("llmabm.cli.app.app_for", lambda scenario, **options: (scenario, options))
    monkeypatch.setattr("llmabm.cli.app._serve", lambda page, *_: served.append(page))
    follow(FLOOD)
    printed = capsys.readouterr().out

    rules = pd.read_csv(runs / "rules" / "daily.csv")
    assert rules["left_harbour"].gt(0).tolist() == [False, False, True, True]
    assert not rules["left_inland"].any()

    stats = json.loads((runs / "flood" / "run.json").read_text())["stats"]
    assert stats["distinct_questions"] == 4
    assert 0 < stats["tokens_decoded"] - stats["request_tokens"] < 1500
    events = pd.read_parquet(runs / "flood" / "events.parquet")
    last = pd.read_csv(runs / "flood" / "daily.csv").iloc[-1]
    assert events["action"].eq("leave").sum() == last["left_harbour"] + last["left_inland"] > 0

    quoted, shown = (
        {situation: int(chance) for chance, situation in re.findall(r"(\d+)%  (.+\?)", text)}
        for text in (blocks(FLOOD, "text")[0], printed)
    )
    assert len(quoted) == 4
    assert shown == pytest.approx(quoted, abs=1)  # another processor may round the other way
    assert served == [("flood.py:Flood", {"llm": LLM})]

    asked = pd.read_parquet(runs / "boats" / "answers.parquet").query("template == 'flood'")
    assert asked["user"].str.contains("You have a boat.", regex=False).any()

    differences = pd.read_csv(runs / "sweep" / "differences.csv", index_col="measure")
    assert differences.loc["left_harbour", "difference"] > 0
    cells = pd.read_csv(runs / "claim" / "cells.csv", index_col="variant")
    assert cells["effect"].gt(0).to_dict() == {"baseline": True, "reworded": True}
    assert cells.loc["reworded", "control"] > 10 * cells.loc["baseline", "control"]


def test_one_of_mesas_examples_runs_replays_and_sweeps(runs):
    follow(MESA)

    daily = pd.read_csv(runs / "grid" / "daily.csv")
    events = pd.read_parquet(runs / "grid" / "events.parquet")
    assert len(events) == daily["population"].sum()
    assert set(events["action"]) == {"stay", "move"}
    assert daily["happy"].nunique() > 1  # Mesa's own step moved those who chose to

    results = pd.read_csv(runs / "density" / "results.csv")
    same = results.query("density == 0.8 and seed == 1")
    assert same["happy"].tolist() == daily["happy"].tolist()
    population = results.groupby("density")["population"].mean()
    assert population[0.5] < population[0.8]
