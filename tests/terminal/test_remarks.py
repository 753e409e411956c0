from deck.config.remarks import RemarkStore
from tests.support.running import eventually
from tests.support.screens import live_screen
from tests.support.work import edit
from tests.terminal.test_drive import at_input_box


async def test_remarks_go_as_one_prompt_and_are_kept_until_then(tmux, home):
    talk = at_input_box(tmux, home)
    edit(talk, "cart.py", "-old = 1", "+new = 1").reply()
    async with live_screen() as screen:
        await screen.shows("1 file")
        await eventually(lambda: screen.state.agent.terminal)
        await screen.press("v")
        await screen.shows("new = 1")
        await screen.press("J", "c", *"Keep", "enter", "j", "c", *"Why", "enter", "C")
        await screen.shows("Send 2 remarks to Work on root")
        tmux("copy-mode", "-t", talk.pane)
        await screen.press("y")
        await screen.shows("Not sent", "» Keep", "» Why")
        assert not talk.typed()
        tmux("send-keys", "-X", "-t", talk.pane, "cancel")
        await screen.press("C", "y")
        await screen.shows("Typed into")
        typed = talk.typed().replace(b"\r", b"\n")
        assert b"cart.py:3 (a removed line)\n> old = 1\n\nKeep\n\ncart.py:3\n> new = 1\n\nWhy" in typed
        assert typed.count(b"\x1b[200~") == 1
        await screen.until(lambda: "Keep" not in screen.text and not RemarkStore().of("claude:root"))
