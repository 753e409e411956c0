"""The review panel: chooses the changes, takes the keys, and puts the files beside the diff."""

from collections.abc import Sequence
from functools import partial

from deck.model.agent import Agent
from deck.model.problems import UserError
from deck.model.text import brief
from deck.present import units
from deck.present.review.remarks import Remark, in_order
from deck.widgets.actions import bindings
from deck.widgets.kit.diff import Row
from deck.widgets.kit.line import Line, paragraph, rule, side_by_side
from deck.widgets.messages import Ask
from deck.widgets.panel import ScrollPanel
from deck.widgets.review import lines as parts
from deck.widgets.review.diff_view import START, DiffView
from deck.widgets.review.document import HEADING, Document, Position
from deck.widgets.review.notebook import Notebook
from deck.widgets.review.scope import Scope
from deck.widgets.state import DeckState

FILES_BESIDE_FROM = 100  # columns
HUNK_CONTEXT = 5  # rows above a hunk's first change

_LABELS = {"next_part": "hunk", "right": "file", "remark": "remark"}


class Review(ScrollPanel):
    BINDINGS = bindings(
        *("left", "right", "next_part", "previous_part", "next_turn", "previous_turn"),
        *("review_unseen", "review_checkout", "subtree", "remark"),
    )
    FOLLOWS_SELECTION = True
    MARKS_SEEN = True

    def __init__(self, state: DeckState) -> None:
        super().__init__(state)
        self.scope = Scope()
        self._agent_id = ""
        self._document, self._notebook = Document(self), Notebook(self)
        self._view = DiffView(self, self._document)
        self._listed_for: object = None
        self._checkout = self._notice = ""  # what git's diff is of; what is shown in the place of any files
        self.after_drawing.append(self._follow_drawing)

    def on_unmount(self) -> None:
        self._notebook.close()

    def begin(self) -> None:
        """A new visit to the selected agent. What was read in earlier ones now counts as seen."""
        self._agent_id = self.state.selected or ""
        self._view.notes = self._notebook.begin_visit(self._agent_id)
        self._set_scope(Scope())

    def _set_scope(self, scope: Scope) -> None:
        self.scope, self._listed_for, self._checkout = scope, None, ""
        self._document.files, self._notice = [], parts.NOTHING[scope.kind]
        self._view.go(START)
        self.workers.cancel_group(self, "checkout")
        if scope.kind == "checkout" and (agent := self.state.agent):
            self._notice = "Asking git…"
            self.start_worker(partial(self._load_checkout, agent), group="checkout")
        self._list_files()

    async def _load_checkout(self, agent: Agent) -> None:
        try:
            self._checkout = await self._document.show_checkout(agent.host, agent.raw_cwd)
            self._notice = parts.NOTHING["checkout"]
        except UserError as error:
            self._notice = f"There is no diff from git: {error}"
        self.invalidate()

    # Actions

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        if action == "subtree":
            return bool(self.state.agent and self.state.agent.children) and self.scope.kind != "checkout"
        return action not in _LABELS or bool(self._document.sections)

    def footer_label(self, action: str) -> str | None:
        return _LABELS.get(action, "")

    def move(self, lines: int) -> None:
        self._view.move(lines, scroll=abs(lines) > 1)

    def action_go(self, section: int, row: int) -> None:
        self._view.go(Position(section, row))

    def action_point(self, section: int, row: int) -> None:
        self._view.cursor = Position(section, row)

    def action_right(self) -> None:
        self.action_go(self._view.cursor.section + 1, HEADING)

    def action_left(self) -> None:
        self.action_go(max(self._view.cursor.section - 1, 0), HEADING)

    def action_next_part(self) -> None:
        self._to_hunk(1)

    def action_previous_part(self) -> None:
        self._to_hunk(-1)

    def _to_hunk(self, step: int) -> None:
        if found := self._document.next_hunk(self._view.cursor, step):
            self._view.go(found, context=HUNK_CONTEXT)

    def action_next_turn(self) -> None:
        self._to_turn(1)

    def action_previous_turn(self) -> None:
        self._to_turn(-1)

    def _to_turn(self, step: int) -> None:
        if agent := self.state.agent:
            self._set_scope(self.scope.stepped(agent, step))

    def action_whole_run(self) -> None:
        self._set_scope(self.scope._replace(kind="run"))

    def action_review_unseen(self) -> None:
        self._set_scope(self.scope.toggled("unseen"))

    def action_review_checkout(self) -> None:
        self._set_scope(self.scope.toggled("checkout"))

    def action_subtree(self) -> None:
        self._set_scope(self.scope._replace(subtree=not self.scope.subtree))

    # Remarks

    @property
    def remarks(self) -> list[Remark]:
        return in_order(self._view.notes.remarks.values())

    def action_remark(self) -> None:
        """The line is taken now, since the diff may change while the user types."""
        section, row = self._document.clamped(self._view.cursor)
        chosen = self._document.sections[section]
        blank = chosen.remark_at(row if chosen.path else max(row, HEADING + 1))
        remark, agent_id = self._view.notes.remarks.get((blank.path, blank.anchor), blank), self._agent_id

        def keep(text: str | None) -> None:
            if text is not None:
                self._notebook.set_remarks(agent_id, [remark._replace(text=text.strip())])

        self.post_message(Ask(f"» {brief(remark.place.rpartition('/')[2], 30)}", keep, text=remark.text))

    def show_remarks(self) -> str:
        """Brings their list into view, and returns a few words for them."""
        self.action_go(len(self._document.files), HEADING)
        self.invalidate()
        return units.plural(len(self.remarks), "remark")

    def remove_remarks(self, agent_id: str, sent: Sequence[Remark]) -> None:
        """One that was edited while they were being sent stays."""
        kept = self._notebook.of(agent_id).remarks.values()
        self._notebook.set_remarks(agent_id, [one._replace(text="") for one in sent if one in kept])

    # Drawing

    def prepare(self) -> None:
        if self._agent_id != (self.state.selected or ""):
            self.begin()
        self._list_files()
        self._document.remarks.rows = [Row(), *self.remarks]

    def _list_files(self) -> None:
        agent, view, document = self.state.agent, self._view, self._document
        if self.scope.kind == "checkout":
            return
        key = agent and (agent.cwd, [one.state.work for one in agent.walk()], view.notes.seen_before)
        if key != self._listed_for:
            self._listed_for, before = key, [section.path for section in document.sections if document.files]
            document.show_changes(self.scope.files(agent, view.notes.seen_before) if agent else [])
            # A new file may sort above the one that is being read.
            places = {section.path: number for number, section in enumerate(document.sections)}
            moved = {number: places[path] for number, path in enumerate(before) if path in places}
            view.cursor, view.top = (Position(moved.get(s, s), row) for s, row in (view.cursor, view.top))

    def _follow_drawing(self) -> None:
        """Only a drawing tells what is in view, and so what must be fetched and what has been seen."""
        view, agent = self._view, self.state.agent
        if agent:
            self._document.load_near(view.top.section, view.cursor.section, 2 * self.size.height)
            if self.scope.proves_seen(agent):
                marks = {one.path: one.file.changes[-1].t for one in view.read_to_end if one.file}
                self._notebook.mark_seen(self._agent_id, marks)

    def draw(self, width: int, height: int) -> list[Line]:
        agent, sections = self.state.agent, self._document.sections
        self._view.read_to_end = []
        if agent is None:
            return paragraph("It had not started yet.", width, "muted")
        head = [
            parts.title(agent, self._document.files, width),
            parts.scope_tabs(self.state, agent, self.scope, width),
            *parts.scope_note(agent, self.scope, self._checkout, width),
            *([] if self._document.files else [[], *paragraph(self._notice, width), []]),
        ]
        room = max(height - len(head), 1)
        if not sections:
            return head
        if width >= FILES_BESIDE_FROM:
            return [*head, rule(width), *self._files_beside_diff(width, max(room - 1, 1))]
        listed = min(len(sections), room // 5) if len(sections) > 1 else 0
        diff = self._view.draw(width, room - listed)
        return [*head, *self._file_list(width, listed), *diff]

    def _file_list(self, width: int, height: int) -> list[Line]:
        view = self._view
        return parts.file_list(self._document.sections, view.cursor.section, view.notes, width, height)

    def _files_beside_diff(self, width: int, height: int) -> list[Line]:
        left = min(width // 4, 48, max(len(one.path) for one in self._document.sections) + 20)
        diff = self._view.draw(width - left - 1, height)
        return side_by_side(self._file_list(left, height), diff, split_at=left, height=height)
