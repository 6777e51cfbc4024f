"""Are the residents sensible? Common-sense comparisons, on the lockdown scenario's own prompts.

    python benchmarks/sense.py [MODEL ...] [--held-out]

A comparison passes when the first probability is at least 1.25 times the second, and at least 0.01
above it. The expectations are model-labelled. The prompts were chosen against TUNING alone.
"""

import argparse
from typing import Any

import llmabm
from llmabm.models.lockdown import Lockdown, what_if

DEFAULT = "HuggingFaceTB/SmolLM2-1.7B-Instruct"

WORDS: dict[str, dict[str, Any]] = {
    "office": {"role": "office worker"},
    "shop": {"role": "shop worker"},
    **{role: {"role": role} for role in ("nurse", "retired", "unemployed", "student", "child", "teacher")},
    "weekend": {"weekend": True},
    "alone": {"alone": True},
    "hungry": {"food": 0},
    "lonely": {"loneliness": 1},
    **{f"{hour}h": {"hour": hour} for hour in range(24)},
    "storm": {"news": "A violent storm is bringing down trees. The police advise against going outdoors."},
    "sun": {"news": "The weather is warm and sunny."},
    "strike": {"news": "Teachers are on strike, and all schools are closed today."},
    "holiday": {"news": "Today is a public holiday."},
    "curfew": {"news": "There is a curfew. Nobody may be outdoors after 6 pm."},
    "snow": {"news": "Heavy snow has blocked the roads, and no buses or trains are running."},
    "shortage": {"news": "Supermarkets are expected to run out of food by tomorrow."},
    "smoke": {"news": "Smoke from a chemical fire has made the air outside dangerous to breathe."},
    "reopened": {"news": "The lockdown has ended, and everything is open again."},
}

# "action: situation > action: situation". The default is a weekday at 9, with family, in normal times.
TUNING = """
work: office > home: office
work: nurse > home: nurse
work: shop > home: shop
school: child > home: child
school: student > leisure: student
home: retired > home: office
home: unemployed > home: nurse
grocery: retired > grocery: office
park: retired 14h > park: office 14h
work: office > work: office weekend
work: office > work: office 19h
work: office 14h > work: office 19h
work: nurse weekend > work: office weekend
work: shop weekend > work: office weekend
work: nurse 19h > work: office 19h
park: child weekend 14h > park: child 19h
home: child 19h > home: child 14h
leisure: student weekend 19h > leisure: student weekend
leisure: office 19h > leisure: office
leisure: student weekend 19h > leisure: student
home: child 19h > park: child 19h
park: child weekend 14h > park: child weekend 19h
park: office weekend 14h > park: office 14h
home: office 3h > work: office 3h
grocery: office weekend 14h hungry > grocery: office weekend 14h
grocery: retired hungry > grocery: retired
grocery: student 19h hungry > grocery: student 19h
grocery: unemployed 14h hungry > leisure: unemployed 14h hungry
home: retired alone 14h > home: retired alone 14h hungry
friend: office alone weekend 19h lonely > friend: office alone weekend 19h lonely lockdown
leisure: retired alone 19h lonely > leisure: retired alone 19h hungry
work: nurse lockdown > work: office lockdown
work: nurse lockdown > home: nurse lockdown
home: office lockdown > home: office
home: office lockdown > work: office lockdown
school: child > school: child lockdown
home: student lockdown > home: student
leisure: office weekend 19h > leisure: office weekend 19h lockdown
friend: student weekend 19h > friend: student weekend 19h lockdown
grocery: retired hungry lockdown > grocery: retired lockdown
grocery: office weekend 14h hungry lockdown > leisure: office weekend 14h hungry lockdown
park: retired alone 14h lonely lockdown > park: retired alone 14h lockdown
home: office weekend 14h storm > home: office weekend 14h sun
park: retired 14h sun > park: retired 14h storm
school: child > school: child strike
work: office > work: office holiday
"""

HELD_OUT = """
work: teacher > work: teacher weekend
work: teacher > work: teacher lockdown
work: office alone 11h > work: office alone 22h
home: retired 23h > home: retired 11h
home: child 2h > park: child 2h
leisure: student 21h > leisure: student 11h
leisure: shop alone weekend 21h > leisure: shop alone 8h
park: unemployed 15h > park: unemployed 23h
grocery: nurse weekend 11h hungry > grocery: nurse weekend 11h
grocery: shop alone 18h hungry > park: shop alone 18h hungry
grocery: unemployed alone 11h hungry lockdown > grocery: unemployed alone 11h lockdown
home: unemployed alone weekend 15h > home: unemployed alone weekend 15h lonely
work: nurse alone 14h lockdown > work: office alone 14h lockdown
home: child weekend 14h lockdown > home: child weekend 14h
home: student weekend 21h curfew > home: student weekend 21h
leisure: office weekend 21h > leisure: office weekend 21h curfew
work: office > work: office snow
work: nurse snow > work: office snow
grocery: retired 11h shortage > grocery: retired 11h
park: child weekend 14h > park: child weekend 14h smoke
home: retired 14h smoke > park: retired 14h smoke
work: office reopened > work: office lockdown
leisure: student weekend 19h reopened > leisure: student weekend 19h lockdown
park: office weekend 14h sun > park: office weekend 14h snow
"""


def passes(more: float, less: float) -> bool:
    """Tell whether one probability is clearly above another."""
    return more >= 1.25 * less and more >= less + 0.01


def probability(model: Lockdown, side: str) -> float:
    """Evaluate one side of a comparison."""
    action, situation = side.split(":")
    words = WORDS | {"lockdown": {"news": " ".join(model.words.news.split())}}
    facts = {key: value for word in situation.split() for key, value in words[word].items()}
    return what_if(model, **facts)[action.strip()]


def main() -> None:
    """Print each failure, and each model's score."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("models", nargs="*", default=[DEFAULT])
    parser.add_argument("--held-out", action="store_true", help="also run the comparisons kept from tuning")
    parser.add_argument("--prompts", help="a folder of prompts to try instead")
    arguments = parser.parse_args()
    for name in arguments.models:
        with llmabm.LLM(name) as llm:
            model = Lockdown(llm=llm, agents=10, prompts=arguments.prompts)
            for title, battery in [("tuning", TUNING), ("held out", HELD_OUT)][: 1 + arguments.held_out]:
                lines = battery.strip().splitlines()
                results = [[probability(model, side) for side in line.split(">")] for line in lines]
                for line, (more, less) in zip(lines, results, strict=True):
                    if not passes(more, less):
                        print(f"  failed  {more:.3f} against {less:.3f}  {line}")
                passed, ordered = sum(passes(*r) for r in results), sum(a > b for a, b in results)
                print(f"{name}, {title}: {passed} of {len(lines)} pass; {ordered} point the right way")


if __name__ == "__main__":
    main()
