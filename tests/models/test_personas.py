import zlib
from pathlib import Path

import pandas as pd
import pytest
from scripted import scripted

import llmabm
from llmabm.models import lockdown
from llmabm.models.lockdown import Lockdown

pytestmark = pytest.mark.usefixtures("drawn_once")

ASSUMPTIONS = Path(lockdown.__file__).with_name("personas.toml").read_text(encoding="utf-8")


def by_facts(prompt, text):
    return (
        -3
        + zlib.crc32(f"{prompt.reply}{text}".encode()) % 10 / 10
        + (text == "at home") * prompt.facts.get("age", 0) / 50
    )


def test_personas_agree_with_the_population_and_change_no_other_draw():
    rich, plain = (Lockdown(llm="rules", agents=150, rng=1, personas=kind) for kind in ("rich", "plain"))
    for resident in rich.residents:
        persona, members = resident.persona, resident.household.members
        assert (persona["age"], persona["adults"] + persona["children"]) == (resident.age, len(members))
        assert persona["children"] == sum(member.role == "child" for member in members)
        assert {member.persona["income"] for member in members} == {persona["income"]}
        assert resident.role != "child" or persona["trust"] == ""
        assert f"{persona['job']}, aged {resident.age}." in resident.describe()
    assert len({resident.describe() for resident in rich.residents}) > 140
    assert len({resident.describe() for resident in plain.residents}) <= 14
    for model in (rich, plain):
        model.run_for(24)
    assert rich.event_log.to_frame().equals(plain.event_log.to_frame())


def test_the_rich_question_is_the_plain_one_with_another_description():
    rich, plain = (
        Lockdown(llm=scripted(), agents=1, rng=1, personas=kind, lockdown_day=0).residents[0]
        for kind in ("rich", "plain")
    )
    a, b = rich.situation(), plain.situation()
    assert (a.system, a.user.replace(rich.describe(), plain.describe()), a.reply) == (
        b.system,
        b.user,
        b.reply,
    )


def test_the_assumptions_can_be_edited(tmp_path):
    path = tmp_path / "mine.toml"
    path.write_text(ASSUMPTIONS.replace("outgoing = 30, neither = 45, shy = 25", "shy = 1"), encoding="utf-8")
    model = Lockdown(llm="rules", agents=30, rng=1, personas=path)
    assert all(("You are shy." in resident.describe()) == (resident.age >= 5) for resident in model.residents)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("retired.retired = { income = 16 }", "", "no jobs for the role 'retired'"),
        ("shy = 25", "timid = 25", r"company\.timid has no words"),
        ("shy = 25", "shy = -25", "greater than 0"),
        ("income_spread", "income_sprad", "Did you mean 'income_spread'"),
    ],
)
def test_wrong_assumptions_are_named(tmp_path, old, new, message):
    (path := tmp_path / "mine.toml").write_text(ASSUMPTIONS.replace(old, new), encoding="utf-8")
    with pytest.raises(llmabm.InputError, match=message):
        Lockdown(llm="rules", agents=40, rng=1, personas=path)


def test_a_misspelt_choice_and_an_attitude_that_is_never_told_are_errors(tmp_path):
    with pytest.raises(llmabm.InputError, match="plain, rich or a TOML file"):
        Lockdown(llm="rules", agents=5, personas="rch")
    (tmp_path / "lockdown").mkdir()
    (tmp_path / "lockdown" / "persona.jinja").write_text("You are {{ job }}. {{ company }} {{ health }}")
    with pytest.raises(llmabm.InputError, match="trust is never told"):
        Lockdown(llm="rules", agents=5, personas="rich", prompts=tmp_path)


def test_an_emulated_run_marks_its_answers_and_replays(tmp_path):
    settings = {"agents": 200, "days": 1, "personas": "rich", "emulate": "0.05", "decision_hours": [9]}
    run = llmabm.run("lockdown", llm=scripted(by_facts), out=tmp_path / "run", progress=False, **settings)
    answers = pd.read_parquet(run.folder / "answers.parquet")
    emulated = answers[answers["source"] == "emulator"]
    assert run.record["stats"]["emulated"] == emulated["times_asked"].sum() > 0
    assert run.record["emulation"]["answered_by"]["emulator"] == len(emulated)
    assert "were answered by the emulator" in (run.folder / "report.html").read_text(encoding="utf-8")
    llmabm.replay(run.folder, out=tmp_path / "again", progress=False)
    assert pd.read_parquet(tmp_path / "again" / "answers.parquet").equals(answers)


def test_a_real_model_tells_rich_personas_apart(llm):
    model = Lockdown(llm=llm, agents=3, rng=1, personas="rich", emulate=0.05, behaviour="hourly")
    model.run_for(11)
    answers = [a for q, a in model.ledger.answers.items() if q.prompt.template == "lockdown/rich_activity"]
    assert len({answer.log_scores["home"] for answer in answers}) == 3
