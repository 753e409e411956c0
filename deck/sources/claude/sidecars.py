"""The small files beside subagents' transcripts. They bear no time, so their facts hold from the start."""

import os
from typing import ClassVar

from msgspec import Struct
from msgspec.json import Decoder

from deck.model import events as e
from deck.sources.claude.engine import role_of
from deck.sources.claude.records import META, call_alias, claude_id, member_alias
from deck.sources.parser import Output, Parser
from deck.sources.recorder import recorder_for


class Meta(Struct, rename="camel"):
    """`finished` is left unread: it is also set after a failure, and while a child still works."""

    agent_type: str | None = None
    description: str | None = None
    parent_agent_id: str | None = None
    tool_use_id: str | None = None
    task_kind: str | None = None
    name: str | None = None
    team_name: str | None = None
    workflow_phase: str | None = None
    worktree_path: str | None = None
    worktree_branch: str | None = None


class MetaFile(Parser):
    decoder: ClassVar["Decoder[Meta]"] = Decoder(Meta)
    whole_file: ClassVar[bool] = True
    verbatim: ClassVar[bool] = True

    def feed(self, record: Meta, at: int, out: Output) -> None:
        recorder = recorder_for(
            claude_id(os.path.basename(self.path).removeprefix("agent-").removesuffix(META)), out
        )
        teammate = record.task_kind == "in_process_teammate"
        kind = "teammate" if teammate else record.agent_type or ""
        recorder.profile(role=role_of(kind), type=kind, lingers=teammate)
        recorder.located(record.worktree_path, branch=record.worktree_branch, checkout=record.worktree_path)
        if teammate and record.name:
            recorder.label(record.name, e.Rank.CHOSEN)
            recorder.alias(member_alias(record.name, record.team_name or ""))
        elif record.description:
            phase = f"{record.workflow_phase}: " if record.workflow_phase else ""
            recorder.label(phase + record.description)
        if record.parent_agent_id:
            recorder.link(claude_id(record.parent_agent_id), e.Rank.CHOSEN)
        if record.tool_use_id:
            recorder.alias(call_alias(record.tool_use_id))
