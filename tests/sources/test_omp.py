"""omp's tree, statuses and spend, by its records."""

import gzip
import os
import shutil
import tempfile
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from deck.config.file import Config
from deck.model import events as e
from deck.model.tokens import Tokens
from deck.sources.pi.source import OmpSource, PiSource
from tests.support.claude import START
from tests.support.omp import Transcript, task_result
from tests.support.processes import Processes
from tests.support.watching import Watching


def look(root=None):
    return Watching(OmpSource, PiSource, processes=Processes({7: root.process()} if root else {})).look()


def events_in(path):
    return OmpSource(os.environ, Config.load()).read(str(path), None).events


def test_parents_come_from_paths_at_every_depth(home):
    root = Transcript.root(home).prompt()
    lead = root.child("Lead", session="l-1")
    lead.child("Lead.Probe", agent="scout", session="p-1")
    Transcript.root(home, "other").prompt().child("Lead", session="l-2")
    agents = look()
    assert {name: a.parent and a.parent.native_id for name, a in agents.items()} == {
        "root": None, "l-1": "root", "p-1": "l-1", "other": None, "l-2": "other",
    }  # fmt: skip
    assert (agents["p-1"].label, agents["p-1"].role) == ("Lead.Probe", "scout")


def test_a_session_that_the_user_named_keeps_its_children(home):
    root = Transcript(home / ".omp/agent/sessions/mine.jsonl", "root", [START]).title_slot().header().prompt()
    root.child("Docs")
    assert look()["Docs"].parent.native_id == "root"


def test_an_orphan_hangs_under_a_placeholder_for_its_root(home):
    root = Transcript.root(home).prompt()
    root.child("Docs").give()
    root.path.unlink()
    assert look()["Docs"].parent.placeholder


def test_spend_is_each_agents_own_with_its_provider_and_model(home):
    root = Transcript.root(home).prompt()
    call = root.call("task", {"tasks": [{"task": "Go"}]}, model="big")
    root.child("Docs", background=False).give()
    root.result(call, task_result("Docs"), results=[{"id": "Docs", "usage": {"input": 10}}])
    root.reply(model="big", usage={"input": 1, "cacheWrite": 8, "cttl": {"ephemeral1h": 6}})
    root.write("model_usage", provider="openai", model="tiny", usage={"input": 1000})
    state = look()["root"].state
    assert (state.tokens, state.model, state.context) == (Tokens(1011, 5, 100, 28), "big", 9)
    responses = [
        (r.provider, r.model, r.cache_write_1h) for r in events_in(root.path) if type(r) is e.Response
    ]
    assert responses == [("anthropic", "big", 0), ("anthropic", "big", 6), ("openai", "tiny", 0)]


def test_pi_names_its_long_lived_cache_writes_otherwise(home):
    root = Transcript.root(home).prompt().reply(usage={"cacheWrite": 8, "cacheWrite1h": 6})
    assert [one.cache_write_1h for one in events_in(root.path) if type(one) is e.Response] == [6]


def test_a_providers_orchestration_is_paid_for_but_is_not_context(home):
    orchestration = {"input": 20, "output": 4, "cacheRead": 6}
    usage = {"input": 7, "output": 3, "orchestration": orchestration, "cost": {"total": 2.0}}
    root = Transcript.root(home).prompt().reply(usage=usage)
    state = look()["root"].state
    assert (state.tokens, state.context) == (Tokens(27, 7, 6, 0), 7)
    assert sum(one.recorded_cost for one in events_in(root.path) if type(one) is e.Response) == 2.0


def test_calls_that_share_an_id_are_counted_apart(home):
    root = Transcript.root(home).prompt()
    root.result(root.call(call="call_0")).result(root.call(call="call_0"))
    assert look()["root"].state.tool_calls == 2


@pytest.mark.parametrize(
    ("act", "status", "certain"),
    [
        (lambda child: child, "running", True),
        (lambda child: child.give(), "done", True),
        (lambda child: child.give(type=["findings"]), "running", True),
        (lambda child: child.give(type=["item"], complete=True), "done", True),
        (lambda child: child.tool("yield", {"data": 1}, "Bad schema", failed=True), "running", True),
        (lambda child: child.give(status="aborted", error="No key"), "failed", True),
        (lambda child: child.give().break_off("aborted"), "done", True),
        (lambda child: child.give().exit("signal", "sigterm"), "done", True),
        (lambda child: child.give().exit().receive("Main", "More"), "running", True),
        (lambda child: child.give().exit().receive("Main", "More").give().exit(), "done", True),
        (lambda child: child.give().notice("advisor", notes=[{"note": "Late"}]), "done", True),
        (lambda child: child.reply(), "done", False),
        (lambda child: child.reply().message("developer", "Yield now"), "running", True),
        (lambda child: child.break_off().exit(), "failed", True),
        (lambda child: child.break_off().tool(), "running", True),
        (lambda child: child.break_off("aborted").exit(), "stopped", True),
        (lambda child: child.exit("signal", "sigterm").break_off("aborted"), "stopped", True),
        (lambda child: child.exit("fatal", "uncaught"), "failed", True),
        (lambda child: child.call("hub", {"op": "wait"}), "waiting", True),
        (lambda child: child.call("wait", {"from": "Main"}), "waiting", True),
        (lambda child: child.call("hub", {"op": "wait", "name": "server"}), "running", True),
        (lambda child: child.call("hub", {"op": "send", "to": "Main", "await": True}), "waiting", True),
        (lambda child: child.call("ask", {"questions": [{"question": "Which?"}]}), "blocked", True),
    ],
)
def test_a_subagents_status(home, act, status, certain):
    root = Transcript.root(home).prompt()
    act(root.child("Docs"))
    docs = look(root)["Docs"]
    assert (docs.status, docs.certain) == (status, certain)


def test_a_yield_beside_another_call_ends_the_agent_only_when_both_return(home):
    root = Transcript.root(home).prompt()
    child = root.child("Docs")
    child.respond([{"type": "toolCall", "id": name, "name": name} for name in ("yield", "bash")], "toolUse")
    child.result("yield", status="success")
    assert look(root)["Docs"].status == "running"
    child.result("bash")
    assert look(root)["Docs"].status == "done"


def test_a_tombstone_stops_only_an_agent_that_was_at_work(home):
    root = Transcript.root(home).prompt()
    for child in (root.child("Busy"), root.child("Finished").give()):
        Path(f"{child.path}.tombstone").touch()
    agents = look(root)
    assert (agents["Busy"].status, agents["Finished"].status) == ("stopped", "done")


def test_a_parent_waits_for_background_results_and_dies_with_its_process(home):
    root = Transcript.root(home).prompt()
    child = root.child("Docs")
    root.reply()
    assert (look(root)["root"].status, look()["root"].status) == ("waiting", "dead")
    child.break_off("aborted")
    unheard = look(root)["root"]
    assert (unheard.status, unheard.certain) == ("idle", False)
    root.hear_from("Docs", status="cancelled").reply()
    assert (look(root)["root"].status, look()["root"].status) == ("idle", "done")


@pytest.mark.parametrize(
    "cancel",
    [
        lambda root: root.tool("hub", {"op": "cancel"}, jobs=[{"id": "Docs", "status": "cancelled"}]),
        lambda root: root.tool("write", {"path": "proc://Docs/kill"}),
    ],
)
def test_a_cancelled_child_is_not_waited_for(home, cancel):
    root = Transcript.root(home).prompt()
    root.child("Docs").break_off("aborted")
    cancel(root).reply()
    assert look()["root"].status == "done"
    assert "write" not in [call.name for call in events_in(root.path) if type(call) is e.ToolCall]


def test_an_advisor_reviews_its_host_in_spans(home):
    root = Transcript.root(home).prompt()
    advisor = root.child("Docs").below("__advisor.security", "adv")
    advisor.prompt("### Session update", synthetic=True).prompt("More", synthetic=True).reply("Sound.")
    advisor.prompt("### Session update", synthetic=True)
    agent = look(root)["adv"]
    assert (agent.role, agent.label, agent.parent.label, agent.status) == (
        "advisor",
        "security",
        "Docs",
        "running",
    )
    spans = [(span.begins, span.text) for span in events_in(advisor.path) if type(span) is e.AdvisorSpan]
    assert spans == [(True, ""), (False, "Sound."), (True, "")]


def test_a_fork_adds_nothing_to_what_it_copied(home):
    root = Transcript.root(home).prompt()
    child = root.child("Docs").tool(text='Tool "bash" is blocked by user policy.', failed=True).give()
    Path(f"{child.path}.tombstone").touch()
    root.hear_from("Docs").reply()
    watching = Watching(OmpSource)
    watching.look()
    before = watching.events()
    root.fork().prompt("Another way").reply()
    agents = watching.look()
    after = watching.events()
    after["omp:Docs"] = [one for one in after["omp:Docs"] if getattr(one, "rank", None) != e.Rank.GUESSED]
    assert {name: events for name, events in after.items() if name != "omp:fork"} == before
    fork = agents["fork"]
    assert (fork.parent, fork.children, fork.label, fork.state.tokens.total) == (None, [], "Another way", 135)


def test_a_subagent_revived_in_a_fork_moves_there(home):
    root = Transcript.root(home).prompt()
    root.child("Docs").give().exit()
    fork = root.fork().prompt().send("Docs", "Again", "revived")
    Transcript(fork.path.with_suffix("") / "Docs.jsonl", "Docs", root.clock).receive("Main", "Again").tool()
    docs = look(fork)["Docs"]
    assert (docs.parent.native_id, docs.status, docs.state.tool_calls) == ("fork", "running", 2)


def test_a_title_rewritten_in_place_counts_nothing_twice(home):
    root = Transcript.root(home).prompt().reply()
    watching = Watching(OmpSource)
    assert watching.look()["root"].label == "Fix the cart"
    root.path.write_bytes(root.path.read_bytes().replace(b'"", "pad": "    ', b'"Cart", "pad": "'))
    agent = watching.look()["root"]
    assert (agent.label, agent.state.tokens.total) == ("Cart", 135)


@pytest.mark.parametrize(
    ("variable", "value", "store"),
    [
        ("OMP_PROFILE", "other", ".omp/profiles/work/agent"),
        ("PI_CONFIG_DIR", ".mine", ".mine/agent"),
        ("PI_CODING_AGENT_DIR", "~/elsewhere", "elsewhere"),
        ("PI_CODING_AGENT_SESSION_DIR", "~/loose/sessions/-work-shop", "loose"),
        ("XDG_DATA_HOME", "{home}/data", "data/omp"),
        ("XDG_DATA_HOME", "{home}/data", "data/omp/profiles/work"),
        ("XDG_DATA_HOME", "", ".local/share/omp"),
    ],
)
def test_every_root_is_found(home, monkeypatch, variable, value, store):
    monkeypatch.setenv(variable, value.format(home=home))
    Transcript.root(home, store=store).prompt()
    assert [agent.id for agent in look().values()] == ["omp:root"]


def test_a_folder_that_both_engines_use_is_split_by_content(home, monkeypatch):
    monkeypatch.setenv("PI_CODING_AGENT_DIR", str(home / "both"))
    Transcript.root(home, "a", store="both").prompt().child("b")
    Transcript.of_pi(home, "c", store="both").prompt()
    watching = Watching(OmpSource, PiSource)
    watching.look()
    assert sorted(watching.events()) == ["omp:a", "omp:b", "pi:c"]


def test_an_archived_session_keeps_its_tree(home):
    root = Transcript.root(home, store=".omp/agent/archive").prompt()
    root.child("Docs").give()
    Path(f"{root.path}.gz").write_bytes(gzip.compress(root.path.read_bytes()))
    root.path.unlink()
    parent = look()["Docs"].parent
    assert (parent.native_id, parent.state.tool_calls) == ("root", 1)


def test_a_named_file_goes_to_its_own_engine(home, tmp_path):
    omp, pi = (
        Transcript.root(tmp_path, "a", store="x").prompt(),
        Transcript.of_pi(tmp_path, "b", store="x").prompt(),
    )
    omp.child("c")
    (other := tmp_path / "other.jsonl").write_text('{"type": "session", "id": "z"}\n')
    watching = Watching(OmpSource, PiSource, targets=(str(omp.path), str(pi.path), str(other)))
    watching.look()
    assert sorted(watching.events()) == ["omp:a", "omp:c", "pi:b"]


def test_files_that_agents_wrote_are_not_transcripts(home):
    root = Transcript.root(home).prompt()
    (scratch := root.path.with_suffix("") / "local").mkdir(parents=True)
    shutil.copy(Transcript.root(home, "sample", store="unread").prompt().path, scratch / "sample.jsonl")
    assert list(look()) == ["root"]


def test_a_damaged_header_is_reported_and_costs_nothing_else(home):
    root = Transcript.root(home).prompt().reply()
    root.path.write_bytes(root.path.read_bytes().replace(b'{"type": "session"', b"garbage"))
    watching = Watching(OmpSource)
    assert watching.look()["root"].state.tokens.total == 135
    assert any("header is missing" in problem for problem in watching.problems())


def test_pi_has_its_own_names_for_things_and_forks_by_path(home):
    first = Transcript.of_pi(home).write("model_change", provider="openai", modelId="gpt-5").prompt()
    assert look()["root"].state.model == "gpt-5"
    first.call("ask")
    assert look()["root"].state.calls[0].waits is e.Waits.TOOL
    first.reply().write("session_info", name="Cart").write("usage", model="tiny", usage={"input": 7})
    fork = Transcript.of_pi(home, "fork", first.t + 1, parentSession=str(first.path))
    with fork.path.open("ab") as file:
        file.writelines(first.path.read_bytes().splitlines(keepends=True)[1:])
    fork.prompt().reply()
    agents = look()
    assert (agents["root"].label, agents["root"].state.tokens.total) == ("Cart", 277)
    assert (agents["fork"].parent, agents["fork"].state.tokens.total) == (None, 135)


def test_bodies_are_whole(home):
    long = "x" * 900
    root = Transcript.root(home).prompt(f"ask {long}")
    root.tool("bash", {"command": f"echo {long}"}, f"out {long}").receive("Docs", f"note {long}")
    root.notice("async-result", task_result("A", f"a {long}") + task_result("B", f"b {long}")).reply(
        f"so {long}"
    )
    events = [event for event in events_in(root.path) if getattr(event, "at", -1) >= 0]
    bodies = OmpSource(os.environ, Config.load()).bodies(str(root.path), events)
    assert bodies == [f"{word} {long}" for word in ("ask", "command: echo", "out", "note", "a", "b", "so")]


_STEPS = [
    lambda agent: agent.prompt("Go ✓"),
    lambda agent: agent.reply(),
    lambda agent: agent.tool(),
    lambda agent: agent.call("hub", {"op": "send", "to": "B", "message": "Hi", "await": True}),
    lambda agent: agent.tool("task", {"tasks": []}, progress=[{"id": "B"}]),
    lambda agent: agent.tool("advise", {"note": "Careful"}),
    lambda agent: agent.hear_from("B"),
    lambda agent: agent.send("B", "Hi"),
    lambda agent: agent.receive("B", "Hello"),
    lambda agent: agent.give(),
    lambda agent: agent.break_off("aborted"),
    lambda agent: agent.exit("signal"),
]
_KINDS = [
    lambda root: root,
    Transcript.fork,
    lambda root: root.child("A"),
    lambda root: root.below("__advisor"),
]


@settings(max_examples=60)
@given(
    st.sampled_from(_KINDS),
    st.lists(st.sampled_from(_STEPS), max_size=15),
    st.lists(st.floats(0, 1), max_size=12),
)
def test_tailing_in_any_pieces_equals_a_cold_read(kind, steps, cuts):
    with tempfile.TemporaryDirectory() as folder:
        agent = kind(Transcript.root(folder).prompt().tool())
        for step in steps:
            step(agent)
        source, path, content = OmpSource(os.environ, Config.load()), str(agent.path), agent.path.read_bytes()
        cold, tailed, cursor = source.read(path, None), [], None
        for cut in [*sorted(cuts), 1]:
            agent.path.write_bytes(content[: int(cut * len(content))])
            reading = source.read(path, cursor)
            tailed, cursor = reading.events if reading.fresh else tailed + reading.events, reading.cursor
        assert (tailed, cold.problems) == (cold.events, [])
