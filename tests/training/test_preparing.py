"""The parts of training that need no PyTorch. The rest is in with_torch.py."""

import inspect
import sys

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from reference.tiny_models import write_tiny_model
from scipy.spatial import KDTree
from scripted import scripted

import llmabm
from llmabm import InputError
from llmabm.cli import train
from llmabm.cli.main import main
from llmabm.io.files import bundled
from llmabm.llm.templates import templates
from llmabm.modelling.prompts import as_prompt
from llmabm.models.lockdown import Lockdown
from llmabm.perception.adapter import PlaceAdapter
from llmabm.training import dataset, train_adapter, train_lora
from llmabm.training.choices import read_choices
from llmabm.training.lora import _split

SURVEY = "persona,question,choice\n" + "".join(f"You are {n}.,Now?,{'ab'[n % 2]}\n" for n in range(9))


def situations(folder, text, template="choose", phrasings=None):
    (folder / "a.csv").write_text(text)
    return read_choices(folder / "a.csv", templates(folder), template, phrasings)


@settings(max_examples=5)
@given(st.integers(0, 99))
def test_held_out_places_are_whole_blocks_far_from_those_taught(seed):
    xy = np.random.default_rng(seed).random((600, 2)) * 3000
    training, held_out = dataset.split(xy, (xy > 1500).astype(int), seed)
    assert KDTree(xy[held_out]).query(xy[training])[0].min() >= dataset.GAP_METRES == 220
    blocks = (xy - xy.min(axis=0)) // dataset.BLOCK_METRES @ [100, 1]
    assert set(np.flatnonzero(np.isin(blocks, blocks[held_out]))) == set(held_out)
    assert len(set(blocks[held_out])) == 9 and len(training) > 100


def test_an_adapter_of_no_steps_is_made_and_scored_without_pytorch(tmp_path, home, capsys):
    model, out = write_tiny_model(tmp_path / "tiny"), tmp_path / "a.safetensors"
    with pytest.raises(SystemExit) as ended:
        main(["train", "adapter", "--llm", str(model), "--steps", "0", "--scored", "8", "--out", str(out)])
    printed = capsys.readouterr().out
    assert (
        ended.value.code == 0
        and "not asked, because too few places have each answer: homes or shops" in printed
    )
    about = PlaceAdapter.read(out).about
    assert about.model == llmabm.LLM(model, cache=False).identity()["sha256"]
    scores = {(row["perception"], row["question"]): row["auc"] for row in about.training["scores"]}
    assert {way for way, _ in scores} == {"embedded", "shuffled", "text", "described", "linear probe"}
    assert scores["linear probe", "main road or back street"] > 0.9


def test_observed_choices_become_the_questions_that_agents_ask(tmp_path):
    text = "Persona;Question;Choice;Weight\nYou are old.;Now?;nap;1,5\nYou are old.;Now?;Nap;1\n"
    found = situations(tmp_path, text + "You are old.;Now?;none;2\n;Now?;nap;1\nYou are new.;Now?;nap;0\n")

    class Old(llmabm.Agent):
        def describe(self):
            return "You are old."

    asked = as_prompt(Old(llmabm.Model()), "Now?", "choose", None)
    observed = {each.choice.prompt: (each.choice.options, each.observed.tolist()) for each in found}
    assert len(observed) == 2 and observed[asked] == (("nap", "none"), [2.5, 2])


def test_a_time_use_survey_becomes_the_very_questions_of_the_lockdown_scenario(tmp_path):
    (model := Lockdown(llm=scripted(), agents=5, behaviour="hourly", rng=1)).run_for(12)
    asked = next(q for q in model.ledger.answers if q.prompt.template == "lockdown/activity")
    diary = pd.DataFrame({**asked.prompt.facts, "choice": asked.options}).to_csv(index=False)
    says = bundled("models") / "lockdown/daily_life.toml"
    (found,) = situations(tmp_path, diary, "lockdown/activity", says)
    assert found.choice.prompt == asked.prompt and sorted(found.choice.texts) == sorted(asked.texts)
    (table := tmp_path / "words.csv").write_text("choice,phrasing\na,nap\na,doze\nb,run\n")
    assert situations(tmp_path, SURVEY, phrasings=table)[0].choice.phrasings == (("nap", "doze"), ("run",))
    with pytest.raises(InputError, match="no phrasings for 'a'"):
        situations(tmp_path, SURVEY, phrasings=says)


def test_respondents_are_held_out_whole_and_each_question_keeps_its_own_answers(tmp_path):
    rows = "".join(
        f"{n},Go?,{['yes', 'no'][n % 2]},{2**n}\n{n},How?,{['bus', 'car'][n % 2]},{2**n}\n" for n in range(10)
    )
    found = situations(tmp_path, f"respondent,question,choice,weight\n{rows}")
    training, held_out, _ = _split(found, 9, np.random.default_rng(0))
    assert {each.choice.options for each in training} == {("bus", "car"), ("no", "yes")}
    (who,) = {int(each.observed.sum()) for each in held_out}  # a bit for each respondent
    assert who.bit_count() == 2 and {each.observed.sum() for each in training} == {1023 - who}


def test_a_template_takes_the_columns_as_its_facts(tmp_path):
    (tmp_path / "own.jinja").write_text("{{ 'Wet' if is_wet else 'Dry' }}, {{ age + 1 }}.")
    found = situations(tmp_path, "Is wet,age,choice,options\nFALSE,7,a,a|b\nTRUE,30,c,b | c\n", "own")
    assert {(s.choice.prompt.user, s.choice.options) for s in found} == {
        ("Dry, 8.", ("a", "b")),
        ("Wet, 31.", ("b", "c")),
    }


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("question,pick\nNow?,a\n", "needs a column called 'choice'"),
        ("question,choice\nNow?,a\nThen?,\nSo?,b\n", "line 3, column 'choice': the cell is blank"),
        ("question,choice\nNow?,a\nThen?,a\n", "needs 2 to 40 options"),
        ("question,choice,options\nNow?,c,a|b\n", "'c' is not among the row's options"),
        ("question,choice,weight\nNow?,a,-1\nThen?,b,1\n", "line 2, column 'weight'"),
        ("question,choice\nNow?,a\nThen?,b\n", "2 different prompts"),
    ],
)
def test_bad_tables_are_explained_before_anything_loads(tmp_path, text, message):
    (tmp_path / "a.csv").write_text(text)
    with pytest.raises(InputError, match=message):
        train_lora(tmp_path / "a.csv", out=tmp_path / "a.gguf")


def test_bad_settings_are_explained_before_anything_loads(tmp_path, monkeypatch):
    (table := tmp_path / "a.csv").write_text(SURVEY)
    (kept := tmp_path / "kept.gguf").write_text("mine")
    monkeypatch.setitem(sys.modules, "torch", None)
    for attempt, message in [
        (lambda: train_lora(table, out=tmp_path / "a.gguf"), r"pip install 'llmabm\[train\]'"),
        (lambda: train_lora(table, out=kept), "already exists"),
        (lambda: train_lora(table, out=tmp_path / "a.gguf", learning_rate=0), "above 0"),
        (lambda: train_adapter("kotka", out=kept), r"ends in \.safetensors"),
        (
            lambda: train_adapter("kotka", out=tmp_path / "a.safetensors", steps=0, llm="http://localhost"),
            "server",
        ),
    ]:
        with pytest.raises(InputError, match=message):
            attempt()
    assert kept.read_text() == "mine"


@pytest.mark.parametrize(("command", "function"), [(train.adapter, train_adapter), (train.lora, train_lora)])
def test_the_commands_have_the_defaults_of_the_functions(command, function):
    own, theirs = (inspect.signature(each).parameters for each in (command, function))
    assert all(own[name].default == theirs[name].default for name in own.keys() - {"town", "context"})
