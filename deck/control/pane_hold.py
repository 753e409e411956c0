"""A hold turns a pane's input off for everyone but one deck. tmux ends it by itself if that deck dies."""

import asyncio
import re
import secrets
import time
from collections.abc import Sequence
from fnmatch import fnmatchcase

from deck.control import tmux
from deck.hosts.transport import Transport
from deck.model.problems import UserError
from deck.model.prompts import Unconfirmed
from deck.sources.live.terminal import Screen

LONGEST_HOLD = 5  # seconds
TYPING = 2.0  # seconds since a client's last key. tmux counts whole seconds, so it may be one less
HOLD_TIMEOUT = 1.5  # seconds to wait for another answer to the same pane

_CLIENT = "client #{client_activity} #{window_id} #{pane_id} #{client_control_mode} #{client_flags}"


async def take_hold(transport: Transport, pane: tmux.Pane) -> tmux.Pane:
    """Takes a hold, or renews this pane's. Raises UserError if someone is typing there."""
    held = pane._replace(hold=secrets.token_hex(8))
    # run-shell expands its command once, and `##` keeps the test for when the time is up.
    timer = f'run-shell -b -d {LONGEST_HOLD} -C "{_releasing(held).replace("#", "##")}"'
    take = f"set -p -t '{pane.id}' {tmux.HOLD} {held.hold} ; select-pane -d -t '{pane.id}' ; {timer}"
    deadline = time.monotonic() + HOLD_TIMEOUT
    while True:
        try:
            said = await tmux.type_into(
                transport, pane, f"{pane.guarded(take)} ; list-clients -F '{_CLIENT}'"
            )
            break
        except tmux.CursorMoved:
            if time.monotonic() > deadline:
                raise
            await asyncio.sleep(0.02)
        except Unconfirmed as error:  # it was no key, and a hold ends by itself
            raise UserError(str(error)) from None
    if not pane.hold and _is_in_use(pane, said):
        await release_hold(transport, held)
        raise UserError("someone is typing in its terminal")
    return held


async def release_hold(transport: Transport, pane: tmux.Pane) -> None:
    await tmux.run_script(transport, pane.server, _releasing(pane))


def _releasing(pane: tmux.Pane) -> str:
    target = f"-t '{pane.id}'"
    is_ours = f"#{{==:#{{{tmux.HOLD}}},{pane.hold}}}"
    return f"if -F {target} '{is_ours}' {{ select-pane -e {target} ; set -pu {target} {tmux.HOLD} }}"


def _is_in_use(pane: tmux.Pane, clients: str) -> bool:
    """A client with an active pane of its own may be in any pane of its window."""
    return any(
        time.time() - int(active) < TYPING
        and window == pane.window
        and (at == pane.id or "active-pane" in flags)
        for active, window, at, flags in re.findall(
            r"^client (\d+) (@\d+) (%\d+) 0 (.*)$", clients, re.MULTILINE
        )
    )


def landmarks(screen: Screen, rows: Sequence[str]) -> tuple[tuple[str, int], ...]:
    """For each row, a pattern that is safe in a tmux format, and the line where tmux will find it."""
    found = {}
    for row in rows:
        pattern = re.sub(r"[^A-Za-z0-9 ./_*-]", "?", re.sub(r"(?:[^ -~]|\*)+", "*", row))
        if re.search(r"\w", pattern):
            lines = (
                number for number, line in enumerate(screen.rows, 1) if fnmatchcase(line, f"*{pattern}*")
            )
            found[pattern] = next(lines, 0)
    return tuple(found.items())
