"""The demo's agents that wait for the user, and what every mock agent does when it is answered."""

import asyncio

from msgspec.structs import replace

from deck.app.controllers.feeds.demo_history import limit_readings, past_sessions
from deck.model import events as e
from deck.model.agent import Agent
from deck.model.bodies import Hunk, Patch
from deck.model.closing_question import closing_question
from deck.model.origin import LOCAL, Origin
from deck.model.problems import UserError
from deck.model.prompts import (
    ALLOW,
    ALWAYS,
    DENY,
    Answer,
    Option,
    Prompt,
    Proof,
    Question,
    check_answer,
    prompt_id,
)
from deck.model.status import ALIVE, PromptKind, Status
from deck.model.text import brief
from deck.present.targets import FILE
from deck.widgets.state import DeckState

PAUSE = 0.4  # seconds that a mock agent takes over each step
ORIGIN = "mock answers"

_EDIT = Hunk(
    ("     id = Column(Integer)", "-    total = Column(Float)", "+    total = Column(Numeric(10, 2))"), 12, 12
)
_PLAN = """## Cache the catalogue

1. Keep each product page in Redis for **five minutes**.
2. Drop a page from the cache when its product is saved.
3. Add a hit rate to `/metrics`."""
_QUESTIONS = (
    Question(
        "Keep the v1 examples?",
        (Option("Keep them", "under a Legacy heading"), Option("Remove them", "v1 ends in March")),
        header="Examples",
        own_words=True,
    ),
    Question(
        "Which languages should the new ones show?",
        (Option("Python"), Option("Go"), Option("curl")),
        header="Languages",
        multiple=True,
        own_words=True,
    ),
)


class MockAgents:
    def __init__(self, state: DeckState) -> None:
        self._state = state
        self.stopped: set[str] = set()  # the scene has no more say in these

    def start(self, t: float) -> None:
        """Adds those that the scene lacks: an edit, a plan, a question in prose, and a past."""
        self.stopped.clear()
        self._state.fleet.limits.take(LOCAL, limit_readings(t))
        edit = self._session("claude:cents", "Store cents", t - 50)
        edit.append(self._reply("claude:cents", "The column loses cents, so I am making it exact.", t - 42))
        path = "db/schema.py"
        edit.append(e.ToolCall(t - 41, "claude:cents", 1, "Edit", path, kind=e.ToolKind.EDIT, path=path))
        edit.append(e.StatusChange(t - 40, "claude:cents", Status.BLOCKED, "permission prompt"))
        plan = self._session("claude:cache", "Speed up pages", t - 200)
        waits, kind = e.Waits.HUMAN, e.ToolKind.PLAN
        plan.append(
            e.ToolCall(
                t - 90, "claude:cache", 2, "ExitPlanMode", "Cache the catalogue", waits=waits, kind=kind
            )
        )
        prose = self._session("codex:tables", "Move orders", t - 700)
        prose += self._ending(
            "codex:tables", "All 48,210 rows are copied. Should I drop the legacy table?", t - 540
        )
        self._state.fleet.add(Origin(LOCAL, FILE, ORIGIN), [*past_sessions(t), *edit, *plan, *prose])

    async def read_prompt(self, agent: Agent) -> Prompt:
        call, kind = agent.tool, agent.asks or PromptKind.OTHER
        if call is None:
            raise UserError("it asks nothing")
        if kind is PromptKind.QUESTION:
            return Prompt(id=prompt_id(agent), kind=kind, questions=_QUESTIONS)
        prompt = Prompt(id=prompt_id(agent), kind=kind, choices=(ALLOW, DENY), takes_reason=True)
        if kind is PromptKind.PLAN:
            return replace(prompt, plan=_PLAN)
        if call.kind is e.ToolKind.EDIT:
            return replace(prompt, patches=(Patch(call.summary, (_EDIT,)),))
        prompt = replace(prompt, command=call.summary, folder=agent.cwd)
        if agent.engine == "opencode":  # the scene answers this one itself
            return prompt.withheld("this mock agent can be answered only in its own terminal")
        return replace(
            prompt, choices=(ALLOW, ALWAYS, DENY), rule=f"{call.name}({call.summary.split()[0]} *)"
        )

    async def answer(self, agent: Agent, prompt: Prompt, answer: Answer) -> Proof:
        check_answer(prompt, answer)
        await asyncio.sleep(PAUSE)
        t, call, is_denied = self._state.now(), agent.tool, answer.choice == DENY
        events = self._received(agent, "ANSWER", str(answer), t)
        if call:
            events.append(e.ToolResult(t + 0.01, agent.id, call.key, failed=is_denied))
        if call and is_denied:
            what = f"{call.name} {call.summary}"
            events.append(e.Refusal(t + 0.01, agent.id, e.Refuser.HUMAN, what, answer.reason))
        words = "I have left that alone." if is_denied else "That is done, and the tests pass."
        self._add(agent, events + self._ending(agent.id, f"{words} (A mock reply.)", t + 0.02))
        return Proof("a mock agent took it")

    async def send(self, agent: Agent, text: str) -> None:
        self._add(agent, self._received(agent, e.Verb.PROMPT, text, self._state.now()))
        await asyncio.sleep(4 * PAUSE)
        self._add(agent, self._ending(agent.id, "Done as you asked. (A mock reply.)", self._state.now()))

    def launch(self, engine: str, folder: str, label: str) -> Agent:
        state, t = self._state, self._state.now()
        agent = f"{engine}:{e.key_of(str(t)):x}"
        events = self._session(agent, brief(label) or "A new session", t, folder)
        state.fleet.add(Origin(LOCAL, FILE, ORIGIN), [*events, e.StatusChange(t, agent, Status.IDLE, "new")])
        state.update_frames()
        return next(root for root in state.present.roots if root.id == agent)

    def stop(self, root: Agent) -> None:
        for agent in root.walk():
            self.stopped.add(agent.id)
            if agent.status in ALIVE:
                self._add(agent, [e.StatusChange(self._state.now(), agent.id, Status.STOPPED, "by you")])

    def _add(self, agent: Agent, events: list[e.Event]) -> None:
        self._state.fleet.add(Origin(agent.host, FILE, ORIGIN), events)
        self._state.changed()

    def _session(self, agent: str, label: str, t: float, folder: str = "/srv/shop") -> list[e.Event]:
        return [
            e.Profile(t, agent, e.Role.MAIN, cwd=folder, self_reported=True),
            e.Label(t, agent, label),
        ]

    def _received(self, agent: Agent, verb: str, text: str, t: float) -> list[e.Event]:
        key = e.key_of(f"{agent.id} {t}")
        return [
            e.Sent(t, agent.id, key, agent.id, verb, text, e.HUMAN),
            e.Delivery(t + 0.001, agent.id, key, e.HUMAN, verb, text),
            e.Receipt(t + 0.002, agent.id, key, "a mock agent took it"),
        ]

    def _reply(self, agent: str, text: str, t: float) -> e.Reply:
        return e.Reply(t, agent, text, question=closing_question(text))

    def _ending(self, agent: str, text: str, t: float) -> list[e.Event]:
        return [self._reply(agent, text, t), e.StatusChange(t + 0.01, agent, Status.DONE, "its turn ended")]
