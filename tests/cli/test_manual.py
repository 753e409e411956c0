"""What the README, the docs and each command's help show must work."""

import re
import shlex
import subprocess
import sys
import time
import tomllib
from contextlib import closing
from pathlib import Path

import click
import pytest

from deck.app.key_sheet import key_sheet
from deck.cli.main import deck as group
from deck.config.file import Config
from deck.sources.engine_table import with_current_table
from deck.widgets.keymap import Keymap
from tests.support.claude import Transcript
from tests.support.running import deck
from tests.support.tmux import Tmux

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/**/*.md"))]
COMMANDS = {name: group.get_command(None, name) for name in group.list_commands(None)}
SCREENS = ("watch", "demo", "replay")
# These need a host, a server, a model or a living agent, which their own tests give them. Here only their
# arguments are checked.
NEED_MORE = re.compile(
    r"--host|--url|--otlp|\b(hosts|serve|attach|answer|send|new|resume|stop|explain|emit)\b"
)


def blocks(page, language):
    return re.findall(f"```{language}\n(.*?)```", page.read_text(), re.DOTALL)


def arguments_in(text):
    """Of each `deck` command that fits on its line, less its comment or redirection."""
    lines = (re.split(r"\s{2,}| [|<>#]", line.strip())[0] for line in text.splitlines())
    whole = (line for line in lines if "\\" not in line and line.count("'") % 2 == line.count('"') % 2 == 0)
    return [shlex.split(line)[1:] for line in whole if re.match(r"deck( |$)", line)]


def with_command(arguments):
    return arguments if arguments and arguments[0] in COMMANDS else ["watch", *arguments]


SHOWN = sorted({shlex.join(a) for page in PAGES for block in blocks(page, "sh") for a in arguments_in(block)})


def check_arguments(arguments):
    command, context = group, None
    arguments = with_command(arguments)
    while (
        isinstance(command, click.Group)
        and arguments
        and (inner := command.get_command(context, arguments[0]))
    ):
        command, arguments = inner, arguments[1:]
    command.make_parser(click.Context(command)).parse_args(arguments)


@pytest.mark.parametrize("line", SHOWN)
def test_a_command_in_the_docs_runs(line, home, monkeypatch):
    arguments = with_command(shlex.split(line))
    if NEED_MORE.search(line):
        check_arguments(arguments)
        return
    monkeypatch.chdir(home)
    root = Transcript.root(home, "3f2a9c1e", start=time.time() - 100).prompt()
    root.collect(root.spawn("a1").reply()).reply()
    (home / "traces").symlink_to(home / ".claude")
    if arguments[0] in ("keep", "forget"):
        (home / ".config/deck").mkdir(parents=True)
        (home / ".config/deck/config.toml").write_text("[history]\nkeep = true\n")
        deck("keep")
        root.path.unlink()
    if arguments[0] not in SCREENS:
        assert "Traceback" not in deck(*arguments, stdin="y\n").stderr
        return
    with closing(Tmux()) as tmux:
        pane = tmux.deck(*arguments)
        tmux.shows(pane, "? help")
        tmux("send-keys", "-t", pane, "q")
        tmux.shows(pane, "ended with 0")


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))
def test_a_pages_config_loads_and_its_links_lead_somewhere(page):
    for block in blocks(page, "toml"):
        if "project" not in (tables := tomllib.loads(block)):
            Keymap(Config(tables))
    links = re.findall(r"\]\(([^)#:]+)[)#]", page.read_text())
    assert [link for link in links if not (page.parent / link).exists()] == []


def test_the_table_of_engines_is_current():
    page = (ROOT / "docs/engines/README.md").read_text()
    assert "| [Claude Code](claude.md) |" in page
    assert with_current_table(page) == page


def test_the_key_list_is_current():
    assert (ROOT / "docs/keys.md").read_text() == key_sheet()


@pytest.mark.parametrize("name", COMMANDS)
def test_a_command_has_a_version_and_help_with_an_example_that_parses(name):
    command = COMMANDS[name]
    examples = command.help.partition("Example")[2]
    assert "deck" in examples
    assert "version" in [parameter.name for parameter in command.params]
    for example in arguments_in(examples):
        check_arguments(example)


def test_the_shell_completes_commands_and_options(monkeypatch):
    for words, wanted in (("deck us", "usage"), ("deck ls --j", "--json"), ("deck --vi", "--view")):
        for name, value in {"_DECK_COMPLETE": "bash_complete", "COMP_WORDS": words}.items():
            monkeypatch.setenv(name, value)
        monkeypatch.setenv("COMP_CWORD", str(words.count(" ")))
        assert deck().stdout == f"plain,{wanted}\n"


def test_a_report_imports_neither_the_screen_nor_a_server(home):
    Transcript.root(home).prompt()
    command = [sys.executable, "-X", "importtime", "-m", "deck", "ls", "--all", "--json"]
    imported = subprocess.run(command, capture_output=True, text=True, check=True).stderr
    assert not re.findall(r"\| +(textual|aiohttp|asyncssh|pydantic|genai_prices)\n", imported)
