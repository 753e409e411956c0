"""`deck hosts add` turns to the system's ssh where the built-in one fails, but never past a host key."""

import shlex
import sys

import pytest

from deck.config.file import Config
from deck.config.paths import config_file
from deck.config.sections.hosts import Section
from deck.hosts.choice import needs_system_ssh
from deck.model.problems import UserError
from tests.support.running import deck
from tests.support.ssh import free_port, new_key

UNSUPPORTED = "ConnectTimeout none"
LAX = "StrictHostKeyChecking no"
PASS_SOCKET = (
    "import socket, sys; s = socket.create_connection(sys.argv[1:]);"
    " socket.send_fds(socket.socket(fileno=1), [b'x'], [s.fileno()])"
)


def change_key(network, box):
    network.known_hosts.write_text(f"[127.0.0.1]:{box.port} {new_key(box.folder / 'other')}\n")


def test_the_fallback_is_remembered_and_still_refuses_a_changed_key(network):
    box = network.host("box", config=f"{UNSUPPORTED}\n{LAX}")
    assert "deck uses `ssh`" in deck("hosts", "add", "box").stderr
    section = Config.load().get(Section)
    assert section.names == section.system_ssh == section.strict_host_keys == ["box"]
    change_key(network, box)
    assert "host key" in deck("hosts", status=1).stderr
    deck("hosts", "remove", "box")
    assert "box" not in config_file().read_text()


def test_the_built_in_ssh_stays_if_it_works_or_has_a_question(network):
    network.host("box"), network.host("stranger", known=False, config=LAX)
    guarded = network.host("guarded", password="pw")
    known = network.known_hosts.read_text()
    assert not any(needs_system_ssh(name, can_ask=True) for name in ("box", "stranger", "guarded"))
    assert (guarded.passwords, network.known_hosts.read_text()) == ([], known)


def test_what_only_ssh_can_do_is_left_to_it(network):
    proxy = shlex.join([sys.executable, "-IS", "-c", PASS_SOCKET])
    network.host("passed", config=f"ProxyUseFdpass yes\nProxyCommand {proxy} %h %p")
    listed = network.host("listed", known=False)
    network.alias(
        "looked-up", listed, known=False, config=f"KnownHostsCommand /bin/echo %H {listed.public_key}"
    )
    assert needs_system_ssh("passed", can_ask=False) and needs_system_ssh("looked-up", can_ask=False)
    network.host("guarded", password="pw", config=UNSUPPORTED)
    assert needs_system_ssh("guarded", can_ask=True)


@pytest.mark.parametrize("config", [LAX, f"{LAX}\n{UNSUPPORTED}"])
@pytest.mark.parametrize("key", ["unknown", "changed", "revoked"])
def test_no_host_key_gets_in_by_way_of_the_fallback(network, key, config):
    box = network.host("box", known=False, config=config)
    if key == "changed":
        change_key(network, box)
    if key == "revoked":
        network.known_hosts.write_text(f"@revoked * {box.public_key}\n")
    known = network.known_hosts.read_text()
    with pytest.raises(UserError, match="host key"):
        needs_system_ssh("box", can_ask=False)
    assert (box.logins, network.known_hosts.read_text()) == (0, known)


def test_if_both_fail_both_say_why(network):
    network.alias("closed", network.host("box"), port=free_port())
    with pytest.raises(
        UserError, match=r"closed: connection refused\. The system's ssh failed too: .*refused"
    ):
        needs_system_ssh("closed", can_ask=True)


def test_a_key_in_the_file_of_revoked_keys_is_refused(network, home):
    box = network.host("box", config=f"RevokedHostKeys {home}/revoked")
    (home / "revoked").write_text(f"{box.public_key}\n")
    with pytest.raises(UserError, match="host key"):
        needs_system_ssh("box", can_ask=False)
    assert box.logins == 0
