"""A backend with made-up answers, for testing logic."""

import zlib

from llmabm import LLM
from llmabm.llm.answers import Score, Written


def arbitrary(prompt, text):
    return -1 - zlib.crc32(f"{prompt.user}|{text}".encode()) % 1000 / 400


class Scripted:
    def __init__(self, logprob=arbitrary, text=lambda request: f"sample {request.seed}", name="scripted"):
        self.logprob, self.text, self.name = logprob, text, name
        self.tokens_decoded = 0
        self.calls = []

    def identity(self):
        return {"name": self.name, "fingerprint": self.name}

    def score(self, requests):
        self.calls.append(list(requests))
        for index, (prompt, texts) in enumerate(requests):
            self.tokens_decoded += 1
            words = [tuple(zlib.crc32(word.encode()) for word in text.split()) for text in texts]
            yield [(index, [Score(self.logprob(prompt, t), w) for t, w in zip(texts, words, strict=True)])]

    def generate(self, requests):
        self.calls.append(list(requests))
        self.tokens_decoded += len(requests)
        yield [(index, Written(self.text(request))) for index, request in enumerate(requests)]

    def close(self):
        pass


def scripted(*args, cache=False, **kwargs):
    return LLM(Scripted(*args, **kwargs), cache=cache)


def preferring(*texts):
    return scripted(lambda prompt, text: -0.5 if text in texts else -40.0)
