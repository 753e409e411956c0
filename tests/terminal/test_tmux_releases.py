"""Working with whichever tmux the user runs, and with GNU screen."""

import os
import shutil

import pytest

from deck.control.desktop import sequence
from deck.control.occupant import find_pane
from deck.control.tmux import NotTyped, Server, keeping_active_pane, list_panes, show_message, type_into
from deck.hosts.local import Local
from deck.model.problems import UserError
from deck.sources.live.processes import SystemProcesses, tmux_program
from tests.support.running import until


@pytest.fixture
def old_tmux(home):
    path = home / "bin/tmux"
    path.parent.mkdir()
    path.write_text('#!/bin/sh\n[ "$1" = -V ] && echo "tmux 3.1c" && exit\necho "[-S socket]" >&2\nexit 1\n')
    path.chmod(0o700)
    return path


async def test_the_servers_own_executable_is_run(tmux, home, old_tmux, monkeypatch):
    talk = tmux.agent(home)
    with monkeypatch.context() as patch:
        patch.setenv("PATH", f"{old_tmux.parent}:{os.environ['PATH']}")
        pane, _ = await find_pane(Local(), SystemProcesses().terminal(talk.pid))
    assert pane.id == talk.pane


@pytest.mark.skipif(not os.path.exists("/proc/self/exe"), reason="only Linux can run a deleted file")
async def test_a_server_is_reached_after_an_upgrade_removed_its_file(tmux, home):
    tmux.argv[0] = shutil.copy(shutil.which("tmux"), home)
    talk = tmux.agent(home)
    os.unlink(tmux.argv[0])
    tmux.argv[0] = "tmux"
    pane, _ = await find_pane(Local(), SystemProcesses().terminal(talk.pid))
    assert pane.server.program == f"/proc/{tmux.fact(talk.pane, 'pid')}/exe"


@pytest.mark.parametrize(
    "variable", ["", "/socket", "/socket,x,0", pytest.param(f"/socket,{os.getpid()},0", id="python")]
)
def test_a_process_that_is_no_tmux_is_never_run_as_one(variable):
    assert tmux_program(variable) == ""


async def test_an_old_tmux_is_named_as_the_cause(old_tmux):
    with pytest.raises(UserError, match=r"needs tmux 3\.2 or later, and this is 3\.1"):
        await list_panes(Local(), Server("/socket", str(old_tmux)))


async def test_the_active_pane_is_put_back_where_clients_share_it(tmux):
    users = tmux.start(["cat"])
    agents = tmux.start(["cat"], how=("split-window", "-t", users))
    pane = next(one for one in await list_panes(Local(), Server(tmux.socket)) if one.id == agents)
    async with keeping_active_pane(Local(), pane._replace(version=(3, 8))):
        tmux("select-pane", "-t", agents)
    assert tmux.fact(users, "pane_active") == "1"


async def test_a_message_names_no_client_to_the_release_that_refuses_one(tmux, old_tmux):
    old_tmux.write_text('#!/bin/sh\ncase " $* " in *" -c "*) exit 1 ;; esac\n')
    tmux.start(["cat"])
    [pane] = await list_panes(Local(), Server(tmux.socket))
    pane = pane._replace(server=Server(tmux.socket, str(old_tmux)))
    await show_message(Local(), pane._replace(version=(3, 2)), "/dev/pts/1", "Back")
    with pytest.raises(UserError):
        await show_message(Local(), pane._replace(version=(3, 3)), "/dev/pts/1", "Back")


async def test_tmux_expands_nothing_in_keys_or_a_paste(tmux, home):
    """Some releases print a command in braces, and then parse that again."""
    talk, typed = tmux.agent(home), b""
    [pane] = await list_panes(Local(), Server(tmux.socket))
    words = r"""~ ~root $HOME ; a; a\; \ %if #{pid} { } ' " A=b -b é語"""
    for text in map(str.encode, [*words.split(), "~/a b", "${HOME} x", "$1 \t'x'"]):
        for command in (pane.pasting(text), pane.typing(text)):
            await type_into(Local(), pane, command)
            typed += text
    until(lambda: len(talk.typed()) >= len(typed))
    assert talk.typed() == typed
    for other in (pane._replace(pid="1"), pane._replace(id="%99")):
        with pytest.raises(NotTyped):
            await type_into(Local(), other, other.pasting(b"secret"))
    assert not tmux("list-buffers")


def test_gnu_screen_gets_its_own_wrapper_and_no_character_that_it_would_cut():
    assert sequence("auto", "screen-256color", "a\u011b") == "\x1bP\x1b]9;deck: a?\x07\x1b\\"
    assert max(map(len, sequence("osc777", "screen", "a" * 300).split("\x1b\\"))) < 210
