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
_, ICE, FLOOD, MESA = re.split(r"^## .*$", PAGE, flags=re.MULTILINE)
LLM = "HuggingFaceTB/SmolLM2-135M-Instruct"
SMALLER = {"--agents 2000": "--agents 300", "--seeds 5": "--seeds 2"}


def blocks(text, language):
    return re.findall(rf"^```{language}\n(.*?)^```$", text, re.MULTILINE | re.DOTALL)


def follow(text):
    """Run the commands of a part of the page in this process, on the small model and a smaller town."""
    commands = "".join(blocks(text, "sh")).replace("\\\n", "")
    for printed, smaller in SMALLER.items():
        commands = commands.replace(printed, smaller)
    for line in commands.splitlines():
        match shlex.split(line):
            case ["llmabm", *arguments]:
                if arguments[0] in ("run", "sweep") and "--llm" not in arguments:
                    arguments += ["--llm", LLM]
                with pytest.raises(SystemExit) as ended:
                    main(arguments)
                assert ended.value.code == 0, line
            case ["python", script]:
                runpy.run_path(script)
            case _:
                pytest.fail(f"The page has a command that is not tried: {line}")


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

    assert ["\n".join(blocks(PAGE, "toml"))] == read("ice.toml")
    assert blocks(PAGE, "python") == read("plot.py", "flood.py", "why.py", "segregation.py")
    assert blocks(PAGE, "jinja") == read("prompts/flood.jinja")


def test_the_ice_model_goes_from_a_feature_file_to_a_figure(runs, monkeypatch):
    # The app's command is read, but its page is not served: that is slow, and tests/viz does it.
    served = []
    monkeypatch.setattr("llmabm.cli.app.app_for", lambda scenario, **_: scenario)
    monkeypatch.setattr("llmabm.cli.app._serve", lambda page, *_: served.append(page))
    monkeypatch.setenv("MPLBACKEND", "agg")
    follow(ICE)

    hurt = pd.read_csv(runs / "rules" / "daily.csv")["people_hurt"]
    assert 0 == hurt[0] < hurt[1] < hurt[3] == hurt[4]
    report = (runs / "ice" / "report.html").read_text(encoding="utf-8")
    quoted = re.findall(r'section called "(.+?)"', ICE) + re.findall(r"^\| (.+\?) \|", ICE, re.MULTILINE)
    assert len(quoted) == 6 and all(words in report for words in quoted)
    assert served == ["lockdown"]

    asked = pd.read_parquet(runs / "ice" / "answers.parquet")["user"]
    assert asked.str.contains("severe ice storm").any() and asked.str.contains("You are injured").any()
    assert pd.read_csv(runs / "sweep" / "results.csv")["parameters.warning"].unique().tolist() == [0, 1]
    assert Path("hurt.png").is_file()


def test_the_households_ask_the_four_questions_that_the_page_shows(runs, capsys):
    follow(FLOOD)

    quoted, shown = (
        re.findall(r"\d+%  (.+\?)", text) for text in (blocks(FLOOD, "text")[0], capsys.readouterr().out)
    )
    assert len(quoted) == 4 and shown == quoted
    stats = json.loads((runs / "flood" / "run.json").read_text())["stats"]
    assert stats["distinct_questions"] == 4
    left = pd.read_csv(runs / "flood" / "daily.csv")["left_harbour"]
    assert left[3] > left[1]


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
