"""The author: a language model that describes a wish in a form, and changes the form when it is asked to.

Each line is one small question, and all of them continue the same examples. A line is scored if its answers
can be listed, and written otherwise.
"""

import logging
import math
import re
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from pydantic import ValidationError

from ...errors import InputError, explain
from ...features.rulebook import Rulebook
from ...llm.scheduler import DEFAULT_MODEL, LLM
from ...llm.weights.store import is_fetched
from ..form import EXCHANGES, Form
from ..grammar import bare, is_deed, verbs_of
from ..levers import levers_of, specials_of, trips_of
from ..questioner import Questioner, best
from .stated import NUMBER, numbers_in, with_stated

log = logging.getLogger("llmabm")

#: The author of a run on the default model. It names places and partners better than that model does.
DEFAULT_AUTHOR = "HuggingFaceTB/SmolLM3-3B"
AUTHOR_BYTES = 6.2e9

_GOODS = ("thing", "lasts", "where", "partner")
#: The lines that follow each type, as in the examples.
_LINES = {
    "activity": ("where", "partner", "replaces", "helps", "price", "every_days", "hours"),
    "travel": ("mode", "partner", "trip", "price"),
    "buying": (*_GOODS, "replaces", "helps", "price", "chore", "chore_where", "every_days"),
    "selling": (*_GOODS, "helps", "price", "every_days"),
    "giving": (*_GOODS, "helps", "every_days"),
    "borrowing": (*_GOODS, "helps", "every_days"),
    "earning": ("where", "pay", "every_days", "hours"),
    "delivery": ("thing", "lasts", "replaces", "helps", "price", "every_days"),
    "facility": ("opens", "replaces", "helps", "price", "every_days", "hours", "shelter", "pays"),
    "staff": ("job", "where", "handed", "helps", "pays"),
}
#: The field that a line fills, where it has another name.
_FIELDS = {"trip": "replaces", "opens": "where", "handed": "thing", "pay": "price"}
_MOST_TOKENS = 6
# These were chosen for the default author, on wishes that are not held out.
_SURE = math.log(0.85)
#: How sure it must be to say yes. It leans towards yes, and most of all about a mood.
_YES_PLAIN, _YES, _YES_SURE = 0.55, 0.8, 0.87
#: The chance of "nobody" from which a deed is done alone, and the same if the wish names someone.
_ALONE, _ALONE_IF_NAMED = 0.12, 0.56
_NEVER = 100
_LEAN = 1.2  # log-odds, for or against an answer that the wish's own words make likely
_A_WAY = 0.65  # a cosine
_WORTH_ASKING = 0.3  # a cosine


def choose_author(llm: LLM, named: str | None) -> LLM:
    """Return the model that was named, or else the best one that suits the run's own."""
    if named is None and llm.identity()["name"] == DEFAULT_MODEL:
        if not is_fetched(DEFAULT_AUTHOR):
            log.warning(
                "Drafts are written by %s, which will now be downloaded (%.1f GB). "
                "To do without it, use --set author_llm=%s.",
                DEFAULT_AUTHOR,
                AUTHOR_BYTES / 1e9,
                DEFAULT_MODEL,
            )
        named = DEFAULT_AUTHOR
    return llm.sibling(named) if named and named != llm.identity()["name"] else llm


def _is_needed(line: str, found: Mapping[str, Any]) -> bool:
    """Tell whether a draft can use a line, given those before it."""
    is_kept, has_chore = found.get("lasts") == "years", bool(found.get("chore"))
    return {
        "replaces": not is_kept,
        "chore": is_kept,
        "chore_where": has_chore,
        "every_days": has_chore or not (is_kept or found.get("replaces")),
        "hours": not found.get("replaces"),
    }.get(line, True)


class Author:
    """Fills in forms for one model. Attempt 0 takes the likeliest answers, and later ones draw from them."""

    def __init__(self, questioner: Questioner, rulebook: Rulebook, attempt: int = 0) -> None:
        self._questioner, self._words, self._attempt = questioner, questioner.form_words, attempt
        self._levers, self._trips = levers_of(rulebook), trips_of(rulebook)
        self._specials = specials_of(rulebook)
        self._wish, self._lines = "", list[str]()

    async def describe(self, wish: str, problems: Sequence[str] = ()) -> Form:
        """Return the form for a wish. `problems` are why the last one failed."""
        labels = self._words.labels
        self._wish, self._lines = wish.lower(), [f"{labels['wish']}: {wish}"]
        self._lines += [f"{labels['failed']}: {' '.join(each.split())[:200]}" for each in problems[:2]]
        found: dict[str, Any] = {}
        if special := await self._special(wish):
            label = labels["target"].replace("DEED", self._specials[special].verb or "")
            return Form(type="activity", replaces=special, where=await self._written(label))
        if not is_deed(wish, self._questioner.words):
            found["deed"] = await self._written(labels["deed"], labels["infinitive"], 2 * _MOST_TOKENS)
        found["type"] = await self._type(wish, found.get("deed", wish), may_give_up=not problems)
        for line in _LINES.get(found["type"], ()):
            if _is_needed(line, found):
                found[_FIELDS.get(line, line)] = await self._answer(line, found)
        return with_stated(Form.model_validate(found), wish, self._words)

    async def revise(self, form: Form, change: str) -> Form:
        """Return a form with a researcher's change made, or raise an InputError if it is not understood."""
        settings, change = self._words.settings, " ".join(change.split())
        facts = {"examples": self._words.changes.strip(), "settings": ", ".join(settings.values())}
        said = await self._questioner.write("revise", 40, ("\n",), 0, change=change, **facts)
        fields, changed = {label.lower(): field for field, label in settings.items()}, dict[str, Any]()
        used: list[float] = []
        for label, _, value in (part.partition("=") for part in said.split(";")):
            # A weak author gives the one number that it was told to every setting.
            is_spent = any(numbers_in(change).count(n) == used.count(n) > 0 for n in numbers_in(value))
            if (field := fields.get(label.strip().lower())) and not is_spent:
                changed[field] = self._setting(field, value.strip())
                used += numbers_in(value)
        try:
            revised = Form.model_validate(form.model_dump() | changed)
        except ValidationError as error:
            raise InputError(f"The author read that as {said!r}, but {explain(error)}.") from None
        if not changed:
            raise InputError(
                f"The author found no setting in {change!r}. A change in words can set: "
                f"{', '.join(fields)}. For anything else, edit the draft's file."
            )
        # A number that is not among the researcher's own words is still the author's guess.
        given = {0, *numbers_in(change)}
        stated = {field for field in changed if getattr(revised, field) in given}
        return revised.model_copy(update={"stated": tuple(sorted({*form.stated} - {*changed} | stated))})

    async def _type(self, wish: str, deed: str, *, may_give_up: bool) -> str:
        """Setting a wish aside loses it, so the author must be sure of that."""
        known, label = self._words.options["type"], self._words.labels["type"]
        said = re.findall("[a-z]+", wish.lower()) or [wish]
        cued = (
            types
            for verb, types in self._words.verbs.items()
            if deed.startswith(f"{verb} ") and (wish == deed or verb in said)
        )
        options = {name: known[name] for name in next(cued, known) if name != "travel" or self._trips}
        scores = (await self._questioner.weigh("describe", options, **self._facts(f"{label}:"))).log_scores
        if may_give_up and (name := best(scores)) not in _LINES and scores[name] > _SURE:
            return name
        options = {name: each for name, each in options.items() if name in _LINES}
        return await self._scored(label, options, self._leanings(wish, said))

    def _leanings(self, wish: str, said: list[str]) -> dict[str, float]:
        """Return what a wish's own words say for and against each type."""
        nearest = self._questioner.embed(said) @ self._questioner.embed(self._words.ways).T
        if nearest.max() < _A_WAY or re.search(self._words.outing, wish):
            offsets: dict[str, float] = {"travel": -_NEVER}
        else:  # a bare verb gives the author too little to go on
            offsets = {"travel": _LEAN if len(said) > 1 else _NEVER}
        if "my" in said or said[0] in self._words.residents:
            offsets |= {"facility": -2 * _LEAN, "staff": -2 * _LEAN}
        elif "who" in said[:3]:
            offsets["staff"] = 2 * _LEAN
        return offsets

    async def _special(self, wish: str) -> str | None:
        """Return the action of the scenario's own occasions, such as a crime, that a wish is a form of."""
        meanings = {name: action.means or action.says for name, action in self._specials.items()}
        likeness = self._questioner.likeness(wish, meanings)
        if not likeness or likeness[name := best(likeness)] < _WORTH_ASKING:
            return None
        verbs = " or ".join(verbs_of(self._specials[name], self._questioner.words))
        label = self._words.labels["is_like"].replace("DEED", verbs)
        if await self._is_so(label, _YES_PLAIN):
            return name
        self._lines.pop()
        return None

    def _setting(self, field: str, value: str) -> str | None:
        if field == "where":
            return value
        if field in ("partner", "replaces"):
            options = self._words.options["partner"] if field == "partner" else self._trip_words()
            name = best(self._questioner.likeness(value, options))
            return None if name == "nothing" else name
        return number[0].replace(",", "") if (number := NUMBER.search(value)) else value

    async def _answer(self, line: str, found: Mapping[str, Any]) -> object:
        labels, options = self._words.labels, self._words.options
        if line == "helps":
            return [name for name in self._levers if await self._helps(name, found)]
        if line in ("replaces", "trip"):  # the author tends to name a trip that travel does not
            name = await self._scored(
                labels[line], self._trip_words(), {"nothing": 2 * _LEAN * (line == "trip")}
            )
            return name if name in self._trips else None
        if line in ("shelter", "pays"):
            return await self._is_so(labels[line], _YES)
        if line in ("price", "pay"):
            number = NUMBER.match(await self._written(labels[line], "$"))
            return min(float(number[0].replace(",", "")), 1e9) if number else 0
        if line == "partner":
            return await self._partner(needed=found["type"] in EXCHANGES)
        if line in options:
            return await self._scored(labels[line], options[line])
        text = bare(await self._written(labels[line]), self._questioner.words, keep_own=True)
        if text in ("none", "nothing"):
            return ""
        is_copied = re.search(rf"\b{re.escape(text)}\n", self._words.examples) and text not in self._wish
        if line == "thing" and is_copied and text not in self._levers:  # as a very small author does
            return bare(self._wish.partition(" ")[2], self._questioner.words)
        return text

    async def _partner(self, *, needed: bool) -> str:
        """The kinds of partner count together against nobody."""
        label, options = self._words.labels["partner"], self._words.options["partner"]
        chances = await self._questioner.weigh("describe", options, **self._facts(f"{label}:"))
        said = re.findall("[a-z']+", self._wish)
        needed = needed or any(
            word in said[1:] for name in ("friends", "neighbours") for word in options[name]
        )
        named = {*said} & {*self._words.company, *(word for each in options.values() for word in each)}
        is_remote = bool({*said} & {*self._words.remote})
        if not (needed or (named and is_remote)) and chances["nobody"] >= (
            _ALONE_IF_NAMED if named else _ALONE
        ):
            self._lines.append(f"{label}: {options['nobody'][0]}")
            return "nobody"
        name = await self._scored(label, options, {"nobody": -_NEVER})
        return "friends" if name == "household" and is_remote else name

    async def _helps(self, name: str, found: Mapping[str, Any]) -> bool:
        words, lever = name.replace("_", " "), self._levers[name]
        label = self._words.labels["more" if lever.step > 0 else "less"].replace("VARIABLE", words)
        if found["type"] == "activity":
            least = {"nobody": _YES_SURE, "household": _YES}.get(found["partner"], _YES_PLAIN)
            return await self._is_so(label, _YES_SURE if lever.is_stock else least)
        if not lever.is_stock or found.get("lasts") == "years":
            return await self._is_so(label, _YES)
        if words in found.get("thing", ""):
            self._lines.append(f"{label}: yes")
            return True
        return await self._is_so(label, _YES_PLAIN)

    async def _is_so(self, label: str, least: float) -> bool:
        offsets = {"yes": math.log((1 - least) / least)}
        return await self._scored(label, self._words.options["helps"], offsets) == "yes"

    def _trip_words(self) -> dict[str, Sequence[str]]:
        """Each trip's name and usual place. No two options may share a wording."""
        options: dict[str, Sequence[str]] = dict(self._words.options["replaces"])
        for name, action in self._trips.items():
            place = bare(action.noun or "", self._questioner.words)
            words = [name.replace("_", " "), action.counts_as, place if place != "home" else None]
            words += [word for kind in action.to for word in self._questioner.words.kinds.get(kind, ())]
            taken = {word for each in options.values() for word in each}
            if own := [word for word in dict.fromkeys(words) if word and word not in taken]:
                options[name] = own
        return options

    async def _scored(
        self, label: str, options: Mapping[str, Sequence[str]], offsets: Mapping[str, float] | None = None
    ) -> str:
        chances = await self._questioner.weigh("describe", options, **self._facts(f"{label}:"))
        chances = chances.adjusted(1, {k: v for k, v in (offsets or {}).items() if k in options})
        stream = np.random.default_rng([self._attempt, len(self._lines)])
        name = chances.pick(stream.random()) if self._attempt else best(chances)
        self._lines.append(f"{label}: {options[name][0]}")
        return name

    async def _written(self, label: str, lead: str = "", most: int = _MOST_TOKENS) -> str:
        facts = self._facts(f"{label}: {lead}")
        text = await self._questioner.write("describe", most, ("\n", "(", "/"), self._attempt, **facts)
        text = " ".join(re.split(r",\s|\s(?:or|and)\s", text)[0].split()).strip(" .")
        self._lines.append(f"{label}: {lead}{text}")
        return text.lower()

    def _facts(self, opening: str) -> dict[str, str]:
        return {"examples": self._words.examples.strip(), "form": "\n".join([*self._lines, opening.strip()])}
