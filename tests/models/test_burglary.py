import json
import random
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scripted import arbitrary, scripted

import llmabm
from llmabm.models import burglary
from llmabm.models.burglary import Burglary
from llmabm.models.burglary.sights import Sight


def burglars_who(easy, go=lambda facts: True):
    """Residents act arbitrarily. `easy` and `go` are given the facts of a burglar's question."""

    def logprob(prompt, text):
        if prompt.template == "burglary/target":
            return -0.1 if (text == "easy") == easy(prompt.facts) else -50.0
        if prompt.template == "burglary/go_out":
            return -0.1 if (text == "go out") == go(prompt.facts) else -50.0
        return arbitrary(prompt, text)

    return scripted(logprob)


def lived(days, **settings):
    model = Burglary(**{"agents": 150, "burglars": 12, "boldness": 0.3, "rng": 1} | settings)
    model.run_for(24 * days)
    return model


@pytest.mark.parametrize("wanted", [False, True])
def test_which_homes_are_tried_is_the_models_appraisal(wanted):
    attempts = lived(4, llm=burglars_who(lambda facts: facts["occupied"] == wanted)).attempts
    assert len(attempts) > 10
    assert set(attempts["occupied"]) == {wanted} and set(attempts["kind"]) == {"home"}
    assert not (attempts["place"] == attempts["origin"]).any()


def test_no_rule_makes_burglary_fall_in_lockdown():
    indifferent = [lived(3, llm=burglars_who(lambda f: True), lockdown_day=day) for day in (0, None)]
    locked, free = (len(model.attempts) for model in indifferent)
    assert locked == pytest.approx(free, rel=0.25)
    only_then = lived(2, llm=burglars_who(lambda f: True, lambda f: bool(f["news"])), lockdown_day=1)
    assert set(only_then.attempts["day"]) == {1}


def test_attempts_fail_victims_add_security_and_burglars_remember():
    model = Burglary(llm=burglars_who(lambda f: True), agents=50, burglars=12, boldness=1, rng=1)
    model.interruption = model.interruption.of(dict.fromkeys(("occupant", "sleeper", "neighbours"), 0))
    security = {place: state["security"] for place, state in model.place_state.items()}
    aware = sum(len(burglar.awareness) for burglar in model.burglars)
    model.run_for(48)
    attempts = model.attempts
    assert set(attempts["succeeded"]) == {True, False}
    changed = {place for place in security if model.place_state[place]["security"] > security[place]}
    assert changed == set(attempts["place"])
    assert sum(len(burglar.awareness) for burglar in model.burglars) > aware
    burglar = next(b for b in model.burglars if b.last_attempts)
    last = attempts[attempts["burglar"] == burglar.unique_id].iloc[-1]
    assert burglar.recall(model.square_of[last["place"]]) == ("success" if last["succeeded"] else "scare")
    events = model.event_log.to_frame().query("action == 'burgle' and outcome == 'done'")
    assert len(events) == attempts["succeeded"].sum() == sum(day["burglaries_home"] for day in model.daily)


def seen(model):
    homes, stream = np.flatnonzero(model.dwellings).tolist(), random.Random(0)
    return pd.DataFrame([model.sights.look(home, stream) for home in homes]).drop(columns="light").mean()


def test_a_sample_of_agents_does_not_make_the_town_look_empty():
    whole, sample = (Burglary(llm="rules", agents=n, boldness=1, rng=1) for n in (None, 400))
    assert whole.sights.borrowed == 0 and sample.sights.borrowed > 0.9
    for hours in (3, 7):
        for model in (whole, sample):
            model.run_for(hours)
        assert seen(sample).to_dict() == pytest.approx(seen(whole).to_dict(), abs=0.1)
    assert 0.2 < seen(whole)["occupied"] < 0.8


def test_the_light_follows_the_season():
    def light(start, hours):
        model = Burglary(llm="rules", agents=5, boldness=1, start=start, rng=1)
        model.run_for(hours)
        return model.sights.look(model.residents[0].home, random.Random(0)).light == "day"

    assert [light("2020-06-21", 20), light("2020-12-21", 17), light("2020-12-21", 13)] == [True, False, True]


@pytest.mark.parametrize("rate", [300, 1500])
def test_the_pilot_sets_the_rate(rate):
    model = Burglary(llm="rules", agents=150, burglars=60, rate=rate, lockdown_day=None, rng=2)
    model.run_for(24 * 21)
    assert model.report_results()["rate_outside_lockdown"] == pytest.approx(rate, rel=0.3)


def test_the_baseline_follows_the_published_formula():
    model = Burglary(llm="rules", agents=5, burglars=1, boldness=1, rng=1)
    (burglar,), house = model.burglars, model.dwellings.index(1)
    burglar.state["need"], model.place_state[house]["security"] = 0.9, 0.4
    with pytest.raises(StopIteration) as done:
        type(burglar).appraise.__wrapped__(burglar, house, Sight(True, False, False, False, "day")).send(None)
    assert done.value.value == pytest.approx((0.9 - 2.4 / 6) ** 3)


def test_it_runs_on_a_real_model_and_reports(llm, tmp_path):
    settings = {"agents": 4, "burglars": 3, "boldness": 0.5, "days": 2, "lockdown_day": 1}
    done = llmabm.run("burglary", llm=llm, out=tmp_path, **settings)
    templates = set(pd.read_parquet(tmp_path / "answers.parquet")["template"])
    assert {"burglary/go_out", "burglary/area", "burglary/target", "departures/news"} <= templates
    assert done.daily["burglaries_commercial"].tolist() == [0, 0]
    assert json.loads((tmp_path / "run.json").read_text())["results"]["boldness"] == 0.5
    report = (tmp_path / "report.html").read_text()
    assert "set, not predicted" in report and "borrow occupancy" in report and "too few" in report.lower()


@pytest.mark.parametrize("name", ["rate", "burglars", "boldness"])
def test_a_wrong_parameter_is_named(name):
    with pytest.raises(llmabm.InputError, match=f"{name} must be above 0"):
        Burglary(llm="rules", **{name: 0})


def test_being_at_home_gives_no_more_chances():
    days = [
        lived(3, llm=burglars_who(lambda f: True), lockdown_day=day, burglars=30).daily for day in (0, None)
    ]
    assert {day["searches"] for run in days for day in run} == {30}


def test_sharpness_decides_how_far_a_slight_preference_counts():
    def slight(prompt, text):
        is_target = prompt.template == "burglary/target"
        return -1 - 0.5 * (is_target and text == "easy" and prompt.facts["occupied"])

    settings = {"llm": scripted(slight), "burglars": 60, "lockdown_day": None, "boldness": 1}
    blunt, sharp = (lived(4, sharpness=each, **settings).attempts["occupied"].mean() for each in (0, 12))
    assert sharp < 0.15 and blunt > 0.5


def test_burglars_learn_the_time_of_day_at_which_they_find_what_they_want():
    def share_by_day(**settings):
        llm = burglars_who(lambda facts: facts["light"] == "day")
        events = lived(9, llm=llm, lockdown_day=None, **settings).event_log.to_frame()
        return (events.query("action == 'burgle' and time >= 120")["time"] % 24).between(6, 17).mean()

    assert share_by_day() > 0.8 and share_by_day(burglars_learn=False) < 0.7


def test_occupants_interrupt_attempts():
    certain = {"occupant": 1, "sleeper": 1, "neighbours": 0}
    model = lived(3, llm=burglars_who(lambda f: True), interruption=certain, burglars=30)
    attempts, outcomes = model.attempts, model.event_log.to_frame()["outcome"]
    assert not attempts.query("occupied")["succeeded"].any() and attempts["succeeded"].any()
    assert (outcomes == "interrupted").sum() == attempts["occupied"].sum() > 10


def test_a_column_of_the_users_makes_homes_worth_trying():
    town = llmabm.load_town("kotka")
    town.places["wealth"] = town.places["x"] > town.places["x"].median()
    town.places["wealth"] *= 1.0
    model = lived(
        3, llm=scripted(lambda p, t: -1), town=town, reward={"wealth": 3}, boldness=0.01, burglars=60
    )
    assert town.places["wealth"][model.attempts["place"]].mean() > 0.9
    with pytest.raises(llmabm.InputError, match=r"reward\.welth is not a numeric column.*wealth"):
        Burglary(llm="rules", agents=5, town=town, reward={"welth": 1})


def test_the_parts_of_a_lockdowns_effect_add_up_and_follow_their_causes():
    llm = burglars_who(lambda f: not f["occupied"], lambda facts: not facts["news"])
    model = lived(4, llm=llm, lockdown_day=2, burglars=30)
    found = model.lockdown_split()
    assert sum(found.parts.values()) == found.lockdown - found.normal
    assert found.lockdown == found.fixed_aware == 0 and found.parts["own choices"] == -found.fixed_unaware < 0
    free = lived(4, llm=llm, lockdown_day=None, burglars=30)
    assert (
        found.normal == sum(day["burglaries_home"] for day in free.daily[2:])
        and free.lockdown_split() is None
    )


def test_patrols_are_seen_and_go_where_homes_were_tried():
    asked = set()

    def easy(facts):
        asked.add("police" in facts)
        return "police" not in facts

    patrols = Path(burglary.__file__).with_name("patrols.toml")
    model = lived(3, llm=burglars_who(easy), feature=patrols, parameters={"patrols": 8}, burglars=30)
    visited = model.event_log.to_frame().query("action == 'patrol' and time >= 48")["place"]
    assert asked == {True, False} and len(model.agents_of_kind("patrol")) == 8
    assert visited.isin([model.ids[place] for place in model.attempts["place"]]).mean() > 0.9
