"""Feature format 2."""

import copy
import logging
import math
import tomllib
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.optimize import brentq
from scripted import preferring, scripted
from worlds import CENTRE, KOTKA, events, feature, lived, town

import llmabm
from llmabm.modelling.host import host_of
from llmabm.models import lockdown
from llmabm.models.burglary import Burglary
from llmabm.models.lockdown import Lockdown, Resident
from llmabm.world.areas import Area

EXAMPLES = Path(lockdown.__file__).with_name("examples")
BEHAVIOURS = pytest.mark.parametrize("behaviour", ["habits", "hourly"])


def test_counts_agree_with_counting_the_agents():
    relations = ["here", "household", "friends", "neighbours", "area", "town"]
    text = (
        "".join(f"[state.n_{each}]\n" for each in relations) + "[state.mean_age]\n[[rule]]\nevery = 'hour'\n"
    )
    text += "".join(f"effects.n_{each} = 'count(age > 40, {each})'\n" for each in relations)
    model = town(text + "effects.mean_age = 'mean(age, household)'", agents=600)
    model.run_for(13)
    at_noon = {each: (each.place, each.at_home) for each in model.residents}
    model.step()
    xy, old = KOTKA.places[["x", "y"]].to_numpy(), [each for each in model.residents if each.age > 40]
    for agent in model.residents[::7]:
        state, (place, _) = agent.state, at_noon[agent]
        assert state["n_town"] == len(old)
        assert state["n_household"] == sum(each.household is agent.household for each in old)
        assert state["mean_age"] == pytest.approx(np.mean([each.age for each in agent.household.members]))
        assert state["n_friends"] == sum(agent.friends.count(each.home) for each in old)
        for name, side in (("n_neighbours", 100), ("n_area", 500)):
            assert state[name] == sum((xy[each.home] // side == xy[agent.home] // side).all() for each in old)
        if not KOTKA.places["dwellings"][place]:
            assert state["n_here"] == sum(at_noon[each][0] == place for each in old)


def test_the_final_size_in_one_well_mixed_place_is_that_of_sir_theory():
    class Hall(llmabm.TownModel):
        has_rules = True

        def __init__(self, seed):
            given = {"beta": 2 / 23, "days_sick": 1, "first_cases": 0.01, "lock_down_at": 2}
            super().__init__(
                llm="rules", town=KOTKA, rng=seed, feature=EXAMPLES / "epidemic.toml", parameters=given
            )
            crowd, state = self.add_crowd(llmabm.TownAgent, 6000), host_of(self).state
            state.move_all(
                np.arange(len(crowd)), np.full(len(crowd), KOTKA.places.query("kind == 'park'").index[0])
            )
            self.run_for(24 * 22)

        def step_agents(self):
            pass

    runs = [pd.DataFrame(Hall(seed).daily).iloc[-1] for seed in range(2)]
    # People can recover in the hour after they fall ill, so they infect others for 23 hours, and R0 is 2.
    theory = brentq(lambda z: 0.99 * math.exp(-2 * z) - (1 - z), 0.1, 1)
    assert max(run["cases"] for run in runs) < 10
    assert np.mean([run["share_infected"] for run in runs]) == pytest.approx(theory, abs=0.02)


MARKET = """
[state.goods]
start = "floor(3 * random())"
min = 0
max = 4
conserved = true

[[place]]
kind = "stall"
count = 2
capacity = {capacity}
state.stock = {stock}

[[action]]
name = "buy"
occasion = "daily"
says = "buy something"
rate = 0.8
chance = 0.9
with = {{ among = "{among}", agrees = true, rate = 0.8 }}
transfer = [
    {{ from = "money", to = "other.money", amount = {price} }},
    {{ from = "other.goods", to = "goods", amount = 1 }},
]

[[action]]
name = "collect"
says = "at the stall"
to = "stall"
hours = 3
rate = 0.7
transfer = [
    {{ from = "there.stock", to = "goods", amount = 2 }},
    {{ from = "money", to = "there.takings", amount = 5 }},
]

[[amend]]
action = "grocery"
transfer = {{ from = "money", to = "there.takings", amount = {price} }}

[measure]
all_money = "sum(money, households) + sum(takings, places)"
all_goods = "sum(goods, town) + sum(stock, 'stall')"
overdrawn = "count(money < 0, households) + count(goods < 0 or goods > 4, town) + count(stock < 0, places)"
"""


@settings(max_examples=12)
@given(
    st.sampled_from(["household", "friends", "neighbours", "here", "area", "town"]),
    st.integers(0, 4000),
    st.integers(0, 6),
    st.integers(0, 41),
    st.sampled_from(["habits", "habits", "hourly"]),
)
def test_money_and_goods_are_conserved_and_capacity_holds(among, price, capacity, stock, behaviour):
    text = MARKET.format(among=among, price=price, capacity=capacity, stock=stock)
    model = town(
        text, agents=150 if behaviour == "habits" else 30, behaviour=behaviour, parameters={"outgoings": 1}
    )
    before, stalls = host_of(model).feature_columns(), model.destinations.matching(("stall",))
    for _ in range(48):
        model.step()
        assert max(len(model.space.occupants(stall)) for stall in stalls) <= capacity
    for day in model.daily:
        assert day["all_money"] == pytest.approx(before["all_money"], rel=1e-9)
        assert (day["all_goods"], day["overdrawn"]) == (before["all_goods"], 0)


def test_a_sale_names_both_and_changes_both():
    model = town(
        """
        [[action]]
        name = "buy_bicycle"
        occasion = "daily"
        says = "buy a neighbour's bicycle"
        when = "bicycles < 1 and age >= 18"
        with.among = "neighbours"
        with.when = "other.bicycles >= 1 and other.age >= 18"
        with.agrees = "sell your bicycle"
        transfer = [
            { from = "money", to = "other.money", amount = 50 },
            { from = "other.bicycles", to = "bicycles", amount = 1 },
        ]
        """,
        agents=1500,
        llm=scripted(lambda prompt, text: -1.0),
        parameters={"outgoings": 1},
    )
    before = {each.unique_id: dict(each.household.state) for each in model.residents}
    model.run_for(24)
    sales, agents = events(model, "buy_bicycle"), {each.unique_id: each for each in model.residents}
    assert set(sales["outcome"]) >= {"done", "declined"} and model.daily[0]["uses_buy_bicycle"] > 20
    done = sales.query("outcome == 'done'")
    for id_, agent in agents.items():
        members = [each.unique_id for each in agent.household.members]
        net = done["agent"].isin(members).sum() - done["other"].isin(members).sum()
        assert agent.household.state["bicycles"] == before[id_]["bicycles"] + net
        assert agent.household.state["money"] == pytest.approx(before[id_]["money"] - 50 * net)
    assert any("Do you sell your bicycle today?" in each.prompt.user for each in model.ledger.answers)


@BEHAVIOURS
def test_working_from_home_takes_the_place_of_the_commute_and_the_sick_stay_off(behaviour):
    usual = lived("", behaviour=behaviour).daily[0]["visits_work"]
    text = "[[action]]\nname = 'remote'\nsays = 'working from home'\ninstead_of = 'work'\nrate = 0.5"
    day = lived(text, behaviour=behaviour).daily[0]
    assert day["visits_work"] < 0.7 * usual and day["uses_remote"] > 0.3 * usual
    model = lived("[[amend]]\naction = 'work'\nwhen = 'age < 40'", behaviour=behaviour)
    assert 0 < len(went := events(model, "work")) < usual
    assert max(model.residents[id_ - 1].age for id_ in went["agent"]) < 40


def test_the_model_says_who_takes_a_new_action_and_the_rate_does_not():
    text = "[[action]]\nname = 'remote'\nsays = 'working from home'\ninstead_of = 'work'\nrate = 0.5"
    assert lived(text, llm=preferring("at work")).daily[0]["uses_remote"] == 0
    assert lived(text, llm=preferring("working from home")).daily[0]["visits_work"] < 10


def test_a_new_place_keeps_its_hours_and_people_go_where_there_is_stock():
    model = lived(
        """
        [[place]]
        kind = "food bank"
        at = [[26.9525, 60.5304], [26.945, 60.535]]
        hours = ["10:00", 15]
        state.stock = 30

        [[rule]]
        of = "food bank"
        when = "day == 1"
        transfer = { from = "outside", to = "stock", amount = 9 }

        [[action]]
        name = "collect"
        occasion = "daily"
        says = "go to the food bank"
        to = "food bank"
        when = "food < 10 and there.stock >= 3"
        transfer = { from = "there.stock", to = "food", amount = 3 }
        rate = 1
        """,
        days=2,
        agents=1000,
    )
    done = events(model, "collect").query("outcome == 'done'")
    assert [day["uses_collect"] for day in model.daily] == [20, 6]
    assert (
        set(done["place"]) == {"food bank #1", "food bank #2"} and (done["time"] % 24).between(10, 14).all()
    )
    assert model.town.fingerprint == KOTKA.fingerprint and len(KOTKA.places) == len(model.town.places) - 2


VOLUNTEERS = """
[[agent]]
kind = "volunteer"
count = 3
hours = [9, 13]
state.parcels = 2

[[action]]
name = "deliver"
by = "volunteer"
says = "take food to someone old"
with = { among = "town", when = "other.age > 75 and not other.helped" }
to = "other"
transfer = { from = "parcels", to = "other.helped", amount = 1 }

[state.helped]

[measure]
people = "count(true, town)"
volunteers = "count(true, 'volunteer')"
were_helped = "sum(helped, town)"
"""


def test_a_new_kind_of_agent_acts_and_is_no_resident():
    model, plain = lived(VOLUNTEERS), lived("")
    assert [model.daily[0][name] for name in ("people", "volunteers", "were_helped")] == [300, 3, 6]
    assert len(host_of(model).made_agents()) == 3
    assert model.daily[0]["share_at_home"] == plain.daily[0]["share_at_home"]
    for _, event in events(model, "deliver").iterrows():
        other = model.crowd[int(event["other"]) - 1]
        assert other.age > 75 and event["place"] == model.ids[other.home] and 9 <= event["time"] < 13


def test_withdrawing_an_extension_takes_its_places_agents_and_shocks_away():
    model = town()
    more = "[[place]]\nkind = 'hut'\n[[shock]]\nname = 'strike'\nnews = 'A strike.'\ncloses = 'school'"
    model.add_feature(feature(VOLUNTEERS + more), extension="x")
    model.run_for(30)
    twin = copy.deepcopy(model)
    model.rulebook.withdraw("x")
    for each in (model, twin):
        each.run_for(18)
    assert (len(model.agents), model.news, model.closed) == (300, "", {len(KOTKA.places)})
    assert (len(twin.agents), twin.news) == (303, "A strike.")


def test_a_shock_starts_and_ends_on_its_conditions_and_tells_banded_values():
    model = lived(
        """
        [state.level]
        of = "town"
        [[rule]]
        of = "town"
        effects.level = "130 if day % 4 < 2 else 0"
        [[shock]]
        name = "alarm"
        news = "The level is about {level}."
        when = "level > 100"
        until = "level < 1"
        closes = "leisure"
        lockdown = true
        [[tell]]
        text = "You are over {age}."
        bands.age = [0, 18, 65]
        """,
        days=6,
        agents=40,
    )
    assert [day["lockdown"] for day in model.daily] == [0, 1, 1, 0, 0, 1]
    assert model.news == "The level is about 100."
    told = {model.rulebook.sentences(each)[-1] for each in model.residents}
    assert told == {"You are over 0.", "You are over 18.", "You are over 65."}


@settings(max_examples=6)
@given(st.floats(-0.01, 0.01), st.floats(80, 500), st.integers(0, 30), st.sampled_from(["habits", "hourly"]))
def test_no_route_uses_a_closed_street_and_nobody_is_in_a_closed_home(east, radius, beds, behaviour):
    area = Area.around(longitude=CENTRE["longitude"] + east, latitude=CENTRE["latitude"], radius_m=radius)
    text = f"[[place]]\nkind = 'shelter'\nshelter = true\ncapacity = {beds}"
    model = town(text, agents=500 if behaviour == "habits" else 60, behaviour=behaviour)
    flood = llmabm.Shock(
        "flood", "", 0, 1, start_hour=11, end_hour=15, area=area, closes_streets=True, closes_homes=True
    )
    model.timeline, state = llmabm.Timeline([flood]), host_of(model).state
    streets, homes = (
        area.reaches(KOTKA.street_table.geometry),
        area.touches(KOTKA) & (KOTKA.places["dwellings"] > 0),
    )
    for hour in range(41):
        model.step()
        assert len(model.space.occupants(len(KOTKA.places))) <= beds
        if 11 <= hour < 39:
            assert model.space.closed_streets == set(np.flatnonzero(streets))
            assert (
                not model.space.footfall()[streets].any() and not state.places["occupancy"][:-1][homes].any()
            )
            assert state.displaced == homes[state.agents["home"]].sum()
    assert state.displaced == 0
    trips = model.event_log.to_frame().query("11 <= time < 39").dropna(subset="metres").head(40)
    model.timeline = llmabm.Timeline([flood.between(0, None)])
    model.step()
    for origin, place, metres in trips[["origin", "place", "metres"]].to_numpy():
        route = model.space.route(origin, place)
        assert model.space.metres(origin, place) == metres and not streets[route].any()
        assert KOTKA.street_table["length"][route].sum() <= metres + 2


@pytest.mark.parametrize(
    ("llm", "stay"), [("rules", False), (preferring("stay"), True), (preferring("walk"), False)]
)
def test_when_a_mode_is_taken_away_agents_decide_what_to_do(llm, stay):
    usual, model = lived("", llm=llm), town(llm=llm)
    model.timeline = llmabm.Timeline([llmabm.Shock("no fuel", "", 0, removes="car")])
    model.run_for(24)
    before, after = usual.event_log.to_frame(), model.event_log.to_frame()
    assert (before["mode"] == "car").sum() > 50 and not (after["mode"] == "car").any()
    assert (after["outcome"].str.endswith("no_transport").sum() > 50) == stay


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("[[rule]]\neffects.fod = '1'", "Did you mean 'food'"),
        ("[measure]\nn = 'count(lonelines > 1, town)'", "Did you mean 'loneliness'"),
        ("[measure]\nn = 'cuont(true, town)'", "Did you mean 'count'"),
        ("[measure]\nn = 'loneliness'", "Use count, sum or mean"),
        ("[[tell]]\ntext = 'You have {fod} left.'", "Did you mean 'food'"),
        ("[[tell]]\nwhen = 'count(true, neighbors) > 1'\ntext = 'x'", "Did you mean 'neighbours'"),
        (
            "[[place]]\nkind = 'food bank'\n[[action]]\nname = 'a'\nsays = 'a'\nto = 'food bnak'",
            "Did you mean 'food bank'",
        ),
        (
            "[[agent]]\nkind = 'patrol'\n[[action]]\nname = 'a'\nsays = 'a'\nby = 'partol'",
            "Did you mean 'patrol'",
        ),
        ("[[action]]\nname = 'a'\nsays = 'a'\ninstead_of = 'wrok'", "Did you mean 'work'"),
        (
            "[[action]]\nname = 'a'\nsays = 'a'\nto = 'shop'\nwhen = 'there.ocupancy > 1'",
            "Did you mean 'occupancy'",
        ),
        ("[[action]]\nname = 'a'\nsays = 'a'\nwhen = 'other.age > 1'", "only an action that has `with`"),
        ("[[rule]]\neffects.money = 'money + 1'", "only a transfer"),
        ("[[shock]]\nname = 's'\nnews = ''\nremoves = 'cars'", "Did you mean 'car'"),
        (
            "[[shock]]\nname = 's'\nnews = ''\ncloses_streets = 'Hidenkirnuntie'",
            "Did you mean 'hiidenkirnuntie'",
        ),
        ("[[place]]\nkind = 'hut'\nat = [60.53, 26.95]", "longitude, latitude"),
        ("[[place]]\nkind = 'hut'\ncount = 101", "from 0 to 100"),
        ("[[agent]]\nkind = 'ant'\ncount = '10 ** 9'", "from 0 to 1,000"),
        ("[[shock]]\nname = 's'\nnews = ''\narea.file = 'x.gpkg'", "only a feature that is read from a file"),
    ],
)
def test_a_mistake_is_named_and_changes_nothing(text, message):
    model = town(agents=5)
    with pytest.raises(llmabm.InputError, match=message):
        model.add_feature(feature(text))
    assert len(model.rulebook.in_force) == 1 and model.town is KOTKA and len(model.agents) == 5


LEAVES = [
    "age",
    "food",
    "role",
    "1e14",
    "0",
    "-2",
    "'a'",
    "here.occupancy",
    "random()",
    "other.age",
    "town",
    "here",
]
LEAVES += ["__import__('os')", "age.__class__", "here.__dict__", "open", "().x", "[age]", "model", "f'{age}'"]
FORMS = [
    "({} ** {})",
    "({} * {})",
    "({} / {})",
    "count({}, {})",
    "sum({}, area) + {}",
    "exp({}) + log({})",
    "{}.{}",
]
FORMS += [
    "mean({}, friends) + {}",
    "({} and {})",
    "{}({})",
    "{}[{}]",
    "(lambda: {})({})",
    "[{} for age in {}]",
]


@pytest.fixture(scope="module")
def small():
    return town(agents=30)


@settings(max_examples=150)
@given(
    st.recursive(
        st.sampled_from(LEAVES),
        lambda inner: st.builds(str.format, st.sampled_from(FORMS), inner, inner),
        max_leaves=6,
    )
)
def test_any_expression_is_refused_or_gives_numbers_or_switches_its_extension_off(small, text):
    try:
        small.add_feature(
            feature(f'[state.x]\n[[rule]]\nevery = "hour"\neffects.x = "{text}"'), extension="x"
        )
    except llmabm.InputError:
        return
    assert not any(word in text for word in ("__", "open", "lambda", "[", "model"))
    small.step()
    assert np.abs(host_of(small).state.agents.variable("x")).max() <= 1e12


def test_a_chain_of_measures_costs_no_more_than_its_length():
    text = "[measure]\nm0 = '1'\n" + "".join(f"m{n + 1} = 'm{n} + m{n}'\n" for n in range(29))
    assert lived(text, agents=5).daily[0]["m29"] == 2**29


def test_format_1_refuses_what_only_format_2_has():
    for text in ("[measure]\nn = '1'", "[[rule]]\nchance = 0.5\neffects.food = '1'"):
        with pytest.raises(llmabm.InputError, match="needs format = 2"):
            feature(text, 1)


def test_a_model_with_no_town_has_parameters_measures_and_partners():
    class Club(llmabm.Model):
        has_rules = True

        def __init__(self, **kwargs):
            super().__init__(llm="rules", rng=1, **kwargs)
            llmabm.Agent.create_agents(self, 50)

    text = """
    parameter.gift = 1
    state.coins = { start = 10, conserved = true }
    measure = { total = "sum(coins, town)", spread = "mean((coins - 10) ** 2, town)" }
    [[action]]
    name = "give"
    occasion = "daily"
    says = "give a coin"
    with.among = "town"
    rate = 1
    transfer = { from = "coins", to = "other.coins", amount = "gift" }
    """
    small, large = (
        list(llmabm.run_days(Club(feature=feature(text), parameters={"gift": n}), 4))[-1] for n in (1, 3)
    )
    assert small["total"] == large["total"] == 500 and 0 < small["spread"] < large["spread"]
    with pytest.raises(llmabm.InputError, match="Did you mean 'gift'"):
        Club(feature=feature(text), parameters={"gfit": 1}).step()


SHELTER = "[[action]]\nname = 'shelter'\nsays = 'at the shelter'\nhours = 24\ncounts_as = 'shelter'\n"


def test_a_condition_that_runs_out_while_agents_decide_admits_no_more():
    class Guest(Resident):
        def own_place(self, name):
            return self.model.shelter if name == "shelter" else super().own_place(name)

    class Sheltering(Lockdown):
        own_places = (*Lockdown.own_places, "shelter")
        facts = Lockdown.facts | {"free_beds": "model.free_beds"}
        shelter = int(KOTKA.places.query("kind == 'park'").index[0])
        free_beds = property(lambda self: 5 - self.today["visits_shelter"])

        def make_resident(self, person):
            return Guest(self, person)

    model = Sheltering(llm=preferring("at the shelter"), agents=100, rng=1)
    model.add_feature(feature(SHELTER + "to = 'shelter'\nwhen = 'free_beds > 0'", 1))
    model.run_for(11)
    assert model.today["visits_shelter"] == len(model.space.occupants(model.shelter)) == 5

    in_bulk = town(llm=preferring("at the shelter"))
    beds = "to = 'park'\nwhen = 'beds > 0'\neffects.beds = 'beds - 1'\n[state.beds]\nof = 'town'\nstart = 5"
    in_bulk.add_feature(feature(SHELTER + beds, 1))
    in_bulk.run_for(24)
    assert in_bulk.rulebook.uses["shelter"] == 5 and in_bulk.town_state["beds"] == 0


@BEHAVIOURS
def test_an_action_that_goes_nowhere_is_counted(behaviour):
    model = town(llm=preferring("Yes", "at home"), agents=20, behaviour=behaviour)
    model.add_feature(
        feature("[[action]]\nname = 'order'\noccasion = 'daily'\nsays = 'order'\ncounts_as = 'online'", 1)
    )
    model.run_for(24)
    assert model.daily[0]["visits_online"] == len(events(model, "order")) > 10


def test_what_is_probably_a_mistake_is_warned_of(caplog):
    text = (
        "[state.stock]\nof = 'place'\n[[action]]\nname = 'a'\nsays = 'a'\nto = 'school'\nwhen = 'stock > 0'\n"
    )
    with caplog.at_level(logging.WARNING):
        town(agents=5).add_feature(
            feature(text + "[[tell]]\nwhen = \"role in ['Nurse', 'retired']\"\ntext = 'x'", 1)
        )
        town("[[action]]\nname = 'b'\nsays = 'b'", agents=5)
    for words in ("role is never 'Nurse'. Did you mean 'nurse'?", "write there.stock", "b states no `rate`"):
        assert words in caplog.text
    assert "retired" not in caplog.text


def test_burglars_live_through_a_flood_and_the_pilot_does_not():
    def made(**settings):
        model = Burglary(
            llm="rules", town=KOTKA, agents=300, burglars=8, lockdown_day=None, rng=1, **settings
        )
        model.run_for(48)
        return model

    flooded = made(feature=EXAMPLES / "flood.toml", parameters={"first_day": 0})
    assert flooded.boldness == made().boldness and flooded.daily[1]["in_shelter"] > 0
    assert np.isfinite(flooded.attempts["metres"]).all()


@pytest.mark.parametrize(
    ("name", "measure", "parameter", "values"),
    [
        ("epidemic", "cases", "first_cases", [0.01, 0.1]),
        ("flood", "in_shelter", "beds", [0, 9]),
        ("fuel", "out_of_fuel", "tank", [100, 2]),
    ],
)
@pytest.mark.usefixtures("undrawn")
def test_an_example_runs_resumes_replays_and_sweeps(name, measure, parameter, values, tmp_path, monkeypatch):
    monkeypatch.setattr(
        "llmabm.runs.driver.write_report", lambda model, record, daily, path, story: path.touch()
    )
    file = EXAMPLES / f"{name}.toml"
    assert len(file.read_text().splitlines()) < 80 and tomllib.loads(file.read_text())["format"] == 2
    given = {"llm": "rules", "agents": 500, "feature": [file], "progress": False}
    own = {"parameters": {parameter: values[1]}}
    llmabm.run("lockdown", days=3, out=tmp_path / "run", **given, **own)
    resumed = llmabm.resume(tmp_path / "run", days=4, progress=False).daily
    assert llmabm.replay(tmp_path / "run", progress=False).daily.equals(resumed)
    llmabm.sweep(
        "lockdown", vary={f"parameters.{parameter}": values}, seeds=1, days=4, out=tmp_path / "s", **given
    )
    swept = pd.read_csv(tmp_path / "s" / "results.csv").query("day == 3").set_index(f"parameters.{parameter}")
    assert swept[measure][values[0]] < swept[measure][values[1]] == resumed[measure][3]


def test_the_real_model_is_asked_about_refuge_travel_offers_and_consent(llm):
    text = """
    [[shock]]
    name = "flood"
    news = ""
    area = { longitude = 26.9525, latitude = 60.5304, radius_m = 300 }
    closes_homes = true
    removes = "car"
    [[action]]
    name = "lend"
    occasion = "daily"
    says = "borrow a ladder"
    when = "role == 'retired'"
    with = { among = "town", when = "other.role == 'retired'", agrees = "lend your ladder" }
    """
    model = town(text, agents=80, llm=llm)
    model.run_for(21)
    asked = {question.prompt.template: answer for question, answer in model.ledger.answers.items()}
    assert (
        {"refuge", "travel", "daily"} <= asked.keys()
        and len(events(model, "evacuate"))
        and len(events(model, "lend"))
    )
    assert all(0 < max(asked[name].values()) < 1 for name in ("refuge", "travel"))


def test_an_action_with_a_mode_is_made_by_it_until_a_shock_takes_it_away():
    text = (
        '[[action]]\nname = "ride"\noccasion = "daily"\nsays = "ride"\nto = "park"\nmode = "bus"\nrate = 1\n'
    )
    text += '[[shock]]\nname = "strike"\nnews = "No buses."\nstart = 1\nremoves = "bus"\n'
    rides = events(lived(text, days=2, agents=40), "ride")
    assert set(rides.query("time < 24")["mode"]) == {"bus"}
    assert set(rides.query("time >= 24")["outcome"]) == {"no_transport"}
