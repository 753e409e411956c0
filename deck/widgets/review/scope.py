"""Which of an agent's changes a review shows."""

from math import inf
from typing import Literal, NamedTuple

from deck.model.agent import Agent
from deck.model.work import FileTotal
from deck.present.review.diff import Turn, changed_files, turns_of


class Scope(NamedTuple):
    kind: Literal["run", "unseen", "turn", "checkout"] = "run"
    turn_number: int = 0
    subtree: bool = True

    def turn(self, agent: Agent) -> Turn | None:
        turns = turns_of(agent) if self.kind == "turn" else []
        return turns[self.turn_number - 1] if 0 < self.turn_number <= len(turns) else None

    def files(self, agent: Agent, seen: dict[str, float]) -> list[FileTotal]:
        turn = self.turn(agent)
        if self.kind == "turn" and turn is None:  # the playhead is before it
            return []
        files = changed_files(agent, subtree=self.subtree, turn=turn)
        if self.kind == "unseen":
            files = [file.after(seen.get(file.path, -inf)) for file in files]
        return [file for file in files if file.changes]

    def stepped(self, agent: Agent, step: int) -> "Scope":
        """To the next turn that changed something. The whole run lies beyond both ends."""
        turns = turns_of(agent)[::step]
        if self.kind == "turn":
            turns = [turn for turn in turns if (turn.number - self.turn_number) * step > 0]
        for turn in turns:
            if changed_files(agent, subtree=self.subtree, turn=turn):
                return self._replace(kind="turn", turn_number=turn.number)
        return self._replace(kind="run")

    def toggled(self, kind: Literal["unseen", "checkout"]) -> "Scope":
        return self._replace(kind="run" if self.kind == kind else kind)

    def proves_seen(self, agent: Agent) -> bool:
        """Whether to have read a file here is to have read all of its changes so far."""
        return self.kind in ("run", "unseen") and (self.subtree or not agent.children)
