"""The loop in the bundled scenarios."""

import pytest
from alarms import alarmed
from scripted import scripted
from wishing import live, wishing

import llmabm
from llmabm.extend.grammar import tidied
from llmabm.extend.questioner import Questioner
from llmabm.llm.embedder import Embedder
from llmabm.models.burglary import Burglary
from llmabm.models.lockdown import Lockdown


def staying_in(llm):
    """Residents stay at home, and burglars go out and find any empty target easy."""
    wishful = llm._source.backend

    def logprob(prompt, text):
        if prompt.template == "burglary/target":
            return -0.1 if (text == "easy") != prompt.facts["occupied"] else -50.0
        if prompt.template.startswith(("lockdown", "burglary")):
            return -0.1 if text in ("at home", "go out", "easy") else -50.0
        return wishful.logprob(prompt, text)

    return scripted(logprob, wishful.text)


def test_burglars_who_find_every_home_occupied_ask_and_then_burgle_what_they_asked_for(tmp_path):
    llm = staying_in(wishing("a factory", "stay at home"))
    settings = {"asking": {"wants": 9, "drafts": 9, "trial_days": 1}, "lockdown_day": None}
    settings["behaviour"] = "hourly"
    model = Burglary(llm=llm, agents=10, burglars=8, boldness=0.5, rng=1, **settings)
    loop = llmabm.ExtensionLoop(model, tmp_path)
    live(model, loop, 3)
    request = loop.inbox.get("break-into")
    assert (request.kind, request.action, request.places) == ("place", "burgle", ("factory",))
    assert set(request.asked_by) <= {burglar.unique_id for burglar in model.burglars}
    assert 'says = "look for a factory to burgle"' in loop.inbox.draft(request.id)
    assert not any(day["burglaries_commercial"] for day in model.daily)
    loop.inbox.approve(request.id)
    live(model, loop, 1)
    assert model.daily[-1]["burglaries_commercial"] > 0 and set(model.attempts["kind"]) == {"workplace"}


def test_a_thing_relieves_its_need_and_its_upkeep_takes_owners_out(tmp_path):
    form = {"Type": "buying", "Lasts": "years", "Less loneliness": "yes", "Upkeep at": "park"}
    llm = staying_in(wishing("a kite", "stay at home", {"kite": form}))
    settings = {"asking": {"askers": 1, "drafts": 1}, "behaviour": "hourly"}
    model = Lockdown(llm=llm, agents=40, lockdown_day=None, rng=1, **settings)
    loop = llmabm.ExtensionLoop(model, tmp_path, review="auto")
    live(model, loop, 9)
    owners = [agent for agent in model.agents if agent.state["has_kite"]]
    assert owners and model.daily[0]["visits_park"] == 0 < model.daily[-1]["visits_park"] <= len(owners)
    alone = [agent for agent in model.agents if agent.household.size == 1]
    assert all(agent.state["loneliness"] < 1.5 for agent in alone if agent in owners)


@pytest.mark.parametrize(("behaviour", "agents"), [("hourly", 12), ("habits", 600)])
def test_a_shock_that_closes_places_makes_agents_ask(tmp_path, behaviour, agents):
    settings = {"behaviour": behaviour, "agents": agents, "lockdown_day": None, "asking": {"drafts": 0}}
    model = Lockdown(llm=wishing("the park", "read a novel"), rng=1, **settings)
    model.timeline = llmabm.Timeline(
        [llmabm.Shock("flood", "The shops are flooded.", 1, closes=("grocery",))]
    )
    loop = llmabm.ExtensionLoop(model, tmp_path)
    live(model, loop, 3)
    request = loop.inbox.get("buy-food-at-the-park")
    assert (request.kind, request.status, request.first_day) == ("unjudged", "waiting", 2)
    assert request.wishes[0].trouble == "For days you have not been able to buy food, because it is closed."


def test_a_habit_that_is_dropped_under_a_shock_makes_agents_ask_and_their_wish_replaces_it(tmp_path):
    asking = {"trial_days": 1, "habits": 1, "drafts": 1}

    def asked(folder, *shocks):
        wishful, alarm = wishing(deed="sort my files")._source.backend, alarmed()._source.backend
        llm = scripted(
            lambda p, text: (alarm if p.template.startswith("departures") else wishful).logprob(p, text),
            wishful.text,
        )
        model = Lockdown(llm=llm, rng=1, agents=80, lockdown_day=None, asking=asking)
        model.timeline = llmabm.Timeline(shocks)
        live(model, loop := llmabm.ExtensionLoop(model, folder), 2)
        return loop.inbox.requests() if folder.exists() else []

    assert not asked(tmp_path / "calm")
    request = asked(tmp_path / "storm", llmabm.Shock("storm", "There is a storm.", 0))[0]
    assert request.trouble == "For days you have not been able to go to work as you usually do."
    assert (request.status, request.form.replaces) == ("pending", "work")


@pytest.fixture(scope="module")
def real(llm):
    return Burglary(llm=llm, agents=5, boldness=1)


@pytest.mark.parametrize(
    ("wish", "kind", "action"),
    [
        ("I wish I could get groceries!", "possible", "grocery"),
        ("break into a pub", "place", "burgle"),
        ("rob a shop", "place", "burgle"),
        ("break into a house", "possible", "burgle"),
        ("sell my sofa", "exchange", None),
        ("?! 123", "noise", None),
    ],
)
def test_plain_wishes_are_judged_on_the_real_models(real, tmp_path, wish, kind, action):
    request = llmabm.ExtensionLoop(real, tmp_path).hear(wish, draft=False)
    assert (request.kind, request.action) == (kind, action)


@pytest.mark.parametrize(
    ("wish", "tidy"),
    [
        ("I\u2019d like to  Buy a kite.", "buy a kite"),
        ("I wish I had a kite", "get a kite"),
        ("", ""),
        ("I", "I"),
    ],
)
def test_a_wish_is_tidied(real, wish, tidy):
    assert tidied(wish, Questioner(real, Embedder()).words) == tidy


def test_the_embedder_knows_likeness_and_takes_any_length():
    kite, toy, tax, long = Embedder()(["fly a kite", "play with a kite", "raise taxes", "kite " * 2000])
    assert kite @ toy > 0.6 > 0.3 > kite @ tax and long @ long == pytest.approx(1)
