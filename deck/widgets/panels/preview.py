"""The selected agent at a glance: what it asks or last said, then its work, then the evidence."""

from collections.abc import Iterable, Iterator

from textual.reactive import var

from deck.model.agent import Agent
from deck.model.events import Reply
from deck.model.status import ALIVE, BROKEN, GLYPHS, Status
from deck.present import units
from deck.present.labels import cost_of
from deck.widgets import cells
from deck.widgets.kit.line import (
    Line,
    Span,
    clipped,
    first_parts,
    paragraph,
    rule,
    spaced,
    spread,
)
from deck.widgets.panel import TextPanel
from deck.widgets.panels.bodies import WIDEST_TEXT, Bodies, Layouts
from deck.widgets.panels.detail import ancestry, evidence_sections, refusal_section
from deck.widgets.panels.prompt_card import PromptCard
from deck.widgets.panels.work_lines import WorkLines
from deck.widgets.state import DeckState


class Preview(TextPanel):
    FOLLOWS_SELECTION = True
    MORE_ACTION = "next_part"

    edge = var("", init=False)  # "left" or "top": where a rule parts it from the view

    def __init__(self, state: DeckState) -> None:
        super().__init__(state)
        self.bodies = Bodies(self)
        self.layouts = Layouts[list[Line]](self, most=64)
        self.card = PromptCard(state, self.bodies, self.layouts)
        self._work = WorkLines(state)

    def on_mount(self) -> None:
        self.watch(self.state, "selected", self.action_first, init=False)

    def watch_edge(self) -> None:
        self.invalidate()

    def draw(self, width: int, height: int) -> list[Line]:
        self.layouts.new_drawing()
        if self.edge == "left":
            lines = self._page(width - 1, height)
            return [[Span("│", "rule"), *line] for line in lines + [[]] * (height - len(lines))]
        if self.edge == "top" and height > 1:
            return [rule(width), *self._page(width, height - 1)]
        return self._page(width, height)

    def _page(self, width: int, height: int) -> list[Line]:
        return self.card.draw(width, height) or super().draw(width, height)

    def move(self, lines: int) -> None:
        super().move(lines)
        self.card.scroll(lines)

    def content(self, width: int) -> list[Line]:
        state, agent = self.state, self.state.agent
        if state.is_loading:
            return paragraph("Loading…", width, "muted")
        if agent is None:
            return paragraph("It had not started yet." if state.selected else "", width, "muted")
        sections: Iterable[Iterable[Line]] = (
            [*self._heading(agent, width), *self._work.summary(agent, width)],
            self._current_activity(agent, width),
            [line for note in state.notes for line in note(agent, width)],
            self._reply(agent, width),
            *self._work.sections(agent, width),
            refusal_section(state, agent, width),
            *evidence_sections(state, agent, width),
        )
        if agent.parent is None:
            self._prefetch_next(agent, width)
        return spaced(sections)

    def _heading(self, agent: Agent, width: int) -> Iterator[Line]:
        yield from ancestry(agent)
        host = f" @{agent.host}" if self.state.hosts and len(self.state.hosts.connections) > 1 else ""
        place = " · ".join(filter(None, (agent.project, agent.branch))) + host
        if len(agent.label) + len(place) + 5 <= width:
            yield spread([Span(f" {agent.label}", "title")], [Span(f"{place} ", "muted")], width)
            place = ""
        else:
            yield from clipped(agent.label, width, 2, "title")
        context, window = agent.state.context, self.state.window_of(agent)
        share = cells.percent(context / window) if window else units.count(context)
        facts = (units.badge(agent.state.model), context and f"ctx {share}", cost_of(agent.subtree), place)
        parts = [self._status(agent), *([Span(fact, "muted")] for fact in facts if fact)]
        yield [Span(" "), *first_parts(parts, width - 2)]

    def _status(self, agent: Agent) -> Line:
        age = cells.activity_age(agent, self.state)
        when = f" {age}{'' if agent.status in ALIVE else ' ago'}" if age else ""
        line = [Span(f"{GLYPHS[agent.status]} {agent.status}{when}", cells.look_of(agent))]
        if cells.is_stale(agent):
            line.append(Span(" stale", "warning"))
        return line if agent.certain else [*line, Span(" ~ inferred", "warning")]

    def _current_activity(self, agent: Agent, width: int) -> list[Line]:
        """What it waits for, is doing or failed on. It comes before the reply."""
        if agent.status is Status.BLOCKED:
            return paragraph("  ".join(cells.request_of(agent)), width, "blocked")
        if agent.status in BROKEN:
            return paragraph(agent.why, width, "bad")
        if agent.tool:
            return clipped(f"{agent.tool.name}  {agent.tool.summary}", width, 2, "running")
        return []

    def _reply(self, agent: Agent, width: int) -> list[Line]:
        if (reply := agent.state.last_reply) is None:
            return []
        prompt, lines = agent.state.work.prompts.last, self._reply_lines(reply, width)
        if prompt and prompt.t > reply.t:  # or it would pass for the answer to that prompt
            lines = [[Span(" Before the latest prompt, it said:", "muted")], *lines]
        if failure := self.bodies.failure_of(reply):
            lines += paragraph(f"Only its opening can be shown: {failure}", width, "warning")
        return lines

    def _reply_lines(self, reply: Reply, width: int) -> list[Line]:
        room = min(width - 2, WIDEST_TEXT)
        if (lines := self.bodies.text_lines(reply, room, self.layouts)) is None:
            return paragraph(reply.text, room + 2)
        return [[Span(" "), *line] for line in lines]

    def _prefetch_next(self, agent: Agent, width: int) -> None:
        """So that the next key down a list shows a whole reply at once, even from another host."""
        roots = self.state.roots
        following = roots[roots.index(agent) + 1 :][:1] if agent in roots else []
        for reply in filter(None, (one.state.last_reply for one in following)):
            self.bodies.text_lines(reply, min(width - 2, WIDEST_TEXT), self.layouts)
