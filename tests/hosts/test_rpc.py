import asyncio

import pytest

from deck.collector import wire
from deck.hosts.rpc import Rpc
from deck.model.problems import UserError
from tests.support.running import eventually


class Peer:
    """Answers every request with this many parts, and a last one."""

    host, is_up, offset = "box", True, 0.0

    def __init__(self, parts):
        self.parts, self.rpc = parts, Rpc(self)

    def send(self, order):
        answers = [wire.Answer(order.request, [""], more=True)] * self.parts
        for answer in (*answers, wire.Answer(order.request, ["last"])):
            asyncio.get_running_loop().call_soon(self.rpc.deliver, answer)


async def test_an_answer_without_end_is_cut_off_even_if_its_parts_hold_no_text(monkeypatch):
    monkeypatch.setattr(wire, "ANSWER_LIMIT", 10 * len(wire.frame(wire.Answer(0, [""], more=True))))
    assert [part async for part in Peer(10).rpc.search(None, is_typed=False)][10:] == ["last"]
    with pytest.raises(UserError, match="over the limit"):
        [part async for part in Peer(11).rpc.search(None, is_typed=False)]


async def test_a_request_that_no_frame_holds_is_refused_and_the_collector_goes_on(listener):
    async with listener().running() as hosts:
        local = hosts.connections["local"]
        await eventually(lambda: local.hello)
        with pytest.raises(UserError, match="over the limit of 32 MiB"):
            await local.rpc.act(bytes(wire.FRAME_LIMIT))
        assert "does not understand" in await local.rpc.act(bytes(wire.FRAME_LIMIT - 100))
        assert not local.restarts
