"""How an engine describes itself. Each engine's package has one `Engine`, in its own `engine.py`."""

import os
import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, NamedTuple

from deck.model.events import Refuser, ToolKind, Waits
from deck.sources.content.patches import PatchReader
from deck.sources.footprint import paths_in
from deck.sources.live.answers import Answerer
from deck.sources.live.liveness import Liveness
from deck.sources.live.terminal import ESCAPE, EngineTerminal, Target
from deck.sources.storage.retention import Retention

if TYPE_CHECKING:
    from deck.sources.source import Source


class Tool(NamedTuple):
    kind: ToolKind = ToolKind.OTHER
    waits: Waits = Waits.TOOL  # what an open call of it is waiting on
    path: str = ""  # the argument that names the file that it reads or edits
    patch: PatchReader | None = None  # see `patches`
    ends_turn: bool = False  # its input is the answer, so no reply need follow its result


class Refused(NamedTuple):
    by: Refuser
    why: str


class RefusalRule(NamedTuple):
    """Words in a call's error that show a refusal. The reason is the group `why`, or else the whole error."""

    by: Refuser
    pattern: str  # a regular expression. Start it with `^` unless the words can only be the engine's own


class CommandLine(NamedTuple):
    """Leave out what the engine lacks, and give no flag that loosens its permissions."""

    join: tuple[str, ...] = ()  # followed by a job's id: shows a session that runs elsewhere
    resume: tuple[str, ...] = ()  # followed by a session's id: starts a process for it
    headless: tuple[str, ...] = ()  # arguments with which it reads no keys
    interrupt: tuple[bytes, ...] = (ESCAPE,)  # the keys that end its turn
    server: tuple[str, ...] = ()  # arguments with which it serves many sessions, so deck never signals it
    start: tuple[str, ...] = ()  # opens a new session in the working folder
    fork: tuple[str, ...] = ()  # followed by a session's id: opens a copy of it
    # These follow the command, with their value in place of `{}`. The value may start with a dash.
    new_id: tuple[str, ...] = ()  # gives a new session or a fork this UUID as its id
    name: tuple[str, ...] = ()  # names a new session or a fork
    worktree: tuple[str, ...] = ()  # works in a new worktree of this name. Without it, deck makes one
    no_worktree: str = ""  # words with which it refuses to make one, where deck then does
    prompt: tuple[str, ...] = ()  # the first prompt, after which it stays open. It comes last
    prompt_on_resume: bool = True  # whether `prompt` also works after `resume` and `fork`


class About(NamedTuple):
    """An engine's row in the table of docs/engines, which adds what its description lets deck do."""

    title: str
    page: str = ""  # its name in docs/engines, if that is not the engine's own
    proves_life: str = ""
    proves_prompt: str = ""
    cannot_prove: str = ""


OTHER_TOOL, NO_COMMAND_LINE = Tool(), CommandLine()


@dataclass(frozen=True, kw_only=True)
class Engine:
    name: str
    about: About | None = None
    # Each may start with `~`, and hold a `$VARIABLE`. All are read, as a shell may lack a variable.
    roots: Sequence[str] = ()
    transcript_folders: Sequence[str] = ("",)  # below each root
    tools: Mapping[str, Tool] = field(default_factory=dict)
    refusals: Sequence[RefusalRule] = ()
    provider: str = ""  # its usual model provider, as OpenTelemetry names it
    programs: Sequence[str] = ()  # the names of its processes
    start_up: float = 15.0  # the most seconds from the start of its process to its first record
    liveness: type[Liveness[Any]] = Liveness  # proves that an agent is alive, or at a prompt
    command_line: CommandLine = NO_COMMAND_LINE
    terminal: type[EngineTerminal] = EngineTerminal  # proves what its screen shows, before deck types
    answerer: Callable[[], type[Answerer]] = lambda: Answerer  # for its prompts: see `answerer_in`
    # Asks the server to stop a session whose `Terminal` has a job. Raises UserError unless it has stopped.
    stop_job: Callable[["Source", Target], None] | None = None
    retention: Retention | None = None  # if it deletes old sessions by itself
    # The context window where no record states one, given the model and the most that it can take.
    usual_window: Callable[[str, int | None], int | None] = lambda model, listed: listed

    def roots_in(self, home: str, environment: Mapping[str, str]) -> list[str]:
        """Without those whose variable is not set."""
        return paths_in(self.roots, home, environment)

    def transcript_folders_in(self, roots: Sequence[str]) -> list[str]:
        return [os.path.normpath(f"{root}/{folder}") for root in roots for folder in self.transcript_folders]

    def refusal_in(self, error: str) -> Refused | None:
        """The earliest words win, since a hook's own reason follows the engine's and may sound like it."""
        matches = [(found, rule.by) for rule in self.refusals if (found := re.search(rule.pattern, error))]
        if not matches:
            return None
        found, by = min(matches, key=lambda pair: pair[0].start())
        return Refused(by, found.groupdict().get("why") or error)


NO_ENGINE = Engine(name="")
