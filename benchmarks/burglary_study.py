"""Home burglary in lockdown over several seeds, for both kinds of agent.

    python benchmarks/burglary_study.py [MODEL ...] [--seeds 10]

Each seed runs twice, with and without a lockdown from day 7. Days 7 to 13 are compared between the
two, so that a drift over time, such as victims adding security, is not taken for an effect.
"""

import argparse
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


def change(during: list[int], without: list[int]) -> str:
    """Word the change in the total, with a 95% interval from resampling the seeds."""
    found = stats.bootstrap(
        (during, without), lambda a, b: np.sum(a) / np.sum(b) - 1, paired=True, vectorized=False, rng=0
    )
    low, high = found.confidence_interval
    fell = sum(a < b for a, b in zip(during, without, strict=True))
    totals = f"{sum(during)} against {sum(without)}; fell in {fell} of {len(during)} seeds"
    return f"{sum(during) / sum(without) - 1:+.0%} ({low:+.0%} to {high:+.0%}), {totals}"


def second_week(model: Burglary) -> int:
    """Run a model, and count its home burglaries on days 7 to 13."""
    model.run_for(14 * 24)
    return sum(day["burglaries_home"] for day in model.daily[7:])


def study(name: str, seeds: int) -> None:
    """Run one kind of agent. The first run's pilot sets the boldness of all."""
    llm = name if name == "rules" else llmabm.LLM(name)
    boldness, weeks, trips, rates = None, {}, {}, []
    for seed, lockdown_day in product(range(1, seeds + 1), (7, None)):
        model = Burglary(llm=llm, rng=seed, lockdown_day=lockdown_day, boldness=boldness)
        model.run_for(14 * 24)
        boldness = model.boldness
        counts = [day["burglaries_home"] for day in model.daily]
        weeks[seed, lockdown_day] = sum(counts[:7]), sum(counts[7:])
        trips[seed, lockdown_day] = len(
            model.event_log.to_frame().query("action == 'burgle' and time >= 168")
        )
        rates += [model.report_results()["rate_outside_lockdown"]] if lockdown_day is None else []
    before, during = ([weeks[seed, 7][week] for seed in range(1, seeds + 1)] for week in (0, 1))
    control = [weeks[seed, None][1] for seed in range(1, seeds + 1)]
    searches = ([trips[seed, day] for seed in range(1, seeds + 1)] for day in (7, None))
    print(f"{name}: boldness {boldness:.4f}; rate with no lockdown {np.mean(rates):.0f} for {model.rate}")
    print(f"  against the same week with no lockdown: {change(during, control)}")
    print(f"  against the week before: {change(during, before)}")
    print(f"  searches, against the same week with no lockdown: {change(*searches)}")
    if model.llm:
        deaf = [
            Burglary(llm=llm, rng=seed, boldness=boldness, burglars_hear_news=False)
            for seed in range(1, seeds + 1)
        ]
        print(
            f"  the same, with the news kept from burglars: {change(list(map(second_week, deaf)), control)}"
        )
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
