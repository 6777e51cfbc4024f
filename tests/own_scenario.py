"""A user's own scenario with no map, for the lab's studies: commuters, and a strike."""

import mesa

import llmabm


class Commuter(llmabm.Agent):
    travel = "stay"

    def describe(self):
        job = "a nurse" if self.draw("job") < self.model.nurses else "a clerk"
        return f"{self.model.news} {self.model.style}You are {job}."

    async def act(self):
        if self.model.llm is None:
            self.travel = "drive" if self.draw("rule") < self.model.nurses else "stay"
        else:
            self.travel = await self.choose("How do you get to work?", ["drive", "walk", "stay"])


class Commute(llmabm.Model):
    has_rules, default_days = True, 2

    def __init__(self, n: int = 40, strike: str | None = None, nurses=0.5, style: str = "", **kwargs):
        super().__init__(**kwargs)
        self.news, self.nurses, self.style = strike or "", nurses, style
        Commuter.create_agents(self, n)
        self.datacollector = mesa.DataCollector({name: _share(name) for name in ("drive", "walk")})

    def step(self):
        self.step_together(self.agents)
        self.datacollector.collect(self)

    def report_results(self):
        return {"last_drive": self.datacollector.model_vars["drive"][-1]}


class Closed(Commute):
    """Its constructor passes on nothing but the model and the seed."""

    has_rules = False

    def __init__(self, strike: str | None = None, llm=None, rng=None):
        super().__init__(strike=strike, llm=llm, rng=rng)


def _share(travel):
    return lambda model: sum(agent.travel == travel for agent in model.agents) / len(model.agents)
