"""A whole town, warm, beside the rule-based run; and how the cost grows with agents and with days.

    python benchmarks/scale.py TOWN [MODEL] [--agents 39000] [--days 28]

Each run is a process of its own, and its time is the processor time of the whole command. The warm and
rule-based runs go at the same time, on a core each. A warm run that decodes tokens is made again.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import mesa

from llmabm.llm.scheduler import DEFAULT_MODEL


def run(town: str, llm: str, agents: int, days: int) -> dict[str, Any]:
    """Run the lockdown scenario, and return its stats with its processor time and peak memory."""
    with tempfile.TemporaryDirectory() as scratch:
        options = {
            "town": town,
            "llm": llm,
            "agents": agents,
            "days": days,
            "review": "off",
            "out": f"{scratch}/run",
        }
        command = [
            sys.executable,
            "-m",
            "llmabm",
            "run",
            "lockdown",
            *(f"--{k}={v}" for k, v in options.items()),
        ]
        child = subprocess.Popen(command, stdout=sys.stderr)
        _, child.returncode, usage = os.wait4(child.pid, 0)
        if child.returncode:
            sys.exit("The run failed.")
        stats: dict[str, Any] = json.loads(Path(scratch, "run", "run.json").read_text())["stats"]
    if stats["tokens_decoded"]:
        return run(town, llm, agents, days)
    return stats | {"cpu": usage.ru_utime + usage.ru_stime, "gb": usage.ru_maxrss * 1024 / 1e9}


def empty_steps_per_second(agents: int) -> float:
    """Time Mesa's `shuffle_do` over agents that do nothing."""
    model = mesa.Model(rng=1)
    mesa.Agent.create_agents(model, agents)
    started = time.process_time()
    for _ in range(20):
        model.agents.shuffle_do("step")
    return 20 * agents / (time.process_time() - started)


def main() -> None:
    """Print the ratios."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("town")
    parser.add_argument("model", nargs="?", default=DEFAULT_MODEL)
    parser.add_argument("--agents", type=int, default=39_000)
    parser.add_argument("--days", type=int, default=28)
    arguments = parser.parse_args()
    town, model, agents, days = arguments.town, arguments.model, arguments.agents, arguments.days
    plans = [
        (model, agents, days),
        ("rules", agents, days),
        (model, agents // 10, days),
        (model, agents, days // 4),
    ]
    with ThreadPoolExecutor(2) as pool:
        warm, rules, tenth, short = pool.map(lambda plan: run(town, *plan), plans)
    for name, other in (("rules", rules), ("a tenth of the agents", tenth), ("a quarter of the days", short)):
        parts = [
            f"{warm[k]:.4g} against {other[k]:.4g} {k}: {warm[k] / other[k]:.2f} times"
            for k in ("cpu", "seconds", "gb")
        ]
        print(f"warm against {name}:", *parts, sep="\n  ")
    rate, empty = warm["decisions"] / warm["seconds"], empty_steps_per_second(agents)
    print(f"{rate:,.0f} decisions/s against {empty:,.0f} empty Mesa steps/s: {empty / rate:.0f} times fewer")


if __name__ == "__main__":
    main()
