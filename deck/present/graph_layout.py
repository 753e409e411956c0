"""Places a tree's nodes by force: springs along its edges, and repulsion between neighbours.

Only new nodes move, so the picture keeps still as it grows. They end on a grid of half-slots, each with
a slot to itself, so no two labels overlap at any zoom. The same nodes in the same order give the same places.
"""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from math import cos, floor, hypot, pi, sin, sqrt

from deck.model.events import key_of

CENTRE = ""
SPRING, REACH = 1.25, 1.7  # in slots: an edge's length at rest, and how far repulsion is felt
MOST_MOVES = 4000  # moves of one node, at most, for one arrival of nodes

GridPlace = tuple[int, int]  # half-slots across, and slots down
Point = tuple[float, float]


class Placement:
    def __init__(self) -> None:
        self.places: dict[str, GridPlace] = {CENTRE: (0, 0)}

    def arrange(self, parents: Mapping[str, str]) -> None:
        """Have a place for exactly these nodes. Parents come before their children."""
        self.places = {
            node: place for node, place in self.places.items() if node in parents or node == CENTRE
        }
        new = [node for node in parents if node not in self.places]
        if not new:
            return
        points = {node: (x / 2, float(y)) for node, (x, y) in self.places.items()}
        points.update(_fan_out(new, parents, points))
        rounds = min(max(MOST_MOVES // len(new), 8), 60)
        for number in range(rounds):
            _relax(new, parents, points, heat=0.4 * (1 - number / rounds))
        taken = set(self.places.values())
        for node in new:
            place = next(
                p for p in _outwards(points[node]) if taken.isdisjoint((p[0] + d, p[1]) for d in (-1, 0, 1))
            )
            self.places[node] = place
            taken.add(place)


def _fan_out(new: list[str], parents: Mapping[str, str], placed: Mapping[str, Point]) -> dict[str, Point]:
    """A start with no crossings: each subtree gets a wedge as wide as its share of the nodes."""
    sizes = dict.fromkeys([CENTRE, *parents], 1)
    for node in reversed(list(parents)):
        sizes[parents[node]] += sizes[node]
    wedges, used, depths, points = {CENTRE: (pi, 2 * pi)}, defaultdict[str, float](float), {CENTRE: 0}, {}
    for node, parent in parents.items():
        start, width = wedges[parent]
        share = width * sizes[node] / (sizes[parent] - 1)
        wedges[node], depths[node] = (start + used[parent], share), depths[parent] + 1
        used[parent] += share
    ring = max(sqrt(len(parents) / pi) * 1.2 / max(depths.values()), SPRING * 0.8)
    for node in new:
        angle, parent = wedges[node][0] + wedges[node][1] / 2, parents[node]
        if len(placed) == 1:
            points[node] = depths[node] * ring * cos(angle), depths[node] * ring * sin(angle)
        else:  # a late arrival starts beside its parent, on the side away from the centre
            x, y = placed.get(parent) or points[parent]
            turn, distance = key_of(node) % 628 / 100, hypot(x, y) or 1
            points[node] = x + x / distance * 0.8 + cos(turn) * 0.7, y + y / distance * 0.8 + sin(turn) * 0.7
    return points


def _relax(new: list[str], parents: Mapping[str, str], points: dict[str, Point], heat: float) -> None:
    cells = defaultdict[tuple[int, int], list[Point]](list)
    for x, y in points.values():
        cells[floor(x / REACH), floor(y / REACH)].append((x, y))
    for node in new:
        (x, y), (px, py) = points[node], points[parents[node]]
        length = hypot(px - x, py - y) or 0.01
        pull = min(length - SPRING, 1.0) / length * 0.6
        fx, fy = (px - x) * pull, (py - y) * pull
        cx, cy = floor(x / REACH), floor(y / REACH)
        for ox, oy in (
            point for i in (-1, 0, 1) for j in (-1, 0, 1) for point in cells.get((cx + i, cy + j), ())
        ):
            if 0 < (distance := hypot(x - ox, y - oy)) < REACH:
                push = (REACH - distance) ** 2 / distance
                fx, fy = fx + (x - ox) * push, fy + (y - oy) * push
        step = min(heat / (hypot(fx, fy) or 1), 0.5)
        points[node] = x + fx * step, y + fy * step


def _outwards(point: Point) -> Iterator[GridPlace]:
    """Places, from the nearest to ever further ones."""
    x, y, reach = round(point[0] * 2), round(point[1]), 1
    while True:
        near = [(x + i, y + j) for i in range(-2 * reach, 2 * reach + 1) for j in range(-reach, reach + 1)]
        yield from sorted(near, key=lambda p: hypot(p[0] / 2 - point[0], p[1] - point[1]))
        reach *= 2
