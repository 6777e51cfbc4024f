import geopandas as gpd
import numpy as np
import pandas as pd
import pytest
from scripted import scripted
from shapely import Point, box
from world.sample_maps import BUILDINGS, STREETS, frame, geopackage

import llmabm
from llmabm import InputError
from llmabm.models.burglary import Burglary
from llmabm.models.lockdown import Lockdown
from llmabm.world.maps.storage import write_town
from llmabm.world.town import content_hash

WEST, EAST, FAR = box(-5, -5, 45, 205), box(45, -5, 400, 205), box(9000, 0, 9100, 100)
AREAS = [
    (shape, {"fid_": n, "name": name, "code": f"00{n}", "wet": n == 1})
    for n, (shape, name) in enumerate([(WEST, "West"), (EAST, "East"), (FAR, "Far")], 1)
]


@pytest.fixture(scope="module")
def village(tmp_path_factory):
    folder = tmp_path_factory.mktemp("village")
    rated = [(shape, tags | {"rating": n, "kind": f"k{n}"}) for n, (shape, tags) in enumerate(BUILDINGS)]
    shop = [(Point(115, 10), {"shop": "bakery", "opened": 1999})]
    geopackage(folder / "map.gpkg", buildings=rated, streets=STREETS, shops=shop)
    frame(AREAS, 4326).to_file(folder / "areas.geojson")
    (folder / "index.csv").write_text("code;deprivation;faith\n2;7,5;None\n1;30,25;NA\n9;x;y\n")
    sources = {"areas": folder / "areas.geojson", "area_data": folder / "index.csv"}
    llmabm.import_town(folder / "map.gpkg", folder / "town", **sources)
    return folder


def test_a_town_keeps_its_areas_and_their_columns(village):
    town = llmabm.load_town(village / "town")
    assert town.areas[["area_id", "name", "deprivation"]].to_numpy().tolist() == [
        ["001", "West", 30.25],
        ["002", "East", 7.5],
    ]
    homes = town.places.query("kind == 'home'").sort_values("x")
    assert homes["area_id"].tolist() == ["001", "001", "002", "002", "002"]
    assert [town.area_of(homes["id"].iloc[n]).faith for n in (0, -1)] == [None, "None"]
    assert town.area_of("out-of-town:shop").deprivation is None


def test_places_keep_the_columns_of_their_row_and_their_building(village):
    places = llmabm.load_town(village / "town").places
    assert places.query("kind == 'home'").sort_values("x")["rating"].tolist() == [0, 1, 2, 3, 4]
    assert places.query("label == 'bakery'")[["opened", "rating", "own_kind"]].to_numpy().tolist() == [
        [1999, 4, "k4"]
    ]


def test_a_column_that_is_added_to_a_town_is_stored_and_changes_only_its_content_hash(tmp_path, caplog):
    town = llmabm.load_town("kotka")
    places = town.places.assign(
        risk=np.where(town.places.index % 2, 0.5, np.nan), odd=[[1]] * len(town.places)
    )
    write_town(llmabm.Town(town.name, town.crs, places, town.street_table), tmp_path / "town")
    again = llmabm.load_town(tmp_path / "town")
    assert again.places["risk"].equals(places["risk"]) and "'odd' of the places is not stored" in caplog.text
    assert again.fingerprint == town.fingerprint == content_hash(town) != content_hash(again)


def test_a_cell_that_spoils_a_column_of_numbers_is_named(village, tmp_path, caplog):
    areas = frame([(box(x, -5, x + 50, 205), {"code": f"A{x}"}) for x in (0, 50, 100)])
    (tmp_path / "index.csv").write_text("About,Values\ncode,score\nA0,1.5\nA50,#DIV/0!\nA100,3\n")
    town = llmabm.load_town(village / "town", areas=areas, area_data=tmp_path / "index.csv")
    assert town.areas["score"].tolist() == ["1.5", "#DIV/0!", "3"]
    assert "#DIV/0!" in caplog.text and "kept as text" in caplog.text


def test_areas_that_miss_or_overlap_are_reported(village, caplog):
    with pytest.raises(InputError, match="No home in the town lies in an area"):
        llmabm.load_town(village / "town", areas=frame(AREAS[2:]))
    with pytest.raises(InputError, match="that has a CRS"):
        llmabm.load_town(village / "town", areas=gpd.GeoDataFrame(geometry=[WEST]))
    with pytest.raises(InputError, match="has no areas"):
        llmabm.load_town("kotka", area_data=village / "index.csv")
    town = llmabm.load_town(village / "town", areas=frame([(WEST.union(EAST), {}), (WEST, {})]))
    assert town.places.query("kind == 'home'").sort_values("x")["area_id"].tolist() == list("22111")
    assert "lie in several areas" in caplog.text


def test_agents_and_prompts_read_areas_and_attributes(village, tmp_path):
    (tmp_path / "people.csv").write_text(
        "household,age,home,income,postcode,rol\n1,40,buildings:0,1200,0150,\n2,70,buildings:3,,{{ 1 }},x\n"
    )
    (tmp_path / "who.jinja").write_text("{{ area.name }} {{ area['deprivation'] }} {{ person.postcode }}")
    (tmp_path / "more.jinja").write_text('{% include "who.jinja" %} {{ home.rating }} {{ here.kind }}')
    (tmp_path / "wrong.jinja").write_text("{{ area.deprived }}")
    model = Lockdown(
        llm=scripted(), town=village / "town", people=tmp_path / "people.csv", agents=None, prompts=tmp_path
    )
    one, other = model.agents
    assert (one.area.deprivation, one.area.wet, other.area["name"]) == (30.25, True, "East")
    assert (one.person.attributes.income, other.person.attributes.income) == (1200, None)
    assert model.crowd.people.attributes["postcode"].tolist() == ["0150", "{{ 1 }}"]
    assert [each.prompt("more").user for each in (one, other)] == [
        "West 30.25 0150 0.0 home",
        "East 7.5 {{ 1 }} 3.0 home",
    ]
    with pytest.raises(InputError, match="Did you mean 'deprivation'"):
        one.prompt("wrong")
    one.area = "a released subclass's own"
    assert one.area.startswith("a released")


def test_boundaries_give_a_scenarios_agents_their_areas(village):
    model = Lockdown(
        llm="rules", town=village / "map.gpkg", boundaries=village / "areas.geojson", agents=None
    )
    assert {agent.area.code for agent in model.agents} == {"001", "002"}


def test_a_place_can_be_given_by_its_row_or_its_id(village):
    town = llmabm.load_town(village / "town")

    def visit(name):
        model = Burglary(llm="rules", town=town, agents=6, burglars=1, boldness=1, rng=1)
        (burglar,), school = model.burglars, town.places.index[town.places["kind"] == "school"][0]
        model.timeline = llmabm.Timeline([llmabm.Shock("shut", "", 0, closes=[name(school)])])
        burglar.base, burglar.place = name(school), name(2)
        burglar.try_target(
            model.rulebook.actions["burgle"], name(1), model.sights.look(name(1), model.random)
        )
        model.record_event(burglar, "note", name(3))
        model.count_at(name(3), "notes")
        seen = model.space.metres(name(0), name(3)), model.space.route(name(0), name(3)).tolist()
        states = model.place_state[name(1)], len(model.space.occupants(name(1))), model.called(name(1))
        return seen, states, burglar.base, model.closed, model.event_log.to_frame(), model.attempts

    by_row, by_id = visit(lambda row: row), visit(lambda row: town.places["id"][row])
    assert by_row[:4] == by_id[:4] and len(by_row[3]) == 1
    for one, other in zip(by_row[4:], by_id[4:], strict=True):
        pd.testing.assert_frame_equal(one, other)
    for wrong in ("nowhere", -1, 10**6, 1.5):
        with pytest.raises(InputError, match="There is no place"):
            town.row_of(wrong)
