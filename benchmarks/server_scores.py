"""How far a server's probabilities are from those of the same model in this process.

    python benchmarks/server_scores.py MODEL [URL ...]

The questions are the lockdown scenario's, for different roles, times and news. With no URL, it starts
llama-server and then Ollama, which must be on the PATH.
"""

import argparse
import random
import sys
import tempfile
from collections.abc import Iterator
from itertools import product
from pathlib import Path
from statistics import mean

import llmabm
from llmabm.llm.questions import Choice
from llmabm.llm.weights import find_weights
from llmabm.models.lockdown import Lockdown

sys.path.append(str(Path(__file__).parents[1] / "tests"))

from servers import serving  # type: ignore[import-not-found]


def some_questions(count: int) -> list[Choice]:
    """Return different questions, the same each time."""
    model = Lockdown(llm="rules", agents=10)
    words = model.words
    options = {name: action.says for name, action in model.rulebook.actions.items() if name != "school"}
    shared = dict(model.residents[0].situation().facts)
    cases = list(product(words.roles.values(), ("9 am", "2 pm", "7 pm"), ("", words.news)))
    facts = [shared | {"role": role, "time": time, "news": news} for role, time, news in cases]
    picked = random.Random(1).sample(facts, count)
    return [Choice.of(model.prompts.render("lockdown/activity", each), options) for each in picked]


def own_servers(model: str) -> Iterator[str]:
    """Yield the URL of each server while it runs."""
    for kind in ("llama-server", "ollama"):
        with (
            tempfile.TemporaryDirectory() as folder,
            serving(kind, find_weights(model).path, Path(folder), 512) as url,
        ):
            yield url


def main() -> None:
    """Print the total-variation distance for each server."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model")
    parser.add_argument("urls", nargs="*")
    parser.add_argument("--questions", type=int, default=8)
    given = parser.parse_args()
    questions = some_questions(given.questions)
    expected = llmabm.LLM(given.model, cache=False).answer(questions)
    for url in given.urls or own_servers(given.model):
        with llmabm.LLM(url, cache=False) as served:
            pairs = zip(expected, served.answer(questions), strict=True)
            gaps = [sum(abs(here[option] - there[option]) for option in here) / 2 for here, there in pairs]
            name, scores = served.identity()["server"], served.identity()["scores"].split()[0]
        print(f"{name}, {scores}: total variation {mean(gaps):.4f} on average, {max(gaps):.4f} at most")


if __name__ == "__main__":
    main()
