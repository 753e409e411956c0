import os

import pytest

from tests.support.engine import Installed
from tests.support.ssh import SSHD, Network
from tests.support.tmux import Tmux


def _server():
    server = Tmux()
    yield server
    server.close()


@pytest.fixture
def tmux(home):
    """Where the agents run."""
    yield from _server()


@pytest.fixture
def desk(home):
    """Where deck runs: the user's terminal."""
    yield from _server()


@pytest.fixture
def network(home, tmp_path):
    made = Network(home, tmp_path / "hosts")
    yield made
    made.close()


@pytest.fixture(params=["asyncssh", "sshd", "system"])
def box(request, network, home):
    """Another host, named in the config. The last kind is reached with the system's ssh."""
    if request.param != "asyncssh" and not SSHD and not os.environ.get("CI"):
        pytest.skip("OpenSSH's server is not installed")
    (home / ".config/deck").mkdir(parents=True)
    system = 'system_ssh = ["box"]' * (request.param == "system")
    (home / ".config/deck/config.toml").write_text(f'[hosts]\nnames = ["box"]\n{system}\n')
    return network.host("box", "asyncssh" if request.param == "asyncssh" else "sshd")


@pytest.fixture
def engine(home, tmux, monkeypatch):
    """A stand-in for two engines' programs. deck starts them in the `tmux` fixture's server."""
    monkeypatch.setenv("TMUX", f"{tmux.socket},0,0")
    monkeypatch.setenv("SHELL", "/bin/sh")
    return Installed(home, "claude", "codex")
