import json
from types import SimpleNamespace

from deck.bus.stream.arrivals import Arrivals
from deck.model import events as e
from deck.model.fleet import Fleet
from deck.model.origin import Origin
from deck.sources.spool import store
from deck.sources.spool.source import SpoolSource
from tests.support.bus import event, spool
from tests.support.watching import Watching


def test_a_backlog_over_several_files_is_passed_on_in_order(monkeypatch):
    monkeypatch.setattr(store, "FILE_LIMIT", 1)
    for start in range(0, 3600, 1200):
        spool(*(event("a", "token_tick", tokens=n) for n in range(start, start + 1200)))
    watching, heard = Watching(SpoolSource), []
    watching.fleet.relays.append(lambda gained, lost: heard.extend(json.loads(one.said) for one in gained))
    watching.look()
    assert [one["tokens"] for one in heard] == list(range(3600))


def test_an_event_that_is_read_with_its_own_retry_is_relayed_in_its_place():
    first, retry = (e.Statement(t, "bus:a", 7, (), b"call") for t in (1.0, 2.0))
    fleet, heard = Fleet(), []
    fleet.relays.append(lambda gained, lost: heard.extend(one.said for one in gained))
    fleet.add(Origin("local", e.BUS, "spool"), [first, retry, e.Statement(3.0, "bus:a", 0, (), b"end")])
    assert heard == [b"call", b"end"]


def test_events_that_come_again_from_another_copy_of_their_file_are_not_news():
    fleet = Fleet()
    arrivals = Arrivals(SimpleNamespace(fleet=fleet, complete=True, unloaded=set()))

    def read(origin):
        events = [e.Reply(1_780_000_000.0, "claude:one", "Done.", at=0)]
        e.set_origin(events, e.origin_digest(origin.name))
        fleet.add(origin, events)

    read(first := Origin("a", "claude", "/home/one.jsonl"))
    assert len(arrivals.take().events) == 1
    fleet.retract(first)
    read(Origin("b", "claude", "/mnt/home/one.jsonl"))
    assert arrivals.take().events == []
