"""One call that turns places into a fact for a prompt, in whichever way the run perceives."""

import logging
from collections.abc import Sequence
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Literal, get_args

import numpy as np

from ..errors import InputError, suggest
from ..llm.soft import SoftTokens, check_reader
from ..llm.templates import templates
from ..modelling.host import host_of
from ..report.section import Section
from .adapter import PlaceAdapter
from .codebook import Codebook
from .describing import Neighbourhoods, Words
from .embeddings import PlaceEmbeddings, Sources, place_embeddings

if TYPE_CHECKING:
    from ..modelling.town_model import TownModel

log = logging.getLogger("llmabm")

Mode = Literal["text", "described", "embedded"]

NEIGHBOURHOODS = 8
_MOST_CLUSTERS = 4096


class Perception:
    """How a model's agents perceive places. Whatever `of` returns can follow "an area of" in a template.

    Args:
        model: Gives the town, the wording and the language model.
        mode: "text" names what the places mostly are. "described" words the kind of neighbourhood that their
            vector falls in. "embedded" gives the vector itself, as soft tokens.
        embeddings: What `place_embeddings` takes or returns. By default they are computed from the map.
        adapter: For "embedded", the file that `llmabm train adapter` wrote.
        neighbourhoods: For "described", the most kinds.
        codebook: For "embedded", round each vector to one of so many, so that places share answers.

    Example:
        >>> self.perception = llmabm.perception.Perception(self, "described")  # in the model
        >>> self.prompt("stroll", place=self.model.perception.of(self.place))  # in an agent
    """

    def __init__(
        self,
        model: "TownModel",
        mode: Mode = "text",
        *,
        embeddings: Sources | PlaceEmbeddings = None,
        adapter: str | Path | None = None,
        neighbourhoods: int = NEIGHBOURHOODS,
        codebook: int | None = None,
    ) -> None:
        if mode not in get_args(Mode):
            raise InputError(f"perception cannot be {mode!r}. {suggest(str(mode), get_args(Mode))}")
        _check_clusters("neighbourhoods", neighbourhoods)
        if codebook is not None:
            _check_clusters("codebook", codebook)
        ignored: dict[str, object] = {"adapter": adapter, "codebook": codebook} if mode != "embedded" else {}
        ignored |= {"embeddings": embeddings} if mode == "text" else {}
        ignored |= {"neighbourhoods": neighbourhoods != NEIGHBOURHOODS} if mode != "described" else {}
        for name in (name for name, value in ignored.items() if value):
            log.warning("%s has no effect with perception=%s.", name, mode)
        self.mode, self._town, self._prompts = mode, model.town, model.prompts
        self._seen: dict[tuple[int, ...], str | SoftTokens] = {}
        self._adapter: PlaceAdapter | None = None
        self._caveats: list[str] = []
        if mode == "embedded":
            self._adapter, self._caveats = _adapter_for(model, adapter)
        self.embeddings = None if mode == "text" else place_embeddings(model.town, embeddings)
        self._kinds: Neighbourhoods | None = None
        self._codebook: Codebook | None = None
        if self.embeddings and mode == "described":
            self._kinds = Neighbourhoods(self.embeddings, self._words, neighbourhoods)
        if self.embeddings and self._adapter:
            self._caveats += self._adapter.check(self.embeddings)
            for caveat in self._caveats:
                log.warning("%s", caveat)
            if codebook:
                self._codebook = Codebook(self.embeddings.vectors[self.embeddings.covered], codebook)

    def of(self, places: int | str | Sequence[int | str]) -> str | SoftTokens:
        """Return what is perceived of a row of `town.places`, or of several as one area, by their mean."""
        listed = np.atleast_1d(np.array(places, object))
        rows = (int(x) if isinstance(x, np.integer) else x for x in listed)
        key = tuple(self._town.row_of(x) if isinstance(x, str) else x for x in rows)
        if (seen := self._seen.get(key)) is None:
            count = len(self._town.places)
            if not key or not all(type(row) is int and 0 <= row < count for row in key):
                raise InputError(
                    f"Perceive one or more places by their rows, 0 to {count - 1}: {places!r:.60}."
                )
            seen = self._seen[key] = self._perceive(list(key))
        return seen

    def report_sections(self) -> list[Section]:
        """Return a part for the report, on what the agents were given. For "text" there is none."""
        if self.embeddings is None:
            return []
        if self._kinds:
            return [_section(self.embeddings, self._kinds)]
        assert self._adapter is not None
        rounded = f", rounded to one of {len(self._codebook.vectors):,}," if self._codebook else ""
        told = (
            f"An area's vector{rounded} reached the model as {len(self._adapter.tensors['b_out'])} soft "
            f"tokens, through the adapter {self._adapter.sha256[:8]}."
        )
        if isinstance(score := self._adapter.about.training.get("balanced_accuracy"), float):
            told += (
                f" On held-out places of {self._adapter.about.town}, its model answered the training "
                f"questions with a balanced accuracy of {score:.0%}, where chance is 50%."
            )
        return [Section("Perception of place", [told, *self.embeddings.report()])]

    def report_limits(self) -> list[str]:
        """Return what a reader of the report should know about it."""
        limits = list(self._caveats)
        if self.embeddings and self.embeddings.coverage < 1:
            limits.append(" ".join(self.embeddings.report()[-2:]))
        if self._adapter:
            limits.append(
                "Soft tokens cannot be read by a person. The adapter was trained on questions about what "
                "places are like, and not on the decisions of this run."
            )
        return limits

    @cached_property
    def _words(self) -> Words:
        return Words.read(self._prompts)

    def _perceive(self, rows: list[int]) -> str | SoftTokens:
        if self.embeddings is None:
            return self._words.plain(self._town.places.iloc[rows])
        vector = self.embeddings.vectors[rows].mean(axis=0, keepdims=True, dtype=float)
        if self._kinds:
            return self._kinds.descriptions[int(self._kinds.codebook.codes(vector)[0])]
        assert self._adapter is not None
        if self._codebook:
            vector = self._codebook.vectors[self._codebook.codes(vector)]
        return self._adapter.tokens(vector[0])

    def __deepcopy__(self, memo: object) -> "Perception":
        return self  # what it returns never changes, so copies of a model share it


def describe_neighbourhoods(
    embeddings: PlaceEmbeddings, neighbourhoods: int = NEIGHBOURHOODS, *, prompts: str | Path | None = None
) -> Section:
    """Return the kinds of neighbourhood that "described" would tell of, as a `table` and a `figure`."""
    _check_clusters("neighbourhoods", neighbourhoods)
    return _section(embeddings, Neighbourhoods(embeddings, Words.read(templates(prompts)), neighbourhoods))


def _section(embeddings: PlaceEmbeddings, kinds: Neighbourhoods) -> Section:
    from .maps import kinds_map  # it loads Matplotlib

    told = (
        f"The embeddings fall into {len(kinds.descriptions)} kinds, which agents are told of in these words."
    )
    text = [*embeddings.report(), told]
    return Section("Kinds of neighbourhood", text, kinds_map(embeddings, kinds), kinds.table(embeddings))


def _check_clusters(name: str, count: object) -> None:
    if not isinstance(count, int | np.integer) or not 2 <= count <= _MOST_CLUSTERS:
        raise InputError(f"{name} must be a whole number from 2 to {_MOST_CLUSTERS:,}, not {count!r}.")


def _adapter_for(model: "TownModel", path: str | Path | None) -> tuple[PlaceAdapter, list[str]]:
    """Return an adapter and any caveats about it. Refuse it now if none of the run's models can use it."""
    if not path:
        raise InputError(
            "perception=embedded needs an adapter. Make one with `llmabm train adapter`, and give it with "
            "--set adapter=FILE. perception=described needs none."
        )
    adapter = PlaceAdapter.read(path)
    if model.llm is None:
        return adapter, []
    identities = [llm.identity() for llm in host_of(model).dispatcher.answering(model.llm)]
    able = (each for each in identities if each.get("sha256") == adapter.about.model and "server" not in each)
    check_reader(reader := next(able, identities[0]), adapter.about.model, adapter.about.model_name)
    caveat = "The adapter was trained without this run's LoRA, so its held-out scores may not apply."
    return adapter, [caveat] if "lora_sha256" in reader else []
