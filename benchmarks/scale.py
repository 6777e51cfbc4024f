"""A whole town, warm, beside the rule-based run; and how the cost grows with agents and with days.

    python benchmarks/scale.py TOWN [MODEL] [--agents 39000] [--days 28]

Each run is a process of its own, and its time is the processor time of the whole command. The warm run has
one core, while the rule-based run and then a tenth of the agents have the other. If any run decodes
tokens, all are made again, because decoding slows the run beside it too.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path
from typing import Any

import mesa
import psutil  # type: ignore[import-untyped]

from llmabm.llm.scheduler import DEFAULT_MODEL


def run(town: str, llm: str, agents: int, days: int) -> dict[str, Any]:
    """Run the lockdown scenario, and return its stats, processor time, peak memory and memory by day."""
    with tempfile.TemporaryDirectory() as scratch:
        record, by_day = Path(scratch, "run", "run.json"), {}
        options = {"town": town, "llm": llm, "agents": agents, "days": days, "out": record.parent}
        command = ["llmabm", "run", "lockdown", "--review=off", *(f"--{k}={v}" for k, v in options.items())]
        child = subprocess.Popen([sys.executable, "-m", *command], stdout=sys.stderr)
        while not (ended := os.wait4(child.pid, os.WNOHANG))[0]:
            with suppress(FileNotFoundError, psutil.Error):
                if (day := json.loads(record.read_text())["days"]) < days:
                    by_day.setdefault(day, psutil.Process(child.pid).memory_info().rss / 1e9)
            time.sleep(0.5)
        _, child.returncode, usage = ended
        if child.returncode:
            sys.exit("The run failed.")
        stats: dict[str, Any] = json.loads(record.read_text())["stats"]
    cpu = usage.ru_utime + usage.ru_stime
    return stats | {"cpu": cpu, "gb": usage.ru_maxrss * 1024 / 1e9, "by_day": by_day}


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
    plans = [(model, agents), ("rules", agents), (model, agents // 10)]
    with ThreadPoolExecutor(2) as pool:
        while True:
            warm, rules, tenth = pool.map(lambda plan: run(town, *plan, days), plans)
            if not (warm["tokens_decoded"] or tenth["tokens_decoded"]):
                break
    names = {"cpu": "s for the command", "seconds": "s for the steps", "gb": "GB at most"}
    for name, other in (("rules", rules), ("a tenth of the agents", tenth)):
        parts = [
            f"{warm[k]:.4g} against {other[k]:.4g} {unit}: {warm[k] / other[k]:.2f} times"
            for k, unit in names.items()
        ]
        print(f"warm against {name}:", *parts, sep="\n  ")
    print("GB by day:", ", ".join(f"{day}: {gb:.3f}" for day, gb in warm["by_day"].items()))
    rate, empty = warm["decisions"] / warm["seconds"], empty_steps_per_second(agents)
    print(
        f"{warm['decisions']:,} decisions, at {rate:,.0f} a second against {empty:,.0f} empty Mesa steps: "
        f"{empty / rate:.0f} times fewer"
    )


if __name__ == "__main__":
    main()
