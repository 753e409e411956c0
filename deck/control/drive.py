"""Acts on agents. The collector on the agent's host checks and acts, with no round trip in between."""

import asyncio

from msgspec import DecodeError, json

from deck.config.file import Config
from deck.control.attach_target import AgentLocation, locate_agent
from deck.control.display import PASTE_LIMIT
from deck.control.prompt_text import check_size
from deck.control.requests import AnswerPrompt, Interrupt, Outcome, PlanStop, ReadPrompt, Request, SendText
from deck.hosts.hosts import Hosts
from deck.model.agent import Agent
from deck.model.events import Event, Profile
from deck.model.fleet import Fleet
from deck.model.observations import Terminal
from deck.model.origin import LOCAL
from deck.model.problems import UserError
from deck.model.prompts import Answer, Prompt, Proof, Unconfirmed, asked_call, check_answer, prompt_id
from deck.model.status import WORKING, Status
from deck.model.text import brief
from deck.sources.live.answers import OpenCall, PromptRef

READ_ONLY = "deck is read-only, so it sends nothing"


class Driver:
    """It keeps no state, so make one wherever it is needed. Agents are from a live frame.

    Each method raises `Unconfirmed` if something may have been sent, and UserError if nothing was.
    """

    def __init__(self, fleet: Fleet, hosts: Hosts | None, *, read_only: bool) -> None:
        self._fleet, self._hosts, self._read_only = fleet, hosts, read_only

    async def read_prompt(self, agent: Agent) -> Prompt:
        """The whole of what the agent asks, fresh from its host."""
        location = self._locate(agent)
        outcome = await self.ask(location.host, ReadPrompt(self._reference(agent, location)))
        if outcome.prompt is None or outcome.prompt.id != prompt_id(agent):
            raise UserError(f"{location.host} did not answer what was asked")
        return outcome.prompt.withheld(READ_ONLY) if self._read_only else outcome.prompt

    async def answer(self, agent: Agent, prompt: Prompt, answer: Answer) -> Proof:
        """`prompt` is what the user saw. Returns once the engine's record shows that it took the answer."""
        if not agent.asks or prompt.id != prompt_id(agent):
            raise UserError("that prompt has gone")
        check_size(str(answer), PASTE_LIMIT)
        check_answer(prompt, answer)
        location = self._locate(agent)
        request = AnswerPrompt(self._reference(agent, location), prompt.digest, prompt.rule, answer)
        proof = (await self.ask(location.host, request)).proof
        if proof is None:
            raise Unconfirmed(f"{location.host} gave no proof")
        return Proof(brief(proof.evidence, 300), proof.sent_after)

    async def send(self, location: AgentLocation, text: str) -> None:
        check_size(text, PASTE_LIMIT)
        request = SendText(location.owner.engine, location.conversation, _pane(location), text)
        await self.ask(location.host, request)

    async def interrupt(self, location: AgentLocation) -> None:
        request = Interrupt(location.owner.engine, location.conversation, _pane(location))
        await self.ask(location.host, request)

    def _locate(self, agent: Agent) -> AgentLocation:
        return locate_agent(agent, self._fleet, self._hosts)

    def _reference(self, agent: Agent, location: AgentLocation) -> PromptRef:
        if agent.asks is None:
            raise UserError("it asks nothing")
        call, reply, owner = asked_call(agent), agent.state.last_reply, location.owner
        rivals = [
            OpenCall(self._origin_of(other), other)
            for relative in owner.walk()
            if relative.status in WORKING and relative.engine == agent.engine
            for other in relative.state.calls
            if other != call
        ]
        return PromptRef(
            id=prompt_id(agent),
            kind=agent.asks,
            engine=agent.engine,
            agent=agent.id,
            is_subagent=agent.id != owner.id,
            owner=location.conversation,
            terminal=location.terminal,
            cwd=location.cwd,
            origin=self._origin_of(call or reply or Profile(0, agent.id)),
            call=call,
            reply=reply,
            engines_id=agent.seen.prompt_id if agent.seen and agent.status is Status.BLOCKED else "",
            rivals=tuple(rivals),
        )

    def _origin_of(self, event: Event | None) -> str:
        origin = self._fleet.origin_of(event) if event else None
        return origin.name if origin else ""

    def reaches(self, host: str) -> bool:
        connection = self._hosts.connections.get(host) if self._hosts else None
        return bool(connection and connection.is_up)

    async def ask(self, host: str, request: Request) -> Outcome:
        """A command runs no collector on this machine, so there it acts by itself."""
        acts = not isinstance(request, ReadPrompt | PlanStop)
        if acts and self._read_only:
            raise UserError(READ_ONLY)
        if self._hosts and self.reaches(host):
            reply = self._hosts.connections[host].rpc.act(json.encode(request))
        elif self._hosts and host == LOCAL:
            from deck.control.executor import execute

            reply = asyncio.to_thread(execute, Config.load(), json.encode(request))
        else:
            raise UserError(f"{host} is not connected")
        try:
            outcome = json.decode(await reply, type=Outcome)
        except (UserError, DecodeError) as error:
            raise (Unconfirmed if acts else UserError)(str(error)) from None
        if outcome.error:
            raise (Unconfirmed if outcome.unconfirmed else UserError)(brief(outcome.error, 400))
        return outcome


def _pane(location: AgentLocation) -> Terminal:
    if not (location.terminal and location.has_pane):
        raise UserError("it has no tmux pane to type into")
    return location.terminal
