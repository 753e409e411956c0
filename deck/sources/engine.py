"""How an engine describes itself. Each engine's package has one `Engine`, in its own `engine.py`."""

import os
import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from deck.model.events import Refuser, ToolKind, Waits
from deck.sources.content.patches import PatchReader
from deck.sources.live.answers import Answerer
from deck.sources.live.liveness import Liveness
from deck.sources.live.protocols import LiveSource
from deck.sources.live.terminal import EngineTerminal, Target
from deck.sources.program import Program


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


class Retention(NamedTuple):
    """How an engine deletes old sessions by itself."""

    days: Callable[[str], float | None]  # for which a root keeps an unchanged session. None for ever
    setting: str  # what changes that, to follow "or", with {root} for the root
    is_session: Callable[[str], bool] = lambda origin: True  # and not a subagent, or a file beside one


class About(NamedTuple):
    """An engine's row in the table of docs/engines, which adds what its description lets deck do."""

    title: str
    page: str = ""  # its name in docs/engines, if that is not the engine's own
    proves_life: str = ""
    proves_prompt: str = ""
    cannot_prove: str = ""


OTHER_TOOL = Tool()


@dataclass(frozen=True, kw_only=True)
class Engine(Program):
    about: About | None = None
    transcript_folders: Sequence[str] = ("",)  # below each root
    tools: Mapping[str, Tool] = field(default_factory=dict)
    refusals: Sequence[RefusalRule] = ()
    provider: str = ""  # its usual model provider, as OpenTelemetry names it
    liveness: type[Liveness[Any]] = Liveness  # proves that an agent is alive, or at a prompt
    terminal: type[EngineTerminal] = EngineTerminal  # proves what its screen shows, before deck types
    answerer: Callable[[], type[Answerer]] = lambda: Answerer  # for its prompts: see `answerer_in`
    # Asks the server to stop a session whose `Terminal` has a job. Raises UserError unless it has stopped.
    stop_job: Callable[[LiveSource, Target], None] | None = None
    retention: Retention | None = None  # if it deletes old sessions by itself
    # The context window where no record states one, given the model and the most that it can take.
    usual_window: Callable[[str, int | None], int | None] = lambda model, listed: listed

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
