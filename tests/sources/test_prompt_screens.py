import pytest

from deck.control.capture import screen_of
from deck.model.problems import UserError
from deck.model.prompts import Answer, Option, Pick, Prompt, Question, check_answer
from deck.model.status import PromptKind
from deck.present.prompts import answer_from_words
from deck.sources.claude.live.calls import Call
from deck.sources.claude.live.permission_dialog import dialog_on, is_about
from deck.sources.claude.live.question_dialog import asking
from deck.sources.codex.live.asked import asked_at
from deck.sources.codex.live.prompt_screens import permission_on
from deck.sources.live.terminal import Unproven
from tests.support.codex import Rollout

RULE, DASHES = "─" * 40, "╌" * 40


def screen(rows, cursor_x=1):
    selected = max((number for number, row in enumerate(rows) if "❯" in row), default=0)
    return screen_of("\n".join(rows), "", cursor_x, selected, cursor_visible=False)


def dialog(heading, body, question="proceed", footer=(" esc to cancel",)):
    top = [RULE, *heading, DASHES] if heading else []
    return [*top, *body, DASHES, f" Do you want to {question}?", " ❯ 1. Yes", "   2. No", "", *footer]


def fits(rows, name, cwd="/work", **arguments):
    return is_about(dialog_on(screen(rows)), Call("id", name, arguments, 0, str(cwd)), of_subagent=False)


@pytest.mark.parametrize(
    ("body", "expected"),
    [
        ([" rm -r build/tmp"], True),
        ([" │ rm -r", " │  build/tmp"], True),
        ([" rm -r build /tmp"], False),
        ([" rm -r build/tmp/x"], False),
        ([" sudo rm -r build/tmp"], False),
        ([" build/tmp"], False),
    ],
)
def test_a_dialog_must_show_the_whole_command(body, expected):
    assert fits(dialog([" Bash command"], body), "Bash", command="rm -r build/tmp") is expected


def test_a_subagents_dialog_is_not_the_roots():
    assert not fits(dialog([" Bash command · from the Explore agent"], [" ls"]), "Bash", command="ls")


@pytest.mark.parametrize(
    ("path", "body", "expected"),
    [
        ("a.py", [" 1  one", " 2 -two", " 2 +2", "   +2"], True),
        ("b/a.py", [" 1  one", " 2 -two", " 2 +22"], False),
        ("a.py", [" 1  one", " 2 -two", " 2 +23"], False),
        ("a.py", [" 1  one", " 2 -two"], False),
        ("a.py", [" 1 -one", " 2 -two", " 2 +22"], False),
    ],
)
def test_a_dialog_must_show_the_whole_edit(tmp_path, path, body, expected):
    (tmp_path / "a.py").write_text("one\ntwo\n")
    rows = dialog([" Edit file", f" {path}"], body, "make this edit to a.py")
    assert fits(rows, "Edit", tmp_path, file_path="a.py", old_string="two", new_string="22") is expected


@pytest.mark.parametrize(("shown", "expected"), [("/etc/a", True), ("/etc/a/key", False), ("/etc", False)])
def test_another_tools_dialog_must_say_no_more_and_no_less(shown, expected):
    assert fits(dialog([" Read file"], [f" Read({shown})"]), "Read", file_path="/etc/a") is expected


@pytest.mark.parametrize(
    ("shown", "reason"),
    [
        (
            screen(dialog([" Bash command"], [" ls"], footer=["  Send or clear your message to answer"])),
            "draft",
        ),
        (screen(dialog([" Bash command"], [" ls"]), cursor_x=11), "begun to answer"),
        (screen([*dialog([" Bash command"], [" ls"]), RULE, "> ", RULE]), "does not show a prompt"),
        (screen(dialog([], [" ls"])), "does not show a prompt"),
    ],
)
def test_a_dialog_that_does_not_have_the_keys_is_refused(shown, reason):
    with pytest.raises(Unproven, match=reason):
        dialog_on(shown)


SIZE = Question("Size?", (Option("Small"), Option("Large")), own_words=True)
EXTRAS = Question("Extras?", (Option("Tax", "1. Added"), Option("Post")), multiple=True)


def test_a_question_that_someone_has_begun_is_refused():
    rows = ["  Ask · Extras", "  Extras?", "  ❯ 1. [ ] Tax", "           1. Added", "    2. [ ] Post"]
    rows += ["    3. [ ] Type something else", "       Submit", "", "  esc to cancel"]
    assert len(asking(EXTRAS, screen(rows)).menu.items) == 3
    with pytest.raises(Unproven, match="begun"):
        asking(EXTRAS, screen([row.replace("[ ] Post", "[✔] Post") for row in rows]))
    with pytest.raises(Unproven, match="another prompt"):
        asking(SIZE, screen(rows))


def test_words_are_shared_out_among_the_questions():
    prompt = Prompt(id="1", kind=PromptKind.QUESTION, questions=(SIZE, EXTRAS))
    assert answer_from_words(prompt, ["Large", "Tax", "Post"], "").picks == (
        Pick(("Large",)),
        Pick(("Tax", "Post")),
    )
    assert answer_from_words(prompt, ["Tax"], "Huge").picks == (Pick(text="Huge"), Pick(("Tax",)))
    for words, text in (["Large"], ""), (["Large"], "None"), (["Small", "Large", "Tax"], ""), (["allow"], ""):
        with pytest.raises(UserError):
            check_answer(prompt, answer_from_words(prompt, words, text))
    assert Answer("deny", reason="a\r\x1b[201~1").on_one_line().reason == "a [201~1"


def test_a_codex_command_cannot_pass_for_the_one_that_it_ends_with():
    heading = ["  Would you like to run the following command?", ""]
    menu = ["", "› 1. Yes, proceed (y)", "  2. No (esc)", "", "  Press enter to confirm or esc to cancel"]
    prompt = Prompt(id="1", kind=PromptKind.PERMISSION, command="ls")
    assert permission_on(prompt, screen([*heading, "  $ ls", *menu]), of_subagent=False).menu.top == 4
    with pytest.raises(Unproven):
        permission_on(prompt, screen([*heading, "  $ rm x", *heading, "  $ ls", *menu]), of_subagent=False)


@pytest.mark.parametrize(
    ("script", "command"),
    [
        ('text(await tools.exec_command({"cmd": "make\\ntest", "yield_time_ms": 5}))', "make\ntest"),
        ("const r = await tools.exec_command({cmd: 'make'}); text(r.output);", "make"),
        ("await tools.exec_command({cmd: 'make' + rest})", ""),
        ("await tools.exec_command({cmd: `make ${rest}`})", ""),
        ("for (;;) await tools.exec_command({cmd: 'make'})", ""),
    ],
)
def test_only_a_plain_script_is_believed(home, script, command):
    rollout = Rollout.root(home).turn("Go")
    rollout.script(script)
    content = rollout.path.read_bytes()
    position = content.rfind(b"\n", 0, content.index(b"custom_tool_call")) + 1
    assert asked_at(str(rollout.path), position).command == command


@pytest.mark.parametrize(
    ("tool", "item", "expected"),
    [
        ("mcp__shop__add_item", "Green tea", True),
        ("mcp__shop__add_item", "Green", False),
        ("mcp__shop__drop_item", "Green tea", False),
        ("mcp__bank__add_item", "Green tea", False),
    ],
)
def test_an_mcp_dialog_must_name_the_server_the_tool_and_the_input(tool, item, expected):
    rows = dialog([" Tool use", " shop — Add Item Tool: (MCP)"], [' item: "Green tea"', " count: 2"])
    assert fits(rows, tool, item=item, count=2) is expected


@pytest.mark.parametrize(
    ("url", "expected"), [("https://example.com/a", True), ("https://example.com", False)]
)
def test_a_fetch_dialog_must_show_the_whole_address(url, expected):
    rows = dialog([" Fetch"], [" url: https://example.com/a", " prompt: Sum it up"])
    assert fits(rows, "WebFetch", url=url, prompt="Sum it up") is expected
