"""Say what became of requests: in the report, at the end of a run, and one at a time."""

import shlex
from collections import Counter
from collections.abc import Iterator

import pandas as pd

from ...errors import printable
from ...modelling.model import Model
from ...report.page import counted
from ...report.section import Section
from ..requests import KINDS, Request, RequestLog
from .inbox import Inbox

_LISTED = 10


def section(inbox: Inbox, model: Model, request_log: RequestLog) -> Section | None:
    """Return a row for each request that was drafted, shared or decided on, and count the others."""
    requests = inbox.requests(closed=True) if inbox.drafts.is_dir() else []
    embedder_error = request_log.embedder_error
    if not (requests or embedder_error):
        return None
    kinds = Counter(request.kind for request in requests for _ in request.wishes)
    text = [f"On some days agents could not be asked. {embedder_error}"] if embedder_error else []
    if request_log.author_error:
        text.append(f"On some days requests could not be drafted. {request_log.author_error}")
    if kinds:
        shares = ", ".join(f"{KINDS[kind]} ({count})" for kind, count in kinds.most_common())
        text.append(
            "Agents whose needs stayed unmet, or whose options kept failing, were asked what they would "
            f"like to do. The number of wishes was {kinds.total():,}. "
            f"They were classed as follows: {shares}."
        )
    still_open = [request for request in _most_asked(requests) if request.status != "closed"]
    shown = [request for request in still_open if _matters(request, inbox)]
    text.append(
        "Wishes that mean the same form one request, which changes nothing until it is approved. "
        "This is how the requests stood when the report was made."
    )
    if rest := len(still_open) - len(shown):
        text.append(
            f"The report leaves out {counted(rest, 'request')} that only one agent made and that "
            f"{'has' if rest == 1 else 'have'} no draft. The command llmabm requests list shows them all."
        )
    return Section("What the agents asked for", text, table=_table(shown, inbox, model) if shown else None)


def _matters(request: Request, inbox: Inbox) -> bool:
    is_decided = request.status in ("approved", "rejected")
    return request.agents != 1 or is_decided or inbox.draft(request.id) is not None


def _table(requests: list[Request], inbox: Inbox, model: Model) -> pd.DataFrame:
    table = pd.DataFrame(
        {
            "Request": f"{request.text} ({KINDS[request.kind]})",
            "Asked": _asked(request),
            "Drafted": " ".join(request.problems or inbox.reading(request.id)) or "There is no draft.",
            "Decision": _decision(request),
            "Used": _used(request, model),
        }
        for request in requests
    )
    return table if any(table["Used"]) else table.drop(columns="Used")


def summary(inbox: Inbox) -> str:
    """List the requests, with the command to review them."""
    requests = _most_asked(inbox.requests() if inbox.drafts.is_dir() else [])
    if not (requests := [request for request in requests if request.wishes]):
        return ""
    run = shlex.quote(str(inbox.folder))
    requests.sort(key=lambda request: request.status != "pending")
    lines = ["The agents asked for:", listing(requests[:_LISTED])]
    if len(requests) > _LISTED:
        lines.append(f"  and {len(requests) - _LISTED} more: llmabm requests list {run}")
    return "\n".join([*lines, f"To review: llmabm requests show {run} {requests[0].id}"])


def listing(requests: list[Request]) -> str:
    """Lay requests out as a table."""
    rows = [("ID", "KIND", "AGENTS", "STATUS", "WISH")]
    rows += [(r.id, r.kind, str(r.agents), r.status, " ".join(r.text.split())[:60]) for r in requests]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return printable("\n".join(("  " + "  ".join(map(str.ljust, row, widths))).rstrip() for row in rows))


def details(inbox: Inbox, name: str) -> str:
    """Return all that a researcher needs to decide on one request."""
    return printable("\n".join(_details(inbox, inbox.get(name))))


def _details(inbox: Inbox, request: Request) -> Iterator[str]:
    yield f"{request.id}: {request.text}"
    yield f"Judged: {KINDS[request.kind]}" + (f" ({request.action})" if request.action else "")
    yield f"Status: {_decision(request)}"
    if request.wishes:
        yield f"\nAsked: {_asked(request)}"
    for trouble in dict.fromkeys(wish.trouble for wish in request.wishes):
        yield f"  Told: {trouble or '(your own wish)'}"
        for wish in (wish for wish in request.wishes if wish.trouble == trouble):
            who = "you" if wish.agent is None else f"agent {wish.agent}"
            yield f'    day {wish.day}, {who}: "{wish.words}"' + _after(wish.lead_in)
    if (text := inbox.draft(request.id)) is not None:
        yield f"\nDraft, in {inbox.path(request.id)}:"
        yield from (f"  | {line}".rstrip() for line in text.splitlines())
        if lines := inbox.reading(request.id):
            yield "\nIn plain language:"
            yield from (f"  - {line}" for line in lines)
        if problems := list(dict.fromkeys([*inbox.check(request.id), *request.problems])):
            yield "\nProblems:"
            yield from (f"  - {problem}" for problem in problems)
        if request.changes:
            yield f'\nYour last change, "{request.changes[-1].words}":'
            yield from (f"  {line}".rstrip() for line in request.changes[-1].diff.splitlines())
        if request.status != "needs code":
            yield from _trial(request)
    if python := inbox.python(request.id):
        path, run = shlex.quote(str(python[0])), shlex.quote(str(inbox.folder))
        yield f"\nA starting point in Python, which nothing has run, in {python[0]}:"
        yield from (f"  | {line}".rstrip() for line in python[1].splitlines())
        yield f"\nWhen you have read and mended it:\n  llmabm requests approve {run} {request.id}"
        yield f"  llmabm run {path}:Extended --extensions {run}"
    elif request.status == "needs code":
        yield (
            "\nTo answer it, give a subclass of the scenario a method that takes an agent, and list it in\n"
            "`handlers`. Write a feature file whose action has that `handler`, and approve it with --file."
        )


def _after(lead_in: str) -> str:
    return f' (a second try, after the lead-in "{lead_in}")' if lead_in else ""


def _trial(request: Request) -> Iterator[str]:
    if (trial := request.trial) is None:
        yield f"\nThis version has not been tried. {request.untried}".rstrip()
    elif trial.rows:
        yield f"\nTrial: {trial.agents} agents had it for {trial.days} days, in a fork of the run."
        width = max(len(row.measure) for row in trial.rows)
        yield f"  {'':{width}}  {'without':>9}  {'with':>9}"
        yield from (f"  {row.measure:{width}}  {row.without:9.4g}  {row.with_it:9.4g}" for row in trial.rows)
        if trial.unused:
            yield "  Nobody took it up, so the trial shows only that it loads."


def _most_asked(requests: list[Request]) -> list[Request]:
    return sorted(requests, key=lambda request: -request.agents)


def _asked(request: Request) -> str:
    if not request.wishes:
        return "In another run."
    if not request.agents:
        return "By the researcher."
    asked = (
        f"By {counted(request.agents, 'agent')}, first on day {request.first_day}. "
        f"In all, {request.in_trouble:,} had the same problem."
    )
    if led := {wish.lead_in for wish in request.wishes} - {""}:
        openly = len({wish.agent for wish in request.wishes if not wish.lead_in} - {None})
        asked += f" {openly} asked openly, and the rest after the lead-in \u201c{min(led)}\u201d."
    return asked


def _decision(request: Request) -> str:
    if request.status == "approved" and request.decided_by == "auto":
        return "approved automatically, with no review"
    if request.status == "waiting":
        return "waiting for a draft"
    return f"{request.status}: {request.reason}" if request.reason else request.status


def _used(request: Request, model: Model) -> str:
    records = [record for record in model.extensions if record["name"] == request.id]
    if not records:
        return ""
    told = [f"{'In force' if each['sha256'] else 'Withdrawn'} from day {each['day']}." for each in records]
    if failure := records[-1]["switched_off"]:
        told.append(f"Switched off. {failure}")
    if feature := model.rulebook.extensions.get(request.id):
        told += [f"{a.name} was done {model.rulebook.uses[a.name]:,} times." for a in feature.action]
    return " ".join(told)
