"""How to start the deck that runs here: as its own child, or from a program such as an engine."""

import os
import shlex
import sys
from pathlib import Path


def module_argv(module: str, *arguments: str) -> list[str]:
    """For a child of deck's. -P keeps the working folder off the import path."""
    return [sys.executable, "-P", "-m", module, *arguments]


def python_variables() -> dict[str, str]:
    """Those without which Python would not find deck, as in the install that `deck hosts add` makes."""
    folders = [os.path.realpath(one) for one in os.environ.get("PYTHONPATH", "").split(os.pathsep) if one]
    is_needed = str(Path(__file__).resolve().parents[2]) in folders
    return {"PYTHONPATH": os.pathsep.join(folders)} if is_needed else {}


def module_command(module: str, *arguments: str) -> str:
    """A line for a shell."""
    variables = [f"{name}={value}" for name, value in python_variables().items()]
    env = ["env", *variables] if variables else []
    options = ["-S", "-P"] if sys.flags.no_site else ["-P"]
    return shlex.join([*env, sys.executable, *options, "-m", module, *arguments])
