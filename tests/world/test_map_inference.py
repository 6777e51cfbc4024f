import pyproj
import pytest
from hypothesis import given
from hypothesis import strategies as st
from shapely import LineString, Point, Polygon, box
from world.sample_maps import (
    BUILDINGS,
    CRS,
    STREET_KM,
    STREETS,
    assert_sound,
    geopackage,
    inside,
    osm,
    untagged,
)

from llmabm.errors import InputError
from llmabm.world.maps import load_town, tags, uses, words
from llmabm.world.maps.build import build_town
from llmabm.world.maps.raw import RawMap, Record, Way, plain
from llmabm.world.streets import Router

HOUSE = (box(180, 180, 190, 190), {"building": "house"})
YES = {"building": "yes"}


@pytest.fixture
def labels(tmp_path):
    """Return the labels of the places that some shapes give, beside a house that makes the map valid."""

    def labels(*rows):
        town = load_town(osm(tmp_path / "map.osm", [HOUSE, *rows, *STREETS]))
        assert_sound(town)
        return sorted(inside(town).query("id != 'w1'")["label"])

    return labels


def test_several_shops_and_the_flats_above_them(labels):
    assert labels(
        (box(10, 10, 40, 25), {"building": "apartments"}),
        (Point(15, 15), {"shop": "jewelry"}),
        (Point(25, 15), {"amenity": "pub"}),
        (Point(35, 15), {"shop": "vacant"}),
    ) == ["block of flats", "jeweller's", "pub"]


@pytest.mark.parametrize(("levels", "expected"), [("1", []), ("2", ["flat above a shop"])])
def test_a_vacant_shop_leaves_only_its_upstairs(labels, levels, expected):
    assert (
        labels((box(10, 10, 20, 20), {"building": "retail", "shop": "vacant", "building:levels": levels}))
        == expected
    )


def test_a_place_mapped_as_both_outline_and_point_counts_once(labels):
    shop = {"shop": "supermarket", "name": "Big"}
    assert labels((box(10, 10, 50, 50), YES | shop), (Point(20, 20), shop)) == ["supermarket"]


def test_a_school_takes_in_its_buildings_and_pitches(labels):
    assert labels(
        (box(5, 5, 95, 95), {"amenity": "school"}),
        (box(10, 10, 20, 20), YES),
        (box(30, 10, 60, 30), {"building": "school"}),
        (box(10, 50, 60, 90), {"leisure": "pitch"}),
    ) == ["school"]


@pytest.mark.parametrize(
    ("landuse", "expected"),
    [("residential", ["house"]), ("industrial", ["factory"]), ("retail", ["shop"]), ("garages", [])],
)
def test_land_use_types_a_building(labels, landuse, expected):
    assert labels((box(5, 5, 95, 95), {"landuse": landuse}), (box(10, 10, 20, 20), YES)) == expected


@pytest.mark.parametrize(
    ("width", "depth", "expected"),
    [
        (4, 5, []),
        (10, 10, "house"),
        (22, 15, "house"),
        (60, 9, "row of houses"),
        (60, 16, "block of flats"),
        (60, 50, "workplace"),
    ],
)
def test_size_and_shape_type_a_building(labels, width, depth, expected):
    assert labels((box(10, 10, 10 + width, 10 + depth), YES)) == ([expected] if expected else [])


def test_a_garage_is_told_from_a_small_terraced_house(labels):
    large = (box(10, 10, 22, 22), YES)
    assert labels(large, (box(26, 10, 32, 18), YES)) == ["house"]
    assert labels(large, (box(26, 10, 32, 18), YES), (box(32, 10, 38, 18), YES)) == ["house"] * 3


def test_back_gardens_are_not_parks(labels):
    assert labels(
        (box(10, 10, 40, 40), {"leisure": "garden"}),
        (box(50, 10, 90, 40), {"leisure": "park", "access": "private"}),
        (box(10, 50, 90, 90), {"leisure": "park"}),
    ) == ["park"]


def test_a_bow_tie_is_repaired(labels):
    assert labels((Polygon([(10, 10), (30, 22), (30, 10), (10, 22)]), {"building": "house"})) == ["house"]


def test_a_courtyard_is_not_floor_area(tmp_path):
    relation = (
        '<relation id="1"><member type="way" ref="1" role="outer"/><member type="way" ref="2" role="inner"/>'
        '<tag k="type" v="multipolygon"/><tag k="building" v="apartments"/><tag k="building:levels" v="2"/>'
        '<tag k="building:flats" v="7"/></relation>'
    )
    rows = [(box(10, 10, 50, 50), {}), (box(20, 20, 40, 40), {}), *STREETS]
    (home,) = inside(load_town(osm(tmp_path / "map.osm", rows, extra=relation))).itertuples()
    assert (home.id, home.dwellings, home.area_m2) == ("r1", 7, pytest.approx(2400, rel=0.01))


def test_a_map_without_homes_says_so(tmp_path):
    with pytest.raises(InputError, match="no homes"):
        load_town(osm(tmp_path / "map.osm", BUILDINGS[5:] + STREETS))


def test_a_clipped_file_keeps_what_it_has(tmp_path):
    town = load_town(
        osm(tmp_path / "map.osm", STREETS + BUILDINGS, without={5, 11})
    )  # a crossing and a corner
    assert_sound(town)
    assert town.summary()["places"]["home"] == 5
    assert town.summary()["street_km"] == pytest.approx(STREET_KM - 0.4)


def test_separate_networks_are_joined_and_scraps_dropped(tmp_path):
    road = {"highway": "residential"}
    beyond = [(LineString([(0, 500), (200, 500)]), road), (LineString([(40, 50), (60, 50)]), road)]
    town = load_town(osm(tmp_path / "map.osm", BUILDINGS + STREETS + beyond))
    assert_sound(town)
    assert town.street_table.query("highway == 'connector'")["length"].tolist() == [pytest.approx(300, abs=1)]
    assert town.record["dropped"]["scraps of street that join nothing"] == 1
    assert "300 m" in town.record["notes"][0]


def test_lines_that_cross_or_fall_short_get_junctions(tmp_path):
    lines = [LineString([(-20, y), (220, y)]) for y in (0, 100, 200)]
    lines += [LineString([(x, 1.5), (x, 198.5)]) for x in (0, 100, 200)]
    town = load_town(
        geopackage(tmp_path / "map.gpkg", buildings=BUILDINGS, roads=[(line, {}) for line in lines])
    )
    assert_sound(town)
    assert "connector" not in set(town.street_table["highway"])
    assert len(town.street_table) - len(town.node_xy) + 1 == 4  # blocks
    assert Router(town).metres_to(0).max() < 450


def test_a_bridge_does_not_meet_the_street_below(tmp_path):
    bridge = (LineString([(50, -50), (50, 50), (100, 100)]), {"highway": "primary", "bridge": "yes"})
    town = load_town(geopackage(tmp_path / "map.gpkg", buildings=BUILDINGS, roads=[*STREETS, bridge]))
    assert len(town.node_xy) == 11


def test_places_beyond_the_streets_are_dropped_and_counted(tmp_path):
    far = (box(3000, 0, 3010, 10), {})
    town = load_town(geopackage(tmp_path / "map.gpkg", buildings=[*untagged(BUILDINGS), far], roads=STREETS))
    assert town.record["dropped"]["places over 1,000 m from any street"] == 1


# A coarse grid, so that shapes often touch, overlap, repeat and collapse.
POINTS = st.tuples(*[st.sampled_from([0, 0.01, 1, 2, 10, 12, 30, 50, 250, 700])] * 2)
TAGS = st.dictionaries(
    st.sampled_from(
        ["building", "amenity", "shop", "leisure", "landuse", "building:levels", "building:flats"]
    ),
    st.sampled_from(
        ["yes", "house", "apartments", "residential", "school", "park", "vacant", "shed", "0", "5"]
    ),
    max_size=3,
)
SHAPES = st.builds(Point, POINTS) | st.builds(Polygon, st.lists(POINTS, min_size=4, max_size=5))


@given(
    st.lists(st.tuples(st.lists(POINTS, min_size=2, max_size=5), st.booleans()), max_size=8),
    st.lists(st.tuples(SHAPES, TAGS), max_size=8),
)
def test_any_tangle_gives_a_sound_town(lines, things):
    house = tags.feature_from("house", box(300, -200, 310, -190), {"building": "house"})
    features = [house, *filter(None, (tags.feature_from("same id", *thing) for thing in things))]
    ways = [
        Way(LineString(points), "road", noded=noded) for points, noded in [([(0, 0), (0, 30)], True), *lines]
    ]
    assert_sound(build_town("tangle", [RawMap("tangle", pyproj.CRS(CRS), features, ways)], Record()))


@given(st.text())
def test_map_text_never_becomes_a_label(text):
    tables = (uses.BUILDING, uses.GENERAL, uses.SYNONYMS, uses.OTHERWISE, *uses.INTEREST.values())
    known = {None, tags.UNTYPED, *(use for table in tables for use in table.values())}
    feature = tags.feature_from("", Point(), dict.fromkeys(("shop", "building", "name", "height"), text))
    assert feature is None or {feature.use, feature.building} <= known
    assert words.use_of(text) in known
    assert plain(plain(text)) == plain(text)
    assert not set(plain(text + "\x1b\n\u202e")) & set("\x1b\n\u202e")


@pytest.mark.parametrize(
    ("value", "kind"),
    [
        ("Single Family Residential", "home"),
        ("SEMI-DETACHED", "home"),
        ("Residential garage", ""),
        ("Non-residential", "workplace"),
        ("General Industrial", "workplace"),
        ("Primary School", "school"),
        ("Car park", ""),
        ("Shops", "shop"),
        ("house and shop", None),
        ("R1", None),
    ],
)
def test_words_for_uses(value, kind):
    assert getattr(words.use_of(value), "kind", None) == kind


@pytest.mark.parametrize(
    ("text", "value"), [("3", 3), ("2,5", 2.5), ("10 ft", 3.048), ("-1", 0), ("nan", 0), ("1e9", 0)]
)
def test_numbers_in_tags(text, value):
    assert tags.number(text) == pytest.approx(value)
