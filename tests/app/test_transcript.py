from tests.support.claude import Transcript, notice
from tests.support.screens import live_screen
from tests.support.work import edit


async def open_transcript(screen, *texts):
    await screen.until(lambda: screen.state.agent and screen.state.hosts.complete)
    await screen.press("enter")
    await screen.shows(*texts)


async def test_each_result_is_under_its_own_call_and_unfolds_alone(home):
    root = Transcript.root(home).prompt()
    slow, quick = root.call("Bash", {"command": "slow"}), root.call("Bash", {"command": "quick"})
    root.result(quick, "from the second").result(slow, "from the first").reply()
    async with live_screen() as screen:
        await open_transcript(screen, "Bash  slow")
        assert "from the" not in screen.text
        await screen.press("J", "enter")
        await screen.shows("from the first")
        assert "from the second" not in screen.text
        await screen.press("right")
        await screen.shows("from the first", "from the second")
        places = [screen.text.index(text) for text in ("slow", "from the first", "quick", "from the second")]
        assert places == sorted(places)


async def test_edits_are_diffs_thinking_is_folded_and_words_can_stand_alone(home):
    command = "<command-name>/fix</command-name>\n<command-args>the cart</command-args>"
    root = Transcript.root(home).prompt(command)
    root.respond({"type": "thinking", "thinking": "Let me see. " * 30 + "Aha."}, "tool_use")
    edit(root, "cart.py", "-old = 1", "+new = 1").reply("## Result\n\nSee [this](https://example.com/x).")
    async with live_screen() as screen:
        await open_transcript(
            screen, "/fix the cart", "3 + new = 1", "this (https://example.com/x)", "thinking"
        )
        assert not any(raw in screen.text for raw in ("command-name", "##", "Aha."))
        await screen.press("M")
        await screen.shows("words only", "/fix the cart", "Result")
        assert not any(hidden in screen.text for hidden in ("new = 1", "thinking"))


async def test_keys_jump_between_turns_and_to_a_distant_failure(home):
    root = Transcript.root(home).prompt("The first prompt")
    root.result(root.call("Bash", {"command": "broken"}), "no such target", error=True)
    for prompt in ("The second prompt", "The third prompt"):
        root.reply().prompt(prompt)
        for _ in range(100):
            root.result(root.call())
    root.reply("The end.")
    async with live_screen() as screen:
        await open_transcript(screen, "The end.")
        await screen.press("E")
        await screen.shows("Bash  broken", "no such target")
        await screen.press(")", ")")
        await screen.shows("The third prompt", "turn 3/3")
        await screen.press("(")
        await screen.shows("The second prompt", "turn 2/3")
        await screen.press("e")
        await screen.shows("There is no later failure.")


async def test_a_call_is_marked_as_failed_when_its_command_fails_in_the_background(home):
    root = Transcript.root(home).prompt()
    root.result(root.call("Bash", {"command": "make slow"}), "Command running in background with ID: b1")
    root.reply().prompt(notice("b1", "failed", "Exit code 3")).reply()
    async with live_screen() as screen:
        await open_transcript(screen, "Bash  make slow")
        assert "✗" in screen.line_with("Bash  make slow")
