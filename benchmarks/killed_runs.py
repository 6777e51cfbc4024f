"""Kill a cold run at random moments, resume it, and compare it with unbroken runs and with its replay.

python benchmarks/killed_runs.py [--llm M] [--trials N]
"""

import argparse
import json
import random
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd

TABLES = ("daily.csv", "events.parquet", "answers.parquet")
KILLS = 4


def start(*words: object) -> subprocess.Popen[bytes]:
    """Start an llmabm command."""
    command = [sys.executable, "-m", "llmabm", *map(str, words)]
    return subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)


def complete(*words: object) -> None:
    """Run an llmabm command to its end."""
    if start(*words).wait():
        sys.exit(f"llmabm {' '.join(map(str, words))} failed")


def batches(folder: Path) -> int:
    """Count the batches that a run's model has decoded."""
    journal = folder / "journal.jsonl"
    return journal.read_bytes().count(b'"kind":"cost"') if journal.exists() else 0


def compare(one: Path, other: Path) -> str:
    """Say which tables have the same bytes, and how far the probabilities are apart."""
    same = [name for name in TABLES if (one / name).read_bytes() == (other / name).read_bytes()]
    first, second = (pd.read_parquet(folder / "answers.parquet") for folder in (one, other))
    both = first.merge(second, on="question").dropna(subset="probabilities_x")
    gap = np.abs(np.concatenate(list(both["probabilities_x"] - both["probabilities_y"]))).max()
    return f"same bytes: {', '.join(same) or 'none'}; probabilities differ by at most {gap:.1g}"


def tokens(folder: Path) -> int:
    """Read what a run decoded."""
    return int(json.loads((folder / "run.json").read_text())["stats"]["tokens_decoded"])


def main() -> None:
    """Print a comparison for each trial."""
    parser = argparse.ArgumentParser()
    parser.add_argument("--llm", default="HuggingFaceTB/SmolLM2-135M-Instruct")
    parser.add_argument("--trials", type=int, default=1)
    arguments = parser.parse_args()
    run = ["run", "lockdown", "--llm", arguments.llm, "--agents", 100, "--days", 3, "--set", "lockdown_day=2"]
    with tempfile.TemporaryDirectory() as scratch:
        cold = Path(scratch, "cold")
        complete(*run, "--cache", f"{cold}.sqlite", "--out", cold)
        print(f"Unbroken and cold: {tokens(cold):,} tokens, {len(pd.read_parquet(cold / TABLES[1]))} events")
        for trial in range(arguments.trials):
            chance, out = random.Random(trial), Path(scratch, f"killed-{trial}")
            words, kills = [*run, "--cache", f"{out}.sqlite", "--out", out], 0
            for moment in sorted(chance.sample(range(1, batches(cold)), KILLS)):
                process = start(*words)
                while process.poll() is None and batches(out) < moment:
                    time.sleep(0.01)
                time.sleep(chance.uniform(0, 0.3))
                process.kill()
                kills += process.wait() != 0
                words = ["resume", out]
            complete("resume", out)
            complete("replay", out, "--out", f"{out}-replay")
            complete(*run, "--cache", f"{out}.sqlite", "--out", f"{out}-warm")
            print(f"Killed {kills} times: {tokens(out):,} tokens")
            print("  its replay:", compare(out, Path(f"{out}-replay")))
            print("  unbroken, with its cache:", compare(out, Path(f"{out}-warm")))
            print("  unbroken, with another cold cache:", compare(out, cold), flush=True)


if __name__ == "__main__":
    main()
