"""Home burglary in lockdown over several seeds, for both kinds of agent.

    python benchmarks/burglary_study.py [MODEL ...] [--seeds 10]

Each seed forks on day 7, with and without a lockdown. Days 7 to 13 are compared between the
two, so that a drift over time, such as victims adding security, is not taken for an effect.
"""

import argparse
import copy
from collections.abc import Sequence
from itertools import product

import numpy as np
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


def change(during: Sequence[int], without: Sequence[int]) -> str:
    """Word the change in the total, with a 95% interval from resampling the seeds."""
    found = stats.bootstrap(
        (during, without), lambda a, b: np.sum(a) / np.sum(b) - 1, paired=True, vectorized=False, rng=0
    )
    low, high = found.confidence_interval
    fell = sum(a < b for a, b in zip(during, without, strict=True))
    totals = f"{sum(during)} against {sum(without)}; fell in {fell} of {len(during)} seeds"
    return f"{sum(during) / sum(without) - 1:+.0%} ({low:+.0%} to {high:+.0%}), {totals}"


def second_week(first: Burglary, *, lockdown: bool, hear: bool = True) -> tuple[int, int]:
    """Run a copy on through days 7 to 13, and count its home burglaries and searches."""
    model = copy.deepcopy(first)
    model.timeline, model.burglars_hear_news = first.timeline if lockdown else llmabm.Timeline(), hear
    model.run_for(7 * 24)
    week = model.daily[7:]
    return sum(day["burglaries_home"] for day in week), sum(day["searches"] for day in week)


def study(name: str, seeds: int) -> None:
    """Run one kind of agent. The first run's pilot sets the boldness of all."""
    llm = name if name == "rules" else llmabm.LLM(name)
    boldness, before, locked, free, deaf = None, [], [], [], []
    for seed in range(1, seeds + 1):
        model = Burglary(llm=llm, rng=seed, boldness=boldness)
        model.run_for(7 * 24)
        model.event_log.drain()
        boldness = model.boldness
        before.append(sum(day["burglaries_home"] for day in model.daily))
        locked.append(second_week(model, lockdown=True))
        free.append(second_week(model, lockdown=False))
        deaf += [second_week(model, lockdown=True, hear=False)[0]] if model.llm else []
    (during, searches), (control, usual_searches) = zip(*locked, strict=True), zip(*free, strict=True)
    rate = np.mean([before, control]) / 7 * 365 * 1000 / sum(model.dwellings)
    print(f"{name}: boldness {boldness:.4f}; rate with no lockdown {rate:.0f} for {model.rate}")
    print(f"  against the same week with no lockdown: {change(during, control)}")
    print(f"  against the week before: {change(during, before)}")
    print(f"  searches, against the same week with no lockdown: {change(searches, usual_searches)}")
    if model.llm:
        print(f"  burglary, with the news kept from burglars: {change(deaf, control)}")
        preferences(model)


def main() -> None:
    """Run the study for each model named."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("models", nargs="*", default=[DEFAULT_MODEL, "rules"])
    parser.add_argument("--seeds", type=int, default=10)
    arguments = parser.parse_args()
    for name in arguments.models:
        study(name, arguments.seeds)


if __name__ == "__main__":
    main()
