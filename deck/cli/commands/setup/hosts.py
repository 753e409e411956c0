import sys

import click

from deck.cli.options import host_option, json_option
from deck.cli.reports.output import Cell, print_json, print_table, warn
from deck.config.file import Config
from deck.config.sections.hosts import Section, address_of
from deck.model.problems import UserError


def _a_host(context: click.Context, parameter: click.Parameter, name: str) -> str:
    try:
        address_of(name)
    except ValueError as error:
        raise click.BadParameter(str(error)) from None
    return name


@click.group("hosts", invoke_without_command=True)
@host_option
@json_option
@click.pass_context
def command(context: click.Context, hosts: tuple[str, ...], as_json: bool) -> None:
    """List your hosts: state, version and delay. Exits with 1 if one is not up.

    \b
    Examples:
      deck hosts
      deck hosts add build-box
    """
    if context.invoked_subcommand:
        return
    from deck.cli.ssh_questions import terminal_ask
    from deck.hosts.check import check_all

    checked = check_all(Config.load(), hosts, terminal_ask())
    if as_json:
        print_json(hosts=checked)
    else:
        rows: list[list[Cell]] = [
            [
                host["name"],
                (host["state"], "green" if host["state"] == "up" else "red"),
                host["version"] or "?",
                "" if host["delay_ms"] is None else f"{host['delay_ms']:.1f} ms",
                f"{host['clock_offset_s']:+,.1f}s" if host["clock_offset_s"] else "",
                host["ssh"] or "",
            ]
            for host in checked
        ]
        print_table(("HOST", "STATE", "VERSION", "DELAY", "CLOCK", "SSH"), rows, right=(3, 4))
        for host in checked:
            if host["why"]:
                warn(f"{host['name']}: {host['why']}")
    sys.exit(any(host["state"] != "up" for host in checked))


@command.command("add")
@click.argument("name", callback=_a_host)
@click.option("--system-ssh/--builtin-ssh", default=None, help="Choose the kind of SSH yourself.")
@click.option("--yes", "-y", is_flag=True, help="Install without asking. It never accepts a host key.")
@click.option("--reinstall", is_flag=True, help="Install even if this version is there.")
def add(name: str, system_ssh: bool | None, yes: bool, reinstall: bool) -> None:
    """Check a host, offer to install deck there, and add it to the config.

    NAME is an alias of ~/.ssh/config, or [USER@]HOST[:PORT]. The install goes into a private folder, and
    needs Python 3.11 or later, but no root. Where the built-in SSH fails, the `ssh` program is tried.

    \b
    Examples:
      deck hosts add build-box
      deck hosts add --system-ssh me@gpu-3
    """
    from deck.cli.ssh_questions import terminal_ask
    from deck.config.host_list import add_host
    from deck.hosts.check import prepare
    from deck.hosts.choice import needs_system_ssh

    config = Config.load()
    section = config.get(Section)
    ask, strict = terminal_ask(), False
    if system_ssh is None and name in section.system_ssh:
        system_ssh, strict = True, name in section.strict_host_keys
    elif system_ssh is None:
        # The user did not choose `ssh`, so it must refuse every key that the built-in SSH would.
        system_ssh = strict = needs_system_ssh(name, can_ask=ask is not None)
        if system_ssh:
            click.echo(f"The built-in SSH cannot reach {name} as `ssh` does, so deck uses `ssh`.", err=True)
    settings = {"system_ssh": [name] * system_ssh, "strict_host_keys": [name] * strict}
    trial = Config({"hosts": {**settings, "deck_paths": section.deck_paths}})
    host = prepare(trial, name, ask, lambda news: click.echo(news, err=True), consent=yes, again=reinstall)
    add_host(name, system_ssh=system_ssh, strict=strict)
    assert host.hello
    click.echo(f"{name} runs deck {host.hello.version}, and is in {config.path}")


@command.command("remove")
@click.argument("name", callback=_a_host)
@click.option("--uninstall", is_flag=True, help="Also delete what `deck hosts add` installed there.")
def remove(name: str, uninstall: bool) -> None:
    """Take a host out of the config.

    \b
    Example:
      deck hosts remove --uninstall build-box
    """
    from deck.cli.ssh_questions import terminal_ask
    from deck.config.host_list import remove_host
    from deck.hosts.check import clean_up

    config = Config.load()
    names = config.get(Section).names
    if name not in names:
        raise UserError(f"{name} is not in {config.path}, which has {', '.join(names) or 'no hosts'}")
    if uninstall:
        clean_up(config, name, terminal_ask())
    remove_host(name)
    click.echo(f"{name} is no longer in {config.path}")
