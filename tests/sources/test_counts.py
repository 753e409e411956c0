"""Whatever lies in two places counts once, and nothing that lies in one is dropped."""

import json
import shutil

import pytest
from msgspec.structs import replace

from deck.analysis.cost.price_table import look_up
from deck.analysis.guards.hook_state import TranscriptState
from deck.model.events import Response
from deck.model.tokens import Modifiers, Tokens
from deck.sources.claude.source import ClaudeSource
from deck.sources.codex.source import CodexSource
from deck.sources.hermes.source import HermesSource
from deck.sources.pi.source import OmpSource
from tests.support import omp
from tests.support.claude import START, Transcript
from tests.support.codex import Rollout
from tests.support.hermes import Hermes
from tests.support.running import deck_json
from tests.support.watching import Watching


def look(source=ClaudeSource):
    return Watching(source).look()


def responses(source):
    (watching := Watching(source)).look()
    return [event for events in watching.events().values() for event in events if type(event) is Response]


def counts(agents):
    return {name: (agent.state.tokens.total, agent.state.tool_calls) for name, agent in agents.items()}


def copied_lines(original, mark):
    for line in original.path.read_text().splitlines():
        record = {**json.loads(line), "sessionId": "a-fork"}
        if mark == "forkedFrom":
            record[mark] = {"sessionId": original.session}
        elif record["type"] == "assistant":
            record[mark] = original.session
        yield json.dumps(record).encode() + b"\n"


@pytest.mark.parametrize("mark", ["requestSessionId", "forkedFrom"])
def test_a_claude_fork_counts_its_copy_only_once_the_original_is_gone(home, mark):
    root = Transcript.root(home).prompt()
    root.result(root.call(call="c1", response="relay")).reply().prompt("More").reply()
    fork, watching = Transcript.root(home, "a-fork", root.t), Watching(ClaudeSource)
    for line in copied_lines(root, mark):
        fork.append(line)
        watching.look()
    fork.prompt("Another way").reply()
    assert counts(watching.look()) == counts(look()) == {"root": (405, 1), "a-fork": (135, 0)}
    assert look()["a-fork"].started > root.t
    assert deck_json("usage", "--all")["total"]["responses"] == 4
    root.path.unlink()
    assert counts(watching.look()) == counts(look()) == {"a-fork": (540, 1)}
    assert (look()["a-fork"].status, look()["a-fork"].label) == ("done", "Another way")
    assert deck_json("usage", "--all")["total"]["responses"] == 4


def test_a_fork_that_was_never_prompted_spent_in_its_folder(home):
    root = Transcript.root(home).prompt().reply()
    Transcript.root(home, "a-fork").append(b"".join(copied_lines(root, "forkedFrom")))
    assert list(look()) == ["root"]
    root.path.unlink()
    assert (look()["a-fork"].cwd, look()["a-fork"].state.tokens.total) == ("/work/shop", 135)


def test_the_hook_s_budget_counts_own_responses_at_no_less_than_the_standard_rate():
    state, tariff = TranscriptState(), look_up("", "claude-opus-4-8")
    own = Response(START, "claude:a", 1, "claude-opus-4-8", Tokens(100_000), modifiers=Modifiers(tier="odd"))
    state.take(own)
    state.take(replace(own, key=2, copied=True))
    assert state.spent(tariff.cost) == (100_000, pytest.approx(0.5))


def test_an_omp_fork_of_a_fork_holds_what_is_gone_with_its_subagents(home):
    root = omp.Transcript.root(home).prompt()
    root.child("Docs").give()
    fork = root.reply().fork().prompt("Another way").reply()
    fork.fork("third").prompt("A third").reply()
    before = counts(look(OmpSource))
    assert before == {"root": (270, 1), "Docs": (135, 1), "fork": (135, 0), "third": (135, 0)}
    root.path.unlink()
    shutil.rmtree(root.path.with_suffix(""))
    agents = look(OmpSource)
    assert counts(agents) == {"Docs": (135, 1), "fork": (405, 1), "third": (135, 0)}
    assert agents["Docs"].parent is agents["fork"]
    assert (agents["Docs"].label, agents["fork"].label) == ("Docs", "Another way")


def test_a_fork_that_was_never_prompted_has_the_title_that_it_copied(home):
    omp.Transcript.root(home).prompt("Round the totals once").reply().fork()
    assert look(OmpSource)["fork"].label == "Round the totals once"


@pytest.mark.parametrize("id", ["relay", "chatcmpl-always-the-very-same"])
def test_responses_that_share_an_id_are_told_apart_by_their_context(home, id):
    root = Transcript.root(home).prompt()
    root.result(root.call(response=id, tokens=(1000, 1, 0, 0)))
    root.result(root.call(response=id, tokens=(1000, 10, 0, 0)))
    root.reply(response=id, tokens=(2000, 20, 0, 0))
    Transcript.root(home, "other").prompt().reply(response=id, tokens=(500, 5, 0, 0))
    assert counts(look()) == {"root": (3030, 2), "other": (505, 0)}


def test_an_advisor_is_spend_of_its_own_model_and_no_part_of_the_context(home):
    steps = [
        {"type": "message", "input_tokens": 100, "output_tokens": 1},
        {"type": "advisor_message", "model": "claude-opus-4-8", "input_tokens": 5000, "output_tokens": 50},
        {"type": "message", "input_tokens": 200, "output_tokens": 2},
    ]
    usage = {
        "input_tokens": 300, "output_tokens": 3, "iterations": steps, "speed": "fast", "inference_geo": "us",
        "service_tier": "standard", "server_tool_use": {"web_search_requests": 2},
    }  # fmt: skip
    message = {"id": "m", "model": "claude-opus-5", "content": "Done.", "usage": usage}
    Transcript.root(home).prompt().write("assistant", message=message).write("assistant", message=message)
    assert [(r.model, r.tokens, r.modifiers, r.web_searches) for r in responses(ClaudeSource)] == [
        ("claude-opus-4-8", Tokens(5000, 50), Modifiers(region="us"), 0),
        ("claude-opus-5", Tokens(300, 3), Modifiers(speed="fast", region="us"), 2),
    ]
    assert (look()["root"].state.model, look()["root"].state.context) == ("claude-opus-5", 200)


def test_context_follows_compaction(home):
    Transcript.root(home).prompt().reply().write(
        "system", subtype="compact_boundary", compactMetadata={"postTokens": 40}
    )
    Transcript.root(home, "old").prompt().reply().write("system", subtype="compact_boundary")
    omp.Transcript.root(home, "pi").prompt().reply().write("compaction", summary="So far", tokensAfter=30)
    (codex := Rollout.root(home).turn("One").spend(100, 10)).write("compacted", {"message": "So far"})
    shown = {agent["native_id"]: agent["context_tokens"] for agent in deck_json("ls", "--all")["agents"]}
    assert shown == {"root": 40, "old": None, "pi": 30, codex.id: None}


def test_the_long_window_needs_evidence(home):
    model = "claude-opus-4-6"
    asked = {"model": model, "betas": ["context-1m-2025-08-07"]}
    Transcript.root(home, "plain").prompt().reply(model=model)
    Transcript.root(home, "asked").prompt().write("api-request", params=asked).reply(model=model)
    Transcript.root(home, "grown").prompt().reply(model=model, tokens=(300_000, 1, 0, 0)).reply(model=model)
    shown = {agent["native_id"]: agent["context_window"] for agent in deck_json("ls", "--all")["agents"]}
    assert shown == {"plain": 200_000, "asked": 1_000_000, "grown": 1_000_000}


def test_a_service_tier_holds_until_it_is_changed(home):
    codex, pi = Rollout.root(home), omp.Transcript.root(home).prompt()
    for tier in ("priority", None):
        codex.event("thread_settings_applied", thread_settings={"service_tier": tier})
        codex.turn("Go").spend(100, 10).finish()
        pi.write("service_tier_change", serviceTier=tier and {"openai": tier}).reply(provider="openai-codex")
    for source in (CodexSource, OmpSource):
        assert [one.modifiers for one in responses(source)] == [Modifiers(tier="priority"), None]


def test_the_cost_that_an_engine_recorded_is_used_and_named(home):
    usage = {"input": 10, "output": 5, "cost": {"total": 0.25}}
    omp.Transcript.root(home).prompt().reply(model="house-model", usage=usage)
    (hermes := Hermes(home / ".hermes")).execute("ALTER TABLE sessions ADD COLUMN actual_cost_usd REAL")
    hermes.session("s", model="own", input_tokens=9, api_call_count=2, actual_cost_usd=1)
    assert [one.recorded_cost for one in responses(HermesSource)] == [0.5, 0.5]
    report = deck_json("usage", "--all")
    assert (report["total"]["cost_usd"], report["total"]["recorded_cost_usd"]) == (1.25, 1.25)
    assert report["recorded_models"] == ["house-model", "own"]


@pytest.mark.parametrize("days_later", [-7, 0])
def test_a_stranger_s_delivery_is_no_receipt(home, days_later):
    sender = Transcript.root(home, "sender").prompt()
    call = sender.call("SendMessage", {"to": "reviewer", "message": "Please stop."})
    sender.result(call, toolUseResult={"success": True})
    stranger = Transcript.root(home, "stranger", START + 5 + days_later * 86_400).prompt().spawn("a1")
    stranger.prompt("Please stop.", origin={"kind": "coordinator"}).reply()
    signals = deck_json("signals", "--all")["signals"]
    sent = [one for one in signals if (one["from"], one["text"]) == ("claude:sender", "Please stop.")]
    assert [one["delivered_at"] for one in sent] == [None]


def test_a_forks_zeroed_copy_of_a_relays_response_is_no_response(home):
    root = Transcript.root(home).prompt().reply(response="relay-response-0123456789")
    fork = Transcript.root(home, "a-fork", root.t)
    fork.reply(response="relay-response-0123456789", tokens=(0, 0, 0, 0), forkedFrom={"sessionId": "root"})
    fork.prompt("Another way").reply()
    assert deck_json("usage", "--all")["total"]["responses"] == 2
