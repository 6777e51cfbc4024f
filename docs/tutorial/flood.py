"""Households in central Helsinki decide whether to leave before a flood."""

from pathlib import Path

from shapely import Point

import llmabm

PROMPTS = Path(__file__).parent / "prompts"
HELSINKI = llmabm.load_town("helsinki")
HARBOUR = Point(386_400, 6_671_800)  # in metres, in the town's CRS (UTM zone 35N)
WARNING = "There is a flood warning: the sea will flood the homes by the harbour."
PLANS = {"stay": ["stay at home", "stay home", "go to work"], "leave": ["evacuate", "move to higher ground"]}


class Household(llmabm.TownAgent):
    """One resident, who stands for everyone in the home."""

    def __init__(self, model: "Flood", person: llmabm.Person) -> None:
        super().__init__(model, person)
        self.exposed = self.geometry.distance(HARBOUR) < 800

    def describe(self) -> str:
        """Say what sets this household apart."""
        return "You live by the harbour." if self.exposed else "You live inland."

    async def act(self) -> None:
        """Leave for good, or stay another day."""
        question = self.prompt("flood", news=self.model.news, home=self.describe())
        if await self.choose(question, PLANS) == "leave":
            self.model.space.move(self, self.model.refuge)


class Flood(llmabm.TownModel):
    """The households of `agents` residents, who are warned from day 2."""

    default_days = 4

    def __init__(self, agents: int = 300, prompts: Path = PROMPTS, **kwargs) -> None:
        super().__init__(town=HELSINKI, prompts=prompts, **kwargs)
        self.timeline = llmabm.Timeline([llmabm.Shock("flood warning", WARNING, start=2)])
        self.refuge = self.town.places.query("out_of_town and kind == 'leisure'").index[0]
        people = llmabm.populate(self.town, n=agents, seed=self.seed)
        for person in {person.household: person for person in people}.values():
            Household(self, person)

    def step_agents(self) -> None:
        """Each morning, those who are still at home decide."""
        if self.hour == 8:
            self.step_together(household for household in self.agents if household.at_home)

    def summarise_day(self) -> dict:
        """Count the households that have left so far."""
        exposed = [household.exposed for household in self.agents if not household.at_home]
        left = {"left_harbour": exposed.count(True), "left_inland": exposed.count(False)}
        return super().summarise_day() | left
