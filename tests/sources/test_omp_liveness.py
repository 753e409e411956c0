"""Which process runs which session of omp or pi."""

import os
import time

from deck.sources.pi.source import OmpSource, PiSource
from tests.support.claude import START
from tests.support.omp import Transcript
from tests.support.processes import Process, Processes
from tests.support.watching import Watching


class Counting(Processes):
    listings = inspections = 0

    def named(self, *names):
        self.listings += 1
        return super().named(*names)

    def open_files(self, pid):
        self.inspections += 1
        return super().open_files(pid)


def look(*processes, has_proc=True, **options):
    table = Processes(enumerate(processes, 7))
    table.has_proc = has_proc
    return Watching(OmpSource, PiSource, processes=table, **options).look()


def verdict(agent):
    return agent.status, agent.certain


def test_an_open_file_proves_life_and_gives_the_terminal(home):
    root = Transcript.root(home).prompt()
    root.child("Docs")
    Transcript.root(home, "killed").prompt()
    agents = look(root.process(tty="/dev/pts/3"), Process(["omp", "__omp_worker_stats"]))
    assert (verdict(agents["Docs"]), agents["Docs"].terminal.tty) == (("running", True), "/dev/pts/3")
    assert verdict(agents["killed"]) == ("dead", False)


def test_death_is_proven_only_to_a_deck_that_saw_the_process_end(home):
    watching = Watching(OmpSource, processes=Processes({7: Transcript.root(home).prompt().process()}))
    watching.look()
    del watching.processes[7]
    assert verdict(watching.look()["root"]) == ("dead", True)
    assert verdict(look()["root"]) == ("dead", False)


def test_a_resumed_session_leaves_its_old_children_dead(home):
    root = Transcript.root(home).prompt()
    root.child("Docs")
    restart = root.clock[0] = root.t + 100
    agents = look(root.prompt("Carry on").process(started=restart))
    assert (agents["root"].status, agents["Docs"].status) == ("running", "dead")


def test_a_terminals_note_counts_only_if_this_process_wrote_it(home):
    root = Transcript.root(home).prompt().reply()
    (note := home / ".omp/agent/terminal-sessions/pts-3").parent.mkdir()
    note.write_text(f"/work/shop\n{root.path}\n")
    assert verdict(look(Process(["omp"], tty="/dev/pts/3"))["root"]) == ("idle", False)
    assert look(Process(["omp"], tty="/dev/pts/3", started=time.time() + 60))["root"].status == "done"


def test_a_file_closed_for_a_rewrite_is_not_a_death(home):
    root = Transcript.root(home).prompt()
    watching = Watching(OmpSource, processes=Processes({7: root.process()}))
    watching.look()
    watching.processes[7].open_files.clear()
    watching.processes[8] = Process(["omp", "__omp_worker_stats"])
    assert verdict(watching.look()["root"]) == ("running", False)
    del watching.processes[7]
    assert watching.look()["root"].status == "dead"


def test_a_live_session_is_read_wherever_and_however_old_it_is(home):
    (home / ".omp").mkdir()
    root = Transcript.root(home, store="chosen-by-flag").prompt()
    root.child("Docs")
    assert look(root.process(), since=time.time() + 60)["Docs"].status == "running"


def test_looking_is_cheap_when_omp_is_absent_or_nothing_changes(home):
    watching = Watching(OmpSource, PiSource, processes=Counting())
    watching.look()
    assert watching.processes.listings == 0
    root = Transcript.root(home).prompt()
    watching.processes[7] = root.process()
    watching.look()
    before = watching.processes.inspections
    root.reply()
    watching.look(), watching.look()
    assert watching.processes.inspections == before


def test_a_new_transcript_prompts_a_new_look(home):
    first = Transcript.root(home).prompt().reply()
    watching = Watching(OmpSource, processes=Processes({7: first.process()}))
    watching.look()
    watching.processes[7].open_files = [str(Transcript.root(home, "next").prompt().path)]
    watching.look()
    agents = watching.look()
    assert (agents["root"].status, verdict(agents["next"])) == ("done", ("running", True))


def test_pi_is_matched_by_its_folder_and_always_inferred(home):
    old = Transcript.of_pi(home, "old").prompt().reply()
    os.utime(old.path, (START, START))
    Transcript.of_pi(home, "new", START + 500).prompt()
    agents = look(Process(["pi"], cwd="/work/shop", started=START + 400))
    assert (agents["old"].status, verdict(agents["new"])) == ("done", ("running", False))
    assert verdict(look()["new"]) == ("dead", False)


def test_of_two_pis_in_one_folder_only_a_likely_terminal_is_named(home):
    Transcript.of_pi(home, "started", START + 1).prompt()
    Transcript.of_pi(home, "later", START + 900).prompt()
    agents = look(*(Process(["pi"], cwd="/work/shop", started=START + delay) for delay in (0, 300)))
    assert (agents["started"].terminal.pid, agents["later"].terminal) == (7, None)


def test_a_session_kept_elsewhere_is_found_only_for_an_omp_with_the_same_home(home, tmp_path):
    Transcript.root(home).prompt()
    away = Transcript.root(tmp_path / "other", "away").prompt()
    assert "away" in look(away.process(environment={"HOME": str(home)}))
    assert "away" not in look(away.process(environment={"HOME": str(tmp_path / "other")}))
