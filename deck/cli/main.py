"""The `deck` command. Each subcommand is the `command` of the module with its name."""

import io
import os
import sys
from importlib import import_module

import click

from deck import __version__

JOBS = {
    "watch": ("watch", "demo", "ls", "health", "brief", "check"),
    "answer": ("inbox", "answer", "seen"),
    "review": ("show", "diff", "signals", "replay", "mine", "explain"),
    "direct": ("new", "resume", "send", "attach", "stop"),
    "recall": ("search", "keep", "forget", "export"),
    "afford": ("usage", "limits"),
    "setup": ("doctor", "hosts"),
    "connect": ("emit", "serve", "token", "spool", "collect"),
}
"""The commands in each folder of `deck.cli.commands`, in the order that the help shows them."""
_HEADINGS = {"setup": "Set up", "connect": "Connect other programs"}
_MODULES = {name: f"deck.cli.commands.{job}.{name}" for job, names in JOBS.items() for name in names}


class Commands(click.Group):
    """Imports only the command that is run. With none named, that is `watch`."""

    def list_commands(self, ctx: click.Context) -> list[str]:
        return sorted(_MODULES)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in _MODULES:
            return None
        command: click.Command = import_module(_MODULES[cmd_name]).command
        return (
            click.version_option(__version__, prog_name="deck")(command)
            if _lacks_version(command)
            else command
        )

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        longest = max(map(len, _MODULES))
        for job, names in JOBS.items():
            found = {name: self.get_command(ctx, name) for name in names}
            with formatter.section(_HEADINGS.get(job, job.capitalize())):
                formatter.write_dl(
                    [
                        (name.ljust(longest), command.get_short_help_str(limit=200))
                        for name, command in found.items()
                        if command and not command.hidden
                    ]
                )

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        if ctx.resilient_parsing and not args:  # completing the first word: offer the screen's options too
            self.params += import_module(_MODULES["watch"]).command.params
        bare = not args or (args[0].startswith("-") and args[0] not in ("-h", "--help", "--version"))
        return super().parse_args(
            ctx, ["watch", *args] if bare and (args or not ctx.resilient_parsing) else args
        )


def _lacks_version(command: click.Command) -> bool:
    return all(parameter.name != "version" for parameter in command.params)


@click.group(cls=Commands, context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100})
@click.version_option(__version__, prog_name="deck")
def deck() -> None:
    """A command center for coding agents. With no command, `deck` is `deck watch`: the live screen.

    \b
    Examples:
      deck              who needs you, and what everyone is doing
      deck demo         the same screen on a mock fleet
      deck ls --json    the tree, for a script
    """


def main() -> None:
    if sys.stdout is None:
        sys.stdout = open(os.devnull, "w")  # noqa: SIM115
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="replace")  # the locale may lack a glyph
    try:
        try:
            deck(prog_name="deck")
        finally:
            sys.stdout.flush()
    except OSError as error:
        from deck.model.text import clean

        os.dup2(os.open(os.devnull, os.O_WRONLY), 1)  # or Python tries to write the rest as it exits
        place = f"{error.filename}: " if error.filename else ""
        sys.exit(
            1 if isinstance(error, BrokenPipeError) else clean(f"deck: {place}{error.strerror or error}")
        )
    except Exception as error:
        from deck.model.problems import UserError
        from deck.model.text import clean_block

        if not isinstance(error, UserError):
            raise
        sys.exit(f"deck: {clean_block(str(error))}")
