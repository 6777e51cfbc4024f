"""How many tokens a sweep over seeds decodes, against its first run, which starts with an empty cache.

    python benchmarks/sweep_tokens.py [MODEL] [--scenario NAME] [--seeds N]

This is a count, so it does not depend on the machine.
"""

import argparse
import tempfile
from pathlib import Path

import llmabm
from llmabm.llm.scheduler import DEFAULT_MODEL


def main() -> None:
    """Print the figures."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", nargs="?", default=DEFAULT_MODEL)
    parser.add_argument("--scenario", default="lockdown")
    parser.add_argument("--seeds", type=int, default=20)
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        done = llmabm.sweep(
            arguments.scenario,
            seeds=arguments.seeds,
            llm=arguments.model,
            cache=Path(scratch, "cache.sqlite"),
            out=Path(scratch, "sweep"),
        )
    if done.failed:
        raise SystemExit("A run failed.")
    for name, runs in (("1 seed", done.runs[:1]), (f"{arguments.seeds} seeds", done.runs)):
        decisions, evaluated, tokens = runs[["decisions", "evaluated", "tokens_decoded"]].sum()
        print(f"{name}: {decisions:,} decisions, {evaluated:,} questions evaluated, {tokens:,} tokens")
    print(f"{done.tokens_decoded / done.runs['tokens_decoded'][0]:.2f} times the tokens")


if __name__ == "__main__":
    main()
