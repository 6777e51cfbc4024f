"""A million residents on a tiled map, beside a tenth of them and Covasim; and what a day's cost depends on.

    python benchmarks/city.py TOWN [--agents 1000000] [--days 7] [--covasim PYTHON]

The large runs are whole `llmabm run` commands, with their outputs. All times are processor time.
"""

import argparse
import json
import math
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from tiling import tiled

import llmabm
from llmabm.models.lockdown import Lockdown
from llmabm.world.maps.storage import write_town

PEOPLE_A_DWELLING = 2.3
COVASIM = """
import time, covasim
covasim.Sim(pop_size=1000, n_days=2, verbose=0).run()  # compiles its loops
sim = covasim.Sim(pop_size={agents}, pop_type="hybrid", n_days={days} - 1, verbose=0).initialize()
started = time.process_time()
sim.run()
print(time.process_time() - started)
"""


def whole_run(town: Path, agents: int, days: int, out: Path) -> float:
    """Run the lockdown scenario on rules, print its cost, and return its processor time."""
    options = {"town": town, "llm": "rules", "agents": agents, "days": days, "keep": "none", "out": out}
    command = [
        "run",
        "lockdown",
        f"--set=lockdown_day={days // 2}",
        *(f"--{k}={v}" for k, v in options.items()),
    ]
    child = subprocess.Popen([sys.executable, "-m", "llmabm", *command], stdout=subprocess.DEVNULL)
    _, child.returncode, usage = os.wait4(child.pid, 0)
    if child.returncode:
        sys.exit("The run failed.")
    steps = json.loads((out / "run.json").read_text())["stats"]["seconds"]
    seconds = usage.ru_utime + usage.ru_stime
    print(
        f"{agents:,} residents: {seconds:.0f} s and {usage.ru_maxrss * 1024 / 1e9:.2f} GB. "
        f"The steps took {steps:.1f} s by the clock, at {agents * days / steps:,.0f} person-days a second."
    )
    return seconds


def with_shocks(town: llmabm.Town, count: int) -> float:
    """Time 30 days of 100 residents, through shocks that each close one place for a day."""
    ids = town.places.query("kind == 'shop'")["id"].tolist()
    shocks = [llmabm.Shock(f"{n}", "", n % 30, n % 30 + 1, closes=(ids[n % len(ids)],)) for n in range(count)]
    model = Lockdown(llm="rules", town=town, agents=100, lockdown_day=None, rng=1)
    started = time.process_time()
    model.timeline = llmabm.Timeline(shocks)
    model.run_for(24 * 30)
    return time.process_time() - started


def first_days(days: int, out: Path) -> float:
    """Time the first 5 days of a run that is planned for so many."""
    with llmabm.Session("lockdown", llm="rules", agents=100, days=days, out=out) as session:
        session.step()
        started = time.process_time()
        session.step_to(24 * 5, progress=True)
        return time.process_time() - started


def main() -> None:
    """Print the figures."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("town")
    parser.add_argument("--agents", type=int, default=1_000_000)
    parser.add_argument("--days", type=int, default=7)
    parser.add_argument("--covasim", help="a Python that has Covasim")
    given = parser.parse_args()
    town, agents, days = llmabm.load_town(given.town), given.agents, given.days
    with tempfile.TemporaryDirectory() as scratch:
        folder, seconds = Path(scratch), []
        _, few, many = (with_shocks(town, count) for count in (1, 30, 300))
        print(f"300 shocks against 30: {many:.2f} s against {few:.2f} s, {many / few:.1f} times")
        short, long = (first_days(each, folder / str(each)) for each in (5, 36_500))
        print(f"5 days of a century against 5 days alone: {long / short:.2f} times")
        for count in (agents // 10, agents):
            city = tiled(town, math.ceil(count / PEOPLE_A_DWELLING / town.places["dwellings"].sum()))
            print(f"{len(city.node_xy):,} junctions and {len(city.places):,} places")
            write_town(city, folder / "town", overwrite=True)
            del city
            seconds.append(whole_run(folder / "town", count, days, folder / f"run {count}"))
        print(f"Ten times the residents, on ten times the map: {seconds[1] / seconds[0]:.1f} times the time")
    if given.covasim:
        printed = subprocess.check_output([given.covasim, "-c", COVASIM.format(agents=agents, days=days)])
        print(f"Covasim's steps: {agents * days / float(printed.split()[-1]):,.0f} person-days a second")


if __name__ == "__main__":
    main()
