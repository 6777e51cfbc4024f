"""Features of format 2 that are easily written, and could give a wrong number in silence."""

import logging
import re
from pathlib import Path

import geopandas as gpd
import pytest
import shapely
from worlds import CENTRE, events, feature, lived, town

import llmabm
from llmabm.engine.departures import store
from llmabm.lab.shocks.cases import read_cases
from llmabm.modelling.town_report import _closures
from llmabm.models.lockdown import Lockdown


def test_agents_of_a_new_kind_are_in_no_count_or_rule_of_residents():
    text = """
        [state.ruled]
        of = 'town'
        [[rule]]
        of = 'household'
        effects.ruled = 'ruled + 1'
        [measure]
        homes = 'count(true, households)'
        times = 'ruled'
        placed = "count(here.kind != 'park' or true, town)"
    """
    plain, busy = (
        lived(text + more, agents=30).daily[0] for more in ("", "[[agent]]\nkind = 'v'\ncount = 7")
    )
    assert plain["homes"] == busy["homes"] == busy["times"]
    assert busy["placed"] == 30


def test_the_areas_are_just_the_towns_own():
    x, y = CENTRE.values()
    halves = [shapely.box(x - 0.1, y - 0.1, x, y + 0.1), shapely.box(x, y, x + 0.1, y + 0.1)]
    areas = gpd.GeoDataFrame({"code": ["W1", "E2"], "need": [10, 30]}, geometry=halves, crs=4326)
    text = """
        [state.grant]
        of = 'area'
        start = 'need'
        [[rule]]
        of = 'area'
        effects.grant = 'grant + need'
        [measure]
        n = 'count(true, areas)'
        usual = 'mean(grant, areas)'
    """
    model = Lockdown(llm="rules", town=llmabm.load_town("kotka", areas=areas), agents=30, rng=1)
    model.add_feature(feature(text))
    model.run_for(24)
    assert (model.daily[0]["n"], model.daily[0]["usual"]) == (2, 40)


def test_a_starting_value_can_read_any_other():
    text = """
        [state]
        first_cases = { of = 'town', start = 'count(sick, town)' }
        supplies = { of = 'town', start = "sum(stock, 'depot')" }
        sick = { start = 'frail' }
        frail = { start = 'age > 40' }
        [[place]]
        kind = 'depot'
        count = 2
        state.stock = 'first_cases'
    """
    model = town(text, agents=30)
    old = sum(each.age > 40 for each in model.residents)
    assert (model.town_state["first_cases"], model.town_state["supplies"]) == (old, 2 * old) != (0, 0)


def test_a_shock_does_not_start_while_its_end_holds():
    model = lived("[[shock]]\nname = 's'\nnews = ''\nuntil = 'day >= 1'\nlockdown = true", 4, agents=5)
    assert [row["lockdown"] for row in model.daily] == [1, 0, 0, 0]


def test_taking_a_mode_from_some_people_closes_no_place():
    text = "[[shock]]\nname = 's'\nnews = ''\nremoves = 'car'\namong = 'age > 70'\n"
    model = town(text + "area = { longitude = 26.9525, latitude = 60.5304, radius_m = 900 }", agents=5)
    model.step()
    assert not model.closed


def test_nobody_pays_an_amendment_for_an_action_that_turns_them_away():
    text = """
        [state]
        stock = { of = 'town', start = 3 }
        fees = { of = 'town' }
        [[action]]
        name = 'take'
        says = 'take one'
        occasion = 'daily'
        rate = 1
        transfer = { from = 'stock', to = 'outside', amount = 1 }
        [[amend]]
        action = 'take'
        transfer = { from = 'outside', to = 'fees', amount = 1 }
    """
    model = lived(text, agents=150)
    assert "cannot_pay" in set(events(model, "take")["outcome"])
    assert (model.town_state["stock"], model.town_state["fees"]) == (0, 3)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("[parameter]\ncapacity = 5\n[measure]\nn = 'sum(capacity, places)'", "Rename one"),
        ("[measure]\ndisplaced = '1'\nn = 'count(displaced, town)'", "Rename one"),
        ("[measure]\nn = 'age'", "age is of each agent.*Use count"),
        ("[[tell]]\nwhen = 'occupancy > 3'\ntext = 'a'", "Write here.occupancy"),
        ("[measure]\nn = '2 ^ 3'", "Write a power with"),
        ("[state.n]\nstart = 'role'", "text or a missing value where a number is needed"),
        ("[rule]\neffects.food = 1", r"head each with \[\[rule"),
        ("[[action]]\nname = 'a'\nsays = 'a'\nwith = 'friends'", "this takes a table"),
        ("[[rule]]\ntransfer = { from = 'money', to = 'outside', amount = -5 }", "cannot be negative"),
        ("[[shock]]\nname = 's'\nnews = ''\nstart = 2020-03-17", "Only a timeline takes dates"),
    ],
)
def test_a_mistake_is_explained(text, message):
    with pytest.raises(llmabm.InputError, match=message):
        town(text, agents=5)


def test_the_users_own_income_is_not_hidden_by_the_built_in_one(tmp_path):
    (people := tmp_path / "people.csv").write_text("household,age,income\n1,40,20000\n2,50,30000\n")
    model = lived("[measure]\nusual = 'mean(income, town)'", agents=None, people=people)
    assert model.daily[0]["usual"] == 25000
    with pytest.raises(llmabm.InputError, match="income is a fact or a column"):
        model.add_feature(feature("[measure]\nsaved = 'sum(money, households)'", name="more"))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("[[shock]]\nname = 'flood'\nnews = ''\n[measure]\nn = \"during('flod')\"", "Did you mean 'flood'"),
        ("[measure]\nn = 'sum(money, town)'", "sum(money, households) adds it once"),
        ("[measure]\nn = \"count(age == '3', town)\"", "age is a number"),
        ("[[action]]\nname = 'a'\nsays = 'a'\nto = 'home'\nrate = 1", "leave out `to`"),
    ],
)
def test_what_would_give_a_wrong_number_is_warned_of(text, message, caplog):
    with caplog.at_level(logging.WARNING):
        town(text, agents=5)
    assert message in caplog.text


def test_the_examples_in_the_manual_load_and_are_taken_up():
    page = (Path(__file__).parents[2] / "docs/reference/features.md").read_text()
    first, *others = re.findall(r"(?s)```toml\n(.*?)```", page)
    model = lived(first.split("\n", 2)[2] + "".join(others), 2)
    for name in ("collect_food", "deliver"):
        assert sum(row[f"uses_{name}"] for row in model.daily) > 0


def test_an_edited_extension_leaves_its_old_places_behind():
    model = town(agents=5)
    for count in (2, 3):
        text = f"""
            place = [{{ kind = 'depot', count = {count} }}]
            agent = [{{ kind = 'porter', count = 3, base = 'depot', hours = [1, 2] }}]
            [measure]
            depots = "count(true, 'depot')"
            among_all = "count(kind == 'depot', places)"
            manned = "count(occupancy > 0 and not closed, 'depot')"
        """
        model.add_feature(feature(text), extension="depots")
        model.run_for(24)
    assert [model.daily[-1][name] for name in ("depots", "among_all", "manned")] == [3, 3, 3]


def test_pasted_news_has_ordinary_spaces(tmp_path):
    keys = "name = 's'\nnews = 'A\xa0flood.'\n"
    (path := tmp_path / "cases.toml").write_text(f"format = 1\n[[case]]\n{keys}observed.work = -5", "utf-8")
    assert read_cases([path])[0][0].news == feature(f"[[shock]]\n{keys}").shock[0].news == "A flood."


def test_a_fitted_curve_must_be_whole(tmp_path):
    whole = (Path(store.__file__).with_name("curves") / "smollm3-3b.toml").read_text()
    (path := tmp_path / "curve.toml").write_text(re.sub(r"(?m)^replaced.*", "", whole))
    with pytest.raises(llmabm.InputError, match="replaced is missing"):
        store.read_curve(path)


def test_the_report_says_all_that_a_shock_closes():
    keys = "closes = 'park'\ncloses_homes = true\ncloses_streets = true\nremoves = 'bus'\n"
    area = "area = { longitude = 26.9525, latitude = 60.5304, radius_m = 400 }"
    (model := town(f"[[shock]]\nname = 's'\nnews = ''\n{keys}{area}", agents=5)).step()
    assert _closures(model.timeline.shocks[0]) == "park, homes, streets in its area, travel by bus"
