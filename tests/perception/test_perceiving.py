import copy
import json
import shutil
import sys
from dataclasses import replace

import cloudpickle
import numpy as np
import pandas as pd
import pytest
from adapters import write_adapter
from scripted import Scripted, arbitrary, scripted
from servers import StandIn

import llmabm
from llmabm import LLM, InputError
from llmabm.llm.emulation.facts import Encoder, has_plain_facts
from llmabm.llm.questions import Choice
from llmabm.models.burglary import Burglary
from llmabm.perception import Perception, PlaceEmbeddings, describe_neighbourhoods
from llmabm.perception.adapter import PlaceAdapter
from llmabm.perception.surroundings import Surroundings
from llmabm.runs.sweeps.hub import Caller, Hub
from llmabm.runs.sweeps.hub_client import Evaluator, HubSource

pytestmark = pytest.mark.usefixtures("drawn_once")

SHA256 = "1" * 64
SMALL = {"agents": 20, "burglars": 6, "boldness": 0.3}


class Local(Scripted):
    def identity(self):
        return super().identity() | {"sha256": SHA256}


@pytest.fixture(scope="module")
def saved(from_map, tmp_path_factory):
    from_map.save(path := tmp_path_factory.mktemp("places") / "kotka.parquet")
    return path


@pytest.fixture
def adapter(from_map, tmp_path):
    return write_adapter(tmp_path / "a.safetensors", from_map, SHA256)


@pytest.fixture(scope="module")
def model(town):
    return llmabm.TownModel(town=town, llm=LLM(Local(), cache=False))


def test_kinds_are_worded_by_what_sets_them_apart(town, from_map, model):
    to_park = from_map.vectors[:, [from_map.columns.index("to_park")]]
    only = PlaceEmbeddings(town, to_park, ("a",), from_map.covered, from_map.borrowed_metres, False, ())
    perception = Perception(model, "described", embeddings=only)
    assert "a park" in perception.of(int(to_park.argmin())) and "no park" in perception.of(
        int(to_park.argmax())
    )
    near = Surroundings(town).own["to_park"] <= 100
    told = [" a park" in perception.of(row) for row in range(len(near))]
    assert near[told].mean() > 0.5
    table = describe_neighbourhoods(from_map).table
    assert table["An area of"].nunique() == 8 and table["Places"].sum() == from_map.covered.sum()


def test_text_is_what_burglars_were_always_told(town):
    model = Burglary(town=town, llm=scripted(), **SMALL)
    areas = model.streets(model.rulebook.actions["burgle"]).areas.values()
    assert {(area.flats, model.perception.of(area.places)) for area in areas} == {
        (True, "flats"),
        (False, "houses"),
    }
    prompt = model.burglars[0].area_question(next(a for a in areas if a.flats), near=True, memory="nothing")
    assert prompt.user.startswith("You know an area of flats close to your home. Is it")


def test_a_codebook_makes_places_share_their_tokens(model, from_map, adapter):
    exact, rounded = (
        Perception(model, "embedded", embeddings=from_map, adapter=adapter, codebook=n) for n in (None, 5)
    )
    assert len({exact.of(row) for row in range(0, 1400, 14)}) == 100
    assert len({rounded.of(row) for row in range(0, 1400, 14)}) == 5
    assert exact.of([3]) == exact.of(np.int64(3)) != exact.of([3, 900]) and copy.deepcopy(exact) is exact
    for wrong in ([], -1, 10**6, "w1"):
        with pytest.raises(InputError, match=r"by their rows|no place .w1"):
            exact.of(wrong)


@pytest.mark.parametrize("mode", ["described", "embedded"])
def test_burglars_search_where_the_model_finds_it_easy(town, saved, adapter, mode):
    liked = []

    def logprob(prompt, text):
        if prompt.template == "burglary/area":
            return -0.1 if (text == "easy") == (prompt.facts["place"] in liked) else -50.0
        return -0.1 if text == "go out" else arbitrary(prompt, text)

    own = {"adapter": adapter, "codebook": 4} if mode == "embedded" else {"neighbourhoods": 4}
    llm = LLM(Local(logprob), cache=False)
    model = Burglary(town=town, llm=llm, rng=1, perception=mode, embeddings=saved, **own, **SMALL)
    areas = (streets := model.streets(model.rulebook.actions["burgle"])).areas
    seen = {square: model.perception.of(area.places) for square, area in areas.items()}
    known = [seen[square] for burglar in model.burglars for square in burglar.known_areas(streets)]
    liked.append(min(set(known), key=lambda kind: abs(known.count(kind) / len(known) - 0.3)))
    chosen, walk = [], streets.walk
    streets.walk = lambda area, stream: chosen.append(seen[area]) or walk(area, stream)
    model.run_for(24 * 12)
    assert (
        len(chosen) > 20 and chosen.count(liked[0]) / len(chosen) > known.count(liked[0]) / len(known) + 0.2
    )


def test_an_embedded_run_on_the_real_model_replays_without_it(
    town, from_map, saved, llm, small_model, tmp_path
):
    (own := tmp_path / "own").mkdir()
    adapter = write_adapter(own / "a.safetensors", from_map, llm.identity()["sha256"])

    class Mostly(Scripted):
        """Only the areas go to the real model, to save time."""

    main = LLM(Mostly(lambda prompt, text: -0.1 if text in ("go out", "difficult") else -9.0), cache=False)
    settings = {
        "perception": "embedded",
        "adapter": adapter,
        "embeddings": shutil.copy(saved, own),
        "codebook": 2,
    }
    settings |= {"llm_for": {"burglary/area": str(small_model)}, **SMALL}
    llmabm.run("burglary", llm=main, days=1, out=tmp_path / "run", review="off", progress=False, **settings)
    main.close()
    answers = pd.read_parquet(tmp_path / "run/answers.parquet").query("template == 'burglary/area'")
    assert answers["user"].str.contains(r"area of \[2 soft tokens: adapter \w+, vector \w+\],").all()
    assert len(answers) > 2 and answers["probabilities"].str[0].nunique() == len(answers)
    assert "2 soft tokens, through the adapter" in (tmp_path / "run/report.html").read_text()
    shutil.rmtree(own)
    llmabm.replay(tmp_path / "run", tmp_path / "again", progress=False)
    assert json.loads((tmp_path / "again/run.json").read_text())["parameters"]["perception"] == "embedded"
    assert pd.read_parquet(tmp_path / "again/events.parquet").equals(
        pd.read_parquet(tmp_path / "run/events.parquet")
    )


def test_soft_questions_travel_through_a_sweeps_hub_and_are_facts_to_the_emulator(
    model, from_map, llm, small_model, tmp_path
):
    adapter = PlaceAdapter.read(write_adapter(tmp_path / "a.safetensors", from_map, llm.identity()["sha256"]))
    facts = {"system": "Hi.", "before": "An area of", "after": ".", "begin": "It is"}
    tokens = [adapter.tokens(from_map.vectors[row]) for row in (0, 900, 0)]
    prompts = [model.prompts.render("perception/question", facts | {"place": each}) for each in tokens]
    questions = [Choice.of(prompt, ["calm", "busy"]) for prompt in prompts]
    hub = Hub({(name := str(small_model)): LLM(small_model, cache=False)})

    def call(*message):
        there = cloudpickle.loads(cloudpickle.dumps(message))
        return cloudpickle.loads(cloudpickle.dumps(hub.call(Caller("run"), *there)))

    found = llmabm.LLM(HubSource(call, (name,), Evaluator([name], 1))).answer(questions)
    assert [a["calm"] for a in found] == pytest.approx([a["calm"] for a in llm.answer(questions)], abs=0.002)
    table = Encoder().table(prompts)
    assert has_plain_facts(prompts[0]) and (table[0] == table[2]).all() and (table[0] != table[1]).any()


def test_embedded_on_a_server_is_refused_before_any_question(town, adapter):
    def echo(body):
        before, _, last = body["prompt"].rpartition("\n")
        found = {
            "tokens": [before, last],
            "text_offset": [0, len(before) + 1],
            "token_logprobs": [None, -1.0],
        }
        return {"choices": [{"text": body["prompt"], "logprobs": found}]}

    server = StandIn({"/v1/models": {"data": [{"id": "small"}]}, "/v1/completions": echo})
    try:
        with (
            LLM(server.url, cache=False) as llm,
            pytest.raises(InputError, match="takes text and no vectors"),
        ):
            Burglary(town=town, llm=llm, perception="embedded", adapter=adapter, **SMALL)
    finally:
        server.stop()


def test_an_adapter_on_other_vectors_is_doubted_and_on_other_columns_refused(model, from_map, tmp_path):
    own = replace(from_map, vectors=from_map.vectors[:, :2], columns=("a", "b"), from_map=False)
    adapter = write_adapter(tmp_path / "a.safetensors", own, SHA256)
    for embeddings, doubted in [(own, False), (replace(own, vectors=own.vectors + 1), True)]:
        limits = Perception(model, "embedded", embeddings=embeddings, adapter=adapter).report_limits()
        assert ("trained on other vectors" in limits[0]) == doubted
    with pytest.raises(InputError, match="same columns in the same order"):
        Perception(model, "embedded", embeddings=replace(own, columns=("b", "a")), adapter=adapter)


def test_wrong_settings_and_files_are_explained(town, model, from_map, adapter, tmp_path):
    narrow = PlaceEmbeddings(town, from_map.vectors[:, :3], tuple("abc"), from_map.covered, None, False, ())
    (cut := tmp_path / "cut").write_bytes(adapter.read_bytes()[:-9])
    read = PlaceAdapter.read(adapter)
    PlaceAdapter(read.about.model_copy(update={"format": 2}), read.tensors).write(tmp_path / "newer")
    PlaceAdapter(read.about, read.tensors | {"b_in": np.zeros(3)}).write(tmp_path / "unfit")
    for settings, message in [
        ({"mode": "embeded"}, "Did you mean 'embedded'"),
        ({"adapter": None}, "needs an adapter"),
        ({"adapter": write_adapter(tmp_path / "other", from_map, "2" * 64)}, "trained for another model"),
        ({"embeddings": narrow}, "trained on the map's default.*given embeddings from a file, 3 wide"),
        ({"adapter": cut}, "damaged, or is not a place adapter"),
        ({"adapter": tmp_path / "unfit"}, "do not fit"),
        ({"adapter": tmp_path / "absent"}, "There is no file"),
        ({"codebook": 1}, "codebook must be"),
    ]:
        with pytest.raises(InputError, match=message):
            Perception(model, **{"mode": "embedded", "adapter": adapter, "embeddings": from_map} | settings)
    with pytest.raises(llmabm.StorageError, match="has format 2"):
        Perception(model, "embedded", adapter=tmp_path / "newer")
    assert not {"torch", "transformers", "peft"} & sys.modules.keys()
