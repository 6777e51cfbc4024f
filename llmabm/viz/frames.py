"""A model between two steps, copied so that pages can read it while the next step runs."""

from collections import defaultdict
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pyarrow as pa

from ..engine.choices import Decision
from ..engine.habits.snapshot import HabitsSnapshot
from ..modelling.host import host_of
from ..modelling.model import Model
from ..world.shocks import Shock
from .groups import Groups, Palette
from .history import History, Past
from .layers import Layer
from .roll import Roll
from .scene import Scene


@dataclass(frozen=True, eq=False)
class Frame:
    """All that the panels show of one moment. It holds no agent and no model.

    Attributes:
        step: How many steps have been taken.
        agents: A row each: `id`, `type`, `persona` (if it was asked for) and `decided` (a step), then either
            `place`, `home`, `base` and `refuge`, or `x` and `y`.
        groups: For each way of grouping them, the position of each agent's group in `colours`.
        colours: For each of those ways, the colour of each group.
        variables: The agents' own values, in the same order.
        palettes: The colours of text variables. The frames of a run share them, so that they do not change.
        decisions: By id, each agent's from the last step in which it made any.
        places: The variables of places, by row.
        rows: The daily results so far.
        measures: Those of the daily results that features declare.
        new_kinds: The kinds of agent that features declare.
        added: The actions of each extension that has been in force.
        refused: Why the run could not load an approved extension, by its hash.
        hourly: The share of a town's agents at home, by hour.
        habits: The day of each agent that follows habits.
    """

    step: int
    steps_per_day: int
    scene: Scene | None
    agents: pa.Table
    groups: pa.Table
    colours: Mapping[str, Mapping[str, str]]
    variables: pa.Table
    palettes: Mapping[str, Palette]
    decisions: Mapping[int, tuple[Decision, ...]]
    places: pa.Table
    past: Past
    layers: list[dict[str, Any]]
    rows: tuple[Mapping[str, Any], ...]
    stats: Mapping[str, float]
    llm: str
    handlers: tuple[str, ...]
    extensions: list[dict[str, Any]]
    measures: tuple[str, ...]
    new_kinds: tuple[str, ...]
    added: Mapping[str, Sequence[str]]
    refused: Mapping[str | None, str] = field(default_factory=dict)
    calendar: Any = None
    hourly: tuple[float, ...] = ()
    closed: frozenset[int] = frozenset()
    closed_streets: frozenset[int] = frozenset()
    shocks: tuple[Shock, ...] = ()
    habits: HabitsSnapshot | None = None

    @property
    def day(self) -> int:
        """The day of the last step taken."""
        return max(0, self.step - 1) // self.steps_per_day

    def row_of(self, agent: int) -> int | None:
        """Return where the agent with an id is in the tables, if it is there."""
        rows = np.flatnonzero(self.agents["id"].to_numpy() == agent)
        return int(rows[0]) if len(rows) else None

    def group_of(self, row: int) -> tuple[str, str]:
        """Return the name and the colour of an agent's group, in the first way of grouping."""
        return list(next(iter(self.colours.values())).items())[self.groups[0][row].as_py()]  # type: ignore[no-any-return]

    def when(self, step: int, *, in_full: bool = False) -> str:
        """Put into words the time at which a step begins. The first is step 1."""
        if self.calendar is None:
            return f"Step {step}"
        day, hour = divmod(max(0, step - 1), self.steps_per_day)
        date = self.calendar.date(day)
        return f"{date:%A} {date.day} {date:%B %Y}, {hour:02}:00" if in_full else f"{date:%a} {hour:02}:00"


class Camera:
    """Takes the frames of one model, and keeps the little history that they share."""

    def __init__(
        self,
        model: Model,
        layers: Sequence[Layer] = (),
        colour_by: str | Callable[[Any], object] | None = None,
        scene: Scene | None = None,
    ) -> None:
        self.scene = _scene_of(model, scene)
        self._layers, self._history = layers, History(model)
        self._groups: dict[str, Groups] = {}
        for groups in (Groups(model, colour_by), Groups(model, None)):
            self._groups.setdefault(groups.label, groups)
        self._llm = model.llm.identity()["name"] if model.llm else "rules"
        self._palettes: dict[str, Palette] = defaultdict(Palette)
        self._added: dict[str, list[str]] = {}

    def shoot(self, model: Model, rows: Sequence[Mapping[str, Any]], selected: Collection[int] = ()) -> Frame:
        """Return the model as it is now, with the personas of the `selected` ids. Call this between steps."""
        self.scene = scene = _scene_of(model, self.scene)
        host, past = host_of(model), self._history.read(model)
        with host.randomness_kept():
            host.objects(host.rows_of(selected))
            roll, done_today = Roll(model), self._history.done_today
            groups = {label: each.of(model, roll, done_today) for label, each in self._groups.items()}
            agents = roll.table(selected)
            layers = [layer.draw(model, scene) for layer in self._layers] if scene else []
        self._added |= {
            name: [a.name for a in each.action] for name, each in model.rulebook.extensions.items()
        }
        return Frame(
            step=int(model.time),
            steps_per_day=model.steps_per_day,
            scene=scene,
            agents=pa.table(agents),
            groups=pa.table(groups),
            colours={label: dict(each.palette.colours) for label, each in self._groups.items()},
            variables=roll.variables(),
            palettes=self._palettes,
            decisions=roll.decisions(),
            places=_place_variables(model),
            past=past,
            layers=layers,
            rows=tuple(rows),
            stats=model.ledger.stats,
            llm=self._llm,
            handlers=tuple(model.handlers),
            extensions=model.extensions,
            measures=tuple(name for feature in model.rulebook.in_force for name in feature.measure),
            new_kinds=tuple(host.state.kinds),
            added=dict(self._added),
            **host.snapshot(),
        )


def _scene_of(model: Model, known: Scene | None) -> Scene | None:
    if (town := host_of(model).town) is None:
        return None
    return known if known and known.shows(town) else Scene(town)


def _place_variables(model: Model) -> pa.Table:
    places = host_of(model).state.tables.get("place")
    names = [name for name, variable in model.rulebook.variables.items() if variable.of == "place"]
    columns = {name: places.variable(name) for name in names} if places else {}
    return pa.table({name: pa.array(x.astype(np.float32), from_pandas=True) for name, x in columns.items()})
