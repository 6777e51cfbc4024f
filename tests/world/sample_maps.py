"""Small made-up maps. Shapes are given in metres from a corner of the village."""

from xml.sax.saxutils import quoteattr

import geopandas
import networkx as nx
import numpy as np
import pyproj
import shapely
from shapely import LineString, Point, box

from llmabm.world.town import KINDS

CRS = "EPSG:32618"  # New York, where the local projections are in feet
CORNER = np.array([585_000, 4_510_000])
TO_DEGREES = pyproj.Transformer.from_crs(CRS, 4326, always_xy=True)

# A grid of three streets each way, with a vertex at every crossing, and a main road leaving to the east.
STREETS = [
    *((LineString([(x, y) for x in (0, 100, 200)]), {"highway": "residential"}) for y in (0, 100, 200)),
    *((LineString([(x, y) for y in (0, 100, 200)]), {"highway": "residential"}) for x in (0, 100, 200)),
    (LineString([(200, 100), (350, 100)]), {"highway": "primary", "name": "High Street", "lit": "yes"}),
]
BUILDINGS = [
    *((box(x, 5, x + 10, 15), {"building": "house"}) for x in (10, 30, 50, 70)),
    (box(110, 5, 140, 21), {"building": "apartments", "building:levels": "4"}),
    (box(10, 105, 50, 135), {"building": "supermarket", "name": "Épicerie Müller"}),
    (box(110, 105, 150, 135), {"building": "school"}),
    (box(110, 160, 160, 195), {"building": "industrial"}),
    (box(85, 20, 89, 25), {"building": "garage"}),
]
COUNTS = dict.fromkeys(KINDS, 0) | {"home": 5, "grocery": 1, "school": 1, "workplace": 1}
STREET_KM = 1.35


def frame(rows, crs=CRS, **rename):
    """Return (shape, attributes) pairs as a table in the given CRS."""
    shapes = [shapely.transform(shape, lambda xy: xy + CORNER) for shape, _ in rows]
    table = geopandas.GeoDataFrame([attributes for _, attributes in rows], geometry=shapes, crs=CRS)
    return table.to_crs(crs).rename(columns=rename)


def geopackage(path, crs=CRS, **layers):
    for name, rows in layers.items():
        frame(rows, crs).to_file(path, layer=name)
    return path


def untagged(rows):
    return [(shape, {}) for shape, _ in rows]


def osm_elements(rows):
    """Return (nodes, ways) as lists of (id, lon, lat, tags) and (id, node ids, tags)."""
    ids, nodes, ways = {}, [], []
    for shape, tags in rows:
        refs = []
        for x, y in shapely.get_coordinates(shape).tolist():
            key = (x, y, len(nodes) if isinstance(shape, Point) else None)
            if key not in ids:
                ids[key] = len(ids) + 1
                lon, lat = TO_DEGREES.transform(*(CORNER + np.array([x, y])))
                nodes.append(
                    (ids[key], round(lon, 7), round(lat, 7), tags if isinstance(shape, Point) else {})
                )
            refs.append(ids[key])
        if not isinstance(shape, Point):
            ways.append((len(ways) + 1, refs, tags))
    return nodes, ways


def osm(path, rows, *, sign=1, ways_first=False, without=(), extra=""):
    """Write OSM XML, optionally with negative ids, in Overpass's order, or lacking some nodes."""

    def xml(tags):
        return "".join(f"<tag k={quoteattr(k)} v={quoteattr(v)}/>" for k, v in tags.items())

    nodes, ways = osm_elements(rows)
    lines = [
        [
            f'<node id="{sign * n}" lon="{lon}" lat="{lat}">{xml(tags)}</node>'
            for n, lon, lat, tags in nodes
            if n not in without
        ],
        [
            f'<way id="{sign * n}">' + "".join(f'<nd ref="{sign * r}"/>' for r in refs) + f"{xml(tags)}</way>"
            for n, refs, tags in ways
        ],
    ]
    body = "\n".join(lines[ways_first] + lines[not ways_first])
    path.write_text(
        f'<?xml version="1.0" encoding="UTF-8"?>\n<osm version="0.6">\n{body}{extra}\n</osm>', "utf-8"
    )
    return path


def inside(town):
    return town.places[~town.places["out_of_town"]]


def assert_sound(town):
    """Check what other code may assume of any town."""
    places, streets, graph = town.places, town.street_table, town.streets
    assert list(places.index) == list(range(len(places)))
    assert places["id"].is_unique
    assert set(places["kind"]) <= set(KINDS)
    assert ((places["dwellings"] > 0) == (places["kind"] == "home")).all()
    assert (places["area_m2"] > 0).all()
    assert places.is_valid.all()
    assert set(places.geom_type) <= {"Point", "Polygon", "MultiPolygon"}
    assert sorted(places["kind"][places["out_of_town"]]) == sorted(KINDS[1:])
    ends = streets.loc[places["edge"], ["u", "v"]].to_numpy()
    assert (ends == places[["node"]].to_numpy()).any(axis=1).all()
    assert nx.is_connected(graph)
    assert list(graph) == list(range(len(graph)))
    assert not nx.number_of_selfloops(graph)
    assert sorted(number for *_, number in graph.edges(data="number")) == list(range(len(streets)))
    assert np.allclose(streets["length"], streets.geometry.length, atol=0.011)
    for column, end in (("u", 0), ("v", -1)):
        tips = shapely.get_coordinates(shapely.get_point(streets.geometry, end))
        assert (tips == town.node_xy[streets[column]]).all()
