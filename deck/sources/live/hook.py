"""How an engine asks deck whether a tool call may run. `deck check --hook` answers through this."""

from abc import ABC, abstractmethod
from importlib import import_module
from typing import Any, ClassVar

from deck.sources.parser import Parser


class ToolHook(ABC):
    """One question from an engine, about a call that it is about to run."""

    engine: ClassVar[str]
    parser: ClassVar[type[Parser]]  # of its transcripts
    settings_advice: ClassVar[str]  # tells the user where to put `settings`

    applies: bool  # false if the engine asks about something other than a call to come
    root: str  # the id of the session's root agent
    root_transcript: str
    agent: str  # the id of the agent that makes the call
    cwd: str
    call_key: int
    tool_name: str
    input_digest: int
    is_spawn: bool

    @abstractmethod
    def __init__(self, request: bytes) -> None: ...

    @abstractmethod
    def subagent_transcripts(self) -> dict[str, str]:
        """The path of each subagent's transcript, by its id."""

    @abstractmethod
    def parent_of(self, transcript: str) -> str:
        """The id of the agent that spawned the subagent with this transcript."""

    @abstractmethod
    def started_without_call(self, transcript: str) -> bool:
        """Whether this subagent has no spawn call in any transcript."""

    @staticmethod
    @abstractmethod
    def refusal(*, to_model: str, to_user: str, stop_reason: str = "") -> dict[str, Any]:
        """The answer that refuses the call. With a `stop_reason`, it also ends the turn."""

    @staticmethod
    @abstractmethod
    def warning(text: str) -> dict[str, Any]:
        """The answer that lets the call through, and shows the user the text."""

    @staticmethod
    @abstractmethod
    def settings(command: str) -> dict[str, Any]:
        """The engine's settings that run this shell command before every call."""


def tool_hook() -> type[ToolHook]:
    """One engine has a hook. It is named here, since searching the entry points would slow every call."""
    hook: type[ToolHook] = import_module("deck.sources.claude.hook").ClaudeHook
    return hook


class PromptHook(ABC):
    """A hook that an engine runs at a prompt, through which deck can answer with no terminal."""

    settings_advice: ClassVar[str]

    @staticmethod
    @abstractmethod
    def settings(command: str) -> dict[str, Any]:
        """The engine's settings that run this shell command at every prompt."""

    @staticmethod
    @abstractmethod
    def wait_for_answer(request: bytes) -> bytes:
        """What to print for the engine. Nothing leaves the prompt to the engine's own dialog."""


def prompt_hook() -> type[PromptHook]:
    hook: type[PromptHook] = import_module("deck.sources.claude.live.prompt_hook").ClaudePromptHook
    return hook
