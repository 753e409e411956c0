"""A first search, which reads excerpts, finds what a search of the whole parsed text does."""

import shutil

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from deck.collector.discovery import Discovery
from deck.config.file import Config
from deck.history.search import excerpts, parse
from deck.history.search.search import Search
from deck.model.search import Terms
from tests.support.claude import Transcript, notice
from tests.support.mutation import LINE_DAMAGE

FORKED = {"forkedFrom": {"sessionId": "original"}}


def call_id(number):
    return f"toolu_{number:020}"


def inline(file, number):
    """Release 1's subagents, each of whose records names the one before."""
    last = file.__dict__.setdefault("last_inline", {})
    parent, last[number] = last.get(number), f"{number}-{file.path.stat().st_size}"
    return {"isSidechain": True, "parentUuid": parent, "uuid": last[number]}


def edited(text):
    return {"oldStart": 1, "newStart": 1, "lines": ["-old", f"+{text}"]}


def change(file, **common):
    file.common.update(common)


def wait(file, seconds):
    file.clock[0] += seconds


CALLS = [
    lambda f, n, text: f.call("Bash", {"command": text}, call_id(n)),
    lambda f, n, text: f.call(
        "Edit", {"file_path": "a", "old_string": "old", "new_string": text}, call_id(n)
    ),
    lambda f, n, text: f.call("Write", {"file_path": "a", "content": text}, call_id(n)),
    lambda f, n, text: f.call("Agent", {"description": text, "prompt": "Look"}, call_id(n)),
    lambda f, n, text: f.call("StructuredOutput", {"answer": text}, call_id(n)),
    lambda f, n, text: f.call("TaskOutput", {"task_id": f"a{n}"}, call_id(n)),
    lambda f, n, text: f.call("Bash", {"command": text}, call_id(n), **inline(f, n)),
]
RESULTS = [
    lambda f, n, text: f.result(call_id(n), text),
    lambda f, n, text: f.result(call_id(n), text, toolEndsTurn=True),
    lambda f, n, text: f.result(
        call_id(n), toolUseResult={"filePath": "a", "structuredPatch": [edited(text)]}
    ),
    lambda f, n, text: f.result(
        call_id(n), toolUseResult={"bashEditDiff": {"files": [{"filePath": "a", "hunks": [edited(text)]}]}}
    ),
    lambda f, n, text: f.result(call_id(n), text, toolUseResult={"status": "completed", "agentId": f"a{n}"}),
    lambda f, n, text: f.result(
        call_id(n),
        toolUseResult={"task": {"task_id": f"a{n}", "task_type": "local_agent", "status": "failed"}},
    ),
    lambda f, n, text: f.result(call_id(n), text, **inline(f, n)),
    lambda f, n, text: f.result(call_id(n), text, **FORKED),
    lambda f, n, text: f.write(
        "progress", parentToolUseID=call_id(n), data={"type": "agent_progress", "agentId": f"a{n}"}
    ),
]
OTHERS = [
    lambda f, n, text: f.prompt(text),
    lambda f, n, text: f.prompt([{"type": "text", "text": text}]),
    lambda f, n, text: f.prompt(notice(f"a{n}", result=text)),
    lambda f, n, text: f.prompt(text, **inline(f, n)),
    lambda f, n, text: f.prompt(text, **FORKED),
    lambda f, n, text: f.reply(text),
    lambda f, n, text: f.reply(text, stop=None, uuid=f"leaf{n}"),
    lambda f, n, text: f.reply(text, stop=None, **inline(f, n)),
    lambda f, n, text: f.reply(text, stop=None, **FORKED),
    lambda f, n, text: f.reply(text, stop=None, requestSessionId="original"),
    lambda f, n, text: f.reply(f"API Error {text}", stop=None, model="<synthetic>"),
    lambda f, n, text: f.write("queue-operation", operation="enqueue", content=text).write(
        "queue-operation", operation="remove"
    ),
    lambda f, n, text: f.write("summary", leafUuid=f"leaf{n}", summary=text),
    lambda f, n, text: f.write("ai-title", aiTitle=text),
    lambda f, n, text: f.write("fork-context-ref"),
    lambda f, n, text: f.write("worktree-state", worktreeSession={"worktreePath": f"/work/tree{n}"}),
    lambda f, n, text: change(f, version=f"2.1.{n}", cwd=f"/work/other{n}"),
    lambda f, n, text: change(f, gitBranch=f"branch{n}"),
    lambda f, n, text: wait(f, [-20, 20][n]),
]
_TEXT = st.sampled_from(["plain", "plain", "other words", "a Héron", "egret"])
_STEP = st.tuples(st.sampled_from(OTHERS), _TEXT).map(lambda one: [one]) | st.tuples(
    st.tuples(st.sampled_from(CALLS), _TEXT), st.tuples(st.sampled_from(RESULTS), _TEXT)
)


def searcher():
    return Search(Discovery(Config.load()).sources)


def found(terms):
    """All that is shown of each match. The microseconds that only order its times are left out."""
    return {
        match.agent: (
            [(round(hit.t), hit.kind, hit.snippet) for hit in match.hits],
            (match.label, match.project, match.branch, match.parent, round(match.updated), match.in_words),
        )
        for part in searcher().find(terms)
        for match in part.matches
    }


@pytest.fixture
def always_excerpts(monkeypatch):
    monkeypatch.setattr(excerpts, "SMALLEST_FILE", 0)
    monkeypatch.setattr(excerpts, "MOST_WANTED", 1)


@settings(max_examples=150)
@given(
    steps=st.lists(st.tuples(_STEP, st.integers(0, 1)), min_size=3, max_size=14),
    damage=st.none() | st.none() | st.tuples(st.sampled_from(LINE_DAMAGE), st.integers(0, 30)),
    piece_size=st.sampled_from([700, 1 << 20]),
    terms=st.sampled_from([Terms(("HÉRON",)), Terms(("a héron", "go")), Terms(("go",), excluded=("egret",))]),
    is_escaped=st.booleans(),
)
def test_excerpts_give_what_whole_texts_give(
    home, monkeypatch, always_excerpts, steps, damage, piece_size, terms, is_escaped
):
    shutil.rmtree(home)
    monkeypatch.setattr(excerpts, "PIECE_SIZE", piece_size)
    monkeypatch.setattr(excerpts, "EVENTS_AT_ONCE", piece_size // 100)
    file = Transcript.root(home).prompt("Go").reply(stop=None)
    for writes, number in steps:
        for write, text in writes:
            write(file, number, text)
    lines = file.path.read_bytes().splitlines(keepends=True)
    if damage:
        spoil, at = damage[0], damage[1] % len(lines)
        lines[at] = spoil(lines[at])
    content = b"".join(lines)
    file.path.write_bytes(content.replace("é".encode(), b"\\u00e9") if is_escaped else content)
    first = found(terms)
    list(searcher().prepare())
    assert first == found(terms)


def step(file, **fields):
    return file.reply("plain", stop=None, **fields)


def absorb(file):
    """A prompt that is taken from the queue counts only while a turn is under way."""
    file.write("queue-operation", operation="enqueue", content="heron")
    file.write("queue-operation", operation="remove")


def a_shell_edit(file):
    diff = {"files": [{"filePath": "a", "hunks": [edited("heron")]}]}
    file.result(file.call(), toolUseResult={"bashEditDiff": diff})


def a_child_that_only_its_result_names(file):
    call = file.call("Agent", {"description": "heron", "prompt": "Look"})
    file.result(call, toolUseResult={"status": "completed", "agentId": "a1"})


def a_turn_that_ends(file):
    absorb(file.reply("plain").write("ai-title", aiTitle="heron"))


def a_turn_that_a_call_ends(file):
    absorb(file.result(file.call("StructuredOutput")).write("ai-title", aiTitle="heron"))


def a_turn_that_a_step_begins(file):
    absorb(step(file.reply("plain")))


def a_new_branch(file):
    step(file.reply("heron", stop=None), gitBranch="other")


def a_new_process_elsewhere(file):
    step(file.reply("heron", stop=None), version="9", cwd="/work/other")


def a_title_of_a_step(file):
    step(file, uuid="leaf").write("summary", leafUuid="leaf", summary="heron")


def a_clock_that_goes_back(file):
    wait(step(file), -20)
    step(file.reply("heron", stop=None))


def a_subagent_in_the_same_file(file):
    file.prompt("Look", **inline(file, 0))
    step(file, **inline(file, 0))
    file.reply("heron", **inline(file, 0))


@pytest.mark.parametrize(
    "write",
    [
        a_shell_edit, a_child_that_only_its_result_names, a_turn_that_ends, a_turn_that_a_call_ends,
        a_turn_that_a_step_begins, a_new_branch, a_new_process_elsewhere, a_title_of_a_step,
        a_clock_that_goes_back, a_subagent_in_the_same_file,
    ],
)  # fmt: skip
def test_an_excerpt_keeps_what_a_line_without_the_word_decides(home, always_excerpts, write):
    write(step(Transcript.root(home).prompt("Go")))
    first = found(Terms(("heron",)))
    list(searcher().prepare())
    assert first == found(Terms(("heron",))) != {}


def long_session(home, name="root", **options):
    file = Transcript.root(home, name, **options).prompt("Go")
    for _ in range(100):
        file.result(file.call(), "x " * 400)
    return file.reply("a heron")


def test_a_long_transcript_is_not_parsed_whole_and_its_excerpt_is_not_cached(home, monkeypatch):
    file = long_session(home)
    with monkeypatch.context() as patch:
        patch.setattr(parse, "_whole", lambda stale: pytest.fail("it was parsed whole"))
        assert list(found(Terms(("heron",)))) == ["claude:root"]
    assert len(found(Terms(("make test",)))["claude:root"][0]) == 100
    file.reply("another heron")
    assert len(found(Terms(("heron",)))["claude:root"][0]) == 2


def test_a_second_search_keeps_the_whole_text(home, monkeypatch):
    long_session(home)
    Transcript.root(home, "short").prompt("a heron")
    first = found(Terms(("heron",)))
    assert found(Terms(("heron",))) == first
    monkeypatch.setattr(parse.GroupParser, "parse", None)
    assert found(Terms(("heron",))) == first


def test_a_title_is_not_cached_without_its_transcript(home):
    long_session(home, "agent-a1").meta(description="Count the egrets")
    found(Terms(("heron",)))
    assert found(Terms(("egrets",)))["claude:a1"][1][1] == "shop"


def test_a_copy_of_a_cached_transcript_adds_no_hit(home):
    file = long_session(home).prompt("Again")
    file.call()
    file.reply("one more heron")
    list(searcher().prepare())
    shutil.copytree(file.path.parent, file.path.parent.with_name("-work-moved"))
    assert len(found(Terms(("heron",)))["claude:root"][0]) == 2
