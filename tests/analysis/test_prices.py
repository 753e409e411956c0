import os
import random
import subprocess
import sys
from datetime import UTC, datetime

import pytest
from genai_prices import Usage, calc_price
from genai_prices.data import providers
from msgspec.structs import replace

from deck.analysis.cost import prices
from deck.analysis.cost.price_table import look_up
from deck.analysis.cost.prices import PriceBook
from deck.config.file import Config, ConfigError
from deck.config.paths import cache_folder
from deck.model.cost.sums import billing_of, sum_of
from deck.model.events import Link, Profile, Response
from deck.model.fleet import Fleet
from deck.model.origin import LOCAL, Origin
from deck.model.tokens import Modifiers, Tokens
from deck.present.agent_json import agent_json

SONNET = "claude-sonnet-4-5-20250929"
ORIGIN = Origin(LOCAL, "claude", "file")


def at(text):
    return datetime.fromisoformat(text).replace(tzinfo=UTC).timestamp()


def response(model, *tokens, hour=0, provider="", when="2026-06-01", agent="claude:a", key=1):
    return Response(at(when), agent, key, model, Tokens(*tokens), hour, provider)


def cost(one):
    return look_up(one.provider, one.model).cost(one)


def fleet_of(*events):
    fleet = Fleet()
    fleet.add(ORIGIN, events)
    return fleet


def agent_in(fleet, agent="claude:a"):
    return fleet.live(at("2027-01-01")).get(agent)


def test_each_bucket_has_its_own_rate():
    by_hand = (1000 * 3 + 2000 * 15 + 50_000 * 0.3 + 6000 * 3.75 + 4000 * 6) / 1e6
    assert cost(response(SONNET, 1000, 2000, 50_000, 10_000, hour=4000)) == pytest.approx(by_hand)


def test_one_token_past_the_tier_moves_the_whole_response():
    below = (1000 * 3 + 500 * 15 + 190_000 * 0.3 + 8000 * 3.75 + 1000 * 6) / 1e6
    above = (1001 * 6 + 500 * 22.5 + 190_000 * 0.6 + 8000 * 7.5 + 1000 * 12) / 1e6
    assert cost(response(SONNET, 1000, 500, 190_000, 9000, hour=1000)) == pytest.approx(below)
    assert cost(response(SONNET, 1001, 500, 190_000, 9000, hour=1000)) == pytest.approx(above)


def test_the_price_is_that_of_the_response_s_date():
    assert cost(response("claude-opus-4-6", 300_000, when="2026-02-20")) == pytest.approx(0.3 * 10)
    assert cost(response("claude-opus-4-6", 300_000, when="2026-06-01")) == pytest.approx(0.3 * 5)


def test_every_entry_that_is_priced_agrees_with_the_library():
    chance, checked = random.Random(1), 0
    for provider in providers:
        for entry in provider.models if provider.id in ("anthropic", "openai", "deepseek", "google") else ():
            tariff = look_up(provider.id, entry.id)
            for _ in range(6 if tariff.periods else 0):
                fresh, out, read, write = (chance.randrange(120_000) for _ in range(4))
                t = chance.uniform(at("2025-01-01"), at("2027-01-01"))
                counts = Usage(
                    input_tokens=fresh + read + write, output_tokens=out, cache_read_tokens=read,
                    cache_write_tokens=write, cache_write_1h_tokens=write // 3,
                )  # fmt: skip
                when = datetime.fromtimestamp(t, UTC)
                theirs = calc_price(counts, entry.id, provider_id=provider.id, genai_request_timestamp=when)
                ours = tariff.cost(Response(t, "a", 1, entry.id, Tokens(fresh, out, read, write), write // 3))
                assert ours == pytest.approx(float(theirs.total_price)), entry.id
                checked += 1
    assert checked > 1000


@pytest.mark.parametrize(
    "name",
    ["claude-opus-4-10", "claude-opus-4-5-turbo", "claude-sonnet-4-55", "claude-2000", "gpt-5-nano-pro"],
)
def test_a_name_that_only_begins_like_a_known_one_has_no_price(name):
    assert calc_price(Usage(input_tokens=1000), name).total_price > 0
    assert cost(response(name, 1000)) is None


@pytest.mark.parametrize(
    ("provider", "name", "rate"),
    [
        ("", "claude-opus-5-6", 4),
        ("", "claude-opus-5", 5),
        ("", "claude-opus-5-99", None),
        ("", "claude-opus-4-1-20250805", 15),
        ("", "claude-sonnet-4-20250514", 3),
        ("", "claude-3-5-haiku-20241022", 0.8),
        ("", "claude-sonnet-4-5[1m]", 3),
        ("", "claude-sonnet-4-5@20250929", 3),
        ("", "anthropic/claude-haiku-4-5", 1),
        ("", "us.anthropic.claude-sonnet-4-5-20250929-v1:0", 3.3),
        ("openrouter", "anthropic/claude-haiku-4.5", 1),
        ("openai-codex", "gpt-5.3-codex", 1.75),
        ("our-gateway", "gpt-5.3-codex", 1.75),
        ("zai-coding-plan", "glm-4.6", 0.6),
        ("", "glm-4.6", 0.6),
        ("omniroute", "cx/gpt-5.5", 5),
        ("openai", "team/openai/gpt-5.5", 5),
        ("amazon-bedrock", "us.anthropic.claude-opus-4-6-v1", 5.5),
        ("", "arn:aws:bedrock:us-east-1:1:inference-profile/global.anthropic.claude-opus-4-6-v1", 5),
        ("google-vertex", "claude-opus-4-6@default", 5),
        ("", "ollama/deepseek-v3.2", None),
        ("ollama", "deepseek-v3.2", None),
        ("github-copilot", "gpt-4o", None),
        ("", "sonnet", None),
        ("", "", None),
    ],
)
def test_names_as_engines_write_them(provider, name, rate):
    assert cost(response(name, 1000, provider=provider)) == (rate and pytest.approx(rate / 1000))


def test_a_bare_total_has_no_price():
    assert cost(response(SONNET, 0, 0, 0, 0, 500)) is None


def test_an_unknown_model_makes_the_totals_above_it_partial():
    child = response("house-model", 7, agent="claude:b", key=2)
    fleet = fleet_of(response(SONNET, 1000), child, Link(1, "claude:b", "claude:a"))
    book = PriceBook(Config())
    book.price(fleet)
    root = agent_in(fleet)
    assert (root.cost, root.children[0].cost) == (pytest.approx(0.003), None)
    assert (root.subtree.cost, root.subtree.unpriced_tokens) == (pytest.approx(0.003), 7)
    assert book.unpriced() == [("", "house-model")]


def test_the_config_overrides_the_table():
    tiered = {"input": 1, "output": 2, "tiers": [{"above": 100, "input": 10, "output": 20, "cache_read": 5}]}
    models = {"Claude-Sonnet-4-5": tiered, "lab/claude-sonnet-4-5": {"input": 0, "output": 0}}
    book = PriceBook(Config({"prices": {"models": models, "context_windows": {"claude-sonnet-4-5": 400}}}))
    book.learn({("", SONNET), ("lab", SONNET)})
    assert book.pricer(response(SONNET, 10, 10, 10, 10)) == pytest.approx(50e-6)
    assert book.pricer(response(SONNET, 100, 10, 10, 10)) == pytest.approx(1350e-6)
    assert book.pricer(response(SONNET, 100, provider="lab")) == 0
    assert book.context_window(SONNET) == 400


@pytest.mark.parametrize("price", [{"input": -1, "output": 1}, {"input": float("nan"), "output": 1}, {}])
def test_a_wrong_price_is_refused(price):
    with pytest.raises(ConfigError, match=r"prices\.models"):
        Config({"prices": {"models": {"m": price}}})


def test_context_is_a_share_of_the_window():
    book = PriceBook(Config())

    def share(*events):
        book.price(fleet := fleet_of(*events))
        window = book.window_of(agent := agent_in(fleet))
        return window and agent.state.context / window

    assert share(response(SONNET, 10_000, 999, 30_000, 10_000)) == 0.25
    assert share(response(SONNET, 50_000), Profile(1, "claude:a", context_window=100_000)) == 0.5
    assert share(response(SONNET, 300_000)) is None
    assert share(response("house-model", 10)) is None


async def test_a_model_that_arrives_later_is_priced_then():
    fleet, book = fleet_of(response(SONNET, 1000)), PriceBook(Config())
    assert await book.price_async(fleet)
    assert not await book.price_async(fleet)
    before = book.pricer
    fleet.add(ORIGIN, [late := response("claude-haiku-4-5", 1000, key=2)])
    assert book.lacks(fleet) and agent_in(fleet).cost is None
    await book.price_async(fleet)
    assert agent_in(fleet).cost == pytest.approx(0.004)
    assert before(late) is None


def test_answers_are_cached_privately_and_a_failure_is_reported(monkeypatch):
    PriceBook(Config()).learn({("", SONNET)})
    (cache,) = cache_folder().iterdir()
    assert cache.stat().st_mode & 0o777 == 0o600
    monkeypatch.setattr(prices, "_LOOK_UP", (sys.executable, "-c", "raise SystemExit('broken')"))
    PriceBook(Config()).price(fleet := fleet_of(response(SONNET, 1000)))
    assert agent_in(fleet).cost == pytest.approx(0.003) and not fleet.problems()
    cache.write_text("[[")
    PriceBook(Config()).price(fleet := fleet_of(response(SONNET, 1000)))
    assert agent_in(fleet).cost is None and "(broken)" in fleet.problems()[0][1].message


def test_the_library_stays_out_of_the_caller_s_process(tmp_path):
    (tmp_path / "genai_prices.py").write_text("raise SystemExit('taken from the working folder')")
    script = f"""
import sys
from deck.analysis.cost.prices import Config, PriceBook
book = PriceBook(Config())
book.learn([("", "{SONNET}")])
print(book.context_window("{SONNET}"), "genai_prices" in sys.modules)
"""
    said = subprocess.check_output([sys.executable, "-Pc", script], cwd=tmp_path, env=os.environ, text=True)
    assert said.split() == ["200000", "False"]


def modified(model, *, when="2026-09-15", provider="", searches=0, recorded=None, **modifiers):
    return replace(
        response(model, 100_000, 10_000, when=when, provider=provider),
        modifiers=Modifiers(**modifiers) if modifiers else None,
        web_searches=searches,
        recorded_cost=recorded,
    )


@pytest.mark.parametrize(
    ("one", "dollars"),
    [
        (modified("claude-opus-4-8", speed="fast"), 1.5),
        (modified("claude-opus-4-6", speed="fast", when="2026-04-01"), 4.5),
        (modified("claude-opus-4-8", region="us"), 0.825),
        (modified("claude-opus-4-8", speed="fast", region="us", searches=5), 1.65 + 0.05),
        (modified("claude-opus-4-8", tier="batch"), 0.375),
        (modified("gpt-5.4", tier="priority", when="2026-04-01"), 0.8),
        (modified("gpt-5.5", tier="priority", when="2026-12-30"), 2.0),
        (modified("gpt-5.5", tier="flex"), 0.4),
        (modified("claude-haiku-4-5", speed="fast"), None),
        (modified("claude-opus-4-8", tier="priority"), None),
        (modified("claude-opus-4-8", region="moon"), None),
        (modified("glm-4.6", searches=1), None),
        (modified("claude-opus-4-8", recorded=9.0), 0.75),
        (modified("claude-opus-4-8", tier="priority", recorded=9.0), 9.0),
        (modified("house-model", recorded=9.0), 9.0),
    ],
)
def test_a_modifier_is_applied_or_leaves_no_price(one, dollars):
    assert cost(one) == (dollars and pytest.approx(dollars))


def test_modifiers_scale_the_config_s_price():
    book = PriceBook(Config({"prices": {"models": {"claude-opus-4-8": {"input": 1, "output": 10}}}}))
    book.learn({("", "claude-opus-4-8")})
    assert book.pricer(modified("claude-opus-4-8", speed="fast", searches=1)) == pytest.approx(0.41)


def test_only_a_cost_that_is_taken_from_the_record_is_called_recorded():
    listed = modified("claude-opus-4-8", recorded=0.75)
    fleet = fleet_of(listed, replace(modified("house-model", recorded=2.0), key=2))
    PriceBook(Config()).price(fleet)
    assert (agent_in(fleet).cost, agent_in(fleet).state.recorded_cost) == (pytest.approx(2.75), 2.0)


def test_sums_cost_what_their_responses_do():
    chance = random.Random(3)
    kinds = [{}, {"speed": "fast"}, {"tier": "odd"}, {"tier": "odd", "recorded": 0.5}, {"searches": 2}]
    responses = [replace(modified("claude-opus-4-8", **chance.choice(kinds)), key=n + 1) for n in range(40)]
    tariff = look_up("", "claude-opus-4-8")
    sums = [
        sum_of([one for one in responses if billing_of(one) == kind])
        for kind in set(map(billing_of, responses))
    ]
    whole, each = map(tariff.cost_of_sum, sums), list(map(tariff.cost, responses))
    assert sum(filter(None, whole)) == pytest.approx(sum(filter(None, each)))
    assert None in each and len(sums) == len(kinds)


@pytest.mark.parametrize(
    ("agent", "model", "window"),
    [
        ("claude:a", "claude-opus-4-6", 200_000),
        ("claude:a", "us.anthropic.claude-sonnet-4-6", 200_000),
        ("claude:a", "claude-sonnet-4-6[1m]", 1_000_000),
        ("claude:a", "claude-opus-5-6", 1_000_000),
        ("claude:a", "glm-4.6", None),
        ("codex:a", "gpt-5.4", None),
        ("pi:a", "claude-opus-4-6", 1_000_000),
    ],
)
def test_the_window_is_the_one_that_the_engine_uses(agent, model, window):
    earlier = Profile(1, agent, context_window=7000, model="another-model")
    PriceBook(Config()).price(fleet := fleet_of(earlier, response(model, 1000, agent=agent)))
    shown = agent_json(agent_in(fleet, agent))
    assert (shown["context_tokens"], shown["context_window"]) == (1000, window)
