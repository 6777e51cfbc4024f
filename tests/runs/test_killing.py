import json
import os
import random
import signal
import time

import pytest
from killing import (
    approve,
    command,
    lines_of,
    outputs,
    run_or_resume,
    slow_scripted,
    started,
    stuck_in_c,
    wait_until,
)

import llmabm
from llmabm.runs import driver

pytestmark = pytest.mark.usefixtures("no_plots", "drawn_once")


@pytest.mark.parametrize(
    ("scenario", "settings", "cached"),
    [
        ("lockdown", {"agents": 20, "days": 6, "lockdown_day": 1, "review": "auto"}, False),
        ("burglary", {"agents": 12, "burglars": 2, "days": 2, "lockdown_day": 1, "review": "off"}, True),
    ],
)
def test_sigkill_at_random_moments_changes_no_output(scenario, settings, cached, tmp_path, monkeypatch):
    unbroken, out = tmp_path / "unbroken", tmp_path / "killed"
    run_or_resume(scenario, unbroken, False, settings)
    size = (unbroken / "journal.jsonl").stat().st_size
    chance, journal, steps = random.Random(5), out / "journal.jsonl", set()
    arguments = (scenario, out, tmp_path / "cache" if cached else False, settings)
    # Spread by the journal's length, so that they fall all over the run on a machine of any speed.
    for length in [0, *sorted(chance.randrange(size) for _ in range(6)), size]:
        process = started(run_or_resume, *arguments)
        wait_until(lambda length=length: journal.exists() and journal.stat().st_size >= length, process)
        time.sleep(chance.uniform(0, 0.02))
        process.kill()
        process.join()
        assert process.exitcode in (0, -signal.SIGKILL)
        steps.add(lines_of(out, "step"))
    assert len(steps) >= 3
    run_or_resume(*arguments)
    monkeypatch.setattr(driver, "write_report", lambda model, record, daily, path, story: path.touch())
    assert outputs(out) == outputs(unbroken) == outputs(llmabm.replay(out, tmp_path / "replay").folder)
    record, whole = (json.loads((folder / "run.json").read_text()) for folder in (out, unbroken))
    assert record["status"] == "finished" and record["resumes"] >= 2
    assert record["stats"]["decisions"] == whole["stats"]["decisions"]
    assert record["extensions"] == whole["extensions"]
    assert llmabm.Inbox(out).requests(closed=True) == llmabm.Inbox(unbroken).requests(closed=True)
    assert not list(out.glob(".partial*"))


def test_the_real_model_killed_in_mid_round_resumes_with_an_approval_and_no_options(small_model, tmp_path):
    out, cache = tmp_path / "killed", tmp_path / "cache"
    options = ["lockdown", "--llm", small_model, "--cache", cache, "--agents", 4, "--days", 2]
    options += ["--set", "lockdown_day=1", "--review", "off"]
    chance = random.Random(1)
    for words in (["run", *options, "--out", out], ["resume", out]):
        batches = lines_of(out, "cost") + chance.randint(1, 2)
        process = started(command, *words)
        assert wait_until(lambda batches=batches: lines_of(out, "cost") >= batches, process)
        time.sleep(chance.uniform(0, 0.05))
        process.kill()
        process.join()
    steps = lines_of(out, "step")
    assert 0 < steps < 48
    approve(out)
    resumed = llmabm.resume(out)
    assert resumed.record["extensions"][0]["step"] == steps
    assert any("kite" in getattr(question, "options", ()) for question in resumed.model.ledger.answers)
    settings = {"agents": 4, "days": 2, "lockdown_day": 1, "review": "off"}
    session = llmabm.Session("lockdown", llm=small_model, cache=cache, out=tmp_path / "unbroken", **settings)
    session.step_to(steps)
    approve(session.folder)
    unbroken = session.run()
    assert resumed.record["stats"]["tokens_decoded"] > 0 == unbroken.record["stats"]["tokens_decoded"]
    cache.unlink()
    replayed = llmabm.replay(out, tmp_path / "replay")
    assert outputs(out) == outputs(unbroken.folder) == outputs(replayed.folder) and not cache.exists()


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_stops_the_run_and_says_how_to_go_on(number, tmp_path):
    out, log = tmp_path / "my run", tmp_path / "log"
    options = ["--llm", "rules", "--agents", 20, "--days", 9999, "--out", out]
    process = started(command, "run", "lockdown", *options, log=log)
    assert wait_until(lambda: lines_of(out, "step") > 30, process)
    with pytest.raises(llmabm.InputError, match="Another process"):
        llmabm.resume(out)
    with pytest.raises(llmabm.InputError, match="Another process"):
        llmabm.run("lockdown", llm="rules", agents=5, out=out, overwrite=True)
    os.kill(process.pid, number)
    process.join(60)
    assert process.exitcode == 128 + number
    assert f"llmabm resume '{out}'" in log.read_text() and "Traceback" not in log.read_text()
    assert json.loads((out / "run.json").read_text())["status"] == "stopped"
    days = lines_of(out, "step") // 24 + 1
    assert len(llmabm.resume(out, days=days).daily) == days


def test_a_signal_does_not_wait_for_a_long_batch(tmp_path, home):
    out, log = tmp_path / "run", tmp_path / "log"
    process = started(stuck_in_c, out, tmp_path / "stuck", log=log)
    assert wait_until((tmp_path / "stuck").exists, process)
    time.sleep(0.2)
    process.terminate()
    process.join(60)
    exit_code = process.exitcode
    process.kill()
    assert exit_code == 128 + signal.SIGTERM and "llmabm resume" in log.read_text()
    assert json.loads((out / "run.json").read_text())["status"] == "stopped"
    assert llmabm.resume(out, llm=slow_scripted()).record["status"] == "finished"
