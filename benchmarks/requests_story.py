"""What do the agents of the default burglary scenario ask for, and what follows when it is approved?

    python benchmarks/requests_story.py [MODEL] [--seeds 1 2 3 4 5] [--keep DIR]

Each seed is a default run, in which this script plays the researcher. It, and not the loop, knows what to
look for: each day it approves, unedited, any draft of other premises for burglars or of a thing to own.
"""

import argparse
import copy
import math
import tempfile
from pathlib import Path
from statistics import fmean

import pandas as pd

import llmabm
from llmabm.llm.scheduler import DEFAULT_MODEL
from llmabm.runs.driver import Run


def premises(done: Run, inbox: llmabm.Inbox) -> str:
    """Say what burglars asked for, and count commercial burglaries either side of its approval."""
    wanted = {r.id: r.text for r in inbox.requests() if (r.kind, r.action) == ("place", "burgle")}
    days = {wanted[each["name"]]: each["day"] for each in done.model.extensions if each["name"] in wanted}
    if not days:
        return f"nothing approved; asked for {list(wanted.values())}"
    counts, first = done.daily["burglaries_commercial"], min(days.values())
    return f"{days}: {counts[:first].sum()} commercial burglaries before, {counts[first:].sum()} after"


def things(done: Run, inbox: llmabm.Inbox, control: llmabm.Model | None) -> list[str]:
    """For each approved thing, count its owners' trips, and compare their loneliness with `control`."""
    events, lines = pd.read_parquet(done.folder / "events.parquet"), []
    for name, feature in done.model.rulebook.extensions.items():
        if inbox.get(name).kind == "thing" and control:
            owned, (_, upkeep) = next(iter(feature.state)), feature.action
            owners = {agent.unique_id for agent in done.model.agents if agent.state[owned]}
            with_it, without = (
                fmean([a.state["loneliness"] for a in model.agents if a.unique_id in owners] or [math.nan])
                for model in (done.model, control)
            )
            trips = len(events[(events["action"] == upkeep.name) & events["place"].notna()])
            lines.append(
                f"{feature.name!r}: {len(owners)} owners, loneliness {with_it:.2f} against {without:.2f} "
                f"with nothing approved; {upkeep.says[0]!r} at {upkeep.to}, {trips} trips"
            )
    return lines


def main() -> None:
    """Print each seed's outcome."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", nargs="?", default=DEFAULT_MODEL)
    parser.add_argument("--seeds", type=int, nargs="+", default=[1, 2, 3, 4, 5])
    parser.add_argument("--keep", type=Path, help="a new folder in which to keep the runs")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch, llmabm.LLM(arguments.model) as llm:
        for seed in arguments.seeds:
            out = (arguments.keep or Path(scratch)) / f"seed-{seed}"
            inbox, control = llmabm.Inbox(out), None
            with llmabm.Session("burglary", llm=llm, seed=seed, out=out) as session:
                for day in range(session.days):
                    session.step_to(24 * (day + 1))
                    for request in inbox.requests():
                        if request.status == "pending" and (
                            request.kind == "thing" or request.action == "burgle"
                        ):
                            control = control or copy.deepcopy(session.model)
                            inbox.approve(request.id)
                done = session.finish()
                if control and control.time < done.model.time:
                    control.run_for(done.model.time - control.time)
            print(
                f"seed {seed}: burglars {premises(done, inbox)}",
                *things(done, inbox, control),
                sep="\n  ",
                flush=True,
            )


if __name__ == "__main__":
    main()
