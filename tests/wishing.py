"""A small model whose agents go without, and a scripted language model that wishes to order."""

from typing import ClassVar

from scripted import arbitrary, scripted

import llmabm
import llmabm.extend

SHIVERS = """format = 1
name = "shivers"

[state.cold]
start = 2
min = 0
max = 5

[[rule]]
effects.cold = "cold + 1"

[[need]]
when = "cold >= 2"
text = "You have been cold for days."
goal = "keep warm"
relief.cold = "cold - 3"
"""

KITE = """format = 1
name = "kite"

[[action]]
name = "fly"
occasion = "daily"
says = "fly a kite"
effects.cold = "0"
"""


class Camper(llmabm.Agent):
    def describe(self):
        return "You are camping."

    async def act(self):
        self.plan = await self.choose("What do you do now?", ["stay in the tent", "go for a swim"])
        self.luck = self.model.random.random()


class Camp(llmabm.Model):
    facts: ClassVar = {"number": "unique_id"}

    def __init__(self, n: int = 6, **kwargs):
        super().__init__(**kwargs)
        Camper.create_agents(self, n)
        self.add_feature(llmabm.extend.review.approvals.parse_feature(SHIVERS, "shivers"))

    def step(self):
        self.step_together(self.agents)

    def summarise_day(self):
        agents = list(self.agents)
        return {"cold": sum(a.state["cold"] for a in agents), "luck": sum(a.luck for a in agents)}


#: What the scripted author answers, for a wish that holds these words. Any other line gets `USUAL`.
FORMS = {
    "get a": {"Type": "buying", "Lasts": "years"},
    "buy a": {"Type": "buying", "Lasts": "years"},
    "swim": {"Less cold": "no"},
    "business": {"Type": "politics"},
}
USUAL = {"Type": "activity", "Where": "my home", "With": "nobody", "Less cold": "yes", "How often": "daily"}
USUAL |= {
    "Replaces trip to": "nothing",
    "Trip to": "nothing",
    "Price": "0",
    "Takes": "hours",
    "Lasts": "days",
}
USUAL |= {"In short": "do it", "Upkeep": "dust it", "Upkeep at": "my home"}


def form_answer(prompt, forms):
    """Return the answer to the last line of a form. A yes or no that is not given is no."""
    wish, *_, line = prompt.facts["form"].splitlines()
    given = next((lines for words, lines in (*forms.items(), *FORMS.items()) if words in wish), {})
    given = given(prompt.facts["form"]) if callable(given) else given
    return (USUAL | {"What": wish.partition(" a ")[2]} | given).get(line.partition(":")[0], "no")


def wishing(thing="a heater", deed="go for a swim", forms=None, written="", cache=False, favoured=()):
    """Agents wish to do `deed`, or after a lead-in for `thing`, and say yes to whatever they are offered."""

    def logprob(prompt, text):
        if prompt.template == "extend/describe":
            return -0.1 if text == form_answer(prompt, forms or {}) else -20.0
        if prompt.template == "daily":
            return -0.1 if text == "Yes" else -20.0
        return -0.01 if text in favoured else arbitrary(prompt, text)

    def text(request):
        prompt = request.prompt
        if prompt.template == "extend/ask":
            stem = prompt.facts["stem"]
            return thing.removeprefix("a ") if stem.endswith(" a") else thing if stem else deed
        return form_answer(prompt, forms or {}) if prompt.template == "extend/describe" else written

    return scripted(logprob, text, cache=cache)


def live(model, loop, days):
    """Step a model as a run does, and return its daily rows."""
    rows = []
    for _ in range(days):
        for extension in loop.changes():
            llmabm.extend.install(model, extension)
        model.run_for(model.steps_per_day)
        loop.listen()
        rows.append(model.summarise_day())
    return rows
