"""What a deck and a host say to each other about starting and stopping an agent, and the checks on it."""

import re
from enum import StrEnum

from msgspec import Struct

from deck.control.prompt_text import check_not_command, check_size
from deck.model.observations import Terminal
from deck.model.problems import UserError
from deck.model.text import brief
from deck.sources.engine import Engine
from deck.sources.live.terminal import command_for

SESSION = "deck-agents"  # the tmux session that holds them
LONGEST_PROMPT = 120_000  # bytes. Linux allows 128 KiB in one argument
LONGEST_NAME = 200

_WORKTREE = re.compile(r"\w[\w.-]{0,63}", re.ASCII)


class Mode(StrEnum):
    NEW = "start"
    RESUME = "resume"
    FORK = "fork"


class Launch(Struct, frozen=True, kw_only=True):
    """An agent to start."""

    engine: str
    folder: str  # on its host. It may start with `~`
    mode: Mode = Mode.NEW
    session: str = ""  # the native id of what is resumed or forked
    prompt: str = ""
    name: str = ""
    worktree: str = ""


class Started(Struct, frozen=True):
    terminal: Terminal  # of the pane's first process, which becomes the engine's
    window: str  # as tmux names it: SESSION:INDEX
    agent: str = ""  # empty until the engine has a session
    asks_trust: bool = False
    repeated: bool = False  # an earlier request, whose answer was lost, had started it


class Process(Struct, frozen=True):
    pid: int
    started: float
    command: str


class StopPlan(Struct, frozen=True):
    """What stopping an agent would do."""

    processes: tuple[Process, ...]  # its own first, then those below it. Empty if it has only a server
    served: bool  # a server runs its turns. That is asked to stop them, and is never signalled


def command_of(launch: Launch, engine: Engine, new_id: str) -> list[str]:
    """The engine's argv. Raises UserError if the engine cannot do as asked."""
    line, is_new = engine.command_line, launch.mode is Mode.NEW
    words = {Mode.NEW: line.start, Mode.RESUME: line.resume, Mode.FORK: line.fork}[launch.mode]
    if not words:
        raise UserError(f"deck cannot {launch.mode} a session of {brief(launch.engine)}")
    argv = list(words if is_new else command_for(words, launch.session))
    if not argv:
        raise UserError(f"{brief(launch.session)!r} is not an id that {launch.engine} can be given")
    _check_text(launch, engine)
    if launch.prompt and not ((line.prompt or line.prompt_on_stdin) and (is_new or line.prompt_on_resume)):
        raise UserError(f"{launch.engine} takes no prompt here. Leave it out, and send it afterwards")
    # Some parsers take a lone word such as `update` for a subcommand, even after `--`.
    prompt = f"{launch.prompt} " if re.fullmatch(r"[\w-]+", launch.prompt) else launch.prompt
    options = [(line.new_id, new_id), (line.name, launch.name)] if launch.mode is not Mode.RESUME else []
    for template, value in (*options, (line.worktree, launch.worktree), (line.prompt, prompt)):
        if value:
            argv += [word.replace("{}", value) for word in template]
    return argv


def _check_text(launch: Launch, engine: Engine) -> None:
    text = launch.folder + launch.prompt + launch.name
    if "\0" in text or re.search("[\ud800-\udfff]", text):
        raise UserError("a prompt, name or folder must be valid text, with no null character")
    check_size(launch.prompt, LONGEST_PROMPT)
    check_not_command(launch.prompt, engine)
    if len(launch.name) > LONGEST_NAME:
        raise UserError(f"a name has at most {LONGEST_NAME} characters")
    worktree = launch.worktree
    if worktree and launch.mode is not Mode.NEW:
        raise UserError("only a new session can have a new worktree")
    if worktree and (not _WORKTREE.fullmatch(worktree) or ".." in worktree):
        raise UserError(
            "a worktree's name has up to 64 letters, digits, `_`, `.` and `-`, and starts with no `.` or `-`"
        )
