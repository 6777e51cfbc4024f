"""What the surrogates did in a run, for its record and its report."""

from collections import Counter
from collections.abc import Mapping, Sequence
from statistics import fmean
from typing import Any

from ...report.section import Section
from .pool import SurrogatePool

_NAMES = {"emulator": "the emulator", "small_llm": "the small model"}


def record(pools: Sequence[SurrogatePool], tolerance: float) -> dict[str, Any]:
    """Count distinct choices by who answered them, and list each surrogate that got as far as an audit."""
    sources = Counter(answer.source for pool in pools for answer in pool.answers.values())
    sources["emulator"] += sum(pool.in_bulk for pool in pools)
    audits = [
        {
            "stand_in": kind.source,
            "template": kind.template,
            "question": kind.question,
            "policy": kind.policy,
            "questions": audited.questions,
            "emulated": audit.emulated,
            "audited": audit.audited,
            "mean_error": round(audit.total_error / audit.audited, 4),
            "recent_error": round(fmean(audit.recent), 4) if audit.recent else None,
            "back_offs": audit.back_offs,
        }
        for pool in pools
        for kind, audited in pool.surrogates.items()
        if (audit := audited.audit).audited
    ]
    answered = {source: sources[source] for source in ("llm", *_NAMES)}  # type: ignore[index]
    return {"tolerance": tolerance, "questions": sources.total(), "answered_by": answered, "audits": audits}


def limits(found: Mapping[str, Any] | None) -> list[str]:
    """Say how much was emulated, and how well."""
    if not found or not found["questions"]:
        return []
    lines = []
    for source, name in _NAMES.items():
        if count := found["answered_by"][source]:
            used = [audit for audit in found["audits"] if audit["stand_in"] == source and audit["emulated"]]
            error = sum(audit["mean_error"] * audit["emulated"] for audit in used) / count
            lines.append(
                f"{count:,} of {found['questions']:,} distinct questions were answered by {name}, not by the "
                f"language model. Its mean total-variation error in {sum(a['audited'] for a in used):,} "
                f"audited questions was {error:.3f}, against a tolerance of {found['tolerance']:g}. It may "
                "be larger for a small group of agents."
            )
    if lines:
        return lines
    if any(audit["back_offs"] for audit in found["audits"]):
        return [f"Nothing was emulated: audited errors were above the tolerance of {found['tolerance']:g}."]
    return [
        "Nothing was emulated: too few questions were alike to learn from at this tolerance. The emulator "
        "needs many distinct questions from one template, whose facts are numbers or recurring values."
    ]


def section(found: Mapping[str, Any] | None) -> Section | None:
    """Tabulate the audits."""
    if not found or not found["audits"]:
        return None
    import pandas as pd

    table = pd.DataFrame(found["audits"])
    table["policy"] = [text[:57] + "..." if len(text) > 60 else text or "none" for text in table["policy"]]
    if not table["question"].any():
        del table["question"]
    text = (
        "The emulator is trained separately for each prompt template and each policy. A random sample of "
        "its predictions was also put to the language model. The error is the share of probability that a "
        "prediction gave to the wrong options, and its mean includes the trials that failed."
    )
    table = table.rename(columns={"stand_in": "surrogate"})
    return Section("Emulation", text, table=table.rename(columns=lambda name: name.replace("_", " ")))
