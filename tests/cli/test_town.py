import json
import subprocess
import sys

import pytest
from typer.testing import CliRunner
from world.sample_maps import BUILDINGS, COUNTS, STREET_KM, STREETS, geopackage

from llmabm.cli.town import app
from llmabm.errors import InputError


@pytest.fixture(autouse=True)
def village(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    geopackage(tmp_path / "map.gpkg", buildings=BUILDINGS, roads=STREETS)


def town(*arguments):
    result = CliRunner().invoke(app, arguments, catch_exceptions=False)
    assert result.exit_code == 0, result.output
    return result.stdout


def test_import_then_show_as_json(tmp_path):
    report = town("import", "map.gpkg", "--out", "t", "--use-column", "building", "--kind", "industrial=shop")
    assert all(heading in report for heading in ("Read", "Inferred", "Dropped", "sheds and garages"))
    summary = json.loads(town("show", "t", "--json"))
    assert summary["places"] == COUNTS | {"workplace": 0, "shop": 1}
    assert (summary["crs"], summary["street_km"]) == ("EPSG:32618", STREET_KM)
    assert not list(tmp_path.glob("*.png"))


def test_show_draws_beside_a_picture_already_there(tmp_path):
    (tmp_path / "map-map.png").write_text("mine")
    assert "map-map-2.png" in town("show", "map.gpkg")
    assert (tmp_path / "map-map-2.png").read_bytes().startswith(b"\x89PNG")
    with pytest.raises(InputError, match="--overwrite"):
        town("show", "map.gpkg", "--png", "map-map.png")
    assert (tmp_path / "map-map.png").read_text() == "mine"


def test_map_text_stays_text(tmp_path):
    text = "../[/red] $\\nosuch{$ 東京 \x1b[2J"
    town("import", "map.gpkg", "--out", "t")
    manifest = json.loads((tmp_path / "t" / "town.json").read_bytes())
    manifest["record"]["notes"] = [text]
    (tmp_path / "t" / "town.json").write_text(json.dumps(manifest | {"name": text, "notice": text}))
    report = town("show", "t")
    assert report.count("[/red] $\\nosuch{$ 東京 ") == 3
    assert "\x1b" not in report + town("show", "t", "--json")
    assert len(list(tmp_path.glob("*.png"))) == 1


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--out", "."], "already exists"),
        (["--out", "t", "--kind", "house"], "R1=home"),
        (["--out", "t", "--kind", "a=home", "--kind", "a=shop"], "two kinds"),
        (["--out", "t", "--streets", "rods"], "Did you mean 'roads'"),
    ],
)
def test_mistakes_are_explained_and_write_nothing(tmp_path, options, message):
    with pytest.raises(InputError, match=message):
        town("import", "map.gpkg", *options)
    assert [path.name for path in tmp_path.iterdir()] == ["map.gpkg"]


def test_the_commands_load_nothing_heavy_until_they_run():
    code = "import sys, llmabm.cli.town; assert not {'geopandas', 'matplotlib', 'osmium'} & set(sys.modules)"
    subprocess.run([sys.executable, "-c", code], check=True)
