import json
import re
import runpy
import shutil
import sqlite3
import subprocess
from contextlib import closing
from pathlib import Path

import geopandas as gpd
import pandas as pd
import pyogrio
import pytest
from matplotlib.figure import Figure
from scripted import scripted

import llmabm
from llmabm import InputError
from llmabm.cli.main import main

DOCS = Path(__file__).parents[2] / "docs"
OWN = """
import llmabm
from pathlib import Path

Path(__file__).with_name("ran").touch()

class Voter(llmabm.Agent):
    async def act(self):
        await self.choose("``` <b>Do you agree?</b>", ["yes", "no"])

class Poll(llmabm.Model):
    def __init__(self, topic: str = "", **kwargs):
        super().__init__(**kwargs)
        Voter(self)

    def step(self):
        self.step_together(self.agents)
"""


def command(*words):
    with pytest.raises(SystemExit) as stopped:
        main([str(word) for word in words])
    return stopped.value.code


@pytest.fixture(scope="module")
def geopackage(burglary, tmp_path_factory):
    path = tmp_path_factory.mktemp("gis") / "run.gpkg"
    assert command("export", burglary.folder, "--out", path) == 0
    return path


def test_a_geopackage_has_every_table_in_the_towns_crs_with_the_daily_totals(geopackage, burglary):
    shapes = dict(pyogrio.list_layers(geopackage))
    assert {name: shape for name, shape in shapes.items() if shape} == {
        "areas": "MultiPolygon",
        "places": "Point",
        "agents": "Point",
        "trips": "LineString",
        "streets": "LineString",
    }
    assert all(
        pyogrio.read_info(geopackage, layer=name)["crs"] == "EPSG:32635" for name in shapes if shapes[name]
    )
    with closing(sqlite3.connect(geopackage)) as database:
        for table in ("daily", "areas", "areas_by_day", "places", "state"):
            (total,) = database.execute(f"SELECT sum(visits_work) FROM {table}").fetchone()
            assert total == burglary.daily["visits_work"].sum()


@pytest.mark.skipif(not shutil.which("ogrinfo"), reason="needs GDAL's ogrinfo")
def test_ogrinfo_reads_every_layer_without_a_warning(geopackage):
    done = subprocess.run(["ogrinfo", "-al", "-so", geopackage], capture_output=True, text=True, check=True)
    counts = re.findall(r"Feature Count: (\d+)", done.stdout)
    assert done.stderr == "" and len(counts) == len(pyogrio.list_layers(geopackage)) and "0" not in counts


def test_a_users_text_stays_text_in_every_export(geopackage, burglary, tmp_path, town):
    results, notes = llmabm.load_run(burglary), town.areas["note"].tolist()
    areas = gpd.read_file(geopackage, layer="areas")[:14]
    assert areas["note"].tolist() == notes and {"own_fid", "own_Residents"} <= set(areas)
    files = results.export(tmp_path / "run.parquet", "areas,trips", crs=4326)
    assert gpd.read_parquet(files["areas"])["note"][:14].tolist() == notes
    assert gpd.read_parquet(files["trips"]).crs == 4326
    table = pd.read_csv(results.export(tmp_path / "areas.csv", "areas")["areas"], keep_default_na=False)
    assert table["note"][:2].tolist() == ["'=1+1", "<script>$x^$"] and table["note"][2].endswith(";' --")
    assert float(table["latitude"][0]) == pytest.approx(60.53, abs=0.02)
    data = llmabm.save_figure(results.map("visits_work", "note"), tmp_path / "map.svg")
    assert "&lt;script&gt;$x^$" in (tmp_path / "map.svg").read_text() and set(notes) <= set(data["note"])
    assert ",'=1+1" in (tmp_path / "map.data.csv").read_text()


def test_an_export_replaces_nothing_and_names_mistakes(geopackage, burglary, tmp_path):
    results, before = llmabm.load_run(burglary), geopackage.read_bytes()
    for out, more, message in [
        (geopackage, {}, "already exists"),
        (geopackage, {"tables": "area", "overwrite": True}, "Did you mean 'areas'"),
        (tmp_path / "run.shp", {}, "must end in"),
        (tmp_path / "run.gpkg", {"crs": "Wales"}, "not a known CRS"),
    ]:
        with pytest.raises(InputError, match=message):
            results.export(out, **more)
    assert geopackage.read_bytes() == before and list(tmp_path.iterdir()) == []


def test_a_sweep_is_exported_as_means_over_seeds(swept, tmp_path):
    assert (
        command(
            "export", swept.folder, "--out", tmp_path / "s.gpkg", "--where", "lockdown_day=0", "--days", "1"
        )
        == 0
    )
    areas = gpd.read_file(tmp_path / "s.gpkg", layer="areas")
    expected = swept.results.query("lockdown_day == 0 and day == 1")["visits_park"].mean()
    assert areas["visits_park"].sum() == pytest.approx(expected) and set(areas["runs"]) == {3}


def test_a_reports_figures_have_words_on_their_axes_and_their_data(burglary, tmp_path):
    figures = burglary.figures
    assert {"Hotspots", "Time at home", "Trips by purpose", "Where people went"} <= set(figures)
    for title, figure in figures.items():
        for ax in (ax for ax in figure.axes if ax.axison and ax.get_label() != "<colorbar>"):
            assert ax.get_xlabel() and ax.get_ylabel(), title
            assert "_" not in ax.get_title() + ax.get_xlabel() + ax.get_ylabel(), title
    data = llmabm.save_figure(figures["Burglary by day and hour"], tmp_path / "when.pdf")
    assert data.query("series == 'Homes'")["y"].tolist() == burglary.daily["burglaries_home"].tolist()
    assert (tmp_path / "when.pdf").read_bytes().startswith(b"%PDF") and (tmp_path / "when.data.csv").is_file()


def test_the_data_of_a_users_own_figure_is_read_from_it(tmp_path):
    ax = (figure := Figure()).subplots()
    ax.plot([0, 1], [2, 3], label="wet")
    ax.fill_between([0, 1], [1, 2], [3, 5])
    ax.axhline(0)
    ax.scatter([4], [5])
    data = llmabm.save_figure(figure, tmp_path / "own.png").fillna(0)
    assert data[["series", "x", "y", "y_to"]].to_numpy().tolist() == [
        ["wet", 0, 2, 0],
        ["wet", 1, 3, 0],
        ["band 1", 0, 1, 3],
        ["band 1", 1, 2, 5],
        ["dots 2", 4, 5, 0],
    ]


def test_the_figures_of_a_stored_run_are_saved_from_the_command_line(first_release, tmp_path):
    assert command("figures", "runs/rules", "--out", "figures", "--format", "svg") == 0
    data = pd.read_csv(next(Path("figures").glob("*trips-by-purpose.data.csv")))
    assert data["visits_work"].tolist() == pd.read_csv("runs/rules/daily.csv")["visits_work"].tolist()
    assert command("figures", "runs/rules", "--out", "figures", "--format", "svg") == 2


def test_methods_come_from_the_record_and_the_copy_of_the_scenario_is_never_run(tmp_path, home, capsys):
    (tmp_path / "poll.py").write_text(OWN)
    llmabm.run(
        f"{tmp_path}/poll.py:Poll", llm=scripted(), topic="`x`\n# y", seed=7, days=1, out=tmp_path / "run"
    )
    (tmp_path / "ran").unlink()
    assert (tmp_path / "run/scenario-source/poll.py.txt").read_text() == OWN
    assert command("methods", tmp_path / "run", "--full") == 0
    text = capsys.readouterr().out
    for stated in (
        "the seed `7`",
        "language model `scripted`",
        "`` `x` # y ``",
        "Options: yes | no",
        "`mesa 3.",
        "class Poll",
    ):
        assert stated in text
    assert text.count("````text\n") == 2 and not list(tmp_path.rglob("ran"))


def test_methods_state_extensions_with_their_approval_and_habits_with_their_curve(
    first_release, without_reports
):
    text = llmabm.load_run("runs/finished").methods(full=True)
    assert "`get-a-heater` was in force from day 2. The researcher approved it." in text
    assert "rejected: `fly-a-kite`" in text and "[state.has_heater]" in text
    assert "The SHA-256 of its weights" in llmabm.load_run("runs/real").methods()
    settings = {"llm": scripted(), "agents": 10, "days": 1, "seeds": 2, "out": "new"}
    text = llmabm.load_sweep(
        without_reports(llmabm.sweep, "lockdown", {"lockdown_day": [None, 0]}, **settings)
    ).methods()
    for stated in (
        "American Time Use Survey",
        "not calibrated",
        "`departures/news`",
        "OpenStreetMap",
        "seeds `1` and `2`",
    ):
        assert stated in text


def test_the_worked_study_reaches_a_map_a_geopackage_and_a_methods_text(
    tmp_path, monkeypatch, without_reports
):
    code = (DOCS / "study" / "study.py").read_text()
    assert (
        code in (DOCS / "guide/run-a-study.md").read_text()
        and len(code.splitlines()) < 30
        and "._" not in code
    )
    monkeypatch.chdir(shutil.copytree(DOCS / "study", tmp_path / "study"))
    sweep, smaller = llmabm.sweep, {"days": 1, "seeds": 2, "agents": 200, "burglars": 60, "boldness": 5}
    monkeypatch.setattr(
        llmabm, "sweep", lambda *args, **given: without_reports(sweep, *args, **given | smaller)
    )
    runpy.run_path("study.py")
    groups = pd.read_csv("burglary.data.csv").query("panel == 'groups'")
    assert len(groups) == 10 and (groups["ci_high"] > groups["mean"]).any() and Path("change.pdf").is_file()
    assert gpd.read_file("burglary.gpkg", layer="areas")["burglaries_home"].sum() > 0
    assert "`Burglary`" in Path("methods.md").read_text(encoding="utf-8")


def test_the_examples_of_subclassing_do_what_their_page_says(tmp_path, monkeypatch, without_reports):
    monkeypatch.chdir(shutil.copytree(DOCS / "study", tmp_path / "study"))
    run = llmabm.run
    monkeypatch.setattr(
        llmabm, "run", lambda *args, **given: without_reports(run, *args, **{"llm": scripted()} | given)
    )
    examples = re.findall(r"(?ms)^```python\n(.*?)^```$", (DOCS / "reference/agents.md").read_text())
    for number, code in enumerate(examples):
        Path(f"example_{number}.py").write_text(code)
        runpy.run_path(f"example_{number}.py")
    totals = llmabm.load_run("reporting").areas.sum(numeric_only=True)
    assert 0 < totals["reported"] < totals["burglaries_home"] + totals["burglaries_commercial"]
    at_home = llmabm.load_run("shielding")
    days = at_home.state.merge(at_home.agents).groupby(["class", "day"])["waking_hours_at_home"].mean()
    assert days["Shielder", 1] == 16 > max(days["Shielder", 0], days["Resident", 1])


def test_a_town_without_areas_exports_no_empty_polygons_and_says_so(tmp_path, without_reports, caplog):
    settings = {"llm": "rules", "agents": 10, "days": 1, "seeds": 1, "out": tmp_path / "sweep"}
    study = llmabm.load_sweep(without_reports(llmabm.sweep, "lockdown", {}, **settings))
    study.export(tmp_path / "town.gpkg", "areas")
    assert pyogrio.list_layers(tmp_path / "town.gpkg").tolist() == [["areas", None]]
    assert "--set boundaries=FILE" in caplog.text


def test_a_sweeps_figure_has_whole_numbers_in_its_legend_and_no_negative_counts(tmp_path, without_reports):
    (path := tmp_path / "beds.toml").write_text(
        'format = 2\nname = "beds"\nparameter.beds = 1\nstate.x.start = "random()"\n'
        'measure.rare = "mean(x, town) ** 20"'
    )
    settings = {"llm": "rules", "agents": 10, "days": 1, "seeds": 2, "out": tmp_path / "sweep"}
    done = without_reports(
        llmabm.sweep, "lockdown", {"parameters.beds": [25.0, 2.5]}, feature=[path], **settings
    )
    figure = llmabm.load_sweep(done).figures["Day by day"]
    assert [text.get_text() for text in figure.legends[0].texts] == [
        "parameters.beds: 25",
        "parameters.beds: 2.5",
    ]
    assert min(band.get_paths()[0].vertices[:, 1].min() for ax in figure.axes for band in ax.collections) == 0


def test_methods_name_the_author_of_a_draft_in_its_run_and_in_a_sweep(first_release, without_reports):
    record = json.loads(Path("runs/finished/run.json").read_text())
    Path("runs/finished/run.json").write_text(json.dumps(record | {"author_llm": "acme/writer"}))
    said = "by the author model `acme/writer`."
    assert said in llmabm.load_run("runs/finished").methods()
    settings = {
        "llm": "rules",
        "agents": 5,
        "days": 1,
        "seeds": 1,
        "extensions": "runs/finished",
        "out": "new",
    }
    Path("cold.toml").write_text('format = 1\nname = "cold"\n[state.cold]')  # the draft reads it
    done = without_reports(llmabm.sweep, "lockdown", {}, feature=["cold.toml"], **settings)
    shutil.rmtree("runs/finished/requests")
    assert said in llmabm.load_sweep(done).methods()
    assert "whose name is not recorded" in llmabm.load_run("runs/finished").methods()


def test_methods_do_not_give_one_seeds_days_of_a_triggered_shock_as_everyones(tmp_path, without_reports):
    (path := tmp_path / "alarm.toml").write_text(
        'format = 2\nname = "alarm"\n[[shock]]\nname = "alarm"\nnews = ""\nwhen = "random() < 0.5"'
    )
    settings = {"llm": "rules", "agents": 5, "days": 2, "seeds": 4, "lockdown_day": None, "feature": [path]}
    text = llmabm.load_sweep(
        without_reports(llmabm.sweep, "lockdown", {}, out=tmp_path / "s", **settings)
    ).methods()
    assert re.search(r"differed between seeds. `alarm` held in \d of 4 runs", text)
    assert "in the run with the seed `1`" in text
