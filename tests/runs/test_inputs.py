import json
import shutil
from datetime import date
from pathlib import Path

import geopandas as gpd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from killing import outputs
from scripted import scripted

import llmabm
from llmabm.io.files import bundled
from llmabm.runs.journal import Journal, Position, read
from llmabm.runs.parameters.storage import restore_parameters, store_parameters

pytestmark = pytest.mark.usefixtures("home", "no_plots", "drawn_once")


class Own(llmabm.Model):
    def __init__(self, value=None, log: Path | None = None, **kwargs):
        super().__init__(**kwargs)
        self.value = value

    def step(self):
        pass


def rewrite(folder, **stored):
    """Give a journal other parameters, and valid checksums."""
    start, *rest = (entry for entry, _ in read(folder / "journal.jsonl", Position()))
    start.stored |= stored
    Journal().open(folder / "journal.jsonl", Position(), start, *rest)


def test_a_run_replays_after_it_has_moved_and_its_inputs_are_gone(tmp_path, monkeypatch):
    (work := tmp_path / "work").mkdir()
    monkeypatch.chdir(work)
    shutil.copytree(bundled("geodata") / "kotka", "mytown")
    shutil.copy(bundled("models") / "lockdown" / "daily_life.toml", "life.toml")
    for name in ("maps", "policies", "words/lockdown"):
        Path(name).mkdir(parents=True)
    template = (bundled("prompts") / "lockdown" / "activity.jinja").read_text()
    Path("words/lockdown/activity.jinja").write_text(template.replace("{% endblock", " Well?{% endblock", 1))
    Path("words/diary.docx").write_text("private")
    town = llmabm.load_town("kotka")
    gpd.GeoDataFrame(geometry=[town.places.union_all().convex_hull], crs=town.crs).to_file("maps/flood.shp")
    Path("policies/flood.toml").write_text(
        'format = 1\n[[Shock]]\nname = "flood"\nnews = "Floods."\nstart = 2020-03-17\n'
        'hours = [08:00:00, 20]\nArea.File = "../maps/flood.shp"\n'
    )
    files = {
        "town": "mytown",
        "policy": "policies/flood.toml",
        "features": Path("life.toml"),
        "prompts": "words",
    }
    done = llmabm.run("lockdown", llm=scripted(), agents=12, days=2, out="run", review="off", **files)
    moved = Path("run").rename(tmp_path / "moved")
    monkeypatch.chdir(tmp_path)
    shutil.rmtree(work)
    replayed = llmabm.replay("moved", "replay")
    assert outputs(replayed.folder) == outputs(moved) and not list(moved.rglob("diary*"))
    for name in ("parameters", "timeline", "town", "prompts"):
        assert replayed.record[name] == done.record[name]
    assert len(llmabm.resume("moved", days=3, llm=scripted()).daily) == 3

    policy = moved / "inputs/policy/flood.toml"
    policy.write_text(policy.read_text().replace("area-1/flood.shp", "../../../elsewhere.shp"))
    with pytest.raises(llmabm.InputError, match=r"elsewhere\.shp, which is outside"):
        llmabm.replay(moved)
    policy.unlink()
    with pytest.raises(llmabm.InputError, match="missing from the run"):
        llmabm.replay(moved)


def test_paths_in_a_journal_cannot_lead_out_of_the_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (secret := tmp_path / "secret.toml").write_text("my password")
    folder = llmabm.run("lockdown", llm="rules", agents=5, days=1, out=tmp_path / "run").folder
    journal = (folder / "journal.jsonl").read_bytes()
    values = [
        {"path": "../secret.toml"},
        {"file": str(secret)},
        str(secret),
        "secret.toml",
        json.dumps(str(secret)),
    ]
    for name, value in [*(("policy", value) for value in values), ("prompts", "."), ("town", "..")]:
        (folder / "journal.jsonl").write_bytes(journal)
        rewrite(folder, **{name: value})
        with pytest.raises(llmabm.InputError, match="outside its folder") as refused:
            llmabm.replay(folder)
        assert "password" not in str(refused.value)


def test_what_a_folder_cannot_hold_is_asked_for_again(tmp_path, caplog, monkeypatch):
    monkeypatch.setattr("llmabm.runs.parameters.files.MAX_INPUT_BYTES", 5)
    (large := tmp_path / "large.csv").write_text("1,2,3,4,5")
    for number, given_ in enumerate(
        [{"value": {1, 2}}, {"log": tmp_path / "new.log"}, {"value": str(large)}]
    ):
        (name,) = given_
        folder = llmabm.run(Own, llm=scripted(), days=1, out=tmp_path / str(number), **given_).folder
        assert f"cannot hold {name}" in caplog.text and not (folder / "inputs").exists()
        with pytest.raises(llmabm.InputError, match=f"--set {name}=VALUE"):
            llmabm.replay(folder, scenario=Own)
        assert llmabm.replay(folder, scenario=Own, parameters=given_).record["days"] == 1
    with pytest.raises(llmabm.InputError, match="settings cannot change"):
        llmabm.replay(folder, scenario=Own, parameters={"temperature": 2})


_SCALARS = (
    st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False) | st.dates() | st.text("ab {")
)
_VALUES = st.recursive(
    _SCALARS,
    lambda inner: (
        st.lists(inner)
        | st.tuples(inner, inner)
        | st.dictionaries(st.sampled_from(["path", "missing", "tuple", 1, date(2020, 1, 1)]), inner)
    ),
)


@given(_VALUES)
def test_plain_values_come_back_with_their_types(value):
    stored = json.loads(json.dumps(store_parameters(Own(llm=scripted()), {"value": value}, Path("unused"))))
    assert repr(restore_parameters(Own, stored, Path("unused"), {})) == repr({"value": value})


def test_a_parameter_after_both_names_for_the_number_of_agents_is_stored(tmp_path):
    class Counted(llmabm.Model):
        def __init__(self, n: int = 1, notes: Path | None = None, **kwargs):
            super().__init__(**kwargs)

    (notes := tmp_path / "notes.txt").write_text("Kept.")
    given = {"n": 2, "agents": 3, "notes": str(notes)}  # as when --agents overrides a settings file
    stored = store_parameters(Counted(llm=scripted()), given, tmp_path / "run")
    notes.unlink()
    assert restore_parameters(Counted, stored, tmp_path / "run", {})["notes"].read_text() == "Kept."
