"""The copy of its original that a forked or branched session opens with."""

from msgspec import Struct, field

from deck.model import events as e
from deck.sources.claude.engine import CLAUDE
from deck.sources.claude.records import SYNTHETIC, ForkedFrom, Message, Record, blocks_of, claude_id
from deck.sources.claude.usage import Meter
from deck.sources.content.forks import as_copies
from deck.sources.parser import Output
from deck.sources.recorder import Recorder
from deck.sources.recorder.identity import cwd_fields
from deck.sources.records import ANYTHING, decode


def original_of(record: Record) -> str:
    """`/branch` marks every line that it copies, and `--fork-session` only the replies."""
    if record.is_sidechain:
        return ""
    if isinstance(record.forked_from, ForkedFrom):
        return record.forked_from.session_id
    return (record.request_session_id or "") if record.request_session_id != record.session_id else ""


class CopiedHistory(Struct, array_like=True):
    """Kept until the fork's first own reply, since a copied prompt is known only by the reply after it."""

    original: Recorder
    meter: Meter = field(default_factory=Meter)
    claims: list[e.Event] = field(default_factory=list)
    lines: set[str] = field(default_factory=set)  # a branch may write them again, unmarked

    def take(self, record: Record, original: str, fork: str) -> list[e.Event]:
        """The claims that a copied line adds."""
        message, recorder, out = record.message, self.original, Output({})
        if record.uuid in self.lines:
            return []
        self.lines.update(filter(None, [record.uuid]))
        if record.type != "assistant" or not isinstance(message, Message) or message.model == SYNTHETIC:
            self.meter.maybe_whole = True
            return []
        recorder.agent = claude_id(original)  # so that its keys are the original's
        recorder.bind(CLAUDE, out)
        recorder.advance(record.timestamp)
        self.meter.read(recorder, record, message)
        for block in blocks_of(record):
            if block.type == "tool_use":
                recorder.call(block.id, block.name, decode(block.input, ANYTHING), raw=block.input)
        recorder.calls.clear()
        # A copy whose usage was zeroed adds nothing, and may not have its original's key.
        claims = [one for one in out.events if type(one) is not e.Response or one.tokens.total]
        added: list[e.Event] = [*as_copies(claims, fork)]
        if added and not self.claims:  # a fork that is never prompted has no other word of its folder
            added.append(e.Profile(e.TIMELESS / 2, fork, **cwd_fields(record.cwd or "")))
        self.claims += added
        return added
