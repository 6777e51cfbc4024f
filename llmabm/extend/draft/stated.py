"""The ages, hours and numbers that a wish spells out. They are kept as given, whatever the author says."""

import re
from collections.abc import Iterable
from typing import Any

from ..form import Form
from ..questioner import FormWords

NUMBER = re.compile(r"\d[\d,]*(?:\.\d+)?")
#: A wish names who does it within so many words. Anyone named later is the other party.
_SUBJECT = 3
_SOME_PRICE = 5


def numbers_in(text: str) -> list[float]:
    """Return the numbers that a text has in figures."""
    return [float(each.replace(",", "")) for each in NUMBER.findall(text)]


def with_stated(form: Form, wish: str, words: FormWords) -> Form:
    """Return a form with what its wish spells out."""
    found: dict[str, Any] = {}
    rest, stated = wish.lower(), []

    def take(pattern: str) -> re.Match[str] | None:
        nonlocal rest
        if match := re.search(pattern, rest):
            rest = rest[: match.start()] + "_" * len(match[0]) + rest[match.end() :]
        return match

    for field, before in words.ages.items():
        age, groups = words.groups[field].age, words.groups[field].names
        if match := take(rf"\b{_any_of(before)}[ -](\d\d)s?\b(?! (?:%|k?m|min|deg))"):
            found[field] = int(match[1])
            stated.append(field)
        elif match := take(
            rf"(?:^|\b(?:for|to|on|visits?|gives?|offers?|serves?) )(?:the )?{_any_of(groups)}\b"
        ):
            found[field] = age
        if match and form.partner != "nobody":
            found["ages_are_others"] = len(wish[: match.start()].split()) > _SUBJECT or form.type == "giving"
    if form.type in ("facility", "staff"):
        if match := take(rf"\b(\d{{1,6}}) {_any_of(words.room)}\b"):
            found["capacity"] = int(match[1])
        match = take(rf"^(?:\S+ ){{0,{_SUBJECT + 1}}}?([1-9]\d?|{_any_of(words.counts)}) ")
        if match:
            found["count"] = int(match[1]) if match[1].isdigit() else words.counts.index(match[1]) + 1
        stated += [field for field in ("capacity", "count") if field in found]
    if amounts := numbers_in(rest):
        if form.type in (
            "giving",
            "borrowing",
            "staff",
        ):  # their forms have no price, but may hand over money
            found["price"] = min(amounts[0], 1e9)
        stated += ["price"] * (found.get("price", form.price) in amounts)
    said = set(re.findall("[a-z]+", rest))
    if "free" in said and not amounts and "free time" not in rest:
        found["price"] = 0
    elif said & {*words.paid} and not (form.price or amounts or form.pays):
        found["price"] = _SOME_PRICE
    found["between"] = next((hours for word, hours in words.times.items() if word in rest), None)
    return form.model_copy(update=found | {"stated": tuple(stated)})


def _any_of(words: Iterable[str]) -> str:
    return f"(?:{'|'.join(map(re.escape, words))})"
