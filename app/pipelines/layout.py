"""Where a graph's boxes and lines go: in levels, each node below all of its parents."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from statistics import fmean

from app.pipelines import graph
from app.pipelines.graph import Node
from app.schedulers.dependencies import Outcome

WIDTH, HEIGHT = 196, 46  # Of a box.
BETWEEN_LEVELS = 26
BETWEEN_BOXES = 14
MARGIN = 4
WIDEST_LEVEL = 4  # Beyond this, a shallow graph is drawn from left to right.
MOST_LANES = 2000  # Beyond this, lines take the straight way and may pass behind boxes.

Point = tuple[float, float]
# A node's place alone, or with an outcome for the lane in which its lines pass a level.
_Slot = tuple[int, Outcome | None]


@dataclass(frozen=True)
class Drawing:
    width: float
    height: float
    corners: list[Point]  # Of each node's box.
    lines: list[tuple[str, Outcome]]  # SVG paths.
    box: Point = (WIDTH, HEIGHT)


def draw(nodes: Sequence[Node]) -> Drawing:
    depths: dict[int, int] = {}
    for place in graph.in_order(nodes):
        depths[place] = max((depths[parent] + 1 for parent, _ in nodes[place].parents), default=0)
    routes = _routes(nodes, depths)
    levels = _levels(depths, routes)

    widest = max(sum(lane is None for _, lane in level) for level in levels)
    sideways = widest > max(WIDEST_LEVEL, len(levels))
    breadth, length = (HEIGHT, WIDTH) if sideways else (WIDTH, HEIGHT)
    pitch = length + BETWEEN_LEVELS * (3 if sideways else 1 if widest == 1 else 1.5)
    middles, extent = _spread(levels, breadth)

    def point(across: float, along: float) -> Point:
        return (along + MARGIN, across + MARGIN) if sideways else (across + MARGIN, along + MARGIN)

    def path(route: list[tuple[int, _Slot]]) -> str:
        parts: list[tuple[str, list[Point]]] = []
        for (above, source), (below, target) in pairwise(route):
            start, end = above * pitch + length, below * pitch
            a, b, half = middles[above, source], middles[below, target], (start + end) / 2
            parts.append(("L" if parts else "M", [point(a, start)]))
            parts.append(("C", [point(a, half), point(b, half), point(b, end)]))
        return " ".join(verb + " ".join(f"{x:g},{y:g}" for x, y in at) for verb, at in parts)

    corners = [
        point(middles[depths[place], (place, None)] - breadth / 2, depths[place] * pitch)
        for place in range(len(nodes))
    ]
    width, height = point(extent + MARGIN, (len(levels) - 1) * pitch + length + MARGIN)
    return Drawing(width, height, corners, [(path(route), on) for route, on in routes])


def _routes(
    nodes: Sequence[Node], depths: dict[int, int]
) -> list[tuple[list[tuple[int, _Slot]], Outcome]]:
    """For each edge, the slot that it takes at each level on its way."""
    edges = [(p, place, on) for place, node in enumerate(nodes) for p, on in node.parents]
    has_lanes = sum(depths[child] - depths[parent] - 1 for parent, child, _ in edges) <= MOST_LANES
    routes = []
    for parent, child, on in edges:
        route: list[tuple[int, _Slot]] = [(depths[parent], (parent, None))]
        if has_lanes:
            route += [(depth, (parent, on)) for depth in range(depths[parent] + 1, depths[child])]
        routes.append(([*route, (depths[child], (child, None))], on))
    return routes


def _levels(
    depths: dict[int, int], routes: list[tuple[list[tuple[int, _Slot]], Outcome]]
) -> list[list[_Slot]]:
    """Each level's slots, sorted by where their lines come from so that few cross."""
    sources: dict[int, dict[_Slot, list[tuple[int, _Slot]]]] = defaultdict(dict)
    for place, depth in sorted(depths.items()):
        sources[depth][place, None] = []
    for route, _ in routes:
        for source, (depth, slot) in pairwise(route):
            sources[depth].setdefault(slot, []).append(source)

    levels: list[list[_Slot]] = []
    ranks: dict[tuple[int, _Slot], float] = {}
    for depth in range(len(sources)):
        pulls = {
            slot: fmean([ranks[s] for s in own] or [0]) for slot, own in sources[depth].items()
        }
        levels.append(level := sorted(pulls, key=pulls.__getitem__))
        ranks |= {(depth, slot): rank - len(level) / 2 for rank, slot in enumerate(level)}
    return levels


def _spread(
    levels: list[list[_Slot]], breadth: int
) -> tuple[dict[tuple[int, _Slot], float], float]:
    """The middle of each slot with every level centred, and the breadth of the whole."""
    sizes = [[(0 if lane else breadth) + BETWEEN_BOXES for _, lane in level] for level in levels]
    extent = max(map(sum, sizes))
    middles = {}
    for depth, (level, own) in enumerate(zip(levels, sizes, strict=True)):
        edge = (extent - sum(own)) / 2
        for slot, size in zip(level, own, strict=True):
            middles[depth, slot] = edge + size / 2
            edge += size
    return middles, extent
