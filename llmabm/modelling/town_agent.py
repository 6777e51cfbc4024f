"""The agent that lives in a town, and goes out to do declared actions."""

import math
from collections.abc import Callable, Mapping
from functools import cache
from typing import TYPE_CHECKING, Any

import numpy as np
from mesa_geo import GeoAgent

from ..engine.choices import Decision
from ..engine.doing import able
from ..engine.town import NOWHERE, TownState
from ..engine.wants import Want
from ..errors import InputError, suggest
from ..features.changes import OUTCOMES, Outcome
from ..features.format import Action
from ..llm.questions import Prompt
from ..world.destinations import Candidates
from ..world.habits import ACTIVITIES
from ..world.population import Person
from . import acting
from .agent import Agent
from .households import Household
from .views import Column, Views, mark_in_columns

if TYPE_CHECKING:
    from .town_model import TownModel


_READABLE: dict[str, Callable[[Any], Mapping[str, Any]]] = {
    "area": lambda agent: agent.model.town.area_of(agent.home),
    "home": lambda agent: agent.model.town.place(agent.home),
    "here": lambda agent: agent.model.town.place(agent.place),
    "person": lambda agent: (
        {"age": agent.age, "role": agent.role, "occupation": agent.person.occupation}
        | agent.person.attributes
    ),
}


class _HouseholdColumn(Column[Any]):
    def store(self, views: Views, row: int, value: object) -> None:
        super().store(views, row, value.row if isinstance(value, Household) else None)


class _PlaceColumn(Column[Any]):
    def __set__(self, agent: Any, value: Any) -> None:
        super().__set__(agent, agent.model.town.row_of(value) if isinstance(value, str) else value)


class _HomeArea:
    """Not a property, so that a subclass can still have an `area` of its own."""

    def __get__(self, agent: Any, owner: type) -> Any:
        return self if agent is None else agent.model.town.area_of(agent.home)


class TownAgent(Agent, GeoAgent):  # type: ignore[misc]
    """A person with a home. Places are rows of `model.town.places`, and can be given by their ids too.

    Attributes:
        area: The columns of the area that its home lies in, as in `self.area.deprivation`.
        person: Who it was at the start. `person.attributes` has any further columns of a table of people.
        base: The place where it works or studies, if any.
        household: Everyone who lives with it, itself included.
    """

    model: "TownModel"
    age: Column[Any] = Column(float)
    role: Column[Any] = Column(object)
    home: Column[int] = _PlaceColumn(int)
    base: Column[int | None] = _PlaceColumn(int)
    area = _HomeArea()
    household: Column[Household] = _HouseholdColumn(int)

    def __init_subclass__(cls, **kwargs: Any) -> None:
        super().__init_subclass__(**kwargs)
        # A default such as `activity = None` would hide the column, which every agent is given anyway.
        for name in ("age", "role", "home", "base", "household", "place", "activity", "back_at", "geometry"):
            if name in vars(cls) and not hasattr(vars(cls)[name], "__set__"):
                delattr(cls, name)

    def __init__(self, model: "TownModel", person: Person) -> None:
        self._llmabm_town: TownState = model._llmabm.state
        super().__init__(model, None, model.space.crs)
        self.person = person
        self.age, self.role, self.home, self.base = person.age, person.role, person.home, person.base
        self._llmabm_town.agents.arrays["person.occupation"][self._llmabm_row] = getattr(
            person, "occupation", None
        )
        self.household = model.households[person.household]
        self.household.members.append(self)
        self._llmabm_town.agents.arrays["resident"][self._llmabm_row] = type(model).counts_as_resident(
            model, self
        )
        model.space.enter(self, person.home)
        model.rulebook.start(self, ("household", "place", "town"))

    @property
    def place(self) -> int:
        """Where the agent is, or was when it left the town."""
        place: int = self._llmabm_town.agents.arrays["place"].item(self._llmabm_row)
        return vars(self).get("place", place) if place == NOWHERE else place

    @place.setter
    def place(self, place: int | str) -> None:
        self.model.space.move(self, place)

    @property
    def activity(self) -> Action | None:
        """The action that it is out doing."""
        return self._llmabm_town.agents.arrays["activity"][self._llmabm_row]  # type: ignore[no-any-return]

    @activity.setter
    def activity(self, action: Action | None) -> None:
        self._llmabm_town.set_activity(self._llmabm_row, action)

    @property
    def back_at(self) -> int:
        """The hour, from the start of the run, at which its latest trip ends."""
        return self._llmabm_town.agents.arrays["back_at"].item(self._llmabm_row)  # type: ignore[no-any-return]

    @back_at.setter
    def back_at(self, hour: int) -> None:
        self._llmabm_town.book_return(self._llmabm_row, hour)

    @property
    def geometry(self) -> Any:
        """The point of its place. One that is assigned holds until the agent next moves."""
        arrived, own = self._llmabm_geometry
        is_own = own is not None and arrived == self._llmabm_town.agents.arrays["arrived"][self._llmabm_row]
        return own if is_own else self.model.space.points[self.place]

    @geometry.setter
    def geometry(self, shape: Any) -> None:
        self._llmabm_geometry = self._llmabm_town.agents.arrays["arrived"].item(self._llmabm_row), shape

    @property
    def at_home(self) -> bool:
        """Whether the agent is in its own home."""
        return self.place == self.home and self.activity is None

    @property
    def place_state(self) -> dict[str, float]:
        """The variables that features declare for the place where the agent is."""
        return self._llmabm_town.places.view(self.place)

    @property
    def _llmabm_area(self) -> dict[str, float]:
        state = self._llmabm_town
        return state.tables["area"].view(state.relations.layout.area.item(self.home))

    def prompt(self, template: str, /, **facts: Any) -> Prompt:
        """Fill in a template, which can also read the columns of `area`, `person`, `home` and `here`."""
        for owner, column in self.model.prompts.columns_read(template):
            if owner not in facts and owner in _READABLE:
                if column not in (columns := _READABLE[owner](self)):
                    raise InputError(
                        f"The prompt {template}.jinja reads {owner}.{column}, which is not a column. "
                        f"{suggest(column, columns)}"
                    )
                facts[f"{owner}.{column}"] = columns[column]
        return super().prompt(template, **facts)

    def own_place(self, name: str) -> int | None:
        """Return the place that one of the model's `own_places` means for this agent."""
        return self.base

    def can_reach(self, action: Action) -> bool:
        """Tell whether an action has anywhere open to happen. If it is shut, that is noted as a want."""
        if self.model.rulebook.plan_of(action) and (action.to or action.partner):
            return bool(len(able(self.model._llmabm, action, np.array([self._llmabm_row]))))
        if not action.to:
            return True
        if action.to[0] in self.model.own_places:
            if (place := self.own_place(action.to[0])) is None:
                return False
            is_open = place not in self.model.closed
        else:
            is_open = self.model.destinations.any_open(action.to, self.model.closed)
        if not is_open and self.model.llm is not None:
            self.model._llmabm.note_want(self, _shut(action.name))
        return is_open

    def ranges(self, action: Action) -> dict[str, Candidates]:
        """Return the open places for an action that are "near", "across_town" and "out_of_town"."""
        model = self.model
        if model.rulebook.plan_of(action):  # its conditions settle the place
            places = able(model._llmabm, action, np.array([self._llmabm_row])).links.get("there", np.zeros(0))
            return {"near": Candidates([int(places[0])], [1.0])} if len(places) else {}
        return model.destinations.within_reach(action.to, model.nodes[self.place], model.closed)

    def go(self, action: Action, place: int | str, decision: Decision | None = None) -> bool:
        """Travel to a place and try an action there. The model brings the agent home afterwards.

        It stays where it is if the place is full or cut off, or if the action has run out while it decided.
        """
        model, host, place = self.model, self.model._llmabm, self.model.town.row_of(place)
        other, metres = None, None
        outcome: Outcome | None
        if model.rulebook.plan_of(action):
            outcome, other, ways = acting.settle_for(host, self, action, place)
            mode = ways.mode.item() if ways else None
        elif acting.has_run_out(host, self, action):
            outcome, mode = Outcome.UNAVAILABLE, None
        else:
            outcome, mode = host.hindrance(self, action, place)
        if outcome is None or outcome <= Outcome.FAILED:
            host.settled_mode = mode
            metres = self.travel(action, place)
            if outcome is None:
                outcome = Outcome.DONE if host.attempt(self, action) else Outcome.FAILED
            # Other agents' trips count only under names that residents' habits lack.
            if action.counts_as and (action.counts_as not in ACTIVITIES or host.is_resident(self)):
                model._arrivals[place, model.locked_down] += 1
                model.today[f"visits_{action.counts_as}"] += 1
        model.record_event(
            self,
            action.name,
            model.ids[place],
            outcome=OUTCOMES[outcome],
            decision=decision,
            metres=metres,
            other=other,
        )
        return outcome == Outcome.DONE

    def travel(self, action: Action, place: int | str) -> float:
        """Go to a place for as long as an action takes, without trying it. Return the metres travelled."""
        model = self.model
        if (metres := model.space.metres(self.place, place)) == math.inf:
            raise InputError(
                f"Closed streets cut {model.ids[model.town.row_of(place)]} off. Use `go` instead."
            )
        model.space.move(self, place)
        self.activity = action
        # Rounding at random keeps the mean time away right, although a step is a whole hour.
        hours = int(action.hours + model._llmabm.hours_on_the_way(self, metres) + self.draw("time away"))
        model.return_home(self, max(1, hours))
        return metres

    def remove(self) -> None:
        """Remove the agent from the model, the town and its household. As in Mesa, twice does no harm."""
        if self._llmabm_town.is_in_town(self._llmabm_row):
            self.model.space.remove_agent(self)
        if self in self.household.members:
            self.household.members.remove(self)
        super().remove()

    def __geo_interface__(self) -> Any:
        self._llmabm_copy_columns()
        return super().__geo_interface__()

    def _llmabm_copy_columns(self) -> None:
        """Put the columns' values where mesa-geo looks for an agent's attributes."""
        self.__dict__.update(place=self.place, activity=self.activity, geometry=self.geometry)


mark_in_columns(TownAgent, "place", "activity", "at_home", "place_state")


@cache
def _shut(action: str) -> Want:
    return Want(action=action, closed=True)
