"""Runs the server beside the screen, in a process of its own, so that no request can hold up a key."""

import asyncio
from collections.abc import Callable, Sequence

from deck.config.interpreter import module_argv


async def serve_beside(host_names: Sequence[str], tell: Callable[[str], None]) -> None:
    """Until cancelled, or until the server ends. `tell` gets what it says: its addresses, or why it ended."""
    pipe, hosts = asyncio.subprocess.PIPE, [f"--host={name}" for name in host_names]
    server = await asyncio.create_subprocess_exec(
        *module_argv("deck", "serve", "--until-eof", *hosts),
        stdin=pipe, stdout=asyncio.subprocess.DEVNULL, stderr=pipe, start_new_session=True,
    )  # fmt: skip
    assert server.stdin and server.stderr
    try:
        async for line in server.stderr:
            tell(line.decode(errors="replace").strip().removeprefix("deck: "))
        if (status := await server.wait()) < 0:
            tell(f"the server was ended by signal {-status}")
    finally:
        server.stdin.close()  # the system does the same if this process is killed
        await server.wait()
