"""The inbox of a report's fleet, with this machine's seen marks."""

import time
from contextlib import closing, suppress
from dataclasses import replace

import click

from deck.cli.reports.load import LoadedFleet
from deck.cli.reports.output import warn
from deck.cli.scope import Scope
from deck.config.seen import SeenStore, apply_changes
from deck.config.store import StoreError
from deck.present.inbox import Inbox, SeenMarks


def is_default_range() -> bool:
    return not any(click.get_current_context().params[name] for name in ("targets", "since", "at"))


def reaching_back(scope: Scope) -> Scope:
    """Widens the default range to take in work that is older, and may be unseen."""
    with closing(SeenStore()) as store, suppress(StoreError):  # `load_inbox` reports it
        return replace(scope, since=min(scope.since, store.reach(time.time())))
    return scope


def note_cleared(inbox: Inbox, loaded: LoadedFleet) -> None:
    """For a fleet that was loaded with `reaching_back`."""
    if not any(loaded.links.values()):
        with closing(SeenStore()) as store, suppress(StoreError):
            store.note_cleared(inbox.cleared_until(loaded.frame.clock))


def load_inbox(loaded: LoadedFleet, *, begin: bool = False) -> Inbox:
    """With `begin`, this counts as a first run. Marks do not apply to a scene or a trace."""
    marks, now = SeenMarks(), time.time()
    if not loaded.opened.recordings:
        try:
            with closing(SeenStore()) as store:
                if begin:
                    store.begin(now)
                apply_changes(marks, store.read_changes(), now)
        except StoreError as error:
            warn(f"seen marks are left out: {error}")
    return Inbox.of(loaded.frame, marks)
