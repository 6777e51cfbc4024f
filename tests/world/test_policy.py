import json

import geopandas as gpd
import pytest
from world.toy_town import UTM, box, degrees, toy_town

from llmabm.errors import InputError
from llmabm.world.policy import Area, Shock, Timeline, read_timeline

TOWN = toy_town(homes=40)


def closed(timeline, day=0, hour=12):
    timeline.check(TOWN)
    return sorted(TOWN.places["label"].iloc[list(timeline.closed(TOWN, day, hour))])


def read(folder, text):
    (folder / "policy.toml").write_text(
        f'format = 1\n[[shock]]\nname = "x"\nnews = "News."\n{text}\n', "utf-8"
    )
    return read_timeline(folder / "policy.toml")


def test_shocks_overlap_and_end_before_their_end_day():
    first = Timeline([Shock("strike", "No school.", 1, 3, closes=("school",))])
    both = first.with_shock(Shock("lockdown", "Stay in.", 2, closes=("pub",), lockdown=True))
    assert [both.news(day) for day in range(4)] == ["", "No school.", "No school. Stay in.", "Stay in."]
    assert [both.locked_down(day) for day in range(4)] == [False, False, True, True]
    assert [closed(both, day) for day in (0, 2, 3)] == [[], ["pub", "school", "school"], ["pub"]]
    assert len(both.in_force(2)) == 2
    assert len(first.shocks) == 1


@pytest.mark.parametrize(
    ("entry", "labels"),
    [
        ("Leisure", ["cafe", "leisure", "pub"]),  # the place out of town too
        ("park", ["park", "park"]),  # but not the pub called Park
        ("office", ["office", "office"]),
        ("CAFÉ MÜLLER", ["cafe"]),
        ("p40", ["supermarket"]),
    ],
)
def test_a_closure_names_a_kind_a_label_a_name_or_an_id(entry, labels):
    assert closed(Timeline([Shock("x", "", 0, closes=(entry,))])) == labels


def test_a_curfew_wraps_midnight_and_spares_homes():
    curfew = Timeline([Shock("curfew", "", 0, closes=("everything",), hours=(20, 6))])
    assert [len(closed(curfew, hour=hour)) for hour in (0, 5.5, 6, 19.5, 20)] == [16, 16, 0, 0, 16]


def test_closures_are_the_same_object_until_they_change():
    timeline = Timeline([Shock("a", "A", 0, 2, closes=("pub",)), Shock("b", "B", 2, 4, closes=("pub",))])
    assert timeline.closed(TOWN, 0, 9) is timeline.closed(TOWN, 3, 21)
    assert timeline.closed(toy_town(homes=20), 3, 21) == {26}


@pytest.mark.parametrize(
    ("entry", "message"),
    [("pubs", "Did you mean 'pub'"), ("zzz", "The kinds are: grocery"), ("home", "homes never close")],
)
def test_a_closure_that_matches_nothing_is_named(entry, message):
    with pytest.raises(InputError, match=message):
        Timeline([Shock("x", "", 0, closes=(entry,))]).check(TOWN)


def test_a_flood_closes_what_lies_in_a_circle(tmp_path):
    longitude, latitude = degrees(0, -100)
    area = f"start = 0\narea = {{ longitude = {longitude}, latitude = {latitude}, radius_m = 150 }}"
    assert closed(read(tmp_path, area)) == ["clothes", "office", "supermarket"]
    assert closed(read(tmp_path, area + '\ncloses = "shop"')) == ["clothes"]
    swapped = Area.around(longitude=latitude, latitude=longitude, radius_m=150)
    with pytest.raises(InputError, match="not swapped"):
        Timeline([Shock("flood", "", 0, area=swapped)]).check(TOWN)


@pytest.mark.parametrize("name", ["flood.geojson", "flood.gpkg", "flood.shp", "flood.parquet"])
def test_a_flood_from_a_file_is_recorded_without_the_file(tmp_path, name):
    flood = gpd.GeoDataFrame({"depth": [1]}, geometry=[box(550, -300, 750, 0)], crs=UTM).to_crs(3857)
    (flood.to_parquet if name.endswith("parquet") else flood.to_file)(tmp_path / name)
    timeline = read(tmp_path, f'start = 0\nhours = [9, 17]\narea = {{ file = "{name}" }}')
    again = Timeline.from_records(json.loads(json.dumps(timeline.as_records())))
    assert again.shocks == timeline.shocks
    assert closed(again) == ["cafe", "pub"]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ('{"type": "Point", "coordinates": [0, 0]}', "no polygons"),
        ('{"type": "Polygon", "coordinates": [[[0, 0], [0, 900], [900, 0], [0, 0]]]}', "real CRS"),
        ("[1]", "not a map"),
        ('{"features": [', "cut short"),
    ],
)
def test_a_bad_outline_is_named(tmp_path, content, message):
    (tmp_path / "flood.geojson").write_text(content)
    with pytest.raises(InputError, match=message):
        Area.from_file(tmp_path / "flood.geojson")


def test_a_shapefile_needs_its_crs(tmp_path):
    gpd.GeoDataFrame({"depth": [1]}, geometry=[box(0, 0, 9, 9)], crs=UTM).to_file(tmp_path / "flood.shp")
    (tmp_path / "flood.prj").unlink()
    with pytest.raises(InputError, match="no coordinate system"):
        Area.from_file(tmp_path / "flood.shp")


@pytest.mark.parametrize(
    "start", ["7", '"day 7"', "2020-03-23", "20200323", '"23/03/2020"', "2020-03-23T00:00:00"]
)
def test_a_start_is_a_day_or_a_date(tmp_path, start):
    timeline = read(tmp_path, f'Start = {start}\nCLOSES = "pub"\nhours = ["20:30", 06:00:00]')
    assert timeline.shocks == (Shock("x", "News.", 7, closes=("pub",), hours=(20.5, 6)),)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "shock #1.start: this setting is missing"),
        ('start = "01/04/2020"', "could be 1 April 2020 or 4 January"),
        ("start = -1", "counted from 0"),
        ("start = 3\nend = 3", "policy.toml.*later than the start"),
        ("start = 3\nclose = ['pub']", "Did you mean 'closes'"),
        ("start = 3\nhours = [20, 6]", "closes nothing"),
        ("start = 3\nhours = [20, 30]\ncloses = 'pub'", "from 0 to 24"),
        ("start = 3\narea = { radius_m = 5 }", "either longitude"),
        ("start = 3\narea = { file = 'gone.gpkg' }", "no file"),
    ],
)
def test_mistakes_in_a_timeline_are_named(tmp_path, text, message):
    with pytest.raises(InputError, match=message):
        read(tmp_path, text)


def test_a_shock_that_is_over_before_the_run_is_announced(tmp_path, caplog):
    assert read(tmp_path, "start = 2019-01-01\nend = 2019-02-01").news(0) == ""
    assert "ends before the run starts" in caplog.text
