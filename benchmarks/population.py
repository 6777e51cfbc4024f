"""How long a town takes to populate, with and without census counts.

python benchmarks/population.py TOWN COUNTS BOUNDARIES [--people 39000]
"""

import argparse
import time

import llmabm


def main() -> None:
    """Print a line for each way of populating."""
    parser = argparse.ArgumentParser(description=__doc__)
    for name in ("town", "counts", "boundaries"):
        parser.add_argument(name)
    parser.add_argument("--people", type=int, default=39_000)
    given = parser.parse_args()
    town, census = llmabm.load_town(given.town), {"counts": given.counts, "boundaries": given.boundaries}
    for n, sources in ((given.people, {}), (given.people, census), (None, census)):
        started = time.process_time()
        people = llmabm.populate(town, n=n, seed=1, **sources)
        seconds, households = time.process_time() - started, {person.household for person in people}
        print(f"n={n}, {', '.join(sources) or 'default shares'}: ", end="")
        print(f"{len(people):,} people in {len(households):,} households, {seconds:.1f} s")


if __name__ == "__main__":
    main()
