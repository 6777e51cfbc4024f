import copy
import json
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from alarms import alarmed
from hypothesis import given
from hypothesis import strategies as st
from scripted import scripted

import llmabm
from llmabm.modelling.host import host_of
from llmabm.models.burglary import Burglary
from llmabm.models.lockdown import Lockdown, Resident
from llmabm.world.habits.draws import uniform_at, uniforms_at
from llmabm.world.maps import loading
from llmabm.world.population.commuting import match_at_once, match_in_turn

STORM = llmabm.Shock("storm", "A storm is raging.", 1, closes=("leisure",))


def lived(kind=Lockdown, llm="rules", days=2, **settings):
    model = kind(llm=llm, lockdown_day=None, rng=3, **({"agents": 200} | settings))
    model.timeline = llmabm.Timeline([STORM])
    model.run_for(24 * days)
    return model


def objects(model):
    return len(host_of(model).made_agents())


class Apart(Resident):
    """Features cannot read its facts from the columns, so they run on it alone."""

    @property
    def employed(self):
        return self._employed

    @employed.setter
    def employed(self, value):
        self._employed = value

    def draw(self, purpose):
        return super().draw(purpose)


class OneByOne(Lockdown):
    def make_resident(self, person):
        return Apart(self, person)


def test_rows_in_bulk_and_objects_one_at_a_time_give_the_same_run():
    bulk, single = lived(llm=alarmed()), lived(OneByOne, alarmed())
    assert objects(bulk) == 0 and single.crowd is None and single.behaviour == "habits"
    assert bulk.daily == single.daily
    assert bulk.event_log.to_frame().equals(single.event_log.to_frame())
    for a, b in zip(bulk.residents, single.residents, strict=True):
        assert (a.person, a.place, a.state, a.household.state) == (
            b.person,
            b.place,
            b.state,
            b.household.state,
        )
    assert np.array_equal(bulk.space.footfall(), single.space.footfall())


def test_each_resident_stepped_alone_makes_the_trips_that_it_makes_among_the_rest():
    class Alone(llmabm.TownModel):
        has_rules = True

        def __init__(self, only):
            super().__init__(llm="rules", rng=3)
            self.timeline = llmabm.Timeline([STORM])
            crowd = self.add_crowd(llmabm.TownAgent, 60)
            self.habits = llmabm.DailyHabits(self)
            self.habits.add(crowd if only is None else [crowd[only]])
            self.run_for(48)

        def step_agents(self):
            self.habits.step()

    together = Alone(None).event_log.to_frame()
    alone = pd.concat(Alone(row).event_log.to_frame() for row in range(0, 60, 10))
    among = together[together["agent"].isin(alone["agent"])].sort_values("agent", kind="stable")
    assert len(alone) > 10 and alone.reset_index(drop=True).equals(among.reset_index(drop=True))


def test_taking_one_resident_makes_only_its_household_and_changes_nothing():
    looked = Lockdown(llm="rules", agents=200, lockdown_day=None, rng=3)
    looked.timeline = llmabm.Timeline([STORM])
    looked.run_for(30)
    someone = looked.crowd[17]
    assert objects(looked) == someone.household.size and someone in looked.space.occupants(someone.place)
    assert [agent.unique_id for agent in looked.agents] == list(range(1, 201))
    looked.run_for(18)
    assert looked.event_log.to_frame().equals(lived().event_log.to_frame())


def test_burglars_see_the_crowd_without_making_objects_of_it():
    model = lived(Burglary, agents=2000, burglars=20, boldness=1.0, sharpness=0)
    assert objects(model) < 200 and model.attempts["occupied"].nunique() == 2
    twin = copy.deepcopy(model)
    assert twin.town is model.town and objects(twin) == objects(model)
    for each in (model, twin):
        each.run_for(24)
    assert twin.daily == model.daily


@given(st.text(max_size=8), st.lists(st.integers(0, 2**40), max_size=5))
def test_a_counters_number_is_the_same_alone_and_in_bulk(key, counters):
    assert uniforms_at(key, np.array(counters, np.int64)).tolist() == [uniform_at(key, n) for n in counters]


@given(st.lists(st.integers(0, 9), min_size=1, max_size=30), st.floats(0, 1), st.integers(0, 99))
def test_matching_a_city_at_once_places_everyone_within_the_room(room, share, seed):
    rng, room = np.random.default_rng(seed), np.array(room)
    homes, places = (rng.random((count, 2)) @ [5000, 5000j] for count in (int(share * room.sum()), len(room)))
    assert (np.bincount(match_at_once(homes, places, room, 800, rng), minlength=len(room)) <= room).all()


def test_matching_at_once_gives_journeys_as_long_as_matching_in_turn():
    rng = np.random.default_rng(1)
    homes, places = (rng.random((count, 2)) @ [9000, 9000j] for count in (4000, 300))
    a, b = (match(homes, places, np.full(300, 16), 800, rng) for match in (match_at_once, match_in_turn))
    assert abs(places[a] - homes).mean() == pytest.approx(abs(places[b] - homes).mean(), rel=0.06)


def test_rich_personas_are_answered_in_bulk_by_an_audited_emulator():
    llm = scripted(lambda prompt, text: -1 - (text == "Yes") * prompt.facts.get("age", 0) / 100)
    model = lived(llm=llm, agents=6000, personas="rich", emulate=0.05)
    asked = [
        question for question in model.ledger.answers if question.prompt.template.endswith("rich_departure")
    ]
    assert 0 < len(asked) <= 2000 < 5000 < model.ledger.stats["emulated"] and objects(model) == 0


def test_the_real_model_is_asked_about_the_news_for_each_rich_persona(llm):
    model = Lockdown(llm=llm, agents=6, lockdown_day=0, personas="rich", rng=1)
    model.step()
    own = [a for q, a in model.ledger.answers.items() if q.prompt.template.endswith("rich_departure")]
    assert len({answer["Yes"] for answer in own}) > 2


@pytest.mark.usefixtures("undrawn")
def test_a_sweep_loads_its_town_once_and_gives_the_rows_of_single_runs(tmp_path, monkeypatch):
    loads, load = [], loading._load
    monkeypatch.setattr(loading, "_load", lambda source: loads.append(source) or load(source))
    settings = {"llm": "rules", "agents": 50, "days": 2, "progress": False}
    llmabm.sweep(
        "lockdown", vary={"lockdown_day": [0, 1]}, seeds=3, workers=1, out=tmp_path / "s", **settings
    )
    assert len(loads) <= 2
    swept = pd.read_csv(tmp_path / "s" / "results.csv").query("lockdown_day == 1 and seed == 2")
    single = llmabm.run("lockdown", lockdown_day=1, seed=2, out=tmp_path / "r", **settings).daily
    assert swept[single.columns].reset_index(drop=True).equals(single)


def test_a_run_loads_no_library_that_it_does_not_use_and_mesa_geo_still_gets_them():
    program = """
import json, sys
from llmabm.models.lockdown import Lockdown
model = Lockdown(llm="rules", agents=5)
model.run_for(24)
print(json.dumps(sorted({"libpysal", "matplotlib", "networkx", "rasterio", "sklearn"} & sys.modules.keys())))
import mesa_geo, numpy, shapely
image = mesa_geo.ImageLayer(numpy.ones((1, 2, 2)), "EPSG:4326", [0, 0, 1, 1])
assert image.to_crs(3857).total_bounds[2] > 1000
space = mesa_geo.GeoSpace("EPSG:3857")
a, b = (mesa_geo.GeoAgent(model, shapely.box(x, 0, x + 1, 1), "EPSG:3857") for x in (0, 1))
space.add_agents([a, b])
assert space.get_neighbors(a) == [b]
"""
    assert json.loads(subprocess.check_output([sys.executable, "-c", program])) == []
