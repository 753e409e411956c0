import pytest

from deck.sources.claude.live.answerer import _plan_menu
from deck.sources.live.terminal import Screen, Unproven

DIALOG = f"""{"▔" * 60}
   Ready to code?
   Here is Claude's plan:
  {"╌" * 56}
   Tidy up
  {"╌" * 56}
  {"─" * 56}
   Would you like to proceed?
   ❯ 1. Yes, and use auto mode
     2. Yes, manually approve edits
     3. Tell Claude what to change
        shift+tab to approve with this feedback
   ctrl+g to edit in Vim · esc to cancel""".split("\n")


def test_a_short_plan_is_recognised_and_another_is_not():
    screen = Screen(DIALOG, DIALOG, "", cursor_x=3, cursor_y=8, cursor_visible=False)
    assert _plan_menu("# Tidy up", screen)[0].item("Yes, manually approve edits").key == b"2"
    with pytest.raises(Unproven):
        _plan_menu("# Drop the table", screen)
