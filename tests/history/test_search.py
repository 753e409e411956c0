import base64
import random
import subprocess
import sys
import time

import pytest
from msgspec import json
from msgspec.structs import replace

from deck.collector import searcher as host_searcher
from deck.collector.discovery import Discovery
from deck.config.file import Config
from deck.history.search import cache
from deck.history.search.origins import Abandoned
from deck.history.search.search import Search
from deck.model.problems import UserError
from deck.model.search import Findings, Hit, Kind, Match
from deck.present.search_query import LONGEST_TERM, MOST_TERMS, parse_query, places_of, split_terms
from deck.sources.storage import tail
from tests.support import bus, codex
from tests.support.claude import Transcript
from tests.support.running import deck, deck_json


def searcher(is_abandoned=lambda: False):
    return Search(Discovery(Config.load()).sources, is_abandoned)


def found(text, **limits):
    """The kinds of each agent's hits."""
    terms = replace(parse_query(split_terms(text), time.time()).terms, **limits)
    matches = {match.agent: match for part in searcher().find(terms) for match in part.matches}
    return {agent.partition(":")[2]: [hit.kind for hit in match.hits] for agent, match in matches.items()}


def cached_agents():
    opened = cache.TextCache(cache.cache_path())
    agents = {agent for origin in opened.origins().values() for agent in opened.agents_in(origin.id)}
    opened.close()
    return agents


def edit(transcript, path):
    call = transcript.call("Edit", {"file_path": path, "old_string": "round(x)", "new_string": "exact(x)"})
    hunk = {"oldStart": 1, "newStart": 1, "lines": ["-round(x)", "+exact(x)"]}
    return transcript.result(call, toolUseResult={"filePath": path, "structuredPatch": [hunk]})


def test_the_command_ranks_words_above_output_and_follows_the_contract(home):
    Transcript.root(home, "said", start=1.7e9).prompt("Add a Retry").reply("Done")
    newer = Transcript.root(home, "ran", start=1.8e9 - 1e7).prompt("Test it")
    newer.result(newer.call(), "x " * 200_000 + "max_retry_count").reply()
    report = deck_json("search", "RETRY")
    assert (report["schema"], report["complete"]) == (1, True)
    assert [(hit["agent"], hit["kind"]) for hit in report["hits"]] == [
        ("claude:said", "prompt"),
        ("claude:ran", "output"),
    ]
    assert report["hits"][0]["at"].startswith("2023-11-14")
    assert report["hits"][1]["snippet"].endswith("x max_retry_count")
    assert "  prompt    Add a Retry\n" in deck("search", "retry").stdout
    limited = deck_json("search", "retry", "--limit", "1")
    assert ([one["id"] for one in limited["agents"]], limited["complete"]) == (["claude:said"], False)


def test_an_argument_is_a_phrase_and_a_dash_negates(home):
    Transcript.root(home, "a").prompt("red fox").reply("hello")
    Transcript.root(home, "b").prompt("fox").reply("red, with --force")

    def agents(*words):
        return sorted(one["id"][7:] for one in deck_json("search", *words)["agents"])

    assert (agents("red fox"), agents("red", "fox"), agents("fox", "-hello")) == (["a"], ["a", "b"], ["b"])
    assert "claude:b" in deck("search", "--", "--force").stdout
    assert "what to search for" in deck("search", status=2).stderr
    assert "since: takes" in deck("search", "since:soon", status=1).stderr


def test_fields_narrow_it(home):
    shop = Transcript.root(home, "shop", start=time.time() - 3600, gitBranch="totals").prompt("tax")
    edit(shop, "/work/shop/cart.py").reply("tax", model="claude-opus-4")
    Transcript.root(home, "site", start=1.7e9, project="site").prompt("tax in cart.py")
    assert found("file:cart.py") == found("exact(") == {"shop": ["call"]}
    for text in ("project:shop", "branch:tot", "model:opus", "since:1d", "file:CART", "in:replies"):
        assert found(f"tax {text}").keys() == {"shop"}, text
    assert found("tax -file:cart.py").keys() == found('"x in c" -in:reply').keys() == {"site"}
    assert found("tax engine:codex") == {}
    assert [one["id"] for one in deck_json("search", "tax", "status:done")["agents"]] == ["claude:shop"]
    assert deck_json("search", "tax", "host:elsewhere")["hits"] == []


def test_keys_and_encoded_data_never_match(home):
    data = base64.b64encode(random.Random(1).randbytes(600)).decode()
    root = edit(Transcript.root(home).prompt("Go"), "/work/shop/cart.py")
    root.result(root.call(), f"before data:image/png;base64,{data} after {'x' * 300}needle")
    assert found("old_string") == found("file_path") == found("sessionId") == found(data[300:312]) == {}
    assert found("before after needle") == {"root": ["output"]}


def test_subagents_thinking_and_self_reporters_are_covered(home):
    root = Transcript.root(home).prompt()
    root.spawn("a1").respond({"type": "thinking", "thinking": "perhaps a heron"}, None)
    bus.spool(bus.event("job", "note", subject="a heron flew by"))
    assert found("heron") == {"a1": ["thinking"], "job": ["output"]}


def test_phrases_may_lie_in_different_files_of_one_agent(home):
    root = codex.Rollout.root(home).turn("alpha").finish()
    root.entitle("omega")
    assert list(found("alpha omega").values()) == [["title", "prompt"]]
    assert found("alpha -omega") == {}


def test_a_word_that_is_split_over_the_parts_of_a_record_is_found(home):
    root = codex.Rollout.root(home).turn("Go")
    parts = [{"type": "input_text", "text": text} for text in ("a king", "fisher")]
    root.item("agent_message", author="/root/scout", recipient="/root", content=parts)
    assert list(found("kingfisher").values()) == [["prompt"]]


def test_it_follows_appends_and_rewrites(home):
    root = Transcript.root(home).prompt("first")
    assert found("first") == {"root": ["prompt"]}
    root.reply("first again")
    assert found("first") == {"root": ["prompt", "reply"]}
    list(searcher().prepare())
    root.path.write_bytes(root.path.read_bytes().replace(b"first", b"other one"))
    assert (found("first"), found("other")) == ({}, {"root": ["prompt", "reply"]})


def test_a_first_search_parses_only_the_files_that_may_match(home):
    Transcript.root(home, "a").prompt("heron")
    Transcript.root(home, "b").prompt("egret")
    found("heron")
    assert cached_agents() == {"claude:a"}
    deck("search", "--prepare")
    assert cached_agents() == {"claude:a", "claude:b"}


def test_the_cache_is_private_and_forgets(home):
    roots = [Transcript.root(home, name).prompt(f"heron {name * 20}") for name in "abc"]
    list(searcher().prepare())
    assert cache.cache_path().stat().st_mode & 0o077 == 0
    roots[0].path.unlink()
    deck("ls")
    assert cache.forget(["claude:b", "claude:unknown"]) == 1
    assert cached_agents() == {"claude:c"}
    stored = b"".join(path.read_bytes() for path in cache.cache_path().parent.glob("search*"))
    assert [name * 20 in stored for name in (b"a", b"b", b"c")] == [False, False, True]


def test_it_covers_what_the_archive_keeps(home):
    root = Transcript.root(home).prompt("heron").reply()
    (config := home / ".config/deck/config.toml").parent.mkdir(parents=True, exist_ok=True)
    config.write_text("[history]\nkeep = true\n")
    deck("keep")
    root.path.unlink()
    assert [hit["agent"] for hit in deck_json("search", "heron")["hits"]] == ["claude:root"]


@pytest.mark.parametrize("spoil", [lambda path: path.write_bytes(b"junk" * 999), lambda path: path.mkdir()])
def test_it_works_without_a_usable_cache(home, spoil):
    Transcript.root(home).prompt("heron")
    cache.cache_path().parent.mkdir(parents=True, exist_ok=True)
    spoil(cache.cache_path())
    assert found("heron") == found("heron") == {"root": ["prompt"]}


def test_it_says_what_it_could_not_read(home):
    Transcript.root(home).prompt("heron")
    path = codex.Rollout.root(home).turn("heron").path
    path.rename(f"{path}.zst")
    report = deck_json("search", "heron")
    assert (len(report["hits"]), report["complete"]) == (1, False)
    assert "cannot be unpacked" in report["incomplete_because"][0]
    assert "cannot be unpacked" in deck("search", "--prepare").stderr


def test_an_abandoned_search_stops_and_spoils_no_later_one(home):
    Transcript.root(home).prompt("heron")
    with pytest.raises(Abandoned):
        list(searcher(lambda: True).find(parse_query(["heron"], 0).terms))
    assert cached_agents() == set()
    assert found("heron") == {"root": ["prompt"]}


def test_hits_are_capped_for_each_phrase(home):
    Transcript.root(home).prompt("a1").reply("a1").reply("a1").reply("b2")
    assert found("a1 b2", most_hits=1) == {"root": ["prompt", "reply"]}


def test_a_limit_is_reported_only_when_an_agent_is_left_out(home):
    for name in "ab":
        Transcript.root(home, name).prompt("heron")
    assert deck_json("search", "heron", "--limit", "2")["complete"]
    assert deck_json("search", "heron", "--limit", "1")["incomplete_because"] == ["more than 1 agent matches"]


def test_a_query_may_be_as_large_as_its_limits(home):
    Transcript.root(home).prompt("é" * LONGEST_TERM)
    terms = ["É" * (LONGEST_TERM - number) for number in range(MOST_TERMS)]
    assert found(" ".join(terms)) == {"root": ["prompt"]}
    for too_large in ([*terms, "é"], ["é" * (LONGEST_TERM + 1)]):
        with pytest.raises(UserError, match="at most 32 terms, of 1000 characters"):
            parse_query(too_large, 0)


def test_encoded_data_is_left_out_from_200_characters_on(home):
    data = base64.b64encode(random.Random(1).randbytes(600)).decode()
    Transcript.root(home, "under").prompt(f"see {data[:199]}")
    Transcript.root(home, "over").prompt(f"see {data[:200]}")
    assert found(data[100:112]).keys() == {"under"}


@pytest.mark.parametrize(("count", "sent"), [(10, 10), (11, 10)])
def test_a_host_says_when_an_agent_has_too_many_hits_to_send(monkeypatch, count, sent):
    hit = Hit(1.0, Kind.REPLY, '"' * 100)
    monkeypatch.setattr(host_searcher, "PART_LIMIT", 10 * len(json.encode(hit)))
    findings = Findings([Match("a", [hit] * count), Match("b", [hit])])
    parts = [json.decode(part, type=Findings) for part in host_searcher._in_parts(findings)]
    assert [[len(match.hits) for match in part.matches] for part in parts] == [[sent], [1]]
    assert [one.path for part in parts for one in part.problems] == ["a"] * (count > sent)


def test_an_edit_is_one_hit_wherever_a_piece_ends(home, monkeypatch):
    monkeypatch.setattr(tail, "PIECE_SIZE", 1)
    edit(Transcript.root(home).prompt(), "/work/shop/cart.py")
    assert found("exact(") == {"root": ["call"]}


def test_an_edit_is_one_hit_if_a_search_comes_between_its_call_and_its_result(home):
    edit(root := Transcript.root(home).prompt(), "/work/shop/cart.py")
    *before, result = root.path.read_bytes().splitlines(keepends=True)
    root.path.write_bytes(b"".join(before))
    assert found("exact(") == {"root": ["call"]}
    root.append(result)
    assert found("exact(") == {"root": ["call"]}


def test_a_search_of_cached_text_imports_no_parser(home):
    Transcript.root(home).prompt("heron")
    deck("search", "--prepare")
    code = "import sys; from deck.cli.main import deck; deck(standalone_mode=False); print(*sys.modules)"
    words = subprocess.check_output([sys.executable, "-c", code, "search", "heron"], text=True).split()
    assert "claude:root" in words and "deck.sources.recorder" not in words


def test_typed_text_is_split_at_spaces_outside_quotes():
    terms = parse_query(split_terms('a "b c" -"d e" file:"f g" "in:x" http://h "open end'), 0).terms
    assert (terms.phrases, terms.excluded) == (("a", "b c", "in:x", "http://h", "open end"), ("d e",))
    assert terms.conditions[0].values == ("f g",)
    assert not parse_query(split_terms('- file: "'), 0)
    with pytest.raises(UserError, match="in: takes"):
        parse_query(["in:nothing"], 0)


def test_a_match_is_marked_where_folding_changes_lengths():
    assert places_of(["STRASSE", "e x"], "ß Straße x") == [(2, 10)]


_KILLED_WHILE_STORING = """
import os, runpy
from deck.history.search.cache import TextCache
store, stored = TextCache.store, []
def store_and_die(self, parsed):
    stored.append(store(self, parsed))
    if len(stored) == 2:
        self.commit()
    if len(stored) == 3:
        os.kill(os.getpid(), 9)
    return stored[-1]
TextCache.store = store_and_die
runpy.run_module("deck", run_name="__main__")
"""


def test_a_search_that_is_killed_loses_and_doubles_no_hit(home):
    for name in "abcde":
        Transcript.root(home, name).prompt("Feed the walrus").reply()
    killed = subprocess.run([sys.executable, "-c", _KILLED_WHILE_STORING, "search", "walrus"], timeout=60)
    assert killed.returncode == -9 and len(cached_agents()) == 2
    assert found("walrus in:prompt") == {name: ["prompt"] for name in "abcde"}
