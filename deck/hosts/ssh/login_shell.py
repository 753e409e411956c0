"""SSH gives a login shell one line of text. This carries an argv through any such shell, unread."""

import os
import pwd
import re
from collections.abc import Sequence
from pathlib import Path

from deck.config.sections.hosts import address_of
from deck.hosts.transport import Pty, Stream
from deck.model.problems import UserError

LOGIN_OUTPUT_LIMIT = 1 << 20
KEEP_ALIVE, MISSED_KEEP_ALIVES = 6, 2  # seconds of silence, and how often

_MARK = b"\x1edeck\x1e"
_PRINT_MARK = r'printf "\036deck\036"; '
# tmux starts by flushing its terminal, which would drop a mark that the server had not yet read.
_PRINT_MARK_AND_WAIT = f"stty -echo; {_PRINT_MARK}read -r word; stty echo; "
# Within single quotes, sh, fish and csh disagree about these, so they travel as octal escapes.
_UNSAFE = re.compile(rb"[^ -~]|['\\!]")
_UNESCAPE = 'for word do shift; word=$(printf %b. "$word"); set -- "$@" "${word%.}"; done; '
# A command runs without the PATH of a login.
_WIDEN_PATH = (
    'export PATH="${PATH:+$PATH:}$HOME/.local/bin:$HOME/bin:/usr/local/bin:/opt/homebrew/bin:/usr/bin:/bin"; '
)


def command_line(argv: Sequence[str], pty: Pty | None = None) -> str:
    """The program's output follows a mark, for `skip_login_output` to find."""
    if any("\0" in word for word in argv):
        raise UserError("a command cannot hold a null character")
    escaped = (_UNSAFE.sub(lambda byte: b"\\0%03o" % byte[0][0], os.fsencode(word)).decode() for word in argv)
    script = f'{_UNESCAPE}{_WIDEN_PATH}{_PRINT_MARK_AND_WAIT if pty else _PRINT_MARK}exec "$@"'
    return " ".join(["exec /bin/sh -c", *(f"'{word}'" for word in (script, "deck", *escaped))])


async def skip_until(stream: Stream, mark: bytes) -> bytes | None:
    """What came after the mark, in the same read. None if the stream ends first."""
    heard, count = b"", 0
    while mark not in heard:
        if count > LOGIN_OUTPUT_LIMIT:
            raise UserError("it prints without end, and not in deck's wire format")
        if not (data := await stream.read()):
            return None
        heard, count = heard[-len(mark) :] + data, count + len(data)
    return heard.partition(mark)[2]


async def skip_login_output(stream: Stream, pty: Pty | None) -> Stream:
    """The stream from the mark on. If the mark never comes, the error is the stream's exit message."""
    try:
        rest = await skip_until(stream, _MARK)
    except BaseException:
        await stream.close()
        raise
    if rest is None:
        raise UserError(await stream.close())
    if pty:
        stream.write(b"\n")
    return _Resumed(stream, rest)


class _Resumed:
    def __init__(self, stream: Stream, unread: bytes) -> None:
        self._stream, self._unread = stream, unread

    async def read(self) -> bytes:
        unread, self._unread = self._unread, b""
        return unread or await self._stream.read()

    def write(self, data: bytes) -> None:
        self._stream.write(data)

    def end_input(self) -> None:
        self._stream.end_input()

    def resize(self, columns: int, rows: int) -> None:
        self._stream.resize(columns, rows)

    async def wait(self) -> int:
        return await self._stream.wait()

    async def close(self) -> str:
        return await self._stream.close()


def system_ssh_advice(name: str) -> str:
    return f"If `ssh {name}` works, run: deck hosts add --system-ssh {name}"


def ssh_config() -> list[str]:
    """The user's config file, if there is one."""
    path = Path.home() / ".ssh" / "config"
    return [str(path)] if os.path.isfile(path) else []


def ssh_argv(name: str, line: str, *options: str) -> list[str]:
    """For the system's `ssh`. The user's port forwards are left to the user's own sessions."""
    host, user, port = address_of(name)
    argv = ["ssh", *options, "-oRemoteCommand=none", "-oClearAllForwardings=yes"]
    # OpenSSH ignores HOME, and a name must mean the same host to both kinds of SSH.
    if (config := ssh_config()) and str(Path.home()) != _home_in_passwd():
        argv += ["-F", *config]
    return [*argv, *(["-l", user] if user else []), *(["-p", str(port)] if port else []), "--", host, line]


def _home_in_passwd() -> str:
    try:
        return pwd.getpwuid(os.getuid()).pw_dir
    except KeyError:
        return ""
