"""What a deck asks of the collector on an agent's host, when it acts. They travel in `wire.Act`."""

from msgspec import Struct

from deck.model.observations import Terminal
from deck.model.prompts import Answer, Prompt, Proof
from deck.sources.answers import PromptRef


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


Request = ReadPrompt | AnswerPrompt | SendText | Interrupt


class Outcome(Struct, omit_defaults=True):
    error: str = ""
    unconfirmed: bool = False  # the error came after something was sent
    prompt: Prompt | None = None
    proof: Proof | None = None
