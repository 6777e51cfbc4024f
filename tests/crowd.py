"""Many distinct questions, and a made-up language model whose answers follow their facts."""

import math
import random
import zlib
from statistics import fmean

from llmabm import Prompt
from llmabm.llm.dispatch import Dispatcher
from llmabm.llm.emulation.audit import total_variation
from llmabm.llm.ledger import Ledger
from llmabm.llm.questions import Choice

OPTIONS = ("stay", "work", "shop")


def question(options=OPTIONS, template="day", reply="I will", **facts):
    facts = {"news": "", "job": "cook", "age": 40, "income": 30} | facts
    return Choice.of(Prompt(f"{template} {facts}", reply=reply, template=template, facts=facts), options)


def crowd(n, seed=0, **fixed):
    stream = random.Random(seed)
    people = (
        {
            "job": stream.choice(["cook", "nurse", "clerk"]),
            "age": stream.randint(20, 60),
            "income": round(stream.uniform(10, 90), 2),
        }
        for _ in range(n)
    )
    return [question(**(person | fixed)) for person in people]


def smooth(prompt, text):
    facts = prompt.facts
    if text == "work":
        return -3 + (facts["job"] == "nurse") * (2 if facts["news"] else 1) - bool(facts["news"])
    if text == "stay":
        return -4 + facts["age"] / 30
    return -3 + math.sin(facts["income"] / 30) - len(text) / 10


def erratic(prompt, text):
    return -1 - zlib.crc32(f"{prompt.user}|{text}".encode()) % 1000 / 200


class Run:
    """A dispatcher with its ledger, as a model holds them."""

    def __init__(self, llm, seed=1, emulate=0.05, small_llm=None, llm_for=None):
        self.llm, self.seed, self.ledger = llm, seed, Ledger()
        self.dispatcher = Dispatcher(emulate=emulate, small_llm=small_llm, llm_for=llm_for)

    def ask(self, questions, news=""):
        return self.dispatcher.answer(self.llm, questions, self.ledger, self.seed, news=news)


def sent(answers):
    return sum(not answer.emulated for answer in answers)


def error(llm, questions, answers):
    pairs = zip(answers, llm.answer(questions), strict=True)
    return fmean(total_variation(guess, real) for guess, real in pairs if guess.emulated)


def exactly(answers):
    return [(answer.source, answer.log_scores) for answer in answers]
