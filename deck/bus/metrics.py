"""The fleet and the bus, for Prometheus."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from prometheus_client import generate_latest
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric

from deck.analysis.health import Health
from deck.model.limits import Window
from deck.present.redact import redact_name


@dataclass
class Traffic:
    accepted: int = 0
    rejected: int = 0
    listeners: int = 0
    dropped: int = 0


@dataclass
class Metrics:
    """The fleet's are gauges: they cover a moving 24 hours, so they also fall."""

    health: Health
    traffic: Traffic
    windows: Sequence[Window] = ()

    def text(self) -> bytes:
        return generate_latest(self)

    def collect(self) -> Iterator[Metric]:
        health, traffic, rollup = self.health, self.traffic, self.health.as_json()
        agents = GaugeMetricFamily("deck_agents", "Agents.", labels=["host", "engine", "status"])
        counts = Counter[tuple[str, str, str]]()
        for (host, engine, status), number in health.counts.items():
            counts[redact_name(host), engine, status] += number  # a self-reporter names its own host
        for labels, number in sorted(counts.items()):
            agents.add_metric(labels, number)
        tokens = GaugeMetricFamily("deck_tokens", "Their tokens.", labels=["bucket"])
        for bucket, number in health.tokens.as_json().items():
            tokens.add_metric([bucket], number)
        hosts = GaugeMetricFamily("deck_host_up", "Whether its collector is connected.", labels=["host"])
        for host, why_down in health.links.items():
            hosts.add_metric([redact_name(host)], not why_down)
        yield from (agents, tokens, hosts)
        yield from _limit_gauges(self.windows)
        yield GaugeMetricFamily("deck_active", "Agents at work.", rollup["active"])
        yield GaugeMetricFamily("deck_needs_you", "Agents that wait on a human.", rollup["needs_you"])
        yield GaugeMetricFamily("deck_failed", "Agents that failed or died.", rollup["failed"])
        yield GaugeMetricFamily("deck_cost_usd", "The cost of the tokens that have a price.", health.cost)
        yield GaugeMetricFamily("deck_unpriced_tokens", "Tokens with no price.", health.unpriced_tokens)
        yield GaugeMetricFamily("deck_bus_listeners", "WebSocket listeners.", traffic.listeners)
        yield CounterMetricFamily("deck_bus_listeners_dropped", "Listeners dropped as slow.", traffic.dropped)
        yield CounterMetricFamily("deck_bus_events_accepted", "Posted events stored.", traffic.accepted)
        yield CounterMetricFamily("deck_bus_events_rejected", "Posted events refused.", traffic.rejected)


def _limit_gauges(windows: Sequence[Window]) -> Iterator[Metric]:
    """A figure that is not known has no sample."""
    names = ["host", "folder", "engine", "name", "window_minutes"]
    used = GaugeMetricFamily("deck_limit_used_percent", "Of a usage window, as recorded.", labels=names)
    reached = GaugeMetricFamily("deck_limit_reached", "Whether it is used up.", labels=names)
    resets = GaugeMetricFamily("deck_limit_resets_timestamp_seconds", "When it resets.", labels=names)
    observed = GaugeMetricFamily("deck_limit_observed_timestamp_seconds", "When it was read.", labels=names)
    for window in windows:
        for login in window.logins:
            labels = [*map(redact_name, (*login, window.engine, window.name)), str(window.minutes)]
            reached.add_metric(labels, window.reached)
            observed.add_metric(labels, window.observed_at)
            if window.used_percent is not None:
                used.add_metric(labels, window.used_percent)
            if window.resets_at:
                resets.add_metric(labels, window.resets_at)
    yield from (used, reached, resets, observed)
