"""Bodies come from the parsers, and an edit keeps its patch all the way to the screen's side of the wire."""

import json
import os

import msgspec
import pytest

from deck.collector import wire
from deck.config.file import Config
from deck.model import events as e
from deck.model.bodies import Edit, Hunk, Patch, shortened
from deck.model.hunks import hunks_in
from deck.sources.claude.source import ClaudeSource
from deck.sources.codex.source import CodexSource
from deck.sources.content.patches import applies_envelope, numbered_hunks
from deck.sources.hermes.source import HermesSource
from deck.sources.opencode.source import OpenCodeSource
from deck.sources.pi.source import OmpSource
from deck.sources.storage import replay, tail
from tests.support import claude, codex, hermes, omp, opencode
from tests.support.opencode_v2 import StoreV2
from tests.support.running import deck
from tests.support.watching import Watching

LINES = (" def total():", "-    return 1", "+    return 2")
OLD, NEW = "def total():\n    return 1\n", "def total():\n    return 2\n"
UNIFIED = "@@ -7,2 +9,2 @@\n" + "\n".join(LINES) + "\n"
ENVELOPE = "*** Begin Patch\n*** Update File: cart.py\n@@\n" + "\n".join(LINES) + "\n*** End Patch"
ASKED, DONE = Patch("cart.py", (Hunk(LINES),)), Patch("cart.py", (Hunk(LINES, 7, 9),))


def claude_edit(home):
    root = claude.Transcript.root(home).prompt()
    call = root.call("Edit", {"file_path": "cart.py", "old_string": OLD, "new_string": NEW})
    hunk = {"oldStart": 7, "newStart": 9, "lines": LINES}
    root.result(call, toolUseResult={"filePath": "cart.py", "structuredPatch": [hunk]}).reply()
    return ClaudeSource, DONE


def codex_edit(home):
    root = codex.Rollout.root(home).turn("Fix it")
    call = root.call("apply_patch", input=ENVELOPE)
    changes = {"cart.py": {"type": "update", "unified_diff": UNIFIED}}
    root.completed("FileChange", id=call, status="completed", changes=changes)
    root.output(call, "ok").finish()
    return CodexSource, DONE


def opencode_edit(home, form="log"):
    root = opencode.Store(home, form).session().prompt()
    call = root.call("edit", filePath="cart.py", oldString=OLD, newString=NEW)
    root.result(call, diff=f"--- cart.py\n+++ cart.py\n{UNIFIED}").finish().answer()
    return OpenCodeSource, DONE


def opencode_edit_in_rows(home):
    return opencode_edit(home, "rows")


def opencode_v2_edit(home):
    root = StoreV2(home).session_v2().prompt()
    call = root.call("edit", path="cart.py", oldString=OLD, newString=NEW)
    root.result(call, files=[{"file": "cart.py", "patch": UNIFIED}]).finish().answer()
    return OpenCodeSource, DONE


def omp_edit(home):
    root = omp.Transcript.root(home).prompt()
    diff = " 7|def total():\n-8|    return 1\n+8|    return 2"
    root.tool("edit", {"path": "cart.py", "old_string": OLD, "new_string": NEW}, diff=diff).reply()
    return OmpSource, Patch("cart.py", (Hunk(LINES, 7, 7),))


def hermes_edit(home):
    arguments = json.dumps({"path": "cart.py", "old_string": OLD, "new_string": NEW})
    hermes.Hermes(home / ".hermes").session("s").say("user", "Go").call("patch", arguments=arguments).result()
    return HermesSource, None


def only_origin(source_type):
    source = source_type(os.environ, Config.load())
    [listing] = source.scan([])
    return source, listing.origin


@pytest.mark.parametrize(
    "write",
    [claude_edit, codex_edit, opencode_edit, opencode_edit_in_rows, opencode_v2_edit, omp_edit, hermes_edit],
)
def test_an_edit_has_a_kind_a_path_and_patches_however_its_body_is_fetched(home, write):
    source_type, done = write(home)
    source, origin = only_origin(source_type)
    found = source.all_bodies(origin)
    events = [
        event for event in source.read(origin, None).events if getattr(event, "at", e.NOWHERE) != e.NOWHERE
    ]
    assert [event for event, _ in found] == events
    assert [source.bodies(origin, [event])[0] for event in events] == [body for _, body in found]
    [call] = [event for event in events if type(event) is e.ToolCall]
    assert (call.kind, call.path) == (e.ToolKind.EDIT, "cart.py")
    patches = {type(event): body.patches for event, body in found if isinstance(body, Edit)}
    assert patches == {e.ToolCall: (ASKED,), e.FileChange: (done or ASKED,)} | (
        {e.ToolResult: (done,)} if done else {}
    )


def test_a_patch_crosses_the_wire(home):
    watching, sent = Watching(claude_edit(home)[0]), []
    watching.look()
    [result] = [event for event in watching.fleet.events_of("claude:root") if type(event) is e.ToolResult]
    watching.collector.send = sent.append
    watching.collector.fetch(wire.Fetch(1, "claude", only_origin(ClaudeSource)[1], [result]))
    [answer] = wire.Frames(msgspec.msgpack.Decoder(wire.Report)).feed(wire.frame(sent[0]))
    assert answer.bodies == [Edit("ok", (DONE,))]


def test_a_patch_over_the_limit_is_left_out_and_never_cut():
    assert shortened(Edit("ok", (DONE,)), 20) == "ok"


def test_a_scene_keeps_a_call_s_kind_and_path(home):
    claude_edit(home)
    deck("export", "--all", "-o", home / "first.json")
    events = json.loads(deck("export", home / "first.json", "-o", "-").stdout)["events"]
    assert [(one["toolKind"], one["path"]) for one in events if one["kind"] == "tool.call"] == [
        ("edit", "cart.py")
    ]


def test_a_body_costs_the_lines_near_it_and_a_distant_call_is_still_found(home, monkeypatch):
    root = omp.Transcript.root(home).prompt()
    for _ in range(200):
        root.tool()
    call = root.call()
    for _ in range(30):
        root.write("label", label="x" * 200)
    root.result(call, "late").reply("Last words")
    source, origin = only_origin(OmpSource)
    result, reply = [event for event, _ in source.all_bodies(origin)][-2:]
    decode_line, decoded = tail.decode_line, []
    monkeypatch.setattr(replay, "LOOK_BACK", 1000)
    monkeypatch.setattr(
        tail, "decode_line", lambda line, *rest: decoded.append(line) or decode_line(line, *rest)
    )
    assert source.bodies(origin, [reply, result]) == ["Last words", "late"]
    assert len(decoded) < 100


def test_all_bodies_of_a_fork_leave_out_the_copy_even_across_pieces(home, monkeypatch):
    monkeypatch.setattr(tail, "PIECE_SIZE", 1)
    claude.Transcript.root(home, "fork").prompt("Copied").reply(requestSessionId="root").prompt(
        "Mine"
    ).reply()
    source, origin = only_origin(ClaudeSource)
    assert [body for _, body in source.all_bodies(origin)] == ["Mine", "Done."]


def test_a_line_of_dashes_in_a_hunk_is_content():
    assert hunks_in("--- a\n+++ b\n@@ -1 +1 @@\n--- old\n+++ new\n\\ No newline\n") == (
        Hunk(("--- old", "+++ new"), 1, 1),
    )


def test_numbered_lines_split_at_gaps_and_later_hunks_move():
    assert numbered_hunks("  1 a\n+ 2 b\n    ...\n 20 c\n-21 d") == (
        Hunk((" a", "+b"), 1, 1),
        Hunk((" c", "-d"), 20, 21),
    )


def test_an_envelope_adds_deletes_and_moves():
    text = "*** Add File: a\n+1\n*** Delete File: b\n*** Update File: c\n*** Move to: d\n@@ def f\n-2\n+3\n"
    assert list(applies_envelope("", f"*** Begin Patch\n{text}*** End Patch")) == [
        Patch("a", (Hunk(("+1",), 0, 1),), "add"),
        Patch("b", (), "delete", partial=True),
        Patch("c", (Hunk(("-2", "+3")),), moved_to="d"),
    ]
