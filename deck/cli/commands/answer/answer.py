import sys

import click

from deck.cli.options import host_option


def _wait_as_hook(context: click.Context, _: click.Parameter, wanted: bool) -> None:
    if wanted:
        from deck.sources.live.hook import prompt_hook

        click.echo(prompt_hook().wait_for_answer(sys.stdin.buffer.read()), nl=False)
        context.exit()


def _print_hook_settings(context: click.Context, _: click.Parameter, wanted: bool) -> None:
    if wanted:
        from deck.cli.reports.hook_settings import print_hook_settings
        from deck.sources.live.hook import prompt_hook

        print_hook_settings(prompt_hook(), "answer")
        context.exit()


@click.command("answer")
@click.argument("item")
@click.argument("choices", nargs=-1, metavar="CHOICE...")
@click.option("--text", default="", help="The reason for `deny`, or your own answer to a question.")
@host_option
@click.option("--read-only", is_flag=True, help="Send nothing.")
@click.option(
    "--hook", is_flag=True, is_eager=True, expose_value=False, callback=_wait_as_hook,
    help="Wait as a Claude Code PermissionRequest hook, so that deck can answer outside tmux.",
)  # fmt: skip
@click.option(
    "--hook-settings", is_flag=True, is_eager=True, expose_value=False, callback=_print_hook_settings,
    help="Print the settings that turn that hook on.",
)  # fmt: skip
def command(item: str, choices: tuple[str, ...], text: str, hosts: tuple[str, ...], read_only: bool) -> None:
    """Answer a prompt that `deck inbox` lists. Exit 0 only on proof that the engine took the answer.

    A choice is allow, always, deny or an option's label. For several questions, give the labels in order.
    With no choice and no text, it prints the whole prompt.

    \b
    Examples:
      deck answer 5d1c09a7e2b4 allow
      deck answer 5d1c09a7e2b4 deny --text "Use the staging database"
      deck answer 80aa3f61c7d9 Large Tax Postage
    """
    from deck.cli.reports.answers import answer_item

    answer_item(item, choices, text, hosts, read_only=read_only)
