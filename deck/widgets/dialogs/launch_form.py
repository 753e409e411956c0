"""The form that starts, resumes or forks an agent."""

from collections.abc import Callable, Mapping, Sequence

from msgspec.structs import replace
from textual import events, on
from textual.app import ComposeResult
from textual.binding import Binding
from textual.containers import Horizontal, Vertical
from textual.content import Content
from textual.message import Message
from textual.screen import ModalScreen
from textual.widget import Widget
from textual.widgets import Input, Label, Static, TextArea

from deck.control.display import pasted
from deck.control.launch.launches import LONGEST_NAME, Launch, Mode
from deck.model.problems import UserError
from deck.model.text import clean, clean_block
from deck.widgets.dialogs.prompt import LineInput
from deck.widgets.kit.line import cut_start, sentence

FOLDERS_SHOWN = 5


class Choice(Static, can_focus=True):
    """One of a few words, chosen with the arrow keys or a click."""

    BINDINGS = [
        Binding("left", "step(-1)"),
        Binding("right,space", "step(1)"),
        Binding("enter", "app.focus_next"),
    ]

    class Changed(Message):
        pass

    def __init__(self, options: Sequence[str], value: str, *, id: str) -> None:
        super().__init__(id=id)
        self.options, self.value = list(options), value

    def render(self) -> Content:
        count = f"  {self.options.index(self.value) + 1} of {len(self.options)}"
        return Content.assemble("◂ ", (clean(self.value), "bold"), " ▸", (count, "$text-muted"))

    def keep(self, options: Sequence[str]) -> None:
        self.options = [one for one in self.options if one in options] or self.options
        self.value = self.value if self.value in self.options else self.options[0]
        self.refresh()

    def action_step(self, step: int) -> None:
        self.value = self.options[(self.options.index(self.value) + step) % len(self.options)]
        self.refresh()
        self.post_message(self.Changed())

    def on_click(self) -> None:
        self.action_step(1)


class Field(LineInput):
    FOCUS_ON_CLICK = True

    def __init__(self, value: str, placeholder: str, *, id: str, longest: int = 4096) -> None:
        super().__init__(value, placeholder, id=id, compact=True, max_length=longest)
        self.cursor_blink = False

    def on_resize(self) -> None:
        """A path's last part tells the most."""
        if not self.has_focus:
            self.call_after_refresh(self.scroll_end, animate=False, x_axis=True, force=True)


class PromptArea(TextArea):
    def on_paste(self, event: events.Paste) -> None:
        """Without control characters, which the terminal would obey."""
        event.stop()
        event.prevent_default()
        self.replace(pasted(event.text).decode(), *self.selection, maintain_selection_offset=False)


class LaunchForm(ModalScreen[None]):
    AUTO_FOCUS = "PromptArea"
    BINDINGS = [
        Binding("escape,ctrl+c", "cancel", priority=True),
        Binding("ctrl+s", "submit", priority=True),
        Binding("up", "pick_folder(-1)"),
        Binding("down", "pick_folder(1)"),
    ]
    DEFAULT_CSS = """
    LaunchForm { align: center middle; }
    LaunchForm > Vertical {
        width: 96; max-width: 100%; height: auto; max-height: 100%; overflow-y: auto;
        padding: 0 1; background: $surface; border: round $primary;
    }
    LaunchForm Horizontal { height: 1; }
    LaunchForm Horizontal > Label { width: 9; color: $text-muted; }
    LaunchForm Horizontal:focus-within > Label { color: $primary; text-style: bold; }
    LaunchForm Choice, LaunchForm Field { width: 1fr; height: 1; text-wrap: nowrap; }
    LaunchForm #title { color: $primary; text-style: bold; }
    LaunchForm #folders { padding-left: 9; color: $text-muted; text-wrap: nowrap; }
    LaunchForm PromptArea {
        height: 30vh; min-height: 3; max-height: 14; margin-top: 1; background: $background;
    }
    LaunchForm #error { color: $error; }
    LaunchForm #hint { color: $text-muted; link-color: $primary; link-style: bold; }
    """

    def __init__(
        self,
        title: str,
        host: str,
        launch: Launch,
        *,
        submit: Callable[[str, Launch], None],
        cancel: Callable[[str, Launch], None],
        engines: Sequence[str] = (),
        folders: Mapping[str, Sequence[str]] = {},
    ) -> None:
        """`folders` are each host's, recent ones first. `submit` raises UserError to keep the form open."""
        super().__init__()
        self._title, self._launch, self._folders = title, launch, folders
        self._submit, self._cancel = submit, cancel
        self.engine = Choice(engines or [launch.engine], launch.engine, id="engine")
        self._host = Choice(list(folders) or [host], host, id="host")
        self._folder = Field(clean_block(launch.folder), "~", id="folder")
        self._worktree = Field(launch.worktree, "none, or a new name", id="worktree", longest=64)
        self._name_field = Field(launch.name, "optional", id="name", longest=LONGEST_NAME)
        self._prompt = PromptArea(launch.prompt, compact=True, highlight_cursor_line=False)
        self._prompt.placeholder, self._prompt.cursor_blink = "The prompt, if any", False
        self._listing, self._error = Static(id="folders"), Static(id="error", markup=False)
        self._typed = ""  # narrows the list of folders

    def compose(self) -> ComposeResult:
        with Vertical():
            yield Static(clean(self._title), markup=False, id="title")
            if self._launch.mode is Mode.NEW:
                yield _row("Engine", self.engine)
                if len(self._folders) > 1:
                    yield _row("Host", self._host)
                yield _row("Folder", self._folder)
                yield self._listing
                yield _row("Worktree", self._worktree)
            yield _row("Name", self._name_field)
            yield self._prompt
            yield self._error
            keys = f"[@click=screen.submit]ctrl+s[/] {self._launch.mode}  [@click=screen.cancel]esc[/] close"
            fields = "  [@click=app.focus_next]tab[/] next field" if self.app.size.width >= 50 else ""
            yield Static(keys + fields, id="hint")

    def on_mount(self) -> None:
        self._error.display = self._listing.display = False
        self._prompt.move_cursor(self._prompt.document.end)

    @on(Input.Submitted)
    def _next_field(self) -> None:
        self.focus_next()

    # The folder

    @on(Choice.Changed)
    def _follow_host(self) -> None:
        if self.focused is self._host:
            self._typed = ""
            self._folder.value = next(iter(self._matching()), "")

    def _matching(self) -> list[str]:
        return [one for one in self._folders.get(self._host.value, ()) if self._typed in one.casefold()]

    def on_input_changed(self) -> None:
        if self._folder.value not in self._folders.get(self._host.value, ()):
            self._typed = self._folder.value.casefold().removeprefix("~")
        self._list_folders()

    def on_descendant_focus(self) -> None:
        self._list_folders()

    def _list_folders(self) -> None:
        matching, value = self._matching(), self._folder.value
        self._listing.display = self.focused is self._folder and bool(matching)
        first = max(matching.index(value) - FOLDERS_SHOWN + 1, 0) if value in matching else 0
        room = max(self._folder.size.width - 2, 8)
        marks = {value: "▸"} if value in matching else dict.fromkeys(matching[:1], "↓")
        lines = [
            Content(f"{marks.get(one, ' ')} {cut_start(one, room)}")
            for one in matching[first : first + FOLDERS_SHOWN]
        ]
        self._listing.update(Content("\n").join(lines))

    def action_pick_folder(self, step: int) -> None:
        if self.focused is not self._folder:
            (self.focus_next if step > 0 else self.focus_previous)()
        elif matching := self._matching():
            value = self._folder.value
            place = matching.index(value) + step if value in matching else min(step, 0)
            self._folder.value = matching[place % len(matching)]
            self._folder.action_end()

    # Closing

    def _filled_in(self) -> tuple[str, Launch]:
        launch = replace(self._launch, prompt=self._prompt.text.strip(), name=self._name_field.value.strip())
        if launch.mode is Mode.NEW:
            folder, worktree = self._folder.value or "~", self._worktree.value.strip()
            launch = replace(launch, engine=self.engine.value, folder=folder, worktree=worktree)
        return self._host.value, launch

    def action_submit(self) -> None:
        try:
            self._submit(*self._filled_in())
        except UserError as error:
            self._error.update(clean(sentence(error)))
            self._error.display = True
        else:
            self.dismiss()

    def action_cancel(self) -> None:
        self._cancel(*self._filled_in())
        self.dismiss()


def _row(label: str, field: Widget) -> Horizontal:
    return Horizontal(Label(label), field)
