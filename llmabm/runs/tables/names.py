"""Which tables can be kept, and where they lie."""

from collections.abc import Iterable

from ...errors import InputError, suggest

#: The subfolder of a run or a sweep.
KEPT = "kept-tables"
#: What a user can ask to keep. "areas" has the totals for each area, role and place.
TABLES = ("areas", "agents", "state", "trips", "occupancy")
OF_TOWNS = ("areas", "trips", "occupancy")
#: What the subfolder of one run can hold.
FILES = (
    "town",
    *(f"{name}.parquet" for name in (*TABLES[1:], "totals", "counts", "place_state", "added_places")),
)
#: By default, a larger run keeps only "areas".
MOST_AGENT_DAYS = 750_000

#: In the totals and the state: a resident's waking hours in the town, and those of them at home.
HOURS, HOURS_AT_HOME = "waking_hours", "waking_hours_at_home"
#: In the totals, these go before a variable's name, for its sum and for how many residents have it.
SUM, COUNT = "sum of ", "count of "

type Keep = str | Iterable[str] | None


def read_keep(given: Keep) -> list[str] | None:
    """Return the tables that "all", "none" or some names mean. None leaves the choice to the run."""
    if given is None:
        return None
    listed = [given] if isinstance(given, str) else given
    names = {name.strip().lower() for each in listed for name in str(each).split(",")} - {"", "none"}
    for name in sorted(names - {*TABLES, "all"}):
        raise InputError(f"There is no table {name!r} to keep. {suggest(name, [*TABLES, 'all', 'none'])}")
    names |= {"agents"} if "state" in names else set()  # which says whose state it is
    return [name for name in TABLES if name in names or "all" in names]


def usual_for_a_run(agents: int, days: int) -> list[str]:
    """Return what a run keeps unless it is told."""
    return list(TABLES) if agents * days <= MOST_AGENT_DAYS else ["areas"]
