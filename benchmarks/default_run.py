"""What the default run costs cold, and how a warm one compares with the rule-based baseline.

    python benchmarks/default_run.py [MODEL] [--scenario NAME]

Each run is a process of its own, and hears no requests. Peak memory is read as Linux reports it.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from statistics import median
from typing import Any

import pandas as pd
from workload import tree_size

from llmabm import Prompt
from llmabm.llm.scheduler import DEFAULT_MODEL
from llmabm.llm.weights import find_weights

OUTPUTS = ("daily.csv", "events.parquet", "answers.parquet")


def run(scenario: str, llm: str, out: Path) -> dict[str, Any]:
    """Run the command, and return its stats with its wall time and peak memory."""
    options = [
        "--llm",
        llm,
        "--out",
        str(out),
        "--cache",
        str(out.parent / "cache.sqlite"),
        "--review",
        "off",
    ]
    started = time.perf_counter()
    child = subprocess.Popen([sys.executable, "-m", "llmabm", "run", scenario, *options], stdout=sys.stderr)
    _, child.returncode, usage = os.wait4(child.pid, 0)
    if child.returncode:
        sys.exit("The run failed.")
    stats: dict[str, Any] = json.loads((out / "run.json").read_text())["stats"]
    return stats | {"wall": time.perf_counter() - started, "bytes": usage.ru_maxrss * 1024}


def main() -> None:
    """Print the figures."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", nargs="?", default=DEFAULT_MODEL)
    parser.add_argument("--scenario", default="lockdown")
    parser.add_argument("--keep", type=Path, help="a new folder in which to keep the runs and their cache")
    arguments = parser.parse_args()
    model, scenario = arguments.model, arguments.scenario
    weights = find_weights(model).path.stat().st_size
    with tempfile.TemporaryDirectory() as scratch:
        folder = arguments.keep or Path(scratch)
        cold = run(scenario, model, folder / "cold")
        pairs = [
            [run(scenario, m, folder / f"{name}{n}") for name, m in (("warm", model), ("rules", "rules"))]
            for n in range(3)
        ]
        same = all((folder / "cold" / f).read_bytes() == (folder / "warm0" / f).read_bytes() for f in OUTPUTS)
        asked = pd.read_parquet(folder / "cold" / "answers.parquet").dropna(subset="phrasings").itertuples()
        at_home = pd.read_csv(folder / "cold" / "daily.csv").groupby("lockdown")["share_at_home"].mean()
    size = tree_size(
        model, [(Prompt(r.user, r.system, r.reply), [t for ts in r.phrasings for t in ts]) for r in asked]
    )

    tokens, extra = cold["tokens_decoded"], cold["bytes"] - weights
    print(f"cold: {cold['decisions']} decisions, {cold['distinct_questions']} distinct, {cold['wall']:.0f} s")
    print(f"cold: {tokens} tokens against {size} in the prefix tree: {tokens / size:.3f} times")
    print(f"cold: {tokens / cold['llm_seconds']:.1f} tokens/s, {extra / 1e9:.2f} GB beyond the weights")
    print(f"share at home: {at_home[0]:.3f} before lockdown, {at_home[1]:.3f} during")
    print(f"warm: {pairs[0][0]['tokens_decoded']} tokens; outputs identical to the cold run: {same}")
    for name, key in (("whole command", "wall"), ("steps alone", "seconds")):
        warm, rules = (median(pair[side][key] for pair in pairs) for side in (0, 1))
        print(f"{name}: warm {warm:.1f} s against rules {rules:.1f} s: {warm / rules:.2f} times")


if __name__ == "__main__":
    main()
