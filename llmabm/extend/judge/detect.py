"""Judge a wish by what its form would change, and tell whether it has been made before."""

import re
from collections.abc import Sequence

from ...features.format import Action
from ...features.rulebook import Rulebook
from ..form import EXCHANGES, Form
from ..grammar import is_deed, splits, tidied, verbs_of
from ..levers import levers_of, specials_of, trips_of
from ..questioner import Questioner, best
from ..requests import Kind, Request, Topic
from .places import Site, site_in, site_of

# Cosines between embeddings.
_SAME_WORDS = 0.93
_SAME_REQUEST = 0.8
_SAME_DEED = 0.72
_SAME_IF_THERE = 0.35

_KINDS: dict[str, Kind] = {
    "nonsense": "noise",
    "beyond": "code",
    "travel": "travel",
    "delivery": "service",
    "facility": "facility",
    "staff": "staff",
    **dict.fromkeys(EXCHANGES, "exchange"),
}


class Detector:
    """Judges wishes against the actions of one model."""

    def __init__(self, questioner: Questioner, rulebook: Rulebook) -> None:
        self._questioner, self._actions, self._trips = questioner, rulebook.actions, trips_of(rulebook)
        self._specials = specials_of(rulebook)
        self._stocks = [name for name, lever in levers_of(rulebook).items() if lever.is_stock]
        self._meanings = {name: action.means or action.says for name, action in self._actions.items()}
        self._meanings |= {option: (option,) for option in questioner.vocabulary.options}

    def screen(self, words: str) -> Topic:
        """Settle what needs no author: a text that is no wish, and one that is an action's own words."""
        text = tidied(words, self._questioner.words)
        if not any(letter.isalpha() for letter in text) or 2 * len(set(text.split())) < len(text.split()):
            return Topic(text=text, kind="noise")
        likeness = self._questioner.likeness(text, self._meanings)
        if likeness and max(likeness.values()) >= _SAME_WORDS:
            return Topic(text=text, kind="possible", action=best(likeness))
        return Topic(text=text, kind="unjudged")

    def retargeted(self, text: str) -> Form | None:
        """Read a wish as one of the scenario's own actions at some other place, which needs no author."""
        questioner, deeds = self._questioner, {}
        for name, trip in self._trips.items():
            named = re.match(rf"{re.escape(trip.verb or '')} (.+?)(?: for .*)?$", text)
            if named and trip.to != ("friend",) and " with " not in text:
                rooms = {*named[1].split()} & {*questioner.form_words.places["own"]}
                where = min(rooms) if rooms and site_of(questioner, named[1]).at == "new" else named[1]
                return Form(type="activity", deed=f"{trip.verb} {named[1]}", replaces=name, where=where)
        for name, action in self._specials.items():
            if text.startswith(f"{action.verb} "):
                return Form(type="activity", replaces=name, where=text.removeprefix(f"{action.verb} "))
            deeds[name] = verbs_of(action, questioner.words)
        for deed, place in (
            splits(text, questioner.words) if deeds and is_deed(text, questioner.words) else ()
        ):
            if max((likeness := questioner.likeness(deed, deeds)).values()) >= _SAME_DEED:
                return Form(type="activity", replaces=best(likeness), where=place)
        return None

    def in_context(self, form: Form, request: Request) -> Form:
        """Mend a form with what else is known. Another way to make a lost trip takes that trip's place."""
        site = site_of(self._questioner, form.where)
        if (special := self._specials.get(request.failed_action or "")) and site.kind in special.to:
            return Form(type="activity", replaces=special.name, where=form.where)  # it only tries again
        if form.type == "buying" and (site.to or not self._questioner.vocabulary.places):
            form = form.model_copy(update={"partner": "nobody"})  # it is not bought from a resident
        if self.judge(request.text, form).kind == "possible":
            return form
        if lost := self._trips.get(request.failed_action or ""):
            is_same_deed = request.text.startswith(f"{lost.verb} ") and not form.is_kept
            if is_same_deed or (form.type in ("travel", "delivery") and not form.replaces):
                form = form.model_copy(update={"replaces": lost.name})
        closed, usual = self._questioner.closed_kinds, self._trips.get(form.replaces or "")
        if form.type != "buying" or site.kind not in closed:
            return form
        # The author named a shop that is shut. The thing is bought where it usually is, or else ordered.
        if usual and usual.to[0] in self._questioner.vocabulary.places.keys() - closed:
            return form.model_copy(update={"where": usual.to[0]})
        return form.model_copy(update={"where": "", "type": "buying" if form.is_kept else "delivery"})

    def judge(self, text: str, form: Form, lost: str | None = None) -> Topic:
        """Return what a wish is, given its description, and the action for want of which it was made."""
        site = site_in(self._questioner, form)
        topic = Topic(text=text, kind="activity", action=form.replaces, form=form)
        topic.places = (site.to,) if site.to else ()
        is_own_car = (
            form.mode == "car" and form.partner == "nobody" and (not form.price or "my" in text.split())
        )
        if is_own_car and not form.between:  # which is how those who have one travel already
            topic.kind = "possible"
        elif form.type in _KINDS:
            topic.kind = _KINDS[form.type]
        elif form.type == "buying" and form.partner != "nobody":
            topic.kind = "exchange"
        elif form.is_kept:
            topic.kind = "thing"
        elif form.type != "earning" and (action := self._doing_it(text, form, site, lost)):
            topic.kind, topic.action = "possible", action
        elif form.is_supply(self._stocks):
            topic.kind = "thing"
        elif form.replaces and site.to:
            topic.kind = "place"
        return topic

    def same_as(self, topic: Topic, requests: Sequence[Request]) -> Request | None:
        """Return the request that some words belong to, if there is one."""
        if topic.kind != "unjudged":
            return next((r for r in requests if (r.kind, r.action) == (topic.kind, topic.action)), None)
        # Words that are only like those of a closed request may still ask for something new.
        for closed, least in ((False, _SAME_REQUEST), (True, _SAME_WORDS)):
            rivals = {each.id: each for each in requests if (each.status == "closed") == closed}
            likeness = self._questioner.likeness(topic.text, {id_: [r.text] for id_, r in rivals.items()})
            if likeness and max(likeness.values()) >= least:
                return rivals[best(likeness)]
        return None

    def _doing_it(self, text: str, form: Form, site: Site, lost: str | None) -> str | None:
        """Return the action that has the same place, company and effects, and is for the same purpose."""
        if form.replaces and form.replaces not in self._trips:  # from `retargeted`
            return form.replaces if self._goes_to(self._actions[form.replaces], site) else None
        if form.between or form.older_than or form.younger_than:
            return None
        readings = [self._questioner.likeness(each, self._meanings) for each in (text, form.deed) if each]
        likeness = {name: max(each[name] for each in readings) for name in self._meanings}
        for name in sorted(likeness, key=lambda name: -likeness[name]):
            action = self._actions.get(name)
            if action is None or not action.to:
                is_idle = site.at == "own" and form.partner == "nobody" and form.type == "activity"
                # Whoever loses a trip stays at home anyway, so to pass the time there changes nothing.
                is_pastime = lost in self._trips or likeness[name] >= _SAME_DEED
                if is_idle and is_pastime and not (form.helps or form.replaces):
                    return name
            elif self._goes_to(action, site):
                is_alone = form.partner == "nobody" or (
                    site.at == "other" and form.partner in ("friends", "household")
                )
                is_goods = form.is_supply(self._stocks) and site.kind in ("shop", "grocery")
                least = _SAME_IF_THERE if form.replaces in (None, name) and not is_goods else _SAME_DEED
                if is_alone and set(form.helps) <= action.effects.keys() and likeness[name] >= least:
                    return name
        return None

    def _goes_to(self, action: Action, site: Site) -> bool:
        if action.to == ("friend",) or site.at == "other":
            return site.at == "other" and action.to[0] in ("friend", "home")
        if action.to == ("base",):
            return site.at == "map" and site.to == site_of(self._questioner, action.noun or "").to
        if site.at == "streets" and "park" in action.to:  # a draft's outing would go there too
            return True
        if site.at != "map":
            return site.at != "new" and action.occasion != "activity" and "home" in action.to
        return bool({site.to, site.kind} & set(action.to))
