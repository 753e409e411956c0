"""What Kilo does otherwise than OpenCode."""

import os
import shutil

import pytest

from deck.config.file import Config
from deck.control.keyboard import check_box
from deck.present.agent_json import agent_json
from deck.sources.kilo.engine import KILO
from deck.sources.kilo.source import KiloSource
from deck.sources.live.answers import Answerer
from deck.sources.live.terminal import Screen, Target, Unproven
from deck.sources.opencode.source import OpenCodeSource
from tests.support import kilo, opencode
from tests.support.claude import START
from tests.support.processes import Process, Processes
from tests.support.watching import Watching

FORMS = pytest.mark.parametrize("form", ["log", "rows"])


def cost_of(watching, session):
    return sum(getattr(event, "recorded_cost", 0) or 0 for event in watching.events()[f"kilo:{session}"])


@FORMS
def test_a_forks_copy_of_a_child_is_no_agent_and_costs_are_each_agents_own(home, form):
    root, child, fork, _ = kilo.forked_family(kilo.store_in(home, form, start=START))
    watching = Watching(KiloSource)
    agents = watching.look()
    spent = {name: (agent.state.tokens.input, cost_of(watching, name)) for name, agent in agents.items()}
    assert spent == {root.id: (150, 1.5), child.id: (200, 2.0), fork.id: (400, 4.0)}
    assert (agents[child.id].parent.native_id, agents[child.id].label) == (root.id, "Look around")
    assert agents[fork.id].label == "Count them again"


@FORMS
def test_a_copied_child_counts_once_its_original_is_gone(home, form):
    root, child, fork, copy = kilo.forked_family(kilo.store_in(home, form, start=START))
    root.delete()
    child.delete()
    agents = Watching(KiloSource).look()
    assert {name: agent.state.tokens.input for name, agent in agents.items()} == {fork.id: 550, copy.id: 200}
    assert (agents[copy.id].parent.native_id, agents[copy.id].status) == (fork.id, "done")


def test_a_copied_child_that_is_given_a_task_is_an_agent(home):
    *_, fork, copy = kilo.forked_family(kilo.store_in(home, start=START))
    fork.prompt().task("Look again", child=copy)
    copy.answer()
    agent = Watching(KiloSource).look()[copy.id]
    assert (agent.parent.native_id, agent.status, agent.state.tokens.input) == (fork.id, "done", 10)


def test_a_messages_folded_cost_is_never_used(home):
    root = kilo.store_in(home, start=START).session().prompt().request("own-model").say("Done")
    root.close(finish="stop", tokens=opencode.usage(), cost=9.0)
    watching = Watching(KiloSource)
    assert (watching.look()[root.id].state.tokens.input, cost_of(watching, root.id)) == (10, 0)


@FORMS
def test_reading_after_every_write_equals_a_cold_read(home, form):
    store, watching = kilo.store_in(home, form, start=START), Watching(KiloSource)
    store.after_write = watching.look
    kilo.forked_family(store)
    tailed = [agent_json(agent) for agent in watching.look(now=2e9).values()]
    shutil.rmtree(home / ".cache")
    assert tailed == [agent_json(agent) for agent in Watching(KiloSource).look(now=2e9).values()]


def test_its_log_has_opencodes_name_and_proves_whose_session_it_is(home):
    store = kilo.store_in(home)
    root, now = store.session().prompt().request(), store.now() / 1000
    store.log("run1", "loading config", at=now - 1)
    store.log("run1", f"loop session.id={root.id}")
    files = [str(store.path), f"{store.path}-wal"]
    processes = Processes({7: Process(["kilo"], now - 2, cwd=opencode.PROJECT, open_files=files)})
    agent = Watching(KiloSource, processes=processes).look()[root.id]
    assert (agent.status, agent.certain, agent.seen.terminal.pid) == ("running", True, 7)


def test_a_named_database_is_read_as_one_engines(home, tmp_path):
    sources = [kind(os.environ, Config.load()) for kind in (KiloSource, OpenCodeSource)]
    stores = kilo.store_in(tmp_path / "copy"), opencode.Store(tmp_path / "copy")
    readers = [[one.engine for one in sources if one.recognises(str(store.path))] for store in stores]
    assert readers == [["kilo"], ["opencode"]]


def test_it_takes_neither_opencodes_servers_nor_its_answers(home):
    (path := home / ".config/deck/config.toml").parent.mkdir(parents=True, exist_ok=True)
    path.write_text('[[opencode.servers]]\nurl = "http://127.0.0.1:1"\n')
    source = KiloSource(os.environ, Config.load())
    assert (source.liveness.servers, source.settings().service, KILO.answerer()) == ([], False, Answerer)


@pytest.mark.parametrize(
    ("title", "name"), [("Kilo CLI | Carts", "Carts"), ("✓ Kilo CLI | Carts", "Carts"), ("Kilo CLI", "")]
)
def test_the_title_names_the_conversation(home, title, name):
    rows = ["  ┃", "  ┃  hello", "  ┃", "  ┃  Code · big", "  ╹" + "▀" * 20]
    terminal = KILO.terminal(KiloSource(os.environ, Config.load()), Processes())
    assert terminal.input_box(Screen(rows, rows, title, 10, 1, True)) == ("hello", name)


UNTITLED = "New session - 2027-01-02T10:00:00.000Z"


def interrupt_is_safe(session, footer="esc interrupt", title="Kilo CLI", started=START):
    rows = ["  ┃", "  ┃", "  ┃", "  ┃  Code · big", "  ╹" + "▀" * 20, f"   ■■  {footer}"]
    processes = Processes({7: Process(["kilo"], started, cwd=opencode.PROJECT)})
    terminal = KILO.terminal(KiloSource(os.environ, Config.load()), processes)
    try:
        name = terminal.conversation(Target(f"kilo:{session.id}", processes.terminal(7)))
        check_box("", terminal, Screen(rows, rows, title, 5, 1, True), name)
    except Unproven:
        return False
    return True


def test_a_first_turn_can_be_interrupted_although_it_has_no_title(home):
    store = kilo.store_in(home, start=START)
    store.session("Carts").prompt().request()
    root = store.session(UNTITLED).prompt().request()
    assert interrupt_is_safe(root)
    assert interrupt_is_safe(root, footer="esc again to interrupt", title="◔ Kilo CLI")
    assert not interrupt_is_safe(root, footer="ctrl+p commands")
    assert not interrupt_is_safe(root, title="Kilo CLI | Carts")
    assert not interrupt_is_safe(root, title="")
    root.say("Done").close(finish="stop")
    assert not interrupt_is_safe(root)


def test_an_untitled_session_is_told_only_from_those_that_its_process_cannot_have_run(home):
    store = kilo.store_in(home, start=START)
    earlier = store.session(UNTITLED).prompt().request()
    later = kilo.store_in(home, start=START + 600).session(UNTITLED).prompt().request()
    assert not interrupt_is_safe(earlier) and not interrupt_is_safe(later)
    assert interrupt_is_safe(later, started=START + 590)
    assert not interrupt_is_safe(earlier, started=START + 590)
