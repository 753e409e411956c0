import gzip
import time

import pytest

from deck.model import events as e
from deck.model.packing.zstd import zstd
from deck.sources.codex.rollout import Rollout as Parser
from deck.sources.records import mend
from deck.sources.storage import tail
from tests.support.claude import Transcript
from tests.support.codex import Rollout
from tests.support.outlets import report, strict_json


@pytest.mark.parametrize(("suffix", "packer"), [(".zst", zstd), (".gz", gzip)])
def test_a_packed_file_is_read_in_pieces_without_starting_over(home, monkeypatch, suffix, packer):
    root = Rollout.root(home).turn("Go")
    for _ in range(30):
        root.ran(root.run("make"))
    whole = tail.read_on(str(root.path), Parser, None).events
    (packed := root.path.with_name(root.path.name + suffix)).write_bytes(
        packer.compress(root.path.read_bytes())
    )
    openings, unpack = [], packer.open
    monkeypatch.setattr(packer, "open", lambda *how: openings.append(how) or unpack(*how))
    monkeypatch.setattr(tail, "PIECE_SIZE", 1000)
    pieces = [tail.read_on(str(packed), Parser, None)]
    while pieces[-1].more:
        pieces.append(tail.read_on(str(packed), Parser, pieces[-1].cursor))
    assert [event for piece in pieces for event in piece.events] == whole
    assert len(pieces) > 5 and len(openings) <= 2  # the last piece may find only the end
    assert tail.read_on(str(packed), Parser, pieces[1].cursor).events == pieces[2].events
    packed.write_bytes(packer.compress(root.finish().path.read_bytes()))
    again = tail.read_on(str(packed), Parser, pieces[1].cursor)
    assert (again.fresh, e.pack(again.events)) == (True, e.pack(pieces[0].events))


def test_a_damaged_line_of_a_million_values_is_not_mended():
    assert mend(b'{"a":[' + b"{}," * (1 << 20) + b'{},{"b":1}') == (
        [],
        "damaged, and too large to mend, so skipped",
    )


def test_what_was_read_while_the_clock_was_wrong_is_not_kept(home, monkeypatch):
    now = time.time()
    Transcript.root(home, start=now - 600).prompt().reply()
    with monkeypatch.context() as wrong:
        wrong.setattr(time, "time", lambda: now - 30 * 86_400)
        assert len(strict_json(report("ls", "root", "--json"))["agents"]) == 1
    [agent] = strict_json(report("ls", "--all", "--json"))["agents"]
    assert agent["started_at"].startswith(time.strftime("%Y-%m", time.gmtime(now - 600)))
