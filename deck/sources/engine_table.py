"""Renews the table in docs/engines/README.md, given that file's path."""

import re
import sys
from importlib.metadata import entry_points
from pathlib import Path

from deck.sources.engine import NO_ENGINE, Engine
from deck.sources.live.answers import Answerer
from deck.sources.live.terminal import EngineTerminal
from deck.sources.registry import GROUP

_HEADING = (
    "| Engine | Proves life by | Proves a prompt by | Cannot prove | deck can |\n|---|---|---|---|---|\n"
)
_TABLE = re.compile(r"^\| Engine \|.*\n(?:\|.*\n)+", re.MULTILINE)


def with_current_table(page: str) -> str:
    points = [point for point in entry_points(group=GROUP) if point.module.startswith("deck.")]
    engines = [engine for point in points if (engine := point.load().description) is not NO_ENGINE]
    table = _HEADING + "".join(sorted(map(_row, engines), key=str.lower))
    return _TABLE.sub(lambda _: table, page, count=1)


def _row(engine: Engine) -> str:
    if (about := engine.about) is None:
        raise ValueError(f"the description of {engine.name} needs an `about`")
    abilities = {
        "start": bool(engine.command_line.start),
        "resume": bool(engine.command_line.resume),
        "fork": bool(engine.command_line.fork),
        "send": engine.terminal.input_box is not EngineTerminal.input_box,
        "answer": engine.answerer().send is not Answerer.send,
    }
    can = ", ".join(name for name, has in abilities.items() if has) or "only watch"
    link = f"[{about.title}]({about.page or engine.name}.md)"
    return f"| {link} | {about.proves_life} | {about.proves_prompt} | {about.cannot_prove} | {can} |\n"


if __name__ == "__main__":
    path = Path(sys.argv[1])
    path.write_text(with_current_table(path.read_text()))
