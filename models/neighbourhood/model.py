"""A few streets of a real town, two pieces of news, and what became of them."""

import math
import random
from collections.abc import Sequence
from itertools import groupby
from pathlib import Path
from typing import Any, ClassVar

import networkx as nx
import numpy as np

import llmabm
from llmabm.mind import Society, Step

from ..lockdown import Lockdown
from ..lockdown.deep import DeepResidents
from ..lockdown.words import clock
from . import report
from .agents import CANDIDACY, PARTY, Neighbour
from .words import Story

ADULT = 18
#: The neighbours are drawn from this many times as many adults, who live nearest to the middle of the town.
NEARBY = 8


class Neighbourhood(Lockdown):
    """Deep agents who live near each other. One is holding a party, and another standing for the council.

    Args:
        agents: How many neighbours, all adults.
        party_day: The day of the party, counted from 0.
        party_hour: The hour at which it begins.
        lockdown_day: The first locked-down day, counted from 0, or None.
        decision_hours: The hours at which the blocks of a day's plan begin.
        deep: The share of the neighbours who are deep. The others take no part in the story.
        **kwargs: The parameters of the lockdown scenario, such as `minds`.

    Attributes:
        party: The step that those who come take.
        first_ties: The society's graph before anyone had talked.
    """

    has_rules = False
    default_days = 2
    other_options: ClassVar[tuple[str, ...]] = (*Lockdown.other_options, PARTY)

    def __init__(
        self,
        *,
        agents: int = 25,
        party_day: int = 1,
        party_hour: int = 19,
        lockdown_day: int | None = None,
        decision_hours: Sequence[int] = (9, 12, 14, 17, 19),
        deep: float = 1.0,
        **kwargs: Any,
    ) -> None:
        if not isinstance(agents, int) or not isinstance(deep, int | float) or round(agents * deep, 0) < 2:
            raise llmabm.InputError(
                f"This scenario needs at least two deep agents, but agents is {agents} and deep is {deep}."
            )
        if party_day not in range(7):
            raise llmabm.InputError(
                f"party_day must be from 0 to 6, as it is named by weekday, not {party_day}."
            )
        if party_hour not in range(9, 22):
            raise llmabm.InputError(f"party_hour must be a whole hour from 9 to 21, not {party_hour}.")
        kwargs.setdefault("behaviour", "hourly")  # the neighbours plan their own days
        super().__init__(
            agents=agents, lockdown_day=lockdown_day, decision_hours=decision_hours, deep=deep, **kwargs
        )
        self.add_feature(Path(__file__).with_name("party.toml"))
        self.minds: DeepResidents = self.make_minds()
        self.society: Society = self.minds.society
        self.first_ties: nx.Graph = self.society.graph.copy()
        self.neighbours: list[Any] = [life.resident for life in self.minds.lives]

        story = llmabm.read_settings(self.prompts.find("neighbourhood/words.toml"), Story)
        likely = [each for each in self.neighbours if each.inner.manner.split() == story.manner.split()]
        stream = random.Random(f"{self.seed}/story")
        self.host, self.candidate = stream.sample(likely if len(likely) >= 2 else self.neighbours, 2)
        action, start = self.rulebook.actions[PARTY], 24 * party_day + party_hour
        self.party = Step(action, start, start + action.hours, self.host.home)
        day = story.days[self.calendar.date(party_day).weekday()]
        self.host.start_with(PARTY, story.party, self.party, day=day, time=clock(party_hour))
        self.candidate.start_with(CANDIDACY, story.candidacy)

    def make_people(self, count: int | None, **sources: Path | None) -> list[llmabm.Person]:
        """Draw the adults of some households that live near the middle of the town."""
        assert count is not None
        adults = [person for person in super().make_people(None, **sources) if person.age >= ADULT]
        if len(adults) < count:
            raise llmabm.InputError(f"This town has {len(adults):,} adults, so agents cannot be {count:,}.")
        xy = self.town.places[["x", "y"]].to_numpy()
        middle = np.median(xy[[person.home for person in adults]], axis=0)
        adults.sort(key=lambda person: (round(math.dist(xy[person.home], middle)), person.household))
        households = [list(each) for _, each in groupby(adults[: NEARBY * count], lambda p: p.household)]
        random.Random(f"{self.seed}/neighbours").shuffle(households)
        return [person for household in households for person in household][:count]

    def make_resident(self, person: llmabm.Person) -> Neighbour:
        """Make a neighbour."""
        return Neighbour(self, person)

    def summarise_day(self) -> dict[str, Any]:
        """Add how far the news and the ties have got."""
        return super().summarise_day() | {
            "know_of_party": len(self.society.knowers(PARTY)),
            "know_of_candidacy": len(self.society.knowers(CANDIDACY)),
            "density": round(nx.density(self.society.graph), 4),
        }

    def report_results(self) -> dict[str, Any]:
        """Return the measures of Park et al. (2023). Those who knew count the one who knew first."""
        guests = [each for each in self.neighbours if each is not self.host]
        heard = [record for each in guests if (record := each.inner.memory.first_heard(PARTY))]
        kinds = [record.kind for life in self.minds.lives for record in life.memory]
        return {
            "knew_of_party": len(self.society.knowers(PARTY)),
            "knew_of_candidacy": len(self.society.knowers(CANDIDACY)),
            "heard_in_time": sum(record.time < self.party.end - 1 for record in heard),
            "came": sum(each.came for each in guests),
            "host_came": self.host.came,
            "longest_chain": max(len(self.society.chain(each, PARTY)) for each in self.neighbours) - 1,
            "density_before": round(nx.density(self.first_ties), 4),
            "density_after": round(nx.density(self.society.graph), 4),
            "conversations": sum(talks for *_, talks in self.society.graph.edges(data="talks")),
            "messages": len(self.society.messages),
            "memories": len(kinds),
            "insights": kinds.count("reflection"),
        }

    def report_sections(self) -> list[llmabm.Section]:
        """Return who heard from whom, who came, and the network before and after."""
        return report.sections(self)

    def report_limits(self) -> list[str]:
        """Add what the comparison with the published run rests on."""
        return [
            "The published figures are from one run with another model, town and way of talking, so they "
            "are only a rough guide. The network's starting density is set to the published one by "
            "default, and nothing else is matched to that study.",
            "The host and the candidate are drawn from the outgoing neighbours, if there are two. Those are "
            "much likelier to tell others.",
            "Attendance depends on how agents are asked about it, which minds.diary sets. Gossip that an "
            "agent recalls also affects its plans for the day.",
            *super().report_limits(),
        ]
