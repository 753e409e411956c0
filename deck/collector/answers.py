"""Answers that are sent whole, in as many frames as they need."""

from collections.abc import Iterable, Iterator

from msgspec import msgpack
from msgspec.structs import replace

from deck.collector.wire import WHOLE_BODY_LIMIT, Answer, DiffCheckout
from deck.model.bodies import Body, Edit, shortened
from deck.model.problems import UserError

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
