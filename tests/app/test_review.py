"""The preview and the review, as a user goes through them."""

import subprocess

import pytest

from deck.config.remarks import RemarkStore
from deck.config.seen import SeenStore
from deck.model.problems import UserError
from tests.support.claude import START, Transcript
from tests.support.screens import NARROW, live_screen
from tests.support.work import edit, write


def two_turns(home):
    root = Transcript.root(home).prompt("Round the totals")
    edit(root, "cart.py", " def total():", "-    return first", "+    return second")
    edit(root, "denied.py", "+never", error=True)
    root.reply().prompt("Now the tax")
    write(root, "tax.py", "RATE = 20\n")
    return root.reply("Totals **round** once.")


async def open_review(screen, *texts):
    await screen.shows("Round the totals")
    await screen.press("v")
    await screen.shows(*texts)


@pytest.mark.parametrize("size", [(140, 40), (80, 24), (34, 24)])
async def test_ten_answers_and_their_changes_take_one_key_each(home, size):
    for number in range(10):
        root = Transcript.root(home, f"s{number}", start=START - 100 * number).prompt(f"Task {number}")
        write(root, f"file{number}.py", "x\n" * (number + 1))
        root.reply(f"Answer **{number}** is `here`.")
    async with live_screen(size=size) as screen:
        await screen.until(lambda: len(screen.state.roots) == 10 and screen.state.hosts.complete)
        await screen.settle()
        for number in range(10):
            await screen.shows(f"Answer {number} is here.", f"1 file +{number + 1}", f"file{number}.py")
            await screen.press("j")


async def test_a_small_pane_previews_on_the_whole_screen_and_steps_through_agents(home):
    for number in range(2):
        root = Transcript.root(home, f"s{number}", start=START - 100 * number).prompt(f"Task {number}")
        root.reply("word " * 50 + f"end{number}")
    async with live_screen(size=NARROW) as screen:
        await screen.shows("Task 0", "Task 1")
        await screen.press("g", "p")
        await screen.shows("end0")
        await screen.press("right")
        await screen.shows("end1")


async def test_an_old_reply_does_not_pass_for_the_answer_to_a_new_prompt(home):
    Transcript.root(home).prompt().reply("All fixed.").prompt("And the tax?")
    async with live_screen() as screen:
        await screen.shows("Before the latest prompt", "All fixed.")


async def test_a_review_shows_the_whole_run_or_one_turn(home):
    two_turns(home)
    async with live_screen() as screen:
        await open_review(screen, "4 +     return second", "RATE = 20")
        assert "denied.py" not in screen.text
        await screen.press("(")
        await screen.shows("Turn 2/2", "Now the tax", "RATE = 20")
        assert "cart.py" not in screen.text
        await screen.press("(")
        await screen.shows("Turn 1/2", "return second")
        assert "tax.py" not in screen.text


async def test_what_was_read_stays_seen_after_a_restart_and_what_was_not_stays_new(home):
    root = two_turns(home)
    write(root, "very_long.py", "".join(f"line_{number}\n" for number in range(300)))
    async with live_screen() as screen:
        await open_review(screen, "✓ cart.py", "✓ tax.py", "line_1")
        await screen.until(lambda: len(SeenStore().files_of("claude:root")) == 2)
    edit(root, "cart.py", "+later = True")
    async with live_screen() as screen:
        await screen.shows("Round the totals")
        await screen.press("u")
        await screen.until(lambda: "later = True" in screen.text and "tax.py" not in screen.text)
        assert "return second" not in screen.text
        assert "very_long.py" in screen.text


async def test_only_files_near_the_view_are_fetched_and_keys_reach_the_rest(home):
    root = Transcript.root(home).prompt("Round the totals")
    for number in range(40):
        write(root, f"f{number:02}.py", "".join(f"file{number}_line{n}\n" for n in range(200)))
    async with live_screen() as screen:
        await screen.shows("40 files")
        fetch, asked = screen.state.fetch, []
        screen.state.fetch = lambda origin, events, needle: (
            asked.extend(events) or fetch(origin, events, needle)
        )
        await open_review(screen, "file0_line0")
        assert len(asked) == 2
        await screen.press("right")
        await screen.shows("file1_line0")
        await screen.press("J", "J")
        await screen.shows("file2_line0")
        await screen.press("G")
        await screen.shows("file39_line199")


async def test_a_remark_keeps_its_line_through_new_edits_a_refusal_and_a_restart(home):
    root = two_turns(home)
    async with live_screen() as screen:
        await open_review(screen, "return second")
        await screen.press("J", "j", "c")
        write(root, "above.py", "NEW = 1\n")
        await screen.shows("above.py")
        await screen.press(*"Why?", "enter")
        await screen.shows("cart.py:4  return second", "1 remark")
        await screen.press("C")
        await screen.shows("no tmux pane")
        await screen.until(lambda: RemarkStore().of("claude:root"))
    async with live_screen() as screen:
        await open_review(screen, "» Why?", "1 remark")
        await screen.press("v", "v")
        await screen.shows("▸ above.py")
        await screen.press("G", "c", *["backspace"] * 4, "enter")
        await screen.until(lambda: not RemarkStore().of("claude:root") and "Why?" not in screen.text)


async def test_a_file_that_could_not_be_fetched_says_why_and_is_not_seen(home):
    async def refuse(*arguments):
        raise UserError("box is not connected")

    two_turns(home)
    async with live_screen() as screen:
        await screen.shows("Totals round once.")
        screen.state.fetch = refuse
        await open_review(screen, "could not be fetched: box is not connected")
        assert "✓ cart.py" not in screen.text


async def test_gits_diff_is_marked_as_the_whole_checkouts(home):
    subprocess.run(["git", "init", "-q", folder := home / "shop"], check=True)
    (folder / "by_shell.py").write_text("made = 'by sed'\n")
    Transcript.root(home, cwd=str(folder)).prompt("Round the totals").reply()
    async with live_screen() as screen:
        await open_review(screen, "Its record has no edits")
        await screen.press("V")
        await screen.shows("The whole checkout, whoever changed it", "made = 'by sed'")


async def test_a_frame_that_moves_no_panel_asks_for_no_layout(home, monkeypatch):
    two_turns(home)
    async with live_screen(size=(140, 40)) as screen:
        await screen.shows("Round the totals", "cart.py")
        main, layouts = screen.app.screen, []
        with monkeypatch.context() as patch:
            patch.setattr(main.view, "refresh", lambda *regions, layout=False, **_: layouts.append(layout))
            main.share_room()
        assert not any(layouts)
