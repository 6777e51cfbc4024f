import gc
import json
import math
import random
import shutil
import socket
import tracemalloc

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from killing import approve, outputs
from scripted import Scripted, arbitrary, scripted

import llmabm
from llmabm.modelling.host import host_of
from llmabm.runs.divergence import DivergenceError
from llmabm.runs.resuming import reopen

TOWN = {"agents": 15, "days": 2, "lockdown_day": 1, "review": "off"}

pytestmark = pytest.mark.usefixtures("home", "no_plots", "drawn_once")


class Villager(llmabm.Agent):
    async def act(self):
        self.plan = await self.choose(
            f"{self.model.words} It is day {self.model.time % 3}.", ["rest", "work"]
        )
        if self.model.talks:
            self.said = await self.write("Say something.")


class Village(llmabm.Model):
    words, talks = "What now?", False

    def __init__(self, n=6, **kwargs):
        super().__init__(**kwargs)
        Villager.create_agents(self, n)

    def step(self):
        self.step_together(self.agents)

    def summarise_day(self):
        return {"working": sum(agent.plan == "work" for agent in self.agents), "gap": float("nan")}


def village(out, llm=None, **settings):
    settings = {"days": 5, "review": "off"} | settings
    return llmabm.Session(Village, llm=llm or scripted(), out=out, **settings)


def stopped(session, steps):
    with session:
        session.step_to(steps)
    return session.folder


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file() and path.name != ".lock"}


@pytest.fixture(scope="module")
def _town_run(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("LLMABM_HOME", str(tmp_path_factory.mktemp("elsewhere")))
        return llmabm.run("lockdown", llm=scripted(), out=tmp_path_factory.mktemp("town"), **TOWN).folder


@pytest.fixture
def town_run(_town_run, tmp_path):
    """A finished run from another computer."""
    return shutil.copytree(_town_run, tmp_path / "run")


def test_texts_and_choices_come_back_from_the_journal_and_costs_add_up(tmp_path, monkeypatch):
    monkeypatch.setattr(Village, "talks", True)
    whole = village(tmp_path / "whole").run()
    folder = stopped(village(tmp_path / "run"), 3)
    assert json.loads((folder / "run.json").read_text())["status"] == "stopped"
    backend = Scripted()
    done = llmabm.resume(folder, scenario=Village, llm=llmabm.LLM(backend, cache=False))
    assert backend.tokens_decoded == 2 * 6  # the texts of two days, and no choice again
    assert outputs(folder) == outputs(whole.folder)
    for name in ("decisions", "distinct_questions", "cache_hits", "tokens_decoded"):
        assert done.record["stats"][name] == whole.record["stats"][name]
    replayed = llmabm.replay(folder, tmp_path / "replay", scenario=Village)
    assert outputs(replayed.folder) == outputs(folder) and replayed.record["stats"]["tokens_decoded"] == 0
    assert [agent.said for agent in replayed.model.agents] == [agent.said for agent in whole.model.agents]


def test_replay_needs_no_weights_cache_or_network_and_only_reads(town_run, tmp_path, monkeypatch, home):
    monkeypatch.setattr(socket.socket, "connect", lambda *args: pytest.fail("used the network"))
    before = contents(town_run)
    replayed = llmabm.replay(town_run, tmp_path / "replay")
    assert outputs(replayed.folder) == outputs(town_run) and contents(town_run) == before
    assert not home.exists() and llmabm.replay(replayed.folder).record["steps"] == 48
    with pytest.raises(llmabm.InputError, match="--overwrite"):
        llmabm.replay(town_run, tmp_path / "replay")
    for inside in (town_run, town_run / "replay", tmp_path):
        with pytest.raises(llmabm.InputError, match="of its own"):
            llmabm.replay(town_run, inside, overwrite=True)


def test_a_finished_run_goes_further_with_what_was_approved_since(town_run, tmp_path):
    approve(town_run)
    done = llmabm.resume(town_run, days=3, llm=scripted())
    assert done.daily["visits_kite"].fillna(0).gt(0).tolist() == [False, False, True]
    assert [(each["name"], each["step"]) for each in done.record["extensions"]] == [("kites", 48)]
    shutil.rmtree(town_run / "extensions")  # the journal has the text
    assert outputs(llmabm.replay(town_run, tmp_path / "replay").folder) == outputs(town_run)
    with pytest.raises(llmabm.InputError, match="already had 3 days"):
        llmabm.resume(town_run, days=2, llm=scripted())


def test_extensions_of_another_run_stay_after_that_run_is_gone(tmp_path):
    approve(tmp_path / "first")
    settings = {"llm": scripted(), "extensions": tmp_path / "first" / "extensions", **TOWN}
    whole = llmabm.run("lockdown", out=tmp_path / "whole", **settings)
    folders = [stopped(llmabm.Session("lockdown", out=tmp_path / str(n), **settings), n) for n in (0, 30)]
    shutil.rmtree(tmp_path / "first")
    assert whole.daily["visits_kite"].all()
    for folder in folders:
        assert llmabm.resume(folder, llm=scripted()).record["extensions"] == whole.record["extensions"]
        assert outputs(folder) == outputs(whole.folder)


def test_shocks_made_between_steps_are_replayed(tmp_path):
    with llmabm.Session("lockdown", llm=scripted(), out=tmp_path / "run", **TOWN) as session:
        session.step_to(12)
        session.add_shock(llmabm.Shock("storm", "A storm rages.", 0, closes=("park",)))
        with pytest.raises(llmabm.InputError, match="Did you mean 'storm'"):
            session.end_shock("strom")
        with pytest.raises(llmabm.InputError, match="closes 'moon'"):
            session.add_shock(llmabm.Shock("odd", "", 0, closes=("moon",)))
        session.step()
        assert session.model.news == "A storm rages."
        assert session.finish().record["status"] == "stopped"
        session.step_to(34)
        session.end_shock("storm")
        session.end_shock("lockdown")
        session.step()
        assert session.model.news == ""
        session.add_shock(llmabm.Shock("fair", "A fair is on.", 1))
    done = llmabm.resume(session.folder, llm=scripted())
    shocks = llmabm.Timeline.from_records(done.record["timeline"]).shocks
    assert [(s.name, s.since, s.until) for s in shocks][-2:] == [("storm", 12, 34), ("fair", 35, None)]
    assert outputs(llmabm.replay(done.folder, tmp_path / "replay").folder) == outputs(done.folder)


def test_a_reopened_run_steps_to_any_step_and_changes_nothing(town_run):
    before, session = contents(town_run), reopen(town_run)
    session.step_to(30)
    assert (session.model.day, session.model.hour, session.recorded_steps) == (1, 5, 48)
    with pytest.raises(llmabm.LLMError, match="never asked"):
        session.model.llm.weigh(llmabm.Prompt("New?"), ["yes", "no"])
    for change in (session.finish, lambda: session.end_shock("lockdown")):
        with pytest.raises(llmabm.StepError, match="being replayed"):
            change()
    with pytest.raises(llmabm.StepError, match="ends after 48 steps"):
        session.step_to(49)
    assert pd.DataFrame(session.rows).equals(pd.read_csv(town_run / "daily.csv"))
    assert reopen(town_run, llm=scripted()).model.llm.weigh(llmabm.Prompt("New?"), ["yes", "no"])
    assert contents(town_run) == before


def test_divergence_names_the_step_and_the_unknown_question(tmp_path, monkeypatch):
    folder = village(tmp_path / "run").run().folder
    step = Village.step
    monkeypatch.setattr(Village, "step", lambda m: (m.time > 2 and setattr(m, "words", "And now?"), step(m)))
    before = contents(folder)
    with pytest.raises(DivergenceError, match=r"step 2, on day 2\. The run never asked 'And now\?") as found:
        llmabm.replay(folder, tmp_path / "replay", scenario=Village)
    with pytest.raises(DivergenceError):
        llmabm.resume(folder, days=9, scenario=Village, llm=scripted())
    assert found.value.step == 2 and contents(folder) == before and not (tmp_path / "replay").exists()


def test_divergence_names_the_first_event_or_column_that_differs(tmp_path, monkeypatch):
    class Unseeded(Village):
        def step(self):
            super().step()
            if self.time > 3:
                self.record_event(self.agents[0], "walk", metres=random.SystemRandom().random())

    llmabm.run(Unseeded, llm=scripted(), out=tmp_path / "a", days=5)
    with pytest.raises(
        DivergenceError, match=r"step 3.*Event 24 was \(time 4.0, agent 1, action 'walk'.*unseeded"
    ):
        llmabm.replay(tmp_path / "a", scenario=Unseeded)
    folder = village(tmp_path / "b").run().folder
    monkeypatch.setattr(Village, "summarise_day", lambda self: {"working": 99})
    with pytest.raises(DivergenceError, match=r"The day's working was \d, and is now 99"):
        llmabm.replay(folder, scenario=Village)


def test_edited_results_and_settings_are_found_out(town_run):
    record = (town_run / "run.json").read_text()
    (town_run / "run.json").write_text(record.replace('"seed": 1', '"seed": 2'))
    with pytest.raises(llmabm.InputError, match="seed as 2"):
        llmabm.replay(town_run)
    (town_run / "run.json").write_text(record.replace('"format": 1', '"format": 2', 1))
    with pytest.raises(llmabm.StorageError, match="Upgrade"):
        llmabm.replay(town_run)
    (town_run / "run.json").write_text(record)
    events = pd.read_parquet(town_run / "events.parquet")
    events.loc[3, "action"] = "fly"
    events.to_parquet(town_run / "events.parquet")
    with pytest.raises(DivergenceError, match=r"Row 3 of events.parquet.*'fly'"):
        llmabm.replay(town_run)


def test_a_damaged_journal_is_left_alone_and_the_advice_works(town_run, caplog):
    before, journal = outputs(town_run), town_run / "journal.jsonl"
    lines = journal.read_bytes().splitlines(keepends=True)
    journal.write_bytes(damaged := b"".join([*lines[:40], b"\0" * 50 + b"\n", *lines[41:]]))
    with pytest.raises(llmabm.StorageError, match=r"line 41.*first 40 lines"):
        llmabm.resume(town_run, llm=scripted())
    assert journal.read_bytes() == damaged
    journal.write_bytes(b"".join(lines[:40]) + lines[40][:9])
    with pytest.raises(llmabm.StorageError, match=r"cut short: it has \d+ of the run's 48 steps"):
        llmabm.replay(town_run)
    llmabm.resume(town_run, llm=scripted())
    assert outputs(town_run) == before and "lost its last" in caplog.text


def test_other_weights_are_refused(town_run):
    with pytest.raises(llmabm.InputError, match="not the model that this run began with"):
        llmabm.resume(town_run, llm=scripted(name="other"))
    with pytest.raises(llmabm.InputError, match="cannot change to rules"):
        llmabm.resume(town_run, llm="rules")


def test_a_folder_never_gets_code_run(tmp_path, monkeypatch):
    (tmp_path / "own.py").write_text(
        "import llmabm, pathlib\npathlib.Path(__file__).with_name('loaded').touch()\n"
        "class Own(llmabm.Model):\n    def step(self): pass\n"
    )
    name = f"{tmp_path}/own.py:Own"
    folder = llmabm.run(name, llm=scripted(), days=1, out=tmp_path / "run").folder
    (tmp_path / "loaded").unlink()
    monkeypatch.setenv("LLMABM_HOME", str(tmp_path / "another-computer"))
    for opening in (llmabm.resume, llmabm.replay, reopen):
        with pytest.raises(llmabm.InputError, match=r"--scenario file\.py:Class"):
            opening(folder)
    assert not (tmp_path / "loaded").exists()
    assert llmabm.replay(folder, scenario=name).record["days"] == 1


def test_a_folder_from_elsewhere_never_gets_a_server_contacted(tmp_path, monkeypatch):
    class Chatty(Village):
        def step(self):
            self.llm.sibling(url + "/2").weigh(llmabm.Prompt(f"Day {self.time}?"), ["yes", "no"])
            super().step()

    with socket.create_server(("127.0.0.1", 0)) as server:
        url = f"http://127.0.0.1:{server.getsockname()[1]}/v1"
        llm = scripted(name=url)
        monkeypatch.setattr(
            llm, "sibling", lambda name: scripted(lambda p, text: arbitrary(p, name), name=name)
        )
        folder = stopped(llmabm.Session(Chatty, llm=llm, days=3, out=tmp_path / "run"), 2)
        monkeypatch.setenv("LLMABM_HOME", str(tmp_path / "another computer"))
        with pytest.raises(llmabm.InputError, match="name the model yourself with --llm"):
            llmabm.resume(folder, scenario=Chatty)
        with pytest.raises(llmabm.InputError, match="--allow-llm"):
            llmabm.resume(folder, scenario=Chatty, llm=scripted(name=url))
        llmabm.replay(folder, scenario=Chatty)
        server.setblocking(False)
        with pytest.raises(BlockingIOError):
            server.accept()
    done = llmabm.resume(folder, scenario=Chatty, llm=llm, allow_llms=[url + "/2"])
    assert list(done.record["other_models"]) == [url + "/2"]


@pytest.mark.parametrize("name", ["daily.csv", "journal.jsonl", "requests", ".lock"])
def test_links_in_a_folder_are_not_followed(name, town_run, tmp_path):
    (tmp_path / "mine").write_text("my thesis")
    shutil.rmtree(town_run / name, ignore_errors=True)
    (town_run / name).unlink(missing_ok=True)
    (town_run / name).symlink_to(tmp_path / "mine")
    with pytest.raises(llmabm.InputError, match="is a link"):
        llmabm.resume(town_run, days=3, llm=scripted())
    assert (tmp_path / "mine").read_text() == "my thesis"


def test_a_model_that_stops_itself_stays_stopped(tmp_path):
    class Brief(Village):
        def step(self):
            super().step()
            self.running = self.time < 2

    assert llmabm.run(Brief, llm=scripted(), days=9, out=tmp_path / "run").record["days"] == 2
    done = llmabm.resume(tmp_path / "run", scenario=Brief, llm=scripted())
    assert (done.record["days"], done.record["status"]) == (2, "finished")


def test_memory_does_not_grow_with_days(tmp_path):
    def growth(session):
        session.step_to(10)
        tracemalloc.start()
        session.step_to(60)
        gc.collect()  # which also empties the lists of tuples that Python keeps for reuse
        grown, _ = tracemalloc.get_traced_memory()
        tracemalloc.stop()
        session.close()
        return grown / (50 * 100)

    # Keeping an event would take over 100 bytes.
    assert growth(village(tmp_path / "run", n=100)) < 30
    assert growth(reopen(tmp_path / "run", scenario=Village)) < 30


def test_emulated_answers_are_worked_out_again(tmp_path):
    def smooth(prompt, text):
        return arbitrary(llmabm.Prompt("Any?"), text)

    settings = TOWN | {
        "agents": 150,
        "personas": "rich",
        "emulate": 0.05,
        "lockdown_day": None,
        "behaviour": "hourly",
    }
    whole = llmabm.run("lockdown", llm=scripted(smooth), out=tmp_path / "whole", **settings)
    folder = stopped(llmabm.Session("lockdown", llm=scripted(smooth), out=tmp_path / "run", **settings), 38)
    done = llmabm.resume(folder, llm=scripted(smooth))
    assert done.record["stats"]["emulated"] == whole.record["stats"]["emulated"] > 0
    assert outputs(folder) == outputs(whole.folder) == outputs(llmabm.replay(folder, tmp_path / "re").folder)
    assert set(pd.read_parquet(folder / "answers.parquet")["source"]) == {"llm", "emulator"}


def test_a_password_in_a_further_models_address_is_never_stored(tmp_path):
    with pytest.raises(llmabm.LLMABMError) as refused:
        village(tmp_path / "run", author_llm="http://me:secret@localhost:1")
    assert "secret" not in str(refused.value) and not (tmp_path / "run").exists()


def test_the_loops_tokens_are_counted_even_if_it_is_cut_short(tmp_path, monkeypatch):
    def listen(loop):
        for day in range(host_of(loop.model).day + 1):
            loop.model.llm.weigh(llmabm.Prompt(f"Any wish on day {day}?"), ["yes", "no"])
        if day == 1 and not resuming:
            raise KeyboardInterrupt

    monkeypatch.setattr(llmabm.ExtensionLoop, "listen", listen)
    resuming, first, second = False, scripted(), scripted()
    with pytest.raises(KeyboardInterrupt):
        village(tmp_path / "run", first).run()
    resuming = True
    stats = llmabm.resume(tmp_path / "run", scenario=Village, llm=second).record["stats"]
    assert stats["tokens_decoded"] == first.tokens_decoded + second.tokens_decoded
    assert (stats["request_tokens"], stats["decisions"]) == (2 + 5, 5 * 6)


def test_a_run_from_elsewhere_gets_a_well_known_model_without_asking(tmp_path, monkeypatch):
    monkeypatch.setattr("llmabm.runs.saved.open_llm", lambda name, cache: scripted(name=name))
    known = stopped(village(tmp_path / "a", scripted(name="HuggingFaceTB/SmolLM2-135M-Instruct")), 1)
    other = stopped(village(tmp_path / "b", scripted(name="someone/model")), 1)
    monkeypatch.setenv("LLMABM_HOME", str(tmp_path / "another computer"))
    assert llmabm.resume(known, scenario=Village).record["status"] == "finished"
    with pytest.raises(llmabm.InputError, match="--llm"):
        llmabm.resume(other, scenario=Village)


def test_replay_forgives_another_platforms_last_digits_and_a_read_only_folder(town_run, tmp_path):
    table = pq.read_table(town_run / "answers.parquet")
    coverage = pa.array([math.nextafter(x, 1) for x in table["coverage"].to_pylist()])
    table = table.set_column(table.column_names.index("coverage"), "coverage", coverage)
    pq.write_table(table, town_run / "answers.parquet")
    approve(town_run)
    (town_run / "extensions").chmod(0o555)
    copy = llmabm.replay(town_run, tmp_path / "replay").folder / "extensions"
    (town_run / "extensions").chmod(0o755)
    assert copy.stat().st_mode & 0o200 and (copy / "kites.toml").exists()
