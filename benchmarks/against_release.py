"""The scenarios' speed, side by side with an earlier release.

    python benchmarks/against_release.py TOWN [--commit C] [--llm MODEL] [--agents N] [--days D]

Each run is a process of its own, and is measured in processor time. Person-days a second count the steps
alone, half of them in lockdown. A warm run that decodes any token is made again.
"""

import argparse
import compileall
import os
import subprocess
import sys
import tempfile
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
STEPS = """
import time
from llmabm.models.{scenario} import {kind}
model = {kind}(**{parameters!r})
started = time.process_time()
model.run_for(24 * {days})
print(time.process_time() - started, model.ledger.tokens_decoded)
"""
LIBRARIES = "import geopandas, matplotlib.figure, mesa, pyarrow.parquet, pydantic"


def python(code: Path, *arguments: str) -> tuple[str, float]:
    """Run Python on the code in a folder, and return what it printed and its processor time."""
    before = os.times()
    environment = os.environ | {"PYTHONPATH": str(code)}
    done = subprocess.run(
        [sys.executable, *arguments], cwd=code, env=environment, check=True, capture_output=True, text=True
    )
    return done.stdout, sum(os.times()[2:4]) - sum(before[2:4])


def step_seconds(code: Path, scenario: str, days: int, **parameters: object) -> float:
    """Time a scenario's steps."""
    program = STEPS.format(scenario=scenario, kind=scenario.title(), parameters=parameters, days=days)
    while True:
        seconds, tokens = python(code, "-c", program)[0].split()
        if not int(tokens):
            return float(seconds)


def main() -> None:
    """Print the figures."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("town", type=Path)
    parser.add_argument("--commit", default="d1bce25")
    parser.add_argument("--llm", default="HuggingFaceTB/SmolLM2-135M-Instruct")
    parser.add_argument("--agents", type=int, default=39_000)
    parser.add_argument("--days", type=int, default=6)
    given = parser.parse_args()
    shared = {"town": str(given.town.resolve()), "agents": given.agents, "lockdown_day": given.days // 2}
    with tempfile.TemporaryDirectory() as folder:
        old = Path(folder)
        archive = subprocess.check_output(["git", "archive", given.commit], cwd=ROOT)
        subprocess.run(["tar", "-x", "-C", folder], input=archive, check=True)
        for code in (old, ROOT):
            for package in ("llmabm", "models"):
                compileall.compile_dir(code / package, quiet=1)

        small = "-m llmabm run lockdown --llm rules --agents 10 --days 1 --overwrite --out"
        sides = [
            (old, *small.split(), f"{old}/then"),
            (ROOT, *small.split(), f"{old}/now"),
            (ROOT, "-c", LIBRARIES),
        ]
        before, now, floor = map(
            min, zip(*([python(*each)[1] for each in sides] for _ in range(3)), strict=True)
        )
        print(f"10 agents for a day: {now:.1f} s against {before:.1f} s, {now / before:.2f} times")
        print(f"importing only the libraries that it uses: {floor:.1f} s")

        print("Person-days a second:")
        for scenario, own in (("lockdown", {"llm": "rules"}), ("lockdown", {"llm": given.llm}),
                              ("burglary", {"llm": "rules", "boldness": 0.3, "burglars": 166})):  # fmt: skip
            parameters = {"rng": 1, **shared, **own}
            before = step_seconds(old, scenario, given.days, **parameters)
            print(f"{scenario}, {own['llm']}, {given.commit}: {given.agents * given.days / before:,.0f}")
            for behaviour in ("habits", "hourly")[: 2 if own == {"llm": "rules"} else 1]:
                now = step_seconds(ROOT, scenario, given.days, behaviour=behaviour, **parameters)
                print(f"  {behaviour}: {given.agents * given.days / now:,.0f}, {before / now:.2f} times")


if __name__ == "__main__":
    main()
