import pytest

from deck.exchange.otlp import Exporter, spans_of
from deck.model.events import Response
from deck.model.fleet import Fleet
from deck.model.origin import Origin
from deck.model.problems import UserError
from deck.model.tokens import Tokens
from deck.sources.claude.source import ClaudeSource
from deck.sources.spool.source import SpoolSource
from tests.support.bus import ago, attributes, event, spool
from tests.support.claude import Transcript
from tests.support.running import deck, until
from tests.support.watching import Watching


@pytest.fixture
def spans(home):
    root = Transcript.root(home).prompt("SECRET prompt")
    child = root.spawn("kid", "SECRET task", kind="Explore")
    child.result(child.call("Bash", {"command": "SECRET command"}), "SECRET output", error=True)
    root.collect(child.reply("SECRET reply")).reply()
    spool(
        event("script", "spawned", root.t - 3, parent_id="kid", label="Lint"),
        event("script", "error", root.t - 2, tokens=40, why="SECRET reason"),
    )
    watching = Watching(ClaudeSource, SpoolSource)
    return list(spans_of(watching.fleet, watching.look()["root"], float("inf")))


def paths(spans):
    by_id = {span.span_id: span for span in spans}

    def path(span):
        return (*path(by_id[span.parent_span_id]), span.name) if span.parent_span_id else (span.name,)

    return sorted(" > ".join(path(span)).replace("invoke_agent ", "") for span in spans)


def total(spans, name):
    return sum(attributes(span).get(name, 0) for span in spans)


def test_a_receiver_decodes_the_tree_and_the_tokens(spans, receiver, monkeypatch):
    monkeypatch.setenv("OTEL_EXPORTER_OTLP_HEADERS", "x-key=7")
    assert Exporter(receiver.url).send(spans) == 10
    ((path, headers, body),), got = receiver.posts, receiver.spans()
    assert (path, headers["x-key"], b"SECRET" in body) == ("/v1/traces", "7", False)
    assert paths(got) == [
        "claude",
        "claude > Explore",
        "claude > Explore > Lint",
        "claude > Explore > Lint > chat",
        *["claude > Explore > chat claude-sonnet-4-5"] * 2,
        "claude > Explore > execute_tool Bash",
        *["claude > chat claude-sonnet-4-5"] * 2,
        "claude > execute_tool Agent",
    ]
    usage = ("input_tokens", "output_tokens", "cache_read.input_tokens", "cache_creation.input_tokens")
    assert [total(got, f"gen_ai.usage.{name}") for name in usage] == [4 * 130, 4 * 5, 4 * 100, 4 * 20]
    assert total(got, "deck.usage.unsplit_tokens") == 40
    failed = {span.name: attributes(span)["error.type"] for span in got if span.status.code == 2}
    assert failed == {"execute_tool Bash": "tool_error", "invoke_agent Lint": "failed"}
    assert (len({span.trace_id for span in got}), len({span.span_id for span in got})) == (1, 10)
    (bash,) = [span for span in got if span.name == "execute_tool Bash"]
    assert (bash.end_time_unix_nano - bash.start_time_unix_nano) / 1e9 == pytest.approx(1, abs=0.001)


def test_a_refusal_by_the_receiver_is_an_error(spans, receiver):
    receiver.statuses.append(403)
    with pytest.raises(UserError, match=r"took 0 spans.*403"):
        Exporter(receiver.url).send(spans)


def test_an_address_that_is_not_one():
    with pytest.raises(UserError, match="not a web address"):
        Exporter("localhost:4318")


def test_serve_sends_each_span_once_when_its_run_rests(serve, receiver):
    spool(event("old", "returned", ago(60)))
    server = serve("--otlp", receiver.url)
    server.post(
        [event("busy", "spawned"), event("a", "tool_call", label="Job", tool="One"), event("a", "returned")]
    )
    assert paths(until(receiver.spans)) == ["Job", "Job > execute_tool One"]
    server.post([event("a", "tool_call", tool="Two"), event("a", "returned")])
    until(lambda: len(receiver.posts) > 1)
    assert paths(receiver.spans()) == ["Job", "Job > execute_tool One", "Job > execute_tool Two"]


def test_export(spans, receiver):
    assert "Sent 10 spans of 1 run." in deck("export", "--all", "--otlp", receiver.url).stderr
    assert {int.from_bytes(span.span_id) for span in receiver.spans()} == {span.id for span in spans}
    assert total(receiver.spans(), "deck.cost_usd") > 0


@pytest.mark.parametrize(
    ("provider", "name"),
    [
        ("amazon-bedrock", "aws.bedrock"), ("google-vertex", "gcp.vertex_ai"), ("azure", "azure.ai.openai"),
        ("xai", "x_ai"), ("openai-codex", "openai"), ("my-gateway", "my-gateway"),
    ],
)  # fmt: skip
def test_providers_have_the_conventions_names(provider, name):
    fleet, response = Fleet(), Response(ago(5), "omp:a", 1, "m", Tokens(1, 1), provider=provider)
    fleet.add(Origin("local", "omp", "/a"), [response])
    _, chat = spans_of(fleet, fleet.live(ago(0)).roots[0], float("inf"))
    assert chat.attributes["gen_ai.provider.name"] == name
