"""Runs as OpenTelemetry GenAI spans: a trace for each root, with no prompt, reply, argument or reason."""

import logging
from collections.abc import Iterable, Iterator
from itertools import islice
from typing import NamedTuple

from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceResponse
from opentelemetry.sdk.resources import Resource
from opentelemetry.sdk.trace import ReadableSpan
from opentelemetry.sdk.trace.export import SpanExportResult
from opentelemetry.sdk.util.instrumentation import InstrumentationScope
from opentelemetry.trace import SpanContext, SpanKind, StatusCode, TraceFlags
from opentelemetry.trace import Status as SpanStatus
from requests import Response, Session
from xxhash import xxh3_64_intdigest, xxh3_128_intdigest

from deck import __version__
from deck.config.urls import server_of, web_address
from deck.model import events as e
from deck.model.agent import Agent
from deck.model.fleet import Fleet
from deck.model.problems import UserError
from deck.model.status import BROKEN, WORKING
from deck.model.text import brief
from deck.present.redact import redact, redact_name
from deck.sources.registry import description_of

SPANS_PER_REQUEST = 512

# The conventions' name for a provider, and engines' names for it. Any other is passed on as it is.
_PROVIDERS = {
    "aws.bedrock": ("amazon-bedrock", "aws-bedrock", "bedrock"),
    "azure.ai.inference": ("azure-ai", "azure-cognitive-services", "azure-foundry"),
    "azure.ai.openai": ("azure", "azure-openai", "azure-openai-responses"),
    "gcp.gemini": ("gemini", "google", "google-gemini-cli"),
    "gcp.gen_ai": ("google-antigravity",),
    "gcp.vertex_ai": ("google-vertex", "google-vertex-anthropic", "vertex", "vertex-ai"),
    "ibm.watsonx.ai": ("watsonx",),
    "mistral_ai": ("mistral",),
    "openai": ("openai-codex",),
    "x_ai": ("x-ai", "xai", "xai-oauth"),
}
_CONVENTIONAL = {name: conventional for conventional, names in _PROVIDERS.items() for name in names}
_IDS = ("gen_ai.agent.id", "gen_ai.conversation.id", "gen_ai.tool.call.id")
_SCOPE = InstrumentationScope("deck", __version__)

Attributes = dict[str, str | int | float | bool | None]


class Span(NamedTuple):
    """Ids follow from what a span is of, so a run that is sent twice is the same trace."""

    trace: int
    id: int
    parent: int
    name: str
    start: float
    end: float
    attributes: Attributes


def spans_of(fleet: Fleet, root: Agent, until: float) -> Iterator[Span]:
    trace = xxh3_128_intdigest(root.id.encode())
    for agent in root.walk():
        events = fleet.events_of(agent.id, end=until)
        parent = _id(agent.parent.id) if agent.parent and agent is not root else 0
        span = _agent_span(trace, parent, agent, root)
        yield span
        yield from _chat_spans(fleet, span, agent, events)
        yield from _tool_spans(span, agent, events)


def _id(name: str) -> int:
    return xxh3_64_intdigest(name.encode())


def _agent_span(trace: int, parent: int, agent: Agent, root: Agent) -> Span:
    profile = agent.state.profile
    # An engine's label is taken from a prompt. A self-reporter's is a name.
    name = redact(agent.label) if profile.self_reported else profile.type or agent.engine
    attributes: Attributes = {
        "gen_ai.operation.name": "invoke_agent",
        "gen_ai.provider.name": description_of(agent.engine).provider or agent.engine,
        "gen_ai.agent.id": agent.id,
        "gen_ai.agent.name": name,
        "gen_ai.conversation.id": root.native_id,
        "gen_ai.request.model": agent.state.model or None,
        "error.type": agent.status.value if agent.status in BROKEN else None,
        "deck.engine": agent.engine,
        "deck.host": agent.host,
        "deck.project": agent.project or None,
        "deck.role": agent.role.value,
        "deck.status": agent.status.value,
        "deck.refusals": agent.state.refusals,
    }
    start = agent.started or root.started
    return Span(
        trace, _id(agent.id), parent, f"invoke_agent {name}", start, agent.subtree.updated, attributes
    )


def _chat_spans(fleet: Fleet, within: Span, agent: Agent, events: list[e.Event]) -> Iterator[Span]:
    """Usage is on these alone, so that a sum over all spans is right."""
    began = within.start
    for event in events:
        if type(event) is e.Response and (tokens := event.tokens).total:
            split, model = tokens.total > tokens.unsplit, event.model or agent.state.model
            provider = _CONVENTIONAL.get(event.provider.lower(), event.provider)
            usage = {
                "input_tokens": tokens.context, "output_tokens": tokens.output,
                "cache_read.input_tokens": tokens.cache_read,
                "cache_creation.input_tokens": tokens.cache_write,
            }  # fmt: skip
            attributes: Attributes = {
                "gen_ai.operation.name": "chat",
                "gen_ai.provider.name": provider or within.attributes["gen_ai.provider.name"],
                "gen_ai.request.model": model or None,
                **{f"gen_ai.usage.{name}": count for name, count in usage.items() if split},
                "deck.usage.unsplit_tokens": tokens.unsplit or None,
                "deck.cost_usd": fleet.price(event),
            }
            own, end = _id(f"{agent.id} chat {event.key or event.t}"), max(event.t, within.start)
            yield Span(within.trace, own, within.id, f"chat {model}".strip(), began, end, attributes)
        if isinstance(event, e.Response | e.Request | e.ToolResult | e.Delivery):
            began = max(event.t, within.start)


def _tool_spans(within: Span, agent: Agent, events: list[e.Event]) -> Iterator[Span]:
    """A call with no result lasts until the agent is seen to have moved on."""
    results = {event.key: event for event in events if type(event) is e.ToolResult}
    calls = {event.key for event in events if type(event) is e.ToolCall}
    moved_on = agent.state.updated
    for event in reversed(events):
        if type(event) is e.Request or (type(event) is e.StatusChange and event.status not in WORKING):
            moved_on = event.t
        elif type(event) is e.ToolCall:
            result, is_tool = results.get(event.key), event.type == "tool"
            attributes: Attributes = {
                "gen_ai.operation.name": "execute_tool" if is_tool else None,
                "gen_ai.tool.name": event.name if is_tool else None,
                "gen_ai.tool.call.id": f"{event.key:x}" if is_tool else None,
                "deck.step": event.type,
                "error.type": "tool_error" if result and result.failed else None,
            }
            name = f"{'execute_tool' if is_tool else event.type} {event.name}"
            parent = _id(f"call {event.within}") if event.within and event.within in calls else within.id
            own = _id(f"call {event.key}" if event.key else f"{agent.id} call {event.t}")
            start, end = max(event.t, within.start), result.t if result else moved_on
            yield Span(within.trace, own, parent, name, start, end, attributes)


class Exporter:
    """Headers, such as a vendor's key, come from OTEL_EXPORTER_OTLP_HEADERS, as for any SDK."""

    def __init__(self, url: str) -> None:
        self._url = web_address(url, "/v1/traces").geturl()
        session = Session()
        session.hooks["response"].append(_check_taken)
        self._exporter = OTLPSpanExporter(self._url, session=session)
        self._resource = Resource.create({"service.name": "deck", "service.version": __version__})

    def send(self, spans: Iterable[Span]) -> int:
        """Blocks. Returns how many were sent, or raises UserError."""
        rest, sent = iter(spans), 0
        while batch := [self._readable(span) for span in islice(rest, SPANS_PER_REQUEST)]:
            if complaint := self._export(batch):
                raise UserError(f"{server_of(self._url)} took {sent:,} spans, and no more: {complaint}")
            sent += len(batch)
        return sent

    def _export(self, batch: list[ReadableSpan]) -> str:
        """Returns why it failed. The SDK says that only to its log."""
        log, heard = logging.getLogger("opentelemetry"), _FirstComplaint(logging.WARNING)
        log.addHandler(heard)
        try:
            done = self._exporter.export(batch) is SpanExportResult.SUCCESS
        except (OSError, UserError) as error:
            return brief(str(error), 300)
        finally:
            log.removeHandler(heard)
        return "" if done else heard.message or "it gave no reason"

    def _readable(self, span: Span) -> ReadableSpan:
        def context(span_id: int) -> SpanContext:
            return SpanContext(span.trace, span_id, False, TraceFlags(TraceFlags.SAMPLED))

        attributes = {
            name: redact_name(value) if isinstance(value, str) and name not in _IDS else value
            for name, value in span.attributes.items()
            if value is not None
        }
        is_chat = attributes.get("gen_ai.operation.name") == "chat"
        return ReadableSpan(
            redact_name(span.name), context(span.id), context(span.parent) if span.parent else None,
            self._resource, attributes, kind=SpanKind.CLIENT if is_chat else SpanKind.INTERNAL,
            status=SpanStatus(StatusCode.ERROR if "error.type" in attributes else StatusCode.UNSET),
            start_time=round(span.start * 1e6) * 1000, end_time=round(max(span.start, span.end) * 1e6) * 1000,
            instrumentation_scope=_SCOPE,
        )  # fmt: skip


def _check_taken(response: Response, **_: object) -> None:
    """The SDK takes a redirect, a login page and a partial success all for success."""
    kind = response.headers.get("Content-Type", "")
    if 300 <= response.status_code < 400:
        raise UserError(f"it answered {response.status_code}, a redirect. Give the address that it leads to")
    if response.ok and kind.startswith("text/html"):
        raise UserError("it answered with a web page, so it is no OTLP receiver")
    if response.ok and kind.startswith("application/x-protobuf"):
        refusal = ExportTraceServiceResponse.FromString(response.content).partial_success
        if refusal.rejected_spans:
            raise UserError(f"it rejected {refusal.rejected_spans:,} of a batch: {refusal.error_message}")


class _FirstComplaint(logging.Handler):
    message = ""

    def emit(self, record: logging.LogRecord) -> None:
        self.message = self.message or brief(record.getMessage(), 300)
