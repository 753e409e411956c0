"""An agent's conversation as Markdown that is safe for a terminal."""

import re
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence

from deck.model import events as e
from deck.model.agent import Agent
from deck.model.bodies import Body, body_text
from deck.model.status import BROKEN, Status
from deck.model.text import clean, clean_block
from deck.present.review.diff import patch_lines, patch_of, turns_of
from deck.present.units import iso

_BACKTICKS = re.compile("`+")
_FENCE = re.compile(r"^ {0,3}(`{3,}|~{3,})(.*)", re.MULTILINE)


def is_shown(event: e.Event, *, tools: bool) -> bool:
    match event:
        case e.Delivery():
            return event.wakes or event.verb != e.Verb.RESULT  # else its call's result has the same text
        case e.StatusChange():
            return not event.hearsay and (event.status in BROKEN or event.status is Status.STOPPED)
        case e.ToolCall() | e.ToolResult() | e.FileChange() | e.Refusal() | e.Thinking() | e.Note():
            return tools
    return type(event) is e.Reply


def conversation_markdown(
    agent: Agent, events: Sequence[e.Event], bodies: Mapping[e.Event, Body]
) -> Iterator[str]:
    """Its blocks. Calls run side by side and return in any order, so each result is moved under its own."""
    yield f"# {clean(agent.label)}"
    facts = (agent.id, agent.state.model, agent.cwd, iso(agent.started))
    yield " · ".join(_code(fact) for fact in facts if fact)
    turns = {turn.prompt: turn.number for turn in turns_of(agent)}
    for event, outcomes in _with_outcomes(events):
        if event in turns:
            yield f"## Turn {turns[event]}"
        for part in (event, *outcomes):
            yield from _blocks(part, bodies.get(part, ""), agent.cwd)
        if type(event) is e.ToolCall and not outcomes:
            yield "*No result is recorded.*"


def _with_outcomes(events: Sequence[e.Event]) -> list[tuple[e.Event, list[e.Event]]]:
    entries: list[tuple[e.Event, list[e.Event]]] = []
    outcomes: defaultdict[int, list[e.Event]] = defaultdict(list)
    for event in events:
        call = event.call if type(event) is e.FileChange else 0
        if isinstance(event, e.ToolResult | e.Refusal):
            call = event.key
        if call and call in outcomes:
            outcomes[call].append(event)
        elif type(event) is e.ToolCall:
            outcomes[event.key] = []
            entries.append((event, outcomes[event.key]))
        else:
            entries.append((event, []))
    return entries


def _blocks(event: e.Event, body: Body, cwd: str) -> Iterator[str]:
    text = clean_block(body_text(body)).strip("\n")
    match event:
        case e.Delivery():
            yield "**You**" if event.sender == e.HUMAN else f"**{clean(event.verb).capitalize()}**"
            # The label of a slash command is what was typed, and its body is the engine's wrapping.
            yield _quoted(event.text if not text or text.startswith("<command-") else text)
        case e.Reply():
            yield _with_fence_closed(text or event.text)
        case e.Thinking():
            yield _quoted(f"*Thinking*\n\n{text or event.text}")
        case e.ToolCall():
            yield f"**Call** {_code(event.name)} {_code(event.summary) if event.summary else ''}".rstrip()
            if text and text != event.summary and isinstance(body, str):  # an edit's diff follows
                yield _fenced(text)
        case e.ToolResult():
            yield "**Failed**" if event.failed else "**Result**"
            if text:
                yield _fenced(text)
        case e.FileChange():
            yield _fenced("\n".join(patch_lines(patch_of(event, body), cwd)), "diff")
        case e.Refusal():
            yield _quoted(f"**Refused** by {event.by}: {clean_block(event.why)}")
        case e.StatusChange():
            yield f"**{event.status.capitalize()}**: {_code(event.why)}"
        case e.Note():
            yield f"**Note** {_code(event.text)}"


def _quoted(text: str) -> str:
    return "\n".join(f"> {line}".rstrip() for line in text.split("\n"))


def _code(text: str) -> str:
    text = clean(text)
    mark = "`" * (_longest_run(text) + 1)
    return f"{mark} {text} {mark}" if "`" in text else f"`{text}`"


def _fenced(text: str, language: str = "") -> str:
    fence = "`" * max(_longest_run(text) + 1, 3)
    return f"{fence}{language}\n{text}\n{fence}"


def _longest_run(text: str) -> int:
    return max(map(len, _BACKTICKS.findall(text)), default=0)


def _with_fence_closed(text: str) -> str:
    """A reply that was cut off inside a code block would swallow all that follows."""
    opened = ""
    for fence, rest in _FENCE.findall(text):
        if not opened:
            opened = "" if "`" in rest and fence[0] == "`" else fence
        elif fence.startswith(opened) and not rest.strip():
            opened = ""
    return f"{text}\n{opened}" if opened else text
