import json
import tomllib
from datetime import date

import numpy as np
import own_scenario
import pandas as pd
import pytest
from own_scenario import Closed, Commute
from scripted import scripted

import llmabm
from llmabm import InputError, StorageError
from llmabm.cli.main import main
from llmabm.lab.calibration import calibrate, report
from llmabm.lab.calibration.file_entries import write_edited
from llmabm.lab.calibration.measures import Comparer
from llmabm.lab.calibration.search import search
from llmabm.lab.calibration.simulator import Paired, Simulator
from llmabm.lab.calibration.target import Target
from llmabm.models.lockdown import Lockdown
from llmabm.report.page import Page
from llmabm.runs.sweeps.design import Factor
from llmabm.world.calendar import Calendar
from llmabm.world.population.shares import DEFAULT_SHARES, read_shares

pytestmark = pytest.mark.usefixtures("quick_sweeps")


@pytest.fixture
def no_report(monkeypatch):
    monkeypatch.setattr(report, "page", lambda *arguments, **about: Page("", "", [], []))


@pytest.fixture
def fit(tmp_path, no_report):
    def fit(text, vary, scenario=Commute, **options):
        (path := tmp_path / "observed.csv").write_text(text)
        options = {"llm": scripted(), "trials": 8, "check_seeds": 2, "out": tmp_path / "fit"} | options
        return calibrate(scenario, vary, targets=path, progress=False, **options)

    return fit


def synthetic(llm, **parameters):
    """The days of a run with known parameters, and a seed that no fit uses."""
    (model := Commute(llm=llm, rng=99, n=1500, **parameters)).run_for(3)
    return model.datacollector.get_model_vars_dataframe().rename_axis("day").to_csv()


def test_known_offsets_are_recovered_from_a_real_model_without_decoding(fit, llm):
    # Offsets that even out the options, so that the shares say something about each.
    (probe := Commute(llm=llm, n=1, rng=1)).step()
    scores = probe.agents[0].last_decision.probabilities.log_scores
    true = {name: round(scores["stay"] - scores[name], 1) + 0.5 for name in ("drive", "walk")}
    vary = {f"offsets.{name}": (value - 1, value + 3) for name, value in true.items()}
    done = fit(synthetic(llm, offsets=true), vary, llm=llm, n=400, trials=10, check_seeds=1)
    assert list(done.values.values()) == pytest.approx(list(true.values()), abs=0.3)
    assert done.tokens_decoded == 0
    assert done.errors["period"].tolist() == ["fit", "hold-out"]
    assert (done.errors["calibrated"] < done.errors["rules"]).all()


def test_the_search_finds_a_curved_valley_and_the_right_listed_value():
    factors = [Factor("a", ends=(-3, 3)), Factor("b", ends=(0.2, 4)), Factor("word", ("x", "y"))]
    tried = []

    def residuals(values):
        a, b, word = values.values()
        found = np.array([np.tanh(a * b) - np.tanh(0.6), a + b - 2.3, b - 2, 0.5 * (word == "x")])
        tried.append((np.linalg.norm(found), a, b, word))
        return found

    search(factors, 25, 1, residuals)
    assert min(tried)[1:] == (pytest.approx(0.3, abs=0.03), pytest.approx(2, abs=0.03), "y")


def test_held_out_figures_and_other_measures_do_not_move_the_fit(fit, tmp_path):
    text = "day,drive,walk\n0,0.5,{0}\n1,{0},0.3\n"
    one, other = (
        fit(text.format(x), {"offsets.drive": (-3, 3)}, fit_to="drive", out=tmp_path / str(x))
        for x in (0.1, 0.9)
    )
    assert one.values == other.values and one.trials["error"].equals(other.trials["error"])
    assert (one.errors["calibrated"] == other.errors["calibrated"]).tolist()[:2] == [True, False]


def test_rules_get_a_search_of_their_own_and_a_prompt_variant_is_chosen(fit, tmp_path):
    (tmp_path / "mine").mkdir()
    (tmp_path / "mine" / "choose.jinja").write_text("Hurry. {{ persona }} {{ question }}")
    llm = scripted(lambda prompt, text: -1 if (text == "drive") == ("Hurry" in prompt.user) else -3.08)
    vary = {"prompts": [None, tmp_path / "mine"], "nurses": (0, 1)}
    done = fit("day,drive\n0,0.8\n", vary, llm=llm, n=200, trials=10)
    values = json.loads((done.folder / "calibration.json").read_text())["values"]
    assert values["rules"] == {"nurses": pytest.approx(0.8, abs=0.08)}
    assert tomllib.loads(done.settings.read_text())["files"] == {"prompts": "../mine"}
    assert "nothing here tests the fit" in done.limits[0]


def test_rules_that_ignore_a_parameter_or_cannot_run_do_not_cost_the_fit(fit, tmp_path):
    class NeedsModel(Commute):
        def step(self):
            if self.llm is None:
                raise InputError("These agents need a language model.")
            super().step()

    text, vary = "day,drive\n0,0.3\n", {"style": ["", "Well. "], "temperature": (1, 9)}
    assert "rules" in fit(text, vary, trials=4).errors
    done = fit(text, vary, NeedsModel, trials=4, out=tmp_path / "other")
    assert done.settings.exists() and "rules" not in done.errors
    assert "no rule-based baseline" in done.limits[-1] and any("needs 7 trials" in x for x in done.limits)


def test_starting_again_makes_only_the_new_trials_and_refuses_another_problem(fit, monkeypatch, caplog):
    text, vary, calls = "day,drive\n0,0.5\n", {"offsets.drive": (-3, 3)}, []
    first = fit(text, vary, trials=3)
    step = Simulator.step
    monkeypatch.setattr(
        Simulator, "step", lambda *given, **more: calls.append(given[4:]) or step(*given, **more)
    )
    assert fit(text, vary, trials=3).figures.equals(first.figures)
    assert not any(calls)  # the store alone gives `days` by position
    assert fit(text, vary, trials=4).trials[:3].equals(first.trials)
    for file in (first.folder / "runs").iterdir():
        file.write_text('{"days": ')
    assert fit(text, vary, trials=3).figures.equals(first.figures)
    with pytest.raises(InputError, match="What differs: the settings"):
        fit(text, vary, n=41)
    record = json.loads((file := first.folder / "calibration.json").read_text())
    file.write_text(json.dumps(record | {"versions": {"llmabm": "0.0.1"}}))
    assert fit(text, vary, trials=3).figures.equals(first.figures)
    assert "begun with llmabm 0.0.1. Its runs are kept" in caplog.text
    file.write_text(json.dumps(record | {"format": 2}))
    with pytest.raises(StorageError, match="Upgrade llmabm"):
        fit(text, vary)
    assert len(fit(text, vary, trials=2, overwrite=True).trials) == 2


def test_a_change_weights_weekdays_and_weekends_as_google_does():
    baseline = pd.DataFrame({"work": [100] * 5 + [10, 10], "school": [50] * 5 + [0, 0]})
    run = pd.DataFrame({"work": [30] * 5 + [10, 10], "school": [25] * 5 + [0, 0]})
    week = [Target(name, tuple(range(7)), 0, change=True) for name in ("work", "school")]
    comparer = Comparer({"work": ["work"], "school": ["school"]}, Calendar(date(2020, 3, 16)), week)
    found = comparer.simulated([*week, week[1]._replace(days=(5, 6))], [Paired(run, baseline)])
    assert found == pytest.approx([-50, -50, np.nan], nan_ok=True)


def test_residential_is_of_the_whole_day_and_fitted_shares_are_loaded(fit):
    text = "measure,day,change\nresidential,0,9\ntransit_stations,0,-50\n"
    name, given = "shares.roles_by_age.25-54.nurse", {"agents": 20, "lockdown_day": 0}
    done = fit(text, {name: (30, 40)}, "lockdown", llm="rules", trials=1, check_seeds=1, **given)
    shares = done.folder / "fitted" / "shares" / "shares.toml"
    hours = []
    for day in (0, None):
        (model := Lockdown(llm="rules", rng=2, agents=20, lockdown_day=day, shares=shares)).run_for(24)
        hours.append(sum(model.at_home_by_hour))
    assert done.figures["calibrated"].tolist() == [pytest.approx(100 * (hours[0] / hours[1] - 1))]
    assert read_shares(shares).roles_by_age["25-54"]["nurse"] == 35
    assert tomllib.loads(done.settings.read_text())["files"] == {"shares": "fitted/shares/shares.toml"}
    assert any("no measure of transit_stations" in limit for limit in done.limits)


def test_other_shares_make_up_the_total_and_other_entries_stay(tmp_path):
    changes = {"shares.household_sizes.1": 62, "shares.commute.half_distance_m": 50}
    shares = read_shares(write_edited(DEFAULT_SHARES, changes, tmp_path / "a"))
    assert sum(shares.household_sizes.values()) == pytest.approx(100)
    assert shares.household_sizes[2] / shares.household_sizes[5] == pytest.approx(33 / 6)
    assert (shares.commute.half_distance_m, shares.ages) == (50, read_shares().ages)
    (file := tmp_path / "life.toml").write_text('[[action]]\nname = "work"\nhours = 8\n')
    assert (
        "hours = 6.5" in write_edited(file, {"features.action.work.hours": 6.5}, tmp_path / "b").read_text()
    )
    with pytest.raises(InputError, match="more than 100"):
        write_edited(DEFAULT_SHARES, {"shares.household_sizes.1": 101}, tmp_path / "c")


@pytest.mark.parametrize(
    ("text", "vary", "options", "message"),
    [
        ("day,drive\n0,1\n", {}, {}, "Say what to fit"),
        ("day,drive\n0,1\n", {"nurse": (0, 1)}, {}, "Did you mean 'nurses'"),
        ("day,drive\n0,1\n", {"style": (0, 1)}, {}, "not a number"),
        ("day,drive\n0,1\n", {"temperature": (-9, 1)}, {}, "With temperature=-4"),
        ("day,drive\n0,1\n", {"temperature": (1, 2)}, {"llm": "rules"}, "no effect on rules"),
        ("day,drive\n0,1\n", {"temperature": (1, 2)}, {"scenario": Closed}, r"Add \*\*kwargs"),
        ("day,driving\n0,1\n", {"nurses": (0, 1)}, {}, "--match driving=COLUMN"),
        ("day,drive\n0,1\n", {"nurses": (0, 1)}, {"fit_to": "walk"}, "no figure is called 'walk'"),
        ("day,drive\n0,1\n", {"nurses": (0, 1)}, {"match": {"drive": "fly"}}, "'fly', which is not a daily"),
        ("day,parks\n0,-26\n", {"nurses": (0, 1)}, {}, "column called change"),
        ("day,drive\n0,1\n", {"offsets.fly": (0, 1)}, {}, "No value of offsets.fly made any difference"),
        ("measure,day,change\ndrive,0,5\n", {"nurses": (0, 1)}, {}, "--baseline"),
    ],
)
def test_mistakes_are_named(fit, text, vary, options, message):
    with pytest.raises(InputError, match=message):
        fit(text, vary, **options)


def test_the_command_writes_a_report_and_settings_that_run_and_sweep_load(tmp_path, monkeypatch, capsys):
    def command(*arguments):
        with pytest.raises(SystemExit) as ended:
            main([arguments[0], f"{own_scenario.__file__}:Commute", *arguments[1:]])
        assert ended.value.code == 0

    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("llmabm.runs.report._other_sections", lambda *arguments: ())
    (tmp_path / "seen.csv").write_text("measure,date,change\n<b>out,2021-05-01,50\n<b>out,2021-05-02,50\n")
    options = "--llm rules --agents 200 --vary nurses=0..1 --baseline nurses=0.5 --match <b>out=drive+walk"
    command("calibrate", *f"{options} --targets seen.csv --day-zero 2021-05-01 --trials 6 --out fit".split())
    assert "hold-out" in capsys.readouterr().out
    assert "&lt;b&gt;out" in (page := (tmp_path / "fit" / "report.html").read_text()) and "<b>" not in page
    command("run", "--settings", "fit/settings.toml", "--agents", "7", "--out", "run")
    record = json.loads((tmp_path / "run" / "run.json").read_text())
    assert (record["model"]["name"], record["agents"]) == ("rules", 7)
    assert record["parameters"]["nurses"] == pytest.approx(0.75, abs=0.1)
    command(
        "sweep", "--settings", "fit/settings.toml", "--vary", "nurses=0,1", "--seeds", "1", "--out", "sweep"
    )
    assert pd.read_csv("sweep/results.csv")["drive"].tolist() == [0, 0, 1, 1]
    again = llmabm.run(Commute, settings="fit/settings.toml", out="again", progress=False)
    assert again.model.nurses == record["parameters"]["nurses"] and len(again.model.agents) == 200
