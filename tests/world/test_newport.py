"""A real town with its census and recorded crime. These are together so that its map is imported once."""

import geopandas as gpd
import numpy as np
import pandas as pd
import pytest
import shapely
from world.sample_maps import assert_sound, inside

from llmabm import load_town, populate, run


@pytest.fixture(scope="module")
def town(shared_data):
    return load_town(shared_data / "newport" / "newport_centre.osm.pbf")


def test_newport_has_about_as_many_dwellings_as_households(town):
    assert_sound(town)
    assert town.summary()["dwellings"] == pytest.approx(16_300, rel=0.1)
    assert town.record["dropped"]["vacant premises"] >= 192
    assert 35 <= (inside(town)["label"] == "pub").sum() <= 39


def test_newport_follows_its_census(town, shared_data):
    folder = shared_data / "newport"
    counts, boundaries = (
        folder / "age_single_year_mid2020_lsoa2011.csv",
        folder / "lsoa2011_boundaries.geojson",
    )
    residents = populate(town, n=39_000, seed=0, counts=counts, boundaries=boundaries)
    assert len(residents) == 39_000

    areas = gpd.read_file(boundaries).to_crs(town.crs)
    homes = shapely.points(town.places[["x", "y"]].to_numpy())
    nearest = areas.sindex.nearest(homes, return_all=False)[1]
    codes = areas["code"].to_numpy()[nearest[[person.home for person in residents]]]
    made = pd.crosstab(codes, np.minimum([person.age for person in residents], 90))
    census = pd.read_csv(counts, index_col="lsoa11_code").loc[made.index, "0":].to_numpy()
    expected = census / census.sum(axis=1, keepdims=True) * made.to_numpy().sum(axis=1, keepdims=True)
    assert np.abs(made.to_numpy() - expected).max() < 1.5


def test_the_report_compares_with_recorded_burglary(town, shared_data, tmp_path):
    observed = shared_data / "observed" / "2020-02-gwent-street.csv"
    run("burglary", llm="rules", out=tmp_path, town=town, observed=observed, agents=200, boldness=1, days=2)
    assert "in proportion to dwellings (95% of draws)" in (tmp_path / "report.html").read_text().lower()
