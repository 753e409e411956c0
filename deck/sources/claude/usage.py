"""What a Claude Code response spent, and which lines of a transcript are one response."""

import re

from msgspec import Struct

from deck.model import events as e
from deck.model.tokens import Tokens
from deck.sources.claude.records import Message, Record, Usage
from deck.sources.parser import TICK, NeedsEveryLine
from deck.sources.recorder import SHORTEST_UNIQUE_ID, Recorder
from deck.sources.records import parse_time

_ISSUED_BY_ANTHROPIC = re.compile(r"msg_(?:bdrk_|vrtx_)?01\w{22}")
_BILLED_APART = ("advisor_message", "compaction")  # iterations that the response's own counts leave out


class Meter(Struct, array_like=True):
    """Every line of a response repeats its id and usage. A relay may give all responses the same id.

    Lines with one id are different responses if their contexts differ, and the earlier may have been whole.
    """

    id: str = ""
    key: int = 0
    context: int = 0
    first_context: int = 0  # of the first response with this id
    maybe_whole: bool = False  # it bore a stop reason, or something has been put to the model since
    usage: Usage | None = None  # of the last line
    t: float = 0.0  # of the last response

    def read(self, agent: Recorder, record: Record, message: Message) -> None:
        if message.id == self.id and message.usage == self.usage:  # most lines only repeat the last
            self.maybe_whole = message.stop_reason is not None
            return
        self.usage, usage = message.usage, message.usage or Usage()
        tokens, model = _tokens(usage), message.model or ""
        id, context = message.id or record.uuid or f"{agent.agent} {agent.at}", tokens.context
        if agent.out.skips_lines and id == self.id and not self.maybe_whole and self._differs(context):
            raise NeedsEveryLine  # one that was skipped may have put something to the model
        key = self._key(id, record, context)
        self.maybe_whole = message.stop_reason is not None
        if message.usage is None:
            return
        context = 0
        for number, step in enumerate(usage.iterations or ()):
            if step.type in _BILLED_APART:
                agent.spend(
                    e.key_of(f"{key} {number}"), step.model or model, _tokens(step), aside=True,
                    cache_write_1h=_kept_an_hour(step), tier=usage.service_tier, region=usage.inference_geo,
                    speed=None if step.model else usage.speed, t=self._time(agent, record),
                )  # fmt: skip
            elif number:
                context = _tokens(step).context
        agent.spend(
            key, model, tokens, cache_write_1h=_kept_an_hour(usage), context=context,
            speed=usage.speed, tier=usage.service_tier, region=usage.inference_geo,
            web_searches=(usage.server_tool_use and usage.server_tool_use.web_search_requests) or 0,
            recorded_cost=record.cost_usd, t=self._time(agent, record),
        )  # fmt: skip

    def _time(self, agent: Recorder, record: Record) -> float:
        """By the responses' own lines, and not the agent's clock, so that skipping others changes nothing."""
        if (stated := parse_time(record.timestamp)) is None:
            if agent.out.skips_lines:
                raise NeedsEveryLine
            stated = round(agent.clock.t, 3)  # without the ticks, which count the events before it
        self.t = stated if stated > self.t else self.t + TICK
        return self.t

    def _differs(self, context: int) -> bool:
        return bool(context and self.context and context != self.context)

    def _key(self, id: str, record: Record, context: int) -> int:
        """It is the same in every copy of the response, whichever session holds that."""
        if id != self.id:
            self.id, self.first_context = id, context
        elif not (self.maybe_whole and self._differs(context)):
            self.context = context or self.context
            return self.key
        self.context = context
        if len(id) < SHORTEST_UNIQUE_ID:
            self.key = e.key_of(f"{id} {record.uuid or record.session_id} {record.timestamp} {context}")
        elif context == self.first_context and _ISSUED_BY_ANTHROPIC.fullmatch(id):
            self.key = e.key_of(id)
        else:
            self.key = e.key_of(f"{id} {context}")
        return self.key


def _tokens(usage: Usage) -> Tokens:
    read, written = usage.cache_read_input_tokens, usage.cache_creation_input_tokens
    return Tokens(usage.input_tokens or 0, usage.output_tokens or 0, read or 0, written or 0)


def _kept_an_hour(usage: Usage) -> int:
    return (usage.cache_creation and usage.cache_creation.ephemeral_1h_input_tokens) or 0
