"""Prints the settings that make an engine run a command of deck's as a hook."""

import json

import click

from deck.config.interpreter import module_command
from deck.sources.live.hook import PromptHook, ToolHook


def print_hook_settings(hook: type[PromptHook] | type[ToolHook], command: str) -> None:
    # Exit status 2 would refuse the call, so no failure of deck or of Python may be passed on.
    line = f"{module_command('deck', command, '--hook')} || true"
    click.echo(json.dumps(hook.settings(line), indent=2))
    click.echo(hook.settings_advice, err=True)
