"""What a deck asks of the collector on an agent's host, when it acts. They travel in `wire.Act`."""

from uuid import UUID

from msgspec import Struct

from deck.control.launch.launches import Launch, Started, StopPlan
from deck.model.observations import Terminal
from deck.model.prompts import Answer, Prompt, Proof
from deck.sources.live.answers import PromptRef


class ReadPrompt(Struct, tag=True):
    ref: PromptRef


class AnswerPrompt(Struct, tag=True):
    ref: PromptRef
    digest: int  # of the prompt that the user saw
    rule: str  # that they saw beside ALWAYS
    answer: Answer


class SendText(Struct, tag=True):
    engine: str
    agent: str
    terminal: Terminal
    text: str


class Interrupt(Struct, tag=True):
    engine: str
    agent: str
    terminal: Terminal


class Start(Struct, tag=True):
    token: UUID  # a request that is sent again has the same one, and starts nothing
    launch: Launch


class PlanStop(Struct, tag=True):
    engine: str
    agent: str
    terminal: Terminal


class Stop(Struct, tag=True):
    engine: str
    agent: str
    terminal: Terminal
    shown: StopPlan
    working: bool


class Restore(Struct, tag=True):
    engine: str
    origins: list[str]
    confirmed: bool = False  # else it only says which of them it would restore


class FindSpend(Struct, tag=True):
    targets: list[str]  # ids, or prefixes of native ids


class Forget(Struct, tag=True):
    agents: list[str]
    origins: list[tuple[str, str]]  # each with its engine


HistoryRequest = Restore | FindSpend | Forget
Request = HistoryRequest | Start | PlanStop | Stop | ReadPrompt | AnswerPrompt | SendText | Interrupt


class Outcome(Struct, omit_defaults=True):
    error: str = ""
    unconfirmed: bool = False  # the error came after something was sent
    prompt: Prompt | None = None
    proof: Proof | None = None
    started: Started | None = None
    stop_plan: StopPlan | None = None
    origins: list[str] = []
    spenders: dict[str, set[str]] = {}  # each agent that was found, with its descendants
