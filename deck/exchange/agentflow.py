"""AgentFlow traces: one run a file, as a tree of timed nodes."""

import os
from typing import Annotated, Any

import msgspec
from msgspec import Meta, Struct

from deck.analysis.mining.steps import DETACHED
from deck.exchange.recording import InvalidFile, Recording
from deck.model import events as e
from deck.model.status import Status
from deck.model.text import brief, reason
from deck.model.tokens import Tokens

ENGINE = "agentflow"
AGENT_TYPES = ("agent", "subagent")

_FAILURES = {"failed": "it failed", "hung": "it hung", "timeout": "it timed out"}
_STATUSES = {"running", "completed", *_FAILURES}

Milliseconds = Annotated[float, Meta(ge=0, lt=1e14)]


class NodeMetadata(Struct, gc=False):
    error: Any = None
    semantic: Any = None


class NodeState(Struct, rename="camel", gc=False):
    token_cost: Any = None


class Node(Struct, rename="camel", gc=False):
    type: str
    name: str
    start_time: Milliseconds
    end_time: Milliseconds | None = None
    status: str | None = None
    parent_id: str | None = None
    children: tuple[str, ...] = ()
    metadata: NodeMetadata | None = None
    state: NodeState | None = None


class Trace(Struct, rename="camel", gc=False):
    nodes: dict[str, Node] | list[tuple[str, Node]]
    root_node_id: str = ""
    root_id: str = ""
    agent_id: str = ""


_decode = msgspec.json.Decoder(Trace).decode


def read(path: str, text: str | bytes) -> Recording:
    """Raises msgspec's errors for what is not JSON in this shape."""
    trace = _decode(text)
    nodes = trace.nodes if isinstance(trace.nodes, dict) else dict(trace.nodes)
    root = trace.root_node_id or trace.root_id
    if root not in nodes:
        raise InvalidFile(f"rootNodeId: unknown node {brief(root)!r}")
    if 1e9 <= nodes[root].start_time < 1e10:
        raise InvalidFile(f"nodes.{brief(root)}.startTime: bad time: it looks like seconds, not milliseconds")
    run = _Run(path, nodes)
    run.walk(root, trace.agent_id)
    return Recording(path, brief(trace.agent_id or nodes[root].name), run.start, run.end, run.events)


def fault_in(document: dict[str, Any], error: msgspec.DecodeError) -> InvalidFile:
    """msgspec does not say which key of an object holds the wrong value."""
    for name, node in document["nodes"].items() if isinstance(document["nodes"], dict) else ():
        try:
            msgspec.convert(node, Node)
        except msgspec.ValidationError as invalid:
            cause, _, field = str(invalid).partition(" - at `$")
            return InvalidFile(f"nodes.{brief(name)}{field.rstrip('`')}: {cause}")
    return InvalidFile(f"not a valid AgentFlow trace: {error}")


class _Run:
    def __init__(self, path: str, nodes: dict[str, Node]) -> None:
        self.nodes, self.events = nodes, list[e.Event]()
        starts = [node.start_time for node in nodes.values()]
        self.start = min(starts) / 1000
        self.end = max(starts + [node.end_time or 0 for node in nodes.values()]) / 1000
        # Every run may use the same ids, so the path tells them apart.
        self._key = e.key_of(ascii(path))
        stem = brief(os.path.basename(path).removesuffix(".json"))
        self._prefix = e.agent_id(ENGINE, f"{stem}~{self._key >> 28:08x}/")
        self._endings: dict[str, e.StatusChange] = {}
        self._seen: set[str] = set()

    def walk(self, root: str, name: str) -> None:
        holder = ""
        if self.nodes[root].type not in AGENT_TYPES:  # steps need an agent to belong to
            node = msgspec.structs.replace(self.nodes[root], type="agent", state=None, metadata=None)
            holder = self._agent("", msgspec.structs.replace(node, name=name or node.name), "", 0)
        places = self._descend(root, holder, 0)
        # A node that no `children` list names still ran.
        apart = places[root][0], DETACHED
        for name in self.nodes if len(self._seen) < len(self.nodes) else ():
            for top in self._unseen_lineage(name):
                if top not in self._seen:
                    places |= self._descend(top, *places.get(self.nodes[top].parent_id or "", apart))

    def _unseen_lineage(self, name: str) -> list[str]:
        """The node and those of its ancestors by `parentId` that have not been walked, highest first."""
        lineage: dict[str, None] = {}
        while name in self.nodes and name not in self._seen:
            if name in lineage:
                raise InvalidFile(f"nodes.{brief(name)}.parentId: a cycle: the node is its own ancestor")
            lineage[name] = None
            if (parent := self.nodes[name].parent_id) is None:
                break
            name = parent
        return list(reversed(lineage))

    def _descend(self, top: str, agent: str, within: int) -> dict[str, tuple[str, int]]:
        """Returns, for each node, the agent and the call that its children are in."""
        nodes, seen, emit = self.nodes, self._seen, self.events.append
        places, stack = {}, [(top, agent, within)]
        while stack:
            name, agent, within = stack.pop()
            node = nodes[name]
            if name in seen or (node.status and node.status not in _STATUSES):
                raise _invalid_node(name, node, name in seen)
            if node.end_time is not None and node.end_time < node.start_time:
                raise InvalidFile(f"nodes.{brief(name)}.endTime: bad time: it is before startTime")
            seen.add(name)
            self._key = key = self._key + 1
            if node.type in AGENT_TYPES:
                agent, within = self._agent(name, node, agent, within), 0
            else:
                t, label = node.start_time / 1000, brief(node.name)
                waits = e.Waits.PEERS if node.type == "wait" else e.Waits.TOOL
                emit(e.ToolCall(t, agent, key, label, waits=waits, type=node.type, within=within))
                if node.end_time is not None:
                    emit(e.ToolResult(node.end_time / 1000, agent, key, node.status in _FAILURES))
                if (ending := self._endings.get(agent)) and t > ending.t:  # else this would revive its agent
                    emit(msgspec.structs.replace(ending, t=(node.end_time or node.start_time) / 1000))
                within = key
            if (node.metadata and node.metadata.semantic) or (node.state and node.state.token_cost):
                self._spend(node, agent, key)
            places[name] = agent, within
            for child in reversed(node.children):
                if child not in nodes:
                    raise InvalidFile(f"nodes.{brief(name)}.children: unknown node {brief(child)!r}")
                stack.append((child, agent, within))
        return places

    def _agent(self, name: str, node: Node, parent: str, within: int) -> str:
        agent, t, emit = self._prefix + name, node.start_time / 1000, self.events.append
        emit(e.Profile(t, agent, type=node.type, self_reported=True))
        emit(e.Label(t, agent, brief(node.name)))
        if parent:
            emit(e.Link(t, agent, parent, within=within))
        if node.end_time != node.start_time:
            emit(e.StatusChange(t, agent, Status.RUNNING, "its trace says that it started"))
        ended = self.end if node.end_time is None else node.end_time / 1000
        if node.status in _FAILURES:
            error = node.metadata and node.metadata.error
            why = reason(str(error)) if error else f"its trace says that {_FAILURES[node.status]}"
            self._endings[agent] = e.StatusChange(ended, agent, Status.FAILED, why)
        elif node.status == "completed" or node.end_time is not None:
            self._endings[agent] = e.StatusChange(ended, agent, Status.DONE, "its trace says that it ended")
        if ending := self._endings.get(agent):
            if ending.t == t and node.end_time is None:
                self.events.pop()  # of two statuses at one moment, only the last may be stated
            emit(ending)
        return agent

    def _spend(self, node: Node, agent: str, key: int) -> None:
        semantic = node.metadata and node.metadata.semantic
        count = semantic.get("tokenCost") if isinstance(semantic, dict) else None
        count = count or (node.state and node.state.token_cost)
        if isinstance(count, int | float) and 0 < count < 1e15:
            t = (node.end_time or node.start_time) / 1000
            self.events.append(e.Response(t, agent, key, "", Tokens(unsplit=round(count))))


def _invalid_node(name: str, node: Node, again: bool) -> InvalidFile:
    if again:
        return InvalidFile(f"nodes.{brief(name)}: a cycle: the node is its own ancestor, or has two parents")
    known = ", ".join(sorted(_STATUSES))
    return InvalidFile(f"nodes.{brief(name)}.status: {brief(node.status or '')!r} is none of {known}")
