"""Does a draft, approved unedited, make the town do what was wished?

    python benchmarks/drafts.py [MODEL] [--held-out] [--show] [--author MODEL] [--only WORDS] [--cache FILE]

Each wish in wishes/ is filed with `ExtensionLoop.hear` in a small town under its shock. Its draft is approved
as it is, and a rule-based town is run with and without it on one seed. The wish passes if the draft is used
and all its checks hold, which draft_checks.py defines. A wish that is possible already passes if it is closed
as such. The checks are model-labelled, and were written before any draft. Never tune on held_out.toml.

Tokens are those that the loop decoded, trials included. Cached answers cost none, so to measure the cost
give --cache a new file.
"""

import argparse
import logging
import tempfile
import textwrap
import tomllib
from collections.abc import Mapping
from itertools import batched
from typing import Any, NamedTuple

from draft_checks import Comparison
from draft_runs import BURGLARS, FOLDER, scenario, with_draft, without_draft
from scipy.stats import binomtest

import llmabm
from llmabm.extend.draft.author import Author, choose_author
from llmabm.extend.judge.detect import Detector
from llmabm.extend.questioner import Questioner
from llmabm.llm.embedder import Embedder
from llmabm.llm.scheduler import DEFAULT_MODEL

#: The town in which wishes are heard. Its trial has just enough agents for an exchange to be tried.
HEARING = {"residents": 40, "asking": {"trial_agents": 4, "trial_days": 1}}
TOGETHER = 14


class Result(NamedTuple):
    """What became of a wish. It has passed if there are no `faults`."""

    faults: list[str]
    draft: str | None
    tokens: int


def judge(wish: Mapping[str, Any], draft: str) -> list[str]:
    """Return what is wrong with the behaviour that a feature file gives."""
    try:
        run = with_draft(wish["shock"], draft)
    except llmabm.InputError as error:
        return [f"it does not run: {error}"]
    return Comparison(without_draft(wish["shock"]), run).failures(wish["checks"])


def attempt(wish: Mapping[str, Any], llm: llmabm.LLM, author: str | None) -> Result:
    """File a wish, approve its draft and judge it. Each has its own folder, so that no two merge."""
    model = scenario(wish["shock"], llm, **HEARING)
    model.run_for(24)
    with tempfile.TemporaryDirectory() as folder:
        loop = llmabm.ExtensionLoop(model, folder, author_llm=author)
        request = loop.hear(wish["words"])
        draft, tokens = loop.inbox.draft(request.id), int(loop.stats["tokens_decoded"])
        verdict = f"{request.status}, judged {request.kind} {' '.join(request.problems)}".strip()
        if wish["kind"] == "possible":
            is_closed = (request.status, request.kind) == ("closed", "possible")
            return Result([] if is_closed else [f"possible already, but {verdict}"], draft, tokens)
        if request.status != "pending":
            return Result([verdict], draft, tokens)
        try:
            draft = loop.inbox.approve(request.id).read_text(encoding="utf-8")
        except llmabm.InputError as error:
            return Result([f"it cannot be approved: {error}"], draft, tokens)
    return Result(judge(wish, draft), draft, tokens)


def describe_together(wishes: list[Mapping[str, Any]], llm: llmabm.LLM, author: str | None) -> int:
    """Have the forms filled in several at a time, as a run does, so that `attempt` finds them in the cache.

    That is several times quicker than one by one. Return the tokens that it took.
    """
    tokens, writer, embedder = 0, choose_author(llm, author), Embedder()
    for crime in (False, True):  # the two scenarios' forms have different lines
        model = scenario(BURGLARS if crime else "lockdown", "rules", 10)
        questioner = Questioner(model, embedder)
        detector = Detector(questioner, model.rulebook)
        topics = [detector.screen(wish["words"]) for wish in wishes if (wish["shock"] == BURGLARS) == crime]
        texts = [t.text for t in topics if t.kind == "unjudged" and not detector.retargeted(t.text)]
        for some in batched(texts, TOGETHER):
            questioner.run_batched(writer, [Author(questioner, model.rulebook).describe(t) for t in some])
        tokens += questioner.ledger.tokens_decoded
    return tokens


def share(results: list[Result]) -> str:
    """Word the pass rate, with its 95% Wilson interval."""
    passed = sum(not each.faults for each in results)
    low, high = binomtest(passed, len(results)).proportion_ci(method="wilson")
    return f"{passed} of {len(results)}, {passed / len(results):.0%} ({low:.0%} to {high:.0%})"


def main() -> None:
    """Print a line for each wish, and the totals."""
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("model", nargs="?", default=DEFAULT_MODEL)
    parser.add_argument("--held-out", action="store_true", help="use the wishes that are kept from tuning")
    parser.add_argument("--show", action="store_true", help="print each draft, and each held-out wish")
    parser.add_argument("--author", metavar="MODEL", help="the loop's author_llm")
    parser.add_argument("--only", metavar="WORDS", action="append", help="wishes with these words, or kind")
    parser.add_argument("--cache", metavar="FILE", default=True, help="a cache of answers")
    arguments = parser.parse_args()
    hidden = arguments.held_out and not arguments.show
    if hidden:
        logging.getLogger("llmabm").setLevel(logging.ERROR)  # a warning can quote a draft
    wishes = [
        wish
        for name in (["held_out"] if arguments.held_out else ["tuning", "tuning_2"])
        for wish in tomllib.loads((FOLDER / f"{name}.toml").read_text(encoding="utf-8"))["wish"]
    ]
    wishes = [w for w in wishes if any(o in w["words"] or o == w["kind"] for o in arguments.only or [""])]
    if not wishes:
        parser.error("no wish matches --only")
    results = []
    with llmabm.LLM(arguments.model, cache=arguments.cache) as llm:
        together = describe_together(wishes, llm, arguments.author)
        for wish in wishes:
            results.append(result := attempt(wish, llm, arguments.author))
            if not hidden:
                about = f"{wish['words']!r} ({wish['shock']}, {result.tokens} tokens)"
                print("FAIL" if result.faults else "pass", about, "; ".join(result.faults), flush=True)
            if arguments.show and result.draft:
                print(textwrap.indent(result.draft, "    "))
    print(f"passed: {share(results)}")
    for origin in sorted({wish["origin"] for wish in wishes}):
        some = [result for wish, result in zip(wishes, results, strict=True) if wish["origin"] == origin]
        print(f"  origin {origin}: {share(some)}")
    tokens = together + sum(result.tokens for result in results)
    print(f"drafting tokens: {tokens:,}, or {tokens / len(results):,.0f} a wish")


if __name__ == "__main__":
    main()
