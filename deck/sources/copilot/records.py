"""The shapes of Copilot's events."""

from typing import Any

from msgspec import Struct, field
from msgspec.json import Decoder

from deck.model.events import agent_id, key_of
from deck.model.tokens import Count, Tokens


class Accounting(Struct, rename="camel"):
    source_session_id: str = ""


class Usage(Struct, rename="camel"):
    model: str | None = None
    input_tokens: Count | None = None
    output_tokens: Count | None = None
    cache_read_tokens: Count | None = None
    cache_write_tokens: Count | None = None
    max_prompt_tokens: Count | None = None
    accounting: Accounting | None = None

    def tokens(self) -> Tokens:
        read, written = self.cache_read_tokens or 0, self.cache_write_tokens or 0
        return Tokens(
            max((self.input_tokens or 0) - read - written, 0), self.output_tokens or 0, read, written
        )

    def key(self, payer: str) -> int:
        """The log and the database share no id for a request, so it goes by who paid and how much."""
        return key_of(
            f"{payer} {self.input_tokens or 0} {self.output_tokens or 0} {self.cache_read_tokens or 0}"
        )


class Metrics(Struct):
    usage: Usage = field(default_factory=Usage)


class ToolRequest(Struct, rename="camel"):
    tool_call_id: str = ""
    name: str = ""
    arguments: Any = None


class Context(Struct, rename="camel"):
    cwd: str | None = None
    git_root: str | None = None
    branch: str | None = None


class Data(Context, rename="camel"):
    """The fields of all the events that deck reads. One name may have several shapes, and is then `Any`."""

    session_id: str | None = None
    start_time: Any = None
    copilot_version: str | None = None
    selected_model: str | None = None
    already_in_use: bool | None = None
    context: Context | str | None = None
    content: Any = None
    source: Any = None
    kind: Any = None
    model: Any = None
    reasoning_text: str | None = None
    output_tokens: Count | None = None
    tool_requests: list[ToolRequest] | None = None
    tool_call_id: str | None = None
    parent_tool_call_id: str | None = None
    success: bool | None = None
    result: Any = None
    error: Any = None
    message: Any = None
    shell_execution: Any = None
    file_edits: list[Any] | None = None
    request_id: str | None = None
    permission_request: Any = None
    resolved_by_hook: bool | None = None
    agent_name: str | None = None
    agent_description: str | None = None
    agent_display_name: str | None = None
    execution_mode: str | None = None
    cancelled: bool | None = None
    usage: Usage | None = None
    compaction_tokens_used: Usage | None = None
    post_compaction_tokens: Count | None = None
    summary_content: str | None = None
    model_metrics: dict[str, Metrics] | None = None


class Record(Struct, rename="camel"):
    type: str
    id: str = ""
    timestamp: str | None = None
    agent_id: str | None = None
    data: Data = field(default_factory=Data)

    @property
    def child(self) -> str:
        """The subagent whose event it is. Older releases know one only by the call that made it."""
        call = self.data.tool_call_id if self.type.startswith("subagent.") else self.data.parent_tool_call_id
        return self.agent_id or call or ""


RECORD = Decoder(Record)


def copilot_id(native_id: str) -> str:
    return agent_id("copilot", native_id)
