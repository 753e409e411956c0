"""What each engine's screen and state prove about where keys would go."""

import time

import pytest

from deck.config.file import Config
from deck.control.capture import screen_of
from deck.control.keyboard import check_box
from deck.model.observations import Terminal
from deck.sources.live.terminal import Target, Unproven
from deck.sources.registry import load_source
from tests.support import codex, omp, opencode
from tests.support.opencode_v2 import StoreV2
from tests.support.processes import Processes

RULE = "─" * 40
CURSOR = "▮"


def dim(text):
    return f"\x1b[2m{text}\x1b[0m"


def screen(*rows, title=""):
    """The cursor is where CURSOR stands. Without it, the cursor is hidden."""
    marked = screen_of("\n".join(rows), title, 0, 0, cursor_visible=False).rows
    x, y = next(((row.index(CURSOR), y) for y, row in enumerate(marked) if CURSOR in row), (0, 0))
    picture = "\n".join(rows)
    return screen_of(picture.replace(CURSOR, ""), title, x, y, cursor_visible=CURSOR in picture)


def ruled(*rows, below=(), title=""):
    return screen("Done.", RULE, *rows, RULE, "  ? for shortcuts", *below, title=title)


def barred(*rows, mode="Build · large", title="OC | Fix totals"):
    inside = [f"  ┃  {row}".ljust(33) + "  sidebar" for row in ("", *rows, "", mode)]
    return screen("  ┃  An earlier prompt", "", *inside, "  ╹" + "▀" * 28, title=title)


def engine_terminal(engine, processes=None):
    source = load_source(engine, Config.load())
    return source.description.terminal(source, Processes() if processes is None else processes)


BAND = " π > large > ~/shop ▶──────"


@pytest.mark.parametrize(
    ("engine", "shown", "text"),
    [
        ("claude", ruled("❯\xa0▮"), ""),
        ("claude", ruled("❯ ▮\x1b[7mP\x1b[0m" + dim("ress up to edit")), ""),
        ("claude", ruled("❯ ▮\x1b[7mP\x1b[0m"), "P"),
        ("claude", ruled("❯ one", "  two▮"), "one\ntwo"),
        ("claude", ruled("❯ ▮", below=["  ● main", "  ◯ helper"]), ""),
        ("codex", ruled("› ▮" + dim("Ask anything")), ""),
        ("codex", ruled("› ▮half"), "half"),
        ("opencode", barred("▮"), ""),
        ("opencode", barred("語語語語▮"), "語語語語"),
        ("omp", screen(BAND, "╰─ ▮"), ""),
        ("omp", screen(BAND, "╰─ one", "   two▮"), "one\ntwo"),
        ("omp", screen(BAND, "╰─ ▮", "   two"), "two"),
    ],
)
def test_an_input_box_is_read_without_its_placeholder(home, engine, shown, text):
    assert engine_terminal(engine).input_box(shown).text == text


@pytest.mark.parametrize(
    ("engine", "shown", "reason"),
    [
        ("claude", screen(RULE, " Do you want to proceed?", " ▮❯ 1. Yes"), "dialog"),
        ("claude", ruled("❯", below=[RULE, " ▮❯ 1. Yes"]), "dialog"),
        ("claude", screen("  Send or clear your message to answer", RULE, "❯ no▮", RULE), "prompt"),
        ("claude", ruled("! ▮"), "dialog"),
        ("claude", ruled("❯ ▮", title="1 awaiting input · claude agents"), "dialog"),
        ("claude", ruled("❯", below=["▮❯ ● main"]), "dialog"),
        ("claude", ruled("❯ ▮", below=["  ◯ main", "  ● helper"]), "subagents"),
        ("claude", ruled("❯ ▮" + dim("Message @helper…")), "subagents"),
        ("codex", screen("› 1. Yes, implement this plan", "  2. No"), "dialog"),
        ("codex", ruled("› ▮", title="[ ! ] Action Required | Fix totals | shop"), "prompt"),
        ("codex", ruled("! ▮"), "dialog"),
        ("opencode", screen("  ┃  △ Permission required", "  ┃   Allow once   Reject"), "prompt"),
        ("opencode", barred("▮", mode="Shell"), "dialog"),
        ("opencode", barred("        ▮"), "dialog"),
        ("omp", screen("╭─ Allow tool: bash ─╮", "│ ❯ Approve │", "╰────╯"), "dialog"),
        ("omp", screen(BAND, "╰─ ▮", title="π ! Fix totals"), "prompt"),
        ("omp", screen(" 👻 Kid > small", "╰─ ▮"), "subagents"),
        ("omp", screen(dim(" ~/shop > main"), "╰─ ▮"), "subagents"),
        *[(engine, screen("$ ▮"), "unknown") for engine in ("claude", "codex", "opencode", "omp")],
        *[(engine, screen(""), "unknown") for engine in ("claude", "codex", "opencode", "omp")],
    ],
)
def test_any_other_screen_proves_nothing(home, engine, shown, reason):
    with pytest.raises(Unproven, match=reason):
        engine_terminal(engine).input_box(shown)


@pytest.mark.parametrize("shown", ["Go on now", "Go", "x [Pasted text #1]", ""])
def test_enter_needs_the_box_to_hold_just_the_text(home, shown):
    claude = engine_terminal("claude")
    check_box("Go on", claude, ruled("❯ Go", "  on▮"), "")
    check_box("Go on", claude, ruled("❯ [Pasted text #1]▮"), "")
    with pytest.raises(Unproven, match="just that text"):
        check_box("Go on", claude, ruled(f"❯ {shown}▮"), "")


def prove(engine, agent, shown, processes=None):
    terminal = engine_terminal(engine, processes)
    target = Target(f"{engine}:{agent}", Terminal(7, time.time() - 60, "/dev/pts/3"))
    check_box("", terminal, shown, terminal.conversation(target))


def test_opencode_must_have_the_session_in_view(home):
    store = opencode.Store(home)
    earlier, later, untitled = store.session("Fix totals"), store.session("Add tax " * 6), store.session()
    prove("opencode", earlier.id, barred("▮"))
    prove("opencode", later.id, barred("▮", title=f"OC | {'Add tax ' * 4}Add t…"))
    with pytest.raises(Unproven, match="another conversation"):
        prove("opencode", later.id, barred("▮"))
    with pytest.raises(Unproven, match="does not name it"):
        prove("opencode", earlier.id, barred("▮", title="OpenCode"))
    with pytest.raises(Unproven, match="no title yet"):
        prove("opencode", untitled.id, barred("▮", title="OpenCode"))
    later.rename("Fix totals")
    with pytest.raises(Unproven, match="same title"):
        prove("opencode", later.id, barred("▮"))
    store.close()


def test_opencode_2_must_have_the_session_in_view(home):
    store = StoreV2(home)
    root = store.session_v2("Fix totals")
    store.session_v2("Find callers", parent=root)
    prove("opencode", root.id, barred("▮"))
    with pytest.raises(Unproven, match="another conversation"):
        prove("opencode", root.id, barred("▮", title="OC | Find callers"))
    store.close()


def test_codex_must_have_the_thread_in_view(home):
    earlier, later, processes = codex.Rollout.root(home), codex.Rollout.root(home), Processes()
    codex.hold(processes, 7, earlier, later)
    shown = ruled("› ▮", title="⠧ Fix | totals | shop")
    with pytest.raises(Unproven, match="no name yet"):
        prove("codex", earlier.id, shown, processes)
    earlier.entitle("Fix | totals")
    later.entitle("x" * 49)
    prove("codex", earlier.id, shown, processes)
    prove("codex", later.id, ruled("› ▮", title=f"{'x' * 45}... | shop"), processes)
    with pytest.raises(Unproven, match="another conversation"):
        prove("codex", later.id, shown, processes)
    later.entitle("Fix | totals")
    with pytest.raises(Unproven, match="same name"):
        prove("codex", earlier.id, shown, processes)


def test_omp_must_have_noted_the_session_for_its_terminal(home):
    talk, shown = omp.Transcript.root(home, "later"), screen(BAND, "╰─ ▮")
    with pytest.raises(Unproven, match="has not noted"):
        prove("omp", "later", shown)
    note = home / ".omp/agent/terminal-sessions/pts-3"
    note.parent.mkdir()
    note.write_text(f"/work/shop\n{talk.path}\n")
    prove("omp", "later", shown)
    with pytest.raises(Unproven, match="another conversation"):
        prove("omp", "earlier", shown)
