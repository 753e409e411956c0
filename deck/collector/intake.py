"""Puts a collector's reports into a fleet."""

import msgspec

from deck.collector.wire import Batch, Report, Scan, WireError
from deck.model.events import unpack
from deck.model.fleet import Fleet, Origin


def take(fleet: Fleet, host: str, report: Report) -> None:
    if isinstance(report, Batch):
        origin = Origin(host, report.engine, report.origin)
        try:
            events = unpack(report.events) if report.events else []
        except (msgspec.DecodeError, UnicodeDecodeError) as error:
            raise WireError(f"a batch does not hold events: {error}") from None
        fleet.add(origin, events, fresh=report.fresh)
        if report.problems is not None:
            fleet.report(origin, report.problems)
    elif isinstance(report, Scan):
        fleet.observe(host, report.t, report.observations)
