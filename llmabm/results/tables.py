"""One run's tables. Each is read when it is first asked for, and given the ids and shapes of its town."""

from collections.abc import Callable, Iterable
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import shapely
from geopandas import GeoDataFrame

from ..errors import InputError, suggest
from ..io.attributes import apart_from
from ..runs.tables.names import COUNT, HOURS, HOURS_AT_HOME, SUM
from ..world.town import AREA_ID, Town, own_columns
from .files import inside, read_parquet

type Days = int | Iterable[int] | None

SHARE_AT_HOME = "share_at_home"
#: For each table that a run keeps: its file, and what to keep in order to have it.
_KEPT = {
    "agents": ("agents", "agents"),
    "state": ("state", "state"),
    "place_state": ("place_state", "state"),
    "trips": ("trips", "trips"),
    "occupancy": ("occupancy", "occupancy"),
    "areas": ("totals", "areas"),
    "areas_by_day": ("totals", "areas"),
    "places": ("counts", "areas"),
}
_OF_ANY_MODEL = ("agents", "state")


class Source(NamedTuple):
    """Where a run's parts are.

    Attributes:
        folder: The run's, or its sweep's.
        kept: The folder of its kept tables.
        logs: Its events and answers, by name, if it has them.
        remedy: Says how to get a table that it lacks, given what to keep.
    """

    folder: Path
    kept: Path
    logs: dict[str, Path]
    daily: Callable[[], pd.DataFrame]
    town: Callable[[], Town | None]
    remedy: Callable[[str], str]


class RunTables:
    """The tables of one run. In a town, places and areas are given by their ids, and shapes are in its CRS.

    Attributes:
        folder: The run's folder, or its sweep's.
        record: The content of run.json.
    """

    def __init__(self, record: dict[str, Any], source: Source) -> None:
        self.record, self.folder, self._source = record, source.folder, source

    @property
    def tables(self) -> list[str]:
        """The names of the tables that this run has."""
        kept = [name for name, (file, _) in _KEPT.items() if self._file(file).is_file()]
        return ["daily", *(name for name, path in self._source.logs.items() if path.is_file()), *kept]

    def read(self, table: str, days: Days = None) -> Any:
        """Return a table by its name. With `days`, such as `range(7, 14)`, only those count."""
        names = ["daily", "events", "answers", *_KEPT]
        if table not in names:
            raise InputError(f"There is no table {table!r}. {suggest(table, names)}")
        self._require(table)
        return getattr(self, f"_{table}")(self._days(days))

    @cached_property
    def town(self) -> Town | None:
        """The town, with its areas and any places that features added, or None if the model has none."""
        if (town := self._source.town()) is None or not (path := self._file("added_places")).is_file():
            return town
        added = read_parquet(path)
        return town.with_places(GeoDataFrame(added, geometry=shapely.points(added[["x", "y"]]), crs=town.crs))

    @cached_property
    def daily(self) -> pd.DataFrame:
        """A row for each day, as in daily.csv."""
        return self._source.daily()

    @cached_property
    def events(self) -> pd.DataFrame:
        """A row for each action or choice."""
        return self.read("events")

    @cached_property
    def answers(self) -> pd.DataFrame:
        """A row for each distinct question that the language model was asked."""
        return self.read("answers")

    @cached_property
    def agents(self) -> Any:
        """A row for each agent as it ended. In a town it has its home's point, and its area's columns."""
        return self.read("agents")

    @cached_property
    def state(self) -> pd.DataFrame:
        """A row for each agent and day: its variables at the day's end, and its hours at home and visits."""
        return self.read("state")

    @cached_property
    def place_state(self) -> pd.DataFrame:
        """A row for each place and day, if features give places any variables."""
        return self.read("place_state")

    @cached_property
    def trips(self) -> GeoDataFrame:
        """A row for each journey, those home included, with a straight line from its origin."""
        return self.read("trips")

    @cached_property
    def occupancy(self) -> pd.DataFrame:
        """How many `people` are at each place in each hour. An empty place has no row."""
        return self.read("occupancy")

    @cached_property
    def areas(self) -> GeoDataFrame:
        """A row for each area, with its totals over the run. One without an id has what lies in none."""
        return self.read("areas")

    @cached_property
    def areas_by_day(self) -> pd.DataFrame:
        """The same measures for each area and day."""
        return self.read("areas_by_day")

    @cached_property
    def places(self) -> GeoDataFrame:
        """A row for each place, as a point, with the visits to it and the counts at it over the run."""
        return self.read("places")

    @property
    def _map(self) -> Town:
        assert self.town is not None
        return self.town

    def _require(self, table: str) -> None:
        if table in self.tables:
            return
        if "town" not in self.record and table in _KEPT and table not in _OF_ANY_MODEL:
            raise InputError(f"There is no table of {table}, because this model has no town.")
        keep = _KEPT.get(table, ("", ""))[1]
        if table == "place_state" and "state" in self.tables:
            raise InputError("There is no table of place_state, because no feature gives places a variable.")
        raise InputError(
            f"{self.folder} has no table of {table}. It has: {', '.join(self.tables)}. "
            f"{self._source.remedy(keep)}"
        )

    def _file(self, name: str) -> Path:
        return inside(self.folder, *self._source.kept.relative_to(self.folder).parts, f"{name}.parquet")

    def _days(self, days: Days) -> list[int] | None:
        if days is None:
            return None
        last, listed = len(self.daily) - 1, []
        for day in days if isinstance(days, Iterable) else [days]:
            if not isinstance(day, int | np.integer) or not 0 <= day <= last:
                raise InputError(f"This run has the days 0 to {last}, and {day!r} is not one of them.")
            listed.append(int(day))
        if not listed:
            raise InputError("No day was given. Leave out `days` for them all.")
        return sorted(set(listed))

    def _daily(self, days: list[int] | None) -> pd.DataFrame:
        return self.daily if days is None else self.daily.iloc[days]

    def _answers(self, days: list[int] | None) -> pd.DataFrame:
        return read_parquet(self._source.logs["answers"])

    def _events(self, days: list[int] | None) -> pd.DataFrame:
        events = read_parquet(self._source.logs["events"])
        if days is None:
            return events
        if "town" in self.record:
            return events[(events["time"] // 24).isin(days)]
        per_day = -(-self.record.get("steps", 1) // max(1, len(self.daily)))
        return events[((np.ceil(events["time"]).clip(1) - 1) // per_day).isin(days)]

    def _agents(self, days: list[int] | None) -> Any:
        agents = read_parquet(self._file("agents"))
        if self.town is None:
            return agents
        homes, areas = agents["home"].to_numpy(), self._map.areas.drop(columns="geometry")
        agents = agents.assign(home=self._ids(homes), base=self._ids(agents["base"]))
        areas = areas.reindex(np.append(self._map.area_rows, -1)[homes]).set_axis(agents.index)
        return self._located(agents.join(apart_from(areas, agents.columns)), self._points[homes])

    def _state(self, days: list[int] | None) -> pd.DataFrame:
        return _counts_filled(read_parquet(self._file("state"), days))

    def _place_state(self, days: list[int] | None) -> pd.DataFrame:
        table = read_parquet(self._file("place_state"), days)
        return table.assign(place=self._ids(table["place"]))

    def _occupancy(self, days: list[int] | None) -> pd.DataFrame:
        table = read_parquet(self._file("occupancy"), days)
        return table.assign(place=self._ids(table["place"]), **{AREA_ID: self._area_ids(table["place"])})

    def _trips(self, days: list[int] | None) -> GeoDataFrame:
        trips = read_parquet(self._file("trips"), days and sorted({*days, *(day + 1 for day in days)}))
        following = trips.groupby("agent")[["time", "day"]].shift(-1)
        if days:  # a trip on a day that was not read may have come between
            following = following.where(following["day"] <= trips["day"] + 1)
        trips.insert(2, "hour", trips["time"] % 24)
        trips.insert(4, "until", following["time"].astype("Int32"))
        trips = trips[trips["day"].isin(days)].reset_index(drop=True) if days else trips
        origins, places = (trips[name].to_numpy(np.int64) for name in ("origin", "destination"))
        xy = self._map.places[["x", "y"]].to_numpy()
        which, pairs = pd.factorize(origins * len(xy) + places)
        lines = shapely.linestrings(np.stack([xy[pairs // len(xy)], xy[pairs % len(xy)]], axis=1))
        trips = trips.assign(origin=self._ids(origins), destination=self._ids(places))
        trips = trips.assign(origin_area=self._area_ids(origins), destination_area=self._area_ids(places))
        return self._located(trips, lines[which])

    def _places(self, days: list[int] | None) -> GeoDataFrame:
        counts, places = read_parquet(self._file("counts"), days), self._map.places
        totals = counts.groupby(["place", "name"])["amount"].sum().unstack(fill_value=0)
        rows = [*places.index, *[-1] * (-1 in totals.index)]
        totals = _whole(totals.reindex(rows, columns=self._in_daily_order(totals.columns), fill_value=0))
        names = [
            n for n in ("id", "kind", "label", "name", "dwellings", "out_of_town", AREA_ID) if n in places
        ]
        about = pd.DataFrame(places[names]).join(own_columns(self._map)["places"]).reindex(rows)
        return self._located(apart_from(about, totals.columns).join(totals), self._points[rows])

    def _areas_by_day(self, days: list[int] | None) -> pd.DataFrame:
        table = self._measures(self._sums(days).groupby(["day", "area"]).sum(numeric_only=True)).reset_index()
        table.insert(1, AREA_ID, self._map.areas[AREA_ID].reindex(table.pop("area")).to_numpy())
        return table

    def _areas(self, days: list[int] | None) -> GeoDataFrame:
        sums = self._sums(days)
        totals = self._measures(sums.drop(columns="day").groupby("area").sum(numeric_only=True))
        totals["residents"] = _whole(totals[["residents"]] / sums["day"].nunique())
        areas = self._map.areas.reindex(totals.index)
        about = apart_from(pd.DataFrame(areas.drop(columns="geometry")), ["dwellings", *totals.columns])
        table = about.assign(dwellings=self._dwellings.reindex(totals.index, fill_value=0)).join(totals)
        order = np.argsort(table.index < 0, kind="stable")
        return self._located(table.iloc[order], areas.geometry.to_numpy()[order])

    def _sums(self, days: list[int] | None) -> pd.DataFrame:
        """Return what can be added up, by day, area and role. Every area has a row on every day."""
        totals, counts = (read_parquet(self._file(name), days) for name in ("totals", "counts"))
        counts = counts[~counts["name"].isin(totals.columns)]  # visits belong to the visitor's area
        counts = counts.assign(area=np.append(self._map.area_rows, -1)[counts["place"]])
        at_places = counts.groupby(["day", "area", "name"])["amount"].sum().unstack().reset_index()
        everywhere = pd.MultiIndex.from_product([days or range(len(self.daily)), self._map.areas.index])
        parts = [totals, at_places, everywhere.to_frame(index=False, name=["day", "area"])]
        sums = pd.concat([part for part in parts if len(part)] or parts[:1], ignore_index=True)
        sums = sums.reindex(columns=list(dict.fromkeys([*totals, *sums, *self._counted])))
        numbers = sums.drop(columns="role").fillna(0)
        return _whole(numbers).assign(role=sums["role"])

    @cached_property
    def _counted(self) -> list[str]:
        """The daily columns that are counts, even if this run never added to them."""
        never = [name for name, x in self.daily.items() if x.dtype.kind == "i" and not x.any()]
        counted = {*self.record.get("counted", ()), *never} - {"day", "lockdown"}
        counted |= {name for name in self.daily if name.startswith("visits_")}
        return [name for name in self.daily if name in counted]

    def _in_daily_order(self, names: Iterable[str]) -> list[str]:
        return list(dict.fromkeys([*self._counted, *names]))

    def _measures(self, sums: pd.DataFrame) -> pd.DataFrame:
        """Turn sums into residents, the share at home, counts, and the means of variables."""
        variables = [name.removeprefix(SUM) for name in sums if name.startswith(SUM)]
        parts = {
            "residents",
            HOURS,
            HOURS_AT_HOME,
            *(prefix + n for n in variables for prefix in (SUM, COUNT)),
        }
        table = sums[["residents"]].assign(**{SHARE_AT_HOME: sums[HOURS_AT_HOME] / sums[HOURS]})
        table = table.join(sums[self._in_daily_order(name for name in sums if name not in parts)])
        means = pd.DataFrame({name: sums[SUM + name] / sums[COUNT + name] for name in variables}, sums.index)
        return table.join(means.add_prefix("mean_"))

    @cached_property
    def _dwellings(self) -> pd.Series:
        return self._map.places["dwellings"].groupby(self._map.area_rows).sum()

    @cached_property
    def _points(self) -> Any:
        """The point of each place, and then None, which -1 finds."""
        return np.append(shapely.points(self._map.places[["x", "y"]].to_numpy()), np.array([None]))

    def _ids(self, rows: Any) -> Any:
        return self._map.places["id"].array.take(np.asarray(rows), allow_fill=True)

    def _area_ids(self, rows: Any) -> Any:
        return self._map.areas[AREA_ID].array.take(self._map.area_rows[np.asarray(rows)], allow_fill=True)

    def _located(self, table: pd.DataFrame, shapes: Any) -> GeoDataFrame:
        return GeoDataFrame(table.reset_index(drop=True), geometry=shapes, crs=self._map.crs)


def _counts_filled(table: pd.DataFrame) -> pd.DataFrame:
    """A count that a feature added later is 0 on the days before."""
    late = [name for name in table if name.startswith("visits_") and table[name].hasnans]
    return table.fillna(dict.fromkeys(late, 0)).astype(dict.fromkeys(late, "int16"))


def _whole(table: pd.DataFrame) -> pd.DataFrame:
    whole = [name for name, values in table.items() if (values % 1 == 0).all()]
    return table.astype(dict.fromkeys(whole, "int64")).rename_axis(columns=None)
