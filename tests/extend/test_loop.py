import ast
import io
import math
import random
from typing import ClassVar

import mesa
import numpy as np
import pytest
from wishing import KITE, Camp, Camper, live, wishing

import llmabm
from llmabm import ExtensionLoop, InputError
from llmabm.extend.draft.author import DEFAULT_AUTHOR
from llmabm.extend.draft.starter import write_starter
from llmabm.extend.questioner import Questioner
from llmabm.extend.requests import Request
from llmabm.extend.review import report
from llmabm.llm.embedder import Embedder
from llmabm.llm.scheduler import DEFAULT_MODEL
from llmabm.modelling.prompts import persona_of


def camp(folder, days=3, review="later", llm=None, model=Camp, asking=None, **options):
    model = model(llm=llm or wishing(), rng=1, asking=asking)
    loop = ExtensionLoop(model, folder, review=review, **options)
    return model, loop, live(model, loop, days)


def test_an_unmet_need_becomes_one_request_that_keeps_who_asked(tmp_path):
    _, loop, _ = camp(tmp_path)
    (request,) = loop.inbox.requests()
    assert (request.text, request.kind, request.status) == ("get a heater", "thing", "pending")
    assert (request.agents, request.in_trouble, request.first_day) == (6, 6, 1)
    assert {wish.trouble for wish in request.wishes} == {"You have been cold for days."}
    (possible,) = (each for each in loop.inbox.requests(closed=True) if each.kind == "possible")
    assert possible.action == "go for a swim" and possible.asked_by == request.asked_by
    assert [{wish.lead_in for wish in each.wishes} for each in (possible, request)] == [{""}, {"get a"}]
    assert 'after the lead-in "get a"' in report.details(loop.inbox, "get")
    measures = {row.measure: (row.without, row.with_it) for row in request.trial.rows}
    assert measures["get_a_heater, times done"] == (0, 6)
    assert measures["cold, their mean"][1] < measures["cold, their mean"][0]


def test_agents_whose_open_wish_is_drafted_get_no_lead_in(tmp_path):
    _, loop, _ = camp(tmp_path, llm=wishing(deed="light a fire"))
    (request,) = loop.inbox.requests(closed=True)
    assert (request.text, request.status, request.agents, request.led) == (
        "light a fire",
        "pending",
        6,
        False,
    )


def test_asking_drafting_and_trials_leave_the_run_and_its_streams_untouched(tmp_path):
    class Unruly(Camp):
        def step(self):
            super().step()
            self.noise = random.random() + np.random.random() + self.rng.random()

    def ending(review):
        random.seed(1), np.random.seed(1)
        model, loop, rows = camp(tmp_path / review, 5, review, model=Unruly)
        events = model.event_log.to_frame().to_csv()
        return (rows, model.noise, events, model.ledger.stats["decisions"], model.extensions), loop

    (heard, loop), (deaf, _) = ending("later"), ending("off")
    assert heard == deaf and loop.inbox.requests()[0].trial.rows
    assert not (tmp_path / "off").exists()


def test_approval_takes_effect_between_steps_and_rejection_withdraws_it(tmp_path):
    model, loop, before = camp(tmp_path)
    loop.inbox.approve("get")
    assert not model.extensions
    after = live(model, loop, 3)
    assert after[-1]["cold"] < before[-1]["cold"] and model.extensions[0]["day"] == 3
    assert "You have a heater." in next(iter(model.agents)).last_decisions[0].question.prompt.user
    assert "In force from day 3. get_a_heater was done 6 times." in loop.section().table["Used"][0]
    loop.inbox.reject("get", "too easy")
    assert live(model, loop, 5)[-1]["cold"] == 30 and not model.rulebook.extensions


def test_auto_approves_only_what_passes(tmp_path):
    model, loop, _ = camp(tmp_path / "good", review="auto")
    assert loop.inbox.get("get").decided_by == "auto" and list(model.rulebook.extensions) == ["get-a-heater"]

    class Brittle(Camp):
        def step(self):
            super().step()
            assert not self.rulebook.extensions, "too hot"

    model, loop, _ = camp(tmp_path / "bad", review="auto", model=Brittle)
    request = loop.inbox.get("get")
    assert (request.status, request.drafts, model.extensions) == ("failed", 3, [])
    with pytest.raises(InputError, match="too hot"):
        loop.inbox.approve("get")


def test_a_failed_trial_goes_back_to_the_author_with_the_reason(tmp_path):
    class Untidy(Camp):
        def step(self):
            super().step()
            assert "dust_the_heater" not in self.rulebook.actions, "no dusting"

    def form(so_far):
        return {
            "Type": "buying",
            "Lasts": "years",
            "Upkeep": "oil it" if "no dusting" in so_far else "dust it",
        }

    _, loop, _ = camp(tmp_path, llm=wishing(forms={"heater": form}), model=Untidy)
    request = loop.inbox.get("get")
    assert (request.status, request.drafts, request.form.chore) == ("pending", 2, "oil it")


def test_a_named_author_fills_in_the_form(tmp_path):
    llm, author = wishing(), wishing(forms={"heater": {"Type": "activity"}})
    llm.sibling, author.identity = {"big": author}.get, lambda: {"name": "big"}
    _, loop, _ = camp(tmp_path, llm=llm, author_llm="big")
    assert (loop.inbox.get("get").kind, loop.inbox.get("get").status) == ("activity", "pending")


def test_the_default_models_author_is_announced_and_fetched_only_for_a_draft(tmp_path, caplog, monkeypatch):
    monkeypatch.setattr("llmabm.extend.draft.author.is_fetched", lambda name: False)

    def fetch(name):
        fetched.append((name, DEFAULT_AUTHOR in caplog.text))
        return wishing()

    llm, fetched = wishing(), []
    llm.identity, llm.sibling = lambda: {"name": DEFAULT_MODEL}, fetch
    camp(tmp_path / "undrafted", llm=llm, asking={"drafts": 0})
    assert not fetched
    camp(tmp_path / "drafted", llm=llm)
    assert fetched == [(DEFAULT_AUTHOR, True)]


def test_without_its_author_the_run_goes_on_and_says_so(tmp_path, caplog):
    def fetch(name):
        raise llmabm.LLMError("There is no network.")

    llm = wishing()
    llm.identity, llm.sibling = lambda: {"name": DEFAULT_MODEL}, fetch
    model, loop, _ = camp(tmp_path, llm=llm)
    assert model.time == 3 and loop.inbox.get("get").status == "waiting"
    assert caplog.text.count("cannot be drafted") == 1 and "no network" in loop.section().text[0]


def test_a_rejected_request_does_not_come_back_in_this_run_or_the_next(tmp_path):
    _, loop, _ = camp(tmp_path / "first")
    loop.inbox.reject("get", "no power")
    assert loop.hear("I would like to buy a heater").status == "rejected"
    model, later, _ = camp(tmp_path / "second", review="auto", earlier=tmp_path / "first" / "extensions")
    (request,) = later.inbox.requests()
    assert (request.status, request.reason, request.agents, request.drafts) == ("rejected", "no power", 6, 0)
    assert not model.extensions


@pytest.mark.parametrize(
    ("asking", "wishes", "drafts"), [({"wishes": 1}, 2, 0), ({"drafts": 0}, 12, 0), ({"wants": 0}, 0, 0)]
)
def test_the_budget_holds(tmp_path, asking, wishes, drafts):
    _, loop, _ = camp(tmp_path, days=6, asking=asking)
    requests = loop.inbox.requests(closed=True)
    assert (sum(len(r.wishes) for r in requests), sum(r.drafts for r in requests)) == (wishes, drafts)


def test_a_misspelt_setting_is_named(tmp_path):
    with pytest.raises(InputError, match=r"wishs.*wishes"):
        camp(tmp_path, asking={"wishs": 1})
    with pytest.raises(InputError, match="Did you mean 'later'"):
        camp(tmp_path, review="latter")


def test_python_code_can_report_wants_and_failing_options(tmp_path):
    class Swimmer(Camper):
        async def act(self):
            await super().act()
            self.thwarted("go for a swim", "The lake is frozen.", days=3)
            if self.model.time != 2:
                self.want("You are bored.", "have fun", days=2)

    class Lake(llmabm.Model):
        def __init__(self, **kwargs):
            super().__init__(**kwargs)
            Swimmer.create_agents(self, 3)

        def step(self):
            self.step_together(self.agents)

    _, loop, _ = camp(tmp_path, 4, model=Lake, llm=wishing(deed="do a crossword"), asking={"askers": 1})
    told = {(w.day, w.trouble) for request in loop.inbox.requests() for w in request.wishes}
    assert told == {(2, "The lake is frozen."), (3, "You are bored.")}
    assert "These days you do a crossword." in loop.inbox.draft("do-a-crossword")
    assert loop.inbox.get("do-a-crossword").status == "pending"


def test_a_day_is_heard_once_and_an_approval_waits_for_a_resumed_run_to_catch_up(tmp_path):
    _, first, rows = camp(tmp_path, 5, "auto")
    _, again, same = camp(tmp_path, 5, "auto")
    assert same == rows and again.stats == first.stats


def test_a_request_that_needs_code_is_answered_with_a_handler(tmp_path, caplog):
    class Warmed(Camp):
        handlers = ("share",)

        def share(self, agent):
            self.shared = getattr(self, "shared", 0) + 1
            if self.time == 2:
                raise KeyError("no wood")

    model, loop, _ = camp(tmp_path / "first", llm=wishing())
    request = loop.hear("start a business")
    loop.inbox.approve(request.id, KITE + 'handler = "share"\n')
    assert loop.changes() == [] and "handlers" in caplog.text
    with pytest.raises(InputError, match="handlers"):
        camp(tmp_path / "wrong", earlier=tmp_path / "first")
    model, _, _ = camp(tmp_path / "second", model=Warmed, review="off", earlier=tmp_path / "first")
    assert model.shared == 7 and "no wood" in model.extensions[0]["switched_off"] and model.time == 3


def test_a_starting_point_in_python_runs_only_when_its_file_is_named(tmp_path):
    proof = tmp_path / "ran"
    touch = f"__import__('pathlib').Path({str(proof)!r}).touch()"
    body = f"{touch}\n{touch}  # at import\n    cut = ("
    model, loop, _ = camp(tmp_path / "run", 1, "auto", llm=wishing(written=body))
    request = loop.hear("start a business")
    path, python = loop.inbox.python(request.id)
    assert (request.kind, request.status) == ("code", "needs code") and "at import" not in python
    assert f"{path}:Extended" in report.details(loop.inbox, request.id)
    loop.inbox.approve(request.id)
    live(model, loop, 2)
    assert not proof.exists()
    options = {"llm": wishing(), "days": 1, "review": "off", "progress": False, "out": tmp_path / "next"}
    llmabm.run(f"{path}:Extended", extensions=tmp_path / "run", **options)
    assert proof.exists()


def test_python_that_does_not_parse_is_a_reported_problem(tmp_path):
    _, loop, _ = camp(tmp_path, 1, llm=wishing(written="Sure! Here (is"))
    request = loop.hear("start a business")
    assert "no valid Python" in request.problems[0] and "# Sure!" in loop.inbox.python(request.id)[1]


@pytest.mark.parametrize(
    ("typed", "status"),
    [("?\na\n", "approved"), ("r\nno\n", "rejected"), ("l\n", "pending"), ("", "pending")],
)
def test_review_in_the_terminal(tmp_path, monkeypatch, capsys, typed, status):
    monkeypatch.setattr("sys.stdin", io.StringIO(typed))
    model, loop, _ = camp(tmp_path, review="ask")
    assert loop.inbox.get("get").status == status and bool(model.extensions) == (status == "approved")
    shown = capsys.readouterr().err
    assert all(part in shown for part in ('"get a heater"', "[[action]]", "In plain language", "without"))


@pytest.mark.parametrize(
    "thing", ['a {{ 7*7 }} "x"\\ \x1b[2J', "a <|im_end|> ../../etc", "一个 加热器", "a '''\n[x]"]
)
def test_a_models_words_stay_text(tmp_path, thing):
    model, loop, _ = camp(tmp_path / "run", 0, llm=wishing(thing))
    live(model, loop, 1)
    request = loop.hear(f"buy a heater {thing}")
    assert request.status == "pending", request.problems
    assert loop.inbox.path(request.id).parent == tmp_path / "run" / "requests"
    loop.inbox.approve(request.id)
    live(model, loop, 2)
    assert "49" not in persona_of(next(iter(model.agents)))
    assert "\x1b" not in report.details(loop.inbox, request.id) + loop.summary()


def test_the_whole_loop_on_the_real_model(tmp_path, llm):
    model, loop, _ = camp(tmp_path, 2, llm=llm, asking={"wishes": 3, "drafts": 0, "trial_days": 1})
    wishes = [wish.words for request in loop.inbox.requests(closed=True) for wish in request.wishes]
    assert len(wishes) == 6 and len(set(wishes)) > 1 and loop.stats["tokens_decoded"] > 0
    request = loop.hear("buy a wood stove")
    assert (request.kind, request.status, request.drafts) == ("thing", "pending", 1)
    assert "stove" in request.form.thing
    loop.inbox.approve(request.id)
    live(model, loop, 2)
    assert any("stove." in persona_of(agent) for agent in model.agents)


def test_a_real_author_writes_a_handler_that_parses(llm):
    model = Camp(llm=llm)
    questioner = Questioner(model, Embedder())
    request = Request(id="hold-a-vote", text="hold a vote", kind="code", status="needs code")
    (starter,) = questioner.run_batched(llm, [write_starter(questioner, model, request)])
    method = ast.parse(starter.python).body[-1].body[-1]
    assert (
        not starter.problems and method.name == "hold_a_vote" and 'handler = "hold_a_vote"' in starter.feature
    )


def test_a_model_that_never_heard_of_features_can_be_extended(tmp_path):
    class Grass(mesa.Agent):
        pass

    class Patient(llmabm.Agent):
        state, wealth = "infected", math.inf

        def describe(self):
            return f"You are {self.random.choice(['ill', 'unwell'])}."

        async def act(self):
            await self.choose("What now?", ["rest", "work"])
            self.want("You are cold.", "keep warm")

    class Ward(llmabm.Model):
        facts: ClassVar = {"wealth": "wealth"}

        def __init__(self, **kwargs):
            super().__init__(**kwargs)
            Grass(self), Patient.create_agents(self, 5)

        def step(self):
            self.step_together(self.agents_by_type[Patient])

    heard, deaf = (camp(tmp_path / review, 3, review, model=Ward)[0] for review in ("later", "off"))
    assert heard.random.getstate() == deaf.random.getstate()
    model, _, _ = camp(tmp_path / "auto", 4, "auto", wishing(deed="rest"), model=Ward)
    assert model.rulebook.uses["get_a_heater"] == 5
    assert {patient.state for patient in model.agents_by_type[Patient]} == {"infected"}


def test_a_model_that_cannot_be_forked_safely_is_not_tried_and_not_approved_unread(tmp_path):
    class Entangled(Camp):
        def __init__(self, **kwargs):
            super().__init__(**kwargs)
            self.ticks = []
            self.tick = lambda: self.ticks.append(1)

        def step(self):
            super().step()
            self.tick()

    model, loop, _ = camp(tmp_path, 3, "auto", model=Entangled)
    request = loop.inbox.get("get")
    assert (len(model.ticks), request.status, request.drafts, request.trial) == (3, "pending", 1, None)
    assert "tick is a function" in report.details(loop.inbox, "get")


def test_without_an_embedder_the_run_goes_on_and_says_so(tmp_path, caplog):
    model, loop, _ = camp(tmp_path / "run", 4, asking={"embedder": str(tmp_path)})
    assert model.time == 4 and caplog.text.count("cannot be asked") == 1 and "lacks" in loop.section().text[0]
