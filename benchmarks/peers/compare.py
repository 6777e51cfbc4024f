"""Agent steps per second, cold, against mesa-llm and against llama-server with slots and its prompt cache.

    python benchmarks/peers/compare.py --mesa-llm /path/to/its/venv/bin/python [MODEL]

A step is one resident of the lockdown scenario choosing where to be next. All use the same weights and
cores, one after another. Each peer gets a fresh llama-server, whose start is not timed. llmabm's time
includes loading the weights.
"""

import argparse
import json
import random
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import httpx

import llmabm
from llmabm.llm.local import usable_cores
from llmabm.llm.questions import Choice
from llmabm.llm.weights import find_weights
from llmabm.models.lockdown import Lockdown

sys.path.append(str(Path(__file__).parents[2] / "tests"))

import servers  # type: ignore[import-not-found]

# A small model can ramble until its context is full. The limit spares mesa-llm that.
LONGEST_REPLY = 256


class Resident(llmabm.Agent):
    """Words its situation, and chooses."""

    def __init__(self, model: llmabm.Model, question: Choice) -> None:
        super().__init__(model)
        self.facts, self.template = question.prompt.facts, question.prompt.template
        self.options = dict(zip(question.options, question.phrasings, strict=True))

    async def act(self) -> None:
        """Take one step."""
        await self.choose(self.prompt(self.template, **self.facts), self.options)


def morning_questions(agents: int) -> list[Choice]:
    """Return each resident's question at 9 am, after three days by the rules have made their needs differ."""
    model = Lockdown(llm="rules", agents=agents, rng=1)
    model.run_for(3 * 24 + 7)
    questions = []
    for resident in model.residents:
        resident.deciding_for = 9
        offered = [action for action in model.rulebook.offered(resident) if resident.can_reach(action)]
        questions.append(Choice.of(resident.situation(), {action.name: action.says for action in offered}))
    random.Random(1).shuffle(questions)
    return questions


def in_words(question: Choice) -> str:
    """Return the question for a peer. The reply's first words may hold facts, so it gets those too."""
    return f"{question.prompt.user} {question.prompt.reply}..."


def time_llmabm(name: str, questions: Sequence[Choice]) -> tuple[float, int]:
    """Return the seconds and tokens that one step takes, with nothing loaded or cached."""
    with llmabm.LLM(name, cache=False) as llm:
        model = llmabm.Model(llm=llm, rng=1)
        residents = [Resident(model, question) for question in questions]
        started = time.perf_counter()
        model.step_together(residents)
        seconds = time.perf_counter() - started
        assert all(resident.last_decision for resident in residents)
        return seconds, llm.tokens_decoded


@contextmanager
def llama_server(command: Sequence[str]) -> Iterator[str]:
    """Run a server on loopback, and yield its URL."""
    port = servers.free_port()
    with (
        tempfile.TemporaryDirectory() as folder,
        servers.started([*command, "--host", "127.0.0.1", "--port", port], port, Path(folder)) as url,
    ):
        yield url


def time_chat(url: str, questions: Sequence[Choice], slots: int, limit: float) -> tuple[int, float, int]:
    """Send a short chat for each agent, for `limit` seconds at most. Return the steps, seconds and tokens."""

    def ask(question: Choice) -> int | None:
        if time.perf_counter() - started > limit:
            return None
        # The options go first, where the prompt cache keeps them. A bare name is the shortest answer.
        system = f"{question.prompt.system} Answer with one of: {', '.join(question.options)}."
        body = {
            "messages": [
                {"role": "system", "content": system},
                {"role": "user", "content": in_words(question)},
            ],
            "grammar": "root ::= " + " | ".join(map(json.dumps, question.options)),
            "temperature": 1,
        }
        reply = client.post(f"{url}/v1/chat/completions", json=body).raise_for_status().json()
        assert reply["choices"][0]["message"]["content"] in question.options
        return int(reply["timings"]["prompt_n"] + reply["timings"]["predicted_n"] - 1)

    with httpx.Client(timeout=600, trust_env=False) as client, ThreadPoolExecutor(slots) as pool:
        started = time.perf_counter()
        tokens = [count for count in pool.map(ask, questions) if count is not None]
        return len(tokens), time.perf_counter() - started, sum(tokens)


def time_mesa_llm(python: str, url: str, questions: Sequence[Choice]) -> Any:
    """Run mesa_llm_step.py in mesa-llm's environment, and return its report."""
    agents = [{"system": q.prompt.system, "user": in_words(q), "options": q.options} for q in questions]
    script, task = Path(__file__).with_name("mesa_llm_step.py"), json.dumps({"url": url, "agents": agents})
    # It retries for ever if the server goes away.
    done = subprocess.run(
        [python, script], input=task, text=True, stdout=subprocess.PIPE, check=True, timeout=3600
    )
    return json.loads(done.stdout.splitlines()[-1])


def show(name: str, steps: int, seconds: float, note: str) -> float:
    """Print a line of the table, and return the rate."""
    print(f"{name:44}{steps:6} steps {seconds:7.2f} s {steps / seconds:9.3f} a second   {note}", flush=True)
    return steps / seconds


def main() -> None:
    """Print each rate, and the factors between them."""
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("model", nargs="?", default="HuggingFaceTB/SmolLM2-135M-Instruct")
    parser.add_argument("--mesa-llm", required=True, help="the python of an environment that has mesa-llm")
    parser.add_argument("--llama-server", default="llama-server", help="the program")
    parser.add_argument("--server-flags", default="", help="more flags for it, as in --server-flags='-ub 31'")
    parser.add_argument("--agents", type=int, default=1000)
    parser.add_argument("--peer-agents", type=int, default=16, help="how many of them mesa-llm steps")
    parser.add_argument("--slots", type=int, default=16)
    parser.add_argument("--chat-seconds", type=float, default=60, help="when to stop llama-server's chats")
    given = parser.parse_args()
    path, cores, questions = find_weights(given.model).path, usable_cores(), morning_questions(given.agents)
    distinct = list(dict.fromkeys(questions))
    server = [given.llama_server, "--model", str(path), "--offline", "--threads", str(cores)]
    server += f"--parallel {given.slots} --ctx-size {1024 * given.slots} --predict {LONGEST_REPLY}".split()
    server += given.server_flags.split()
    print(f"{given.model}, {cores} cores, {len(questions)} agents, {len(distinct)} distinct questions")

    with llama_server(server) as url:
        print("llama-server", httpx.get(f"{url}/props", trust_env=False).json()["build_info"])
        peer = time_mesa_llm(given.mesa_llm, url, questions[: given.peer_agents])
    note = (
        f"{peer['calls']} calls read {peer['read']} tokens and wrote {peer['written']}; "
        f"{peer['chose']} agents chose; errors: {peer['errors'] or 'none'}"
    )
    slow = show(f"mesa-llm {peer['version']}", min(given.peer_agents, given.agents), peer["seconds"], note)
    rates = []
    for name, asked in (("distinct questions", distinct), ("every agent", questions)):
        with llama_server(server) as url:
            steps, seconds, tokens = time_chat(url, asked, given.slots, given.chat_seconds)
        rates.append(show(f"llama-server chats, {name}", steps, seconds, f"{tokens} tokens"))
    for name, asked in (("distinct questions", distinct), ("every agent", questions)):
        seconds, tokens = sorted(time_llmabm(given.model, asked) for _ in range(3))[1]
        rates.append(show(f"llmabm, {name}", len(asked), seconds, f"{tokens} tokens; the median of 3"))
    with llama_server(server) as url:
        seconds, tokens = time_llmabm(url, questions)
    show("llmabm through llama-server, every agent", len(questions), seconds, f"{tokens} tokens")

    short, cached, tree, merged = rates
    print(f"against mesa-llm: {merged / slow:.0f} times")
    print(f"  short prompts {short / slow:.1f} x the tree {tree / short:.2f} x merging {merged / tree:.1f}")
    print(f"against llama-server: {merged / cached:.1f} times")


if __name__ == "__main__":
    main()
