"""Turn drawn lines into one connected street graph, with no loops or parallel edges."""

from collections import defaultdict
from collections.abc import Sequence
from itertools import combinations, pairwise
from typing import NamedTuple

import networkx as nx
import numpy as np
import pandas as pd
import shapely
from geopandas import GeoDataFrame
from numpy.typing import NDArray
from scipy.spatial import Delaunay
from shapely.ops import substring

from ...errors import InputError
from .geometry import Shapes, shapes_of
from .raw import Record, Way

SNAP_M = 3.0  # a loose end this near another line was meant to meet it
LONGEST_EDGE_M = 200.0  # so that no place is far from the node it is reached from
SHORTEST_PIECE_M = 100.0  # a smaller island of street is dropped, not joined
CONNECTOR = "connector"

type _Point = tuple[float, float]


class _Edge(NamedTuple):
    line: shapely.LineString
    start: _Point
    end: _Point
    way: Way


def build_streets(ways: Sequence[Way], record: Record) -> GeoDataFrame:
    """Return the street table, with the extra column `frontage`: whether a door can open onto the edge."""
    record.read["street lines"] += len(ways)
    edges = _simple(_split(ways, _add_junctions(ways, record)), record)
    if not edges:
        raise InputError("The map has no streets: every street line has zero length. Check the street layer.")
    edges = _connect(edges, record)
    nodes: dict[_Point, int] = {}
    ends = np.array([[nodes.setdefault(point, len(nodes)) for point in (e.start, e.end)] for e in edges])
    lines = [edge.line for edge in edges]
    columns = {
        "u": ends[:, 0],
        "v": ends[:, 1],
        "length": np.maximum(shapely.length(lines).round(2), 0.01),
        "highway": [edge.way.highway for edge in edges],
        "name": [edge.way.name for edge in edges],
        "lit": pd.Series([edge.way.lit for edge in edges], dtype=object),
        "frontage": [e.way.level and not e.way.highway.startswith(("motorway", CONNECTOR)) for e in edges],
    }
    return GeoDataFrame(columns, geometry=lines)


def _add_junctions(ways: Sequence[Way], record: Record) -> Shapes:
    """Give lines a shared vertex where they cross or nearly meet, if their source does not promise one."""
    lines = shapes_of(ways)
    loose = np.flatnonzero([not way.noded for way in ways])
    if not len(loose):
        return lines
    tree = shapely.STRtree(lines)
    level = np.array([way.level for way in ways])
    xy, owner = shapely.get_coordinates(lines, return_index=True)
    owners: dict[_Point, set[int]] = defaultdict(set)
    for (x, y), line in zip(xy.tolist(), owner.tolist(), strict=True):
        owners[x, y].add(line)
    extra: dict[int, set[_Point]] = defaultdict(set)

    a, b = tree.query(lines[loose], predicate="intersects")
    a = loose[a]
    wanted = (a != b) & level[a] & level[b]
    a, b = np.unique(np.sort([a[wanted], b[wanted]], axis=0), axis=1)
    crossings, pair = shapely.get_coordinates(shapely.intersection(lines[a], lines[b]), return_index=True)
    for (x, y), *both in zip(crossings.round(2).tolist(), a[pair].tolist(), b[pair].tolist(), strict=True):
        for line in set(both) - owners.get((x, y), set()):
            extra[line].add((x, y))
    record.repaired["junctions added where streets cross"] += len(set().union(*extra.values()))

    tips = np.r_[shapely.get_point(lines[loose], 0), shapely.get_point(lines[loose], -1)]
    points = [(x, y) for x, y in shapely.get_coordinates(tips).tolist()]
    snapped = set()
    for tip, line in tree.query(tips, predicate="dwithin", distance=SNAP_M).T.tolist():
        point = points[tip]
        if len(owners[point]) == 1 and line not in owners[point] and point not in extra[line]:
            extra[line].add(point)
            snapped.add(point)
    record.repaired["loose street ends joined"] += len(snapped)

    for line, added in extra.items():
        if added:
            lines[line] = _with_vertices(lines[line], np.array(sorted(added)))
    return lines


def _with_vertices(line: shapely.LineString, added: NDArray[np.float64]) -> shapely.LineString:
    xy = shapely.get_coordinates(line)
    along = np.r_[0, np.hypot(*np.diff(xy, axis=0).T).cumsum()]
    position = shapely.line_locate_point(line, shapely.points(added))
    position[position == 0] = -1  # before the first vertex, not between it and the second
    return shapely.linestrings(np.r_[xy, added][np.argsort(np.r_[along, position], kind="stable")])


def _split(ways: Sequence[Way], lines: Shapes) -> list[_Edge]:
    """Cut lines at every vertex that they share."""
    xy, owner = shapely.get_coordinates(lines, return_index=True)
    moved = np.r_[True, (np.diff(xy, axis=0) != 0).any(axis=1) | (np.diff(owner) != 0)]
    xy, owner = xy[moved], owner[moved]
    _, vertex, uses = np.unique(xy[:, 0] + 1j * xy[:, 1], return_inverse=True, return_counts=True)
    new_line = np.diff(owner) != 0
    cuts = np.flatnonzero((uses[vertex] > 1) | np.r_[True, new_line] | np.r_[new_line, True])
    return [_edge(xy[a : b + 1], ways[owner[a]]) for a, b in pairwise(cuts) if owner[a] == owner[b]]


def _edge(xy: NDArray[np.float64], way: Way) -> _Edge:
    (x0, y0), (x1, y1) = xy[0].tolist(), xy[-1].tolist()
    return _Edge(shapely.linestrings(xy), (x0, y0), (x1, y1), way)


def _simple(edges: list[_Edge], record: Record) -> list[_Edge]:
    """Drop duplicates, and cut long edges, loops and second routes between the same two junctions."""
    kept: dict[frozenset[_Point], _Edge] = {}
    for edge in edges:
        twin = kept.get(frozenset((edge.start, edge.end)))
        if twin and twin.line.equals(edge.line):
            record.dropped["duplicate stretches of street"] += 1
            continue
        fewest = 3 if edge.start == edge.end else 2 if twin else 1
        for part in _cut(edge, max(fewest, int(np.ceil(edge.line.length / LONGEST_EDGE_M)))):
            if part.start != part.end:
                kept.setdefault(frozenset((part.start, part.end)), part)
    return list(kept.values())


def _cut(edge: _Edge, parts: int) -> list[_Edge]:
    if parts == 1:
        return [edge]
    marks = np.linspace(0, edge.line.length, parts + 1)
    pieces = (substring(edge.line, start, end) for start, end in pairwise(marks))
    return [_edge(shapely.get_coordinates(piece).round(2), edge.way) for piece in pieces]


def _connect(edges: list[_Edge], record: Record) -> list[_Edge]:
    """Drop scraps, and join the remaining pieces by the shortest straight lines that will do it."""
    graph = nx.Graph()
    graph.add_weighted_edges_from((edge.start, edge.end, edge.line.length) for edge in edges)
    pieces = list(nx.connected_components(graph))
    if len(pieces) == 1:
        return edges
    lengths = np.array([sum(d for _, d in graph.degree(piece, weight="weight")) / 2 for piece in pieces])
    scrap = lengths < SHORTEST_PIECE_M
    if lengths[scrap].sum() > 0.1 * lengths.sum():  # the network is made of scraps
        scrap[:] = False
    record.dropped["scraps of street that join nothing"] += int(scrap.sum())
    piece_of = {point: n for n, piece in enumerate(pieces) if not scrap[n] for point in piece}
    edges = [edge for edge in edges if edge.start in piece_of]

    points = sorted(piece_of)
    xy = np.array(points)
    joined = nx.utils.UnionFind()
    gaps = []
    for a, b in _neighbours(xy).tolist():
        if joined[piece_of[points[a]]] != joined[piece_of[points[b]]]:
            joined.union(piece_of[points[a]], piece_of[points[b]])
            link = _edge(xy[[a, b]], Way(shapely.LineString(), CONNECTOR))
            edges.append(link)
            gaps.append(link.line.length)
    record.repaired["gaps between street networks bridged"] += len(gaps)
    if gaps and max(gaps) > LONGEST_EDGE_M:
        record.notes.append(
            f"The streets were in separate pieces. The longest straight line added is {max(gaps):,.0f} m."
        )
    return edges


def _neighbours(xy: NDArray[np.float64]) -> NDArray[np.int64]:
    """Return pairs of points, nearest first, among which lies their minimum spanning tree."""
    if len(xy) < 5:
        pairs = np.array(list(combinations(range(len(xy)), 2)))
    else:
        # QJ jiggles the points, so that those in a straight line still give triangles.
        triangles = Delaunay(xy - xy.mean(axis=0), qhull_options="QJ Qbb").simplices
        pairs = np.unique(np.sort(triangles[:, [0, 1, 1, 2, 2, 0]].reshape(-1, 2)), axis=0)
    gaps = np.hypot(*(xy[pairs[:, 0]] - xy[pairs[:, 1]]).T)
    return np.asarray(pairs[np.argsort(gaps, kind="stable")], np.int64)
