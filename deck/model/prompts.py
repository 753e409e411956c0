"""A prompt that waits for the user, an answer to it, and the proof that the engine took the answer."""

import re

from msgspec import Struct
from msgspec.structs import replace

from deck.model.agent import Agent
from deck.model.bodies import Patch
from deck.model.events import ToolCall, key_of, pack
from deck.model.observations import PERMISSION_CHOICES
from deck.model.problems import UserError
from deck.model.status import PromptKind, Status

ALLOW, ALWAYS, DENY = PERMISSION_CHOICES


class Option(Struct, frozen=True):
    label: str
    description: str = ""


class Question(Struct, frozen=True):
    text: str
    options: tuple[Option, ...] = ()
    header: str = ""
    multiple: bool = False  # more than one option may be picked
    own_words: bool = False  # it may be answered with text in place of an option


class Prompt(Struct, frozen=True, kw_only=True, omit_defaults=True):
    """All that is asked, uncut. Its text is the engine's, so clean it before drawing it."""

    id: str
    kind: PromptKind
    tool: str = ""
    command: str = ""
    folder: str = ""  # where the command runs, or the folder to be trusted
    patches: tuple[Patch, ...] = ()
    plan: str = ""  # Markdown
    questions: tuple[Question, ...] = ()
    details: str = ""  # whatever else is asked: the reason for a command, or another tool's input
    choices: tuple[str, ...] = ()  # of ALLOW, ALWAYS and DENY. A question's options are in `questions`
    takes_reason: bool = False  # DENY may come with text
    rule: str = ""  # what ALWAYS would save
    unanswerable: str = ""  # why it cannot be answered from outside just now. Then nothing is on offer

    @property
    def digest(self) -> int:
        """Of what is asked. What is on offer may change without making it another prompt."""
        asked = self.id, self.kind, self.tool, self.command, self.folder, self.patches, self.plan
        return key_of(pack((*asked, self.questions, self.details)).hex())

    @property
    def offered(self) -> tuple[str, ...]:
        """What `deck answer` takes: the choices, and the labels of every question's options."""
        labels = [option.label for question in self.questions for option in question.options]
        return () if self.unanswerable else (*self.choices, *labels)

    def withheld(self, why: str) -> "Prompt":
        """The same prompt, with nothing on offer."""
        return replace(self, choices=(), takes_reason=False, rule="", unanswerable=why)


class Pick(Struct, frozen=True):
    """The answer to one question: its options' labels, or the user's own words."""

    labels: tuple[str, ...] = ()
    text: str = ""

    def __str__(self) -> str:
        return self.text or ", ".join(self.labels)


class Answer(Struct, frozen=True):
    """Either a choice, or a pick for each question."""

    choice: str = ""
    picks: tuple[Pick, ...] = ()
    reason: str = ""  # for DENY

    def on_one_line(self) -> "Answer":
        """Its text as a dialog's field can take it: with no line break or other control character."""
        picks = tuple(Pick(pick.labels, _one_line(pick.text)) for pick in self.picks)
        return Answer(self.choice, picks, _one_line(self.reason))

    def __str__(self) -> str:
        if self.picks:
            return "; ".join(map(str, self.picks))
        return f"{self.choice}: {self.reason}" if self.reason else self.choice


def _one_line(text: str) -> str:
    return " ".join(re.sub(r"[\x00-\x1f\x7f-\x9f]", " ", text).split())


class Proof(Struct, frozen=True):
    evidence: str  # what in the engine's own record shows that it took the answer
    sent_after: float = 0.0  # seconds from the request reaching the host to the answer leaving for the engine


class Unconfirmed(UserError):
    """Something may have been sent, and there is no proof of what came of it. Do not send it again."""


def asked_call(agent: Agent) -> ToolCall | None:
    """The call that the agent's prompt is about."""
    return agent.tool if agent.status is Status.BLOCKED else agent.state.question


def prompt_id(agent: Agent) -> str:
    """For an agent that `asks`. Every deck gives this prompt the same id, and the next prompt another."""
    call, reply = asked_call(agent), agent.state.last_reply
    engines_id = agent.seen.prompt_id if agent.seen and agent.status is Status.BLOCKED else ""
    if call or engines_id:
        mark = f"{call.key if call else ''} {engines_id}"
    elif agent.asks is PromptKind.PLAN and reply:
        mark = f"{reply.at} {reply.text}"
    else:
        mark = str(round(agent.since))
    return f"{key_of(f'{agent.id} {agent.asks} {mark}'):015x}"[:12]


def likely_choices(agent: Agent) -> tuple[str, ...]:
    """What can be told without asking its host. `Prompt.offered` has the last word."""
    seen = agent.seen
    if not agent.asks or not seen or agent.stale:
        return ()
    if seen.choices:
        return seen.choices
    in_reach = seen.terminal and (seen.terminal.tmux_pane or seen.terminal.job)
    if not in_reach or agent.asks in (PromptKind.QUESTION, PromptKind.OTHER):
        return ()
    return ALLOW, DENY


def check_answer(prompt: Prompt, answer: Answer) -> None:
    """Raises UserError unless the prompt offers this answer."""
    if prompt.unanswerable:
        raise UserError(prompt.unanswerable)
    if answer.reason and not (answer.choice == DENY and prompt.takes_reason):
        raise UserError("only a denial takes a reason" if prompt.takes_reason else "it takes no reason")
    if answer.choice or not prompt.questions:
        if answer.choice not in prompt.choices or answer.picks:
            raise UserError(f"it offers {', '.join(prompt.offered)}, and not {answer}")
        return
    if len(answer.picks) != len(prompt.questions):
        raise UserError(f"it asks {len(prompt.questions)} questions, and {len(answer.picks)} were answered")
    for question, pick in zip(prompt.questions, answer.picks, strict=True):
        _check_pick(question, pick)


def _check_pick(question: Question, pick: Pick) -> None:
    labels = [option.label for option in question.options]
    if pick.text:
        if pick.labels or not question.own_words:
            raise UserError(f"{question.text!r} takes no text{' beside an option' if pick.labels else ''}")
    elif not pick.labels or any(labels.count(label) != 1 for label in pick.labels):
        raise UserError(f"{question.text!r} offers {', '.join(labels)}")
    elif len(set(pick.labels)) < len(pick.labels) or (len(pick.labels) > 1 and not question.multiple):
        raise UserError(
            f"{question.text!r} takes {'each option once' if question.multiple else 'one option'}"
        )
