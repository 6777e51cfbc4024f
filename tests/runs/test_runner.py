import errno
import json
from pathlib import Path

import pandas as pd
import pytest
from killing import approve
from scripted import scripted

import llmabm
from llmabm.io.folder import new_folder
from llmabm.runs import driver
from llmabm.runs.pace import Pace

OUTPUTS = ("daily.csv", "events.parquet", "answers.parquet")


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file() and path.name != ".lock"}


def quick(out, **settings):
    return llmabm.run("lockdown", **{"llm": "rules", "agents": 10, "days": 1, "out": out} | settings)


@pytest.fixture(scope="module")
def real_runs(small_model, tmp_path_factory):
    folder = tmp_path_factory.mktemp("runs")
    settings = {"llm": small_model, "agents": 12, "days": 2, "lockdown_day": 1, "cache": folder / "cache"}
    settings |= {"review": "off", "behaviour": "hourly"}
    return [
        quick(folder / name, seed=seed, **settings) for name, seed in [("cold", 1), ("warm", 1), ("other", 2)]
    ]


def test_a_warm_run_decodes_nothing_and_gives_the_same_bytes(real_runs):
    cold, warm, other = real_runs
    assert cold.record["stats"]["tokens_decoded"] > 0 == warm.record["stats"]["tokens_decoded"]
    assert warm.record["stats"]["cache_hits"] == cold.record["stats"]["decisions"]
    for name in OUTPUTS:
        assert (cold.folder / name).read_bytes() == (warm.folder / name).read_bytes()
        assert (cold.folder / name).read_bytes() != (other.folder / name).read_bytes()


def test_the_folder_holds_what_the_contract_lists(real_runs):
    folder = real_runs[0].folder
    record = json.loads((folder / "run.json").read_text())
    assert (record["format"], record["scenario"], record["seed"]) == (1, "lockdown", 1)
    assert record["parameters"]["lockdown_day"] == 1 and len(record["model"]["sha256"]) == 64
    assert {"distinct_questions", "emulated", "seconds"} < record["stats"].keys()
    daily = pd.read_csv(folder / "daily.csv")
    assert daily[["day", "date", "lockdown"]].to_numpy().tolist() == [
        [0, "2020-03-16", 0],
        [1, "2020-03-17", 1],
    ]
    events, answers = pd.read_parquet(folder / "events.parquet"), pd.read_parquet(folder / "answers.parquet")
    for kind in ("work", "grocery", "leisure", "park"):
        assert daily[f"visits_{kind}"].sum() == (events["action"] == kind).sum()
    joined = events.merge(answers, on="question")
    assert len(joined) == len(events) and all(row.action in row.options for row in joined.itertuples())
    assert answers["times_asked"].sum() == record["stats"]["decisions"]
    report = (folder / "report.html").read_text()
    assert report.count('src="data:image/png') == report.count("src=") == 3
    assert all(words in report for words in ("hypothetical", "most frequent situations", "OpenStreetMap"))


def test_text_from_users_stays_text_in_the_report(tmp_path):
    policy = tmp_path / "policy.toml"
    policy.write_text(
        'format = 1\n[[shock]]\nname = "<i>$x^$"\nnews = "<script>{{ 7 * 7 }}</script>"\nstart = 0\n'
    )
    report = (quick(tmp_path / "run", llm=scripted(), policy=policy).folder / "report.html").read_text()
    assert "&lt;script&gt;{{ 7 * 7 }}" in report and "<script" not in report and "<i>" not in report


def test_a_folder_is_replaced_only_when_asked_and_only_if_it_is_a_run(tmp_path, no_plots):
    out = quick(tmp_path / "run").folder
    with pytest.raises(llmabm.InputError, match="--overwrite"):
        quick(out, seed=2)
    assert quick(out, seed=2, overwrite=True).record == json.loads((out / "run.json").read_text())
    with pytest.raises(llmabm.InputError, match="not a run folder"):
        quick(tmp_path, overwrite=True)
    assert list(tmp_path.iterdir()) == [out]


def test_default_folders_never_collide(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    first = new_folder("x")
    first.mkdir(parents=True)
    assert new_folder("x") != first and first.parent == Path("runs")


def test_a_full_disk_leaves_the_earlier_run_whole(tmp_path, monkeypatch, no_plots):
    out = quick(tmp_path / "run").folder
    before = contents(out)

    def full(*args):
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(driver, "write_report", full)
    with pytest.raises(llmabm.StorageError, match="disk is full"):
        quick(out, seed=2, overwrite=True)
    assert contents(out) == before and list(tmp_path.iterdir()) == [out]


def test_the_estimate_knows_that_a_repeated_day_is_cheap():
    pace = Pace("aaaaabbccc")
    assert pace.seconds_left(0) is None
    pace.spent(0, 60)
    pace.spent(1, 1)
    assert pace.seconds_left(2) == pytest.approx(2 * 60 + 6 * 1)


def test_a_users_files_in_the_run_folder_are_never_deleted(tmp_path, no_plots):
    out = quick(tmp_path / "run").folder
    for name in ("notes.txt", "inputs/notes.txt", "extensions/notes.txt", "requests/edited.toml"):
        (out / name).parent.mkdir(exist_ok=True)
        (out / name).write_text("mine")
        with pytest.raises(llmabm.InputError, match=f"also holds {name},"):
            quick(out, overwrite=True)
        (out / name).unlink()
    with pytest.raises(llmabm.InputError, match="cannot lie inside"):
        quick(tmp_path / "new", llm=scripted(cache=tmp_path / "new" / "cache"))


class Own(llmabm.Model):
    def __init__(self, reads=None, hours=(9, 14), extra=None, **kwargs):
        super().__init__(**kwargs)
        self.reads = reads

    def step(self):
        if self.reads:
            Path(self.reads).read_text()


def test_a_scenarios_own_error_is_not_taken_for_a_failed_write(tmp_path):
    with pytest.raises(FileNotFoundError):
        llmabm.run(Own, llm=scripted(), out=tmp_path / "run", reads=str(tmp_path / "prices.csv"))
    assert not (tmp_path / "run").exists()


def test_a_broken_report_does_not_lose_the_run(tmp_path, monkeypatch):
    monkeypatch.setattr(Own, "report_sections", lambda self: 1 / 0)
    with pytest.raises(ZeroDivisionError, match="Only the report failed"):
        llmabm.run(Own, llm=scripted(), out=tmp_path, hours="8,17", extra={"a": "0.5"})
    parameters = json.loads((tmp_path / "run.json").read_text())["parameters"]
    assert (parameters["hours"], parameters["extra"]) == ([8, 17], {"a": 0.5})


def test_settings_that_did_nothing_are_reported(tmp_path, caplog, no_plots):
    (tmp_path / "activity.jinja").write_text("In the wrong folder")
    llmabm.run(Own, llm=scripted(), out=tmp_path / "run", prompts=tmp_path, offsets={"zzz": 1})
    assert "never used" in caplog.text and "'zzz' had no effect" in caplog.text


class Fragile(llmabm.Model):
    has_rules, error, on_day = True, ZeroDivisionError, 0

    def step(self):
        if self.time > self.on_day:
            raise self.error


@pytest.mark.parametrize("day", [0, 3])
def test_a_failed_replacement_gives_the_earlier_run_back(day, tmp_path, monkeypatch, no_plots):
    out = quick(tmp_path / "run").folder
    before = contents(out)
    with pytest.raises(llmabm.InputError, match="lockdown_day"):
        quick(out, overwrite=True, lockdown_day=-1)
    monkeypatch.setattr(Fragile, "on_day", day)
    with pytest.raises(ZeroDivisionError) as failed:
        llmabm.run(Fragile, llm="rules", out=out, overwrite=True, days=5)
    others = list(tmp_path.glob("run-failed-*"))
    assert contents(out) == before and len(others) == bool(day)
    monkeypatch.setattr(Fragile, "on_day", 99)
    for other in others:
        assert f"llmabm resume {other}" in failed.value.__notes__[0]
        assert json.loads((other / "run.json").read_text())["status"] == "failed"
        assert len(llmabm.resume(other, scenario=Fragile).daily) == 5


def test_an_interrupted_replacement_keeps_both_runs_until_it_is_finished(tmp_path, monkeypatch, no_plots):
    out = quick(tmp_path / "run").folder
    events = (out / "events.parquet").read_bytes()
    monkeypatch.setattr(Fragile, "error", KeyboardInterrupt)
    with pytest.raises(KeyboardInterrupt):
        llmabm.run(Fragile, llm="rules", out=out, overwrite=True, days=2)
    assert (out / "replaced-run" / "events.parquet").read_bytes() == events
    monkeypatch.setattr(Fragile, "on_day", 99)
    llmabm.resume(out, scenario=Fragile)
    assert not (out / "replaced-run").exists()


def test_overwrite_keeps_approved_extensions_or_refuses(tmp_path, no_plots):
    approve(out := quick(tmp_path / "run").folder)
    with pytest.raises(llmabm.InputError, match=r"extension kites\.toml"):
        quick(out, overwrite=True)
    done = quick(out, overwrite=True, extensions=out)
    assert [each["name"] for each in done.record["extensions"]] == ["kites"]
    assert (out / "extensions" / "kites.toml").exists()


def test_an_approval_during_the_run_holds_from_the_next_step(tmp_path, no_plots):
    with llmabm.Session("lockdown", llm=scripted(), agents=10, days=1, out=tmp_path, review="off") as session:
        session.step_to(5)
        assert json.loads((tmp_path / "run.json").read_text())["status"] == "running"
        approve(tmp_path)
        done = session.run()
    assert done.record["extensions"][0]["step"] == 5 and done.daily["visits_kite"].sum() > 0
    with pytest.raises(llmabm.StepError, match="is closed"):
        session.step()


def test_automatic_review_marks_the_run_for_good(tmp_path, no_plots):
    assert not quick(tmp_path / "later").record["auto_approval"]
    assert "Review was automatic" not in (tmp_path / "later" / "report.html").read_text()
    record = llmabm.resume(quick(tmp_path / "auto", review="auto").folder, days=2, review="off").record
    assert (record["review"], record["auto_approval"]) == ("off", True)
    assert "Review was automatic" in (tmp_path / "auto" / "report.html").read_text()
    with pytest.raises(llmabm.InputError, match="Did you mean 'later'"):
        quick(tmp_path / "new", review="latter")


def test_a_models_failure_in_the_first_step_can_be_resumed(tmp_path, monkeypatch, no_plots):
    monkeypatch.setattr(Fragile, "error", llmabm.LLMError)
    with pytest.raises(llmabm.LLMError):
        llmabm.run(Fragile, llm="rules", out=tmp_path, days=2)
    monkeypatch.setattr(Fragile, "on_day", 99)
    assert len(llmabm.resume(tmp_path, scenario=Fragile).daily) == 2


def test_extensions_that_nobody_read_mark_the_runs_that_take_them_over(tmp_path, no_plots):
    approve(tmp_path / "first", by="auto")
    done = quick(tmp_path / "run", extensions=tmp_path / "first" / "extensions")
    assert done.record["auto_approval"] and llmabm.replay(done.folder).record["auto_approval"]


class OwnTown(llmabm.TownModel):
    has_rules = True

    def __init__(self, **kwargs):
        super().__init__(town="helsinki", **kwargs)

    def summarise_day(self):
        return {"floods": 2}


@pytest.mark.usefixtures("undrawn")
def test_a_town_model_may_fix_its_town_and_give_only_its_own_columns(tmp_path):
    done = llmabm.run(OwnTown, llm="rules", days=1, out=tmp_path / "run")
    assert done.daily.loc[0, ["day", "lockdown", "floods"]].tolist() == [0, 0, 2]
    assert done.record["parameters"]["town"].lower() == "helsinki"
    assert "shaded" not in (done.folder / "report.html").read_text()
    with pytest.raises(llmabm.InputError, match="OwnTown sets town itself"):
        llmabm.run(OwnTown, llm="rules", town="kotka", out=tmp_path / "other")
