"""Who the agents are and what state they are in, read from the columns. It makes no object of a row."""

from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from ...engine.columns import Index
from ...io.attributes import apart_from, plain_columns
from ...modelling.host import Host
from ...modelling.views import scope_at

#: The columns of every town agent, which say who it is and not what state it is in.
_WHO = ("age", "role", "home", "base", "household", "friends")
_TAKEN = ("agent", "class", "removed", "resident", "occupation", "area_id", "geometry", "day", *_WHO)


class Register:
    """Notes each agent's class and attributes as it comes, since a removed agent leaves only its row."""

    def __init__(self, host: Host) -> None:
        self._host, self._seen = host, len(host.views.crowd or ())
        self._kinds: dict[int, type] = {}
        self._attributes: dict[int, dict[str, Any]] = {}
        self.note_newcomers()

    def note_newcomers(self) -> None:
        """Call this after each step."""
        for row in range(self._seen, size := self._host.state.agents.size):
            if (agent := self._host.views.agents.get(row)) is not None:
                self._kinds[row] = type(agent)
                if own := getattr(getattr(agent, "person", None), "attributes", None):
                    self._attributes[row] = own
        self._seen = size

    def table(self) -> pd.DataFrame:
        """Return a row for each agent that there has been, as it is now."""
        state, crowd = self._host.state, self._host.views.crowd
        agents, classes = state.agents, np.full(state.agents.size, crowd.kind.__name__ if crowd else None)
        classes = classes.astype(object)
        classes[len(crowd or ()) :] = None
        classes[list(self._kinds)] = [kind.__name__ for kind in self._kinds.values()]
        table = pd.DataFrame({"agent": agents["id"], "class": classes, "removed": ~agents["alive"]})
        if not self._host.has_town:
            return table
        households = pd.Series(np.append(state.tables["household"]["number"], -1)[agents["household"]])
        households = households.infer_objects()
        households = households if households.dtype.kind == "i" else households.map(str)
        table = table.assign(resident=agents["resident"], household=households)
        blanks = {"home": -1, "base": -1, "age": np.nan, "role": None}
        table = table.assign(
            **{name: agents[name] if name in agents.arrays else x for name, x in blanks.items()}
        )
        table["occupation"] = agents["person.occupation"]
        for name in ("role", "occupation"):
            table[name] = as_text(table[name].to_numpy(object)).to_pandas()
        own = pd.DataFrame.from_dict(self._attributes, orient="index")
        if crowd and crowd.people.attributes:
            own = pd.concat([pd.DataFrame(crowd.people.attributes), *([own] if len(own) else [])])
        return table.join(apart_from(plain_columns(own), _TAKEN))

    def variables(self, rows: Index) -> dict[str, Any]:
        """Return each variable of an agent, its household or its area, and each `Column` of numbers."""
        rulebook = self._host.state.rulebook
        shared = ("place", "town") if self._host.has_town else ()
        found = {
            n: self._variable(n, x.of, rows) for n, x in rulebook.variables.items() if x.of not in shared
        }
        columns = {name: self._column(name, rows) for name in self._columns() if self._is_numeric(name)}
        return columns | found

    def texts(self, rows: Index) -> dict[str, pa.Array]:
        """Return each `Column` of text, such as a stage of an illness."""
        agents = self._host.state.agents
        return {name: as_text(agents[name][rows]) for name in self._columns() if not self._is_numeric(name)}

    def _columns(self) -> list[str]:
        names = dict.fromkeys(name for columns in self._host.views.kinds.values() for name in columns)
        skipped = _WHO if self._host.has_town else ()
        return [name for name in names if name not in skipped and name in self._host.state.agents.arrays]

    def _is_numeric(self, name: str) -> bool:
        return self._host.state.agents[name].dtype.kind != "O"

    def _column(self, name: str, rows: Index) -> Any:
        views = self._host.views
        values = self._host.state.agents[name].astype(float)
        lacking = [row for row, kind in self._kinds.items() if name not in views.kinds[kind]]
        values[[*lacking, *views.unstored.get(name, ())]] = np.nan
        if views.crowd and name not in views.kinds[views.crowd.kind]:
            values[: len(views.crowd)] = np.nan
        return values[rows]

    def _variable(self, name: str, scope: str, rows: Index) -> Any:
        host, state, views = self._host, self._host.state, self._host.views
        if scope == "area":
            areas = state.relations.owners("area", "agent", rows)
            return np.where(state.agents["home"][rows] < 0, np.nan, state.tables[scope].variable(name)[areas])
        path = host.model.scopes[scope]
        if host.scopes.get(scope) == path:
            column = np.append(state.tables[scope].variable(name), np.nan)
            values = column[:-1] if scope == "agent" else column[state.agents[scope]]
            kinds = views.overriding(["state"])
            apart = {*views.unstored.get("state", ()), *(r for r, k in self._kinds.items() if k in kinds)}
            apart = apart if scope == "agent" else set()
        else:  # the model keeps this scope in dicts of its own
            values, apart = np.full(state.agents.size, np.nan), set(views.agents)
        for row in apart & views.agents.keys():
            try:
                values[row] = scope_at(path)(views.agents[row]).get(name, np.nan)
            except (AttributeError, TypeError, ValueError):  # an agent of a kind that lacks the scope
                values[row] = np.nan
        return values[rows]


def as_text(values: Any) -> pa.Array:
    """Return a column of objects as text."""
    try:
        return pa.array(values, pa.string(), from_pandas=True)
    except pa.ArrowException:
        return pa.array([None if value is None else str(value) for value in values], pa.string())
