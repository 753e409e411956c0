"""The reference pages list all that deck offers and stores, and the manual's links reach their headings."""

import re
from importlib import import_module
from pathlib import Path

import click
import pytest

from deck.cli.main import deck
from deck.config import sections
from deck.config.file import modules_in

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted(ROOT.glob("docs/**/*.md"))]
RANGE = {"--since", "--all", "--at", "--host"}
OF_EVERY_SCREEN = {"--view", "--step", "--ascii", "--read-only"}


def visible_commands(group, path="deck"):
    for name in group.list_commands(None):
        if not (command := group.get_command(None, name)).hidden:
            yield f"{path} {name}", command
            if isinstance(command, click.Group):
                yield from visible_commands(command, f"{path} {name}")


def table_rows(page):
    return [line for line in (ROOT / "docs" / page).read_text().splitlines() if line.startswith("|")]


COMMANDS = dict(visible_commands(deck))


@pytest.mark.parametrize("name", COMMANDS)
def test_a_commands_row_has_exactly_its_options(name):
    [row] = [row for row in table_rows("commands.md") if re.search(f"`{name}( [A-Z].*)?`", row.split("|")[1])]
    listed = set(re.findall(r"`(--[a-z-]+)`", row))
    listed |= RANGE if "RANGE" in row else set()
    listed |= OF_EVERY_SCREEN if name in ("deck watch", "deck demo", "deck replay") else set()
    options = [one for one in COMMANDS[name].params if isinstance(one, click.Option) and not one.hidden]
    offered = {next(flag for flag in one.opts if flag.startswith("--")) for one in options}
    offered |= {flag for one in options for flag in one.secondary_opts}
    assert listed == offered - {"--version"}


def test_every_config_key_is_listed():
    listed, table = set(), ""
    for cells in (row.split("|") for row in table_rows("config.md") if row.count("|") == 5):
        table = cells[1].strip(" `[]") or table
        listed |= {(table, key) for key in re.findall(r"`(\w+)`", cells[2])}
    assert listed == {
        (name, key)
        for name in modules_in(sections.__path__[0])
        for key in import_module(f"{sections.__name__}.{name}").Section.__struct_fields__
    }


def test_every_sqlite_store_is_listed():
    code = "".join(path.read_text() for path in ROOT.glob("deck/**/*.py"))
    listed = re.findall(r"\| `(\w+)-\*\.sqlite` \| \d", "\n".join(table_rows("config.md")))
    assert set(listed) == set(re.findall(r'store_path\("(\w+)"\)', code))


def anchors_of(page):
    headings = re.findall(r"^#+ (.*)", page.read_text(), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def test_links_reach_their_headings():
    broken = [
        f"{page.name}: {target}#{anchor}"
        for page in PAGES
        for target, anchor in re.findall(r"\]\(([^)#:]*)#([^)]+)\)", page.read_text())
        if anchor not in anchors_of(page.parent / target if target else page)
    ]
    assert broken == []
