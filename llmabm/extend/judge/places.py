"""Turn the words for a place into somewhere that an action can go."""

from typing import Literal, NamedTuple

from ...world.maps.uses import BUILDING, INTEREST
from ..form import Form
from ..grammar import bare
from ..questioner import Questioner, best

_SAME_NAME, _RELATED = 0.78, 0.55  # cosines


class Site(NamedTuple):
    """Where something is done: at one's "own" home, the "other" agent's, in the "streets" or at a place.

    Attributes:
        to: A kind or label of the "map", or a "new" kind of place.
        kind: The map's kind that it is, or is most like.
    """

    at: Literal["own", "other", "streets", "map", "new"]
    to: str = ""
    kind: str = ""


def site_in(questioner: Questioner, form: Form) -> Site:
    """Return where a form's deed is done. A facility is a place of its own, whatever it is called."""
    site = site_of(questioner, form.where)
    if form.type == "facility" and questioner.vocabulary.places and site.kind in ("", "home"):
        return Site("new", bare(form.where, questioner.words)[:60].strip() or form.type)
    return site


def site_of(questioner: Questioner, place: str) -> Site:
    """Use the map's own label if it has one, then its word for a whole kind, and else a new kind of place."""
    words, places = questioner.words, questioner.vocabulary.places
    name = bare(place, words)
    if not places or not any(letter.isalpha() for letter in name):
        return Site("own")
    known: dict[str, Site] = {
        label: Site("map", label, kind) for kind, labels in places.items() for label in labels
    }
    known |= {word: Site("map", kind, kind) for kind in places for word in (kind, *words.kinds.get(kind, ()))}
    for at in ("own", "other", "streets"):
        known |= dict.fromkeys(questioner.form_words.places[at], Site(at))
    if site := known.get(place) or known.get(name):
        return site
    # Labels that other maps have keep a narrow word, such as "bookshop", from passing for a wide one.
    elsewhere = {
        use.label: Site("new", name[:60].strip(), use.kind)
        for table in (BUILDING, *INTEREST.values())
        for use in table.values()
        if use.kind in places and use.kind != "home"
    }
    known, nearest = elsewhere | known, (0.0, "")
    for part in dict.fromkeys([name, " ".join(name.split()[-2:])]):  # adjectives blur an embedding
        likeness = questioner.likeness(part, {word: [word] for word in known})
        nearest = max(nearest, (max(likeness.values()), best(likeness)))
    site = known[nearest[1]]
    if nearest[0] >= _SAME_NAME:
        return site
    return Site("new", name[:60].strip(), site.kind if nearest[0] >= _RELATED and site.kind != "home" else "")
