"""A manifest says what a chunk's events name, so that it is known without unpacking them."""

from collections.abc import Iterable

from msgspec import Struct

from deck.model.events import Event, Profile, Response, Statement
from deck.model.location.places import tells_place


class Manifest(Struct, array_like=True, gc=False):
    profiles: list[Profile]  # those that say where the agent ran, or in which version
    models: set[tuple[str, str]]  # each with its provider


def manifest_of(events: Iterable[Event]) -> Manifest:
    profiles, models = [], set()
    for event in events:
        if type(event) is Response and event.tokens.total:
            models.add((event.provider, event.model))
        elif type(event) is Profile and (tells_place(event) or event.host or event.version):
            profiles.append(event)
        elif type(event) is Statement:
            profiles += [part for part in event.events if type(part) is Profile and (part.cwd or part.host)]
    return Manifest(profiles, models)
