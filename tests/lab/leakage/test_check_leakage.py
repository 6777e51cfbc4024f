import own_scenario
import pandas as pd
import pytest
from own_scenario import Commute
from scripted import scripted

from llmabm import InputError
from llmabm.cli.main import main
from llmabm.lab.leakage import check_leakage, driver, probe, report
from llmabm.lab.leakage.probes import knowledge_table, read_event
from llmabm.report.page import Page

pytestmark = pytest.mark.usefixtures("quick_sweeps")

COVID = read_event("covid")
EVENT = """
format = 1
name = "the great strike"
year = 1926
giveaways = "strike"
recognition = { question = "When?", begin = "In", truth = 1926, foils = [1930] }
probe = { question = "Who struck?", begin = "It was the", truth = "miners", foils = ["bakers", "poets"] }
"""
SHOCK = 'format = 1\n[[shock]]\nname = "a"\nnews = "{}"\nstart = 0\ncloses = ["{}"]\n'


@pytest.fixture
def check(tmp_path, monkeypatch):
    monkeypatch.setattr(report, "page", lambda *arguments: Page("", "", [], []))

    def check(scenario, **options):
        options = {"seeds": 2, "days": 1, "out": tmp_path / "study", "earlier_llm": None} | options
        return check_leakage(scenario, progress=False, **options)

    return check


def reader(name, stays_on, knows):
    """It goes to the park unless it is told some words, and knows the answers to some sorts of probe."""
    truths = {each.begin: each.truth for each in COVID.probe if each.about in knows}

    truths[COVID.recognition.begin] = COVID.recognition.truth if "event" in knows else None

    def logprob(prompt, text):
        wanted = "at home" if stays_on in prompt.user else "at the park"
        return -0.1 if text in (wanted, truths.get(prompt.reply)) else -40

    return scripted(logprob, name=name)


def test_a_model_that_needs_the_virus_is_told_from_one_that_follows_the_order(check):
    recalling = reader("acme/new", "virus", {"event", "control"})
    obeying = reader("openai-community/gpt2", "stay at home", {"control"})
    few = {"agents": 4, "decision_hours": [9], "measures": "visits_park"}
    done = check("lockdown", llm=recalling, earlier_llm=obeying, **few)
    park = done.cells[done.cells["measure"] == "visits_park"]
    assert park["telling"].tolist() == ["event", "fuel_shortage", "no_news"] * 2
    assert park["effect"].tolist() == [-4, 0, 0, -4, -4, 0]
    assert park["minus_event"].tolist()[1:3] == [4, 4]
    assert "got 10 of 10" in done.findings[0] and "more than guessing" in done.findings[0]
    assert "got 0 of 10" in done.findings[1] and "does answer the control questions" in done.findings[1]
    assert "fuel_shortage, a clear effect in the same direction remains for 0 of" in done.findings[3]
    assert "still takes fuel_shortage for the event" in done.findings[4]
    assert done.recognition["telling"].tolist() == ["event", "fuel_shortage"] * 2
    assert len(done.limits) == 1 and "far weaker" in done.limits[0]  # so no prompt gave the event away


def test_what_the_closures_do_is_not_credited_to_the_model():
    rows = [
        {"model": "deaf", "measure": "pub", "telling": telling, "seed": seed, "control": 9, "effect": -9}
        for telling in ("event", "no_news")
        for seed in (1, 2)
    ]
    cells = driver._cells(pd.DataFrame(rows).assign(treated=0), "no_news")
    closures, news = report.findings({"cells": cells, "knowledge": None}, None, "no_news")
    assert "closures alone have a clear effect on pub" in closures and "news has no clear effect" in news


def test_a_disguise_must_impose_the_same_restrictions(check, tmp_path):
    for name, news, closes in [("event", "Flood.", "school"), ("other", "Fire.", "park")]:
        (tmp_path / f"{name}.toml").write_text(SHOCK.format(news, closes))
    options = {"compare": {"policy": [None, tmp_path / "event.toml"]}, "agents": 2, "lockdown_day": None}
    with pytest.raises(InputError, match="does not impose the event's restrictions"):
        check("lockdown", llm=scripted(), disguises=f"policy={tmp_path / 'other.toml'}", **options)


def test_what_was_not_tried_is_said(check):
    done = check(Commute, llm=scripted(), compare="strike=none,No buses.")
    assert [limit.split(" w")[0] for limit in done.limits] == [
        "The model's knowledge of the event",
        "No disguise",
        "No earlier model",
    ]
    assert done.cells["measure"].tolist() == ["drive", "walk"] and done.probes.empty


def test_guessing_is_worked_out_for_any_mix_of_options(tmp_path):
    (path := tmp_path / "event.toml").write_text(EVENT)
    (totals,) = knowledge_table(probe(scripted(lambda _, text: -len(text) % 2 - 3), path)).to_dict("records")
    assert (totals["right"], totals["p"]) == (0, 1)
    outcomes = knowledge_table(probe(reader("a", "", {"outcome"}))).set_index("about").loc["outcome"]
    assert outcomes[["right", "by_chance", "p"]].tolist() == [3, 1, 1 / 32]
    path.write_text(EVENT.replace("poets", "miners"))
    with pytest.raises(InputError, match="must all differ"):
        probe(scripted(), path)


def test_the_command_on_a_real_model_with_an_event_of_the_users(tmp_path, small_model, home, capsys):
    (tmp_path / "event.toml").write_text(EVENT)
    options = f"--seeds 2 --days 1 --set nurses=0 --measure drive --earlier-llm none --llm {small_model}"
    options += f" --event {tmp_path}/event.toml --out {tmp_path}/study"
    stories = ["--compare", "strike=none,No buses run.", "--disguise", "strike=Strikers stop the buses."]
    with pytest.raises(SystemExit) as ended:
        main(["leakage", f"{own_scenario.__file__}:Commute", *options.split(), *stories])
    assert ended.value.code == 0
    assert "gives the event away: its prompts say strike" in capsys.readouterr().out
    page = (tmp_path / "study" / "report.html").read_text()
    assert all(text in page for text in ("Who struck?", "Takes the news for the event", "Strikers stop"))


def test_under_habits_the_report_says_which_model_has_a_curve_that_knows_2020(check):
    default, earlier = (scripted(name=name) for name in ("HuggingFaceTB/SmolLM2-1.7B-Instruct", driver.GPT2))
    done = check("lockdown", llm=default, earlier_llm=earlier, agents=3, measures="visits_work")
    fitted, unfitted = (limit for limit in done.limits if "response curve" in limit)
    assert "SmolLM2-1.7B" in fitted and "lockdowns of 2020" in fitted and "gpt2 has no fitted" in unfitted
