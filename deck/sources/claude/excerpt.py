"""Passes over the ordinary steps of each turn, where a search wants only a few of a transcript's lines."""

from collections.abc import Sequence

from msgspec import field

from deck.model import events as e
from deck.sources.claude.conversation import Conversation
from deck.sources.claude.engine import CLAUDE
from deck.sources.claude.forks import original_of
from deck.sources.claude.records import SYNTHETIC, Block, Message, Record, blocks_of
from deck.sources.claude.transcript import ENDS_TURN, Transcript
from deck.sources.parser import NeedsEveryLine, Output
from deck.sources.recorder import MOST_REMEMBERED

# Their results tell of a child, or end the turn.
_NEVER_STEPS = {
    name for name, tool in CLAUDE.tools.items() if tool.waits is e.Waits.CHILDREN or tool.ends_turn
}


class Excerpt(Transcript):
    """A step is a response or a result that leaves its agent in the same turn, process and place.

    All that a later line needs of a step is its time, and its call if that line holds the result.
    """

    has_passed: bool = False
    passed_calls: dict[tuple[str, str], Block] = field(default_factory=dict)  # open ones, by agent and id

    def feed(self, record: Record, at: int, out: Output) -> None:
        if record.type == "summary" and self.has_passed:
            raise NeedsEveryLine  # it counts only if the record that it names is a recent one
        if record.is_sidechain and not (record.agent_id or record.uuid):
            raise NeedsEveryLine  # a subagent may be named after this line's offset
        if self.passed_calls and self.own and (agent := self._known_speaker(self.own, record)):
            for block in blocks_of(record):
                if call := self.passed_calls.pop((agent.agent, block.tool_use_id or block.id), None):
                    agent.bind(CLAUDE, out, at)
                    agent.tool_used(call)
                self._check_open_calls(agent)
        super().feed(record, at, out)

    def pass_over(self, records: Sequence[Record], at: int, out: Output) -> None:
        last_steps: dict[str, float] = {}
        for record in records:
            own = self.own
            agent = own and self._passing(own, record)
            if not (own and agent):
                self.feed(record, at, out)
                continue
            self.has_passed = True
            if self.summaries.waiting:
                own.bind(CLAUDE, out, at)
                self.summaries.take(own, record)
            if record.type != "progress":
                last_steps[agent.agent] = agent.clock.read(record.timestamp, out)
            if agent is not own:
                self._inline(own, record)  # so that the record after it finds its agent
        out.events += [e.Request(t, name) for name, t in last_steps.items()]  # when each was last active

    def _passing(self, own: Conversation, record: Record) -> Conversation | None:
        """The record's agent, if it is a step or mere progress."""
        if not self.answered or self.copy or self.inherited:
            return None
        if (record.forked_from or record.request_session_id) and original_of(record):
            return None
        if record.type == "progress":  # which matters only if it is the first to name a call's child
            call = own.calls.get(record.parent_tool_use_id or "")
            return None if call and call.outgoing and not call.child else own
        agent = self._known_speaker(own, record)
        return agent if agent and self._takes_step(agent, record) else None

    def _known_speaker(self, own: Conversation, record: Record) -> Conversation | None:
        if record.is_sidechain and not record.agent_id and not own.is_child:
            return self.inline.get(self.inline_records.get(record.parent_uuid or "", ""))
        return own

    def _takes_step(self, agent: Conversation, record: Record) -> bool:
        """Whether the record is a step. If so, it has noted the call that it opens or closes."""
        message = record.message
        if (
            type(message) is not Message
            or type(blocks := message.content) is not list
            or len(blocks) != 1  # Claude Code writes each block on a line of its own
            or not agent.in_turn
            or agent.version != (record.version or "?")
            or agent.workplace.may_change(record)
        ):
            return False
        block: Block = blocks[0]
        if record.type == "user":
            if block.type != "tool_result" or block.tool_use_id in agent.calls or record.tool_ends_turn:
                return False
            self.passed_calls.pop((agent.agent, block.tool_use_id), None)
        elif record.type != "assistant" or message.model == SYNTHETIC or message.stop_reason in ENDS_TURN:
            return False
        elif block.type == "tool_use":
            if block.name in _NEVER_STEPS or block.id in agent.calls:
                return False
            self._check_open_calls(agent)
            self.passed_calls[agent.agent, block.id] = block
        return True

    def _check_open_calls(self, agent: Conversation) -> None:
        if len(self.passed_calls) + len(agent.calls) >= MOST_REMEMBERED // 2:
            raise NeedsEveryLine  # well before a whole reading would forget the oldest
