import click

from deck.cli.options import host_option


@click.command("send")
@click.argument("name", metavar="AGENT")
@click.argument("text")
@host_option
@click.option("--read-only", is_flag=True, help="Send nothing.")
def command(name: str, text: str, hosts: tuple[str, ...], read_only: bool) -> None:
    """Type a prompt into an agent's tmux pane, if it is at its input box. TEXT of `-` is read from stdin.

    \b
    Examples:
      deck send 3f2a91 "Now update the changelog"
      git diff | deck send 3f2a91 -
    """
    from deck.cli.prompt_argument import read_prompt
    from deck.cli.reports.answers import send_text
    from deck.control.display import PASTE_LIMIT

    send_text(name, read_prompt([text], PASTE_LIMIT), hosts, read_only=read_only)
