import pytest

from tests.support.claude import Transcript, stamp
from tests.support.git import repository
from tests.support.running import deck
from tests.support.work import edit, write


@pytest.fixture
def root(home):
    root = Transcript.root(home).prompt("First")
    edit(root, "cart.py", "-\tone", "+\ttwo\x1b]0;title\x07\r")
    root.reply("Changed it.").prompt("Second")
    root.between = root.t
    child = root.spawn("a1")
    write(child, "test_cart.py", "ok\n")
    root.collect(child.reply())
    write(root, "tax.py", "R = 1\n")
    return root.reply("All done.\n\n```py\ncut off")


def files_in(*arguments):
    return [line[6:] for line in deck("diff", *arguments).stdout.splitlines() if line.startswith("+++ ")]


def test_a_diff_keeps_tabs_and_cannot_act_on_the_terminal(root):
    assert deck("diff", "root", "--turn", 1).stdout.splitlines()[1:] == [
        "--- a/cart.py", "+++ b/cart.py", "@@ -3,1 +3,1 @@", "-\tone", "+\ttwo␛]0;title␇␍",
    ]  # fmt: skip


def test_a_turn_a_time_and_the_subtree(root):
    assert files_in("root") == ["cart.py", "tax.py"]
    assert files_in("root", "--turn", -1, "--subtree") == ["tax.py", "test_cart.py"]
    assert files_in("root", "--since", stamp(root.between)) == ["tax.py"]
    assert files_in("root", "--at", stamp(root.between)) == ["cart.py"]
    assert deck("diff", "root", "--subtree").stdout.endswith("+ok\n")
    assert "it has 2 turns" in deck("diff", "root", "--turn", 3, status=1).stderr


def test_a_scene_has_the_diff_only_with_bodies(root, home):
    deck("export", "root", "-o", home / "plain.json")
    deck("export", "root", "-o", home / "whole.json", "--bodies")
    assert deck("diff", home / "whole.json").stdout == deck("diff", "root").stdout
    assert "R = 1" not in (home / "plain.json").read_text()
    assert "not available" in deck("diff", "a1", "--from", home / "plain.json").stdout
    assert "no checkout" in deck("diff", home / "plain.json", "--git", status=1).stderr


def test_git_shows_what_a_shell_changed(home):
    shop = repository(home / "shop", {"a": "1\n"})
    (shop / "a").write_text("2\n")
    Transcript.root(home, cwd=str(shop)).prompt().reply()
    assert deck("diff", "root").stdout == ""
    assert deck("diff", "root", "--git").stdout.endswith("-1\n+2\n")


def test_each_result_is_under_its_own_call(home):
    root = Transcript.root(home).prompt()
    slow, quick = (root.call(arguments={"command": name}) for name in ("slow", "quick"))
    root.result(quick, "out of quick").result(slow, "```\nout of slow\x1b[2J").reply()
    shown = deck("show", "root").stdout
    places = [
        shown.index(text) for text in ("`slow`", "````\n```\nout of slow␛[2J", "`quick`", "out of quick")
    ]
    assert places == sorted(places)


def test_only_prompts_and_replies(root):
    assert deck("show", "root", "--no-tools").stdout.split("\n\n")[2:] == [
        "## Turn 1", "**You**", "> First", "Changed it.",
        "## Turn 2", "**You**", "> Second", "All done.", "```py\ncut off\n```\n",
    ]  # fmt: skip
