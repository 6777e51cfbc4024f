"""The tree on an engine that keeps llama.cpp's rules, and whose output depends on all that a token sees."""

import zlib

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.special import log_softmax

from llmabm.llm.prefix_tree import Job, PrefixTree


def logits_after(tokens):
    return np.random.default_rng(zlib.crc32(bytes(tokens))).normal(size=4).astype(np.float32)


class Checked:
    def __init__(self, cells=40, sequences=12, batch_size=8):
        self.cells, self.sequences, self.batch_size = cells, sequences, batch_size
        self.decoded = 0
        self.clear()

    def clear(self):
        self.held = {sequence: [] for sequence in range(self.sequences)}

    def share(self, source, target, length):
        assert not self.held[target] and len(self.held[source]) >= length
        self.held[target] = self.held[source][:length]

    def trim(self, sequence, length):
        del self.held[sequence][length:]

    def decode(self, batch):
        assert 0 < len(batch) <= self.batch_size
        rows = []
        for cell in batch:
            seen = list(self.held[cell.sequences[0]])
            assert len(seen) == cell.position
            for sequence in cell.sequences:
                assert self.held[sequence] == seen
                self.held[sequence].append(cell)
            if cell.output:
                rows.append(logits_after([c.token for c in (*seen, cell)]))
        assert len({cell for cells in self.held.values() for cell in cells}) <= self.cells
        self.decoded += len(batch)
        return np.array(rows)


def tokens(longest):
    return st.lists(st.integers(0, 2), min_size=1, max_size=longest).map(tuple)


def expected(job):
    return [
        sum(log_softmax(logits_after(job.prompt + text[:n]))[token] for n, token in enumerate(text))
        for text in job.continuations
    ]


jobs = st.builds(Job, tokens(14), st.lists(tokens(4), min_size=1, max_size=4).map(tuple))


@settings(max_examples=200)
@given(st.lists(st.lists(jobs, max_size=12), max_size=6), st.integers(28, 90))
def test_scores_are_those_of_each_prompt_alone_whatever_is_evicted(rounds, cells):
    tree = PrefixTree(Checked(cells))
    for some in rounds:
        found = dict(pair for batch in tree.score(some) for pair in batch)
        assert [found[i] for i in range(len(some))] == [pytest.approx(expected(j), abs=1e-4) for j in some]


@given(st.lists(st.lists(tokens(12), max_size=10), max_size=4))
def test_writing_together_gives_what_writing_alone_does(rounds):
    tree = PrefixTree(Checked())
    for prompts in rounds:
        texts = [[] for _ in prompts]

        def pick(index, logits, texts=texts):
            texts[index].append(token := int(logits.argmax()))
            return None if token == 3 or len(texts[index]) == 5 else token

        done = [i for batch in tree.write([Job(prompt, room=5) for prompt in prompts], pick) for i in batch]
        assert sorted(done) == list(range(len(prompts)))
        for prompt, text in zip(prompts, texts, strict=True):
            assert text == [logits_after([*prompt, *text[:n]]).argmax() for n in range(len(text))]


@given(st.sets(st.tuples(*[st.integers(0, 2)] * 6), min_size=1, max_size=30))
def test_with_room_each_token_of_the_tree_is_decoded_once(prompts):
    engine = Checked(cells=1000, sequences=100)
    tree = PrefixTree(engine)
    for some in (sorted(prompts)[::2], sorted(prompts)[1::2]):
        list(tree.score([Job(prompt, ((0,), (1,))) for prompt in some]))
    assert engine.decoded == len({prompt[:n] for prompt in prompts for n in range(1, 7)})


def test_a_shared_prefix_outlives_the_unshared_ones():
    engine = Checked(cells=24)
    tree = PrefixTree(engine)
    shared = (1,) * 10
    for prompt in [(*shared, 0, 0), (*shared, 2, 0), *((n,) * 8 for n in range(20, 30))]:
        list(tree.score([Job(prompt, ((0,),))]))
    before = engine.decoded
    list(tree.score([Job((*shared, 3), ((0,),))]))
    assert engine.decoded - before == 1


def test_the_tree_is_usable_after_an_interrupted_pass():
    engine = Checked()
    tree = PrefixTree(engine)
    job = Job((1, 2, 1, 2), ((0, 1),))

    def interrupt(index, logits):
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        list(tree.write([Job(job.prompt, room=2)], interrupt))
    assert next(tree.score([job])) == [(0, pytest.approx(expected(job), abs=1e-4))]
