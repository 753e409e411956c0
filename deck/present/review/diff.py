"""Chooses which of an agent's changes to show, and writes them as a unified diff."""

from collections.abc import Iterable, Iterator, Sequence
from math import inf
from typing import NamedTuple

from msgspec.structs import replace

from deck.model.agent import Agent
from deck.model.bodies import Body, CheckoutDiff, Edit, Hunk, Patch
from deck.model.events import Delivery, FileChange
from deck.model.hunks import hunks_in
from deck.model.text import clean, clean_verbatim
from deck.model.work import FileTotal, shown_path
from deck.present.review.work import files_of, members


class Turn(NamedTuple):
    """From one prompt to the next."""

    number: int  # from 1
    prompt: Delivery
    start: float  # the first turn also takes whatever came before its prompt
    end: float


class FileDiff(NamedTuple):
    """Its text is as recorded, so clean whatever is shown."""

    path: str
    added: int | None
    removed: int | None
    patches: Sequence[Patch]  # oldest first. Each one's line numbers are of the file as it then was


def turns_of(agent: Agent) -> list[Turn]:
    prompts = list(agent.state.work.prompts)
    edges = [-inf, *(prompt.t for prompt in prompts[1:]), inf]
    return [Turn(n + 1, prompt, edges[n], edges[n + 1]) for n, prompt in enumerate(prompts)]


def changed_files(
    agent: Agent, *, subtree: bool = False, turn: Turn | None = None, since: float = -inf
) -> list[FileTotal]:
    """A descendant's change belongs to the turn of `agent` in which it was made."""
    since, until = (max(since, turn.start), turn.end) if turn else (since, inf)
    return files_of(members(agent, subtree=subtree), agent.cwd, since=since, until=until)


def patch_of(change: FileChange, body: Body) -> Patch:
    """If the body is missing, a patch that says so."""
    if isinstance(body, Edit) and body.patches:
        # Whether a written file was new may depend on lines that were not read again.
        return replace(body.patches[0], change=change.change)
    hunks = hunks_in(body) if isinstance(body, str) else ()  # a scene holds them as text
    lacks_lines = not hunks and (change.added, change.removed) != (0, 0)
    return Patch(change.path, hunks, change.change, change.moved_to, lacks_lines or change.added is None)


def checkout_files(diff: CheckoutDiff) -> list[FileDiff]:
    return [FileDiff(one.moved_to or one.path, *one.counts(), [one]) for one in diff.patches]


def unified_diff(files: Iterable[FileDiff], cwd: str) -> Iterator[str]:
    """Lines that are safe for a terminal. Paths inside `cwd` are relative to it."""
    for file in files:
        for patch in file.patches:
            yield from patch_lines(patch, cwd)


def patch_lines(patch: Patch, cwd: str) -> Iterator[str]:
    old = clean(shown_path(patch.path, cwd, cwd))
    new = clean(shown_path(patch.moved_to, cwd, cwd)) if patch.moved_to else old
    before, after = f"a/{old.lstrip('/')}", f"b/{new.lstrip('/')}"
    if old.startswith("/") or new.startswith("/"):  # or it would pass for a path inside the folder
        before, after = old, new
    yield f"diff {before} {after}"
    if new != old:
        yield from (f"rename from {old}", f"rename to {new}")
    if patch.change == "write":
        yield "# Written whole. What it replaced, if anything, is not recorded."
    if patch.partial:
        yield "# Not all of this change is shown." if patch.hunks else "# Its lines are not available."
    yield f"--- {'/dev/null' if patch.change == 'add' else before}"
    yield f"+++ {'/dev/null' if patch.change == 'delete' else after}"
    for hunk in patch.hunks:
        yield _header(hunk)
        yield from map(clean_verbatim, hunk.lines)


def hunks_text(patch: Patch) -> str:
    """As a scene stores it. A hunk without line numbers has a bare header."""
    return "\n".join(
        line
        for hunk in patch.hunks
        for line in ("@@" if hunk.new_start is None else _header(hunk), *hunk.lines)
    )


def _header(hunk: Hunk) -> str:
    signs = [line[:1] for line in hunk.lines]
    old, new = len(signs) - signs.count("+"), len(signs) - signs.count("-")
    header = f"@@ -{hunk.old_start or 0},{old} +{hunk.new_start or 0},{new} @@"
    return f"{header} line numbers not recorded" if hunk.new_start is None else header
