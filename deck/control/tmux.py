"""tmux on any host, used so that its other clients notice nothing."""

import re
import secrets
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager, suppress
from typing import NamedTuple

from deck.hosts.transport import Transport, run
from deck.model.problems import UserError
from deck.model.prompts import Unconfirmed
from deck.model.text import brief

_LISTING = (
    "#{pane_id} #{window_id} #{session_id} #{pane_pid} #{pane_dead} #{window_panes} #{window_zoomed_flag} "
    "#{pane_active} #{version} #{pane_tty} #{session_name}:#{window_index}.#{pane_index}"
)
_LISTED = re.compile(
    r"^(%\d+) (@\d+) (\$\d+) (\d+) 0 (\d{1,9}) ([01]) ([01]) (\S*) (\S+) (.*)$", re.MULTILINE | re.ASCII
)

OLDEST = (3, 2)
SHARES_ACTIVE_PANE = (3, 8)  # from this release on, a client cannot have an active pane of its own

RUN_SCRIPT = ("source-file", "-")  # the server runs it once the client's input has ended
CURSOR = "#{cursor_x} #{cursor_y} #{cursor_flag}"
TYPED, MOVED, HELD = "typed", "moved", "held"
HOLD = "@deck_hold"  # the pane option that names who has turned its input off: see `pane_hold`
OBSTACLES = {
    "gone": "the pane has closed, or runs something else now",
    "mode": "the pane is in copy mode or a menu, which would swallow the keys",
    "synchronized": "synchronize-panes is on, so other panes would get the keys too",
    "off": "the pane's input is turned off",
    HELD: "a deck is answering a prompt in the pane",
}


class NotTyped(UserError):
    """tmux itself says that it typed nothing."""


class CursorMoved(NotTyped):
    """Nothing was typed, because the screen has changed since it was captured."""


class Server(NamedTuple):
    socket: str
    program: str = ""  # its own executable. A client of another release may fail to talk to it


class Pane(NamedTuple):
    """Its ids hold only digits after their sign, so they are safe in a command."""

    server: Server
    id: str
    window: str
    session: str
    pid: str  # of its first process, which changes if it is respawned
    beside_others: bool
    tty: str
    name: str  # outside text
    active: bool
    version: tuple[int, ...]  # of its server; empty if that is unknown
    cursor: tuple[int, int, bool] | None = None  # if set, keys go only while `CURSOR` reads so
    landmarks: tuple[tuple[str, int], ...] = ()  # and only while each pattern is first found on that line
    hold: str = ""  # this deck's, if it has one

    @property
    def obstacle(self) -> str:
        """A format that gives the key in OBSTACLES of what would send typing astray, or nothing."""
        tests = {
            f"#{{||:#{{pane_dead}},#{{!=:#{{pane_pid}},{self.pid}}}}}": "gone",
            "pane_in_mode": "mode",
            "#{&&:#{pane_synchronized},#{!=:#{window_panes},1}}": "synchronized",
            f"#{{!=:#{{{HOLD}}},{self.hold}}}": HELD,
        }
        if not self.hold:
            tests["pane_input_off"] = "off"
        if self.landmarks:
            found = " ".join(f"#{{C:{pattern}}}" for pattern, _ in self.landmarks)
            tests[f"#{{!=:{found},{' '.join(str(line) for _, line in self.landmarks)}}}"] = MOVED
        if self.cursor:
            x, y, visible = self.cursor
            tests[f"#{{!=:{CURSOR},{x} {y} {visible:d}}}"] = MOVED
        return "".join(f"#{{?{test},{name}," for test, name in tests.items()) + "}" * len(tests)

    def typing(self, keys: bytes) -> str:
        return self.guarded(f"send-keys -t '{self.id}' -H {keys.hex(' ')}")

    def pasting(self, text: bytes) -> str:
        """Bracketed if the program has asked for that, which only tmux knows."""
        buffer = f"deck-{secrets.token_hex(4)}"
        escaped = "".join([f"\\{byte:03o}" for byte in text])
        paste = self.guarded(f"paste-buffer -d -p -b {buffer} -t '{self.id}'", f"delete-buffer -b {buffer}")
        # The text stays outside the braces: tmux 3.2 parses those twice, and then trips on a leading `%`.
        return f'set-buffer -b {buffer} -- "{escaped}" ; {paste}'

    def guarded(self, command: str, otherwise: str = "") -> str:
        """The server checks and types in one step. It prints TYPED, or the obstacle."""
        if self.hold:
            command = f"select-pane -e -t '{self.id}' ; {command} ; select-pane -d -t '{self.id}'"
        about = f"-t '{self.id}' '{self.obstacle}'"
        refusal = f"{otherwise} ; display -p {about}" if otherwise else f"display -p {about}"
        return f"if -F {about} {{ {refusal} }} {{ {command} ; display -p {TYPED} }}"


def tmux(server: Server, *words: str) -> list[str]:
    """-N: never start a server."""
    return [server.program or "tmux", "-u", "-N", "-S", server.socket, *words]


def joined(*commands: Sequence[str]) -> list[str]:
    """As arguments of one client. tmux takes a `;` at the end of any argument for the end of a command."""
    return [word for one in commands for word in (";", *(re.sub(r";\Z", r"\\;", word) for word in one))][1:]


async def ask(transport: Transport, server: Server, *words: str, stdin: str = "") -> str:
    done = await run(transport, tmux(server, *words), stdin.encode(), timeout=10)
    if done.status:
        said = await run(transport, [server.program or "tmux", "-V"], timeout=10)
        version = _version_in(said.output.decode(errors="replace"))
        if version and version < OLDEST:
            raise UserError("deck needs tmux {}.{} or later, and this is {}.{}".format(*OLDEST, *version))
        raise UserError(f"tmux: {done.exit_message}")
    return done.output.decode(errors="replace")


async def run_script(transport: Transport, server: Server, script: str) -> str:
    return await ask(transport, server, *RUN_SCRIPT, stdin=f"{script}\n")


def _version_in(text: str) -> tuple[int, ...]:
    """From "tmux 3.3a" or "next-3.8". OpenBSD's tmux gives the system's version, which says nothing."""
    found = re.match(r"(?:tmux )?(?:next-)?(\d{1,3})\.(\d{1,3})", text)
    return tuple(map(int, found.groups())) if found else ()


async def list_panes(transport: Transport, server: Server) -> list[Pane]:
    """A pane is listed once for each session that has its window."""
    listed = _LISTED.findall(await ask(transport, server, "list-panes", "-a", "-F", _LISTING))
    return [
        Pane(
            server,
            pane,
            window,
            session,
            pid,
            beside_others=int(count) > 1 and zoomed == "0",
            tty=tty,
            name=brief(name),
            active=active == "1",
            version=_version_in(version),
        )
        for pane, window, session, pid, count, zoomed, active, version, tty, name in listed
    ]


async def type_into(transport: Transport, pane: Pane, command: str) -> str:
    """`command` is from `Pane.typing`, `Pane.pasting` or `Pane.guarded`. Returns what tmux printed.

    Raises NotTyped if it is certain that nothing was typed, and otherwise Unconfirmed.
    """
    try:
        printed = await run_script(transport, pane.server, command)
    except UserError as error:
        raise Unconfirmed(str(error)) from None
    said = printed.split()
    if MOVED in said or HELD in said:
        raise CursorMoved(OBSTACLES[HELD] if HELD in said else "its screen keeps changing")
    if TYPED not in said:
        raise NotTyped(next((OBSTACLES[word] for word in said if word in OBSTACLES), OBSTACLES["gone"]))
    return printed


async def list_clients(transport: Transport, server: Server, session: str) -> list[tuple[str, str]]:
    """The tty and TERM of each terminal that shows the session. The last used comes first."""
    layout = "#{client_activity} #{client_control_mode} #{client_tty} #{client_termname}"
    said = await ask(transport, server, "list-clients", "-t", session, "-F", layout)
    found = re.findall(r"^(\d+) 0 (/dev/\S+) (.*)$", said, re.MULTILINE)
    return [(tty, term) for _, tty, term in sorted(found, key=lambda client: -int(client[0]))]


async def keys_for(transport: Transport, pane: Pane, command: str) -> str:
    """The keys that run the command in the pane's session, such as "C-b l". With none, the command."""
    words = ("display-message", "-p", "-t", pane.session, "#{prefix}", ";", "list-keys")
    prefix, _, bindings = (await ask(transport, pane.server, *words)).partition("\n")
    pattern = rf"^bind-key +(?:-r +)?-T (prefix|root) +\\?(\S+) +{re.escape(command)}$"
    if found := re.search(pattern, bindings, re.MULTILINE):
        return f"{prefix} {found[2]}" if found[1] == "prefix" else found[2]
    return f"tmux {command}"


async def show_message(transport: Transport, pane: Pane, client: str, text: str) -> None:
    """In that terminal's status line, until a key is pressed or three seconds pass."""
    literal = text.replace("#", "##").replace("%", "%%")
    # 3.2 refuses -c, although its manual has it. Without it, tmux takes the terminal that was last used.
    target = [] if pane.version == (3, 2) else ["-c", client]
    await ask(transport, pane.server, "display-message", "-d", "3000", *target, f"{literal} ")


@asynccontextmanager
async def keeping_active_pane(transport: Transport, pane: Pane) -> AsyncIterator[None]:
    """Where showing a pane makes it active for every client, puts the one that was active back afterwards."""
    shared = pane.version >= SHARES_ACTIVE_PANE and not pane.active
    panes = await list_panes(transport, pane.server) if shared else []
    before = next((one for one in panes if one.window == pane.window and one.active), None)
    try:
        yield
    finally:
        if before:
            restore = ["if", "-F", "-t", pane.id, "#{pane_active}", f"select-pane -t '{before.id}'"]
            with suppress(UserError, OSError):  # either pane may have closed
                await ask(transport, pane.server, *restore)


def full_screen_argv(pane: Pane, title: str, *, read_only: bool) -> list[str]:
    """A session of deck's own, which borrows the pane's window and ends with its client."""
    session = f"deck-{secrets.token_hex(4)}"
    own, flags = f"={session}:", "ignore-size,active-pane"
    if read_only:
        flags += ",read-only"
    commands = [
        ["new-session", "-E", "-s", session, "-f", flags, "cat", "-"],
        ["set", "-t", own, "destroy-unattached", "on"],
        ["set", "-t", own, "detach-on-destroy", "on"],
        ["link-window", "-k", "-s", pane.window, "-t", f"{own}^"],
        ["set", "-t", own, "status", "on"],
        ["set", "-t", own, "status-format[0]", f" {re.sub('[#%]', lambda sign: sign[0] * 2, title)} "],
        ["select-pane", "-t", f"{own}{pane.window}.{pane.id}"],
    ]
    return tmux(pane.server, *joined(*commands))
