"""Describes Kilo CLI. Its tools, refusals and processes are OpenCode's, but its prompts are not answered."""

from deck.sources.engine import About, Engine
from deck.sources.kilo import FOOTPRINTS
from deck.sources.kilo.terminal import KiloTerminal
from deck.sources.opencode.engine import OPENCODE
from deck.sources.program import CommandLine

_SERVERS = (*OPENCODE.command_line.server, "daemon")

KILO = Engine(
    name="kilo",
    about=About(
        title="Kilo CLI",
        proves_life="A process in its folder that has the store open",
        cannot_prove="A permission prompt; which of two processes in one folder",
    ),
    roots=FOOTPRINTS["kilo"].roots,
    tools=OPENCODE.tools,
    refusals=OPENCODE.refusals,
    programs=FOOTPRINTS["kilo"].programs,
    start_up=OPENCODE.start_up,
    liveness=OPENCODE.liveness,
    command_line=CommandLine(
        resume=("kilo", "--session"),
        headless=("run", *_SERVERS),
        interrupt=OPENCODE.command_line.interrupt,
        server=_SERVERS,
        start=("kilo",),
        fork=("kilo", "--fork", "--session"),
        prompt=("--prompt={}",),
        prompt_on_resume=False,
        is_slow=True,
    ),
    terminal=KiloTerminal,
)
