"""Starts, resumes and forks agents, and selects each as it appears."""

import asyncio
import os
from contextlib import suppress
from dataclasses import dataclass
from operator import attrgetter
from typing import TYPE_CHECKING

from textual import work

from deck.app.controllers.attach import TerminalController
from deck.hosts.hosts import Hosts
from deck.model.agent import Agent
from deck.model.observations import in_same_pane
from deck.model.origin import LOCAL
from deck.model.problems import UserError
from deck.model.prompts import Unconfirmed
from deck.model.status import PromptKind
from deck.model.text import brief
from deck.sources.registry import description_of, source_points
from deck.widgets.actions import bindings
from deck.widgets.state import DeckState

if TYPE_CHECKING:
    from deck.control.launch.launches import Launch, Started
    from deck.widgets.dialogs.launch_form import LaunchForm

FOLLOWED = 600.0  # seconds for which a new agent is looked for


@dataclass
class Arrival:
    """An agent that is to be selected, unless the user chooses another first."""

    host: str
    started: "Started"
    selected: str | None
    until: float


class Launches(TerminalController):
    BINDINGS = bindings("new", "resume", "fork")

    def __init__(self, state: DeckState) -> None:
        super().__init__(state)
        self._drafts: dict[tuple[str, str], tuple[str, Launch]] = {}  # by mode and session
        self._arrival: Arrival | None = None

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        return action == "new" or self.state.agent is not None

    def footer_label(self, action: str) -> str | None:
        state = self.state
        if state.hosts is None or state.read_only or (action == "new" and self.main.hits):
            return ""
        return "" if action == "resume" and state.agent and state.agent.root.subtree.alive else None

    def action_new(self) -> None:
        from deck.control.launch.launches import Launch, Mode
        from deck.widgets.dialogs.launch_form import LaunchForm

        state = self.state
        try:
            self.lifecycle.check_allowed()
            if state.hosts is None:
                raise UserError("a demo or a recording starts nothing")
        except UserError as error:
            self.say_error(error)
            return
        recent = sorted(state.present.roots, key=attrgetter("subtree.updated"), reverse=True)
        recent = [state.agent.root, *recent] if state.agent else recent
        known = [point.name for point in source_points(state.config)]
        used = [*(root.engine for root in recent), *_engines_with_records(state.hosts)]
        engines = list(dict.fromkeys([*(engine for engine in used if engine in known), *known]))
        folders = {host: _folders_on(host, recent) for host in state.hosts.connections}
        host = next((root.host for root in recent if root.host in folders), LOCAL)
        blank = host, Launch(engine=engines[0], folder=folders[host][0])
        host, launch = self._drafts.get((Mode.NEW, ""), blank)
        form = LaunchForm(
            "New agent",
            host,
            launch,
            submit=self._submit,
            cancel=self._keep,
            engines=engines,
            folders=folders,
        )
        self.app.push_screen(form)
        self._narrow_engines(form, engines)

    @work
    async def _narrow_engines(self, form: "LaunchForm", engines: list[str]) -> None:
        """Only importing an engine tells whether deck can start it, and the form does not wait for that."""
        startable = await asyncio.to_thread(
            lambda: [e for e in engines if description_of(e).command_line.start]
        )
        form.engine.keep(startable)

    def action_resume(self) -> None:
        self.offer_resume(self.state.selected or "")

    def action_fork(self) -> None:
        self.offer_resume(self.state.selected or "", fork=True)

    def offer_resume(self, agent_id: str, *, fork: bool = False) -> None:
        """Opens the form for any agent of the fleet, whether or not it is in the range or selected."""
        from deck.control.launch.launches import command_of
        from deck.widgets.dialogs.launch_form import LaunchForm

        try:
            agent = self.live_agent(agent_id)
            host, launch = self.lifecycle.resumption(agent, fork=fork)
            command_of(launch, description_of(launch.engine), new_id="")
        except UserError as error:
            self.state.say(f"It cannot be {'forked' if fork else 'resumed'}: {error}.")
            return
        owner = next((one for one in agent.lineage() if one.native_id == launch.session), agent)
        place = brief(launch.folder, 80) + ("" if host == LOCAL else f" on {host}")
        title = f"{launch.mode.capitalize()} {brief(owner.label, 60)}, in {place}"
        host, launch = self._drafts.get((launch.mode, launch.session), (host, launch))
        self.app.push_screen(LaunchForm(title, host, launch, submit=self._submit, cancel=self._keep))

    def _keep(self, host: str, launch: "Launch") -> None:
        if launch.prompt or launch.name or launch.worktree:
            self._drafts[launch.mode, launch.session] = host, launch
        else:
            self._drafts.pop((launch.mode, launch.session), None)

    def _submit(self, host: str, launch: "Launch") -> None:
        from deck.control.launch.launches import command_of

        command_of(launch, description_of(launch.engine), new_id="")
        self._drafts.pop((launch.mode, launch.session), None)
        self.main.show_agents()
        self._start(host, launch)

    @work
    async def _start(self, host: str, launch: "Launch") -> None:
        from deck.control.launch.launches import Mode
        from deck.control.lifecycle import describe_start

        state, selected = self.state, self.state.selected
        state.say(f"Starting {launch.engine} on {host}…", "muted")
        try:
            started = await self.lifecycle.start(host, launch)
        except UserError as error:
            self._drafts[launch.mode, launch.session] = host, launch
            key = state.key_for("new" if launch.mode is Mode.NEW else launch.mode)
            if isinstance(error, Unconfirmed):
                state.say(
                    f"It may have started: {error}. Sent again unchanged ({key}), it starts no second.", "bad"
                )
            else:
                state.say(f"Not started: {str(error).rstrip('.')}. {key} opens the form again.", "bad")
            return
        state.say(describe_start(host, started), "good")
        self._arrival = Arrival(host, started, selected, state.now() + FOLLOWED)
        state.changed()

    def before_frame(self) -> None:
        state, arrival = self.state, self._arrival
        if arrival is None:
            return
        # The cursor also moves by itself, when the row of a trust dialog gives way to the session's.
        chose_another = arrival.selected != state.selected and state.present.get(arrival.selected or "")
        if chose_another or state.now() > arrival.until:
            self._arrival = None
        elif (agent := self._arrived(arrival)) and not agent.is_hidden:
            arrival.selected = agent.id
            if agent.asks is not PromptKind.TRUST:
                self._arrival = None
            if state.selected != agent.id:
                state.reveal(agent)
                state.selected = agent.id

    def _arrived(self, arrival: Arrival) -> Agent | None:
        present, started = self.state.present, arrival.started
        if agent := present.get(started.agent):
            return agent.root
        living = (root for root in present.roots if root.terminal and root.host == arrival.host)
        return next((root for root in living if in_same_pane(started.terminal, root.terminal)), None)


def _engines_with_records(hosts: Hosts) -> list[str]:
    hellos = filter(None, (connection.hello for connection in hosts.connections.values()))
    return [root.engine for hello in hellos for root in hello.roots if root.exists]


def _folders_on(host: str, recent: list[Agent]) -> list[str]:
    """Repositories rather than their worktrees. A path that cannot be shown as it is is left out."""
    folders = [root.repository or root.cwd for root in recent if root.host == host]
    if host == LOCAL:
        with suppress(OSError):
            folders.append(os.getcwd())
    return [one for one in dict.fromkeys([*folders, "~"]) if one and one.isprintable()]
