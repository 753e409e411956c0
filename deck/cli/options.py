"""Options that many commands have. It imports nothing of deck's, so that a hook starts quickly."""

import click

json_option = click.option("--json", "as_json", is_flag=True, help="Print JSON.")
yes_option = click.option("--yes", "-y", is_flag=True, help="Do not ask.")
host_option = click.option(
    "--host", "hosts", multiple=True, metavar="NAME", help="This host too, over SSH. Repeatable."
)
