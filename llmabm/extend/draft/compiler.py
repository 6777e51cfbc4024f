"""Compile a form into a feature of format 2.

The form says what happens. How much a need is eased comes from the scenario's own `relief` or from the habit
that is replaced, and every other number becomes a parameter that is marked as a guess.
"""

import re

from ...features.format import DAILY, Action
from ...features.rulebook import Rulebook
from ..form import EXCHANGES, Form
from ..grammar import addressed, bare, ongoing
from ..judge.places import Site, site_in, site_of
from ..levers import Lever, levers_of, step_of, through, trips_of
from ..questioner import Questioner, best
from ..requests import Request, new_id
from .sheet import Sheet, Table, both

_SAME_GOOD, _SAME_TRIP = 0.75, 0.55  # cosines
#: The share of a need's relief that a meal gives, or a day of owning something, as against a stock.
_PORTION = 0.25
_VEHICLES = {"cycle": "bicycles", "car": "cars"}


class Compiler:
    """Compiles one request's form for one model."""

    def __init__(self, questioner: Questioner, rulebook: Rulebook, request: Request, form: Form) -> None:
        self._questioner, self._rulebook, self._request, self._form = questioner, rulebook, request, form
        self._says, self._in_town = questioner.form_words.says, bool(questioner.vocabulary.places)
        self._levers, self._trips = levers_of(rulebook), trips_of(rulebook)
        self._helps = [self._levers[name] for name in form.helps if name in self._levers]
        self._is_owned = form.is_kept or form.is_supply(
            [n for n, each in self._levers.items() if each.is_stock]
        )
        self._facts = {*questioner.vocabulary.facts, *questioner.vocabulary.built_in["agent"]}
        taken = {*self._facts, *rulebook.actions, *rulebook.variables, *rulebook.parameters}
        name = new_id(form.deed, ()) if form.deed else request.id
        self._sheet = Sheet(request.text, name[:32], taken)
        self._deed = addressed(form.deed or request.text, questioner.words)
        self._site = site_in(questioner, form)
        self._kinds = {kind.kind for each in rulebook.in_force for kind in each.place}
        self._kinds |= {kind.kind for each in rulebook.in_force for kind in each.agent}

    def text(self) -> str:
        """Return the feature file."""
        form = self._form
        if form.replaces in self._rulebook.actions and form.replaces not in self._trips:
            self._retarget(self._rulebook.actions[form.replaces])
        elif form.type == "travel":
            self._travel()
        elif form.type == "staff" and self._in_town:
            self._staff()
        elif form.type in EXCHANGES or (form.type == "buying" and form.partner != "nobody"):
            self._exchange()
        elif self._is_owned:
            self._thing()
        else:
            self._activity()
        return self._sheet.text()

    def _retarget(self, parent: Action) -> None:
        """Copy an action that the scenario's own code offers, and send the copy somewhere else."""
        action = parent.model_dump(exclude_defaults=True, exclude={"verb", "noun", "going"})
        says = parent.says[0].replace(parent.noun, self._form.where) if parent.noun else self._deed
        action |= {"name": self._sheet.stem, "says": says, "means": self._request.text}
        site = self._site
        if site.at == "map" and site.kind not in self._questioner.vocabulary.in_town:
            site = Site("new", bare(self._form.where, self._questioner.words))  # it is out of their reach
        action |= {"when": both(parent.when, *self._ages()), "to": self._place(site)}
        if not self._rulebook.plan_of(parent):  # format 1 does not say whose a place's variable is
            names = {name for name, each in self._rulebook.variables.items() if each.of == "place"}
            action["chance"] = through("there", parent.chance, names)
            for key in ("effects", "otherwise"):
                pairs = getattr(parent, key).items()
                action[key] = {through("there", n, names): through("there", e, names) for n, e in pairs}
        self._sheet.add("action", **action | {"rate": self._rate(0.5)})

    def _activity(self) -> None:
        """Something done at home or at a place, alone or with someone, or brought to the door."""
        form, site = self._form, self._site
        parent = None if form.between else self._trips.get(form.replaces or "")  # a habit has its own hours
        deed = self._says["visit"].replace("PLACE", site.to) if form.type == "facility" and site.to else None
        action = self._offer(deed or self._deed, parent)
        if form.partner != "nobody" or site.at == "other":
            self._meet(action, self._says["join"].replace("DEED", self._deed))
        self._go(action, site)
        for lever in dict.fromkeys([*self._helps, *self._fetched(parent if site.to else None)]):
            # What is eaten or used on the spot is no stock to take home.
            is_used_up = form.lasts == "hours" or (
                form.type == "activity" and not (parent and (form.price or site.to))
            )
            usual = step_of(lever.name, parent.effects.get(lever.name, "0")) if parent else None
            step = usual if usual and usual * lever.step > 0 and not is_used_up else None
            self._ease(action, lever, share=_PORTION if lever.is_stock and is_used_up else 1, step=step)
            if "with" in action and lever.of == "agent":
                self._ease(action, lever, "other.")
        if form.type == "earning" or form.pays:
            self._hand_money(action, "outside", "money")
        else:
            self._pay(action)
        since = None if parent else self._space_out(action)
        if since and not (self._helps or action.get("to") or action["transfer"]):
            doing = self._says["doing"].replace("DEED", self._deed)
            self._sheet.add("tell", when=f"{since} <= {self._interval()}", text=doing[:300])

    def _fetched(self, trip: Action | None) -> list[Lever]:
        """Return the stocks that a trip is made for. The same trip to another place fetches them too."""
        steps = {name: step_of(name, effect) or 0 for name, effect in trip.effects.items()} if trip else {}
        return [
            each for each in self._levers.values() if each.is_stock and steps.get(each.name, 0) >= each.step
        ]

    def _travel(self) -> None:
        """The same trip as a habit's, by one mode. With a partner, the vehicle is theirs."""
        form, vehicle = self._form, _VEHICLES.get(self._form.mode or "")
        named, verbs = self._trips.get(form.replaces or ""), self._questioner.form_words.verbs
        buys = vehicle == "bicycles" and any("buying" in verbs.get(w, ()) for w in self._request.text.split())
        commutes = [trip for trip in self._trips.values() if trip.to == ("base",)]
        for parent in [named] if named else commutes or list(self._trips.values())[:1]:
            towards = self._says["towards"].replace("PLACE", parent.noun or parent.name)
            deed, name = f"{self._deed} {towards}", f"{self._sheet.stem}_{parent.name}"
            action = self._offer(self._deed, parent) if named else self._offer(deed, parent, name)
            action |= {"to": parent.to, "hours": parent.hours, "counts_as": parent.counts_as}
            action |= {"mode": form.mode, "effects": dict(parent.effects) | action["effects"]}
            if form.partner != "nobody":
                self._meet(action, self._says["lift"], f"other.{vehicle} >= 1" if vehicle else "true")
            elif vehicle and (buys or not form.price):
                action["when"] = both(action["when"], f"{vehicle} >= 1")
            if form.mode != "walk" and not buys:
                self._pay(action, "other.money" if "with" in action else "outside")
        if vehicle and buys:
            thing = self._questioner.form_words.goods[vehicle][0]
            price = self._sheet.number("purchase_price", form.price or 150, f"The price of a {thing}")
            self._sheet.add(
                "action",
                name=self._sheet.name(f"{self._sheet.stem}_buy"),
                occasion=DAILY,
                says=self._says["buy"].replace("THING", thing),
                when=both(*self._ages(adult=True), f"{vehicle} < 1"),
                transfer=[_moved("money", "outside", price), _moved("outside", vehicle, 1)],
                rate=self._sheet.number("purchase_rate", 0.05, "The daily chance of buying one", most=1),
            )

    def _thing(self) -> None:
        """Something to get and to keep."""
        action, owned = self._offer(self._deed, None), self._owned(None)
        action["when"] = both(action["when"], f"{owned} < 1")
        action["transfer"].append(_moved("outside", owned, 1))
        for lever in (lever for lever in self._helps if lever.of == "agent" and not lever.is_stock):
            self._ease(action, lever)
        if self._site.at == "map" and self._site.kind != "home":
            self._go(action, self._site)
        self._pay(action)

    def _exchange(self) -> None:
        """Goods, money or a favour pass between two agents. Nobody gives what they do not have."""
        form, sheet = self._form, self._sheet
        gives = form.type in ("selling", "giving")
        giver, taker = ("", "other.") if gives else ("other.", "")
        deed, thing = self._deed, bare(form.thing, self._questioner.words)
        if gives and deed.startswith(f"{self._questioner.words.get} "):  # it was put from the other's side
            deed = self._says["share"].replace("THING", thing)
        action, theirs = self._offer(deed, None, needy=not gives), ["true"]
        stocks = [lever for lever in self._helps if lever.is_stock]
        if self._good() == "money":
            self._hand_money(action, f"{giver}money", f"{taker}money")
            stocks = []
            theirs.append("other.money < money" if gives else "other.money > money")
        elif self._is_owned or self._good():
            owned = self._owned(sheet.number("owned", 0.3, "The share who have one at first", most=1))
            action["transfer"].append(_moved(f"{giver}{owned}", f"{taker}{owned}", 1))
            own, other = (">= 1", "< 1") if gives else ("< 1", ">= 1")
            action["when"], stocks = both(action["when"], f"{owned} {own}"), []
            theirs.append(f"other.{owned} {other}")
        for lever in stocks:
            if gives and self._site.to:  # it is fetched for them, and not taken from the giver's own
                self._ease(action, lever, taker)
            else:
                amount = sheet.number(lever.name, lever.step, f"The {lever.name} that changes hands")
                action["transfer"].append(_moved(giver + lever.name, taker + lever.name, amount))
                theirs.append(f"{giver}{lever.name} > {taker}{lever.name} + {amount}")
        for lever in (lever for lever in self._helps if lever.of == "agent" and not lever.is_stock):
            self._ease(action, lever)
            self._ease(action, lever, "other.")
        verb = "buy" if form.type == "selling" else "sell" if form.type == "buying" else "lend"
        verb = "share" if verb == "lend" and not form.is_kept else verb
        agrees = self._says[verb].replace("THING", thing)
        self._meet(action, None if form.type == "giving" else agrees, both(*theirs))
        if not (form.partner == "household" and self._site.at == "own"):
            self._go(action, self._site if self._site.at == "map" else Site("other"))
        if form.type in ("buying", "selling") and self._good() != "money":
            self._pay(action, f"{giver}money", f"{taker}money")
        if not form.is_kept:
            self._space_out(action)

    def _staff(self) -> None:
        """New agents, who call on those in need, or else make rounds of some places."""
        form, sheet, site = self._form, self._sheet, self._site
        job = self._new_kind(form.job or self._request.text)
        count = self._given("count", 5, "How many of them there are", most=1000)
        base = self._place(site) if site.to and site.kind != "home" else None
        sheet.add("agent", kind=job, count=count, base=base)
        says = self._deed if form.deed else self._says["serve"]
        action = sheet.add("action", name=sheet.stem, by=job, says=says, means=self._request.text)
        action |= {"effects": {}, "transfer": []}
        needs = [lever for lever in self._helps if lever.of != "place"]
        if pays := form.pays or self._good() == "money":
            self._hand_money(action, "outside", "other.money")
        if needs or pays or site.at in ("own", "other") or form.older_than or form.younger_than:
            lacking = " or ".join(self._short_of(lever) for lever in needs) or "true"
            ages = [f"other.{condition}" for condition in self._limits()]
            action |= {"with": {"among": "town", "when": both(lacking, *ages)}, "to": "other"}
        else:
            action["to"] = base or "home"
        for lever in self._helps:
            self._ease(action, lever, "other.")
        action |= {"hours": form.hours, "rate": self._rate(0.8)}

    def _offer(
        self, deed: str, parent: Action | None, name: str | None = None, *, needy: bool = True
    ) -> Table:
        """Begin an action that is offered once a day, or else in place of a habit."""
        sheet, goals = self._sheet, {wish.goal for wish in self._request.wishes}
        action = sheet.add("action", name=sheet.name(name) if name else sheet.stem)
        if parent is None:
            needs = [
                need.when for each in self._rulebook.in_force for need in each.need if need.goal in goals
            ]
            when = both(
                *self._ages(adult=True),
                *self._times(),
                " or ".join(needs if needy and "" not in goals else ()) or "true",
            )
            action |= {"occasion": DAILY, "says": deed, "means": self._request.text, "when": when}
            action |= {"rate": self._rate(0.1 if self._form.is_kept else 0.3), "effects": {}, "transfer": []}
            return action
        action |= {"instead_of": parent.name, "says": ongoing(deed), "means": self._request.text}
        action |= {"when": both(*self._ages()), "rate": self._rate(0.4), "effects": {}, "transfer": []}
        if self._form.type != "travel":
            # A habit can have several stops in a day, and whichever way is taken first holds for them all.
            today = sheet.variable(f"{action['name']}_today", min=-1, max=1)
            action |= {"when": both(action["when"], f"{today} == 0"), "effects": {today: "1"}}
            sheet.add("amend", action=parent.name, when=f"{today} < 1", effects={today: "-1"})
            sheet.add("rule", effects={today: "0"})
        return action

    def _go(self, action: Table, site: Site) -> None:
        """Add the trip, if there is one."""
        form, parent = self._form, self._trips.get(action.get("instead_of", ""))
        if site.at == "other" and "with" in action and self._in_town:
            is_friend = action["with"]["among"] == "friends"
            action |= {"to": "other", "counts_as": "friend" if is_friend else None}
        elif site.at == "streets" and "park" in self._questioner.vocabulary.places:
            action |= {"to": "park", "counts_as": "park"}
        elif site.to:
            counted = (trip.counts_as for trip in self._trips.values() if site.kind in trip.to)
            action |= {
                "to": self._place(site),
                "counts_as": next(counted, None) if site.at == "map" else None,
            }
        if "to" in action:
            action["hours"] = parent.hours if parent and "hours" not in form.stated else form.hours

    def _place(self, site: Site) -> str:
        """Return the word for `to`, and declare the kind of place if the town has none."""
        is_opened = self._form.type == "facility" and site.to in self._questioner.vocabulary.places
        if (site.at != "new" and not is_opened) or site.to in self._kinds:
            return site.to or "home"
        kind = self._new_kind(f"new {site.to}" if is_opened else site.to)
        self._sheet.add(
            "place",
            kind=kind,
            count=self._given("count", 2, "How many of these places there are", most=100),
            beside=site.kind if site.kind in self._questioner.vocabulary.in_town else None,
            capacity=self._given("capacity", 40, "The most people that each holds"),
            shelter=self._form.shelter or None,
        )
        return kind

    def _new_kind(self, words: str) -> str:
        places = self._questioner.vocabulary.places
        taken = {*self._kinds, *places, *(label for each in places.values() for label in each)}
        taken |= {"agent", "household", "place", "area", "town", "base", "friend", "other"}
        kind = words[:55].strip()
        kind = next(k for k in (kind, *(f"{kind} {n}" for n in range(2, 99))) if k not in taken)
        self._kinds.add(kind)
        return kind

    def _meet(self, action: Table, agrees: str | None, when: str = "true") -> None:
        """Add the other agent."""
        among = self._form.partner if self._in_town else "town"
        if among == "household" and self._site.at == "other":  # relatives who live elsewhere
            among = "friends"
        action["with"] = {"among": "friends" if among == "nobody" else among}
        ages = self._ages(adult=among != "household", own=False)
        action["with"]["when"] = both(when, *(f"other.{each}" for each in ages))
        if agrees:
            rate = self._sheet.number("agreement", 0.5, "The chance that a rule-based agent agrees", most=1)
            action["with"] |= {"agrees": agrees[:300], "rate": rate}

    def _ease(
        self, part: Table, lever: Lever, whose: str = "", *, share: float = 1, step: float | None = None
    ) -> None:
        """Add the effect on one variable."""
        whose = ("there." if part.get("to") else "home.") if lever.of == "place" else whose
        target = whose + lever.name
        if lever.effect:
            part["effects"][target] = self._theirs(lever.effect) if whose else lever.effect
            return
        step = (step or lever.step) * share
        amount = self._sheet.number(lever.name, abs(step), f"How much it changes {lever.name} each time")
        part["effects"][target] = f"{target} {'+' if step > 0 else '-'} {amount}"

    def _pay(self, action: Table, to: str | None = None, source: str = "money") -> None:
        """Add the price. Only a town has money."""
        if self._form.price and self._in_town:
            to = to or ("there.takings" if action.get("to") not in (None, "other") else "outside")
            action["transfer"].append(_moved(source, to, self._given("price", 0, "What it costs each time")))

    def _hand_money(self, action: Table, source: str, to: str) -> None:
        if self._in_town:
            guess = "price" not in self._form.stated
            amount = self._sheet.number("amount", self._form.price or 20, "The money received", guess=guess)
            action["transfer"].append(_moved(source, to, amount))

    def _space_out(self, action: Table) -> str:
        """Have agents wait between two times, and return the variable that counts the days."""
        since = self._counter(f"days_since_{self._sheet.stem}", start=365)
        action["when"] = both(action["when"], f"{since} >= {self._interval()}")
        action["effects"][since] = "0"
        return since

    def _owned(self, share: str | None) -> str:
        """Return the variable that says who has the thing. A new thing helps for as long as it is kept up."""
        form, sheet = self._form, self._sheet
        if (good := self._good()) and good != "money":
            return good
        noun = bare(form.thing, self._questioner.words)
        owned = sheet.variable(f"has_{noun}", start=share and f"random() < {share}", min=0, max=1)
        one = f"{self._questioner.words.articles[noun.startswith(tuple('aeiou'))]} {noun}"
        one = noun if re.search("[^s]s$", noun) else one
        sheet.add("tell", when=f"{owned} >= 1", text=self._says["owning"].replace("THING", one))
        helping = f"{owned} >= 1"
        if not form.is_kept and not share:
            since = self._counter(f"days_with_{noun}", when=helping)
            lasts = sheet.number("lasts_days", 7, "The days after which it is used up")
            sheet.add("rule", when=f"{since} >= {lasts}", effects={owned: "0", since: "0"})
        if form.chore not in ("", self._deed):
            since = self._counter(f"days_since_{noun}_upkeep", when=helping)
            every = sheet.number("upkeep_days", form.every_days, "The days after which its chore falls due")
            grace = sheet.number("neglect_days", 7, "The days of neglect after which it stops helping")
            chore = re.sub(r"\b(it|them|him|her)\b", lambda _: f"the {noun}", form.chore, count=1)
            due, site = f"{helping} and {since} >= {every}", site_of(self._questioner, form.chore_where)
            upkeep = sheet.add("action", name=sheet.name(chore), occasion=DAILY, says=chore, when=due)
            upkeep |= {"effects": {since: "0"}}
            upkeep["rate"] = sheet.number("upkeep_rate", 0.5, "The daily chance of doing the chore", most=1)
            self._go(upkeep, site if site.at in ("map", "streets") else self._outing(chore))
            helping += f" and {since} <= {every} + {grace}"
        if self._helps and not share:
            rule = sheet.add("rule", when=helping, effects={})
            for lever in self._helps:
                self._ease(rule, lever, share=_PORTION if lever.is_stock else 1)
        return owned

    def _outing(self, deed: str) -> Site:
        """Return where a deed is done, if it is a form of one of the town's trips."""
        for trip in (
            each for each in self._trips.values() if each.to[0] in self._questioner.vocabulary.places
        ):
            alike = {each: [each] for each in trip.means if deed.split()[0] in each.split()}
            if max(self._questioner.likeness(deed, alike).values(), default=0) >= _SAME_TRIP:
                return Site("map", trip.to[0], trip.to[0])
        return Site("own")

    def _good(self) -> str | None:
        """Return the variable for the thing, if every town has one."""
        if not (self._in_town and self._form.thing):
            return None
        likeness = self._questioner.likeness(self._form.thing, self._questioner.form_words.goods)
        return best(likeness) if max(likeness.values()) >= _SAME_GOOD else None

    def _counter(self, words: str, start: int = 0, when: str = "true") -> str:
        name = self._sheet.variable(words, start=start, min=0, max=365)
        self._sheet.add("rule", when=when, effects={name: f"{name} + 1"})
        return name

    def _ages(self, *, adult: bool = False, own: bool = True) -> list[str]:
        """Return the conditions on one side's age. Children do not take up something new by themselves."""
        limits = self._limits() if own != self._form.ages_are_others else []
        if limits or not adult or "age" not in self._facts:
            return limits
        return [f"age >= {self._sheet.number('adult_age', 16, 'The age from which agents take part')}"]

    def _limits(self) -> list[str]:
        return [
            f"age {sign} {self._given(field, 0, f'It is for those {side} this age')}"
            for field, sign, side in (("older_than", ">", "above"), ("younger_than", "<", "below"))
            if getattr(self._form, field) is not None and "age" in self._facts
        ]

    def _times(self) -> list[str]:
        if not (self._form.between and self._in_town):
            return []
        first = self._sheet.number(
            "from_hour", self._form.between[0], "It is offered from this hour", most=24
        )
        last = self._sheet.number("to_hour", self._form.between[1], "It is offered before this hour", most=24)
        return [f"{first} <= hour < {last}"]

    def _short_of(self, lever: Lever) -> str:
        """Return the condition that the other agent is worse off than most."""
        return f"other.{lever.name} {'<=' if lever.step > 0 else '>='} mean({lever.name}, town)"

    def _theirs(self, expression: str) -> str:
        return through("other", expression, {*self._facts, *self._rulebook.variables})

    def _interval(self) -> str:
        return self._given("every_days", 1, "The fewest days between two times", most=365)

    def _rate(self, usual: float) -> str:
        return self._given("rate", usual, "The chance that a rule-based agent takes it when offered", most=1)

    def _given(self, field: str, usual: float, about: str, most: float = 0) -> str:
        """Make a parameter of one of the form's numbers."""
        value = usual if (value := getattr(self._form, field)) is None else value
        return self._sheet.number(field, value, about, guess=field not in self._form.stated, most=most)


def _moved(source: str, to: str, amount: str | int) -> Table:
    return {"from": source, "to": to, "amount": amount}
