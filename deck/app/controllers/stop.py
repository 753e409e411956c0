"""Stops the selected agent, or the marked ones, after naming what will end."""

import asyncio
from collections.abc import Sequence
from typing import TYPE_CHECKING

from textual import work

from deck.app.controllers.attach import TerminalController
from deck.model.problems import UserError
from deck.model.prompts import Unconfirmed
from deck.model.text import brief
from deck.present.units import plural
from deck.widgets.actions import bindings

if TYPE_CHECKING:
    from deck.control.lifecycle import Stopping


class Stop(TerminalController):
    BINDINGS = bindings("stop")

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        return bool(self.state.chosen)

    def action_stop(self) -> None:
        # It has the keys from now on, so that a `y` typed ahead answers nothing else.
        self._stop(self.state.chosen, self.main.confirm("Looking for what would end…", {}))

    @work
    async def _stop(self, agents: Sequence[str], looking: "asyncio.Future[str]") -> None:
        found = await asyncio.gather(*(self._plan(agent, named=len(agents) > 1) for agent in agents))
        if not looking.cancel():  # the user has said no
            return
        plans = list({one.location.owner.id: one for one in found if not isinstance(one, str)}.values())
        refusals = " ".join(one for one in found if isinstance(one, str))
        if not plans:
            self.state.say(f"Not stopped: {refusals}", "bad")
        elif await self._confirm(plans, f" Left alone: {refusals}" if refusals else ""):
            self.state.unmark()
            self.state.say("Stopping…", "muted")
            failures = list(filter(None, await asyncio.gather(*map(self._carry_out, plans))))
            stopped = (
                brief(plans[0].location.owner.label, 60) if len(plans) == 1 else plural(len(plans), "agent")
            )
            self.state.say(" ".join(failures) or f"Stopped {stopped}.", "bad" if failures else "good")

    async def _plan(self, agent_id: str, *, named: bool) -> "Stopping | str":
        try:
            return await self.lifecycle.plan_stop(self.live_agent(agent_id))
        except UserError as error:
            return f"{brief(self.state.name_of(agent_id), 40)}: {error}." if named else f"{error}."

    async def _confirm(self, plans: Sequence["Stopping"], remark: str) -> str:
        """As many processes are named as there is room for."""
        for most in (24, 6, 0):
            question = " ".join(f"Stop {plan.describe(most)}" for plan in plans) + remark
            if self.has_room_for(question):
                return await self.main.confirm(question, {"y": "stop"})
        self.state.say("There is no room to name all that would end. Mark fewer, or use deck stop.")
        return ""

    async def _carry_out(self, plan: "Stopping") -> str:
        try:
            await self.lifecycle.stop(plan)
        except UserError as error:
            outcome = "may not have stopped" if isinstance(error, Unconfirmed) else "was not stopped"
            return f"{brief(plan.location.owner.label, 40)} {outcome}: {error}."
        return ""
