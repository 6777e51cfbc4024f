import shutil
from pathlib import Path

import pytest

import llmabm

STUDY = Path(__file__).parents[2] / "docs" / "study"


@pytest.fixture(scope="session")
def town():
    """Kotka in 15 areas, one of whose columns a spreadsheet or a page would take for code."""
    town = llmabm.load_town("kotka", areas=STUDY / "areas.geojson", area_data=STUDY / "deprivation.csv")
    notes = ["=1+1", "<script>$x^$", "'); DROP TABLE areas; --", "007", "None"] * 3
    return llmabm.load_town(town, areas=town.areas.iloc[:14].assign(note=notes[:14], fid=1, Residents="many"))


@pytest.fixture(scope="session")
def without_reports():
    """Drawing takes most of a small run's time."""

    def run(function, *args, **kwargs):
        with pytest.MonkeyPatch.context() as patch:
            patch.setattr("llmabm.runs.driver.write_report", lambda *given: given[3].touch())
            patch.setattr("llmabm.runs.sweeps.report.write_report", lambda *given: None)
            return function(*args, progress=False, **kwargs)

    return run


@pytest.fixture(scope="session")
def burglary(town, tmp_path_factory, without_reports):
    settings = {"town": town, "agents": 300, "burglars": 120, "boldness": 50, "lockdown_day": 1, "days": 2}
    return without_reports(
        llmabm.run, "burglary", llm="rules", out=tmp_path_factory.mktemp("run"), **settings
    )


@pytest.fixture(scope="session")
def swept(town, tmp_path_factory, without_reports):
    settings = {
        "town": town,
        "agents": 200,
        "days": 2,
        "seeds": 3,
        "keep_tables": "areas,state",
        "llm": "rules",
    }
    out = tmp_path_factory.mktemp("sweep")
    return without_reports(llmabm.sweep, "lockdown", {"lockdown_day": [None, 0]}, out=out, **settings)


@pytest.fixture
def first_release(tmp_path, monkeypatch, home):
    """A copy of the runs and the sweep that version 0.1 stored."""
    for name in ("runs", "sweep"):
        shutil.copytree(Path(__file__).parents[1] / "formats" / "v1" / name, tmp_path / name)
    monkeypatch.chdir(tmp_path)
