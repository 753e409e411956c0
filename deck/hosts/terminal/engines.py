"""What each engine's own command line and keyboard offer."""

import re
from typing import NamedTuple

ESCAPE = b"\x1b"
_ID = re.compile(r"[A-Za-z0-9][A-Za-z0-9_.-]{0,199}")


class Manners(NamedTuple):
    join: tuple[str, ...] = ()  # followed by a job's id: shows a session that runs elsewhere
    resume: tuple[str, ...] = ()  # followed by a session's id: starts a process for it
    headless: tuple[str, ...] = ()  # arguments with which it reads no keys
    interrupt: tuple[bytes, ...] = (ESCAPE,)


_MANNERS = {
    "claude": Manners(("claude", "attach"), ("claude", "--resume"), ("-p", "--print")),
    "codex": Manners(("codex", "resume"), ("codex", "resume"), ("exec", "e", "review", "app-server")),
    "opencode": Manners((), ("opencode", "--session"), ("run", "serve", "web", "acp"), (ESCAPE, ESCAPE)),
    "omp": Manners((), ("omp", "--resume"), ("-p", "--print", "--mode")),
    "pi": Manners((), ("pi", "--session"), ("-p", "--print", "--mode")),
}


def manners_of(engine: str) -> Manners:
    return _MANNERS.get(engine, Manners())


def command_for(words: tuple[str, ...], name: str) -> tuple[str, ...]:
    """Empty if the engine has no such command, or if the id could be taken for an option or a path."""
    return (*words, name) if words and _ID.fullmatch(name) else ()
