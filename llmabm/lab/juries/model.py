"""A fitted model of every annotator, which juries are drawn from. On disk it is one JSON file of numbers."""

import hashlib
import math
import os
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, fields, replace
from functools import cache
from numbers import Integral, Real
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from ...errors import InputError
from ...io.folder import PathLike, read_json
from ...io.text import fold
from ...llm.embedder import DEFAULT_EMBEDDER
from ..folder import FORMAT, ResultsFolder
from ..surveys.answers import columns_among
from . import columns
from .effects import Array
from .jury import Jury, Rule
from .predictor import Predictor, embed
from .ratings import ANNOTATOR, SIMULATED, as_table, joined
from .report import group_table, model_page
from .simulated import Simulated
from .verdicts import Panel, Verdict

type Texts = Iterable[str] | pd.DataFrame | PathLike

#: An odd number has one jury in the middle.
JURIES = 101

_TOOL = "jury-model"
_PLAIN = ("labels", "columns", "about", "embedder")


def text_key(text: str) -> str:
    """Return a hash by which a text is recognised, so that a saved model need not hold it."""
    return hashlib.blake2b(" ".join(text.split()).encode(errors="replace"), digest_size=8).hexdigest()


@dataclass(frozen=True, eq=False)
class JuryModel:
    """What `fit` and `load` return.

    Attributes:
        annotators: Each one's attributes, by id.
        scale: The lowest and the highest rating.
        labels: The number for each word, if the ratings were words.
        columns: The names that the table had for the "annotator", "text" and "rating".
        accuracy: Errors on held-out texts, beside those of simpler predictors.
        about: What it was fitted to.
        embedder: The embedding model.
    """

    annotators: pd.DataFrame = field(repr=False)
    scale: tuple[float, float]
    labels: dict[str, float]
    columns: dict[str, list[str]]
    accuracy: pd.DataFrame = field(repr=False)
    about: str
    embedder: str
    _predictor: Predictor = field(repr=False)
    _rated: Mapping[str, float] = field(repr=False)

    def predict(self, texts: Texts, *, progress: bool = True) -> pd.DataFrame:
        """Return a row for each text, with each annotator's predicted rating. See `judge_all`."""
        words, _ = self._read(texts)
        return pd.DataFrame(self._predict(words, self._embed(words, progress)), words, self.annotators.index)

    def judge(
        self,
        text: str,
        jury: Jury | None = None,
        *,
        simulated: Simulated | None = None,
        juries: int = JURIES,
        seed: int = 1,
    ) -> Verdict:
        """Return the verdict on one text. The arguments are those of `judge_all`."""
        if not isinstance(text, str):
            raise InputError("judge takes one text. For several, use judge_all.")
        return self.judge_all([text], jury, simulated=simulated, juries=juries, seed=seed, progress=False)[0]

    def judge_all(
        self,
        texts: Texts,
        jury: Jury | None = None,
        *,
        simulated: Simulated | None = None,
        juries: int = JURIES,
        seed: int = 1,
        progress: bool = True,
    ) -> list[Verdict]:
        """Return the verdict on each text.

        Args:
            texts: A list, or a DataFrame or a file with a column "text" or the ratings' own text columns.
            jury: The default is 12 seats that are open to anyone.
            simulated: Personas for the seats that have `simulated=yes`.
            juries: How many to draw.
            seed: For those draws.
            progress: Whether to show progress on standard error.
        """
        jury = Jury() if jury is None else jury
        if not isinstance(jury, Jury):
            raise InputError(f'Give the jury as Jury(["6 gender=Woman"]), not as {jury!r:.80}.')
        if not isinstance(juries, Integral) or not 1 <= juries <= 100_000:
            raise InputError(f"juries must be a whole number from 1 to 100,000, not {juries!r}.")
        threshold = self._threshold(jury)
        words, rows = self._read(texts)
        people, personas = simulated._join(self.annotators) if simulated else (self.annotators, [])
        panel = Panel(people, juries, seed)
        panel.sources = {"fitted_to": self.about, "embedder": self.embedder}
        quotas = [jury._with_open_seats(rule) for rule in (*jury.rules, None)]
        for each in quotas:  # a rule that cannot be met is an error, even before any text meets it
            panel.seat(each)
        wanted = [
            np.any([panel.pool(seats.where) for seats in each], axis=0) & ~panel.real for each in quotas
        ]
        if simulated and not np.any(wanted):
            raise InputError('No seat is for a simulated juror. Add a quota such as "3 simulated=yes".')

        vectors = self._embed(words, progress)
        chosen = [self._first(jury.rules, *each) for each in zip(words, rows, vectors, strict=True)]
        predictions = np.full((len(words), len(people)), math.nan)
        predictions[:, : len(self.annotators)] = self._predict(words, vectors)
        for number, needed in enumerate(wanted):
            if simulated and needed.any() and (at := [i for i, rule in enumerate(chosen) if rule == number]):
                asked = [personas[i - len(self.annotators)] for i in np.flatnonzero(needed)]
                shown = [words[i] for i in at]
                found, record = simulated._rate(asked, shown, self.scale, self.labels, progress)
                predictions[np.ix_(at, needed)], panel.sources[SIMULATED] = found, record
        names = [*(rule.name or f"rule {i + 1}" for i, rule in enumerate(jury.rules)), ""]
        return [
            Verdict(
                text, quotas[i], names[i], threshold, self.scale, text_key(text) in self._rated, panel, row
            )
            for text, i, row in zip(words, chosen, predictions, strict=True)
        ]

    def save(self, out: PathLike, *, overwrite: bool = False) -> Path:
        """Write the model, accuracy.csv, groups.csv and report.html into a folder, which `load` reads."""
        folder, predictor = ResultsFolder(out, _TOOL, overwrite), self._predictor
        record = {name: getattr(self, name) for name in (*_PLAIN, "scale")}
        record |= {
            "accuracy": self.accuracy.to_dict("list"),
            "annotators": self.annotators.reset_index().to_dict("list"),
            "predictor": {each.name: getattr(predictor, each.name).tolist() for each in fields(Predictor)},
            "rated": self._rated,
        }
        groups = group_table(self.annotators, predictor.effects[:, 0])
        page = model_page(self.about, self.accuracy, groups)
        return folder.write(record, {"accuracy": self.accuracy, "groups": groups}, page)

    def _read(self, texts: Texts) -> tuple[list[str], list[dict[str, Any]]]:
        """Return the texts, and the row of each. In a table, a text that is repeated counts once."""
        if isinstance(texts, pd.DataFrame | str | os.PathLike):
            cells = as_table(texts, [*self.columns["text"], *columns.TEXTS]).cells
            if not set(map(fold, self.columns["text"])) <= set(map(fold, cells)):
                parts = columns.called(cells, ["text"]) or columns.called(cells, columns.TEXTS)
            else:
                parts = columns_among(self.columns["text"], cells)
            if not parts:
                raise InputError('The table of texts needs a first line that names a column "text".')
            found = joined(cells, parts).drop_duplicates()
            found = found[found != ""]
            words, rows = list(found), cells.loc[found.index].to_dict("records")
        else:
            words = list(texts)
            rows = [{} for _ in words]
        if not words or not all(isinstance(text, str) and text.strip() for text in words):
            raise InputError("Give at least one text to judge, and none that is blank.")
        return words, rows

    def _embed(self, texts: Sequence[str], progress: bool) -> Array:
        vectors = embed(self.embedder, texts, progress)
        if vectors.shape[1] != len(self._predictor.centre):
            raise InputError(f"{self.embedder} is not the embedder that this model was fitted with.")
        return vectors

    def _predict(self, texts: Sequence[str], vectors: Array) -> Array:
        guesses = zip(texts, self._predictor.level(vectors), strict=True)
        levels = np.array([self._rated.get(text_key(text), guess) for text, guess in guesses])
        departures = self._predictor.features(vectors, levels) @ self._predictor.effects.T
        return np.asarray(np.clip(levels[:, None] + departures, *self.scale))

    def _first(self, rules: Sequence[Rule], text: str, row: Mapping[str, Any], vector: Array) -> int:
        """Return the number of the first rule that applies, or the number of rules if none does."""

        def likeness(topic: str) -> float:
            return float(vector @ _topic(self.embedder, topic))

        return next((i for i, rule in enumerate(rules) if rule.applies(text, row, likeness)), len(rules))

    def _threshold(self, jury: Jury) -> float:
        low, high = self.scale
        if jury.threshold is None:
            return (low + high) / 2
        if not isinstance(jury.threshold, Real) or not low < jury.threshold <= high:
            raise InputError(
                f"The threshold must be above {low:g} and at most {high:g}, not {jury.threshold!r}."
            )
        return float(jury.threshold)


def load(folder: PathLike, *, embedder: PathLike | None = None) -> JuryModel:
    """Read what `JuryModel.save` wrote. An embedder other than the default must be named again."""
    path = Path(folder).expanduser()
    file = path / f"{_TOOL}.json" if path.is_dir() else path
    if file.suffix != ".json" or not file.exists():
        raise InputError(
            f"{path} is not a fitted jury model. Make one with `llmabm jury fit RATINGS --out DIR`."
        )
    model = read_json(file, FORMAT, _from_record, "If it is a jury model, fit it again.")
    if not embedder and model.embedder != DEFAULT_EMBEDDER:
        raise InputError(
            f"This model was fitted with the embedder {model.embedder!r}. For safety, llmabm does not open "
            "or download a file just because a saved model names it, so name it yourself with --embedder."
        )
    return replace(model, embedder=os.fspath(embedder)) if embedder else model


def _from_record(record: dict[str, Any]) -> JuryModel:
    predictor = Predictor(**{name: np.array(values, float) for name, values in record["predictor"].items()})
    annotators = pd.DataFrame(record["annotators"], dtype=str).set_index(ANNOTATOR)
    low, high = map(float, record["scale"])
    # One prediction tries every array against the others.
    probe = predictor.centre[None]
    tried = predictor.features(probe, predictor.level(probe)) @ predictor.effects.T
    if tried.shape != (1, len(annotators)) or not np.isfinite(tried).all() or not record["columns"]["text"]:
        raise ValueError("its parts do not fit together")
    return JuryModel(
        annotators=annotators,
        scale=(low, high),
        accuracy=pd.DataFrame(record["accuracy"]),
        _predictor=predictor,
        _rated={key: float(level) for key, level in record["rated"].items()},
        **{name: record[name] for name in _PLAIN},
    )


@cache
def _topic(embedder: str, topic: str) -> Array:
    return np.asarray(embed(embedder, [topic], progress=False)[0])
