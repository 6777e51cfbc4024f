"""What released versions stored must still open. If a test here fails, mend the code, never the sample."""

import json
import shutil
from pathlib import Path

import pandas as pd
import pytest
from formats import sampled
from formats.sampled import CAMP, SETS, SMALL_MODEL, made_up
from formats.surface import surface

import llmabm
from llmabm.lab import juries, leakage, surveys

pytestmark = pytest.mark.usefixtures("drawn_once")


def record(path):
    return json.loads(Path(path).read_bytes())


def tables(folder):
    return {path.name: pd.read_csv(path) for path in Path(folder).glob("*.csv")}


def assert_kept(before, folder):
    """Every table must come out with the columns and the values that it had. It may gain columns."""
    assert before
    after = tables(folder)
    for name, table in before.items():
        pd.testing.assert_frame_equal(after[name][table.columns], table, atol=1e-6, obj=name)


def test_every_public_name_argument_and_option_is_still_there(samples):
    released = set(Path("surface.txt").read_text(encoding="utf-8").splitlines())
    assert {"llmabm.Agent.choose(options is number 2)", "llmabm run --llm"} <= released
    assert sorted(released - surface()) == []


@pytest.mark.parametrize("name", ["finished", "real", "burglary", "neighbourhood", "rules"])
def test_a_run_replays(samples, name):
    folder = Path("runs", name)
    stored = record(folder / "run.json")
    done = llmabm.replay(folder, scenario=stored["scenario"], progress=False)  # it compares the three tables
    assert done.record.keys() >= stored.keys()
    assert done.record["stats"].keys() >= stored["stats"].keys() - {"request_tokens"}  # a replay hears nobody
    assert done.record["stats"]["decisions"] == stored["stats"]["decisions"]
    assert done.record["steps"] == stored["steps"] > 0
    assert len(pd.read_parquet(folder / "events.parquet")) > 0


def test_the_results_of_runs_and_sweeps_load(samples):
    for name in ("finished", "burglary", "neighbourhood", "rules"):
        results = llmabm.load_run(Path("runs", name))
        assert len(results.events) > 0 and str(results.record["seed"]) in results.methods()
        for table in results.tables:
            assert len(results.read(table).columns) > 1
    assert len(llmabm.load_sweep("sweep").daily) > 0


def test_an_interrupted_run_resumes_with_its_inputs_and_shocks(samples):
    shutil.rmtree("written")
    shutil.rmtree("town")
    done = llmabm.resume("runs/interrupted", llm=made_up(), progress=False)
    assert (done.record["status"], done.record["steps"], done.record["resumes"]) == ("finished", 48, 1)
    assert [shock["name"] for shock in done.record["timeline"]] == ["flood", "curfew", "strike"]
    assert done.daily["lockdown"].tolist() == [0, 1]
    assert list(done.model.rulebook.actions) == ["home", "errand"]


def test_a_finished_run_goes_further_with_its_extension(samples):
    before = pd.read_csv("runs/finished/daily.csv")
    done = llmabm.resume("runs/finished", days=5, scenario=CAMP, llm=made_up(), review="off", progress=False)
    assert len(done.daily) == 5 and done.daily[:4].equals(before)
    assert [(each["name"], each["step"]) for each in done.record["extensions"]] == [("get-a-heater", 2)]


def test_the_weights_of_a_run_are_recognised(samples, small_model):
    with (
        llmabm.LLM(small_model, cache=False) as llm,
        llmabm.reopen("runs/real", scenario=CAMP, llm=llm) as run,
    ):
        run.step_to(1)
        assert all(agent.entry for agent in run.model.agents) and llm.tokens_decoded == 0


def test_an_agent_of_a_run_is_interviewed(samples):
    with llmabm.reopen("runs/neighbourhood") as run:
        host = run.model.host.unique_id
    answer = llmabm.interview("runs/neighbourhood", host, "Is there a party?", llm=made_up())
    assert answer.answer == "I like it here." and "party" in str(answer.memories)


def test_this_computer_remembers_the_scenario_of_its_own_run(own_home):
    with llmabm.reopen("runs/finished") as run:
        assert type(run.model).__name__ == "Camp"


def test_requests_keep_their_wishes_trials_and_decisions(samples):
    inbox = llmabm.Inbox("runs/finished")
    heater, kite = inbox.get("get-a-heater"), inbox.get("fly-a-kite")
    assert (heater.status, heater.kind, heater.decided_by) == ("approved", "thing", "researcher")
    assert heater.wishes[0].trouble == "You have been cold for days." and heater.trial.rows
    assert (kite.status, kite.reason) == ("rejected", "There is no wind.")
    assert inbox.check("get-a-heater") == [] and "get a heater" in " ".join(inbox.reading("get-a-heater"))


def test_an_extension_loads_into_a_new_run(samples, own_home):
    with llmabm.Session(CAMP, llm=made_up(), extensions="runs/finished/extensions", out="new") as run:
        run.step()
        assert all(agent.state["has_heater"] == 1 for agent in run.model.agents)
        assert run.loop.inbox.get("fly-a-kite").status == "rejected"


def test_the_cache_answers_a_whole_run(samples, small_model):
    with llmabm.LLM(small_model, cache="answers.sqlite") as llm:
        done = sampled.run_real(llm, "again")
    assert done.record["stats"]["tokens_decoded"] == 0
    then, now = (pd.read_parquet(f"{folder}/answers.parquet") for folder in ("runs/real", "again"))
    assert then["text"].any() and then["text"].equals(now["text"])
    assert then["log_scores"].explode().equals(now["log_scores"].explode())


def test_a_converted_model_is_found_by_its_record(small_model, own_home):
    (source,) = own_home.glob("models/*/source.json")
    (link := source.with_name("model.gguf")).symlink_to(small_model)
    identity = llmabm.LLM(SMALL_MODEL, cache=False).identity()
    assert (
        link.is_symlink() and identity["fingerprint"] == record("runs/real/run.json")["model"]["fingerprint"]
    )


def test_an_adapter_and_its_embeddings_give_the_answer_that_they_gave(samples, small_model, llm):
    with llmabm.LLM(small_model, cache="answers.sqlite") as cached:
        then = sampled.weigh_place(cached)
        assert cached.tokens_decoded == 0
    assert sampled.weigh_place(llm).log_scores == pytest.approx(then.log_scores, abs=0.1)


def test_a_lora_gives_the_answer_that_it_gave(samples, llm):
    with llmabm.LLM("lora.gguf", cache="answers.sqlite") as cached:
        then = sampled.weigh_plain(cached).log_scores
        assert cached.tokens_decoded == 0
    with llmabm.LLM("lora.gguf", cache=False) as fresh:
        assert sampled.weigh_plain(fresh).log_scores == pytest.approx(then, abs=0.1)
    assert sampled.weigh_plain(llm).log_scores != pytest.approx(then, abs=0.1)


def test_a_town_keeps_its_places_and_its_fingerprint(samples):
    town = llmabm.load_town("./town")
    assert (town.name, town.summary()["places"]["home"]) == ("Village", 14)
    assert "Épicerie Müller" in set(town.places["name"]) and "A made-up village." in town.notice
    assert town.fingerprint == record("runs/burglary/run.json")["town"]["fingerprint"]


def test_embeddings_keep_their_vectors_and_the_map_still_gives_the_same(samples):
    stored = llmabm.perception.place_embeddings("./town", "embeddings.parquet")
    table = pd.read_parquet("embeddings.parquet").drop(columns="id")
    assert stored.from_map and (stored.vectors[stored.covered] == table[list(stored.columns)]).all(axis=None)
    assert llmabm.perception.place_embeddings("./town").vectors == pytest.approx(stored.vectors, abs=1e-4)


def test_a_sweep_goes_on_and_says_that_another_version_ran_it(samples, caplog):
    before = pd.read_csv("sweep/results.csv")
    done = sampled.sweep(made_up(contrary=True), seeds=3)
    assert (done.skipped, len(done.runs), done.failed) == (4, 6, 0)
    kept = pd.read_csv("sweep/results.csv").query("seed < 3").reset_index(drop=True)
    assert kept[before.columns].equals(before)
    assert "was last run with llmabm" in caplog.text


@pytest.mark.parametrize("study", ["calibration", "robustness", "leakage", "validation"])
@pytest.mark.usefixtures("undrawn")
def test_a_study_that_has_been_moved_reuses_its_runs(samples, study):
    before = {name: table for name, table in tables(study).items() if name not in ASKED_AFRESH}
    for name in before:
        Path(study, name).unlink()
    getattr(sampled, study)(made_up(contrary=True))
    assert_kept(before, study)


#: A leakage check takes these from the model or its cache each time, and not from its runs.
ASKED_AFRESH = ("probes.csv", "knowledge.csv", "recognition.csv")


@pytest.mark.parametrize(("write", "folder"), [(sampled.survey, "survey"), (sampled.experiment, "horton")])
def test_results_are_recognised_and_keep_their_columns(samples, write, folder):
    before, keys = tables(folder), record(f"{folder}/{folder}.json").keys()
    write(made_up(), overwrite=True)
    assert_kept(before, folder)
    assert record(f"{folder}/{folder}.json").keys() >= keys


def test_a_jury_model_and_a_jury_file_give_the_verdicts_that_they_gave(samples):
    before, jury = pd.read_csv("verdicts/verdicts.csv"), juries.read_jury("written/jury.toml")
    verdicts = juries.load("jury-model").judge_all(sampled.TEXTS, jury, progress=False)
    assert [each.rule for each in verdicts] == ["religion", ""] and len(verdicts[0].jurors) == 4
    assert [each.score for each in verdicts] == pytest.approx(before["score"].tolist(), abs=0.01)
    juries.save_verdicts(verdicts, "verdicts", overwrite=True)
    assert set(pd.read_csv("verdicts/verdicts.csv")) >= set(before)


def test_a_settings_file_sets_up_a_run(samples, own_home):
    fitted = record("calibration/calibration.json")["values"]["calibrated"]
    options = {"days": 1, "review": "off", "out": "new", "progress": False}
    done = llmabm.run(CAMP, llm=made_up(), settings="calibration/settings.toml", **options)
    assert done.model.where == fitted["where"]
    assert pd.read_parquet("new/answers.parquet")["reply"].tolist() == ["Today I will"]


def test_files_that_users_wrote_mean_what_they_meant(samples):
    feature = llmabm.read_feature("written/feature.toml")
    assert (feature.action[1].hours, feature.state["parcels"].of) == (1.5, "household")

    town = llmabm.load_town("./town")
    assert {
        person.role for person in llmabm.populate(town, n=None, shares="written/shares.toml", seed=1)
    } == {
        "office worker",
        "retired",
    }

    timeline = llmabm.read_timeline("written/timeline.toml")
    closed = timeline.closed(town, day=1, hour=12)
    assert [town.places["name"][place] for place in closed] == ["Épicerie Müller"]
    words = Path("written/oxcgrt-words.toml")
    assert "Pubs are shut." in llmabm.read_timeline("written/oxcgrt.csv", words=words).news(1)

    survey = surveys.read_survey("written/survey.toml")
    assert [question.name for question in survey.questions] == ["travel", "happy", "trips", "why"]
    assert leakage.probe(made_up(), "written/event.toml", progress=False)["truth"].tolist() == ["upper lake"]


@pytest.mark.parametrize("samples", sampled.SETS[1:], indirect=True, ids=lambda folder: folder.name)
@pytest.mark.usefixtures("undrawn")
def test_habits_a_curve_and_cases_still_serve(samples, own_home, fetched_embedder):
    assert llmabm.replay("runs/habits", progress=False).model.behaviour == "habits"
    files = {"habits": "habits.toml", "curve": "curve.toml", "review": "off", "progress": False}
    done = llmabm.run("lockdown", llm=made_up(), agents=30, days=1, lockdown_day=0, out="new", **files)
    assert done.model.daily_habits.curve.model == "made-up"
    before = pd.read_csv("shocks/cases.csv")
    after = sampled.shocks(made_up(), overwrite=True).cases
    assert set(after) >= set(before) and after["observed"].equals(before["observed"])


@pytest.mark.parametrize("file", [file for each in SETS for file in each.glob("written/stall.toml")])
@pytest.mark.usefixtures("undrawn")
def test_a_feature_of_format_2_keeps_its_meaning(file, tmp_path):
    done = llmabm.run(
        "lockdown", llm="rules", agents=100, days=1, feature=[file], out=tmp_path, progress=False
    )
    assert done.daily[["uses_buy_soup", "taken"]].to_numpy().tolist() == [[4, 20]]
