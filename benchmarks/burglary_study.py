"""Home burglary in lockdown over several seeds, split by its causes, for both kinds of agent.

    python benchmarks/burglary_study.py [MODEL ...] [--seeds 20]

Each seed has a normal week and then a locked-down one, which is run again without the lockdown, so that a
drift over time, such as victims adding security, is not taken for an effect.
"""

import argparse
from itertools import product

import numpy as np
import pandas as pd
from scipy import stats

import llmabm
from llmabm.llm.scheduler import DEFAULT_MODEL
from llmabm.models.burglary import Burglary


def preferences(model: Burglary) -> None:
    """Print how each thing seen changes the appraisal, with everything else held equal."""
    assert model.llm is not None
    names = ("occupied", "neighbours", "passers_by", "secured")
    easy = {}
    for light, *seen in product(("day", "lit", "dark"), *[(False, True)] * len(names)):
        facts = {"target": model.crime_words.home, "light": light, **dict(zip(names, seen, strict=True))}
        easy[light, *seen] = model.llm.weigh(model.prompts.render("burglary/target", facts), model.verdicts)[
            "easy"
        ]
    for index, name in enumerate(names, 1):
        without, with_it = (
            np.array([p for key, p in easy.items() if key[index] == x]) for x in (False, True)
        )
        lower = f"lower in {(with_it < without).sum()} of {len(without)} pairs"
        print(f"  {name}: easy {without.mean():.2f} without, {with_it.mean():.2f} with; {lower}")


def change(more: pd.Series, normal: pd.Series) -> str:
    """Word a change in the total, with a 95% interval from resampling the seeds."""
    if not more.any():
        return "none"
    found = stats.bootstrap(
        (more, normal), lambda a, b: np.sum(a) / np.sum(b), paired=True, vectorized=False, rng=0
    )
    return "{:+.0%} ({:+.0%} to {:+.0%})".format(more.sum() / normal.sum(), *found.confidence_interval)


def study(name: str, seeds: int) -> None:
    """Run one kind of agent. The first run's pilot sets the boldness of all."""
    llm, town = name if name == "rules" else llmabm.LLM(name), llmabm.load_town("kotka")
    boldness, rows, burglaries, searches = None, [], [], []
    for seed in range(1, seeds + 1):
        model = Burglary(llm=llm, town=town, rng=seed, boldness=boldness)
        model.run_for(14 * 24)
        boldness, split = model.boldness, model.lockdown_split()
        assert split is not None
        rows.append(split._asdict() | split.parts)
        burglaries.append(model.attempts.query("succeeded"))
        searches.append([sum(day["searches"] for day in week) for week in (model.daily[:7], model.daily[7:])])
    counts, done = pd.DataFrame(rows), pd.concat(burglaries)
    print(f"{name}: {counts['lockdown'].sum()} burglaries against {counts['normal'].sum()}")
    print(f"  in all: {change(counts['lockdown'] - counts['normal'], counts['normal'])}")
    for part in split.parts:
        print(f"  {part}: {change(counts[part], counts['normal'])}")
    print("  searches before and in lockdown:", np.sum(searches, axis=0))
    for locked, some in done.groupby(done["day"] >= 7):
        by_day = some["hour"].between(6, 17).mean()
        print(
            f"  lockdown {locked}: {len(some)}, {some['occupied'].mean():.0%} occupied, {by_day:.0%} by day"
        )
    if model.llm:
        preferences(model)


def main() -> None:
    """Run the study for each model named."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("models", nargs="*", default=[DEFAULT_MODEL, "rules"])
    parser.add_argument("--seeds", type=int, default=20)
    arguments = parser.parse_args()
    for name in arguments.models:
        study(name, arguments.seeds)


if __name__ == "__main__":
    main()
