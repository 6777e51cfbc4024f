import json
import shutil
from collections import Counter
from pathlib import Path

import pandas as pd
import pytest
from scipy import stats
from scripted import Scripted, scripted

import llmabm
from llmabm import InputError, StorageError
from llmabm.extend.review.approvals import sha256_of
from llmabm.io.files import bundled
from llmabm.runs.building import build_model
from llmabm.runs.scenarios import find_scenario


class Formula(llmabm.Model):
    has_rules, default_days = True, 1

    def __init__(self, a=0.0, b=0.0, c=0, noise=0.0, label="", **kwargs):
        super().__init__(**kwargs)
        self.y = a + 2 * b + self.draw("shared") + noise * self.draw(f"own {a}")
        self.label = label

    def summarise_day(self):
        return {"y": self.y, "constant": 1, "label": self.label}


def test_rows_equal_the_daily_files_of_single_runs(tmp_path):
    llm, fixed = scripted(), {"agents": 15, "days": 2}
    vary = {"lockdown_day": [None, 1], "offsets.park": "0,2"}
    done = llmabm.sweep("lockdown", vary, seeds=2, llm=llm, offsets={"work": 1}, out=tmp_path / "s", **fixed)
    lines = (done.folder / "results.csv").read_text().splitlines()
    assert lines[0].startswith("lockdown_day,offsets.park,seed,day,date,") and len(lines) == 1 + 8 * 2
    offsets = {"work": 1, "park": 2}
    one = llmabm.run(
        "lockdown",
        llm=llm,
        seed=2,
        lockdown_day=1,
        offsets=offsets,
        review="off",
        out=tmp_path / "r",
        **fixed,
    )
    assert lines[-2:] == [
        f"1,2.0,2,{line}" for line in (one.folder / "daily.csv").read_text().splitlines()[1:]
    ]
    assert len({line.split(",", 3)[3] for line in lines[2::2]}) == 8
    report = (done.folder / "report.html").read_text()
    assert "Paired differences: lockdown_day" in report and "Day by day" in report
    assert report.count('src="data:image/png') == report.count("src=") > 0 and "<script" not in report


def test_the_llm_the_town_and_the_wording_can_be_varied(tmp_path, no_report, caplog):
    wording = (bundled("prompts") / "lockdown/activity.jinja").read_text()
    for name, file in (("plain", "activity"), ("misnamed", "activty")):
        (tmp_path / name / "lockdown").mkdir(parents=True)
        (tmp_path / name / f"lockdown/{file}.jinja").write_text(
            wording.replace("Where will", "So where will")
        )
    vary = {
        "llm": [scripted(), "rules"],
        "town": "kotka,helsinki",
        "prompts": [tmp_path / "plain", tmp_path / "misnamed"],
    }
    done = llmabm.sweep("lockdown", vary, seeds=1, agents=20, days=1, out=tmp_path / "sweep")
    outcomes = done.results.drop(columns=list(vary)).astype(str).agg(" ".join, axis=1)
    assert outcomes.groupby(done.results["llm"]).nunique().to_dict() == {"scripted": 4, "rules": 2}
    assert sum("activty.jinja" in message and "rules" not in message for message in caplog.messages) == 1


def test_means_and_paired_differences_agree_with_scipy(tmp_path, no_report):
    done = llmabm.sweep(Formula, {"a": [0, 1], "b": [0, 3]}, seeds=6, noise=0.1, llm="rules", out=tmp_path)
    y = done.results.set_index(["a", "b", "seed"])["y"]
    mean = done.means.query("a == 1 and b == 3 and measure == 'y'").iloc[0]
    expected = stats.ttest_1samp(y[1, 3], 0).confidence_interval()
    assert (mean["runs"], mean["ci_low"], mean["ci_high"]) == pytest.approx((6, *expected))
    differences = done.differences.query("measure == 'y'").set_index(["parameter", "a", "b"])
    assert differences.index.tolist() == [("a", 1, 0), ("a", 1, 3), ("b", 0, 3), ("b", 1, 3)]
    expected = stats.ttest_rel(y[1, 3], y[0, 3]).confidence_interval()
    assert differences.loc[("a", 1, 3), ["ci_low", "ci_high"]].tolist() == pytest.approx(expected)


def test_sobol_indices_are_those_of_a_known_function(tmp_path):
    vary = {"a": "0..1", "b": (0, 1), "c": "1..3"}
    done = llmabm.sweep(Formula, vary, design="sobol", samples=64, seeds=1, llm="rules", out=tmp_path)
    assert set(done.results["c"]) == {1, 2, 3} and set(done.sensitivity["measure"]) == {"y"}
    for column in ("first_order", "total"):
        assert done.sensitivity[column].tolist() == pytest.approx([0.2, 0.8, 0], abs=0.05)
    assert "Sobol indices" in (tmp_path / "report.html").read_text()


def test_a_latin_hypercube_ranks_parameters_and_keeps_text_as_text(tmp_path):
    vary = {"b": "-1..1", "a": "0..0.01", "label": ["=1+1", "<i>$x^$"]}
    done = llmabm.sweep(Formula, vary, design="lhs", samples=12, seeds=2, llm="rules", out=tmp_path)
    strong, weak = done.sensitivity.itertuples()
    assert strong.ci_low > 0.9 and weak.ci_low < 0 < weak.ci_high
    results, report = pd.read_csv(tmp_path / "results.csv"), (tmp_path / "report.html").read_text()
    assert Counter(results["label"]) == Counter(results["result_label"]) == {"'=1+1": 12, "<i>$x^$": 12}
    assert "&lt;i&gt;" in report and "<i>" not in report


@pytest.mark.parametrize(
    ("vary", "settings", "message"),
    [
        ({"lockdown_dy": "1,2"}, {}, "Did you mean 'lockdown_day'"),
        ({"lockdown_day": "1,soon"}, {}, "cannot be 'soon'"),
        ({"temperature": "1,-1"}, {}, "With temperature=-1.0: The temperature"),
        ({"temperature": "1,1.0"}, {}, "are the same"),
        ({"offsets.prak": "0,1"}, {}, "names no option"),
        ({"town": "kotka,kotak"}, {}, "no bundled town"),
        ({"prompts": "none,nowhere"}, {}, "does not exist"),
        ({"days": "1,0"}, {}, "at least 1"),
        ({"small_llm": "http://me:secret@127.0.0.1/v1"}, {}, "^(?!.*secret@).*password"),
        ({"seed": "1,2"}, {}, "--seeds"),
        ({"agents": "5,6"}, {}, "both varied and fixed"),
        ({"temperature": "0.5..2"}, {}, "--design lhs"),
        ({"temperature": "-9..2"}, {"design": "lhs", "samples": 4}, "The temperature"),
        ({"region": "1..2"}, {"design": "lhs", "samples": 4}, "not a number"),
        ({"temperature": "1..2"}, {"design": "sobol", "samples": 10}, "8 or 16"),
        ({"temperature": "1,2"}, {"samples": 10}, "every combination"),
        ({"lockdown_day": "0..999", "temperature": "1..999"}, {}, "up to 200,000"),
        ({}, {"workers": 2, "cluster": "unused"}, "not both"),
    ],
)
def test_a_mistake_is_caught_before_anything_runs(tmp_path, vary, settings, message):
    llm = scripted()
    with pytest.raises(InputError, match=message):
        llmabm.sweep("lockdown", vary, llm=llm, agents=5, out=tmp_path / "sweep", **settings)
    assert llm.tokens_decoded == 0 and not (tmp_path / "sweep").exists()


@pytest.mark.usefixtures("undrawn")
def test_a_failed_run_is_recorded_and_tried_again(poll, tmp_path):
    def start():
        return llmabm.sweep(poll, {"trouble": "no,raise"}, seeds=3, llm=scripted(), out=tmp_path / "sweep")

    done = start()
    (failed,) = done.runs.query("status == 'failed'").itertuples()
    assert (failed.trouble, failed.seed, failed.error) == ("raise", 2, "ZeroDivisionError: no voters")
    assert "poll.py" in json.loads((done.folder / failed.file).read_text())["traceback"]
    assert done.failed == 1 and len(done.results) == 5 * 2 and set(done.differences["pairs"]) == {2}
    assert "no voters" in (done.folder / "report.html").read_text()
    assert start().skipped == 5


def test_a_sweep_in_which_every_run_fails_still_says_why(poll, tmp_path):
    done = llmabm.sweep(poll, seeds=[2], trouble="raise", llm=scripted(), out=tmp_path / "sweep")
    assert done.failed == 1 and list(pd.read_csv(done.folder / "results.csv")) == ["seed", "day"]
    assert "no voters" in (done.folder / "report.html").read_text()


def test_only_what_is_added_or_damaged_is_run(poll, tmp_path, no_report):
    def start(out, sizes, seeds):
        return llmabm.sweep(poll, {"n": sizes}, seeds=seeds, llm=scripted(), out=tmp_path / out)

    first = start("grown", [3, 4], 2)
    (first.folder / first.runs["file"][0]).write_text('{"format": 1, "rows": [')
    grown, whole = start("grown", "5,4,3", 3), start("whole", "5,4,3", 3)
    assert grown.skipped == 3
    assert (grown.folder / "results.csv").read_bytes() == (whole.folder / "results.csv").read_bytes()
    assert len(start("grown", [4], 1).results) == 2 and start("grown", "5,4,3", 3).skipped == 9


@pytest.mark.parametrize(
    ("change", "edit", "message"),
    [
        ({"days": 3}, None, "days was 2 and is now 3"),
        ({"topic": "tax"}, None, "topic was not given and is now tax"),
        ({"vary": {"n": [3], "topic": ["a"]}}, None, "what is varied"),
        ({"llm": scripted(name="other")}, None, "llm was scripted and is now other"),
        ({}, "poll_words.py", "poll_words.py has changed"),
        ({}, "news.txt", "news.txt has changed"),
        ({}, "prompts/choose.jinja", "prompts has changed"),
    ],
)
def test_a_changed_setting_is_refused(poll, tmp_path, no_report, change, edit, message):
    (prompts := tmp_path / "own/prompts").mkdir()
    shutil.copy(bundled("prompts") / "choose.jinja", prompts)
    settings = {"vary": {"n": [3]}, "seeds": 1, "llm": scripted(), "prompts": prompts, "out": tmp_path / "s"}
    before = (llmabm.sweep(poll, **settings).folder / "results.csv").read_bytes()
    if edit:
        path = tmp_path / "own" / edit
        path.write_text(path.read_text() + ("{# more #}" if "jinja" in edit else "x = 1"))
    with pytest.raises(InputError, match=message):
        llmabm.sweep(poll, **settings | change)
    assert (tmp_path / "s/results.csv").read_bytes() == before
    (tmp_path / "s/notes.txt").write_text("mine")
    assert llmabm.sweep(poll, **settings | change, overwrite=True).skipped == 0
    assert (tmp_path / "s/notes.txt").exists()


def test_comments_and_the_call_to_sweep_are_no_change(poll, tmp_path, no_report):
    path = Path(poll.rpartition(":")[0])
    code = path.read_text()
    for seeds in (1, 2):
        call = f'if __name__ == "__main__":\n    llmabm.sweep(Poll, seeds={seeds})'
        path.write_text(f"{code}\n# {seeds} seeds\n{call}")
        assert llmabm.sweep(poll, seeds=seeds, llm=scripted(), out=tmp_path / "sweep").skipped == seeds - 1
    path.write_text(code + call.replace("    llmabm", "    Poll.steps_per_day = 2\n    llmabm"))
    with pytest.raises(InputError, match=r"poll\.py has changed"):
        llmabm.sweep(poll, llm=scripted(), out=tmp_path / "sweep")


def test_an_input_that_is_edited_meanwhile_stops_the_sweep(poll, tmp_path):
    (prompts := tmp_path / "prompts").mkdir()
    editing = scripted(lambda prompt, text: (prompts / "rate.jinja").write_text("Rate it.") and -1.0)
    with pytest.raises(InputError, match="changed while it ran"):
        llmabm.sweep(poll, llm=editing, prompts=prompts, out=tmp_path / "sweep")
    assert (tmp_path / "sweep/results.csv").exists()


def test_a_file_that_the_scenario_writes_is_not_taken_for_an_input(tmp_path, no_report):
    class Noting(Formula):
        def __init__(self, notes: Path, **kwargs):
            super().__init__(**kwargs)
            notes.write_text(notes.read_text() + "more")

    (notes := tmp_path / "notes.txt").touch()
    for seeds in (1, 2):
        assert (
            llmabm.sweep(Noting, seeds=seeds, notes=notes, llm="rules", out=tmp_path / "s").skipped
            == seeds - 1
        )


def test_other_folders_are_left_alone(tmp_path):
    (tmp_path / "thesis.txt").write_text("mine")
    with pytest.raises(InputError, match="is not a sweep"):
        llmabm.sweep(Formula, llm="rules", out=tmp_path, overwrite=True)
    for content, message in (("[", "damaged"), ('{"format": 99}', "Upgrade")):
        (tmp_path / "sweep.json").write_text(content)
        with pytest.raises(StorageError, match=message):
            llmabm.sweep(Formula, llm="rules", out=tmp_path)


def test_a_record_that_cannot_be_read_is_a_storage_error(tmp_path):
    with (tmp_path / "sweep.json").open("wb") as record:
        record.truncate(501_000_000)
    with pytest.raises(StorageError, match="Name another folder"):
        llmabm.sweep(Formula, llm="rules", out=tmp_path)


def test_a_second_sweep_cannot_enter_a_folder_in_use(poll, tmp_path, no_report):
    def intrude(prompt, text):
        with pytest.raises(InputError, match="Another process is running"):
            llmabm.sweep(poll, seeds=1, n=1, llm=scripted(), out=tmp_path / "sweep")
        return -1.0

    done = llmabm.sweep(poll, seeds=1, n=1, llm=scripted(intrude), out=tmp_path / "sweep")
    assert done.failed == 0 < done.tokens_decoded


@pytest.mark.usefixtures("undrawn")
def test_extensions_are_those_of_the_first_start(tmp_path, no_report, caplog):
    def approve(name):
        text = 'format = 1\nname = "swim"\n[[action]]\nname = "swim"\nsays = ["swimming"]\nto = ["park"]\n'
        text += f'hours = 1\ncounts_as = "{name}"\n'
        (folder / "swim.toml").write_text(text)
        topic = {"text": "swim", "kind": "activity"}
        decision = {"status": "approved", "topic": topic, "sha256": sha256_of(text)}
        (folder / "decisions.json").write_text(json.dumps({"format": 1, "decisions": {"swim": decision}}))

    (folder := tmp_path / "extensions").mkdir()
    settings = {"llm": scripted(), "agents": 30, "days": 1, "extensions": folder}
    approve("swim")
    one = llmabm.run("lockdown", review="off", out=tmp_path / "run", **settings)
    first = llmabm.sweep("lockdown", seeds=1, out=tmp_path / "sweep", **settings)
    assert first.results.drop(columns="seed").to_dict("records") == one.daily.to_dict("records")
    approve("bathe")
    results = llmabm.sweep("lockdown", seeds=2, out=tmp_path / "sweep", **settings).results
    assert (results["visits_swim"] > 0).all() and "visits_bathe" not in results and "keeps" in caplog.text
    with pytest.raises(InputError, match="the list of extensions"):
        llmabm.sweep("lockdown", out=tmp_path / "sweep", **settings | {"extensions": None})


def test_workers_evaluate_nothing_twice_and_outlive_a_crash(poll, tmp_path, no_report):
    llm, vary = llmabm.LLM(backend := Scripted(), cache=False), {"topic": "parks,tax"}
    done = llmabm.sweep(poll, vary, seeds=3, trouble="die", workers=2, llm=llm, out=tmp_path / "a")
    asked = Counter((prompt, text) for call in backend.calls for prompt, texts in call for text in texts)
    assert set(asked.values()) == {1} and done.tokens_decoded == backend.tokens_decoded == 6
    assert done.runs["status"].tolist() == ["finished", "failed", "finished", *["finished"] * 3]
    assert "status -9" in done.runs["error"][1]
    alone = llmabm.sweep(poll, vary, seeds=3, llm=scripted(), out=tmp_path / "b").results
    assert done.results.equals(alone.query("topic == 'tax' or seed != 2").reset_index(drop=True))


def test_an_emulator_answers_as_in_a_single_run(tmp_path, no_report):
    settings = {"llm": scripted(lambda prompt, text: -len(text) / 4), "agents": 400, "days": 1}
    settings |= {"personas": "rich", "emulate": 0.05, "behaviour": "hourly"}
    done = llmabm.sweep("lockdown", seeds=[2], out=tmp_path / "sweep", **settings)
    model = build_model(
        "lockdown", settings.pop("llm"), 2, {k: v for k, v in settings.items() if k != "days"}
    )
    model.run_for(24)
    assert done.results.drop(columns="seed").to_dict("records") == model.daily
    assert done.runs["emulated"][0] == model.ledger.stats["emulated"] > 0


def test_workers_on_the_real_model(poll, tmp_path, small_model, no_report, equals_single_runs):
    settings = {"llm": small_model, "cache": tmp_path / "cache"}
    done = llmabm.sweep(
        find_scenario(poll), {"n": [4, 9]}, seeds=2, workers=2, out=tmp_path / "s", **settings
    )
    assert done.runs["evaluated"].sum() == 3 and done.tokens_decoded > 0
    equals_single_runs(done, poll, ["n"], **settings)
