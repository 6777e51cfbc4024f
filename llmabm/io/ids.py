"""Columns of ids, which spreadsheets round, and under which people write totals."""

import logging
import re
from decimal import Decimal

import pandas as pd

from .cells import Table
from .text import fold

log = logging.getLogger("llmabm")

_EXPONENT = re.compile(r"(\d(?:[.,]\d+)?)([eE])\+(\d\d)")
_SUMMARY = re.compile(
    r"(grand|sub|overall)?(totals?|sum|average|avg|mean|median|minimum|maximum)(age|of\w+|households)?:?"
)
_KEPT_DIGITS = 15  # a spreadsheet turns any further digits into zeros


def read_ids(table: Table, column: str) -> pd.Series:
    """Return a column of ids, blank where one is missing. Letter case and leading zeros tell ids apart.

    Raises:
        InputError: A spreadsheet has rounded the ids, or the last row is a total.
    """
    ids = table.text(column, keep_none=False)
    refuse_summary(table, ids)
    distinct = ids[ids != ""].drop_duplicates()
    _refuse_zeroed(table, column, distinct)
    mended = {}
    for line, text in distinct[distinct.str.contains(r"[eE]\+|[.,]0")].items():
        if found := _EXPONENT.fullmatch(text):
            if _is_rounded(*found.groups()):
                raise table.error(line, column, _rounded(text))
            mended[text] = str(int(Decimal(text.replace(",", "."))))
    # pandas saves whole numbers as 34.0 wherever one is missing. Beside 34.1, that is an id of its own.
    if not distinct.str.fullmatch(r"\d+[.,]\d*[1-9]\d*").any():
        mended |= {text: text[:-2] for text in distinct[distinct.str.fullmatch(r"\d+[.,]0")]}
    if (alike := distinct[distinct.str.casefold().duplicated(keep=False)]).size:
        one, other = alike[alike.str.casefold() == alike.iloc[0].casefold()].iloc[:2]
        log.warning("%s: %r and %r differ only in case, and were read as two ids.", table.path, one, other)
    return ids.map(mended).fillna(ids) if mended else ids


def refuse_summary(table: Table, labels: pd.Series) -> None:
    """Refuse a table whose last label is a word such as Total or Average."""
    if len(labels) > 1 and _SUMMARY.fullmatch(fold(labels.iloc[-1])):
        problem = (
            f"{labels.iloc[-1]!r} looks like a total or an average, rather than an entry. Remove the row."
        )
        raise table.error(labels.index[-1], str(labels.name), problem)
    # In any language, a word under nothing but numbers is no id.
    is_word = labels.str.fullmatch(r"\D+").to_numpy(bool)
    first = int(is_word.argmax())
    if first > 1 and len(labels) - first <= 5 and is_word[first:].all():
        words, numbers = labels.iloc[first:], labels.iloc[:first]
        if words.is_unique and numbers.str.fullmatch(r"[\d.]+").all():
            problem = (
                f"{words.iloc[0]!r:.60} is not a number, but all the ids above it are. If it is a total, "
            )
            raise table.error(words.index[0], str(labels.name), f"{problem}remove it, or else number it too.")


def _is_rounded(mantissa: str, letter: str, exponent: str) -> bool:
    """R writes exactly 100000 as 1e+05. Excel and printf round to six digits."""
    digits = len(re.sub(r"\D", "", mantissa))
    return digits <= int(exponent) and (letter == "E" or digits >= 6)


def _refuse_zeroed(table: Table, column: str, distinct: pd.Series) -> None:
    long = distinct[distinct.str.fullmatch(rf"[1-9]\d{{{_KEPT_DIGITS + 1},}}")]
    if len(long) and (long.str[_KEPT_DIGITS:].str.strip("0") == "").all():
        raise table.error(long.index[0], column, _rounded(long.iloc[0]))


def _rounded(text: str) -> str:
    return (
        f"{text!r} is an id that a spreadsheet has rounded, so different ids may now look alike. "
        "Open the original file again, with this column formatted as text."
    )
