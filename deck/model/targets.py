"""Finds the agents that the user named."""

from collections.abc import Sequence

from deck.model.agent import Agent
from deck.model.fleet import Fleet
from deck.model.frame import Frame
from deck.model.problems import UserError


def find(frame: Frame, fleet: Fleet, target: str) -> list[Agent]:
    """The agents in a file or folder, else the one with that id, else all whose native id begins so."""
    if target.startswith("/"):
        inside = (f"{target}/", f"{target}#")
        origins = [
            events for o, events in fleet.origins.items() if o.name == target or o.name.startswith(inside)
        ]
        return list(
            filter(None, map(frame.get, sorted({event.agent for events in origins for event in events})))
        )
    if agent := frame.get(target):
        return [agent]
    alike = [agent for agent in frame.agents() if agent.native_id.startswith(target)]
    return [agent for agent in alike if agent.native_id == target] or alike


def narrow(frame: Frame, fleet: Fleet, targets: Sequence[str], *, strict: bool = True) -> Frame:
    """The frame with the targets as its roots. If strict, each must name something, and just one id."""
    chosen: dict[str, Agent] = {}
    for target in targets:
        found, is_path = find(frame, fleet, target), target.startswith("/")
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
    below = set[str]()
    for agent in chosen.values():
        if agent.id not in below:
            below.update(other.id for child in agent.children for other in child.walk())
    roots = [agent for agent in chosen.values() if agent.id not in below]
    return Frame(frame.t, frame.clock, roots, frame.get, frame.valid_until)
