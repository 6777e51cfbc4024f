import copy
import logging

import numpy as np
import pandas as pd
import pytest
from alarms import alarmed
from scripted import preferring, scripted

import llmabm
from llmabm.modelling.host import host_of
from llmabm.models.burglary import Burglary
from llmabm.models.lockdown import Lockdown, Resident

STORM = llmabm.Shock("storm", "A storm is raging.", 0)
OPEN = ["visits_work", "visits_grocery", "visits_park", "visits_friend"]


def lived(llm, *shocks, days=1, agents=600, **settings):
    model = Lockdown(llm=llm, agents=agents, lockdown_day=None, rng=1, **settings)
    model.timeline = llmabm.Timeline(shocks)
    model.run_for(24 * days)
    return model


def row(model, day=0):
    return pd.Series(model.daily[day]).filter(like="visits_").astype(int)


def test_a_normal_day_follows_the_diaries_and_asks_about_no_news():
    model = lived(scripted(lambda prompt, text: -5.0), agents=3000)
    habits = model.daily_habits
    simulated = np.array(list(habits.adults_at_home.values()))
    assert np.sqrt(np.mean((simulated - habits.fitted.at_home["adults", "weekday"]) ** 2)) < 0.05
    assert {question.prompt.template for question in model.ledger.answers} == {"departures/told"}
    assert (row(model) > 0).all()
    assert model.daily == lived("rules", agents=3000).daily


def test_trips_chain_and_some_people_work_at_night():
    model = Lockdown(llm="rules", agents=2000, rng=1)
    chained = at_work_at_three = 0
    for hour in range(24):
        model.step()
        chained += sum(origin != who.home for who, origin, _ in model.daily_habits.trips_of(model.residents))
        if hour == 3:
            at_work_at_three = sum(each.place == each.base for each in model.residents)
    assert chained > 200 and 0 < at_work_at_three < 100


def test_the_rules_ignore_the_news_and_lose_only_the_trips_that_are_shut():
    normal = row(lived("rules"))
    assert row(lived("rules", STORM)).equals(normal)
    shut = row(lived("rules", llmabm.Shock("storm", "A storm.", 0, closes=("leisure",))))
    assert shut["visits_leisure"] == 0 < normal["visits_leisure"]
    assert shut[OPEN[1:]].equals(normal[OPEN[1:]])


def test_staying_in_is_the_models_answer_and_the_trips_that_remain_were_planned():
    normal, heeded = lived(alarmed()), lived(alarmed(), STORM)
    assert (row(heeded)[OPEN] < 0.6 * row(normal)[OPEN]).all()
    assert (row(lived(alarmed("flood"), STORM)) - row(normal)).abs().max() <= 5
    before, after = (each.event_log.to_frame() for each in (normal, heeded))
    work = [
        set(map(tuple, e.query("action == 'work'")[["agent", "time"]].to_numpy())) for e in (before, after)
    ]
    assert work[1] < work[0]
    dropped = after.query("outcome == 'work_dropped'")
    assert len(dropped) and set(dropped["question"]) <= {question.id for question in heeded.ledger.answers}


def test_people_make_more_trips_when_they_stock_up():
    llm = alarmed(groups=["disruption", "stocking_up"])
    assert row(lived(llm, STORM))["visits_grocery"] > 1.1 * row(lived(llm))["visits_grocery"]


def test_the_cost_of_a_shock_does_not_grow_with_the_town_or_the_days():
    small, large = lived(alarmed(), STORM, agents=5), lived(alarmed(), STORM, agents=800, days=2)
    asked = [{q for q in each.ledger.answers if "news" in q.prompt.facts} for each in (small, large)]
    assert asked[0] == asked[1] != set()


def test_runs_with_and_without_a_policy_agree_until_it_starts():
    with_it, without = (lived(alarmed(), *s, days=3) for s in ([llmabm.Shock("s", "A storm.", 2)], []))
    assert with_it.daily[:2] == without.daily[:2] and with_it.daily[2] != without.daily[2]


def test_a_shock_in_the_afternoon_changes_the_rest_of_that_day():
    model = Lockdown(llm=alarmed(), agents=600, lockdown_day=None, rng=1)
    model.run_for(14)
    model.timeline = llmabm.Timeline([llmabm.Shock("storm", "A storm.", 0, closes=("leisure",))])
    model.run_for(10)
    events = model.event_log.to_frame()
    assert events.query("action == 'leisure'")["time"].max() == 13
    assert events.query("outcome == 'grocery_dropped'")["time"].min() >= 14


def test_an_unmet_need_is_put_to_the_model_and_moves_only_those_who_have_it():
    def logprob(prompt, text):
        return -12.0 + 10 * ("out of food" in prompt.user and text == "go out to buy food")

    def shoppers(llm):
        model = Lockdown(llm=llm, agents=1500, lockdown_day=None, rng=1)
        for resident in model.residents:
            resident.household.state["food"] = 0 if resident.person.household % 2 else 14
        model.run_for(24)
        went = model.event_log.to_frame().query("action == 'grocery'")["agent"]
        return went.map(
            {each.unique_id: each.person.household % 2 for each in model.residents}
        ).value_counts()

    asked, usual = shoppers(scripted(logprob)), shoppers("rules")
    assert asked[0] == usual[0] and asked[1] > 1.3 * usual[1]


@pytest.mark.parametrize(("answer", "takers"), [("at the food bank", range(150, 201)), ("at home", [0])])
def test_a_new_action_is_taken_up_as_the_model_says(tmp_path, answer, takers):
    (path := tmp_path / "bank.toml").write_text(
        'format = 1\nname = "bank"\n[[action]]\nname = "bank"\nsays = "at the food bank"\nto = "grocery"\n'
    )
    model = Lockdown(llm=preferring(answer), agents=200, lockdown_day=None, rng=1)
    model.add_feature(path)
    model.run_for(24)
    assert len(model.event_log.to_frame().query("action == 'bank'")) in takers


def test_a_copy_goes_on_as_the_original_does():
    model = Lockdown(llm=alarmed("lockdown"), agents=80, lockdown_day=1, rng=1)
    model.run_for(10)
    twin = copy.deepcopy(model)
    twin.run_for(38)
    model.run_for(38)
    assert model.event_log.to_frame().equals(twin.event_log.to_frame()) and model.daily == twin.daily


def test_a_newcomer_gets_habits_and_someone_removed_makes_no_more_trips():
    model = lived("rules", agents=30)
    gone = next(each for each in model.residents if each.employed)
    newcomer = model.make_resident(gone.person)
    gone.remove()
    model.run_for(24 * 3)
    later = set(model.event_log.to_frame().query("time >= 24")["agent"])
    assert newcomer.unique_id in later and gone.unique_id not in later


def test_burglars_have_habits_too():
    model = Burglary(llm="rules", agents=200, burglars=10, boldness=1.0, rng=1)
    model.run_for(48)
    theirs = model.event_log.to_frame().set_index("agent").loc[[each.unique_id for each in model.burglars]]
    assert {"burgle", "work"} <= set(theirs["action"])


@pytest.mark.parametrize(
    ("settings", "named"),
    [({"decision_hours": [9]}, "decision_hours"), ({"offsets": {"near": 1}}, "offsets.near")],
)
def test_a_setting_of_the_hourly_behaviour_selects_it_and_the_run_says_so(caplog, settings, named):
    with caplog.at_level(logging.WARNING, "llmabm"):
        model = Lockdown(llm=scripted(), agents=5, **settings)
    assert model.behaviour == "hourly" and named in caplog.text and named in " ".join(model.report_limits())
    assert Lockdown(llm=scripted(), agents=5, behaviour="habits", **settings).behaviour == "habits"


def test_a_resident_whose_turn_was_overridden_still_takes_it():
    class Homebody(Resident):
        turns = 0

        async def act(self):
            self.turns += 1

    class Quiet(Lockdown):
        def make_resident(self, person):
            return Homebody(self, person)

    model = Quiet(llm=scripted(), agents=5, rng=1)
    model.run_for(24)
    assert [each.turns for each in model.residents] == [3] * 5


@pytest.mark.usefixtures("undrawn")
def test_every_run_of_a_sweep_has_the_same_behaviour(tmp_path):
    vary = {"decision_hours": [[9, 14, 19], [9]]}
    llmabm.sweep("lockdown", vary, llm="rules", agents=30, days=1, seeds=1, out=tmp_path, progress=False)
    hourly = Lockdown(llm="rules", agents=30, behaviour="hourly", rng=1)
    hourly.run_for(24)
    assert pd.read_csv(tmp_path / "results.csv")["share_at_home"][0] == hourly.daily[0]["share_at_home"]


def test_the_inspector_is_given_the_habit_the_change_and_the_questions():
    model = lived(alarmed(), STORM, agents=40)
    worker = model.event_log.to_frame().query("outcome == 'work_dropped'")["agent"].iloc[0]
    shown = host_of(model).snapshot()["habits"].of(worker)
    assert "work" in [activity for _, activity in shown["stops"]] and shown["news"] == STORM.news
    assert dict(shown["changes"])["work"].startswith("-")
    assert "+12.0" in [question[-1] for question in shown["questions"]]


@pytest.mark.usefixtures("undrawn")
def test_a_run_on_the_real_model_reports_its_habits_and_replays(llm, home, tmp_path):
    done = llmabm.run(
        "lockdown",
        llm=llm,
        agents=200,
        days=2,
        lockdown_day=1,
        review="off",
        out=tmp_path / "run",
        progress=False,
    )
    report = (done.folder / "report.html").read_text(encoding="utf-8")
    for words in ("The day against the diaries", "Departures from habit", "The questions", "uncalibrated"):
        assert words in report
    assert done.daily["visits_shop"].tolist()[1] == 0 < done.daily["visits_shop"][0]
    assert llmabm.replay(done.folder, progress=False).daily.equals(done.daily)
