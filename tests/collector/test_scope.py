"""What a window of time takes in."""

import os
import time

from deck.sources.claude.source import ClaudeSource
from tests.support.claude import Transcript
from tests.support.processes import Process, Processes
from tests.support.watching import Watching


def aged(*transcripts):
    for transcript in transcripts:
        for path in transcript.path.parent.glob(f"{transcript.path.stem}.*"):
            os.utime(path, (1000, 1000))


def recent(**options):
    return Watching(ClaudeSource, since=time.time() - 3600, **options)


def test_an_old_file_is_left_out_unless_its_process_lives(home):
    old, idle = Transcript.root(home, "old").prompt().reply(), Transcript.root(home, "idle").prompt().reply()
    aged(old, idle)
    idle.pid_file(status="idle")
    agents = recent(processes=Processes({42: Process()})).look()
    assert [(name, agent.placeholder) for name, agent in agents.items()] == [("idle", False)]


def test_a_recent_child_brings_its_old_parent_and_siblings(home):
    root = Transcript.root(home).prompt()
    aged(root.spawn("a1", background=True).reply())
    root.spawn("a2", background=True).reply()
    aged(root)
    assert recent().look()["root"].subtree.tokens == 4 * 135


def test_a_recent_copy_is_not_credited_with_an_old_originals_response(home):
    aged(Transcript.root(home, "old").prompt().reply(response="msg_copied_reply_001"))
    Transcript.root(home, "copy", start=1_780_001_000).prompt().reply(response="msg_copied_reply_001").reply()
    assert recent().look()["copy"].state.tokens.total == 135


def test_one_failing_source_leaves_the_others_running(home):
    class Broken(ClaudeSource):
        engine = "broken"

        def scan(self, problems):
            raise RuntimeError("no luck")

        observe = scan

    Transcript.root(home).prompt()
    watching = Watching(Broken, ClaudeSource)
    assert watching.look().keys() == {"root"}
    assert all("no luck" in problem for problem in watching.problems())
    assert watching.problems()
