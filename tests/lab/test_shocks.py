import re
from collections import Counter

import numpy as np
import pytest
from alarms import alarmed

import llmabm
from llmabm.cli.main import main
from llmabm.engine.departures import Parameters, Questionnaire, find_curve
from llmabm.lab.shocks import score_shocks
from llmabm.lab.shocks.cases import BUNDLED, read_cases
from llmabm.lab.shocks.fitting import Problem
from llmabm.lab.shocks.simulator import Simulator
from llmabm.llm.templates import templates

pytestmark = pytest.mark.usefixtures("drawn_once", "fetched_embedder")

SMALL = {"agents": 400, "progress": False}


def case(name, news, change, more=""):
    observed = f"{{ work = {change}, retail = {change}, grocery = {change} }}"
    return f'[[case]]\nname = "{name}"\nnews = "{news}"\nobserved = {observed}\n{more}\n'


def written(path, *cases):
    path.write_text("format = 1\n" + "".join(cases), encoding="utf-8")
    return path


@pytest.fixture
def few_cases(tmp_path, monkeypatch):
    """Stand in for the bundled cases: storms that halve trips, and calm days."""

    def use(first=-50):
        storms = [case(f"storm {n}", f"A storm, number {n}.", -50 if n else first) for n in range(4)]
        calm = [case(f"calm {n}", f"A fine day, number {n}.", 0, "pandemic = true") for n in range(2)]
        monkeypatch.setattr(
            "llmabm.lab.shocks.driver.BUNDLED", written(tmp_path / "few.toml", *storms, *calm)
        )

    use()
    return use


def test_the_bundled_news_names_no_place_or_date():
    cases = read_cases([BUNDLED])[0]
    assert len(cases) >= 45 and min(Counter(each.pandemic for each in cases).values()) >= 21
    for each in cases:
        assert not re.search(r"\b(19|20)\d\d\b|(?i:covid|corona)", each.news), each.name
        assert set(re.findall(r"(?<=[a-z,] )[A-Z]\w+", each.news)) <= {"Celsius", "Sunday"}, each.name


def test_a_case_is_predicted_by_a_curve_that_never_saw_it(few_cases, home, tmp_path):
    def first_storm():
        done = score_shocks(llm=alarmed(), out=tmp_path / "out", overwrite=True, **SMALL)
        return done.cases.set_index("case")["language model"]

    before = first_storm()
    few_cases(first=-95)
    after = first_storm()
    assert before["storm 0"].equals(after["storm 0"]) and before["storm 0"].between(-65, -35).all()
    assert not (home / "curves").exists()


def test_a_fitted_curve_is_kept_for_the_models_later_runs(few_cases, home, tmp_path):
    done = score_shocks(llm=alarmed(), fit=True, out=tmp_path / "out", **SMALL)
    errors = done.errors.query("shocks == 'all'").set_index("method")["error"]
    assert errors["language model"] < 8 < errors["rules"] == errors["no change"]
    assert {"mean of the other shocks", "nearest past shock"} <= set(errors.index)
    assert "Fitted only on the shocks that are not the pandemic" in done.findings[1]
    curve = find_curve(alarmed().identity())
    assert (curve.cases, curve.held_out_error) == (6, errors["language model"])
    run = llmabm.run("lockdown", llm=alarmed(), agents=5, days=1, out=tmp_path / "run", progress=False)
    assert "fitted to 6 real shocks" in (run.folder / "report.html").read_text(encoding="utf-8")
    with pytest.raises(llmabm.InputError, match="fitted for scripted"):
        llmabm.run("lockdown", llm=alarmed(name="other"), curve=done.curve, agents=5, out=tmp_path / "other")


def test_the_fit_expects_what_a_large_town_does(tmp_path):
    llm, town = alarmed(by=5), Simulator("kotka", 1, {"agents": 5000})
    (storm,), _ = read_cases([written(tmp_path / "one.toml", case("s", "A storm.", 0, 'closes = "leisure"'))])
    signals = Questionnaire(templates()).read(town.situation(storm), llm.answer).signals
    expected = Problem([signals], [town.planned(storm)], np.zeros((1, 3))).expected(Parameters())[0]
    assert town.change(storm, llm) == pytest.approx(expected, abs=5)


@pytest.mark.parametrize(
    ("cases", "message"),
    [
        ([case("a", "News.", 0)] * 2, "2 cases are called 'a'"),
        ([case("a", " ", 0)], "news"),
        ([case("a", "News.", -150)], "observed.work"),
        (['[[case]]\nname = "a"\nnews = "News."\nobserved = { home = 3 }\n'], "at least one of work"),
        ([case("a", "News.", 0, 'closes = ["shools"]')], "'a' closes 'shools'.*school"),
        ([case("a", "News.", 0, "weeknd = true")], "weeknd"),
    ],
)
def test_a_wrong_case_is_named_before_anything_is_asked(tmp_path, cases, message):
    with pytest.raises(llmabm.InputError, match=message):
        score_shocks(llm=(llm := alarmed()), cases=written(tmp_path / "c.toml", *cases), out=tmp_path / "out")
    assert llm.tokens_decoded == 0


def test_the_command_scores_your_own_case_on_the_real_model(small_model, home, tmp_path, capsys):
    own = written(tmp_path / "own.toml", case("<b>flood</b>", "The river has flooded the centre.", -30))
    options = {"llm": small_model, "cases": own, "agents": 300, "out": tmp_path / "out"}
    with pytest.raises(SystemExit) as ended:
        main(["shocks", *(f"--{name}={value}" for name, value in options.items())])
    assert ended.value.code == 0 and "uncalibrated" in capsys.readouterr().out
    report = (tmp_path / "out/report.html").read_text(encoding="utf-8")
    assert "Predicted against observed" in report and "&lt;b&gt;flood" in report
