"""The fields of Claude Code's records that deck reads. Everything else is skipped undecoded."""

import re
from glob import escape, glob
from typing import Any

from msgspec import Raw, Struct, field
from msgspec.json import Decoder

from deck.model.events import agent_id
from deck.model.tokens import Count
from deck.sources.records import decode

ENGINE = "claude"
SYNTHETIC = "<synthetic>"
META = ".meta.json"  # ends the name of the file beside a subagent's transcript
LEAD = "team-lead"
SHELLS = ("Bash", "PowerShell")


def claude_id(native_id: str) -> str:
    return agent_id(ENGINE, native_id)


def call_alias(call_id: str) -> str:
    """The agent that this call spawned."""
    return claude_id(f"call/{call_id}")


def member_alias(name: str, team: str) -> str:
    return claude_id(f"{name}@{team}")


def subagent_transcripts(root_transcript: str, agent: str = "") -> list[str]:
    """Of one subagent of a session, or of all."""
    folder = escape(root_transcript.removesuffix(".jsonl"))
    return glob(f"{folder}/subagents/**/agent-{escape(agent) or '*'}.jsonl", recursive=True)


def folder_name_for(cwd: str) -> str:
    """Of the folder that holds the transcripts of the sessions begun there."""
    return re.sub(r"[^A-Za-z0-9]", "-", cwd)


class Block(Struct, gc=False):
    type: str = ""
    text: str = ""
    id: str = ""
    name: str = ""
    input: Raw = Raw(b"{}")
    tool_use_id: str = ""
    is_error: bool | None = False
    content: Raw = Raw(b'""')
    thinking: str | None = ""


class CacheSplit(Struct, gc=False):
    ephemeral_1h_input_tokens: Count | None = 0


class ServerTools(Struct, gc=False):
    web_search_requests: Count | None = 0


class Usage(Struct, gc=False):
    """Of a response, or of one of its iterations."""

    input_tokens: Count | None = 0
    output_tokens: Count | None = 0
    cache_read_input_tokens: Count | None = 0
    cache_creation_input_tokens: Count | None = 0
    cache_creation: CacheSplit | None = None
    server_tool_use: ServerTools | None = None
    service_tier: str | None = None
    inference_geo: str | None = None
    speed: str | None = None
    iterations: "list[Usage] | None" = None
    type: str | None = None  # this and the next are an iteration's
    model: str | None = None


class Message(Struct, gc=False):
    id: str | None = None
    model: str | None = None
    content: str | list[Block] | None = None
    stop_reason: str | None = None
    usage: Usage | None = None


class SignalOrigin(Struct, gc=False, rename={"sender": "from"}):
    kind: str = ""
    sender: str = ""
    body: str = ""
    msg_id: str = ""


class Attachment(Struct, gc=False):
    type: str = ""
    prompt: str | list[Block] | None = None
    origin: SignalOrigin | None = None


class Decision(Struct, gc=False):
    decision: str = ""
    source: str = ""


class Progress(Struct, gc=False, rename="camel"):
    type: str = ""
    agent_id: str = ""


class Params(Struct, gc=False):
    model: str = ""
    betas: list[str] | None = None


class Compaction(Struct, gc=False, rename="camel"):
    post_tokens: Count | None = None


class ForkedFrom(Struct, gc=False, rename="camel"):
    session_id: str = ""


class Worktree(Struct, gc=False, rename="camel"):
    worktree_path: str = ""
    original_cwd: str = ""


class Record(Struct, gc=False, rename="camel"):
    """The commonest fields come first and in the order in which they are written, which decodes faster."""

    parent_uuid: str | None = None
    is_sidechain: bool | None = False
    cwd: str | None = None
    session_id: str | None = None
    version: str | None = None
    git_branch: str | None = None
    agent_id: str | None = None
    type: str = ""
    data: Progress | str | None = None
    parent_tool_use_id: str | None = field(default=None, name="parentToolUseID")
    message: Message | str | None = None
    uuid: str | None = None
    timestamp: Any = None
    tool_use_result: Raw = Raw(b"null")
    subtype: str | None = None
    request_session_id: str | None = None
    team_name: str | None = None
    agent_name: str | None = None
    origin: SignalOrigin | str | None = None
    is_meta: bool | None = False
    is_compact_summary: bool | None = False
    is_api_error_message: bool | None = False
    interrupted_by_system: bool | None = False
    queue_transcript_only: bool | None = False
    tool_denial_kind: str | None = None
    tool_denial_by_person: bool | None = False
    tool_call_ended: str | None = None
    permission_decision: Decision | str | None = None
    attachment: Attachment | None = None
    operation: str | None = None
    content: Raw = Raw(b'""')
    params: Params | None = None
    compact_metadata: Compaction | None = None
    forked_from: ForkedFrom | str | None = None
    cost_usd: float | None = field(default=None, name="costUSD")  # only in the first releases
    ai_title: str | None = None
    custom_title: str | None = None
    pr_url: str | None = None
    tool_ends_turn: bool | None = False
    error: Any = None
    retry_in_ms: Any = None
    quota_limits: Any = None
    summary: Any = None
    leaf_uuid: str | None = None
    worktree_session: Worktree | None = None


class Outcome(Struct, rename={"agent_id": "agentId"}):
    """The `toolUseResult` of a spawn or of a message."""

    status: str = ""
    agent_id: str = ""
    team_name: str = ""
    name: str = ""
    success: bool = True
    message: str = ""
    msg_id: str = ""
    routing: dict[str, Any] | None = None
    pin: dict[str, Any] | None = None


RECORD = Decoder(Record)
OUTCOME = Decoder(Outcome)
_CONTENT: "Decoder[str | list[Block]]" = Decoder(str | list[Block])


def text_of(content: str | list[Block] | Raw | None) -> str:
    if isinstance(content, Raw):
        content = decode(content, _CONTENT)
    if isinstance(content, list):
        return "\n".join(
            [block.text or "[image]" for block in content if block.text or block.type == "image"]
        )
    return content or ""


def blocks_of(record: Record) -> list[Block]:
    content = record.message.content if isinstance(record.message, Message) else None
    return [Block("text", content)] if isinstance(content, str) else content or []
