import tracemalloc

import networkx as nx
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from llmabm.errors import InputError
from llmabm.world.maps import load_town
from llmabm.world.streets import Router

TOWN = load_town("kotka")
ROUTER, FORGETFUL = Router(TOWN), Router(TOWN, cache_mb=0.01)
NODES = st.integers(0, len(TOWN.node_xy) - 1)


@given(NODES, NODES)
def test_a_route_is_a_shortest_walk(origin, destination):
    edges = TOWN.street_table.loc[ROUTER.route(origin, destination)]
    here = origin
    for u, v in zip(edges["u"], edges["v"], strict=True):
        assert here in (u, v)
        here = u + v - here
    assert here == destination
    shortest = pytest.approx(nx.shortest_path_length(TOWN.streets, origin, destination, "length"))
    assert edges["length"].sum() == shortest
    assert ROUTER.metres(origin, destination) == ROUTER.metres_to(destination)[origin] == shortest


@given(NODES, NODES)
def test_the_cache_does_not_change_answers(origin, destination):
    assert FORGETFUL.route(origin, destination).tolist() == ROUTER.route(origin, destination).tolist()
    assert FORGETFUL.metres(origin, destination) == ROUTER.metres(origin, destination)


def test_repeats_share_one_read_only_answer():
    route = ROUTER.route(3, 400)
    assert ROUTER.route(np.int64(3), np.int32(400)) is route
    assert not route.flags.writeable
    assert not ROUTER.metres_to(400).flags.writeable
    assert ROUTER.metres_to(400).dtype == np.float32


def test_memory_stays_within_the_budget():
    router = Router(TOWN, cache_mb=0.3)
    tracemalloc.start()
    try:
        for destination in range(300, 420):
            for origin in range(260, 280):
                router.route(origin, destination)
                router.metres(origin, destination)
        assert tracemalloc.get_traced_memory()[0] < 0.35e6
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize("node", [-1, 10**6, 1.5])
def test_unknown_nodes_are_refused(node):
    for ask in (ROUTER.route, ROUTER.metres):
        for pair in ((node, 0), (0, node)):
            with pytest.raises(InputError, match="no street node"):
                ask(*pair)
