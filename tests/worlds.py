"""Small towns with a feature that is given as text."""

import llmabm
from llmabm.features.format import Feature
from llmabm.io.settings import parse_settings
from llmabm.models.lockdown import Lockdown

KOTKA = llmabm.load_town("kotka")
CENTRE = {"longitude": 26.9525, "latitude": 60.5304}


def feature(text, version=2, name="test"):
    return parse_settings(f'format = {version}\nname = "{name}"\n{text}', Feature, "test.toml")


def town(text="", agents=300, llm="rules", seed=1, **settings):
    model = Lockdown(llm=llm, town=KOTKA, agents=agents, lockdown_day=None, rng=seed, **settings)
    if text:
        model.add_feature(feature(text))
    return model


def lived(text, days=1, **settings):
    (model := town(text, **settings)).run_for(24 * days)
    return model


def events(model, action):
    return model.event_log.to_frame().query("action == @action")
