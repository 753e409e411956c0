"""The parser of the commonest kind of transcript: a file of JSON lines that records one agent."""

import os
from typing import Any, ClassVar

from deck.model.events import agent_id
from deck.sources.engine import Engine
from deck.sources.parser import Output, Parser
from deck.sources.recorder import Recorder


class AgentFile(Parser):
    engine: ClassVar[Engine]
    uses_recorder: ClassVar[bool] = True

    recorder: Recorder | None = None

    def native_id(self, first_record: Any) -> str:
        """The engine's own id for the agent. By default it is the file's name."""
        return os.path.basename(self.path).partition(".")[0]

    def tell(self, record: Any, recorder: Recorder) -> None:
        """Tell the recorder what the record says happened."""
        raise NotImplementedError

    def feed(self, record: Any, at: int, out: Output) -> None:
        if self.recorder is None:
            self.recorder = Recorder(agent_id(self.engine.name, self.native_id(record)))
        self.recorder.bind(self.engine, out, at)
        self.tell(record, self.recorder)
