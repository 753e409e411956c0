"""Draws a graph of steps as text. Time runs down: arrows ahead are on the right, and back on the left."""

from collections import Counter
from typing import NamedTuple

from rich.cells import cell_len, set_cell_size

from deck.analysis.mining.steps import Move
from deck.model.text import clean
from deck.present.units import count

_LABEL = 5  # columns between a step and its lanes, for a count or an arrowhead
_NAME_ROOM = 26

_Port = tuple[str, Move | None]  # a row's step, and the arrow that meets it there


class DiagramRow(NamedTuple):
    left: str
    middle: str
    right: str
    step: str = ""  # whose row this is
    move: Move | None = None  # the arrow that starts on this row


class Drawing(NamedTuple):
    rows: list[DiagramRow]
    left_out: int  # arrows that are too rare, or for which there is no room


class _Side:
    """The arrows on one side, drawn as if it were the right."""

    def __init__(self, moves: list[Move], place: dict[str, int], most_lanes: int) -> None:
        self._place = place
        self.moves: list[Move] = []
        for move in moves:
            if max(self._lanes([*self.moves, move]).values()) < most_lanes:
                self.moves.append(move)
        self._lane = self._lanes(self.moves)
        self.width = _LABEL + 2 * max(self._lane.values()) + 1 if self.moves else 0

    def _lanes(self, moves: list[Move]) -> dict[Move, int]:
        """Short arrows take the inner lanes."""
        spans = {move: sorted(self._place[step] for step in move) for move in moves}
        lanes: dict[Move, int] = {}
        for move in sorted(moves, key=lambda move: spans[move][1] - spans[move][0]):
            top, bottom = spans[move]
            taken = {lanes[other] for other in lanes if spans[other][0] < bottom and top < spans[other][1]}
            lanes[move] = min(set(range(len(taken) + 1)) - taken)
        return lanes

    def ports(self, step: str) -> list[Move]:
        """Its arrows, from the top, in the order that crosses least."""

        def order(move: Move) -> tuple[bool, int]:
            down = max(self._place[end] for end in move) > self._place[step]
            return down, -self._lane[move] if down else self._lane[move]

        return sorted((move for move in self.moves if step in move), key=order)

    def draw(self, ports: list[_Port], counts: Counter[Move], *, left: bool) -> list[str]:
        lines, passing = [], set[int]()
        for step, move in ports:
            cells = [" "] * self.width
            for lane in passing:
                cells[_LABEL + 2 * lane] = "│"
            if move:
                lane = self._lane[move]
                end = _LABEL + 2 * lane
                cells[:end] = ["┼" if cell == "│" else "─" for cell in cells[:end]]
                cells[end] = ("╰╯" if lane in passing else "╭╮")[not left]
                passing ^= {lane}
                label = count(counts[move]) if step == move[0] else "▶" if left else "◀"
                cells[: len(label)] = reversed(label) if left else label
            lines.append("".join(reversed(cells) if left else cells))
        return lines


def draw(follows: Counter[Move], totals: dict[str, int], width: int, most_steps: int = 10) -> Drawing:
    steps = _in_order(follows, totals, most_steps)
    if not steps:
        return Drawing([], len(follows))
    place = {step: position for position, step in enumerate(steps)}
    among = [move for move, _ in follows.most_common() if move[0] in place and move[1] in place]
    # Each step's commonest way in comes first, so that none is left hanging.
    ways_in = {move[1]: move for move in reversed(among) if move[0] != move[1]}.values()
    arcs = [move for move in among if place[move[1]] - place[move[0]] not in (0, 1)]
    arcs = sorted(arcs, key=lambda move: move not in ways_in)[: most_steps + 2]
    notes = {s: (f"↻{count(follows[s, s])} " if follows[s, s] else "") + count(totals[s]) for s in steps}
    wanted = min(max(cell_len(clean(s)) + len(notes[s]) + 2 for s in steps), _NAME_ROOM + 8)
    room = max(min(wanted, width - 2 * (_LABEL + 1) - 4), min(wanted, width - 4, 16), 6)
    lanes = min(((width - room - 4) // 2 - _LABEL + 1) // 2, 8)
    left = _Side([move for move in arcs if place[move[1]] < place[move[0]]], place, lanes)
    right = _Side([move for move in arcs if place[move[1]] > place[move[0]]], place, lanes)

    middles, lefts, rights = list[DiagramRow](), list[_Port](), list[_Port]()
    for position, step in enumerate(steps):
        if position:
            move = steps[position - 1], step
            arrow = f"   ▼ {count(follows[move])}" if follows[move] else ""
            middles.append(DiagramRow("", arrow.ljust(room + 4), "", move=move if arrow else None))
            lefts.append(("", None))
            rights.append(("", None))
        on_left, on_right = left.ports(step), right.ports(step)
        for line in range(max(len(on_left), len(on_right), 1)):
            lefts.append((step, on_left[line] if line < len(on_left) else None))
            rights.append((step, on_right[line] if line < len(on_right) else None))
            text = " " * room if line else _fit(clean(step), room - len(notes[step]) - 1) + f" {notes[step]}"
            middles.append(DiagramRow("", f"┃ {text} ┃", "", "" if line else step))
    sides = zip(left.draw(lefts, follows, left=True), right.draw(rights, follows, left=False), strict=True)
    rows = [row._replace(left=one, right=other) for row, (one, other) in zip(middles, sides, strict=True)]
    straight = sum(place[move[1]] - place[move[0]] in (0, 1) for move in among)
    return Drawing(rows, len(follows) - straight - len(left.moves) - len(right.moves))


def _fit(text: str, room: int) -> str:
    text = text.removeprefix("tool:") if cell_len(text) > room else text
    return set_cell_size(text, room - 1) + "…" if cell_len(text) > room else set_cell_size(text, room)


def _in_order(follows: Counter[Move], totals: dict[str, int], most: int) -> list[str]:
    """The steps of the commonest moves, each placed if it can be under the one that it most often follows."""
    rest: list[str] = []
    for move, _ in follows.most_common():
        if move[0] != move[1] and len({*rest, *move}) <= most:
            rest += [step for step in move if step not in rest]
    starts = Counter({step: totals[step] for step in rest})
    for (_, step), times in follows.items():
        starts[step] -= times
    placed: list[str] = []
    while rest:
        last = placed[-1] if placed else ""
        step = max(rest, key=lambda s: (follows[last, s], starts[s], sum(follows[p, s] for p in placed)))
        rest.remove(step)
        placed.append(step)
    return placed
