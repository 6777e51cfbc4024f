import json

import geopandas as gpd
import numpy as np
import pandas as pd
import pytest
import rasterio
import shapely
from hypothesis import given, settings
from hypothesis import strategies as st
from pyproj import Transformer
from rasterio.transform import Affine

import llmabm
from llmabm import InputError
from llmabm.cli.main import main
from llmabm.perception import embeddings as module
from llmabm.perception import place_embeddings
from llmabm.perception.codebook import Codebook
from llmabm.perception.surroundings import CELL, Surroundings, sum_within


@pytest.fixture(scope="module")
def places(town):
    """The places in town, with where they are as a vector that any reader must give back."""
    inside = town.places[~town.places["out_of_town"]]
    longitude, latitude = Transformer.from_crs(town.crs, 4326, always_xy=True).transform(inside.x, inside.y)
    table = pd.DataFrame(inside[["id", "x", "y"]]).assign(longitude=longitude, latitude=latitude)
    return table.assign(
        e2=(inside.x - inside.x.min()).round() + 1, e10=(inside.y - inside.y.min()).round() + 1
    )


def misplaced(embeddings, places):
    return np.abs(embeddings.vectors[places.index] - places[["e2", "e10"]].to_numpy()).max()


def write_raster(path, town, crs, pixel, values, *, south_up=False, share=(0, 1), **profile):
    """`values(x, y)` gives the bands from the town's own coordinates. `share` is a part from west to east."""
    west, south, east, north = town.places.to_crs(crs).total_bounds + np.array([-3, -3, 3, 3]) * pixel
    west, east = west + (east - west) * np.array(share)
    width, height = round((east - west) / pixel), round((north - south) / pixel)
    transform = Affine(pixel, 0, west, 0, *((pixel, south) if south_up else (-pixel, north)))
    columns, rows = np.meshgrid(np.arange(width) + 0.5, np.arange(height) + 0.5)
    to_town = Transformer.from_crs(crs, town.crs, always_xy=True)
    bands = np.array(values(*to_town.transform(west + pixel * columns, transform.f + transform.e * rows)))
    shape = {"width": width, "height": height, "count": len(bands), "dtype": bands.dtype}
    with rasterio.open(
        path, "w", **{"driver": "GTiff", "crs": crs, "transform": transform} | shape | profile
    ) as f:
        f.write(bands)
    return path


def position(places):
    return lambda x, y: [x - places.x.min() + 1, y - places.y.min() + 1]


def test_a_table_by_id_is_matched_whatever_its_order_and_other_columns(town, places, tmp_path):
    table = places[["e10", "id", "e2"]].assign(year=2024, name="x").sample(frac=1, random_state=0)
    table.to_csv(tmp_path / "a.csv")
    table.to_csv(tmp_path / "b.csv", sep=";", decimal=",", index=False)
    table.set_index("id").to_parquet(tmp_path / "c.parquet")
    lists = table[["id"]].assign(embedding=table[["e2", "e10"]].to_numpy().tolist())
    lists.to_csv(tmp_path / "d.csv", index=False)
    lists.to_parquet(tmp_path / "e.parquet")
    osm = table["id"].str.replace(r"^w", "way/", regex=True).str.replace(r"^n", "", regex=True)
    table.assign(id=range(len(table)), osm_id=osm).to_csv(tmp_path / "f.csv", index=False)
    for path in tmp_path.iterdir():
        found = place_embeddings(town, path)
        assert misplaced(found, places) == 0 and found.coverage == 1 and not found.from_map, path
    assert place_embeddings(town, tmp_path / "a.csv", columns=["E10"]).columns == ("e10",)


def test_points_are_reprojected_from_any_format(town, places, tmp_path):
    values = places[["e2", "e10"]]
    places.drop(columns=["x", "y"]).assign(id=range(len(places))).to_csv(tmp_path / "a.csv", index=False)
    points = gpd.GeoDataFrame(values, geometry=gpd.points_from_xy(places.x, places.y), crs=town.crs)
    points.to_crs(3857).to_file(tmp_path / "b.gpkg")
    points.to_crs(3067).to_parquet(tmp_path / "c.parquet")
    geo = [json.dumps(point.__geo_interface__) for point in points.to_crs(4326).geometry]
    values.assign(**{"system:index": "0_1", ".geo": geo}).to_csv(tmp_path / "d.csv", index=False)
    for path in tmp_path.iterdir():
        assert misplaced(place_embeddings(town, path, radius=1), places) <= 1, path
    places[["x", "y", "e2", "e10"]].to_csv(path := tmp_path / "xy.csv", index=False)
    assert 1 < misplaced(place_embeddings(town, path, crs=town.crs.to_string()), places) <= 31  # a mean
    with pytest.raises(InputError, match="--crs"):
        place_embeddings(town, path)


def test_a_place_takes_the_polygon_that_it_lies_in(town, places, tmp_path):
    west, south, east, north = town.places.total_bounds
    zones = [
        shapely.box(west, south, line := places.x.quantile(0.1) + 0.1, north),
        shapely.box(line, south, east, north),
    ]
    gpd.GeoDataFrame({"a": [1, 2]}, geometry=zones, crs=town.crs).to_file(path := tmp_path / "a.gpkg")
    assert (place_embeddings(town, path).vectors[places.index, 0] == 1 + (places.x > line)).all()


@pytest.mark.parametrize(
    ("crs", "pixel", "south_up", "metres"),
    [(3067, 10, True, 4), (4326, 3e-4, False, 15), (3067, 200, False, 110)],
)
def test_a_raster_is_reprojected(town, places, tmp_path, crs, pixel, south_up, metres):
    path = write_raster(tmp_path / "a.tif", town, crs, pixel, position(places), south_up=south_up)
    found = place_embeddings(town, path)
    assert found.coverage == 1 and misplaced(found, places) < metres


def test_tiles_are_joined_and_one_alone_misses_much_of_the_town(town, places, tmp_path, caplog):
    tiles = [
        write_raster(tmp_path / f"{n}.tif", town, crs, 20, position(places), share=share)
        for n, (crs, share) in enumerate([(3067, (0, 0.55)), (3857, (0.45, 1))])
    ]
    assert misplaced(place_embeddings(town, tmp_path), places) < 15
    with pytest.raises(InputError, match=r"miss much of the town.*--min-coverage 0\.\d"):
        place_embeddings(town, tiles[0])
    with pytest.raises(InputError, match="lie over each other"):
        place_embeddings(town, [tiles[0], tiles[0]])
    half = place_embeddings(town, tiles[0], min_coverage=0.1)
    assert 0.1 < half.coverage < 0.8 and "take that of the nearest" in caplog.text
    assert np.isin(half.vectors[~half.covered], half.vectors[half.covered]).all()
    half.save(saved := tmp_path / "saved.parquet")
    again = place_embeddings(town, saved)
    assert np.array_equal(again.vectors, half.vectors) and again.report() == half.report()


def test_alphaearths_bytes_are_decoded_and_no_data_is_left_out(town, places, tmp_path):
    middle, edge = places.x.median(), places.y.quantile(0.9)

    def quantised(x, y):
        return [np.where(y > edge, -128, np.where(x < middle, 51, -102)).astype(np.int8)] * 64

    found = place_embeddings(town, write_raster(tmp_path / "a.tif", town, 3067, 40, quantised))
    assert (found.vectors.max(), found.vectors.min()) == pytest.approx((0.16, -0.64))
    assert not found.covered[places.index[places.y > edge + 31]].any() and 0.85 < found.coverage < 0.97
    assert "AlphaEarth" in " ".join(found.report())


@pytest.mark.parametrize("blank", [-9999.0, np.nan, 0.0])
def test_no_data_never_enters_a_mean(town, places, tmp_path, blank):
    def striped(x, y):
        return np.where(x // 20 % 2 == 0, blank, [np.where(y < places.y.median(), 1.0, 2.0), 0 * x])

    found = place_embeddings(
        town, write_raster(tmp_path / "a.tif", town, town.crs, 20, striped, nodata=blank)
    )
    assert found.coverage == 1 and (found.vectors[:, 0].min(), found.vectors[:, 0].max()) == (1, 2)


def test_real_alphaearth_points_miss_the_town(town, shared_data):
    with pytest.raises(InputError, match=r"miss the town.*longitude 26\.9.*around longitude -122\."):
        place_embeddings(town, shared_data / "embeddings/alphaearth_sf_bay_2024_points.csv")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("id,a,b\nq1,1,2\nq2,3,4", "miss the town.*ids are like 'q1'"),
        ("lon,lat,a\n60.5,26.9,1\n60.5,26.8,2", "miss the town.*order of the axes"),
        ("a,b\n1,2\n3,4", "needs a column called id"),
        ("id,a\n{0},1\n{0},2", "more than one row"),
        ("id,a,b\n{0},1,x\n{1},2,3", "line 2, column 'b'"),
        ("id,year,a\n{0},2023,1\n{1},2024,2", "several years"),
        ('id,vector\n{0},"[1, 2]"\n{1},[3]', "all of one length"),
        ("id,a\n{0},1\n{1},1", "same vector"),
        ("id,a,b\n{0},1,\n{1},2,", "no values in the column 'b'"),
        ("id," + ",".join(f"{a}{n}" for a in "ab" for n in range(8)) + "\n{0}" + ",1" * 16, "two series"),
        ("id,name\n{0},x\n{1},y", "no columns of values"),
        ("II*\0 and no more", "damaged or cut short"),
        ("PAR1 and no more", "damaged or cut short"),
    ],
)
def test_bad_sources_are_explained(town, places, tmp_path, text, message):
    (path := tmp_path / "a.csv").write_text(text.format(*places["id"][:2]))
    with pytest.raises(InputError, match=message):
        place_embeddings(town, path, min_coverage=0)


def test_other_towns_and_newer_files_are_refused(town, from_map, tmp_path, monkeypatch):
    from_map.save(saved := tmp_path / "a.parquet")
    assert place_embeddings(town, saved).from_map
    raster = write_raster(tmp_path / "a.tif", town, 3067, 200, lambda x, y: [x, y])
    helsinki = llmabm.load_town("helsinki")
    for source, message in [(saved, "another town"), (from_map, "another town"), (raster, "miss the town")]:
        with pytest.raises(InputError, match=message):
            place_embeddings(helsinki, source)
    monkeypatch.setattr(module, "FORMAT", 2)
    with pytest.raises(InputError, match="already exists"):
        from_map.save(saved)
    from_map.save(saved, overwrite=True)
    with pytest.raises(llmabm.StorageError, match="has format 2"):
        place_embeddings(town, saved)


def test_the_default_embedding_measures_the_map(town, from_map):
    assert from_map.from_map and from_map.vectors.shape == (len(town.places), 65)
    near, homes = Surroundings(town).within(150), town.places[town.places["kind"] == "home"]
    for row in homes.index[::200]:
        centre = town.places.geometry[row].centroid
        metres = np.hypot(homes.x - homes.x[row], homes.y - homes.y[row])
        assert (metres < 150 * (1 - CELL)).sum() <= near["home"][row] <= (metres < 150 * (1 + CELL)).sum()
        drawn = town.street_table.intersection(centre.buffer(150)).length.sum()
        assert near.loc[row, ["main_roads", "side_streets", "paths"]].sum() == pytest.approx(drawn, rel=0.15)


@settings(max_examples=20)
@given(st.integers(0, 99), st.floats(0.01, 2))
def test_sums_within_a_radius_match_brute_force(seed, radius):
    xy, points, values = np.random.default_rng(seed).random((3, 30, 2))
    near = np.linalg.norm(xy[:, None] - points, axis=2) <= radius
    assert sum_within(xy, points, values, radius) == pytest.approx(near @ values)


@settings(max_examples=20)
@given(st.integers(0, 99), st.integers(2, 60))
def test_a_codebook_uses_every_code_commonest_first(seed, size):
    vectors = np.random.default_rng(seed).integers(4, size=(80, 3)).astype(np.float32)
    counts = np.bincount((book := Codebook(vectors, size)).codes(vectors))
    assert 2 <= len(counts) == len(book.vectors) <= size and counts.all() and (np.diff(counts) <= 0).all()


def test_the_commands_attach_and_show(places, tmp_path, capsys):
    def status(*arguments):
        with pytest.raises(SystemExit) as ended:
            main(["embeddings", *map(str, arguments)])
        return ended.value.code

    places[["id", "e2", "e10"]].to_csv(source := tmp_path / "a.csv", index=False)
    assert status("attach", source, "--out", out := tmp_path / "a.parquet") == 0
    assert "(100%) have a vector of their own, with 2 " in capsys.readouterr().out
    assert status("attach", source, "--out", out) == 2 and "--overwrite" in capsys.readouterr().err
    assert status("show", out, "--neighbourhoods", 3, "--png", tmp_path / "a.png") == 0
    assert "3 kinds" in capsys.readouterr().out and (tmp_path / "a.png").stat().st_size > 10_000
