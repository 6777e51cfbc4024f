import gguf
import pytest
from adapters import write_random_lora

from llmabm import LLM, LLMError, Prompt
from llmabm.llm.weights import find_weights, lora
from llmabm.llm.weights.store import anywhere

PROMPT, OPTIONS = Prompt("What do you do?", "Hi.", "I will"), ["stay at home", "go out"]


@pytest.fixture
def base(llm, small_model):
    return small_model, llm.identity()["sha256"]


def test_a_lora_changes_the_answers_and_has_its_own_place_in_the_cache(base, tmp_path):
    def ask(model):
        with LLM(model, cache=tmp_path / "cache") as llm:
            return llm.weigh(PROMPT, OPTIONS)["go out"], llm.tokens_decoded > 0

    plain, _ = ask(base[0])
    (folder := tmp_path / "a+b").mkdir()
    tuned, decoded = ask(path := write_random_lora(folder / "c+d.gguf", *base))
    assert decoded and abs(tuned - plain) > 0.01
    assert ask(f"{base[0]}+{path}") == (tuned, False)
    assert ask(write_random_lora(path, *base, size=0)) == (pytest.approx(plain, abs=0.002), True)


def test_a_lora_finds_only_its_own_model(base, tmp_path, monkeypatch):
    model, sha256 = base
    moved = write_random_lora(tmp_path / "moved.gguf", tmp_path / "gone.gguf", sha256)
    assert LLM(f"{model}+{moved}", cache=False).identity()["sha256"] == sha256
    (cut := tmp_path / "cut.gguf").write_bytes(moved.read_bytes()[:-3000])
    with monkeypatch.context() as patch:
        patch.setattr(lora, "FORMAT", 2)
        newer = write_random_lora(tmp_path / "newer.gguf", *base)
    for source, message in [
        (moved, r"was not found.*--llm MODEL\+"),
        (write_random_lora(tmp_path / "other.gguf", model, "0" * 64), "trained for another model"),
        (write_random_lora(tmp_path / "narrow.gguf", *base, width=64), "is for another model"),
        (f"{model}+{model}", "is not a LoRA"),
        (f"{model}+{tmp_path}/absent.gguf", "check the name of the LoRA's file"),
        (cut, "corrupt or incomplete"),
        (newer, "has format 2"),
    ]:
        with pytest.raises(LLMError, match=message), LLM(source, cache=False) as llm:
            llm.weigh(PROMPT, OPTIONS)


def test_a_lora_and_an_adapter_can_lie_beside_their_model(base, tmp_path):
    (tmp_path / "model.gguf").symlink_to(base[0])
    (tmp_path / "places.safetensors").touch()
    path = write_random_lora(tmp_path / "tuned.gguf", tmp_path, base[1])
    assert find_weights(str(tmp_path)).lora is None
    assert find_weights(str(path)).path == tmp_path / "model.gguf"


def test_both_halves_of_a_name_can_be_found_from_elsewhere(base, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    path = write_random_lora(tmp_path / "a.gguf", *base)
    assert anywhere("owner/name+a.gguf") == f"owner/name+{path}" and anywhere("a.gguf") == str(path)


def test_another_programs_lora_needs_its_model_named(base, tmp_path, monkeypatch):
    monkeypatch.setattr(gguf.GGUFWriter, "add_uint32", lambda *entry: None)
    path = write_random_lora(tmp_path / "foreign.gguf", "", "")
    with pytest.raises(LLMError, match="does not say what model it is for"):
        LLM(path, cache=False).identity()
    assert "lora_sha256" in LLM(f"{base[0]}+{path}", cache=False).identity()
