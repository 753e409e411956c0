import asyncio
import subprocess
import sys
import zipfile
from io import BytesIO

import pytest

from deck import __version__
from deck.config.host_list import add_host, remove_host
from deck.config.paths import config_file
from deck.hosts.install import installer
from deck.hosts.local import Local
from deck.hosts.transport import Pty
from tests.support.claude import Transcript
from tests.support.running import DECK, deck, deck_json
from tests.support.ssh import free_port

OTHER_VERSION = "import deck\ndeck.__version__ = '0.0.1'\nfrom deck.cli.main import main\nmain()\n"


def write_config(content):
    config_file().parent.mkdir(parents=True, exist_ok=True)
    config_file().write_bytes(content.encode())


def listed(*names, status=0):
    options = [f"--host={name}" for name in names]
    return {host["name"]: host for host in deck_json("hosts", *options, status=status)["hosts"]}


def bare_host(network, *arguments, **options):
    """It has a Python, with none of deck's libraries, and no deck."""
    box = network.host("box", *arguments, deck=False, **options)
    (box.bin / "python{}.{}".format(*sys.version_info)).symlink_to(sys._base_executable)
    return box


def test_each_host_is_listed_with_its_state(network):
    network.alias("closed", network.host("up"), port=free_port())
    network.host("old").python_deck(OTHER_VERSION)
    network.host("empty", deck=False)
    network.host("stranger", known=False)
    hosts = listed("up", "old", "empty", "stranger", "closed", status=1)
    assert {name: (host["state"], host["version"]) for name, host in hosts.items()} == {
        "local": ("up", __version__),
        "up": ("up", __version__),
        "old": ("up", "0.0.1"),
        "empty": ("no deck", None),
        "stranger": ("refused", None),
        "closed": ("unreachable", None),
    }
    assert hosts["up"]["delay_ms"] > 0 and "deck hosts add old" in hosts["old"]["why"]
    assert " ms" in deck("hosts", "--host", "up").stdout


def test_deck_is_found_off_a_bare_path(network, server):
    start = f'exec {sys.executable} -P -m deck "$@"'
    usual, login, hidden = (network.host(name, server, deck=False) for name in ("usual", "login", "hidden"))
    usual.deck(start, usual.home / ".local/bin")
    login.deck(start, login.home / "tools")
    (login.home / ".profile").write_text('echo Hello; PATH="$PATH:$HOME/tools"\n')
    hidden.deck(start, hidden.home / "my tools")
    write_config('[hosts]\ndeck_paths = { hidden = "~/my tools/deck" }\n')
    assert {host["state"] for host in listed("usual", "login", "hidden").values()} == {"up"}


def test_adding_installs_only_with_consent_and_removing_undoes_it(network, server, client):
    box = bare_host(network, server)
    Transcript.root(box.home, "far").prompt().reply()
    assert "--yes" in deck("hosts", "add", "box", status=1).stderr
    assert not config_file().exists() and not (box.home / ".local").exists()

    deck("hosts", "add", "box", "--yes", f"--{client}-ssh")
    [install] = (box.home / ".local/share/deck/installs").iterdir()
    assert install.stat().st_mode & 0o777 == 0o700 and config_file().stat().st_mode & 0o777 == 0o600
    report = deck_json("ls", "--all")
    assert ([agent["host"] for agent in report["agents"]], report["problems"]) == (["box"], [])
    assert listed()["box"]["ssh"] == client

    deck("hosts", "remove", "box", "--uninstall")
    assert list(listed()) == ["local"] and not install.exists()
    assert "has no hosts" in deck("hosts", "remove", "box", status=1).stderr


def test_adding_goes_past_another_version(network):
    bare_host(network).python_deck(OTHER_VERSION)
    [problem] = deck_json("ls", "--host=box")["problems"]
    assert "it has deck 0.0.1" in problem["message"]
    deck("hosts", "add", "box", "--yes")
    assert listed()["box"]["version"] == __version__


async def test_on_a_terminal_each_question_is_asked_and_a_secret_is_not_shown(network):
    bare_host(network, known=False, password="sesame")
    terminal, shown = await Local().open([*DECK, "hosts", "add", "box"], Pty(200, 24)), b""
    async with asyncio.timeout(60):
        for question, answer in [
            (b"Trust it? [y/N] ", b"y"),
            (b"box: Password for box: ", b"sesame"),
            (b"? [y/N] ", b"yes"),
        ]:
            while not shown.endswith(question):
                data = await terminal.read()
                assert data, shown
                shown += data
            terminal.write(answer + b"\r")
        while data := await terminal.read():
            shown += data
    assert await terminal.wait() == 0, shown
    await terminal.close()
    assert b"SHA256:" in shown and b"sesame" not in shown


def test_a_failed_install_says_why_and_leaves_the_last_one(tmp_path):
    folder, archive = tmp_path / "installs/this", BytesIO()
    folder.mkdir(parents=True)
    (folder / "deck").touch()
    with zipfile.ZipFile(archive, "w") as files:
        files.writestr("own/deck/__init__.py", "import absent")
    command = [sys.executable, "-I", installer.__file__, folder, str(tmp_path / "absent.whl")]
    done = subprocess.run(command, input=archive.getvalue(), capture_output=True)
    assert done.returncode == 1 and b"could not be fetched" in done.stderr
    assert list(folder.parent.rglob("*")) == [folder, folder / "deck"]


@pytest.mark.parametrize(
    "written",
    [
        '# mine\n[hosts]  # ours\nnames = [\n  "a",  # the big one\n]\n\n[sources]\nroots = {}\n',
        '\ufeff[hosts]\r\nnames = ["a"]  # yes\r\n',
        'hosts = { names = ["a"] }',
        'hosts.names = ["a"]\n[sources]\n',
    ],
)
def test_the_config_is_left_as_the_user_wrote_it(written):
    write_config(written)
    add_host("b", system_ssh=False)
    add_host("b", system_ssh=False)
    assert config_file().read_text().count('"b"') == 1
    remove_host("b")
    assert config_file().read_bytes() == written.encode()


def test_a_linked_config_stays_linked_and_a_broken_one_untouched(home):
    (dotfile := home / "dotfile").write_text("[sources]\nroots = {}  # no newline")
    config_file().parent.mkdir(parents=True)
    config_file().symlink_to(dotfile)
    add_host("b", system_ssh=True)
    assert config_file().is_symlink() and dotfile.read_text().startswith(
        "[sources]\nroots = {}  # no newline\n"
    )
    dotfile.write_text('[hosts]\nnames = ["-oX"]')
    assert "is not a host" in deck("hosts", "add", "b", status=1).stderr
    assert dotfile.read_text() == '[hosts]\nnames = ["-oX"]'


def test_ls_counts_a_fork_on_another_host_once(home, network):
    original = Transcript.root(home, "original").prompt().reply()
    there = network.host("box").home
    Transcript.root(there, "apart").prompt().reply()
    Transcript.root(there, "fork").append(original.path.read_bytes().replace(b"original", b"fork"))
    report = deck_json("ls", "--all", "--host=box")
    assert report == deck_json("ls", "--all", "--host=box", "--at=2100-01-01")  # which reads every event
    assert sorted(agent["tokens"]["output"] > 0 for agent in report["agents"]) == [False, True, True]
