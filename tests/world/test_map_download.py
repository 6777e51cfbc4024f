"""Place names, against a stand-in for Nominatim and Overpass on the loopback interface."""

import json
import socket
import sys
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer
from types import SimpleNamespace

import osmnx
import pytest
from shapely import box
from world.sample_maps import BUILDINGS, COUNTS, STREET_KM, STREETS, assert_sound, frame, osm_elements

from llmabm.errors import InputError
from llmabm.world.maps import import_town, load_town


def boundary(metres):
    shape = frame([(box(-50, -50, metres, metres), {})], 4326).geometry[0]
    west, south, east, north = shape.bounds
    return {
        "geojson": shape.__geo_interface__,
        "boundingbox": [south, north, west, east],
        "lat": south,
        "lon": west,
        "importance": 1,
        "display_name": "Littleton, New York",
    }


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.paths.append(self.path)
        self.reply(
            200, "\n\n\n\n2 slots available" if self.path == "/status" else json.dumps(self.server.places)
        )

    def do_POST(self):
        self.rfile.read(int(self.headers["Content-Length"]))
        self.server.paths.append(self.path)
        self.reply(self.server.status, json.dumps(self.server.answer))

    def reply(self, status, text):
        self.send_response(status)
        self.end_headers()
        self.wfile.write(text.encode())

    def log_message(self, *args):
        pass


@pytest.fixture
def server(monkeypatch, tmp_path):
    nodes, ways = osm_elements(BUILDINGS + STREETS)
    elements = [{"type": "node", "id": n, "lon": lon, "lat": lat} for n, lon, lat, _ in nodes]
    elements += [{"type": "way", "id": n, "nodes": refs, "tags": tags} for n, refs, tags in ways]
    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        vars(server).update(paths=[], places=[boundary(400)], status=200, answer={"elements": elements})
        for variable in ("LLMABM_NOMINATIM_URL", "LLMABM_OVERPASS_URL"):
            monkeypatch.setenv(variable, f"http://127.0.0.1:{server.server_port}")
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        monkeypatch.setenv("LLMABM_HOME", str(tmp_path))
        for module in (osmnx._nominatim, osmnx._overpass):
            monkeypatch.setattr(module, "time", SimpleNamespace(sleep=lambda seconds: None))
        thread = threading.Thread(target=server.serve_forever, args=(0.01,))
        thread.start()
        yield server
        server.shutdown()
        thread.join()


def test_a_place_name_gives_a_town_and_leaves_no_trace(server):
    before = socket.getaddrinfo, dict(vars(osmnx.settings))
    town = import_town("Littleton, NY")
    assert_sound(town)
    assert (town.name, town.summary()["places"], town.summary()["street_km"]) == (
        "Littleton",
        COUNTS,
        STREET_KM,
    )
    assert "Littleton, New York" in town.record["notes"][0]
    assert "ODbL" in town.notice
    assert (socket.getaddrinfo, vars(osmnx.settings)) == before


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"places": []}, "no boundary of that name"),
        ({"places": [boundary(40_000)]}, "too large"),
        ({"answer": {"elements": []}}, "no buildings or streets"),
        ({"answer": {"elements": [], "remark": "runtime error: Query timed out"}}, "ran out of time"),
        ({"status": 429}, "HTTP status 429"),
        ({"status": 500}, "HTTP status 500"),
    ],
)
def test_failures_are_explained_and_not_retried_for_ever(server, change, message):
    vars(server).update(change)
    with pytest.raises(InputError, match=message):
        import_town("Littleton")
    assert server.paths.count("/interpreter") <= 3


def test_a_dropped_connection_is_explained(server, monkeypatch):
    monkeypatch.setattr(Handler, "reply", lambda *args: None)
    with pytest.raises(InputError, match="Check the network"):
        import_town("Littleton")


def test_paths_and_urls_are_never_sent_to_a_server(server):
    for source in ("town.gpkg", "maps/town", "TOWN.SHP", f"http://127.0.0.1:{server.server_port}/town.osm"):
        with pytest.raises(InputError, match=r"no file or folder|not followed"):
            import_town(source)
    with pytest.raises(InputError, match="town import"):
        load_town("Littleton")
    assert not server.paths


def test_without_osmnx_the_extra_is_named(server, monkeypatch):
    monkeypatch.setitem(sys.modules, "osmnx", None)
    with pytest.raises(InputError, match=r"llmabm\[osmnx\]"):
        import_town("Littleton")
