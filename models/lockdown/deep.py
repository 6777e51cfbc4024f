"""Deep residents, who remember, reflect, plan their day and talk, among the light ones."""

import random
from collections.abc import Sequence
from itertools import combinations
from string import Template
from typing import TYPE_CHECKING, Any

import networkx as nx
from pydantic import BaseModel, Field

import llmabm
from llmabm.mind import Memory, Planner, Reflection, Society, Step

from .agents import Resident
from .mind_settings import Settings

if TYPE_CHECKING:
    from .model import Lockdown

#: Waking at different hours also keeps each group's prompts within the language model's KV cache.
WAKING = (7, 8, 9)
BEDTIME = 22


class DeepWords(BaseModel):
    """The content of prompts/lockdown/deep.toml."""

    names: tuple[str, ...] = Field(min_length=1)
    manners: tuple[str, ...] = Field(min_length=1)
    knows: str
    knows_gist: str
    doing: dict[str, str]


class InnerLife:
    """The parts of one deep resident.

    Attributes:
        manner: Whether it is outgoing, which is all that questions about talking are told of it.
    """

    def __init__(self, resident: Resident, number: int, settings: Settings, words: DeepWords) -> None:
        model, (lap, turn) = resident.model, divmod(number, len(words.names))
        self.resident, self._news = resident, ""
        self.wakes = min(WAKING[number % len(WAKING)], model.decision_hours[0])
        drawn = words.manners[int(resident.draw("manner") * len(words.manners))]
        self.manner = str(resident.persona.get("company", "")) if resident.persona else drawn
        self.memory = Memory(resident, words.names[turn] + (f" {lap + 1}" if lap else ""))
        self.reflection = Reflection(
            self.memory,
            threshold=settings.threshold,
            questions=settings.questions,
            insights=settings.insights,
            recent=settings.recent,
            evidence=settings.evidence,
            tokens=settings.reflection_tokens,
        )
        self.planner = Planner(
            self.memory,
            blocks=model.decision_hours,
            until=max(BEDTIME, model.decision_hours[-1] + 1),
            wording=words.doing,
            where=resident.choose_place,
            about=_everyday,
            diary=settings.diary,
            hourly=settings.hourly,
            aims=settings.aims,
            notices=settings.notices,
            tokens=settings.plan_tokens,
        )

    async def live(self) -> list[Step]:
        """Take in any change in the news, and follow the plan. Reflect at bedtime, if enough has happened."""
        model = self.resident.model
        if model.news and model.news != self._news:
            self.memory.observe(model.news)
        self._news = model.news
        steps = await self.planner.follow()
        if model.hour == BEDTIME:
            await self.reflection.reflect_if_due()
        return steps


class DeepResidents:
    """All of them, and their society. At first each knows their housemates, and a few others at random."""

    def __init__(self, model: "Lockdown", residents: Sequence[Resident], settings: Settings) -> None:
        words = llmabm.read_settings(model.prompts.find("lockdown/deep.toml"), DeepWords)
        self.model, self.settings = model, settings
        self.lives = [InnerLife(r, n, settings, words) for n, r in enumerate(residents)]
        for life in self.lives:
            life.resident.inner, life.resident.name = life, life.memory.name
        self.society = Society(
            residents,
            _first_ties(residents, settings.ties, random.Random(f"{model.seed}/ties")),
            calls=settings.calls,
            own_words=settings.own_words,
            about=_manner,
        )
        for life in self.lives:
            if names := [each.name for each in self._ties_of(life.resident)]:
                known = Template(words.knows).safe_substitute(names=", ".join(names))
                life.memory.observe(known, gist=words.knows_gist)

    def step(self) -> None:
        """One hour: those who are awake follow their plans, and then talk."""
        model = self.model
        for life in self.lives if model.hour == 0 else ():  # so that they can visit those they have met
            homes = [each.home for each in self._ties_of(life.resident)]
            life.resident.friends = [home for home in homes if home != life.resident.home]
        model.step_together([life.resident for life in self.lives if model.hour >= life.wakes], "live")
        if WAKING[-1] <= model.hour < BEDTIME:
            self.society.talk()

    def notice_at_home(self, place: int, text: str, news: str, gist: str) -> None:
        """Give a memory to the deep members of one household at a place, drawn among its dwellings.

        They can pass it on: `news` is how others put it, with $name for the resident, and `gist` is that
        without the name.
        """
        model = self.model
        households = [model.households[number] for number in model.households.by_home().get(place, ())]
        doors = max(len(households), int(model.town.places["dwellings"].iat[place]))
        door = int(model.draw(f"door {place}") * doors)
        for member in households[door].members if door < len(households) else ():
            if life := member.inner:
                topic = f"{gist} ({model.ids[place]}, day {model.day})"
                told = Template(news).safe_substitute(name=life.memory.name)
                life.memory.observe(text, news=llmabm.mind.News(topic, told, gist))

    def limits(self) -> list[str]:
        """Say what a reader of the report should know about them."""
        settings = self.settings
        wording = (
            f"In conversations, {self.society.garbled:,} lines strayed from the news that they were meant "
            "to tell, so that news was not passed on."
            if settings.own_words
            else "The model chooses who speaks and what about, but news passes on word for word."
        )
        return [
            f"{len(self.lives):,} agents are deep, which means that they remember, plan and talk. They talk "
            "only with each other. Their manners and first ties are drawn at random, and their chances to "
            f"talk are assumptions. {wording}",
            f"A reflection uses {settings.recent} recent memories, {settings.questions} questions and "
            f"{settings.insights} insights, where Park et al. (2023) used 100, 3 and 5.",
        ]

    def _ties_of(self, resident: Resident) -> list[Any]:
        ties = self.society.graph.adj.get(resident.unique_id, ())  # one who is removed leaves the graph
        return [self.society.memory_of(tie).agent for tie in sorted(ties)]


def _first_ties(residents: Sequence[Resident], mean: float, stream: random.Random) -> nx.Graph:
    graph = nx.empty_graph(ids := [resident.unique_id for resident in residents])
    for household in dict.fromkeys(resident.household for resident in residents):
        graph.add_edges_from(
            combinations([m.unique_id for m in household.members if m.unique_id in graph], 2)
        )
    missing = round(len(ids) * min(mean, len(ids) - 1) / 2) - graph.number_of_edges()
    while missing > 0:
        if not graph.has_edge(*(pair := stream.sample(ids, 2))):
            graph.add_edge(*pair)
            missing -= 1
    return graph


def _manner(resident: Resident) -> str:
    return resident.inner.manner if resident.inner else ""


def _everyday(resident: Resident) -> str:
    """Even a burglar plans the day as the resident that they also are."""
    return f"{Resident.describe(resident)} {'' if resident.persona else _manner(resident)}"
