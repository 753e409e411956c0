"""Finds out which kind of SSH reaches a host. It asks the user nothing, and accepts no host key."""

import asyncio

from deck.hosts.questions import Denied, HostKeyRefused, Keyring, Question
from deck.hosts.ssh.builtin import BuiltinSsh
from deck.hosts.ssh.login_shell import system_ssh_advice
from deck.hosts.ssh.system import SystemSsh
from deck.hosts.transport import Transport, run
from deck.model.problems import UserError


def needs_system_ssh(name: str, *, can_ask: bool) -> bool:
    """Raises UserError if neither kind can get in, even with the user's help."""
    return asyncio.run(_choose(name, can_ask=can_ask))


async def _choose(name: str, *, can_ask: bool) -> bool:
    builtin = await _failure(BuiltinSsh(name, _decline if can_ask else None, Keyring()))
    if builtin is None:
        return False
    if isinstance(builtin, HostKeyRefused):
        raise UserError(f"{name}: {builtin}")
    # It may need no answer where the built-in one does, as for a key in the macOS keychain.
    system = await _failure(SystemSsh(name, None, strict=True))
    if system is None:
        return True
    if isinstance(builtin, Denied) and builtin.final:  # it had a question
        return False
    if can_ask and isinstance(system, Denied) and not isinstance(system, HostKeyRefused):
        return True
    cause = str(builtin).removesuffix(system_ssh_advice(name)).rstrip(". ")
    raise UserError(f"{name}: {cause}. The system's ssh failed too: {system}")


async def _failure(transport: Transport) -> UserError | None:
    try:
        await run(transport, ["true"])
    except UserError as error:
        return error
    finally:
        transport.close()
    return None


async def _decline(question: Question) -> None:
    return None
