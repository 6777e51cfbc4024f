import asyncio
from collections import Counter
from typing import Literal

import mesa
import numpy as np
import pytest
from mesa.discrete_space import CellAgent, OrthogonalMooreGrid
from mesa.examples.basic.boltzmann_wealth_model.model import BoltzmannScenario, BoltzmannWealth
from mesa_geo import GeoAgent
from pydantic import BaseModel, Field, field_validator
from scripted import Scripted, preferring, scripted
from shapely import Point

import llmabm


class Resident(llmabm.Agent):
    place = "home"

    def describe(self) -> str:
        return f"{self.model.news} You are at {self.place}."

    async def act(self) -> None:
        plan = await self.choose("What do you do now?", ["stay at home", "go to the park"])
        self.place = "home" if plan == "stay at home" else "the park"


class Village(llmabm.Model):
    def __init__(self, n: int = 100, llm=None, rng=None) -> None:
        super().__init__(llm=llm, rng=rng)
        self.news = "Life is normal."
        Resident.create_agents(self, n)

    def step(self) -> None:
        self.step_together(self.agents)


def acting(act, llm=None, n=1, rng=1, **kwargs):
    """Step n agents once, and return what `act` gave for each."""

    class Asker(llmabm.Agent):
        async def act(self):
            self.result = await act(self)

        async def think(self):
            await self.choose("Now?", ["a", "b"])

    model = llmabm.Model(llm=llm or scripted(), rng=rng, **kwargs)
    Asker.create_agents(model, n)
    model.step_together(model.agents)
    return [agent.result for agent in model.agents]


def test_the_village_runs_on_a_real_model(small_model, home):
    village = Village(llm=str(small_model), rng=1)
    village.run_for(3)
    assert village.ledger.stats["decisions"] == len(village.event_log.to_frame()) == 300
    assert village.ledger.stats["distinct_questions"] == 2
    assert {agent.place for agent in village.agents} == {"home", "the park"}


def test_seeds_repeat_and_differ_whatever_the_cache_holds():
    def history(rng, llm):
        village = Village(30, llm, rng)
        village.run_for(4)
        return village.event_log.to_frame()

    warm = scripted()
    assert not history(2, warm).equals(history(1, scripted()))
    assert history(np.int64(1), warm).equals(history(1, scripted()))


def test_draws_follow_the_probabilities_and_are_independent():
    async def twice(agent):
        return await agent.choose("Now?", ["a", "b"]), await agent.choose("Now?", ["a", "b"])

    llm = scripted(lambda prompt, text: np.log({"a": 0.3, "b": 0.1}[text]))
    counts = Counter(acting(twice, llm, n=4000))
    shares = [counts[pair] / 4000 for pair in [("a", "a"), ("a", "b"), ("b", "a"), ("b", "b")]]
    assert shares == pytest.approx([9 / 16, 3 / 16, 3 / 16, 1 / 16], abs=0.025)


def test_a_policy_shares_the_random_numbers_of_the_run_without_it():
    def choose(agent):
        return agent.choose("Now?", ["a", "b"])

    pairs = set(zip(acting(choose, n=300), acting(choose, n=300, offsets={"a": 1}), strict=True))
    assert pairs == {("a", "a"), ("b", "a"), ("b", "b")}


def test_offsets_and_temperature_cost_nothing():
    llm = scripted(lambda prompt, text: -2.0)
    weigh = lambda agent: agent.weigh("Now?", ["a", "b"], offsets={"a": np.log(3)})  # noqa: E731
    assert acting(weigh, llm)[0]["a"] == pytest.approx(0.75)
    assert acting(weigh, llm, temperature=0.5)[0]["a"] == pytest.approx(0.9)
    assert acting(weigh, llm, offsets={"b": np.log(3)})[0]["a"] == pytest.approx(0.5)
    assert llm.tokens_decoded == 1
    with pytest.raises(llmabm.InputError, match="Did you mean 'stay'"):
        acting(lambda agent: agent.choose("Now?", ["go", "stay"], offsets={"stya": 1}))


def test_a_round_is_one_call_and_agents_resume_in_their_order():
    backend, order = Scripted(), []

    async def act(agent):
        for question in ("First", "Second"):
            order.append(agent.unique_id)
            await agent.choose(f"{question} for {agent.unique_id}?", ["a", "b"])

    acting(act, llmabm.LLM(backend, cache=False), n=10)
    assert [len(call) for call in backend.calls] == [10, 10]
    assert order[:10] == order[10:] != sorted(order[:10])


def test_an_agent_removed_during_a_round_is_not_resumed():
    class Duellist(llmabm.Agent):
        async def act(self):
            await self.choose("Now?", ["a"])
            self.model.agents.select(lambda other: other is not self).do("remove")

    model = llmabm.Model(llm=scripted())
    Duellist.create_agents(model, 3)
    model.step_together(model.agents)
    assert len(model.agents) == 1


def test_it_mixes_into_mesa_classes_and_works_inside_an_event_loop():
    class Walker(CellAgent, Resident):
        pass

    class Mapped(Resident, GeoAgent):
        pass

    async def notebook_cell():
        model = Village(0, preferring("go to the park"))
        Walker(model).cell = OrthogonalMooreGrid((2, 2), random=model.random)[0, 0]
        Mapped(model, Point(0, 0), "EPSG:3067")
        model.agents.shuffle_do("step")
        return [agent.place for agent in model.agents]

    assert asyncio.run(notebook_cell()) == ["the park", "the park"]


def test_it_mixes_into_an_existing_model():
    class Existing(mesa.Model):
        def __init__(self, width=3, rng=None):
            super().__init__(rng=rng)
            self.width = width

    class Mine(llmabm.Model, Existing):
        pass

    assert (Mine(width=5, llm=scripted(), rng=4).width, Mine(rng=4).seed) == (5, 4)
    with pytest.raises(llmabm.InputError, match=r"no parameter 'widht'\. Did you mean 'width'"):
        Mine(widht=5)


def test_it_mixes_into_mesas_own_example_and_leaves_common_names_free():
    class Mine(llmabm.Model, BoltzmannWealth):
        def draw(self):
            raise AssertionError

    model = Mine(llm=preferring("stay at home"), scenario=BoltzmannScenario(n=3, rng=5))
    model.temperature, model.events, model.features, model.results, model.news = 500, [], [], [], ""
    residents = Resident.create_agents(model, 20)
    model.step_together(residents)
    assert {resident.place for resident in residents} == {"home"} and model.seed == 5
    with pytest.raises(llmabm.InputError, match=r"takes no `rng`.*scenario"):
        Mine(rng=1)


async def compares(agent):
    return agent.choose("Now?", ["a", "b"]) == "a"


async def uses(agent):
    return agent.write("Now?").upper()


async def calls_helper(agent):
    agent.think()


@pytest.mark.parametrize(("act", "name"), [(compares, "choose"), (uses, "write"), (calls_helper, "think")])
def test_a_forgotten_await_is_an_error(act, name):
    with pytest.raises(llmabm.StepError, match=rf"called {name}\(\) without `await`"):
        acting(act)


def test_other_misuses_of_async_are_errors():
    class Plain(llmabm.Agent):
        def act(self):
            pass

    agent = Plain(llmabm.Model(llm=scripted()))
    with pytest.raises(llmabm.StepError, match="must be awaited inside"):
        agent.choose("Now?", ["a"])
    with pytest.raises(llmabm.StepError, match="must be defined with `async def`"):
        agent.step()
    with pytest.raises(llmabm.StepError, match="without asyncio"):
        acting(lambda agent: asyncio.sleep(0))
    with pytest.raises(llmabm.StepError, match="Name it `async def act`"):

        class Wrong(llmabm.Agent):
            async def step(self):
                pass


@pytest.mark.parametrize("error", [ZeroDivisionError, KeyboardInterrupt])
def test_a_failed_step_stops_the_model_for_good(error):
    def fail(prompt, text):
        raise error

    village = Village(3, scripted(fail))
    with pytest.raises(error):
        village.step()
    village.llm = scripted()
    assert not village.running
    for go_on in (village.step, lambda: village.run_for(2), lambda: village.run_until(9)):
        with pytest.raises(llmabm.StepError, match="cannot go on"):
            go_on()
    assert village.time == 1


def test_nothing_falls_back_to_rules():
    with pytest.raises(llmabm.InputError, match="no rule-based baseline"):
        Village(llm="rules")


def test_a_real_model_rates_on_the_whole_scale(llm):
    async def rate(agent):
        return await agent.rate("How happy are you?", 1, 10), agent.last_decision.probabilities

    ratings, distributions = zip(*acting(rate, llm, n=60), strict=True)
    assert set(ratings) <= set(range(1, 11)) and len(set(ratings)) > 2
    assert list(distributions[0]) == [str(n) for n in range(1, 11)]
    assert 0 < distributions[0].coverage <= 1


def test_real_samples_differ_by_agent_and_seed_and_repeat(llm, small_model):
    def write(agent):
        return agent.write("What do you wish for?", begin="I wish I could", max_tokens=10, stop=[".", ","])

    texts = acting(write, llm, n=6)
    assert len(set(texts)) >= 5 and not set("".join(texts)) & set(".,")
    assert acting(write, llm, n=6, rng=2) != texts
    assert acting(write, llmabm.LLM(small_model, cache=False), n=6) == texts


class Pet(BaseModel):
    name: str = Field(max_length=12)
    kind: Literal["dog", "cat", "häst"]
    age: int = Field(ge=3, le=9)
    indoors: bool
    toys: list[Literal["ball", "rope"]] = Field(max_length=2)


def test_a_real_model_fills_a_schema(llm):
    pets = acting(lambda agent: agent.fill("Describe your pet.", Pet), llm, n=5)
    assert all(isinstance(pet, Pet) for pet in pets)
    assert len({pet.model_dump_json() for pet in pets}) > 1


def test_a_schema_that_cannot_be_met_is_retried_a_few_times_and_then_an_error(llm):
    class Never(BaseModel):
        sure: bool

        @field_validator("sure")
        @classmethod
        def refuse(cls, value):
            raise ValueError("never good enough")

    with pytest.raises(llmabm.LLMError, match=r"failed 3 times.*never good enough"):
        acting(lambda agent: agent.fill("Sure?", Never), llm)
    with pytest.raises(llmabm.LLMError, match="max_tokens=2"):
        acting(lambda agent: agent.fill("Your pet?", Pet, max_tokens=2), llm)
