"""What a paper must state about a run or a sweep, as Markdown. It comes from the records alone.

Whatever a user, a map or a model wrote is set as code, so that it stays text in any document.
"""

import hashlib
import json
import re
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import pandas as pd

from ..errors import printable
from ..io.text import MB, read_text
from ..report.page import counted
from ..runs.parameters.values import as_typed
from .files import inside

_DESIGNS = {"grid": "a full grid", "lhs": "a Latin hypercube", "sobol": "a Sobol design"}
_APPROVALS = {
    "researcher": "The researcher approved it.",
    "auto": "It was approved automatically, without anyone reading it.",
}
_DRAFT_HEADING = "# Drafted for the wish "
_CREDITS = {
    "oxcgrt": "Policy: the Oxford COVID-19 Government Response Tracker (Hale et al. 2021), CC BY 4.0.",
    "police": "Recorded crime: a file in the format of data.police.uk, whose data is under the OGL v3.0.",
    "curve": "The response curve was fitted to changes in visits from Google's COVID-19 Community Mobility "
    "Reports, unless it came from cases of your own.",
}


class Study(NamedTuple):
    """The records of a run, or of a sweep.

    Attributes:
        runs: The varied values and the run.json of one run, or of one at each of a sweep's first points.
        answers: Tables of the questions that those runs asked.
        decisions: The verdict on each request, by its name.
        sweep: The content of sweep.json, and how many runs have each of the `statuses`.
        drafts: The `author` and the `sha256` of each request's draft, by its name.
        timelines: For each of `runs` in a sweep, the shocks of every seed at that point.
    """

    folder: Path
    runs: Sequence[tuple[Mapping[str, Any], Mapping[str, Any]]]
    answers: Sequence[pd.DataFrame]
    decisions: Mapping[str, Mapping[str, Any]]
    sweep: Mapping[str, Any] | None = None
    drafts: Mapping[str, Mapping[str, Any]] = {}
    timelines: Sequence[Sequence[Sequence[Mapping[str, Any]]]] = ()

    def each(self, key: str) -> list[Any]:
        """Return the distinct values that the runs have for something."""
        return _of([record for _, record in self.runs], key)


def methods_text(study: Study, full: bool) -> str:
    """Return the text. `full` adds the scenario's source and each extension's file."""
    parts = {
        "Scenario": _scenario(study),
        "Runs and seeds": _seeds(study),
        "Decisions": _decisions(study),
        "Habits and the response to news": _habits(study),
        "Policies and other shocks": _shocks(study),
        "Extensions": _extensions(study, full),
        "Prompts": _prompts(study),
        "Data": _data(study),
        "Software": _software(study),
        "The scenario's source": _source(study, full),
    }
    sections = {title: "\n\n".join(filter(None, paragraphs)) for title, paragraphs in parts.items()}
    text = "\n\n".join(f"## {title}\n\n{body}" for title, body in sections.items() if body)
    return printable(f"# Methods\n\n{text}\n")


def _scenario(study: Study) -> Iterator[str]:
    first, varied = study.runs[0][1], study.sweep["vary"] if study.sweep else {}
    text = f"We ran the scenario {_code(first['scenario'])} in llmabm"
    agents, days = study.each("agents"), study.each("days")
    text += f", with {_either(f'{n:,}' for n in agents)} agents" if agents else ""
    text += f" in {_either(map(_code, towns))}" if (towns := _of(study.each("town"), "name")) else ""
    text += f", for {_either(counted(n, 'day') for n in days)}" if days else ""
    text += f" from {_either(map(_code, starts))}" if (starts := study.each("start")) else ""
    features = [feature["name"] for listed in study.each("features") for feature in listed]
    yield f"{text}." + (f" The declared features were {_listed(map(_code, features))}." if features else "")
    parameters = {}
    for name, value in first["parameters"].items():
        values = [record["parameters"].get(name) for _, record in study.runs]
        if value is not None and all(each == value for each in values) and name not in varied:
            parameters[name] = value
    if parameters:
        yield "These parameters were fixed. Any that is not listed had no value, or its default."
        yield _bullets(f"{_code(name)}: {_code(value)}" for name, value in parameters.items())


def _seeds(study: Study) -> Iterator[str]:
    if not (sweep := study.sweep):
        record = study.runs[0][1]
        yield f"This is one run, with the seed {_code(record['seed'])}, so it has no interval over seeds."
        if record.get("status", "finished") != "finished":
            yield f"It has not finished: {counted(int(record.get('days_planned', 0)), 'day')} were planned."
        return
    design = _DESIGNS.get(sweep["design"], _code(sweep["design"]))
    if sweep["vary"]:
        yield f"We varied these parameters in {design}."
        yield _bullets(
            f"{_code(name)}: "
            + (
                "from {} to {}".format(*map(_code, x["range"]))
                if "range" in x
                else _listed(_code(as_typed(value)) for value in x["values"])
            )
            for name, x in sweep["vary"].items()
        )
    total, finished = sum(sweep["statuses"].values()), sweep["statuses"].get("finished", 0)
    yield (
        f"Each point was run with the seeds {_listed(map(_code, sweep['seeds']))}. "
        f"Of {counted(total, 'run')}, {'all' if finished == total else f'{finished:,}'} finished. "
        "Runs with the same seed share their random numbers, so differences are paired by seed. "
        "Intervals are Student's 95% intervals of the mean over "
        "seeds. They cover chance between runs, and not uncertainty about the model."
    )


def _decisions(study: Study) -> Iterator[str]:
    author, first = None, study.runs[0][1]
    if first.get("other_models") and not study.sweep:  # nothing is drafted in a sweep
        from ..runs.authors import author_of  # it loads Mesa

        author = author_of(first) if author_of(first) != first["model"]["name"] else None
    models = [*study.each("model"), *(x for others in study.each("other_models") for x in others.values())]
    models += list((study.sweep or {}).get("models", {}).values())
    if study.sweep and "rules" in [
        study.sweep["settings"]["fixed"].get("llm"),
        *_of([p for p, _ in study.runs], "llm"),
    ]:
        models.append({"name": "rules"})
    for model in {each["name"]: each for each in models}.values():
        if model["name"] == "rules":
            yield "Agents decided by the scenario's fixed rules, with no language model."
            continue
        asked = (
            "Wishes were put to the author"
            if model["name"] == author
            else "Agents' questions were put to the language"
        )
        text = f"{asked} model {_code(model['name'])}"
        text += f", at revision {_code(model['revision'])}." if model.get("revision") else "."
        if "sha256" in model:
            text += f" The SHA-256 of its weights is {_code(model['sha256'])}."
        if "lora_sha256" in model:
            text += f" That of its LoRA is {_code(model['lora_sha256'])}."
        if "scores" in model:
            text += f" It ran on {_code(model.get('server'))}, and scores were {_code(model['scores'])}."
        if not {"sha256", "revision"} & model.keys():
            text += f" No revision was recorded. Its fingerprint is {_code(model.get('fingerprint'))}."
        yield text
    if any(model["name"] != "rules" for model in models):
        yield (
            "Each option was scored as a continuation of the model's reply, and the scores were scaled to "
            "add up to 1. Agents in the same situation shared those probabilities, and each made its own "
            "draw."
        )
    for stats in study.each("stats") if not study.sweep else ():
        if stats.get("decisions"):
            questions = counted(stats["distinct_questions"], "distinct question")
            yield f"The model answered {questions}, which were asked {counted(stats['decisions'], 'time')}."
    if emulated := sum(stats.get("emulated", 0) for stats in study.each("stats")):
        where = "in the runs with the first seed" if study.sweep else "in this run"
        yield f"An emulator or a smaller model gave {counted(emulated, 'answer')} {where}, under audit."


def _habits(study: Study) -> Iterator[str]:
    for source in _of(study.each("habits"), "source"):
        yield f"Residents followed daily habits drawn from a model of time-use diaries: {_code(source)}"
    for curve in _of(study.each("habits"), "curve"):
        text = f"The answers of {_code(curve['model'])} about the news passed through a response curve"
        if not curve.get("cases"):
            text += ", which was not calibrated for that model."
        else:
            text += f" that was fitted to {counted(curve['cases'], 'real shock')}."
        if (error := curve.get("held_out_error")) is not None:
            text += (
                f" On shocks left out of the fit, its mean absolute error was {error:g} percentage points."
            )
        values = (_code(f"{name} = {value}") for name, value in curve["parameters"].items())
        yield f"{text} Its parameters were {_listed(values)}."
    if study.each("habits") and not _of(study.each("habits"), "curve"):
        yield "There was no response curve. Residents ignored the news, and changed only for closures."
    if study.each("town") and not study.each("habits"):
        yield "No habits from diaries and no response curve were recorded."


def _shocks(study: Study) -> Iterator[str]:
    by_seed = study.timelines or [()] * len(study.runs)
    differ = [any(each != seeds[0] for each in seeds) for seeds in by_seed]
    is_shared = len(study.each("timeline")) == 1 and not any(differ)
    for (point, record), seeds, differs in zip(study.runs, by_seed, differ, strict=True):
        if (shocks := record.get("timeline")) is None:
            continue
        values = _listed(_code(f"{n}={as_typed(x)}") for n, x in point.items())
        where = "" if is_shared or not point else f" with {values}"
        if differs:  # a shock that waits for a condition has its own days in each run
            yield f"The shocks differed between seeds{where}. {' '.join(_starts(seeds))}"
            where = f" in the run with the seed {_code(record['seed'])}"
        yield f"These shocks held{where}." if shocks else f"No shock held{where}."
        yield _bullets(map(_shock, shocks))
        if is_shared:
            return


def _starts(timelines: Sequence[Sequence[Mapping[str, Any]]]) -> Iterator[str]:
    for name in dict.fromkeys(shock["name"] for shocks in timelines for shock in shocks):
        starts = ([int(x["start"]) for x in shocks if x["name"] == name] for shocks in timelines)
        days = sorted(min(each) for each in starts if each)
        when = f"on day {days[0]}" if days[0] == days[-1] else f"between day {days[0]} and day {days[-1]}"
        runs = f"{len(days):,} of {counted(len(timelines), 'run')}"
        yield f"{_code(name)} held in {runs}, and first began {when}."


def _shock(shock: Mapping[str, Any]) -> str:
    def when(end: str) -> str:
        hour = shock.get(f"{end}_hour")
        return f"day {int(shock[end])}" + (f" at {int(hour):02}:00" if hour else "")

    text = f"{_code(shock['name'])}, from {when('start')}"
    until = "until" if shock.get("end_hour") else "until the start of"
    text += f" {until} {when('end')}." if shock.get("end") is not None else " on."
    text += f" It closed {_listed(map(_code, shock['closes']))}." if shock.get("closes") else ""
    usual = ("name", "news", "closes", "lockdown", "start", "end", "start_hour", "end_hour")
    others = [
        f"{_code(name)} was {_code(json.dumps(value)[:300])}"
        for name, value in shock.items()
        if value and name not in usual
    ]
    text += f" Its {_listed(others)}." if others else ""
    return text + (f" Agents were told: {_code(shock['news'])}" if shock.get("news") else "")


def _extensions(study: Study, full: bool) -> Iterator[str]:
    installed = {(x["name"], x["day"], x["sha256"]): x for listed in study.each("extensions") for x in listed}
    texts = dict(study.sweep.get("extensions", ())) if study.sweep else {}
    for name, text in texts.items() if not installed else ():  # a sweep of version 0.1
        digest = text and hashlib.sha256(text.encode()).hexdigest()
        installed[name, 0, digest] = {}
    if not installed:
        yield "No extension was in force."
    for (name, day, digest), each in installed.items():
        if not digest:
            yield f"The extension {_code(name)} was withdrawn on day {int(day)}."
            continue
        decision = study.decisions.get(name, {})
        is_same = decision.get("status") == "approved" and decision.get("sha256", digest) == digest
        approval = _APPROVALS.get(str(decision.get("by"))) if is_same else None
        text = texts.get(name) or _text_of(study.folder, "extensions", f"{name}.toml")
        yield (
            f"The extension {_code(name)} was in force from day {int(day)}. "
            f"{approval or 'Who approved this version of it is not recorded here.'} "
            f"The SHA-256 of its text is {_code(digest)}."
            + _drafting(study.drafts.get(name), text, digest)
            + (f" It was switched off: {_code(each['switched_off'])}" if each.get("switched_off") else "")
        )
        if full and text:
            yield (
                _block(text)
                if hashlib.sha256(text.encode()).hexdigest() == digest
                else "Its file has changed since."
            )
    if any(study.drafts.get(name, {}).get("author") for name, _, digest in installed if digest):
        yield (
            "The author model is that of the run in which the request was made. If you named another with "
            "`llmabm requests --author-llm`, that was not recorded, so state it here."
        )
    if rejected := [name for name, each in study.decisions.items() if each.get("status") == "rejected"]:
        yield f"These requests were rejected: {_listed(map(_code, rejected))}."


def _drafting(draft: Mapping[str, Any] | None, text: str, digest: str) -> str:
    if draft is None and not text.startswith(_DRAFT_HEADING):
        return ""
    author = draft and draft.get("author")
    who = f"the author model {_code(author)}" if author else "an author model whose name is not recorded here"
    said = f" It was drafted from a wish in plain words, by {who}."
    if draft and draft.get("sha256"):
        said += (
            " The draft was used unedited." if draft["sha256"] == digest else " The draft was then edited."
        )
    return said


def _prompts(study: Study) -> Iterator[str]:
    if asked := [table for table in study.answers if len(table)]:
        yield "This is the commonest question of each template, as the model read it."
        commonest = pd.concat(asked).sort_values("times_asked", ascending=False, kind="stable")
        for row in commonest.drop_duplicates("template").to_dict("records"):
            lines = [f"{part.capitalize()}: {row[part]}" for part in ("system", "user", "reply") if row[part]]
            if pd.api.types.is_list_like(row["phrasings"]):
                lines.append(f"Options: {' | '.join(' / '.join(each) for each in row['phrasings'])}")
            yield f"{_code(row['template'] or 'no template')}:"
            yield _block("\n".join(lines))
        files = dict.fromkeys(pair for used in study.each("prompts") for pair in used.items())
        yield "These files held the wording. Each is given with the start of its SHA-256."
        yield _bullets(f"{_code(name)}: {_code(digest[:16])}" for name, digest in files)
    elif study.sweep and study.sweep.get("models") and not study.each("prompts"):
        yield "This sweep did not record its prompts. To record them, start it again with `--keep areas`."


def _data(study: Study) -> Iterator[str]:
    parameters = [record["parameters"] for _, record in study.runs]
    lines = [f"Map: {_code(notice)}" for notice in _of(study.each("town"), "notice")]
    if study.each("town") and not any(_of(parameters, name) for name in ("counts", "people", "shares")):
        lines.append(
            "Population: drawn from llmabm's default shares, which are assumptions and not a census."
        )
    lines += [f"Habits: {_code(source)}" for source in _of(study.each("habits"), "source")]
    applies = {
        "oxcgrt": any(".toml" not in str(policy).lower() for policy in _of(parameters, "policy")),
        "police": _of(parameters, "observed"),
        "curve": any(curve.get("cases") for curve in _of(study.each("habits"), "curve")),
    }
    yield _bullets([*lines, *(text for name, text in _CREDITS.items() if applies[name])])
    if study.sweep:
        files = {name: digest for name, digest in study.sweep.get("marks", {}).items() if "=" in name}
    else:
        files = {name: _hash(study.folder, name) for name in _files_under(study.folder, "inputs")}
    if areas := list(filter(None, _of(study.each("town"), "areas"))):
        yield f"The town had {_either(counted(n, 'area') for n in areas)}. Credit their source."
    if files:
        yield "These inputs were the researcher's own, and need their own credit. Each is given with a hash."
        yield _bullets(f"{_code(name)}: {_code(str(digest)[:16])}" for name, digest in files.items())


def _software(study: Study) -> Iterator[str]:
    for versions in study.each("versions") or [(study.sweep or {}).get("versions", {})]:
        yield f"The versions were {_listed(_code(f'{name} {number}') for name, number in versions.items())}."


def _source(study: Study, full: bool) -> Iterator[str]:
    for name in _files_under(study.folder, "scenario-source"):
        yield f"{_code(name)} is a copy of its code, with the SHA-256 {_code(_hash(study.folder, name))}."
        if full:
            yield _block(_text_of(study.folder, name))


def _files_under(folder: Path, part: str) -> list[str]:
    files = (path for path in inside(folder, part).rglob("[!.]*") if path.is_file())
    return sorted(path.relative_to(folder).as_posix() for path in files)


def _hash(folder: Path, name: str) -> str:
    with inside(folder, name).open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def _text_of(folder: Path, *parts: str) -> str:
    return read_text(path, limit=20 * MB) if (path := inside(folder, *parts)).is_file() else ""


def _of(records: Sequence[Mapping[str, Any]], key: str) -> list[Any]:
    found = [each[key] for each in records if each.get(key) is not None]
    return list({json.dumps(value, sort_keys=True): value for value in found}.values())


def _code(value: object) -> str:
    text = " ".join(
        ("none" if value is None else value if isinstance(value, str) else json.dumps(value)).split()
    )
    ticks = "`" * (1 + max(map(len, re.findall("`+", text)), default=0))
    return f"{ticks} {text} {ticks}" if "`" in text or not text else f"`{text}`"


def _block(text: str) -> str:
    fence = "`" * max(3, 1 + max(map(len, re.findall("`+", text)), default=0))
    return f"{fence}text\n{text.rstrip()}\n{fence}"


def _bullets(lines: Any) -> str:
    return "\n".join(f"- {line}" for line in lines)


def _listed(items: Any, last: str = "and") -> str:
    *others, final = list(dict.fromkeys(items)) or ["none"]
    return f"{', '.join(others)} {last} {final}" if others else str(final)


def _either(items: Any) -> str:
    return _listed(items, "or")
