"""Answers to orders for bodies and diffs. Those that are sent whole take as many frames as they need."""

from collections.abc import Iterable, Iterator

from msgspec import msgpack
from msgspec.structs import replace

from deck.collector.wire import BODIES_PER_FETCH, BODY_LIMIT, WHOLE_BODY_LIMIT, Answer, DiffCheckout, Fetch
from deck.model.bodies import Body, Edit, body_text, shortened
from deck.model.problems import UserError
from deck.sources.source import Source

PART_SIZE = 1 << 20  # bytes, so that no one frame holds up the screen


def in_parts(request: int, bodies: Iterable[Body]) -> Iterator[Answer]:
    part: list[Body] = []
    size = 0
    for body in bodies:
        if (body_size := len(msgpack.encode(body))) > WHOLE_BODY_LIMIT:
            body = _within_limit(body)
        if part and size + body_size > PART_SIZE:
            yield Answer(request, part, more=True)
            part, size = [], 0
        part.append(body)
        size += body_size
    yield Answer(request, part)


def fetch_answers(source: Source, order: Fetch) -> Iterable[Answer]:
    events = order.events if order.needle or order.whole else order.events[:BODIES_PER_FETCH]
    try:
        bodies = source.bodies(order.origin, events)
    except Exception as error:
        return [Answer(order.request, [], f"its transcript cannot be read: {error}")]
    if needle := order.needle.casefold():
        return [Answer(order.request, ["1" if needle in body_text(b).casefold() else "" for b in bodies])]
    if order.whole:
        return in_parts(order.request, bodies)
    return [Answer(order.request, [shortened(body, BODY_LIMIT) for body in bodies])]


def checkout_answers(order: DiffCheckout) -> list[Answer]:
    """The root, the commit, and then a body for each patch."""
    from deck.collector.git_diff import checkout_diff  # few runs need it

    try:
        diff = checkout_diff(order.folder)
    except UserError as error:
        return [Answer(order.request, [], str(error).encode(errors="replace").decode())]
    return list(in_parts(order.request, [diff.root, diff.head, *(Edit("", (one,)) for one in diff.patches)]))


def _within_limit(body: Body) -> Body:
    characters = WHOLE_BODY_LIMIT // 4
    if isinstance(body, str):
        return shortened(body, characters)
    patches = tuple(replace(patch, hunks=(), partial=True) for patch in body.patches)
    return Edit(str(shortened(body.text, characters)), patches)
