"""How far a claim can be trusted: three tiers, after SILICA (Bin Tareaf 2026, arXiv 2608.28182).

1. Exploratory: it holds at baseline in one model.
2. Robust: in three model families it also keeps its sign in at least 80% of the perturbed cells, and does not
   reverse when the payoffs are changed so that the famous result stops paying.
3. Transferable: in those families it is also equivalent to the human figure, by the human mechanism.
"""

import os
import re
from collections.abc import Iterable
from dataclasses import dataclass

TIERS = ("not supported", "exploratory", "robust", "transferable")
STABLE = 0.8
FAMILIES = 3

# A fine-tune counts with the model that it was made from, so bases come before those who distil from them.
_LINEAGES = {
    "smollm": "smollm",
    "qwen": "qwen|qwq",
    "llama": "(?<!o)llama|vicuna|alpaca",
    "mistral": "m(?:is|ix|inis|agis)tral|codestral|devstral|zephyr-7b-[ab]",
    "gemma": "gemma",
    "phi": "(?<![a-z])phi(?![a-z])",
    "olmo": "olmo",
    "falcon": "falcon",
    "granite": "granite",
    "pythia": "pythia",
    "gpt2": "gpt-?2(?!\\d)",
    "gpt-oss": "gpt-?oss",
    "glm": "glm",
    "deepseek": "deepseek",
}


@dataclass(frozen=True)
class Evidence:
    """What one model showed about one claim. None means that a test was not run, which never passes it.

    Attributes:
        model: The model's name.
        holds: Whether the claim holds at baseline.
        sign_stability: The share of perturbed cells that keep its sign.
        survives_inversion: Whether it does not reverse under changed payoffs.
        equivalent: Whether its size is equivalent to the human figure.
        human_mechanism: Whether it comes about as it does in people.
        family: Replaces `family_of(model)`.
    """

    model: str
    holds: bool
    sign_stability: float | None = None
    survives_inversion: bool | None = None
    equivalent: bool | None = None
    human_mechanism: bool | None = None
    family: str | None = None


@dataclass(frozen=True)
class Grade:
    """A tier from 0 to 3, the families that support it, and a sentence on what the next one lacks."""

    tier: int
    families: tuple[str, ...]
    reason: str

    @property
    def name(self) -> str:
        """The tier in words."""
        return TIERS[self.tier]


def family_of(model: str) -> str | None:
    """Tell a model's family from its name or path. Sizes, versions and quantisations are one family.

    A Hugging Face name of no known lineage goes by its first word, whoever uploaded it. For a file or a URL
    that names no lineage, and for "rules", the answer is None: these never count towards the three families.

    Example:
        >>> family_of("HuggingFaceTB/SmolLM2-360M-Instruct")
        'smollm'
    """
    name = model.strip().lower()
    # The file and its folder only: folders further up are called such things as llama.cpp.
    for part in reversed(re.split(r"[/\\]", re.sub(r"llama[._-](cpp|server)", "", name))[-2:]):
        for family, pattern in _LINEAGES.items():
            if re.search(pattern, part):
                return family
    on_hub = re.fullmatch(r"\w[\w.-]*/([a-z]+)[\w.-]*(?<!\.gguf)(:[\w./-]+)?", name)
    return on_hub[1] if on_hub and not os.path.lexists(model) else None


def grade(evidence: Iterable[Evidence], *, needs_inversion: bool = True) -> Grade:
    """Grade one claim from all the models that it was tried on. A family counts if any of its models does.

    Args:
        evidence: One entry for each model.
        needs_inversion: False for a claim that has no payoffs to invert.
    """
    tried = list(evidence)
    holding = [each for each in tried if each.holds]
    stable = [each for each in holding if (each.sign_stability or 0) >= STABLE - 1e-9]
    robust = [each for each in stable if each.survives_inversion or not needs_inversion]
    human = [each for each in robust if each.equivalent and each.human_mechanism]
    if not holding:
        return Grade(0, (), "It does not hold in any model under the baseline conditions.")
    if len(_families(robust)) < FAMILIES:
        test = f"keeps its sign in at least {STABLE:.0%} of cells"
        found = f"It {test} in {_counted(stable)}"
        if all(each.sign_stability is None for each in holding):
            found = "Its sign stability was not tested, because there were too few perturbed conditions"
        elif needs_inversion and stable and all(each.survives_inversion is None for each in stable):
            found += ", but was not tested under changed payoffs"
        elif needs_inversion and stable:
            found += f", and survives changed payoffs in {_counted(robust)}"
        reason = f"{found}. Tier 2 needs {FAMILIES} families, and it was tried in {_counted(tried)}."
        if unknown := [each.model for each in tried if not _families([each]) and each.model != "rules"]:
            reason += f" The family of {', '.join(unknown)} is unknown, so that was not counted."
        return Grade(1, _families(holding), reason)
    if len(_families(human)) < FAMILIES:
        reason = (
            f"It matches human results, by the same mechanism, in {_counted(human)}. Tier 3 needs {FAMILIES}."
        )
        if all(each.equivalent is None for each in robust):
            reason = "It was not tested against a human figure with a margin, as tier 3 needs."
        return Grade(2, _families(robust), reason)
    return Grade(3, _families(human), f"It passes every test in {_counted(human)}.")


def _families(evidence: Iterable[Evidence]) -> tuple[str, ...]:
    found = (each.family or family_of(each.model) for each in evidence)
    return tuple(sorted({family.strip().lower() for family in found if family}))


def _counted(evidence: Iterable[Evidence]) -> str:
    if not (families := _families(evidence)):
        return "no model family"
    return f"{len(families)} model famil{'y' if len(families) == 1 else 'ies'} ({', '.join(families)})"
