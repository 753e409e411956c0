"""The real deck in one tmux server, attached to stand-ins for agents in another."""

import os
import shutil
import signal
import subprocess

import psutil
import pytest

from tests.support.running import until

BRACKETED, APPLICATION_KEYS, MOUSE = "\x1b[?2004h", "\x1b[?1h", "\x1b[?1002h\x1b[?1006h"


def attach(desk, *arguments, key="a", showing="ready", **options):
    deck = desk.deck(*arguments, **options)
    desk.shows(deck, "   Work on root")
    until(lambda: "reading history" not in desk.text(deck))  # by then its process has been found
    desk.keys(deck, key)
    desk.shows(deck, showing)
    return deck


def row_of(desk, deck, text):
    return desk.shows(deck, text).partition(text)[0].count("\n")


def process_of(desk, deck):
    return psutil.Process(int(desk.fact(deck, "pane_pid"))).children()[0]


def test_colours_and_wide_characters_arrive_under_the_real_title(system, tmux, desk, home):
    talk = tmux.agent(home, greeting="\x1b[31mred\x1b[0m 日本語|e\u0301 \x1b[1;48;5;21mblue\x1b[0m\r\n")
    deck = attach(desk)
    desk.shows(deck, f"tmux pane {talk.pane} (0:0.0) on local", "red 日本語|e\u0301 blue")
    until(lambda: all(code in desk.text(deck, "-e") for code in ("\x1b[31m", "\x1b[48;5;21mblue")))


def test_every_key_but_one_reaches_the_program(tmux, desk, home):
    talk = tmux.agent(home, greeting=APPLICATION_KEYS + BRACKETED)
    deck = attach(desk)
    same = [bytes([code]) for code in range(128) if code not in (0x1B, 0x1D)]
    same += [
        b"\x1bb",
        b"\x1bf",
        b"\x1b\r",
        b"\x1b\x7f",
        b"\x1b.",
        b"\x1b[Z",
        b"\x1b[1;5C",
        b"\x1b[3~",
        b"\x1bOP",
    ]
    same += [b"\x1b[5~", b"\x1b[24~", b"\x1b[1~", "é語".encode(), b"\x1b[200~one\rtwo\x1b[201~"]
    changed = {b"\x1b[A": b"\x1bOA", b"\x1b[99;5u": b"\x03", b"\x1b[13;2u": b"\x1b\r", b"\x1b": b"\x1b"}
    desk.raw(deck, b"".join([*same, *changed]))
    expected = b"".join([*same, *changed.values()])
    until(lambda: len(talk.typed()) >= len(expected))
    assert talk.typed() == expected
    desk.raw(deck, b"\x1dq")
    desk.shows(deck, "ended with 0")
    assert talk.typed() == expected


def test_the_mouse_reaches_a_program_that_asks_for_it(tmux, desk, home):
    talk = tmux.agent(home, greeting=MOUSE)
    deck = attach(desk)
    until(lambda: row_of(desk, deck, "(0:0.0)") == 22)
    until(lambda: row_of(desk, deck, "ready") == 23)
    y = 26
    desk.raw(deck, b"\x1b[<0;5;%dM\x1b[<32;6;%dM\x1b[<0;6;%dm\x1b[<64;6;%dM" % (y, y, y, y))
    until(lambda: b"<64" in talk.typed())
    assert talk.typed() == b"\x1b[<0;5;3M\x1b[<32;6;3M\x1b[<0;6;3m\x1b[<64;6;3M"


def test_the_wheel_scrolls_back_and_a_key_returns(tmux, desk, home):
    talk = tmux.agent(home, greeting="".join(f"line {number}.\r\n" for number in range(100)))
    deck = attach(desk)
    until(lambda: row_of(desk, deck, "(0:0.0)") == 22)
    desk.raw(deck, b"\x1b[<64;5;30M" * 40)
    desk.shows(deck, "line 0.", "90 lines back")
    assert tmux.fact(talk.pane, "pane_in_mode") == "0"
    desk.keys(deck, "z")
    desk.shows(deck, "line 99.")


def test_vim_is_usable_in_a_narrow_deck(tmux, desk, home):
    vim = [shutil.which("vim.tiny") or "vi", "-u", "NONE", "-N", "-n", home / "note"]
    talk = tmux.agent(home, vim, size=(100, 40))
    deck = attach(desk, size=(34, 20), showing="~")
    desk.keys(deck, "i", "x" * 60 + " far right")
    desk.shows(deck, "far right")
    desk.keys(deck, "Escape")
    until(lambda: "INSERT" not in tmux.text(talk.pane))
    desk.keys(deck, ":wq", "Enter")
    desk.shows(deck, "ended")
    assert (home / "note").read_text() == "x" * 60 + " far right\n"


def test_the_split_is_resized_zoomed_and_closed(tmux, desk, home):
    tmux.agent(home)
    deck = attach(desk)
    until(lambda: row_of(desk, deck, "(0:0.0)") == 22)  # just as tall as the pane
    desk.keys(deck, "C-]", "}")
    until(lambda: row_of(desk, deck, "(0:0.0)") == 18)
    desk.raw(deck, b"\x1b[<0;100;19M")
    until(lambda: desk.raw(deck, b"\x1b[<32;100;11M") or row_of(desk, deck, "(0:0.0)") == 10)
    desk.raw(deck, b"\x1b[<0;100;11m")
    desk.keys(deck, "m")
    until(lambda: row_of(desk, deck, "(0:0.0)") == 3)
    desk.keys(deck, "C-]", "Escape")
    until(lambda: "tmux pane %0 (" not in desk.text(deck) and "AGENT" in desk.text(deck))
    until(lambda: not tmux.clients())


@pytest.mark.parametrize("key", ["a", "A"])
def test_other_clients_notice_nothing_even_if_deck_is_killed(tmux, desk, home, key):
    tmux.start(["cat"], size=(150, 50))
    tmux("set-environment", "-t", "$0", "SSH_AUTH_SOCK", "/the/users/agent")
    flood = ["sh", "-c", "echo ready; read go; exec yes 'ready or not'"]
    talk = tmux.agent(home, flood, how=("new-window",))
    tmux("split-window", "-t", talk.pane, "cat")
    desk.start(["env", "-u", "TMUX", *tmux.argv, "attach", "-E"], size=(150, 51))
    [user] = until(tmux.clients)
    before = tmux.arrangement()
    deck = attach(desk, key=key)
    desk.keys(deck, "Enter")
    desk.shows(deck, "ready or not")
    assert set(before[0].split("\n")) <= set(tmux.arrangement()[0].split("\n"))
    assert len(tmux.clients()) == 2
    process_of(desk, deck).kill()
    until(lambda: tmux.clients() == [user] and tmux.arrangement() == before)


def test_a_stopped_deck_does_not_hold_the_program_up(tmux, desk, home):
    talk = tmux.agent(home, ["sh", "-c", "echo ready; read go; seq 300000; echo through; exec cat"])
    deck = attach(desk)
    os.kill(process_of(desk, deck).pid, signal.SIGSTOP)
    tmux.keys(talk.pane, "Enter")
    tmux.shows(talk.pane, "through")


def test_keys_are_held_back_where_they_would_go_astray(tmux, desk, home):
    talk = tmux.agent(home)
    neighbour = tmux.agent(home, session="other", how=("split-window", "-t", talk.pane))
    deck = attach(desk, size=(160, 36))
    tmux("set", "-w", "-t", talk.pane, "synchronize-panes", "on")
    desk.keys(deck, "1")
    desk.shows(deck, "keys are off: synchronize-panes")
    desk.keys(deck, "C-]")
    desk.shows(deck, "m zoom")
    tmux("set", "-w", "-t", talk.pane, "synchronize-panes", "off")
    desk.keys(deck, "a", "2")
    assert until(talk.typed) == b"2" and neighbour.typed() == b""


def test_read_only_types_nothing(tmux, desk, home):
    talk = tmux.agent(home, greeting=MOUSE)
    deck = attach(desk, "--read-only")
    until(lambda: row_of(desk, deck, "(0:0.0)") == 22)
    desk.raw(deck, b"y\r\x1b[200~paste\x1b[201~\x1b[<0;5;30M\x1b[<0;5;30m")
    desk.raw(deck, b"\x1b[<0;100;23M")  # the title moves once the clicks before it have been taken
    until(lambda: desk.raw(deck, b"\x1b[<32;100;21M") or row_of(desk, deck, "(0:0.0)") == 20)
    desk.raw(deck, b"\x1b[<0;100;21m\x1ds")
    desk.shows(deck, "read-only, so it types nothing")
    desk.keys(deck, "A")
    desk.shows(deck, "read-only   ctrl+] leaves")
    desk.keys(deck, "y", "Enter", "C-]")
    desk.shows(deck, "AGENT")
    tmux.keys(talk.pane, ".")
    assert until(talk.typed) == b"."


def test_a_pane_on_another_host(tmux, desk, box):
    talk = tmux.agent(box.home)
    deck = attach(desk)
    desk.shows(deck, f"tmux pane {talk.pane} (0:0.0) on box")
    desk.keys(deck, "hello")
    desk.shows(deck, "hello")
    desk.keys(deck, "C-]", "A")
    desk.shows(deck, "on box   ctrl+] leaves")
    desk.keys(deck, "!")
    desk.shows(deck, "hello!")
    process_of(desk, deck).kill()
    until(lambda: not tmux.clients() and tmux("list-sessions", "-F", "#{session_name}") == "0")
    assert talk.typed() == b"hello!"


def test_a_side_pane_moves_the_focus_instead(tmux, home):
    talk = tmux.agent(home, size=(160, 30))
    tmux("new-window", "cat")
    deck = tmux.deck(how=("split-window", "-h"))
    tmux.shows(deck, "○   Work on root")
    tmux.keys(deck, "a")
    tmux.shows(deck, "Moved to tmux pane")
    assert tmux.fact("$0", "pane_id") == talk.pane and not tmux.clients()


@pytest.mark.parametrize(("how", "keys"), [(("new-window",), "C-b l"), (("new-session",), "C-b L")])
def test_a_side_pane_that_goes_out_of_sight_says_how_to_come_back(tmux, desk, home, how, keys):
    talk = tmux.agent(home, size=(160, 30))
    beside = tmux(*how, "-d", "-P", "-F", "#{pane_id}", "cat")
    deck = tmux.deck(how=("split-window", "-h", "-t", beside))
    user = desk.start(["env", "-u", "TMUX", *tmux.argv, "attach", "-E", "-t", deck], size=(160, 31))
    desk.shows(user, "Work on root")
    tmux.keys(deck, "a")
    desk.shows(user, f"To go back to deck: {keys}")
    desk.keys(user, *keys.split())
    desk.shows(user, "Work on root")
    assert talk.typed() == b""


def test_deck_attach_fills_the_screen_and_restores_it(system, tmux, desk, home):
    talk = tmux.agent(home)
    deck = desk.deck("attach", "roo")
    desk.shows(deck, "ready")
    desk.keys(deck, "hi")
    desk.shows(deck, "hi")
    desk.keys(deck, "C-]")
    desk.shows(deck, "ended with 0")
    assert talk.typed() == b"hi" and desk.fact(deck, "alternate_on") == "0"
    until(lambda: tmux("list-sessions", "-F", "#{session_name}") == "0")


@pytest.mark.parametrize("arguments", [(), ("attach", "root")])
def test_being_ended_on_the_full_screen_restores_the_terminal(tmux, desk, home, arguments):
    tmux.agent(home)
    deck = desk.deck(*arguments) if arguments else attach(desk, key="A")
    desk.shows(deck, "ready")
    process_of(desk, deck).terminate()
    desk.shows(deck, "ended with 143")
    modes = subprocess.run(["stty", "-F", desk.fact(deck, "pane_tty"), "-a"], capture_output=True, text=True)
    assert " icanon" in modes.stdout and desk.fact(deck, "alternate_on") == "0"


def test_being_ended_after_the_full_screen_restores_the_terminal(tmux, desk, home):
    tmux.agent(home)
    deck = attach(desk, key="A")
    desk.keys(deck, "C-]")
    desk.shows(deck, "AGENT")
    process_of(desk, deck).terminate()
    desk.shows(deck, "ended with 143")
    assert desk.fact(deck, "alternate_on") == "0"


def test_a_double_click_attaches_and_a_click_elsewhere_leaves(tmux, desk, home):
    tmux.agent(home)
    deck = desk.deck()
    y = row_of(desk, deck, "○   Work on root") + 1
    desk.raw(deck, b"\x1b[<0;9;%dM\x1b[<0;9;%dm" % (y, y) * 2)
    desk.shows(deck, "ready")
    desk.shows(deck, "leave the terminal")
    desk.raw(deck, b"\x1b[<0;9;%dM\x1b[<0;9;%dm" % (y + 3, y + 3))
    desk.shows(deck, "a type")
    desk.raw(deck, b"\x1b[<0;9;30M\x1b[<0;9;30m")
    desk.shows(deck, "leave the terminal")
    desk.raw(deck, b"\x1b[<0;9;30M\x1b[<0;9;30m")
    desk.keys(deck, "typed")
    desk.shows(deck, "typed", "leave the terminal")
