import shutil
import sys
import textwrap
from collections.abc import Iterator
from functools import partial
from typing import Any

import click

from deck.analysis import signals as analysis
from deck.cli.options import json_option
from deck.cli.reports.load import load
from deck.cli.reports.output import Cell, print_json, print_table, problems_json, warn_of
from deck.cli.scope import Scope, scope_options
from deck.model.events import TIMELESS, Refusal, Refuser
from deck.model.frame import Frame
from deck.model.signals import Signal
from deck.model.text import clean, clean_block
from deck.present import units


@click.command("signals")
@scope_options
@click.option("--unread", is_flag=True, help="Only the signals that have no receipt.")
@json_option
def command(scope: Scope, unread: bool, as_json: bool) -> None:
    """Print who told whom what, whether it was read, and every refusal.

    A signal is sent, then perhaps delivered, then perhaps read. Only a receipt in the recipient's own
    record makes it read. A `!` marks one that has none.

    \b
    Examples:
      deck signals
      deck signals --unread --since 7d
      deck signals seven-verbs --at 12s --json
    """
    loaded = load(scope)
    fleet, frame = loaded.fleet, loaded.frame
    signals, refusals = analysis.signals_in(fleet, frame), analysis.refusals_in(fleet, frame)
    pairs = analysis.pairs_of(signals)
    shown = list(filter(analysis.is_unread, signals)) if unread else signals
    if as_json:
        print_json(
            signals=list(map(_signal_json, shown)),
            refusals=list(map(_refusal_json, refusals)),
            pairs=list(map(_pair_json, pairs)),
            problems=problems_json(fleet.problems()),
        )
    else:
        _print_signals(shown, pairs, frame, "No unread signals." if unread else "No signals.")
        _print_refusals(refusals, frame)
    warn_of(fleet.problems())


def _signal_json(signal: Signal) -> dict[str, Any]:
    return {
        "from": signal.sender,
        "to": signal.to,
        "verb": signal.verb,
        "text": signal.text,
        "sent_at": None if signal.error else units.iso(signal.sent_at),
        "delivered_at": units.iso(signal.delivered_at),
        "read_at": units.iso(signal.read_at),
        "evidence": signal.evidence or None,
        "error": signal.error or None,
        "encrypted": signal.encrypted,
    }


def _refusal_json(refusal: Refusal) -> dict[str, Any]:
    what = {"what": refusal.what, "why": refusal.why, "at": units.iso(refusal.t)}
    return {"agent": refusal.agent, "by": refusal.by, **what}


def _pair_json(pair: analysis.Pair) -> dict[str, Any]:
    counts = {name: getattr(pair, name) for name in ("signals", "delivered", "read", "unread", "failed")}
    return {"from": pair.sender, "to": pair.to, **counts}


def _print_signals(signals: list[Signal], pairs: list[analysis.Pair], frame: Frame, if_none: str) -> None:
    if not signals:
        click.echo(f"{if_none}\n")
        return
    header = ("", "TIME", "FROM", "TO", "VERB", "STATE", "TEXT")
    print_table(header, _rows(signals, frame), shrink=(2, 3, 6))
    click.echo()
    rows: list[list[Cell]] = [
        [
            *(analysis.name_of(party, frame) for party in (pair.sender, pair.to)),
            *map(str, (pair.signals, pair.delivered, pair.read)),
            (str(pair.unread), "yellow" if pair.unread else ""),
        ]
        for pair in pairs
    ]
    print_table(
        ("FROM", "TO", "SIGNALS", "DELIVERED", "READ", "UNREAD"), rows, right=range(2, 6), shrink=(0, 1)
    )
    click.echo()


def _rows(signals: list[Signal], frame: Frame) -> Iterator[list[Cell]]:
    for signal in signals:
        mark, colour = (
            ("✗", "red") if signal.error else ("!", "yellow") if analysis.is_unread(signal) else ("", "")
        )
        subject = analysis.subject_of(signal)
        yield [
            (mark, colour),
            _when(signal.t, frame),
            analysis.name_of(signal.sender, frame),
            analysis.name_of(signal.to, frame),
            signal.verb,
            (analysis.progress_of(signal), colour),
            f"{signal.error}: {subject}" if signal.error else subject,
        ]


def _when(t: float, frame: Frame) -> str:
    """A time of day says little about another day."""
    return units.moment(t) if t >= TIMELESS and frame.clock - t > 86_400 else units.clock_time(t)


def _print_refusals(refusals: list[Refusal], frame: Frame) -> None:
    click.echo(f"{units.plural(len(refusals), 'refusal')}:" if refusals else "No refusals.")
    width = max(shutil.get_terminal_size().columns, 20)
    fill = partial(textwrap.fill, width=width, break_long_words=False, break_on_hyphens=False)
    for group in analysis.grouped(refusals):
        last, agent = group.last, analysis.name_of(group.last.agent, frame)
        who = agent if last.by is Refuser.AGENT else f"{last.by}, in {agent}"
        when = _when(last.t, frame)
        when = f"{len(group.refusals)} times, last {when}" if group.refusals[1:] else when
        head = clean(f"⊘ REFUSED by {who}: {last.what}  ({when})")
        click.echo(fill(head, subsequent_indent="    ") if sys.stdout.isatty() else head)
        for why in group.reasons:
            for line in clean_block(why or "No reason was given.").split("\n"):
                click.echo(fill(line, initial_indent="  ", subsequent_indent="  "))
