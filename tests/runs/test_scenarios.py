import sys

import pytest

import llmabm
from llmabm.runs.scenarios import find_scenario

pytestmark = pytest.mark.usefixtures("drawn_once")

MODEL = """
import llmabm
{line}

class Market(llmabm.Model):
    has_rules = True

    def summarise_day(self):
        return {{"price": PRICE}}
"""


@pytest.fixture
def market(tmp_path, monkeypatch, home):
    monkeypatch.setattr(sys, "path", list(sys.path))

    def write(line, *, marked=True, price=3, name="market"):
        (folder := tmp_path / str(price) / name / "inner").mkdir(parents=True)
        for each in (folder, folder.parent) if marked else ():
            (each / "__init__.py").touch()
        (folder.parent / "prices.py").write_text(f"PRICE = {price}")
        (folder / "model.py").write_text(MODEL.format(line=line))
        monkeypatch.chdir(folder.parents[1])

    return write


@pytest.mark.parametrize("name", ["market/inner/model.py:Market", "market.inner.model:Market"])
@pytest.mark.parametrize(
    ("line", "marked"),
    [
        ("from ..prices import PRICE", True),
        ("from ..prices import PRICE", False),
        ("from market.prices import PRICE", True),
    ],
)
def test_a_scenario_in_a_package_runs_and_replays_from_another_folder(
    market, tmp_path, monkeypatch, no_plots, name, line, marked
):
    market(line, marked=marked)
    assert llmabm.run(name, llm="rules", days=1, out=tmp_path / "run").daily["price"].tolist() == [3]
    monkeypatch.chdir(tmp_path)
    assert llmabm.replay("run").record["days"] == 1


def test_two_packages_of_one_name_are_not_mixed_up(market):
    for price in (3, 4):
        market("from market.prices import PRICE", price=price)
        assert find_scenario("market/inner/model.py:Market")(llm="rules").summarise_day() == {"price": price}


def test_workers_import_the_package_too(market, tmp_path):
    market("from ..prices import PRICE")
    done = llmabm.sweep("market.inner.model:Market", seeds=2, days=1, workers=2, llm="rules", out="sweep")
    assert done.results["price"].tolist() == [3, 3]


def test_a_wrong_or_taken_name_is_explained(market):
    market("from ..prices import PRICE", name="json")
    with pytest.raises(llmabm.InputError, match="under the name 'json'"):
        find_scenario("json/inner/model.py:Market")
    with pytest.raises(llmabm.InputError, match=r"no module absent\.model in the working folder"):
        find_scenario("absent.model:Market")


def test_a_run_with_windows_line_endings_replays_and_resumes(tmp_path, no_plots, home):
    (policy := tmp_path / "policy.toml").write_text(
        'format = 1\n[[shock]]\nname = "storm"\nstart = 0\nnews = """A storm\nis coming."""\n'
    )
    run = llmabm.run("lockdown", llm="rules", agents=5, days=1, policy=policy, out=tmp_path / "run").folder
    for file in (each for each in run.rglob("*") if each.suffix in (".json", ".jsonl", ".toml", ".csv")):
        file.write_bytes(file.read_bytes().replace(b"\r\n", b"\n").replace(b"\n", b"\r\n"))
    assert llmabm.replay(run).record["days"] == 1
    llmabm.resume(run, days=2)
    assert llmabm.replay(run).record["days"] == 2


@pytest.mark.parametrize(
    ("scenario", "given", "message"),
    [
        ("lockdown", {"days": 1_000_000}, "days is 1,000,000, and the limit is 100,000"),
        ("burglary", {"burglars": 100_000_000}, "burglars is 100,000,000, and the limit is 100,000"),
        ("lockdown", {"agents": 10**9}, "from 1 to 2,000,000"),
    ],
)
def test_a_run_past_a_limit_is_refused(tmp_path, scenario, given, message):
    with pytest.raises(llmabm.InputError, match=message):
        llmabm.run(scenario, llm="rules", out=tmp_path / "run", **given)
    assert not (tmp_path / "run").exists()
