import asyncio
import os
import shutil
import signal
import subprocess
import tempfile

import psutil
import pytest

from deck.hosts.local import Local
from deck.hosts.ssh.login_shell import command_line, ssh_argv
from deck.hosts.transport import Pty, run
from deck.model.problems import UserError
from tests.support.running import PATIENCE, eventually

AWKWARD = [
    "",
    "a b",
    "it's",
    "$(touch made)",
    "`x`;",
    "\\'",
    "\\n\\c",
    "two\nlines\n",
    "!!",
    "-oX",
    "é世",
    "%s*~",
]
PRINT_EACH = ["printf", "%s\\0"]


@pytest.fixture(params=["local", "builtin asyncssh", "builtin sshd", "system asyncssh", "system sshd"])
def transport(request, network, listener):
    if request.param == "local":
        return listener().transport("local")
    client, server = request.param.split()
    box = network.host("box", request.getfixturevalue("sshd") if server == "sshd" else server)
    (box.home / ".bashrc").write_text("echo Welcome; printf 'no newline'\n")
    return listener("box", client=client).transport("box")


async def read_until(stream, wanted):
    seen = b""
    while wanted not in seen:
        data = await asyncio.wait_for(stream.read(), PATIENCE)
        assert data, seen
        seen += data
    return seen


async def test_arguments_input_and_status_pass_unchanged_and_chatter_does_not(transport):
    done = await run(transport, [*PRINT_EACH, *AWKWARD])
    assert done.output.decode().split("\0")[:-1] == AWKWARD
    content = bytes(range(256)) * 12_000
    assert (await run(transport, ["cat"], content))[:2] == (0, content)
    assert await run(transport, ["sh", "-c", "echo oh no >&2; exit 3"]) == (3, b"", "oh no")
    assert (await run(transport, ["no-such-program"])).status == 127


async def test_a_pty_has_its_size_and_keys_and_ends_with_its_program(transport):
    script = 'echo "$TERM $(stty size)"; read a; trap "echo stopped; exit 5" INT; echo "got $a"; '
    script += "while :; do stty size; sleep 0.05; done"
    stream = await transport.open(["sh", "-c", script], Pty(90, 20, "vt220"))
    assert await read_until(stream, b"\n") == b"vt220 20 90\r\n"
    stream.write(b"~.\r")
    await read_until(stream, b"got ~.")
    stream.resize(61, 17)
    await read_until(stream, b"17 61")
    stream.write(b"\x03")
    await read_until(stream, b"stopped")
    while await stream.read():
        pass
    assert await stream.wait() == 5
    await stream.close()


async def test_ctrl_c_reaches_a_program_although_deck_was_started_ignoring_it():
    before = signal.signal(signal.SIGINT, signal.SIG_IGN)
    try:
        stream = await Local().open(["sh", "-c", "echo up; exec sleep 20"], Pty(80, 24))
    finally:
        signal.signal(signal.SIGINT, before)
    await read_until(stream, b"up")
    stream.write(b"\x03")
    assert await stream.wait() != 0
    await stream.close()


async def test_closing_a_pty_ends_its_program(transport):
    stream = await transport.open(["sh", "-c", "echo $$; exec sleep 60"], Pty(80, 24))
    pid = int(await read_until(stream, b"\n"))
    await stream.close()
    await eventually(lambda: not is_running(pid))


async def test_a_session_that_shares_decks_connection_outlives_it(network, listener, sshd):
    with tempfile.TemporaryDirectory() as folder:  # a socket's path must be short
        network.host("box", sshd, config=f"ControlMaster auto\nControlPath {folder}/shared")
        decks = await listener("box", client="system").transport("box").open(["cat"])
        users = await Local().open(ssh_argv("box", "echo up; cat"))
        await read_until(users, b"up")
        await decks.close()
        users.write(b"still here")
        await read_until(users, b"still here")
        await users.close()


def test_on_a_pty_the_program_starts_only_once_the_mark_has_been_answered():
    line = command_line(["cat"], Pty(80, 24))
    done = subprocess.run(["sh", "-c", line], input=b"\ntyped", capture_output=True, check=True)
    assert done.stdout == b"\x1edeck\x1etyped"


def is_running(pid):
    try:
        return psutil.Process(pid).status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


@pytest.mark.parametrize("shell", list(filter(shutil.which, ["sh", "bash", "zsh", "fish", "tcsh"])))
def test_no_login_shell_reads_the_arguments(shell, tmp_path):
    line = command_line([*PRINT_EACH, *AWKWARD, os.fsdecode(b"\xff")])
    done = subprocess.run([shell, "-c", line], capture_output=True, cwd=tmp_path, check=True)
    assert done.stdout.endswith(b"".join(word + b"\0" for word in [*map(str.encode, AWKWARD), b"\xff"]))
    assert not (tmp_path / "made").exists()


@pytest.mark.parametrize("name", ["-oProxyCommand=x", "a b", "a;b", "$(x)", "", "me@-x", "a\n", "a:99999"])
async def test_a_name_that_could_be_more_than_a_name_is_refused(name, listener):
    with pytest.raises(UserError, match="is not a host"):
        listener(name)


async def test_only_named_hosts_are_reached(listener):
    with pytest.raises(UserError, match="not one of your hosts"):
        listener().transport("elsewhere")
