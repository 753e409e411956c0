"""How an engine's prompts are read and answered. All of this runs on the agent's host."""

from typing import TYPE_CHECKING

from msgspec import Struct

from deck.model.bodies import Body, Edit, body_text
from deck.model.events import Reply, ToolCall
from deck.model.observations import Terminal
from deck.model.status import PromptKind

if TYPE_CHECKING:
    from deck.sources.source import Source


class OpenCall(Struct, frozen=True):
    origin: str
    call: ToolCall


class PromptRef(Struct, frozen=True, kw_only=True):
    """Names a prompt as the user's deck saw it. The host checks all of it again."""

    id: str
    kind: PromptKind
    engine: str
    agent: str  # who asks
    agent_type: str = ""  # of a subagent; empty for the conversation that the terminal shows
    owner: str  # that conversation, as the source names it in an `Observation`
    terminal: Terminal | None = None
    cwd: str = ""
    origin: str = ""  # that holds the call or the reply
    call: ToolCall | None = None
    reply: Reply | None = None  # its last, which holds a plan that came with no call
    engines_id: str = ""  # the engine's own id for the prompt
    rivals: tuple[OpenCall, ...] = ()  # the other open calls of that process, which may be asking too


def body_of(source: "Source", origin: str, event: ToolCall | Reply) -> Edit:
    body: Body = source.bodies(origin, [event])[0]
    return body if isinstance(body, Edit) else Edit(body_text(body), ())
