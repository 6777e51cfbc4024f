import os

import pytest
from servers import StandIn

from llmabm import LLM
from llmabm.llm.server import ServerBackend


@pytest.fixture(autouse=True)
def plain_environment(monkeypatch):
    for name in list(os.environ):
        if name.startswith(("LLMABM_API_KEY", "LLMABM_SERVER_")):
            monkeypatch.delenv(name)
    monkeypatch.setattr("llmabm.llm.server.connection._FIRST_WAIT", 0.001)


@pytest.fixture
def stand_in():
    """Start a scripted server."""
    servers = []

    def start(routes):
        servers.append(StandIn(routes))
        return servers[-1]

    yield start
    for server in servers:
        server.stop()


@pytest.fixture
def connect():
    """Make an LLM on a server, and close it afterwards."""
    opened = []

    def make(url, cache=False, **limits):
        opened.append(LLM(ServerBackend(url, **limits), cache=cache))
        return opened[-1]

    yield make
    for llm in opened:
        llm.close()
