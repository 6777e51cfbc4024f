"""How well are wishes judged, and do the drafts do what was asked?

    python benchmarks/requests_quality.py [MODEL] [--held-out] [--no-drafts] [--show]

The wishes and labels in wishes.csv are model-labelled. Thresholds and prompts were chosen on its tuning
part alone. A wish is judged right if its kind is, and for "possible" and "place" also its action. Every
wish labelled place, activity or thing counts towards the drafts, whatever it was judged to be. Its draft
is good if it passes the checks and a trial, goes to a labelled kind of place ("-" is nowhere), relieves
just the labelled need, and, for a thing, names that thing and has upkeep.
"""

import argparse
import csv
import tempfile
from pathlib import Path

import llmabm
from llmabm.extend import Request
from llmabm.llm.embedder import Embedder
from llmabm.llm.scheduler import DEFAULT_MODEL
from llmabm.models.burglary import Burglary

NEEDS = {"loneliness": "company", "food": "food"}


def fault(row: dict[str, str], request: Request, inbox: llmabm.Inbox) -> str | None:
    """Say what is wrong with a request's draft, if anything is."""
    if request.status != "pending":
        return f"{request.status} {' '.join(request.problems)}"
    if request.kind != row["kind"] or (request.action or "") != row["action"]:
        return "drafted as another kind of request"
    feature = llmabm.read_feature(inbox.path(request.id))
    first = feature.action[0]
    if row["where"] and (first.to[0] if first.to else "-") not in row["where"].split():
        return f"goes to {first.to}"
    relieved = {
        NEEDS[name] for part in (*feature.action, *feature.rule) for name in part.effects if name in NEEDS
    }
    if row["helps"] and not (relieved or {"none"}) <= set(row["helps"].split()):
        return f"relieves {relieved or 'nothing'}"
    if row["kind"] == "thing":
        wish, told = Embedder()([row["wish"], feature.tell[0].text])
        if wish @ told < 0.5 or len(feature.action) < 2:
            return f"tells {feature.tell[0].text!r}"
    return None


def main() -> None:
    """Print each mistake, and the two shares."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", nargs="?", default=DEFAULT_MODEL)
    parser.add_argument("--held-out", action="store_true", help="use the part that was kept from tuning")
    parser.add_argument("--no-drafts", action="store_true")
    parser.add_argument("--show", action="store_true", help="print each draft in plain language")
    arguments = parser.parse_args()
    with Path(__file__).with_name("wishes.csv").open(encoding="utf-8") as file:
        rows = [row for row in csv.DictReader(file) if (row["split"] == "held-out") == arguments.held_out]
    # A very small town in normal times, so that the trials cost few tokens.
    small = {"agents": 3, "burglars": 1, "decision_hours": [14], "asking": {"trial_days": 2}}
    model = Burglary(llm=arguments.model, rng=4, boldness=0.2, **small)
    model.run_for(24)
    judged, drafts = [], []
    for row in rows:
        with tempfile.TemporaryDirectory() as folder:  # a folder each, so that no two wishes merge
            loop = llmabm.ExtensionLoop(model, folder)
            wanted = row["kind"] in ("place", "activity", "thing") and not arguments.no_drafts
            request = loop.hear(row["wish"], draft=wanted)
            judged.append((request.kind, request.action or "") == (row["kind"], row["action"]))
            if not judged[-1]:
                print(
                    f"misjudged: {row['wish']!r} is {row['kind']}, not {request.kind} {request.action or ''}"
                )
            if wanted:
                drafts.append(problem := fault(row, request, loop.inbox))
                if problem:
                    print(f"bad draft: {row['wish']!r}: {problem}")
                if arguments.show:
                    print(row["wish"], *loop.inbox.reading(request.id), sep="\n    ")
    print(f"judged right: {sum(judged)} of {len(judged)}, {sum(judged) / len(judged):.0%}")
    if drafts:
        print(f"good drafts: {drafts.count(None)} of {len(drafts)}, {drafts.count(None) / len(drafts):.0%}")


if __name__ == "__main__":
    main()
