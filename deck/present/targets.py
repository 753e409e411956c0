"""Finds the agents that the user named."""

from bisect import bisect_left
from collections.abc import Sequence
from operator import attrgetter

from deck.model.agent import Agent
from deck.model.fleet import Fleet
from deck.model.frame import Frame
from deck.model.origin import Origin
from deck.model.problems import UserError

FILE = "file"  # the engine of the origins that are scenes, logs and traces

_name_of = attrgetter("name")


def _in_path(frame: Frame, fleet: Fleet, path: str, by_name: list[Origin]) -> list[Agent]:
    origins = [
        origin
        for first, beyond in ((path, f"{path}\0"), (f"{path}#", f"{path}$"), (f"{path}/", f"{path}0"))
        for origin in by_name[
            bisect_left(by_name, first, key=_name_of) : bisect_left(by_name, beyond, key=_name_of)
        ]
    ]
    agents = {agent for origin in origins for agent in fleet.agents_in(origin)}
    return list(filter(None, map(frame.get, sorted(agents))))


def find(frame: Frame, fleet: Fleet, target: str) -> list[Agent]:
    """The agents in a file or folder, else the one with that id, else all whose native id begins so."""
    if target.startswith("/"):
        return _in_path(frame, fleet, target, sorted(fleet.origins, key=_name_of))
    if agent := frame.get(target):
        return [agent]
    alike = [agent for agent in frame.agents() if agent.native_id.startswith(target)]
    return [agent for agent in alike if agent.native_id == target] or alike


def narrow(frame: Frame, fleet: Fleet, targets: Sequence[str], *, strict: bool = True) -> Frame:
    """The frame with the targets as its roots. If strict, each must name something, and just one id."""
    chosen: dict[str, Agent] = {}
    by_name = sorted(fleet.origins, key=_name_of)  # once, since a shell may name thousands of files
    for target in targets:
        is_path = target.startswith("/")
        found = _in_path(frame, fleet, target, by_name) if is_path else find(frame, fleet, target)
        if strict and not found:
            what = (
                "holds no conversation that deck can read"
                if is_path
                else "names no agent. See `deck ls --all`"
            )
            raise UserError(f"{target} {what}")
        if strict and len(found) > 1 and not is_path:
            raise UserError(
                f"{target} could be {', '.join(agent.id for agent in found[:5])}. Type more of it"
            )
        chosen.update((agent.id, agent) for agent in found)
    if by_name and all(origin.engine == FILE for origin in by_name) and all(t[:1] == "/" for t in targets):
        # A scene may hold agents that have no events: placeholders, and those known only as a process.
        chosen.update((root.id, root) for root in frame.roots if root.id not in fleet.tracks)
    below = set[str]()
    for agent in chosen.values():
        if agent.id not in below:
            below.update(other.id for child in agent.children for other in child.walk())
    roots = [agent for agent in chosen.values() if agent.id not in below]
    return Frame(frame.t, frame.clock, roots, frame.get, frame.valid_until, frame.missing)
