"""Who is asked, and in which situations: personas and scenarios, from files, frames, lists or dicts."""

import itertools
import logging
import math
import os
import re
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import pandas as pd

from ...errors import InputError
from ...io.folder import PathLike
from ...io.ids import read_ids
from ...io.tables import Table, has_columns, read_table
from ...io.text import fold
from ...llm.templates import Templates
from .wording import as_text, fill, placeholders

log = logging.getLogger("llmabm")

type Records = PathLike | pd.DataFrame | Sequence[Any] | Mapping[str, Any]

#: The results' own columns.
RESERVED = frozenset(
    {"model", "persona", "weight", "scenario", "context", "question", "kind", "answer", "value"}
    | {"probability", "coverage", "drawn", "likeliest", "mean", "share", "n"}
)
_DESCRIPTIONS = ("persona", "description")
_SENTENCE_ENDS = re.compile(r"(?<=[.!?])\s+")


@dataclass(frozen=True)
class Persona:
    """One respondent.

    Attributes:
        name: Who it is in the results.
        text: What the language model is told about it.
        attributes: Its columns.
        weight: How many people it stands for.
        by_question: What it is told instead for some questions, as an agent recalls what bears on each.
    """

    name: str
    text: str
    attributes: Mapping[str, Any] = field(default_factory=dict)
    weight: float = 1.0
    by_question: Mapping[str, str] = field(default_factory=dict)


@dataclass(frozen=True)
class Scenario:
    """One situation: its name in the results, what respondents are told, and its variables."""

    name: str
    context: str
    variables: Mapping[str, Any]


def answers_of(table: Table) -> pd.DataFrame:
    """Return a table's cells with missing values blank. "None" is an answer, as it is to religion."""
    if twice := [name for name, n in Counter(map(fold, table.cells.columns)).items() if n > 1]:
        table.find(twice[0])  # says which
    cells = table.cells
    if len(cells) > 1 and fold(next(filter(None, cells.iloc[-1]), "")) in ("total", "totals", "grandtotal"):
        raise InputError(f"{table.path}, line {cells.index[-1]} is a total, rather than an entry. Remove it.")
    return cells.apply(lambda column: _answers(table.text(column.name)))


def _answers(column: pd.Series) -> pd.Series:
    # pandas saves whole numbers as 34.0 wherever one is missing.
    return column.str.removesuffix(".0") if column.str.fullmatch(r"(-?\d+\.0)?").all() else column


def read_personas(source: Records | None, template: str | None, templates: Templates) -> list[Persona]:
    """Describe each persona by the template, or by its own description, or else by listing its columns."""
    if source is None:
        return [Persona("1", fill(template or "", {}))]
    if isinstance(source, list | tuple) and source and all(isinstance(each, Persona) for each in source):
        return list(source)
    records = _records(source, "personas", "persona")
    described, weighted = _column(records, *_DESCRIPTIONS), _column(records, "weight")
    identifier = _column(records, "id")
    names = _names(records, "personas", identifier) or _names(records, "", _column(records, "name"))
    personas, shortened = [], 0
    for number, record in enumerate(records):
        attributes = {k: v for k, v in record.items() if k not in (described, weighted, identifier)}
        if template is not None:
            text, lacking = _from_template(template, record)
            shortened += lacking
        elif described:
            text = as_text(record[described])
        else:
            facts = {k: as_text(v) for k, v in attributes.items() if as_text(v) and fold(k) != "name"}
            text = templates.render("survey/persona", {"attributes": facts}).user if facts else ""
        name = names[number] if names else str(number + 1)
        personas.append(Persona(name, text, attributes, _weight(record[weighted], name) if weighted else 1.0))
    if shortened:
        log.warning("%d personas have blank values, so the sentences about those were left out.", shortened)
    if not any(persona.weight for persona in personas):
        raise InputError("Every persona has a weight of 0. Give at least one a weight above that.")
    _refuse_reserved(personas[0].attributes, "personas")
    return personas


def read_scenarios(
    source: Records | None, vary: Mapping[str, Sequence[Any]] | None, context: str | None
) -> list[Scenario]:
    """Cross the listed scenarios with every combination of the varied values."""
    records = [{}] if source is None else _records(source, "scenarios", "context")
    told, named = _column(records, "context"), _column(records, "name", "scenario")
    names = _names(records, "scenarios", named)
    factors = _factors(vary or {}, records[0])
    scenarios = []
    for (number, record), levels in itertools.product(
        enumerate(records), itertools.product(*factors.values())
    ):
        own = {key: value for key, value in record.items() if key not in (told, named)}
        varied = dict(zip(factors, levels, strict=True))
        label = [names[number]] if names else [_label(own) or as_text(record.get(told or ""))]
        # A scenario's own context is data, like any cell, so braces in it stay as they are.
        own_words = as_text(record[told]).replace("{", "{{").replace("}", "}}") if told else ""
        name = ", ".join(filter(None, [*label, _label(varied)])) or "base"
        scenarios.append(Scenario(name, f"{context or ''} {own_words}".strip(), own | varied))
    if twice := [name for name, count in Counter(each.name for each in scenarios).items() if count > 1]:
        raise InputError(f"The scenario {twice[0]!r:.80} is there twice. Remove one, or give them names.")
    _refuse_reserved(scenarios[0].variables, "scenarios")
    return scenarios


def check_placed(
    used: set[str], scenarios: Sequence[Scenario], varied: Iterable[str], gaps: set[str]
) -> None:
    """Refuse what varies but reaches no prompt, which would look like a finding of no effect.

    Args:
        used: The placeholders in the survey's words.
        scenarios: Its scenarios.
        varied: The names in `vary`.
        gaps: The personas' columns that have blanks.
    """
    if unplaced := [name for name in varied if fold(name) not in used]:
        raise InputError(
            f"{unplaced[0]} is varied, but no prompt has it. Put {{{unplaced[0]}}} into the words."
        )
    alike = len({each.context for each in scenarios}) == 1 and used.isdisjoint(
        map(fold, scenarios[0].variables)
    )
    if len(scenarios) > 1 and alike:
        raise InputError(
            "The scenarios all read alike. Give each a context, or use its columns as {placeholders}."
        )
    if holes := sorted(name for name in gaps if fold(name) in used):
        raise InputError(
            f"Some personas have no {holes[0]}, which would leave a hole in the words at {{{holes[0]}}}. "
            "Fill it in, leave those personas out, or say it in the `persona` template, which drops such "
            "sentences."
        )


def _records(source: Records, what: str, text_column: str) -> list[dict[str, Any]]:
    """Return rows that all have the same columns. A row that is only text goes into `text_column`."""
    if isinstance(source, str | os.PathLike):
        table = read_table(Path(source), is_header=has_columns((*_DESCRIPTIONS, "context", "id", "weight")))
        source = answers_of(table)
        if what == "personas" and (identifier := table.find("id")):
            read_ids(table, identifier)  # refuses rounded ids, and an average under the table
        source = source.loc[:, [not re.fullmatch(r"column \d+", name) for name in source]]  # a saved index
        if what == "personas" and (weight := table.find("weight")):
            source = source.assign(**{weight: table.numbers([weight], low=0)[weight]})
    rows: list[Any]
    if isinstance(source, pd.DataFrame):
        rows = source.to_dict("records")
    elif isinstance(source, Mapping):
        key = "id" if what == "personas" else "name"
        rows = [{key: name} | _as_row(row, what, text_column) for name, row in source.items()]
    elif isinstance(source, Iterable):
        rows = list(source)
    else:
        raise InputError(f"Give the {what} as a file, a DataFrame, a list or a dict, not as {source!r:.60}.")
    if not rows:
        raise InputError(f"There are no {what}. Give at least one, or leave them out.")
    rows = [_as_row(row, what, text_column) for row in rows]
    blank = dict.fromkeys(name for row in rows for name in row)
    return [blank | row for row in rows]


def _as_row(row: Any, what: str, text_column: str) -> dict[str, Any]:
    if isinstance(row, str):
        return {text_column: row}
    if not isinstance(row, Mapping) or not all(map(pd.api.types.is_scalar, row.values())):
        raise InputError(f"Each of the {what} must be text, or a dict of single values, not {row!r:.80}.")
    return {str(name): value for name, value in row.items()}


def _column(records: list[dict[str, Any]], *names: str) -> str | None:
    return next((column for name in names for column in records[0] if fold(column) == name), None)


def _names(records: list[dict[str, Any]], what: str, column: str | None) -> list[str]:
    """Return a column that tells the rows apart. If it does not, that is an error only given `what`."""
    names = [as_text(record[column]) for record in records] if column else []
    odd = [name for name, count in Counter(names).items() if count > 1 or not name]
    if odd and what:
        problem = f"{odd[0]!r} is there twice" if odd[0] else "one is blank"
        raise InputError(f"Each of the {what} needs its own {column}, but {problem}.")
    return [] if odd else names


def _from_template(template: str, record: Mapping[str, Any]) -> tuple[str, bool]:
    blank = {fold(name) for name, value in record.items() if not as_text(value)}
    sentences = _SENTENCE_ENDS.split(template)
    whole = [sentence for sentence in sentences if blank.isdisjoint(placeholders(sentence))]
    return fill(" ".join(whole), record), len(whole) < len(sentences)


def _weight(value: Any, name: str) -> float:
    try:
        if 0 <= (weight := float(value)) < math.inf:
            return weight
    except (TypeError, ValueError):
        pass
    raise InputError(f"The weight of the persona {name!r} must be a number of 0 or more, not {value!r}.")


def _factors(vary: Mapping[str, Sequence[Any]], taken: Mapping[str, Any]) -> dict[str, list[Any]]:
    factors = {}
    for name, levels in vary.items():
        factors[name] = list(levels) if pd.api.types.is_list_like(levels) else []
        if not factors[name] or not all(map(pd.api.types.is_scalar, factors[name])):
            raise InputError(f"vary needs a list of values for {name!r}, not {levels!r:.60}.")
        if fold(name) in map(fold, taken):
            raise InputError(f"{name!r} is both varied and set by the scenarios. Keep one.")
    if math.prod(map(len, factors.values())) > 100_000:
        raise InputError("vary gives over 100,000 combinations. Vary fewer things at once.")
    return factors


def _label(variables: Mapping[str, Any]) -> str:
    return ", ".join(f"{name}={as_text(value)}" for name, value in variables.items())


def _refuse_reserved(columns: Iterable[str], what: str) -> None:
    for name in columns:
        if fold(name) in RESERVED:
            raise InputError(f"The {what} have a column {name!r}, which the results use too. Rename it.")
