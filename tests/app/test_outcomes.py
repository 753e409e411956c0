"""The screen's accounts of how things came out agree with each other."""

from deck.present.agent_filter import AgentFilter
from deck.sources.claude.source import ClaudeSource
from deck.widgets.state import DeckState
from tests.support.claude import START, Transcript
from tests.support.screens import screen_of
from tests.support.watching import Watching


def replay(end):
    watching = Watching(ClaudeSource)
    watching.look()
    state = DeckState(fleet=watching.fleet, span=(START, end), outcome_at=end + 86_400)
    state.playhead.seek(START)
    return screen_of(state)


async def test_a_replay_ends_as_the_run_came_out_and_the_filter_finds_what_the_header_counts(home):
    killed, cut_short = Transcript.root(home, "killed").prompt(), Transcript.root(home, "cut").prompt()
    killed.call()
    killed.pid_file()
    cut_short.call()
    async with replay(killed.t + 0.001) as screen:
        screen.state.seek(screen.state.end)
        await screen.shows("● 0 running", "✗ 1 failed")
        assert AgentFilter("status:failed").kept(screen.state.frame.roots) == {"claude:killed"}


async def test_e_stops_at_a_failed_call(home):
    root = Transcript.root(home).prompt()
    failed_at = root.result(root.call(), "Exit code 2", error=True).t
    async with replay(root.reply().t + 0.001) as screen:
        await screen.press("e")
        assert failed_at <= screen.state.clock < failed_at + 0.01
