import os

import click

from deck.cli.options import json_option

QUIET_FOR = 300.0  # seconds. A transcript that is still growing is not copied again in the background


@click.command("keep")
@click.option("--restore", "name", metavar="AGENT", help="Put this session back into its engine's folder.")
@click.option("--yes", "-y", is_flag=True, help="With --restore: do not ask.")
@click.option("--host", "hosts", multiple=True, metavar="NAME", help="With --restore: this host too.")
@click.option("--background", is_flag=True, hidden=True)
@json_option
def command(name: str | None, yes: bool, hosts: tuple[str, ...], background: bool, as_json: bool) -> None:
    """Copy this machine's conversations into deck's archive, if the config has `history.keep = true`.

    deck goes on reading a kept session after its engine has deleted it. To resume one, restore it first.
    That names what it would write, asks, and replaces nothing.

    \b
    Examples:
      deck keep
      deck keep --restore 3f2a91
    """
    if name is None:
        if yes or hosts:
            raise click.UsageError("--yes and --host go with --restore. Each host keeps its own archive")
        _keep(background=background, as_json=as_json)
    elif not name or name.startswith("/") or as_json:
        raise click.UsageError("--restore takes an agent's id, and prints no JSON")
    else:
        import asyncio

        asyncio.run(_restore(name, hosts, yes=yes))


def _keep(*, background: bool, as_json: bool) -> None:
    from deck.cli.reports.output import print_json, problems_json, show_progress, warn_of
    from deck.collector.discovery import Discovery
    from deck.config.file import Config
    from deck.config.sections.history import Section
    from deck.history.archive.keep import keep
    from deck.model.origin import LOCAL
    from deck.present.units import count, plural
    from deck.sources.storage.archive import archive_folder

    config = Config.load()
    if not config.get(Section).keep:
        raise config.error("history.keep", "is not on, so nothing is kept. Set `keep = true` under [history]")
    if background:
        os.nice(19)
    discovery = Discovery(config)
    kept = keep(
        discovery.sources.values(), quiet_for=QUIET_FOR if background else 0.0, progress=show_progress
    )
    problems = [(LOCAL, one) for one in (*kept.problems, *discovery.problems) if not one.minor]
    if as_json:
        counts = {"copied": kept.copied, "current": kept.current, "only_kept": kept.only_kept}
        print_json(path=str(archive_folder()), **counts, bytes=kept.bytes, problems=problems_json(problems))
    else:
        click.echo(
            f"Copied {plural(kept.copied, 'transcript')} ({count(kept.bytes)}B) into {archive_folder()}."
            f" {kept.current:,} needed no copy, and {kept.only_kept:,} exist only there."
        )
    warn_of(problems[:1] if background else problems)
    if problems:
        raise SystemExit(1)


async def _restore(name: str, hosts: tuple[str, ...], *, yes: bool) -> None:
    from deck.cli.reports.output import confirm
    from deck.cli.reports.sessions import connected_for, describe
    from deck.control.requests import Restore
    from deck.model.problems import UserError
    from deck.model.text import clean
    from deck.present.targets import narrow

    async with connected_for(name, hosts) as found:
        root = narrow(found.frame, found.fleet, [name]).roots[0].root
        origins = [
            one.name for one in found.origins_of([root]) if (one.host, one.engine) == (root.host, root.engine)
        ]
        planned = (await found.driver.ask(root.host, Restore(root.engine, origins))).origins
        if not planned:
            raise UserError(f"{root.engine} still has {root.native_id}, so there is nothing to restore")
        click.echo(f"{describe(root)}. deck would add, on {root.host}:", err=True)
        for origin in planned:
            click.echo(f"  {clean(origin)}", err=True)
        confirm("Restore?", yes=yes)
        restored = (await found.driver.ask(root.host, Restore(root.engine, planned, confirmed=True))).origins
    click.echo(
        f"Restored {len(restored)} of {len(planned)}. To go on with it: deck resume {clean(root.native_id)}"
    )
