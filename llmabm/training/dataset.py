"""Synthetic questions about a town's places, with answers from its map, and the blocks that are held out."""

from dataclasses import dataclass
from typing import Annotated, Literal

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from pydantic import BaseModel, Field
from scipy.spatial import KDTree

from ..errors import InputError
from ..io.settings import read_settings
from ..llm.questions import Choice
from ..llm.soft import SoftTokens
from ..llm.templates import Templates
from ..perception.embeddings import PlaceEmbeddings
from ..perception.surroundings import CELL, NEAR_METRES, Surroundings
from ..world.town import Town

type Rows = NDArray[np.intp]

BLOCK_METRES = 500
#: Two places this far apart have no building in the surroundings of both, from which their answers come.
GAP_METRES = round(2 * NEAR_METRES * (1 + CELL * 0.75), -1)
ON_MAIN_ROAD_METRES = 40
#: Where a question has no answer, as "houses or flats" has none among factories.
UNANSWERED = -1

_HELD_OUT = 0.25
_DRAWS = 100
_FEWEST, _PLENTY = 10, 150


class Frame(BaseModel):
    """The words around a place."""

    system: str
    before: str
    after: str


class Question(BaseModel):
    """One thing to ask about a place."""

    title: str
    begin: Annotated[list[str], Field(min_length=1)]
    answers: tuple[str, str]
    new_begin: str
    new_answers: tuple[str, str]


class _Questions(BaseModel):
    frame: Annotated[list[Frame], Field(min_length=1)]
    new_frame: Frame
    question: dict[Literal["use", "density", "road", "dwellings", "park"], Question]


def answers_of(town: Town) -> pd.DataFrame:
    """Return a column for each question: 0 for its first answer, 1 for its second, or UNANSWERED."""
    near = Surroundings(town).near
    homes, shops, others = near["home"], near["shops"], near[["workplace", "school", "health"]].sum(axis=1)
    clear = (homes != shops) & (np.maximum(homes, shops) >= others)
    usual = near["floor_ratio"][~town.places["out_of_town"]].median()
    answers = {
        "use": np.where(clear, shops > homes, UNANSWERED),
        "density": near["floor_ratio"] <= usual,
        "road": near["to_main_road"] > ON_MAIN_ROAD_METRES,
        "dwellings": np.where(near["dwellings"] > 0, near["flat_share"] > 0.5, UNANSWERED),
        "park": near["to_park"] > NEAR_METRES,
    }
    return pd.DataFrame(answers).astype(int)


@dataclass(frozen=True, eq=False)
class Dataset:
    """The questions that a town has enough examples for.

    Attributes:
        answers: A row for each place, and a column for each of `questions`.
        train: The places to train on.
        held_out: The places to score on.
    """

    prompts: Templates
    frames: list[Frame]
    new_frame: Frame
    questions: list[Question]
    answers: NDArray[np.int64]
    train: Rows
    held_out: Rows
    notes: list[str]

    @classmethod
    def of(cls, embeddings: PlaceEmbeddings, prompts: Templates, seed: int) -> "Dataset":
        """Answer the questions from the map, and split the places that have vectors of their own."""
        words, town = read_settings(prompts.find("perception/questions.toml"), _Questions), embeddings.town
        questions, answers = list(words.question.values()), answers_of(town)[list(words.question)].to_numpy()
        rows = np.flatnonzero(embeddings.covered)
        sides = split(town.places[["x", "y"]].to_numpy()[rows], answers[rows], seed)
        train, held_out = (rows[side] for side in sides)
        usable = np.minimum(_counts(answers[train]), _counts(answers[held_out])).min(axis=0) >= _FEWEST
        if not usable.any():
            raise InputError(
                f"{town.name} is too small or too uniform to train on: no question has {_FEWEST} places with "
                f"each answer both in and outside the held-out {BLOCK_METRES} m blocks. Use a larger town."
            )
        notes = [
            f"Trained on {len(train):,} places. Held out {len(held_out):,}, in {BLOCK_METRES} m blocks, and "
            f"left out the {len(rows) - len(train) - len(held_out):,} within {GAP_METRES:g} m of those."
        ]
        if unasked := [question.title for question, used in zip(questions, usable, strict=True) if not used]:
            notes.append(
                "These questions were not asked, because too few places have each answer: "
                f"{'; '.join(unasked)}."
            )
        asked = [question for question, used in zip(questions, usable, strict=True) if used]
        return cls(prompts, words.frame, words.new_frame, asked, answers[:, usable], train, held_out, notes)

    def having(self, rows: Rows, question: int, answer: int) -> Rows:
        """Return those of some places that have one answer to one question."""
        return np.compress(self.answers[rows, question] == answer, rows)

    def choice(self, question: int, place: str | SoftTokens, wording: int | None) -> Choice:
        """Ask about a place in one of the wordings for training, or with None in the new one."""
        asked = self.questions[question]
        if wording is None:
            frame, begin, answers = self.new_frame, asked.new_begin, asked.new_answers
        else:
            turn, which = divmod(wording, len(self.frames))
            frame, begin, answers = self.frames[which], asked.begin[turn % len(asked.begin)], asked.answers
        facts = frame.model_dump() | {"place": place, "begin": begin}
        return Choice.of(self.prompts.render("perception/question", facts), answers)


def split(xy: NDArray[np.float64], answers: NDArray[np.int64], seed: int) -> tuple[Rows, Rows]:
    """Return the rows to train on, and those of the held-out blocks, with a gap between the two.

    Shops crowd into a few blocks, so the draw is kept that best gives both sides every answer.
    """
    _, block = np.unique((xy - xy.min(axis=0)) // BLOCK_METRES, axis=0, return_inverse=True)
    count, random = block.max() + 1, np.random.default_rng(seed)
    beside = np.zeros((count, len(xy)), dtype=bool)
    for each in range(count):
        beside[each] = KDTree(xy[block == each]).query(xy, distance_upper_bound=GAP_METRES)[0] < np.inf

    def draw() -> tuple[Rows, Rows]:
        chosen = random.choice(count, max(1, round(_HELD_OUT * count)), replace=False)
        return np.flatnonzero(~beside[chosen].any(axis=0)), np.flatnonzero(np.isin(block, chosen))

    def balance(sides: tuple[Rows, Rows]) -> float:
        return sum(float(np.log1p(np.minimum(_counts(answers[side]), _PLENTY)).sum()) for side in sides)

    return max((draw() for _ in range(_DRAWS)), key=balance)


def _counts(answers: NDArray[np.int64]) -> NDArray[np.int64]:
    return np.array([(answers == answer).sum(axis=0) for answer in (0, 1)])
