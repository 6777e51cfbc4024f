"""A feature of format 2, compiled to functions of rows. The engine carries them out."""

from collections.abc import Collection, Mapping
from contextlib import suppress
from typing import Any, NamedTuple

import numpy as np
import shapely

from ..errors import InputError, suggest
from ..world.areas import Area
from ..world.shocks import Shock
from .additions import MOST_AGENTS, MOST_PLACES, AgentKind, DeclaredShock, Outline, PlaceKind
from .changes import Change, all_of, condition, number
from .format import Action, Amendment, Feature, Rule
from .operations import Guard, Reader
from .scopes import SHARES, Names, Scope, clauses, mentioned
from .telling import Filler, filler

#: Who an action's other agent can be.
PARTNERS = ("household", "friends", "neighbours", "here", "area", "town")


class ActionPlan(NamedTuple):
    """An action.

    Attributes:
        ready: The part of its condition that needs neither a destination nor another agent.
        place_fits: The part that reads only the destination, and `partner_fits` only the other agent.
        partner_holds: All of the condition on the other agent.
        consent: The chance that a rule-based one agrees.
    """

    ready: Reader
    place_fits: Reader
    partner_fits: Reader
    partner_holds: Reader
    prefer: Reader | None
    rate: Reader
    consent: Reader
    change: Change


class RulePlan(NamedTuple):
    """A rule, with the kind of subject that it is about."""

    rule: Rule
    subject: str
    change: Change


class AmendmentPlan(NamedTuple):
    """An amendment. `reads_place` says whether it matters where the agent is when it is applied."""

    amendment: Amendment
    ready: Reader
    change: Change
    reads_place: bool


class ShockPlan(NamedTuple):
    """A shock. `shock` has its closures, its first day and any fixed end."""

    declared: DeclaredShock
    shock: Shock
    days: int | None
    when: Reader
    until: Reader | None
    among: Reader | None
    news: Filler


class KindPlan[K](NamedTuple):
    """A new kind of place or of agent, with how many there are and their variables' starting values."""

    declared: K
    how_many: int
    capacity: int | None
    starts: dict[str, Reader]


class Plans(NamedTuple):
    """All the parts of one feature that format 1 lacks, or carries out in another way."""

    actions: dict[str, ActionPlan]
    rules: list[RulePlan]
    amendments: list[AmendmentPlan]
    shocks: list[ShockPlan]
    places: list[KindPlan[PlaceKind]]
    agents: list[KindPlan[AgentKind]]
    starts: dict[str, Reader]
    parameters: dict[str, float]
    measures: dict[str, Reader]


class Planner:
    """Compiles one feature. `names` has what the others declare, and this one's variables and kinds."""

    def __init__(
        self,
        feature: Feature,
        names: Names,
        given: Mapping[str, float],
        guard: Guard,
        among: Collection[int] | None,
    ) -> None:
        self._feature, self._guard, self._among = feature, guard, None if among is None else list(among)
        self._parameters = {
            name: float(given.get(name, each.value)) for name, each in feature.parameter.items()
        }
        for name, each in feature.parameter.items():
            if not each.min <= self._parameters[name] <= each.max:
                raise InputError(f"{name} must be from {each.min:g} to {each.max:g}, not {given[name]:g}.")
        self._names = names._replace(parameters={**names.parameters, **self._parameters})
        self._measures: dict[str, Reader] = {}
        for name, text in feature.measure.items():  # each can read those before it
            self._measures[name] = number(Scope(self._names, "town", purpose=name), guard, text)
            self._names = self._names._replace(measures={**self._names.measures, **self._measures})

    def plans(self) -> Plans:
        """Compile everything but the sentences and the needs."""
        feature = self._feature
        starts = {
            name: number(
                self._scope("agent" if v.of == "household" else v.of, f"start {name}"), self._guard, v.start
            )
            for name, v in feature.state.items()
            if isinstance(v.start, str)
        }
        return Plans(
            {action.name: self._action(action) for action in feature.action},
            [self._rule(rule, f"{feature.name} {at}") for at, rule in enumerate(feature.rule)],
            [self._amendment(each) for each in feature.amend],
            [self._shock(each) for each in feature.shock],
            [self._kind(each, "place", MOST_PLACES) for each in feature.place],
            [self._kind(each, "agent", MOST_AGENTS) for each in feature.agent],
            starts,
            self._parameters,
            self._measures,
        )

    def of_agents(self, text: str) -> Reader:
        """Compile the condition of a sentence or a need."""
        return self._for_kind(None, self._scope("agent", text), clauses(text))

    def sentence(self, text: str, bands: Mapping[str, Any]) -> Filler:
        """Compile a sentence."""
        return filler(text, self._scope("agent", text), self._guard, bands)

    def check_effects(self, effects: Mapping[str, str]) -> None:
        """Refuse effects on an agent that would not compile."""
        Change(self._scope("agent", ""), self._guard, "", effects=effects)

    def _scope(self, subject: str, purpose: str, links: Collection[str] = ()) -> Scope:
        if subject not in self._names.built_in:
            raise InputError(f"only a model with a town has a {subject}.")
        return Scope(self._names, subject, links, purpose)

    def _for_kind(self, kind: str | None, scope: Scope, texts: list[str]) -> Reader:
        first: list[Reader] = [lambda rows: rows.of_kind(kind)]
        if (among := self._among) is not None and kind is None:
            first.append(lambda rows: np.isin(rows.ids, among))
        return all_of([*first, *(condition(scope, self._guard, text) for text in texts if text != "true")])

    def _only_of(self, link: str, texts: list[str], purpose: str) -> Reader:
        """Join the conditions that say something of a link, and nothing of the agent itself."""
        found = []
        for text in texts:
            if link in (names := mentioned(text)) and "random" not in names:
                with suppress(InputError):
                    found.append(condition(Scope(self._names, "town", [link], purpose), self._guard, text))
        return all_of(found)

    def _action(self, action: Action) -> ActionPlan:
        partner, guard, name = action.partner, self._guard, action.name
        agents = [kind for kind, of in self._names.kinds.items() if of == "agent"]
        if action.by and action.by not in agents:
            raise InputError(
                f"{name} is by {action.by!r}, which is no new kind of agent. {suggest(action.by, agents)}"
            )
        relations = [*(PARTNERS if "place" in self._names.built_in else ["town"]), *agents]
        if partner and partner.among not in relations:
            raise InputError(
                f"{name} is with someone among {partner.among!r}. {suggest(partner.among, relations)}"
            )
        if action.instead_of and (action.by or action.occasion != "activity"):
            raise InputError(f"{name} has instead_of, so it can have neither `by` nor another occasion.")
        if action.mode and not action.to:
            raise InputError(f"{name} has a mode, so it needs a `to`.")
        if "other" in action.to and (not partner or len(action.to) > 1):
            raise InputError(f'{name} goes to "other", so it needs `with`, and can go nowhere else.')
        scope = self._scope("agent", name, ["there"] * bool(action.to) + ["other"] * bool(partner))
        own, theirs = clauses(action.when), clauses(partner.when) if partner else []
        ready = [text for text in own if {"there", "other"}.isdisjoint(mentioned(text))]
        of_partner = [text for text in (*theirs, *own) if "other" in mentioned(text)]
        change = Change(
            scope,
            guard,
            name,
            when=[text for text in (*own, *theirs) if text != "true"],
            chance=action.chance,
            effects=action.effects,
            otherwise=action.otherwise,
            transfers=action.transfer,
        )
        return ActionPlan(
            self._for_kind(action.by, scope, ready),
            self._only_of("there", own, name),
            self._only_of("other", of_partner, name),
            all_of([condition(scope, guard, text) for text in of_partner if "there" not in mentioned(text)]),
            number(Scope(self._names, "town", ["there"], name), guard, action.prefer)
            if action.prefer
            else None,
            number(scope, guard, action.rate or ("1" if action.by else "0")),
            number(scope, guard, partner.rate if partner else "1"),
            change,
        )

    def _rule(self, rule: Rule, name: str) -> RulePlan:
        subjects = {subject: subject for subject in SHARES} | dict(self._names.kinds)
        if rule.of not in subjects:
            raise InputError(f"a rule is of {rule.of!r}. {suggest(rule.of, subjects)}")
        if rule.every == "trip" and subjects[rule.of] != "agent":
            raise InputError("a rule for every trip must be of agents.")
        if rule.every == "trip":
            self._scope("place", name)
        scope = self._scope(subjects[rule.of], name, ["trip"] * (rule.every == "trip"))
        when = [text for text in clauses(rule.when) if text != "true"]
        change = Change(
            scope,
            self._guard,
            name,
            when=when,
            chance=rule.chance,
            effects=rule.effects,
            transfers=rule.transfer,
        )
        return RulePlan(rule, scope.subject, change)

    def _amendment(self, amendment: Amendment) -> AmendmentPlan:
        name, among = f"{self._feature.name} amends {amendment.action}", self._among
        ready = condition(self._scope("agent", name), self._guard, amendment.when)
        scope = self._scope("agent", name, ["there"] * ("place" in self._names.built_in))
        change = Change(scope, self._guard, name, effects=amendment.effects, transfers=amendment.transfer)
        holds = ready if among is None else lambda rows: ready(rows) | ~np.isin(rows.ids, among)
        return AmendmentPlan(
            amendment, holds, change, change.mentions_any("there", "here", "nearby", "at_home")
        )

    def _shock(self, declared: DeclaredShock) -> ShockPlan:
        name, guard = declared.name, self._guard
        agents, town = self._scope("agent", name), self._scope("town", name)
        self._scope("place", name)
        start, end, days = (
            None if text is None else self._whole(text, f"a day of the shock {name!r}", 36_500)
            for text in (declared.start, declared.end, declared.days)
        )
        is_for_some = declared.among != "true"
        if days == 0 or (is_for_some and not declared.removes):
            raise InputError(f"the shock {name!r} needs at least 1 for days, and `removes` for `among`.")
        keys = ("closes", "hours", "lockdown", "closes_streets", "closes_homes", "removes")
        closures = {key: getattr(declared, key) for key in keys}
        shock = Shock(
            name,
            declared.news,
            start or 0,
            end,
            area=self._area(declared.area) if declared.area else None,
            **closures,
        )
        return ShockPlan(
            declared,
            shock,
            days,
            condition(town, guard, declared.when),
            condition(town, guard, declared.until) if declared.until else None,
            condition(agents, guard, declared.among) if is_for_some else None,
            filler(declared.news, town, guard, {}),
        )

    def _area(self, outline: Outline) -> Area:
        if outline.file is not None:
            raise InputError(
                "only a feature that is read from a file can name another. Give its area as wkt."
            )
        if outline.wkt is not None:
            if shapely.from_wkt(outline.wkt, on_invalid="ignore") is None:
                raise InputError(f"{outline.wkt[:40]!r} is not the well-known text of a shape.")
            return Area(outline.wkt)
        assert outline.longitude is not None and outline.latitude is not None
        radius = self._constant(outline.radius_m or "")
        return Area.around(longitude=outline.longitude, latitude=outline.latitude, radius_m=radius)

    def _kind[K: (PlaceKind, AgentKind)](self, declared: K, subject: str, most: int) -> KindPlan[K]:
        self._scope("place", "")
        kind, scope = declared.kind, self._scope(subject, declared.kind)
        for name in declared.state:
            if self._names.variables[name].of != subject:
                raise InputError(f"{name} is not a variable of each {subject}, so a {kind} cannot start it.")
        count = len(getattr(declared, "at", ())) or self._whole(
            declared.count, f"the count of {kind!r}", most
        )
        text = getattr(declared, "capacity", None)
        capacity = None if text is None else self._whole(text, f"the capacity of {kind!r}", 10**9)
        starts = {name: number(scope, self._guard, start) for name, start in declared.state.items()}
        return KindPlan(declared, count, capacity, starts)

    def _constant(self, text: str) -> float:
        """Work out an expression of parameters alone."""
        if not {"random", "during", "count", "sum", "mean"}.isdisjoint(mentioned(text)):
            raise InputError(f"{text!r} must be a number, or be made of parameters.")
        alone = Names((), (), {}, {}, self._names.parameters, {}, {})
        return float(number(Scope(alone, "town"), self._guard, text)(None))

    def _whole(self, text: str, what: str, most: int) -> int:
        if not 0 <= (value := self._constant(text)) <= most:
            raise InputError(f"{what} must be from 0 to {most:,}, not {value:,.12g}.")
        return round(value)
