"""Tells a user who is looking elsewhere: by bell, notification, window title and a command of their own."""

import asyncio
import os
from contextlib import suppress

from deck.analysis.guards.alerts import Alert
from deck.analysis.notices import ALERT, Notice, Notices
from deck.app.controller import Controller
from deck.app.controllers.alerts import Alerts
from deck.config.sections.notify import Section
from deck.control import desktop
from deck.hosts.local import spawn
from deck.model.agent import Agent
from deck.model.origin import LOCAL
from deck.model.text import brief
from deck.present.redact import redact_brief, redact_json, redact_name
from deck.widgets.cells import need_you
from deck.widgets.state import DeckState
from deck.widgets.textual_private import BaseApp

CATCHING_UP = 2.0  # seconds in which the guards go through what a host had to tell
COMMAND_PATIENCE = 30.0
MOST_COMMANDS = 100  # that wait for their turn
SAVE_TITLE, RESTORE_TITLE = "\x1b[22;2t", "\x1b[23;2t"


class Notifications(Controller):
    """For the live screen alone: a replay or a demo does not have it."""

    def __init__(self, state: DeckState) -> None:
        super().__init__(state)
        self._section = self.state.config.get(Section)
        self._notices = Notices(self._section.long_job, self._reporting_host)
        self._listening: dict[str, float] = {}
        self._restarts: dict[str, int] = {}
        self._looked_at: tuple[object, ...] = ()
        self._title = ""
        self._unannounced: list[Notice] = []
        self._commands: asyncio.Queue[Notice] = asyncio.Queue(MOST_COMMANDS)
        self._timer: asyncio.TimerHandle | None = None

    def alert(self, alert: Alert, agent: Agent) -> None:
        """A guard has just tripped. That is old news if the host has only now caught up."""
        since = self._listening.get(self._reporting_host(agent))
        if since is not None and self.state.now() > since + CATCHING_UP and not agent.stale:
            self.tell(Notice(ALERT, agent, f"{alert.guard}: {alert.why}"))

    def tell(self, notice: Notice) -> None:
        self._unannounced.append(notice)
        self._wake_in(0)

    def on_mount(self) -> None:
        for alerts in self.main.query(Alerts):
            alerts.listeners.append(self.alert)
        self.run_worker(self._run_commands())

    def on_unmount(self) -> None:
        if self._timer:
            self._timer.cancel()
        if self._title:
            with suppress(OSError):
                os.write(2, RESTORE_TITLE.encode())  # Textual may have let go of the terminal by now

    async def _run_commands(self) -> None:
        while True:
            await self._run_command(await self._commands.get())

    def before_frame(self) -> None:
        state, connections = self.state, self.state.hosts.connections if self.state.hosts else {}
        listening = {
            host: self._listening.get(host, state.now())
            for host, one in connections.items()
            if not one.down_since and self._restarts.get(host) == one.restarts
            if one.progress.complete or host in self._listening
        }
        self._listening, self._restarts = listening, {host: one.restarts for host, one in connections.items()}
        self._set_title()
        if self._looked_at != (looked_at := (id(state.present), state.revision, listening)):
            self._looked_at = looked_at
            self._notices.look(state.present, listening)
            if due := self._notices.due_at:
                self._wake_in(due - state.now())

    def _reporting_host(self, agent: Agent) -> str:
        """The host that deck heard of it from, which may not be the one that a self-reporter claims."""
        if agent.seen and agent.terminal:
            return agent.seen.host
        hosts = [origin.host for origin in self.state.fleet.origins_of(agent.id)]
        return agent.host if agent.host in hosts or not hosts else hosts[0]

    def _wake_in(self, seconds: float) -> None:
        """By a timer of its own, since step mode has no timed drawings."""
        if self._timer:
            self._timer.cancel()
        self._timer = asyncio.get_running_loop().call_later(
            0 if self._unannounced else max(seconds, 0) + 0.05, self.call_next, self._announce
        )

    def _announce(self) -> None:
        state, section = self.state, self._section
        found, self._unannounced = (
            [*self._notices.take_due(state.fleet.live(state.now())), *self._unannounced],
            [],
        )
        if due := self._notices.due_at:
            self._wake_in(due - state.now())
        if not (notices := [notice for notice in found if notice.occasion in section.on]):
            return
        if section.bell:
            self._write("\a")
        if section.terminal != "off":
            text = _words(notices[0]) + (f" (and {len(notices) - 1} more)" if len(notices) > 1 else "")
            self.run_worker(desktop.notify(section.terminal, text, self._write))
        try:
            for notice in notices if section.command else ():
                self._commands.put_nowait(notice)
        except asyncio.QueueFull:
            state.say("notify.command cannot keep up, so some notices did not reach it.")

    def _set_title(self) -> None:
        needing, to_review = len(self.state.inbox.needs_you), len(self.state.inbox.to_review)
        counts = [
            f"{needing} {need_you(needing)}" if needing else "",
            f"{to_review} to review" if to_review else "",
        ]
        title = f"deck: {', '.join(filter(None, counts))}" if any(counts) else "deck"
        if self._section.title and title != self._title:
            if not self._title:
                self._write(SAVE_TITLE)
            self._write(f"\x1b]2;{title}\x1b\\")
            self._title = title

    def _write(self, sequence: str) -> None:
        if self.state.suspended:
            os.write(2, sequence.encode())
        elif isinstance(self.app, BaseApp):
            self.app.write_to_terminal(sequence)

    async def _run_command(self, notice: Notice) -> None:
        """Outside text reaches it only as variables."""
        command, agent = self._section.command, notice.agent
        facts = {"OCCASION": notice.occasion, "MESSAGE": _words(notice)}
        for name in ("id", "label", "host", "engine", "cwd", "status"):
            facts[f"AGENT_{name.upper()}"] = redact_json(str(getattr(agent, name)), name)
        variables = {f"DECK_NOTICE_{name}": brief(text, 1000) for name, text in facts.items()}
        try:
            stream = await spawn(
                ["/bin/sh", "-c", command] if isinstance(command, str) else command, None, variables
            )
            try:
                stream.end_input()
                status = await asyncio.wait_for(stream.wait(), COMMAND_PATIENCE)
            finally:
                error_output = await stream.close()
            if status:
                self.state.say(f"notify.command failed: {error_output}")
        except TimeoutError:
            self.state.say(f"notify.command was ended after {COMMAND_PATIENCE:g}s.")
        except (OSError, ValueError) as error:
            self.state.say(f"notify.command cannot be run: {error}")


def _words(notice: Notice) -> str:
    """It starts with a sign, so that no command takes it for an option."""
    agent, sign = notice.agent, {"needs-you": "▲", "failed": "✗", "finished": "✓"}.get(notice.occasion, "⚑")
    place = redact_name(agent.project) + (f"@{redact_name(agent.host)}" if agent.host != LOCAL else "")
    inferred = " (inferred)" if not agent.certain and notice.occasion != ALERT else ""
    label, text = redact_brief(agent.label, 50), redact_brief(notice.text, 110)
    who = f"{label} ({place})" if place else label
    return f"{sign} {who} {text}{inferred}"
