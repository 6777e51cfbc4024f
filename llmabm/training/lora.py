"""Fine-tune a LoRA on observed choices, and write it so that `--llm` loads it."""

import logging
from collections import Counter
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from ..errors import InputError
from ..io.progress import console
from ..llm.questions import Choice
from ..llm.scheduler import LLM
from ..llm.templates import templates
from ..llm.weights.lora import Base, write_lora
from ..perception.paths import destination
from . import common
from .choices import STANDARD, Situation, read_choices
from .common import BaseModelFile, Trained

log = logging.getLogger("llmabm")

_PER_STEP = 6
_HELD_OUT = 0.2
_FEWEST = 5
_COMPARED = 8


def train_lora(
    choices: str | Path,
    *,
    out: str | Path,
    llm: str | Path | None = None,
    template: str = STANDARD,
    phrasings: str | Path | None = None,
    steps: int = 60,
    learning_rate: float = 0.001,
    rank: int = 8,
    scored: int = 200,
    seed: int = 1,
    prompts: str | Path | None = None,
    device: str = "cpu",
    overwrite: bool = False,
    progress: bool = True,
) -> Trained:
    """Train a LoRA to give observed choices their observed shares, and score it on held-out situations.

    Args:
        choices: A table with `question` and `choice`, and any of `persona`, `options`, `weight`
            and `respondent`.
        out: The GGUF file to write. Give it to a run as its `llm`.
        llm: The model to fine-tune. None is the default model.
        template: The prompt to train in, such as "lockdown/activity". The table's columns are its facts.
        phrasings: The texts to score for each choice: a feature file, whose actions the choices name, or
            a table with `choice` and `phrasing`. Without it, a choice is its own text.
        steps: Each takes 6 situations, drawn by their weight.
        learning_rate: Adam's at its peak.
        rank: The rank of the change to each weight.
        scored: The most held-out situations to score. A fifth of the respondents, or prompts, are held out.
        seed: Decides which are held out, the LoRA's start and the order of the examples.
        prompts: A folder of your own templates.
        device: Where PyTorch works, such as "cuda".
        overwrite: Whether to replace a file at `out`.
        progress: Whether to show progress on standard error.
    """
    common.check_settings(learning_rate, steps=(steps, 1), rank=(rank, 1), scored=(scored, 1), seed=(seed, 0))
    path = destination(out, ".gguf", overwrite)
    situations = read_choices(choices, templates(prompts), template, phrasings)
    random = np.random.default_rng(seed)
    training, held_out, notes = _split(situations, scored, random)
    common.require_torch()
    base, asked = BaseModelFile(llm), [situation.choice for situation in held_out]
    if path.exists() and path.samefile(base.file.path):
        raise InputError(f"{path} is the model itself. Choose another file to write.")
    if template != STANDARD and phrasings is None:
        log.warning(
            "Each choice is trained as its own words, as in %r. If the run scores others, give --phrasings.",
            f"{asked[0].prompt.reply} {asked[0].texts[0]}".strip(),
        )
    found = {"base rates": _base_rates(training, held_out)}
    with LLM(base.name, cache=False) as model:
        found["before"] = common.probabilities(model, asked, "Scoring the model before training", progress)

    def fit() -> tuple[float, list[list[float]]]:
        """A function, so that PyTorch's copy of the weights is freed before llama.cpp loads them."""
        from .network import Network, optimise

        network = Network(base, device, seed)
        weights = np.array([situation.observed.sum() for situation in training])

        def loss(step: int) -> Any:
            drawn = [training[i] for i in random.choice(len(training), _PER_STEP, p=weights / weights.sum())]
            given = network.log_probabilities([situation.choice for situation in drawn])
            shares = (network.tensor(each.observed / each.observed.sum()) for each in drawn)
            return -sum(log_p @ share for log_p, share in zip(given, shares, strict=True)) / len(drawn)

        seconds = optimise([(network.add_lora(rank, 2 * rank), learning_rate)], loss, steps, progress)
        write_lora(path, Base(base.name, base.file.sha256), 2 * rank, network.lora_pairs())
        return seconds, network.probabilities(asked[:_COMPARED])

    if progress:
        console.print("Loading the model into PyTorch")
    seconds, in_torch = fit()
    with LLM(path, cache=False) as model:
        found["after"] = common.probabilities(model, asked, "Scoring the model after training", progress)
    scores = pd.DataFrame([{"model": name} | _scores(held_out, each) for name, each in found.items()])
    if (draws := steps * _PER_STEP) < len(training):
        notes.append(f"Only {draws:,} situations were drawn, so more --steps may do better.")
    return Trained(path, scores, notes, seconds, common.disagreement(in_torch, found["after"][:_COMPARED]))


def _split(
    situations: Sequence[Situation], most: int, random: np.random.Generator
) -> tuple[list[Situation], list[Situation], list[str]]:
    """Hold out whole respondents or, where the table names none, whole prompts."""
    groups = [situation.respondent or situation.choice.prompt.key for situation in situations]
    names, what = sorted(set(groups)), "respondents" if situations and situations[0].respondent else "prompts"
    if len(names) < _FEWEST:
        raise InputError(
            f"The table has {len(names)} different {what}, and needs {_FEWEST} so that some can be held out. "
            "To set the shares in a few situations, use `offsets`, which need no training."
        )
    held = set(random.permutation(names)[: round(_HELD_OUT * len(names))].tolist())
    training, held_out = (
        _merged(each for each, group in zip(situations, groups, strict=True) if (group in held) == side)
        for side in (False, True)
    )
    if len(held_out) > most:
        held_out = [held_out[i] for i in random.choice(len(held_out), most, replace=False)]
    notes = [
        f"Trained on {len(training):,} situations. Held out {len(held):,} of {len(names):,} {what}, and "
        f"scored {len(held_out):,} of their situations."
    ]
    if what == "prompts":
        notes.append(
            "If one person gave several rows, add a respondent column. Otherwise the held-out scores may "
            "be too optimistic."
        )
    return training, held_out, notes


def _merged(situations: Iterable[Situation]) -> list[Situation]:
    merged: dict[Choice, Situation] = {}
    for situation in situations:
        merged.setdefault(situation.choice, Situation(situation.choice)).weights.update(situation.weights)
    return list(merged.values())


def _base_rates(training: Sequence[Situation], held_out: Sequence[Situation]) -> list[list[float]]:
    """What knowing only how common each option is would give. A LoRA should beat it."""
    totals: Counter[str] = sum((situation.weights for situation in training), Counter())
    floor = totals.total() / len(training) / 100
    counts = (np.array([totals[option] + floor for option in each.choice.options]) for each in held_out)
    return [(each / each.sum()).tolist() for each in counts]


def _scores(situations: Sequence[Situation], found: Sequence[Sequence[float]]) -> dict[str, float]:
    observed = np.concatenate([situation.observed for situation in situations])
    given = np.concatenate(found)
    likeliest = np.concatenate([np.arange(len(each)) == np.argmax(each) for each in found])
    return {
        "probability_of_choice": float(np.average(given, weights=observed)),
        "log_loss": float(np.average(-np.log(given.clip(1e-12)), weights=observed)),
        "accuracy": float(np.average(likeliest, weights=observed)),
    }
