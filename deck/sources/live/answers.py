"""How an engine's prompts are read and answered. All of this runs on the agent's host."""

import os
import re
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack
from importlib import import_module
from typing import Protocol, TypeVar

from msgspec import Struct

from deck.model.bodies import Edit
from deck.model.events import Reply, ToolCall
from deck.model.observations import Terminal
from deck.model.prompts import DENY, Answer, Option, Prompt, Question
from deck.model.status import PromptKind
from deck.sources.live.liveness import SLACK
from deck.sources.live.processes import ProcessTable
from deck.sources.live.protocols import LiveSource
from deck.sources.live.terminal import Screen, Target, Unproven
from deck.sources.records import dig, string

T = TypeVar("T")

GONE = "that prompt has gone"
OTHER_PROMPT = "its terminal shows another prompt, or deck cannot tell that it is this one"
UNKNOWN_SCREEN = "its terminal does not show a prompt that deck knows"
BEGUN = "someone has begun to answer in its terminal"
ANSWERED_OTHERWISE = "its record shows another answer"
LARGEST_FILE = 4 << 20

_QUOTING = re.compile(r"""[ \t'"\\]+""")


class OpenCall(Struct, frozen=True):
    origin: str
    call: ToolCall


class PromptRef(Struct, frozen=True, kw_only=True):
    """Names a prompt as the user's deck saw it. The host checks all of it again."""

    id: str
    kind: PromptKind
    engine: str
    agent: str  # who asks
    is_subagent: bool = False  # of the conversation that the terminal shows
    owner: str  # that conversation, as the source names it in an `Observation`
    terminal: Terminal | None = None
    cwd: str = ""
    origin: str = ""  # that holds the call or the reply
    call: ToolCall | None = None
    reply: Reply | None = None  # its last, which holds a plan that came with no call
    engines_id: str = ""  # the engine's own id for the prompt
    rivals: tuple[OpenCall, ...] = ()  # the other open calls of that process, which may be asking too

    @property
    def native_id(self) -> str:
        return self.agent.partition(":")[2]

    @property
    def target(self) -> Target:
        return Target(self.owner, self.terminal or Terminal())


class Channel(Protocol):
    """The only way in which an answer leaves deck. It sees to it that none leaves twice."""

    def claim(self) -> None:
        """Call it just before sending by any means but `press` and `paste`. Raises UserError to forbid it."""

    def look(self) -> Screen:
        """A fresh capture. During an answer, nobody else can type in the pane from the first look on."""

    def wait_for(self, read: Callable[[Screen], T]) -> T:
        """Looks until `read` raises no Unproven."""

    def press(self, keys: bytes, rows: Sequence[str], *, answers: bool = True) -> None:
        """Only while the cursor and these rows stay as at the last look. Scrolling `answers` nothing."""

    def paste(self, text: str, rows: Sequence[str]) -> None: ...


class Answerer:
    """Set as `Engine.answerer`. As it stands it shows the open call, and offers nothing.

    One is made for each request. `describe` and then `offer` always run. For an answer that the prompt
    offers, `send` follows, and then `proof` until there is some.
    """

    def __init__(self, source: LiveSource, processes: ProcessTable, ref: PromptRef, channel: Channel) -> None:
        self.source, self.processes, self.ref, self.channel = source, processes, ref, channel
        self.cleanup = ExitStack()  # closed when the request is over
        self._began = time.time()

    def describe(self) -> Prompt:
        """What is asked, whole, with nothing on offer yet."""
        ref = self.ref
        if ref.call is None:
            return Prompt(id=ref.id, kind=ref.kind, folder=ref.cwd)
        body = self.body_of(ref.call)
        details = "" if body.patches else body.text
        return Prompt(
            id=ref.id,
            kind=ref.kind,
            tool=ref.call.name,
            folder=ref.cwd,
            patches=body.patches,
            details=details,
        )

    def offer(self, prompt: Prompt) -> Prompt:
        """Adds what may be answered. Raises Unproven unless an answer would go to this very prompt."""
        raise Unproven(f"deck cannot answer {self.source.engine}'s prompts")

    def send(self, prompt: Prompt, answer: Answer) -> None:
        raise NotImplementedError

    def proof(self, prompt: Prompt, answer: Answer) -> str:
        """What shows that the engine took the answer, or "". Raises Unproven if it did not."""
        raise NotImplementedError

    def proof_by_process(self, prompt: Prompt, answer: Answer, *other_pids: int) -> str:
        """A command may leave no record until it ends, but it runs in a new process below the engine's."""
        command = _QUOTING.sub("", prompt.command.strip())
        if not command or answer.choice == DENY:
            return ""
        for parent in filter(None, (self.ref.target.terminal.pid, *other_pids)):
            for process in filter(None, map(self.processes.terminal, self.processes.descendants(parent))):
                is_new = process.started > self._began - SLACK
                if is_new and _runs(self.processes.arguments(process.pid), command):
                    return f"its command is running, as process {process.pid}"
        return ""

    def body_of(self, event: ToolCall | Reply) -> Edit:
        body = self.source.bodies(self.ref.origin, [event])[0]
        return body if isinstance(body, Edit) else Edit(body, ())


def _runs(arguments: list[str], command: str) -> bool:
    """Engines wrap a command in a shell script, and a shell may become the last program of its script."""
    words = [_QUOTING.sub("", word) for word in arguments]
    if "-c" in words or "-lc" in words:
        in_script = rf"(?:^|eval|\{{){re.escape(command)}(?:$|</dev/null|&&pwd|;\}})"
        if re.search(in_script, words[-1], re.MULTILINE):
            return True
    return any(words) and f";{command}".endswith((f";{''.join(words)}", f"&&{''.join(words)}"))


def answerer_in(module: str, name: str) -> Callable[[], type[Answerer]]:
    """For `Engine.answerer`. The module is imported when the first prompt is read, and not at every start."""
    return lambda: getattr(import_module(module), name)


def questions_in(
    asked: object, *, multiple: str = "multiple", text: str = "question"
) -> tuple[Question, ...]:
    """Engines record questions alike. `multiple` and `text` name the fields in which they differ."""
    return tuple(
        Question(
            string(dig(one, text)),
            tuple(
                Option(string(dig(option, "label") or option), string(dig(option, "description")))
                for option in dig(one, "options") or ()
            ),
            header=string(dig(one, "header")),
            multiple=dig(one, multiple) is True,
            own_words=dig(one, "custom") is not False,
        )
        for one in (asked if isinstance(asked, list) else ())
    )


def lines_from(path: str, position: int) -> Iterator[bytes]:
    """The whole lines that a transcript has now, from this position on."""
    with open(path, "rb") as file:
        file.seek(position)
        yield from (line for line in file if line.endswith(b"\n"))


def read_text(path: str) -> str | None:
    """None unless it is a text file of a size that deck reads."""
    try:
        if not os.path.isfile(path) or os.path.getsize(path) > LARGEST_FILE:
            return None
        with open(path, encoding="utf-8") as file:
            return file.read()
    except (OSError, ValueError):
        return None


def without_spaces(text: str) -> str:
    return "".join(text.split())


def shows_text(rows: Sequence[str], text: str, *, only_end: bool = False) -> bool:
    """Whether the rows are this text, wrapped. Within a row every gap counts, as it does to a shell."""
    rest = re.sub(r"[^\S\n]+", " ", text).rstrip()
    for row in reversed(rows):
        shown = " ".join(row.split())
        if not rest.endswith(shown):
            return False
        rest = rest.removesuffix(shown).rstrip()
    return only_end or not rest


def shows_markdown(rows: Sequence[str], text: str) -> bool:
    """Whether the rows could be part of this text, rendered. Rendering keeps its letters in order."""
    letters, shown = iter(text.casefold()), re.findall(r"[^\W\d_]", "".join(rows).casefold())
    return bool(shown) and all(letter in letters for letter in shown)
