import time

import click

from deck.cli.times import When, WhenType
from deck.model.text import clean
from deck.present.units import plural
from deck.sources.spool import store


@click.command("spool")
@click.option(
    "--prune", type=WhenType(), help="Delete files last written before this time, or this long ago."
)
def command(prune: When | None) -> None:
    """Show the size of the spool, where self-reporters' events are kept, or prune it.

    Nothing else ever deletes from it.

    \b
    Examples:
      deck spool
      deck spool --prune 30d
    """
    if prune:
        deleted = store.prune(prune.before(time.time()))
        click.echo(f"Deleted {plural(len(deleted), 'file')}.")
    files = store.spool_files()
    size = sum(path.stat().st_size for path in files)
    click.echo(clean(f"{store.spool_folder()}: {plural(len(files), 'file')}, {size / 1e6:,.1f} MB"))
