"""A measure as a rate in each area or group of people, with intervals over seeds."""

import logging
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from ..errors import InputError, suggest
from ..report.labels import is_share, noun_of, words
from ..runs.measures import half_interval
from ..runs.parameters.values import as_typed
from ..runs.tables.names import COUNT, HOURS, HOURS_AT_HOME, SUM
from ..world.town import AREA_ID
from .groups import NO_GROUP, grouped
from .tables import Days, RunTables

log = logging.getLogger("llmabm")


class Arm(NamedTuple):
    """Runs that differ only in their seed, and the values of what was varied, as tables show them."""

    point: dict[str, Any]
    runs: Sequence[RunTables]

    @property
    def name(self) -> str:
        """What to call it in a legend."""
        return ", ".join(f"{words(name)}: {as_typed(value)}" for name, value in self.point.items())


class Rate:
    """One way of turning runs into rates. The groups are settled by one run, so that all share them.

    Args:
        first: Any of the runs.
        measure: A count in the daily table, "share_at_home", or a variable of the agents.
        by: "area", "role", a column of the areas or of the agents, or None for the whole town.
        per: A count is given for so many of `of`, a day.
        of: "residents", "dwellings" or a column of the areas. By default it is residents for visits, which
            are counted where the visitor lives, and dwellings for what is counted at a place.
        days: Which days count. By default all do.
    """

    def __init__(
        self, first: RunTables, measure: str, by: str | None, per: float, of: str | None, days: Days
    ) -> None:
        first._require("areas")
        self.by, self._days, areas = AREA_ID if by == "area" else by, first._days(days), first._map.areas
        self._area_ids, self._parts = areas[AREA_ID].tolist(), _parts_of(first, measure)
        self.measure, self.is_count = measure, self._parts[1] is None
        is_personal = not self.is_count or measure.startswith("visits_")
        if not 0 < per < np.inf:
            raise InputError(f"per must be above 0, such as 1000, not {per!r}.")
        if self.by == AREA_ID and not len(areas):
            raise InputError(
                "This town has no areas. Import it with --areas FILE, or run it with --set boundaries=FILE."
            )
        self.is_by_area = self.by is None or self.by in areas.columns.drop("geometry")
        self.of = of or ("residents" if is_personal else "dwellings")
        self.per = per if self.is_count else 1
        bases = ["residents", "dwellings", *areas.select_dtypes("number")]
        if self.of not in bases:
            raise InputError(f"A rate cannot be of {self.of!r}. {suggest(self.of, bases)}")
        if of is not None and not self.is_count:
            raise InputError(f"{measure} is a mean over residents already, so leave out `of`.")
        if not is_personal and self.by is not None:
            _check_placed(first, measure)
        if self.is_by_area:
            self.area_groups = self._area_groups(first)
        else:
            self._example = self._personal(first)
            if not is_personal or self.of != "residents":
                what = f"{measure} is counted at places" if not is_personal else f"{self.of} belong to areas"
                raise InputError(f"{what}, so it cannot be split by {by}. Use a column of the areas.")

    @property
    def unit(self) -> str:
        """What its values are, in words."""
        if not self.is_count:
            return "share of waking time" if is_share(self.measure) else f"mean {words(self.measure)}"
        base = words(self.of).removesuffix("s") if self.per == 1 else f"{self.per:,g} {words(self.of)}"
        return f"{noun_of(self.measure)} per {base} a day"

    def of_run(self, run: RunTables) -> pd.DataFrame:
        """Return each group's `rate`, and its `size`: the residents or dwellings that it rests on."""
        if self.is_by_area and run._map.areas[AREA_ID].tolist() != self._area_ids and self.by is not None:
            raise InputError("These runs have different areas. Choose those of one town with `where`.")
        days = [day for day in self._days or range(len(run.daily)) if day < len(run.daily)]
        if not days:
            raise InputError(f"The run with seed {run.record['seed']} ended before the days that were given.")
        sums, group = self._rows(run, days)
        amount, base = self._parts
        totals = sums.reindex(columns=[amount, base or "residents"], fill_value=0).set_axis(
            ["amount", "base"], axis=1
        )
        totals = totals.assign(size=sums["residents"] / len(days)).groupby(group, observed=False).sum()
        if self.is_count and self.of != "residents":
            own = run._dwellings if self.of == "dwellings" else run._map.areas[self.of]
            totals["size"] = own.groupby(self._of_areas(own.index), observed=False).sum()
            totals["base"] = totals["size"] * len(days)
        totals["rate"] = self.per * totals["amount"] / totals["base"].where(totals["base"] > 0)
        is_empty = (totals.index == NO_GROUP) & (totals["amount"] == 0) & (totals["size"] == 0)
        return totals.loc[~is_empty, ["rate", "size"]]

    def of_runs(self, runs: Sequence[RunTables]) -> tuple[pd.DataFrame, pd.Series]:
        """Return the rates, with a row for each seed and a column for each group, and the groups' sizes."""
        found = pd.concat({run.record["seed"]: self.of_run(run) for run in runs}, names=["seed", "group"])
        rates = found["rate"].unstack("group")
        return rates, found["size"].unstack("group").fillna(0).mean()

    def table(self, arms: Sequence[Arm]) -> pd.DataFrame:
        """Return a row for each arm and group, with the mean over seeds and Student's 95% interval."""
        parts = []
        for arm in arms:
            rates, size = self.of_runs(arm.runs)
            part = summarised(rates, "mean").assign(**{self.of: size}, unit=self.unit)
            if self.is_count and not (rates < 0).any(axis=None):
                part["ci_low"] = part["ci_low"].clip(0)
            part = part.set_axis(part.index.astype(str)).rename_axis(self.by or "group").reset_index()
            parts.append(pd.concat([pd.DataFrame(arm.point, part.index, dtype=object), part], axis=1))
        return pd.concat(parts, ignore_index=True)

    def _area_groups(self, run: RunTables) -> pd.Categorical:
        areas = run._map.areas
        if self.by is None:
            return pd.Categorical(["all"] * len(areas), ["all"])
        if self.by == AREA_ID:
            return pd.Categorical(areas[AREA_ID], [*areas[AREA_ID], NO_GROUP])
        has_homes = run._dwellings.reindex(areas.index, fill_value=0) > 0
        return grouped(areas[self.by], areas.loc[has_homes, self.by])

    def _of_areas(self, rows: Any) -> pd.Categorical:
        groups = self.area_groups
        if self.by is None:
            return pd.Categorical(["all"] * len(rows), ["all"])
        return groups.take(np.asarray(rows), allow_fill=True, fill_value=NO_GROUP)

    def _personal(self, run: RunTables) -> pd.Series:
        """Return the column to group by, for the residents."""
        if self.by == "role":
            return run._sums([0])["role"]
        known = ["area", "role", *run._map.areas.columns.drop("geometry")]
        if "state" not in run.tables:
            raise InputError(
                f"{self.by!r} is not a column of the areas. {suggest(str(self.by), known)} To split by a "
                f"column of the agents, the run must keep their state. {run._source.remedy('areas,state')}"
            )
        if self.by not in run.agents.columns.drop("geometry"):
            raise InputError(
                f"There is no column {self.by!r}. {suggest(str(self.by), {*known, *run.agents})}"
            )
        return run.agents.loc[run.agents["resident"], self.by]

    def _rows(self, run: RunTables, days: list[int]) -> tuple[pd.DataFrame, pd.Categorical]:
        if self.is_by_area:
            return (sums := run._sums(days)), self._of_areas(sums["area"])
        if self.by == "role":
            sums = run._sums(days)
            return sums, grouped(sums["role"], sums["role"].where(sums["residents"] > 0))
        state, agents = run.read("state", days), run.read("agents").set_index("agent")
        about = agents[["resident", self.by]].reindex(state["agent"])
        state["residents"] = about["resident"].to_numpy() & (state[HOURS] > 0)
        if (name := self._parts[0].removeprefix(SUM)) != self._parts[0]:
            values = state[name].where(state["residents"])
            state = state.assign(**{SUM + name: values, COUNT + name: values.notna()})
        return state.select_dtypes(["number", "bool"]).astype(float), grouped(about[self.by], self._example)


def summarised(by_seed: pd.DataFrame, name: str) -> pd.DataFrame:
    """Return a row for each column: how many `runs` have it, their mean under `name`, and its interval."""
    runs, mean = by_seed.count(), by_seed.mean()
    half = half_interval(runs, by_seed.std())
    return pd.DataFrame({"runs": runs, name: mean, "ci_low": mean - half, "ci_high": mean + half})


def measures_of(run: RunTables) -> list[str]:
    """Name what can be had as a rate."""
    run._require("areas")
    sums = run._sums(None)
    return [name.removeprefix("mean_") for name in run._measures(sums.drop(columns=["day", "area", "role"]))][
        1:
    ]


def _check_placed(run: RunTables, measure: str) -> None:
    """A count with no place would make every area's rate look like 0."""
    places = run.read("places")
    counts = places[measure] if measure in places else pd.Series(0, places.index)
    if unplaced := counts[places["id"].isna()].sum():
        remedy = "In the model, count it with `count_at`."
        if not counts[places["id"].notna()].any():
            raise InputError(f"{measure} was counted without a place, so it has no rate by area. {remedy}")
        log.warning("%g of %s had no place, and count in no area's rate. %s", unplaced, measure, remedy)


def _parts_of(run: RunTables, measure: str) -> tuple[str, str | None]:
    """Return the column to add up, and the one to divide it by, unless it is a count."""
    if is_share(measure):
        return HOURS_AT_HOME, HOURS
    known = measures_of(run)
    if measure not in known and measure.removeprefix("mean_") not in known:
        raise InputError(f"There is no measure {measure!r} by area. {suggest(measure, known)}")
    if measure not in run._counted and SUM + (name := measure.removeprefix("mean_")) in run._sums(None):
        return SUM + name, COUNT + name
    return measure, None
