"""In every engine, a search finds what a naive search of the parsed text does, whatever is cached."""

import json
import os
import shutil
from collections import defaultdict

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from deck.collector.discovery import Discovery
from deck.config.file import Config
from deck.history.search import excerpts, raw_scan
from deck.history.search.search import Search
from deck.model import events as e
from deck.model.bodies import body_text
from deck.model.packing.zstd import zstd
from deck.model.search import Kind, Terms
from deck.sources.parser import Parser
from deck.sources.records import inputs_without_names
from deck.sources.storage import tail
from tests.support import (
    antigravity,
    claude,
    cline,
    codex,
    copilot,
    gemini,
    hermes,
    kilo,
    kimi,
    omp,
    opencode,
    qwen,
)
from tests.support.opencode_v2 import StoreV2

PIECES = (
    "retry", "Retry_Count", "STRASSE", "Straße", "ſ", "\u212a", "k", "ΟΔΟΣ", "οδός", "İ", "ﬁle", "file",
    "Привет", "重试", "日本語", "𐐀", "😀", "é", '"', "\\", "\\u0041", "\n", "\t", " ", "/", "<",
    "\x1b", "{", "42", "-",
)  # fmt: skip
KEYS = ("content", "command", "timestamp", "type")
TEXT = st.lists(st.sampled_from(PIECES), min_size=1, max_size=5).map(lambda pieces: f"q{''.join(pieces)}")
KINDS = {
    e.Delivery: Kind.PROMPT, e.Reply: Kind.REPLY, e.Thinking: Kind.THINKING, e.ToolCall: Kind.CALL,
    e.ToolResult: Kind.OUTPUT, e.Note: Kind.OUTPUT,
}  # fmt: skip


def write_claude(home, talks):
    for number, (prompt, command, output, reply) in enumerate(talks):
        root = claude.Transcript.root(home, f"s{number}").prompt(prompt).write("ai-title", aiTitle=reply)
        root.result(root.call("Bash", {"command": command}), output).reply(reply)


def write_codex(home, talks):
    for number, (prompt, command, output, reply) in enumerate(talks):
        root = codex.Rollout.root(home, codex.START + 100 * number).turn(prompt)
        root.output(root.call("exec_command", cmd=command), output).say(reply).finish(reply)


def write_packed_codex(home, talks):
    write_codex(home, talks)
    for path in list(home.rglob("*.jsonl")):
        path.with_suffix(".jsonl.zst").write_bytes(zstd.compress(path.read_bytes()))
        path.unlink()


def write_omp(home, talks):
    for number, (prompt, command, output, reply) in enumerate(talks):
        omp.Transcript.root(home, f"s{number}").prompt(prompt).tool(
            "bash", {"command": command}, output
        ).reply(reply)


def write_opencode(home, talks, form="log"):
    store = StoreV2(home) if form == "v2" else opencode.Store(home, form)
    for prompt, command, output, reply in talks:
        root = (store.session_v2 if form == "v2" else store.session)().prompt(prompt)
        root.result(root.call("bash", command=command), output).finish().answer(reply)


def write_opencode_rows(home, talks):
    write_opencode(home, talks, "rows")


def write_opencode_v2(home, talks):
    write_opencode(home, talks, "v2")


def write_hermes(home, talks):
    store = hermes.Hermes(home / ".hermes")
    for number, (prompt, command, output, reply) in enumerate(talks):
        session = store.session(f"s{number}").say("user", prompt)
        session.call("terminal", arguments=json.dumps({"command": command})).result(output=output).say(
            "assistant", reply
        )


def write_chats(home, talks, chat, shell):
    for number, (prompt, command, output, reply) in enumerate(talks):
        chat.root(home, f"s{number}").prompt(prompt).call(shell, {"command": command}).result(output).reply(
            reply
        )


def write_antigravity(home, talks):
    write_chats(home, talks, antigravity.Chat, "run_command")


def write_cline(home, talks):
    write_chats(home, talks, cline.Chat, "run_commands")


def write_copilot(home, talks):
    write_chats(home, talks, copilot.Chat, "bash")


def write_gemini(home, talks):
    write_chats(home, talks, gemini.Chat, "run_shell_command")


def write_kilo(home, talks):
    store = kilo.store_in(home)
    for prompt, command, output, reply in talks:
        root = store.session().prompt(prompt)
        root.result(root.call("bash", command=command), output).finish().answer(reply)


def write_kimi(home, talks):
    write_chats(home, talks, kimi.Chat, "Bash")


def write_qwen(home, talks):
    write_chats(home, talks, qwen.Chat, "run_shell_command")


def unescape(home):
    """Most engines write other scripts as they are, where Python's JSON escapes them."""
    for path in home.rglob("*.jsonl"):
        lines = (json.dumps(json.loads(line), ensure_ascii=False) for line in path.read_bytes().splitlines())
        path.write_text("".join(f"{line}\n" for line in lines))


def parsed_texts(sources):
    texts = defaultdict(list)
    for source in sources.values():
        for listing in source.scan([]):
            with inputs_without_names():
                for event, body in source.all_bodies(listing.origin):
                    texts[event.agent].append((KINDS[type(event)], event.t, body_text(body)))
            cursor, more = None, True
            while more:
                reading = source.read(listing.origin, cursor)
                cursor, more = reading.cursor, reading.more
                for event in reading.events:
                    if type(event) is e.Label and event.rank > e.Rank.GUESSED:
                        texts[event.agent].append((Kind.TITLE, event.t, event.text))
    return texts


def naive(texts, terms):
    def holding(phrase, own):
        return {
            (kind, t) for kind, t, text in own if kind in terms.kinds and phrase.casefold() in text.casefold()
        }

    return {
        agent: sorted(kind for kind, _ in set().union(*(holding(phrase, own) for phrase in terms.phrases)))
        for agent, own in texts.items()
        if all(holding(phrase, own) for phrase in terms.phrases)
        and not any(holding(phrase, own) for phrase in terms.excluded)
    }


def searched(sources, terms):
    parts = list(Search(sources).find(terms))
    assert not parts[-1].problems
    return {match.agent: sorted(hit.kind for hit in match.hits) for part in parts for match in part.matches}


@st.composite
def phrases_from(draw, texts):
    text = draw(st.sampled_from([*texts, *texts, *KEYS, texts[0] + texts[1]]) | TEXT)
    start = draw(st.integers(0, len(text) - 1))
    phrase = text[start : draw(st.integers(start + 1, len(text)))] if draw(st.booleans()) else text
    return draw(st.sampled_from([str, str.upper, str.lower, str.casefold]))(phrase)


@pytest.mark.parametrize(
    "write",
    [
        write_antigravity, write_cline,
        write_claude, write_codex, write_packed_codex, write_omp, write_opencode, write_opencode_rows,
        write_opencode_v2, write_hermes,
        write_copilot, write_gemini, write_qwen, write_kilo, write_kimi,
    ],
)  # fmt: skip
@settings(max_examples=10)
@given(data=st.data())
def test_a_search_equals_a_naive_search_of_the_parsed_text(home, monkeypatch, write, data):
    shutil.rmtree(home)
    home.mkdir()
    monkeypatch.setattr(raw_scan, "WINDOW", data.draw(st.sampled_from([61, 1 << 20])))
    monkeypatch.setattr(tail, "PIECE_SIZE", data.draw(st.sampled_from([300, 1 << 20])))
    monkeypatch.setattr(excerpts, "SMALLEST_FILE", data.draw(st.sampled_from([0, 1 << 20])))
    monkeypatch.setattr(excerpts, "MOST_WANTED", 1)
    talks = data.draw(st.lists(st.tuples(TEXT, TEXT, TEXT, TEXT), min_size=2, max_size=3))
    write(home, talks)
    if data.draw(st.booleans()):
        unescape(home)
    sources = Discovery(Config.load(), os.environ).sources
    texts = parsed_texts(sources)
    for kind in (Kind.PROMPT, Kind.CALL, Kind.OUTPUT, Kind.REPLY):
        assert len(naive(texts, Terms(("q",), kinds=frozenset([kind])))) == len(talks)
    phrases = phrases_from([text for talk in talks for text in talk])
    for _ in range(4):
        terms = Terms(
            phrases=tuple(data.draw(st.lists(phrases, min_size=1, max_size=2, unique=True))),
            excluded=tuple(data.draw(st.lists(phrases, max_size=1))),
            kinds=data.draw(st.just(frozenset(Kind)) | st.frozensets(st.sampled_from(Kind), min_size=1)),
        )
        if data.draw(st.booleans()):
            shutil.rmtree(home / ".cache", ignore_errors=True)
        if data.draw(st.booleans()):
            list(Search(sources).prepare())
        assert searched(sources, terms) == naive(texts, terms)


@settings(max_examples=300)
@given(before=st.binary(max_size=80), text=TEXT, after=st.binary(max_size=80), escapes=st.integers(0, 2))
def test_the_raw_scan_misses_nothing_among_broken_bytes(tmp_path, before, text, after, escapes):
    written = json.dumps(text, ensure_ascii=escapes > 0)
    written = json.dumps(written) if escapes == 2 else written
    (path := tmp_path / "file").write_bytes(before + written[1:-1].encode() + after)
    if text.upper().casefold() == text.casefold():
        scan = raw_scan.RawScan([text.upper()])
        assert scan.may_match(str(path), Parser)
        assert before.count(b"\n") in scan.lines_in(path.read_bytes() + b"\n")


def test_a_backslash_and_a_u_do_not_hide_the_escape_after_them(tmp_path):
    (path := tmp_path / "file").write_text(json.dumps("C:\\usé"))
    assert raw_scan.RawScan(["usé"]).may_match(str(path), Parser)
