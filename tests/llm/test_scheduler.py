import math
import sqlite3
import subprocess
import sys
from contextlib import closing
from dataclasses import replace
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st
from scripted import Scripted, scripted

from llmabm import LLM, Distribution, InputError, Prompt, StorageError
from llmabm.llm.cache import AnswerCache
from llmabm.llm.ledger import Ledger
from llmabm.llm.questions import Choice, Writing

PROMPT = Prompt("What now?", "Be brief.", "I will")


def choices(n):
    return [Choice.of(Prompt(f"Question {i}"), ["a", "b"]) for i in range(n)]


def in_another_process(code, *arguments):
    setup = "import sys, os; from scripted import *; from llm.test_scheduler import choices\n"
    return subprocess.Popen(
        [sys.executable, "-c", setup + code, *map(str, arguments)], cwd=Path(__file__).parents[1]
    )


def test_equal_questions_are_evaluated_once_and_counted():
    backend, ledger = Scripted(), Ledger()
    llm = LLM(backend, cache=False)
    llm.answer(choices(2) * 5, ledger)
    llm.answer(choices(3), ledger)
    assert [len(call) for call in backend.calls] == [2, 1]
    stats = ledger.stats
    assert (stats["decisions"], stats["distinct_questions"], stats["cache_hits"]) == (13, 3, 10)


def test_a_new_option_costs_only_itself():
    backend = Scripted()
    llm = LLM(backend, cache=False)
    for options in (["a", "b"], ["b", "a"], ["a"], ["a", "c"]):
        llm.weigh(PROMPT, options)
    assert [texts for ((_, texts),) in backend.calls] == [["a", "b"], ["c"]]


def test_the_key_covers_weights_prompt_and_settings(tmp_path):
    cache = tmp_path / "answers.sqlite"
    writing = Writing(PROMPT, seed=1)
    changes = [{"seed": 2}, {"max_tokens": 5}, {"temperature": 0.1}, {"stop": (".",)}, {"schema": "{}"}]
    prompts = [PROMPT, *(replace(PROMPT, **{part: "Other"}) for part in ("user", "system", "reply"))]
    prompts.append(Prompt("Be brief.", "What now?", "I will"))
    questions = [writing, *(replace(writing, **c) for c in changes), *(Choice.of(p, ["a"]) for p in prompts)]
    cold, warm, other = scripted(cache=cache), scripted(cache=cache), scripted(cache=cache, name="other")
    for llm in (cold, warm, other):
        for question in questions:
            llm.answer([question])
    assert (cold.tokens_decoded, warm.tokens_decoded, other.tokens_decoded) == (11, 0, 11)


def test_weights_load_only_on_a_miss(small_model, tmp_path, monkeypatch):
    cold = LLM(small_model, cache=tmp_path / "cache").weigh(PROMPT, ["go", "stay"])
    monkeypatch.setattr("llmabm.llm.llama.Weights", None)
    assert LLM(small_model, cache=tmp_path / "cache").weigh(PROMPT, ["go", "stay"]) == cold


def test_processes_that_share_a_cache_agree_on_the_first_answer(tmp_path):
    code = (
        "llm = scripted(lambda p, t: -1.0 if t == 'a' else -float(sys.argv[2]), cache=sys.argv[1])\n"
        "open(sys.argv[1] + sys.argv[2], 'w').write(repr(llm.answer(choices(60))))"
    )
    workers = [in_another_process(code, tmp_path / "cache", n) for n in (1, 2, 3)]
    assert [worker.wait() for worker in workers] == [0, 0, 0]
    assert len({(tmp_path / f"cache{n}").read_text() for n in (1, 2, 3)}) == 1


def test_a_kill_loses_only_the_batch_in_progress(tmp_path):
    code = "die = lambda p, t: os.kill(os.getpid(), 9) if '7' in p.user else -1.0\n"
    code += "scripted(die, cache=sys.argv[1]).answer(choices(10))"
    assert in_another_process(code, tmp_path / "cache").wait() == -9
    llm = scripted(cache=tmp_path / "cache")
    llm.answer(choices(10))
    assert llm.tokens_decoded == 3


@pytest.mark.parametrize(
    "damage",
    [lambda b: b"not a database" * 99, lambda b: b[: len(b) // 2], lambda b: b.replace(b"[-1.5", b"[-9.5")],
    ids=["other", "cut", "changed"],
)
def test_a_damaged_cache_is_named_and_left_alone(tmp_path, damage):
    path = tmp_path / "cache"
    scripted(lambda p, t: -1.5, cache=path).answer(choices(120))
    path.write_bytes(damaged := damage(path.read_bytes()))
    with pytest.raises(StorageError, match=r"damaged.*Move it aside"):
        scripted(cache=path).answer(choices(120))
    assert path.read_bytes() == damaged


def test_a_newer_or_foreign_database_is_refused(tmp_path):
    AnswerCache(tmp_path / "newer").check()
    for name, change, message in [
        ("newer", "PRAGMA user_version = 2", "Upgrade"),
        ("x", "CREATE TABLE t(x)", "another program"),
    ]:
        with closing(sqlite3.connect(tmp_path / name)) as database:
            database.execute(change)
        with pytest.raises(StorageError, match=message):
            scripted(cache=tmp_path / name).identity()


def test_a_full_disk_is_named_and_loses_no_answer(tmp_path, monkeypatch):
    llm = scripted(cache=tmp_path / "cache")
    llm.identity()
    connect = sqlite3.connect

    def cramped(*args, **kwargs):
        database = connect(*args, **kwargs)
        database.execute("PRAGMA max_page_count = 2")
        return database

    with monkeypatch.context() as patch:
        patch.setattr(sqlite3, "connect", cramped)
        with pytest.raises(StorageError, match="disk is full"):
            llm.answer(choices(100))
    llm.answer(choices(100))
    assert llm.tokens_decoded == 100


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ([], "no options"),
        (["a", " "], "empty"),
        (["a", "a "], "repeated"),
        ({"x": ["a"], "y": ["b", "a"]}, "repeated"),
        ({"x": []}, "empty"),
        ("ab", "as a list"),
        ({"a", "b"}, "as a list"),
        ([None, object()], "must be text"),
        (["\ud800"], "not valid Unicode"),
    ],
)
def test_bad_options_are_refused(options, message):
    with pytest.raises(InputError, match=message):
        Choice.of(PROMPT, options)


def test_phrasings_add_up_and_a_longer_option_is_taken_from_its_prefix():
    chances = {"go": 0.5, "go home": 0.3, "go home now": 0.1, "stay": 0.1, "rest": 0.2}
    llm = scripted(lambda prompt, text: math.log(chances[text]))
    answer = llm.weigh(PROMPT, {"go": "go", "home": ["go home", "go home now"], "stay": ["stay", "rest"]})
    assert dict(answer) == pytest.approx({"go": 0.25, "home": 0.375, "stay": 0.375})
    assert answer.coverage == pytest.approx(0.8)


@given(
    st.lists(st.floats(-300, 0), min_size=1, max_size=6),
    st.sampled_from([0, 0.01, 1, 50]),
    st.floats(-20, 20),
    st.floats(0, 1, exclude_max=True),
)
def test_any_adjustment_is_a_distribution_and_draws_a_possible_option(scores, temperature, offset, draw):
    answer = Distribution({str(n): s for n, s in enumerate(scores)}).adjusted(temperature, {"0": offset})
    assert sum(answer.values()) == pytest.approx(1)
    assert answer[answer.pick(draw)] > 0
