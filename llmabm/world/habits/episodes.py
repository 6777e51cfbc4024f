"""Read a plain table of diaries, with a row for each episode. docs/reference/habits.md lists its columns."""

import logging
from collections.abc import Mapping
from datetime import timedelta

import numpy as np
import pandas as pd

from ...errors import InputError, suggest
from ...io.ids import read_ids
from ...io.tables import Table, has_columns
from .atus import of_year
from .diaries import AT_HOME, PLACES, WORKING_AT_HOME, Diaries, assemble
from .names import CHILD_UNDER, DAY_START, MINUTES, OLD_FROM
from .times import clock_times
from .words import DAY_NAMES, DAY_WORDS, GROUP_WORDS, OCCUPATION_WORDS, PLACE_WORDS, WORKING_WORDS, key

log = logging.getLogger("llmabm")

_NAMES = {
    "id": ("id", "person", "person id", "respondent", "respondent id", "pid", "diary", "diary id"),
    "date": ("date", "diary date"),
    "day": ("day", "weekday", "day of week", "day type"),
    "start": ("start", "start time", "from", "begin"),
    "end": ("end", "end time", "to", "until", "stop", "finish"),
    "minutes": ("minutes", "duration minutes", "duration (minutes)", "duration (min)"),
    "place": ("place", "where", "location"),
    "activity": ("activity",),
    "group": ("group", "status", "employment", "employment status"),
    "age": ("age",),
    "occupation": ("occupation",),
    "weight": ("weight",),
}
_MAX_AGE = 120
_SATURDAY = 5

is_episodes_header = has_columns(_NAMES["id"], _NAMES["start"])
is_people_header = has_columns(_NAMES["id"])


def read_episodes(table: Table, about: Table | None, year: int | None) -> Diaries:
    """Read a table of episodes. `about` may hold the columns that describe each person."""
    for each in (table, about) if about else (table,):
        used = {each.find(*names) for names in _NAMES.values()}
        if unused := [
            repr(name) for name in each.cells if name not in used and each.cells[name].to_numpy().any()
        ]:
            log.warning("%s: ignored the columns %s.", each.path, ", ".join(unused[:10]))
    columns = _Columns(table, about)
    rows = _times(table).assign(id=columns.ids, place=_places(table))
    rows = rows.join(_days(columns, rows))
    rows["diary"] = rows.groupby(["id", "when"]).ngroup()
    # An episode that ends when it starts is a whole day if it is the only one.
    alone = rows.groupby("diary")["id"].transform("size") == 1
    rows.loc[alone & (rows["minutes"] == 0), "minutes"] = MINUTES
    rows = rows[rows["minutes"] > 0]
    _refuse_overlaps(table, rows)

    people = rows.groupby("diary")[["id", "year", "weekday"]].first().join(_traits(columns, rows))
    people = of_year(people[people["weight"] > 0], year, str(table.path))
    if people.empty:
        raise InputError(f"{table.path} has no diary with an episode, and a weight above 0.")
    unnamed = people["weekday"] == DAY_NAMES.index("weekend")
    people.loc[people["weekday"] == DAY_NAMES.index("weekday"), "weekday"] = 0
    people.loc[unnamed, "weekday"] = _SATURDAY + np.arange(unnamed.sum()) % 2  # they serve both days
    rows = rows.assign(diary=people.index.get_indexer(rows["diary"])).query("diary >= 0")
    if gaps := int((rows.groupby("diary")["minutes"].sum() < MINUTES).sum()):
        log.warning("%s: %d diaries leave some time out, which was taken as spent at home.", table.path, gaps)
    return assemble(people.assign(role=""), rows)


class _Columns:
    """The columns that may be in either table."""

    def __init__(self, table: Table, about: Table | None) -> None:
        self.table, self.about, self.ids = table, about, _ids(table)
        if about is not None:
            listed = _ids(about)
            if (twice := listed.duplicated()).any():
                column = about.require(*_NAMES["id"])
                raise about.error(twice.idxmax(), column, "this person is listed twice. Keep one row.")
            lines = pd.Series(listed.index, index=listed)
            in_any_case = lines.set_axis(folded := listed.str.casefold())[
                ~folded.duplicated(False).to_numpy()
            ]
            self.lines = self.ids.map(lines).fillna(self.ids.str.casefold().map(in_any_case))
            if (lost := self.lines.isna()).any():
                problem = f"{self.ids[lost.idxmax()]!r:.60} is not in {about.path}."
                raise table.error(lost.idxmax(), table.require(*_NAMES["id"]), problem)
            self.lines = self.lines.astype(int)

    def find(self, name: str) -> tuple[Table, str] | None:
        """Return the table that has a column, and its name there."""
        for table in (self.table, self.about):
            if table is not None and (column := table.find(*_NAMES[name])):
                return table, column
        return None

    def by_episode(self, table: Table, values: pd.Series) -> pd.Series:
        """Return a value for each episode, from a column of either table."""
        return values if table is self.table else self.lines.map(values)


def _ids(table: Table) -> pd.Series:
    column = table.require(*_NAMES["id"])
    if (blank := (ids := read_ids(table, column)) == "").any():
        raise table.error(blank.idxmax(), column, "the cell is blank. Give every row an id.")
    return ids


def _words(table: Table, column: str, words: Mapping[str, str], what: str, *, blanks: bool) -> pd.Series:
    values = table.text(column, keep_none="none" in words)
    meanings = {}
    for line, value in values.drop_duplicates().items():
        meanings[value] = words.get(key(value))
        if meanings[value] is None and (value or not blanks):
            problem = f"{value!r:.60} is not {what} that llmabm knows" if value else "the cell is blank"
            raise table.error(line, column, f"{problem}. {suggest(value, set(words.values()))}")
    return values.map(meanings)


def _times(table: Table) -> pd.DataFrame:
    start, end = table.require(*_NAMES["start"]), table.find(*_NAMES["end"])
    if end is None and (length := table.find(*_NAMES["minutes"])):
        times = clock_times(table, [start])
        minutes = table.numbers([length], low=0, high=MINUTES, whole=True)[length].astype(int)
    else:
        end = table.require(*_NAMES["end"])
        times = clock_times(table, [start, end])
        minutes = (times[end] - times[start]) % MINUTES
    return pd.DataFrame({"start": (times[start] - DAY_START) % MINUTES, "minutes": minutes})


def _places(table: Table) -> pd.Series:
    activity = table.find(*_NAMES["activity"])
    column = table.find(*_NAMES["place"]) or activity or table.require(*_NAMES["place"])
    places = _words(table, column, PLACE_WORDS, "a place", blanks=False).map(PLACES.index).astype(int)
    if activity is None:
        return places
    working = [value for value in table.cells[activity].unique() if key(value) in WORKING_WORDS]
    return places.mask((places == AT_HOME) & table.cells[activity].isin(working), WORKING_AT_HOME)


def _days(columns: _Columns, rows: pd.DataFrame) -> pd.DataFrame:
    """Return each episode's `weekday` (a position in DAY_NAMES), `year`, and `when`, which parts diaries."""
    if found := columns.find("date"):
        dates = columns.by_episode(found[0], found[0].dates(found[1]))
        # Hours after midnight may bear the next date, though they end the diary before.
        small_hours = (rows["start"] >= MINUTES - DAY_START).groupby([rows["id"], dates]).transform("all")
        known, before = set(zip(rows["id"], dates, strict=True)), dates.map(lambda day: day - timedelta(1))
        follows = np.array([pair in known for pair in zip(rows["id"], before, strict=True)])
        whole = rows["minutes"].groupby([rows["id"], dates]).transform("sum") % MINUTES == 0
        dates = dates.mask(small_hours & follows & ~whole, before)
        weekday = dates.map(lambda day: day.weekday())
        return pd.DataFrame({"when": dates, "weekday": weekday, "year": dates.map(lambda day: day.year)})
    table, column = columns.find("day") or (columns.table, columns.table.require(*_NAMES["date"]))
    if (numbered := table.cells[column].str.isdigit()).any():
        problem = "weeks are numbered from Sunday or from Monday. Write the day's name, or give a date."
        raise table.error(numbered.idxmax(), column, problem)
    days = _words(table, column, DAY_WORDS, "a day of the week", blanks=False).map(DAY_NAMES.index)
    weekday = columns.by_episode(table, days).astype(int)
    return pd.DataFrame({"when": weekday, "weekday": weekday, "year": np.nan})


def _refuse_overlaps(table: Table, rows: pd.DataFrame) -> None:
    """Refuse a diary whose episodes overlap, whether its day begins at 04:00 or at midnight."""
    clashes = []
    for shift in (0, DAY_START):
        day = rows.assign(start=(rows["start"] + shift) % MINUTES, line=rows.index).sort_values(
            ["diary", "start"]
        )
        last = day.shift()
        overlaps = (day["diary"] == last["diary"]) & (day["start"] < last["start"] + last["minutes"])
        clashes.append(day.assign(other=last["line"])[overlaps])
    if len(both := clashes[0][clashes[0]["diary"].isin(clashes[1]["diary"])]):
        raise table.error(
            both.index[0],
            table.require(*_NAMES["start"]),
            f"this episode begins before the one on line {both['other'].iloc[0]:.0f} has ended. Use a "
            "24-hour clock or am and pm, and give each diary its own id or date.",
        )


def _traits(columns: _Columns, rows: pd.DataFrame) -> pd.DataFrame:
    """Return each diary's group, age, occupation and weight, which need be on only one of its rows."""
    traits = pd.DataFrame(
        np.nan, index=np.unique(rows["diary"]), columns=["group", "age", "occupation", "weight"]
    )
    for name in traits.columns:
        if (found := columns.find(name)) is None:
            continue
        table, column = found
        if name == "age":
            values = table.numbers([column], low=0, high=_MAX_AGE, blanks=True)[column]
        elif name == "weight":
            values = table.numbers([column], low=0, high=1e12, blanks=True)[column]
        elif name == "group":
            values = _words(table, column, GROUP_WORDS, "a group", blanks=True)
        else:
            values = _words(table, column, OCCUPATION_WORDS, "an occupation", blanks=True)
        values = columns.by_episode(table, values)[rows.index]
        first = values.groupby(rows["diary"]).transform("first")
        if (differs := values.notna() & (values != first)).any():
            raise table.error(differs.idxmax(), column, f"this diary has another {name} on an earlier line.")
        if name == "weight" and first.isna().any():
            line = columns.by_episode(table, table.cells.index.to_series())[first.isna().idxmax()]
            raise table.error(line, column, "this diary has no weight. Give it one, or remove the column.")
        traits[name] = first.groupby(rows["diary"]).first()
    traits["group"] = _groups(columns.table, traits, rows)
    return traits.assign(
        occupation=traits["occupation"].astype(object).fillna(""), weight=traits["weight"].fillna(1)
    )


def _groups(table: Table, traits: pd.DataFrame, rows: pd.DataFrame) -> pd.Series:
    age, group = traits["age"], traits["group"].astype(object)
    group = group.mask(age < CHILD_UNDER, "child")
    if (unknown := group.isna()).any():
        line = rows.index[rows["diary"] == unknown.idxmax()][0]
        raise InputError(
            f"{table.path}, line {line}: this diary has no group, and a worker's day off cannot be told from "
            "a day of someone without a job. Give each person one in a column called 'group': full time, "
            "part time, student, unemployed, not working, retired or child."
        )
    retired = group == "retired"
    old = (age >= OLD_FROM) | (age.isna() & (retired | (group == "not_working_65plus")))
    idle = retired | group.str.startswith("not_working")
    return group.mask(idle, old.map({True: "not_working_65plus", False: "not_working_under65"}))
