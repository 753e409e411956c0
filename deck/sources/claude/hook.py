"""Claude Code's PreToolUse hook: what it sends, and the answers that it understands."""

import os
from typing import Any

from msgspec import Raw, Struct, json

from deck.model.events import digest_of, key_of
from deck.sources.claude.engine import SPAWNS
from deck.sources.claude.records import ENGINE, META, claude_id, subagent_transcripts
from deck.sources.claude.sidecars import MetaFile
from deck.sources.claude.transcript import Transcript
from deck.sources.live.hook import ToolHook
from deck.sources.records import read_document

EVENT = "PreToolUse"
TIMEOUT = 5  # seconds, after which Claude Code lets the call through


class HookInput(Struct):
    hook_event_name: str
    transcript_path: str  # the root's
    cwd: str = ""
    agent_id: str = ""
    tool_name: str = ""
    tool_use_id: str = ""
    tool_input: Raw = Raw(b"{}")


class ClaudeHook(ToolHook):
    engine = ENGINE
    parser = Transcript
    settings_advice = "Merge this into ~/.claude/settings.json, or a project's .claude/settings.json."

    def __init__(self, request: bytes) -> None:
        call = json.decode(request, type=HookInput)
        self.applies = call.hook_event_name == EVENT
        self.root, self.root_transcript = _agent_of(call.transcript_path), call.transcript_path
        self.agent = claude_id(call.agent_id) if call.agent_id else self.root
        self.cwd, self.tool_name = call.cwd, call.tool_name
        self.call_key, self.input_digest = key_of(call.tool_use_id), digest_of(call.tool_input)
        self.is_spawn = call.tool_name in SPAWNS

    def subagent_transcripts(self) -> dict[str, str]:
        return {_agent_of(path, prefix="agent-"): path for path in subagent_transcripts(self.root_transcript)}

    def parent_of(self, transcript: str) -> str:
        meta = read_document(transcript.removesuffix(".jsonl") + META, MetaFile.decoder)
        return claude_id(meta.parent_agent_id) if meta and meta.parent_agent_id else self.root

    def started_without_call(self, transcript: str) -> bool:
        return "/workflows/" in transcript

    @staticmethod
    def refusal(*, to_model: str, to_user: str, stop_reason: str = "") -> dict[str, Any]:
        decision = {
            "hookEventName": EVENT,
            "permissionDecision": "deny",
            "permissionDecisionReason": to_model,
        }
        ending = {"continue": False, "stopReason": stop_reason} if stop_reason else {}
        return {"hookSpecificOutput": decision, "systemMessage": to_user, **ending}

    @staticmethod
    def warning(text: str) -> dict[str, Any]:
        return {"systemMessage": text}  # Claude Code shows no stderr of a hook that passes

    @staticmethod
    def settings(command: str) -> dict[str, Any]:
        hook = {"type": "command", "command": command, "timeout": TIMEOUT}
        return {"hooks": {EVENT: [{"matcher": "*", "hooks": [hook]}]}}


def _agent_of(transcript: str, prefix: str = "") -> str:
    return claude_id(os.path.basename(transcript).removeprefix(prefix).removesuffix(".jsonl"))
