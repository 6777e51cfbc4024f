"""What do agents ask for, and what follows when the drafts are approved unedited?

    python benchmarks/requests_story.py [MODEL] [--stories NAME ...] [--seeds 1 2 3 4 5] [--keep DIR]

A story is "burglary", which is the default run, or a shock of wishes/shocks.toml in the lockdown scenario.
Every draft that passes its trial is approved. The same seed is then run with nobody asked, and the two are
compared from the first approval on. Whether a wish is sensible is left to the reader.
"""

import argparse
import sys
import tempfile
import tomllib
from itertools import product
from pathlib import Path
from typing import Any

import pandas as pd
import tomli_w
from matplotlib.figure import Figure

import llmabm
from llmabm.llm.scheduler import DEFAULT_MODEL
from llmabm.runs.driver import Run

SHOCKS = tomllib.loads((Path(__file__).with_name("wishes") / "shocks.toml").read_text(encoding="utf-8"))
RESIDENTS, DAYS = 400, 4
_WORTH_SHOWING = 0.05


def settings(story: str, folder: Path) -> tuple[str, dict[str, Any]]:
    """Return a story's scenario and parameters."""
    if story == "burglary":
        return story, {}
    shock = {"format": 2, "name": story, "shock": [{"name": story, "start": 0, **SHOCKS[story]}]}
    (path := folder / "shock.toml").write_text(tomli_w.dumps(shock), encoding="utf-8")
    return "lockdown", {"agents": RESIDENTS, "days": DAYS, "lockdown_day": None, "feature": [path]}


def tell(done: Run, control: Run) -> None:
    """Print each request that was drafted or shared, and the daily columns that differ."""
    for request in llmabm.Inbox(done.folder).requests(closed=True):
        if request.drafts or request.agents > 1:
            openly = sum(not wish.lead_in for wish in request.wishes)
            feature = done.model.rulebook.extensions.get(request.id)
            uses = {a.name: done.model.rulebook.uses[a.name] for a in feature.action} if feature else ""
            asked = f"{openly} wishes with no lead-in, {len(request.wishes) - openly} with one"
            print(f"  {request.text!r} ({request.kind}, {request.status}): {asked} {uses}")
    first = min((each["day"] for each in done.model.extensions), default=len(done.daily))
    without, with_it = (run.daily[first:].mean(numeric_only=True) for run in (control, done))
    for name, value in without.items():
        if abs(with_it[name] - value) > _WORTH_SHOWING * abs(value):
            print(f"  {name}, a day from day {first}: {with_it[name]:.3g} against {value:.3g}")


def draw(done: pd.DataFrame, control: pd.DataFrame, path: Path) -> None:
    """Plot the daily uses of each approved action, and the trips to work with and without them."""
    figure = Figure(figsize=(8, 2.8), layout="constrained")
    left, right = figure.subplots(1, 2, sharex=True)
    for name, uses in done.filter(regex="^uses_").items():
        left.plot(done["day"], uses.fillna(0), marker="o", label=str(name)[5:].replace("_", " "))
    for label, daily in (("With the extensions", done), ("Without them", control)):
        right.plot(daily["day"], daily["visits_work"], marker="o", label=label)
    for axes, title in ((left, "Times that each new action was taken"), (right, "Trips to work")):
        axes.set(title=title, xlabel="Day", xticks=done["day"], ylim=(0, 1.1 * axes.get_ylim()[1]))
        if axes.lines:
            axes.legend(frameon=False)
    figure.savefig(path, dpi=110)


def main() -> None:
    """Print each seed's outcome."""
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("model", nargs="?", default=DEFAULT_MODEL)
    parser.add_argument("--stories", nargs="+", choices=["burglary", *SHOCKS], default=["burglary"])
    parser.add_argument("--seeds", type=int, nargs="+", default=[1, 2, 3, 4, 5])
    parser.add_argument("--days", type=int, help="stop after so many days")
    parser.add_argument("--author", metavar="MODEL", help="the loop's author_llm")
    parser.add_argument("--keep", type=Path, help="a new folder in which to keep the runs and plots")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch, llmabm.LLM(arguments.model) as llm:
        for seed, story in product(arguments.seeds, arguments.stories):
            scenario, given = settings(story, Path(scratch))
            given |= {"llm": llm, "author_llm": arguments.author, "progress": False, "seed": seed}
            given |= {"days": arguments.days} if arguments.days else {}
            folder = (arguments.keep or Path(scratch)) / story.replace(" ", "-")
            done, control = (
                llmabm.run(scenario, review=review, out=folder / f"{seed}-{review}", **given)
                for review in ("auto", "off")
            )
            print(f"{story}, seed {seed}: {done.record['stats']['request_tokens']:,} tokens on requests")
            tell(done, control)
            draw(done.daily, control.daily, folder / f"{seed}.png")
            sys.stdout.flush()


if __name__ == "__main__":
    main()
