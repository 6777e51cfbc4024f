import json
import threading
from concurrent.futures import ThreadPoolExecutor, wait

import pandas as pd
import pytest
from samples import Village, file_request
from scripted import Scripted, scripted

import llmabm
from llmabm.viz import App
from llmabm.viz.history import HISTORY_STEPS
from llmabm.viz.panels.plots import describe_plots
from llmabm.viz.panels.policy import change_policy, describe_policy
from llmabm.viz.panels.status import describe_status

pytestmark = pytest.mark.usefixtures("home", "drawn_once")


@pytest.fixture
def opened(tmp_path):
    apps = []

    def open_(scenario, **options):
        apps.append(App(scenario, **({"out": tmp_path / "run", "review": "off"} | options)))
        apps[-1].source.start().result()
        return apps[-1].source

    yield open_
    for app in apps:
        app.close()


def advance(live, steps):
    for future in [live.step() for _ in range(steps)]:
        future.result()


class Gated(Scripted):
    """Holds each answer until it is let through, and notices being used by two threads at once."""

    def __init__(self):
        super().__init__()
        self.waiting, self.gate, self.in_use = threading.Event(), threading.Event(), threading.Lock()

    def score(self, requests):
        assert self.in_use.acquire(blocking=False)
        try:
            for batch in super().score(requests):
                self.waiting.set()
                assert self.gate.wait(60)
                yield batch
        finally:
            self.in_use.release()


def test_a_watched_run_equals_an_unwatched_one_although_describe_draws(opened, tmp_path):
    live = opened(Village, llm=scripted(), seed=5, days=6)
    advance(live, 8)
    plain = llmabm.run(
        Village, llm=scripted(), seed=5, days=6, review="off", out=tmp_path / "plain", progress=False
    )
    assert (live.frame.step, live.running) == (6, False)
    assert "has ended" in live.notice
    for name in ("daily.csv", "events.parquet"):
        read = pd.read_csv if name.endswith("csv") else pd.read_parquet
        assert read(live.folder / name).equals(read(plain.folder / name))


def test_reset_keeps_the_llm_and_the_seed_and_every_run_that_stepped(opened, tmp_path):
    backend = Scripted()
    live = opened(Village, llm=llmabm.LLM(backend, cache=False), seed=9)
    live.reset(live.options | {"n": 12}).result()
    assert live.folder == tmp_path / "run"
    advance(live, 3)
    first, calls = live.frame, len(backend.calls)
    live.reset().result()
    assert (live.frame.step, live.folder) == (0, tmp_path / "run-2")
    advance(live, 3)
    assert live.frame.variables.equals(first.variables) and live.frame.groups.equals(first.groups)
    assert (len(first.agents), len(backend.calls)) == (12, calls)
    live.reset().result()
    live.close()
    assert sorted(path.name for path in tmp_path.glob("run*")) == ["run", "run-2"]
    assert len(llmabm.replay(tmp_path / "run", scenario=Village, progress=False).daily) == 3


def test_a_bad_parameter_is_reported_and_the_run_goes_on(opened):
    live = opened(Village, llm=scripted())
    advance(live, 2)
    for change, message in (({"n": "many"}, "n cannot be 'many'"), ({"seed": "x"}, "whole number")):
        wait([live.reset(live.options | change)])
        assert message in live.error[0] and not live.error[1]
    advance(live, 1)
    assert live.frame.step == 3


def test_an_untouched_run_gives_back_the_one_that_it_was_to_overwrite(opened, tmp_path):
    llmabm.run(Village, llm=scripted(), days=2, review="off", out=tmp_path / "run", progress=False)
    before = (tmp_path / "run" / "daily.csv").read_text()
    opened(Village, llm=scripted(), overwrite=True).close()
    assert (tmp_path / "run" / "daily.csv").read_text() == before


def test_an_error_stops_the_run_with_its_cause_until_reset(opened):
    live = opened(Village, llm=scripted(), fails_at=2)
    wait([live.step() for _ in range(4)])
    message, details = live.error
    assert "RuntimeError: The well is dry." in message and "Caused by KeyError: 'harvest'" in message
    assert "samples.py" in details
    assert (live.frame.step, live.running) == (1, False)
    live.reset().result()
    assert live.running and live.error is None


def test_progress_shows_while_the_llm_works_and_a_cancelled_step_can_be_taken_again(opened, tmp_path):
    backend = Gated()
    live = opened(Village, llm=llmabm.LLM(backend, cache=False))
    steps = [live.step() for _ in range(5)]
    assert backend.waiting.wait(60)
    live.job.started -= 3
    assert describe_status(live)["busy"]["text"].startswith("Stepping: asking the language model, 0 of 2")
    live.cancel()
    backend.gate.set()
    wait(steps)
    assert (live.frame.step, live.error, live.running) == (0, None, True)
    advance(live, 3)
    plain = llmabm.run(Village, llm=scripted(), days=3, review="off", out=tmp_path / "plain", progress=False)
    assert pd.read_csv(live.outputs().result() / "daily.csv").equals(plain.daily)


def test_a_fork_is_the_same_run_until_one_is_changed_and_both_replay(opened, tmp_path):
    live = opened("lockdown", llm=scripted(), agents=60, lockdown_day=None)
    advance(live, 10)
    live.fork().result()
    advance(live, 14)
    run, fork = live.world.frame, live.other.frame
    assert run.rows == fork.rows and run.agents.equals(fork.agents)
    change_policy(live, {"shock": {"name": "strike", "news": "", "closes": ["everything"]}})
    advance(live, 24)
    assert live.world.frame.rows[1]["visits_work"] == 0 < live.other.frame.rows[1]["visits_work"]
    rows = [list(world.frame.rows) for world in (live.world, live.other)]
    for name, expected in zip(("run", "run-fork"), rows, strict=True):
        again = llmabm.reopen(tmp_path / name)
        again.step_to(48)
        assert again.rows == expected


def test_a_crowd_is_drawn_from_its_columns_and_only_a_selected_household_becomes_objects(opened):
    live = opened("lockdown", llm="rules", agents=300)
    advance(live, 11)
    frame, crowd = live.frame, live.model.crowd
    assert crowd.unmade == 300
    live.follow(7)
    live.settle(60)
    assert live.frame.agents["persona"][6].as_py() == crowd[6].describe() and crowd.unmade > 290
    for row, agent in enumerate(crowd):
        assert frame.group_of(row)[0] == (agent.activity.name if agent.activity else "at home")
        assert frame.agents["place"][row].as_py() == agent.place
        assert frame.variables["food (household)"][row].as_py() == agent.household.state["food"]


def test_neither_a_typo_nor_closing_costs_the_step_in_progress(opened):
    backend = Gated()
    live = opened(Village, llm=llmabm.LLM(backend, cache=False))
    live.step()
    assert backend.waiting.wait(60)
    live.reset(live.options | {"n": "2oo"})
    threading.Timer(0.2, backend.gate.set).start()
    live.close()
    assert "2oo" in live.error[0] and len(pd.read_csv(live.folder / "daily.csv")) == 1
    live.close()
    live.outputs().result()
    assert "has been closed" in live.error[0]


def test_many_threads_and_two_apps_use_one_llm_in_turn(opened, tmp_path):
    backend = Gated()
    llm = llmabm.LLM(backend, cache=False)
    lives = [opened(Village, llm=llm, extra=f"do {name}", out=tmp_path / name) for name in "ab"]
    with ThreadPoolExecutor(4) as tabs:
        driving = [tabs.submit(advance, live, 5) for live in lives * 2]
        assert backend.waiting.wait(60)
        wait(driving, timeout=0.3)
        backend.gate.set()
    assert [future.exception() for future in driving] == [None] * 4
    for live in lives:
        live.close()
        assert len(llmabm.replay(live.folder, scenario=Village, progress=False).daily) == 10


def test_history_is_bounded(opened):
    live = opened(Village, llm=scripted(), n=2)
    advance(live, HISTORY_STEPS + 20)
    assert sum(events.shape[1] for events in live.frame.past.recent) == 2 * HISTORY_STEPS


def test_policies_and_approvals_are_marked_saved_and_shown_again_by_the_slider(opened):
    lockdown = lambda model: [model.lockdown_from(0)]  # noqa: E731
    live = opened("lockdown", llm=scripted(), agents=30, lockdown_day=5, shocks=lockdown)
    seen = {0: live.frame}

    def go(steps):
        for _ in range(steps):
            advance(live, 1)
            seen[live.frame.step] = live.frame

    go(5)
    change_policy(live, {"start": 0})
    change_policy(live, {"shock": {"name": "storm", "news": "A storm.", "closes": ["park"], "days": "1"}})
    go(22)
    change_policy(live, {"end": "lockdown (day 0)"})
    file_request(live.folder, live.model).approve("garden")
    go(9)
    states = {shock["name"]: shock["state"] for shock in describe_policy(live, live.frame)["shocks"]}
    assert states == {"lockdown": "to come", "lockdown (day 0)": "ended", "storm": "ended"}
    plots = describe_plots({"run": live.frame})
    assert plots["periods"] == [["lockdown (day 0)", 5 / 24, 27 / 24], ["storm", 5 / 24, 29 / 24]]
    assert plots["marks"] == [["garden", 27 / 24]]
    live.close()
    assert json.loads((live.folder / "run.json").read_text())["extensions"][0]["name"] == "garden"

    files = {path: path.read_bytes() for path in live.folder.rglob("*") if path.is_file()}
    recording = opened("lockdown", recorded=live.folder)
    recording.read.result()
    for step in (36, 10, 0, 30, 21):
        recording.seek(step)
        then, now = seen[step], recording.frame
        assert now.agents.drop_columns("persona").equals(then.agents.drop_columns("persona"))
        assert now.variables["loneliness"].equals(then.variables["loneliness"])
        assert now.groups.equals(then.groups) and now.past.uses == then.past.uses
        assert (now.closed, now.shocks, now.decisions) == (then.closed, then.shocks, then.decisions)
    recording.seek(10**6)
    assert recording.frame.step == 36
    assert files == {path: path.read_bytes() for path in live.folder.rglob("*") if path.is_file()}


@pytest.mark.parametrize(
    ("shock", "message"),
    [
        ({"name": " ", "news": "x"}, "blank name"),
        ({"name": "a", "news": ""}, "needs some news"),
        ({"name": "a", "news": "x", "days": "-1"}, "whole number from 0"),
        ({"name": "a", "news": "x", "hours": "0"}, "at least an hour"),
        ({"name": "a", "news": "x", "hour": "24"}, "from 0 to 23"),
        ({"name": "a", "news": "x", "closes": ["park"], "shut": "20"}, "Give both"),
        ({"name": "a", "news": "x", "others": "parc"}, "Did you mean 'park'"),
    ],
)
def test_a_bad_shock_is_refused(opened, shock, message):
    live = opened("lockdown", llm="rules", agents=5, lockdown_day=None)
    with pytest.raises(llmabm.InputError, match=message):
        change_policy(live, {"shock": shock})
    advance(live, 1)
    assert not live.frame.shocks


def test_review_ask_pauses_once_for_each_request(opened):
    live = opened("lockdown", llm="rules", agents=5, review="ask")
    file_request(live.folder, live.model)
    advance(live, 24)
    assert "waiting for review" in live.notice
    advance(live, 24)
    assert (live.frame.step, live.notice) == (48, "")
