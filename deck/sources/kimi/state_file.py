"""A session's `state.json`. It is rewritten, so its facts bear no time and hold from the start."""

import os
from typing import ClassVar

from msgspec.json import Decoder

from deck.model.events import Rank
from deck.sources.kimi.records import MAIN, SESSION_STATE, SessionState, kimi_id
from deck.sources.parser import Output, Parser
from deck.sources.recorder import recorder_for
from deck.sources.records import dig, string

_UNTITLED = "New Session"


class StateFile(Parser):
    decoder: ClassVar["Decoder[SessionState]"] = SESSION_STATE
    whole_file: ClassVar[bool] = True

    def feed(self, record: SessionState, at: int, out: Output) -> None:
        folder = os.path.dirname(self.path)
        root = recorder_for(kimi_id(folder), out)
        root.located(record.cwd or record.work_dir)
        if record.is_custom_title or record.title_kind == "custom":
            root.label(record.title, Rank.CHOSEN)
        elif record.title != _UNTITLED:  # unless a model wrote it, it is only the first prompt
            root.label(record.title, Rank.STATED if record.title_kind == "generated" else Rank.GUESSED)
        for name, agent in record.agents.items():
            if name != MAIN and (parent := string(dig(agent, "parentAgentId"))):
                recorder_for(kimi_id(folder, name), out).link(kimi_id(folder, parent))
