"""The small files beside subagents' transcripts. They bear no time, so their facts hold from the start."""

import os
from typing import ClassVar

from msgspec import Struct
from msgspec.json import Decoder

from deck.model import events as e
from deck.model.text import brief
from deck.sources.claude.calls import role_of
from deck.sources.claude.records import call_alias, claude_id, member_alias
from deck.sources.parser import Clock, Output, Parser

META = ".meta.json"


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


class MetaFile(Parser):
    decoder: ClassVar["Decoder[Meta]"] = Decoder(Meta)
    whole_file: ClassVar[bool] = True

    def feed(self, record: Meta, at: int, out: Output) -> None:
        agent = claude_id(os.path.basename(self.path).removeprefix("agent-").removesuffix(META))
        tick, teammate = Clock().tick, record.task_kind == "in_process_teammate"
        kind = "teammate" if teammate else brief(record.agent_type or "")
        out.emit(e.Profile(tick(), agent, role_of(kind), kind, lingers=teammate))
        if teammate and record.name:
            out.emit(e.Label(tick(), agent, brief(record.name), e.Rank.CHOSEN))
            out.emit(e.Alias(tick(), agent, member_alias(record.name, record.team_name or "")))
        elif record.description:
            phase = f"{record.workflow_phase}: " if record.workflow_phase else ""
            out.emit(e.Label(tick(), agent, brief(phase + record.description)))
        if record.parent_agent_id:
            out.emit(e.Link(tick(), agent, claude_id(record.parent_agent_id), e.Rank.CHOSEN))
        if record.tool_use_id:
            out.emit(e.Alias(tick(), agent, call_alias(record.tool_use_id)))
