"""A user's own columns, which llmabm keeps and hands on without knowing what they mean."""

import logging
import re
from collections.abc import Collection

import pandas as pd

from ..errors import InputError
from .cells import Table

log = logging.getLogger("llmabm")

_LIKE_A_NUMBER = r"[+\-\u2212]?[\d.,][\d.,' ]*(?:[eE][+-]?\d+)?"
# A leading zero makes a code, and a float would round a longer number.
_LIKE_A_CODE = r"0\d+|\d{16,}"


def attributes_of(table: Table, columns: Collection[str]) -> pd.DataFrame:
    """Return some columns as numbers where they hold nothing else, and otherwise as text."""
    named = [name for name in columns if not re.fullmatch(r"column \d+|Unnamed: \d+", name)]  # a saved index
    found = pd.DataFrame({name: _typed(table, table.require(name)) for name in named}, table.cells.index)
    return found.dropna(axis=1, how="all")


def _typed(table: Table, column: str) -> pd.Series:
    text = table.text(column)
    given = table.text(column, keep_none=False).drop_duplicates()
    given = given[given != ""]
    # A few cells that are no numbers, such as #DIV/0!, leave the column as text, and are named.
    mostly_numbers = given.str.normalize("NFKC").str.fullmatch(_LIKE_A_NUMBER).sum() > len(given) / 2
    if mostly_numbers and not given.str.fullmatch(_LIKE_A_CODE).any():
        try:
            numbers = table.numbers([column], blanks=True)[column]
            return numbers.astype("int64") if ((numbers % 1 == 0) & (numbers.abs() < 1e15)).all() else numbers
        except InputError as error:
            log.warning("%s The column was kept as text.", error)
    if len(given) and given.str.casefold().isin(["true", "false"]).all() and (text != "").all():
        return text.str.casefold() == "true"
    return text.mask(text == "")


def apart_from(attributes: pd.DataFrame, taken: Collection[str]) -> pd.DataFrame:
    """Put `own_` before each name that is taken. A GIS cannot tell names apart by their case."""
    used, names = {name.casefold() for name in taken}, []
    for name in map(str, attributes.columns):
        while name.casefold() in used:
            name = f"own_{name}"
        used.add(name.casefold())
        names.append(name)
    return attributes.set_axis(names, axis=1)


def plain_columns(table: pd.DataFrame) -> pd.DataFrame:
    """Return the columns that any format can hold. Those of lists, records or shapes are left out."""
    found = {}
    for name, values in table.dropna(axis=1, how="all").infer_objects().items():
        if values.dtype.kind in "biuf" or isinstance(values.dtype, pd.StringDtype):
            found[name] = values
        elif (present := values.dropna().astype(object)).map(pd.api.types.is_scalar).all():
            kind = pd.api.types.infer_dtype(present)
            if kind in ("integer", "floating", "mixed-integer-float"):
                found[name] = values.astype(float)
            else:
                found[name] = (present if kind == "boolean" else present.map(str)).reindex(values.index)
    return pd.DataFrame(found, table.index)
