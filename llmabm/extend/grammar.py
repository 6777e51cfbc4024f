"""The little English that the loop needs: tidy a wish, find the place in it, and turn it to the agent."""

import re

from ..features.format import Action
from .questioner import Words

_LONG_WISH = 6  # words


def tidied(wish: str, words: Words) -> str:
    """Return a wish as words that follow "to": "I wish I could buy a kite!" becomes "buy a kite"."""
    text = " ".join(wish.replace("\u2019", "'").split()).strip(" .!\"'")[:200]
    openers = "|".join(map(re.escape, sorted(words.openers, key=len, reverse=True)))
    text = re.sub(rf"^(?:(?:{openers}) )+", "", text, flags=re.IGNORECASE)
    first = text.partition(" ")[0]
    if first.lower() in words.articles[:2] and 0 < text.count(" ") < 3:  # only a thing is named
        return f"{words.get} {first.lower()}{text[len(first) :]}"
    return (
        text[0].lower() + text[1:]
        if first[:1].isupper() and first[1:] == first[1:].lower() and first != "I"
        else text
    )


def is_deed(wish: str, words: Words) -> bool:
    """Tell "mend my socks" from a long wish, or a statement such as "People mend their socks"."""
    first, *rest = wish.lower().split() or [""]
    return len(rest) < _LONG_WISH and first not in words.subjects and not re.search("[^su]s$", first)


def splits(wish: str, words: Words) -> list[tuple[str, str]]:
    """Return each way to read a wish as a deed and a place, the likeliest first."""
    parts, found = wish.split(), []
    for at in range(len(parts) - 1, 0, -1):
        if parts[at - 1].lower() in words.prepositions and at > 1:
            found.append((" ".join(parts[: at - 1]), " ".join(parts[at:])))
    if len(parts) > 1:  # the place may be the verb's own object
        found.append((parts[0], " ".join(parts[1:])))
    return found


def verbs_of(action: Action, words: Words) -> list[str]:
    """Return the ways to say what an action does, without its place: "break into", "burgle"."""
    deeds = [deed for each in action.means for deed, _ in splits(each, words)[:1]]
    return list(dict.fromkeys([action.verb or "", *deeds]))


def bare(phrase: str, words: Words, *, keep_own: bool = False) -> str:
    """Drop a leading article. `keep_own` spares one that says whose it is."""
    first, _, rest = phrase.partition(" ")
    return rest if rest and first.lower() in words.articles[: 4 if keep_own else None] else phrase


def ongoing(phrase: str) -> str:
    """Turn "ride a horse" into "riding a horse", which can follow "I will be"."""
    verb, gap, rest = phrase.partition(" ")
    if not verb.isalpha() or re.fullmatch(r".*[aeiou].*ing", verb):
        return phrase
    if re.fullmatch(r"[^aeiou]*[aeiou][^aeiouwxy]", verb):
        verb += verb[-1]
    elif re.fullmatch(r".+[^eoy]e", verb):
        verb = verb[:-1]
    return f"{verb}ing{gap}{rest}"


def addressed(phrase: str, words: Words) -> str:
    """Turn "call my sister" into "call your sister"."""
    return " ".join(words.second_person.get(word.lower(), word) for word in phrase.split())
