import asyncio
import getpass
import os
import socket
import subprocess
from contextlib import nullcontext
from unittest.mock import patch

import pytest

from deck.hosts import questions
from deck.hosts.questions import YES, Denied, Wants
from deck.hosts.transport import run
from deck.model.problems import UserError
from tests.support.running import eventually, until
from tests.support.ssh import Host, free_port, new_key


class User:
    def __init__(self, *answers):
        self.answers, self.questions = list(answers), []

    async def __call__(self, question):
        self.questions.append(question)
        return self.answers.pop(0)


async def works(hosts, name="box"):
    return (await run(hosts.transport(name), ["echo", "in"])).output == b"in\n"


def fingerprint(host):
    return subprocess.check_output(["ssh-keygen", "-lf", host.folder / "key.pub"], text=True).split()[1]


def lock_key(network, passphrase):
    command = ["ssh-keygen", "-q", "-p", "-a", "1", "-N", passphrase, "-f", network.key]
    subprocess.run(command, check=True, capture_output=True)


async def test_an_unknown_key_is_shown_and_kept_only_with_consent(network, listener, server, client):
    box, user = network.host("box", server, known=False), User(None, YES)
    with pytest.raises(Denied, match="host key"):
        await works(listener("box", client=client))
    with pytest.raises(Denied, match="host key") as declined:
        await works(listener("box", client=client, ask=user))
    assert declined.value.final and network.known_hosts.read_text() == ""
    assert await works(listener("box", client=client, ask=user))
    assert [(fingerprint(box) in q.text, q.wants) for q in user.questions] == [(True, Wants.CONSENT)] * 2
    for either in ("builtin", "system"):
        assert await works(listener("box", client=either))


async def test_a_changed_key_is_refused_without_a_question(network, listener, server, client):
    box, user = network.host("box", server, known=False), User()
    network.known_hosts.write_text(f"[127.0.0.1]:{box.port} {new_key(box.folder / 'other')}\n")
    with pytest.raises(Denied, match="has changed"):
        await works(listener("box", client=client, ask=user))
    assert not user.questions


async def test_known_hosts_may_be_hashed_and_hold_junk_and_other_ports(network, listener):
    box = network.host("box", known=False)
    network.known_hosts.write_text(f"127.0.0.1 {new_key(box.folder / 'other')}\n")
    subprocess.run(["ssh-keygen", "-Hf", network.known_hosts], check=True, capture_output=True)
    network.known_hosts.write_text(network.known_hosts.read_text() + "127.0.0.1-junk")
    assert await works(listener("box", ask=User(YES)))
    assert "[127.0.0.1]" not in network.known_hosts.read_text()
    assert await works(listener("box", client="system")) and await works(listener("box"))


async def test_a_revoked_key_is_refused(network, listener):
    box = network.host("box", known=False)
    network.known_hosts.write_text(f"@revoked * {box.public_key}\n")
    with pytest.raises(Denied, match="refused"):
        await works(listener("box", ask=User()))


@pytest.mark.parametrize("secret", ["password", "code"])
async def test_a_secret_is_asked_for_and_not_stored(network, listener, client, secret, home):
    network.host("box", **{secret: "sésame 1"})
    user = User("wrong", "sésame 1")
    assert await works(listener("box", client=client, ask=user))
    assert [(q.host, q.wants) for q in user.questions] == [("box", Wants.SECRET)] * 2
    assert not any(b"same 1" in path.read_bytes() for path in home.rglob("*") if path.is_file())
    with pytest.raises(Denied):
        await works(listener("box", client=client))


async def test_one_passphrase_serves_every_host(network, listener, server):
    network.host("box", server), network.host("other", server)
    lock_key(network, "open up")
    hosts = listener("box", "other", ask=(user := User("wrong", "open up")))
    assert await asyncio.gather(works(hosts), works(hosts, "other")) == [True, True]
    assert [str(network.key) in question.text for question in user.questions] == [True, True]


async def test_no_passphrase_is_asked_for_a_key_that_the_host_would_not_take(network, listener):
    network.host("box", password="pw")
    lock_key(network, "open up")
    assert await works(listener("box", ask=User("pw")))


async def test_a_locked_key_with_no_public_half_still_serves(network, listener, sshd):
    box, path = network.host("box", sshd, config="IdentityFile ~/.ssh/old"), network.ssh / "old"
    subprocess.run(["ssh-keygen", "-q", "-t", "ecdsa", "-m", "PEM", "-N", "open up", "-f", path], check=True)
    path.with_suffix(".pub").rename(box.authorized)
    assert await works(listener("box", ask=User("open up")))


async def test_time_stands_still_while_the_user_thinks(network, listener, client, monkeypatch):
    async def slow_user(question):
        await asyncio.sleep(2.2)
        return "pw"

    network.host("box", password="pw")
    monkeypatch.setattr(questions, "CONNECT_TIMEOUT", 2)
    assert await works(listener("box", client=client, ask=slow_user))


async def test_who_declines_is_not_asked_again_until_they_retry(network, listener, client):
    server = network.host("box", password="pw")
    async with listener("box", client=client, ask=(user := User(None, "pw"))).running() as hosts:
        box = hosts.connections["box"]
        await eventually(lambda: not box.retrying)
        assert (box.failure, len(user.questions)) == ("signing in was cancelled", 1)
        hosts.retry()
        await eventually(lambda: box.progress.complete)
    assert server.passwords == ["pw"]


async def test_one_no_to_a_passphrase_holds_for_the_hosts_that_wait_for_it(network, listener):
    async def hesitant_user(question):
        asked.append(question)
        await asyncio.sleep(1)

    asked = []
    network.host("box"), network.host("other")
    lock_key(network, "open up")
    async with listener("box", "other", ask=hesitant_user).running() as hosts:
        await eventually(lambda: not any(one.retrying for one in hosts.remote))
    assert len(asked) == 1


async def test_a_jump_host_is_checked_and_asked_about_like_any_other(network, listener, server):
    gate = network.host("gate", password="pw", known=False)
    network.host("box", server, config="ProxyJump gate\nIdentityFile ~/.ssh/missing")
    assert await works(listener("box", ask=User(YES, "pw")))
    assert gate.logins == 1


async def test_includes_matches_and_proxy_commands_are_followed(network, listener, sshd):
    box, gate = network.host("box", sshd), network.host("gate")
    network.alias("direct", box, config="ProxyJump none")
    proxy = f"ProxyCommand ssh -F {network.ssh}/config -W %h:%p gate"
    (network.ssh / "more").write_text(f"Match originalhost box\n{proxy}\n")
    config = network.ssh / "config"
    config.write_text(f"Include {network.ssh}/more\n{config.read_text()}")
    assert await works(listener("box")) and await works(listener("direct"), "direct")
    assert gate.logins == 1


@pytest.mark.parametrize("passphrase", ["", "open up"])
async def test_a_certificate_signs_in(network, listener, sshd, passphrase):
    box = network.host("box", sshd)
    certify(box, network.key)
    lock_key(network, passphrase)
    assert await works(listener("box", ask=User(passphrase)))


async def test_a_locked_rsa_key_signs_in(network, listener, sshd):
    box, path = network.host("box", sshd, config="IdentityFile ~/.ssh/rsa"), network.ssh / "rsa"
    subprocess.run(
        ["ssh-keygen", "-q", "-t", "rsa", "-b", "2048", "-a", "1", "-N", "pw", "-f", path], check=True
    )
    path.with_suffix(".pub").rename(box.authorized)
    assert await works(listener("box", ask=User("pw")))


async def test_a_circle_of_jumps_is_an_error(network, listener):
    network.host("box", config="ProxyJump box")
    with pytest.raises(UserError, match="circle"):
        await works(listener("box"))


async def test_a_host_needs_no_alias(network, listener, client):
    name = f"127.0.0.1:{network.host('box').port}"
    assert await works(listener(name, client=client), name)


@pytest.fixture
def agent(network, monkeypatch, tmp_path_factory):
    socket = tmp_path_factory.mktemp("a") / "s"
    process = subprocess.Popen(["ssh-agent", "-D", "-a", socket], stdout=subprocess.DEVNULL)
    monkeypatch.setenv("SSH_AUTH_SOCK", str(socket))
    until(socket.exists)
    subprocess.run(["ssh-add", "-q", network.key], check=True)
    os.remove(network.key)
    yield
    process.kill()
    process.wait()


async def test_the_agent_signs_in_and_is_forwarded_only_if_the_config_says_so(
    network, listener, client, sshd, agent
):
    network.alias("trusted", network.host("box", sshd), config="ForwardAgent yes\nIdentitiesOnly yes")
    hosts, probe = listener("box", "trusted", client=client), ["ssh-add", "-l"]
    assert (await run(hosts.transport("box"), probe)).status == 2
    assert (await run(hosts.transport("trusted"), probe)).status == 0


def certify(box, key):
    box.authorized.write_text(f"cert-authority {new_key(box.folder / 'authority')}\n")
    signing = ["-s", box.folder / "authority", "-I", "me", "-n", getpass.getuser(), f"{key}.pub"]
    subprocess.run(["ssh-keygen", "-q", *signing], check=True)


async def test_the_configured_key_goes_before_the_agents_others(network, listener, sshd, agent):
    box = network.host("box", sshd, config="IdentityFile ~/.ssh/key7")
    for path in (network.ssh / f"key{number}" for number in range(8)):
        box.authorized.write_text(new_key(path))
        subprocess.run(["ssh-add", "-q", path], check=True)
    assert await works(listener("box"))


@pytest.mark.parametrize("agent_has_it", [True, False])
async def test_a_certificate_serves_with_the_agents_key(network, listener, sshd, agent, agent_has_it):
    box, path = (
        network.host("box", sshd, config="IdentitiesOnly yes\nIdentityFile ~/.ssh/k"),
        network.ssh / "k",
    )
    new_key(path)
    certify(box, path)
    subprocess.run(["ssh-add", "-q", *([] if agent_has_it else ["-k"]), path], check=True)
    path.unlink()
    assert await works(listener("box"))


async def test_a_variable_may_name_the_agent(network, listener, agent, monkeypatch):
    network.host("box", config="IdentityAgent $OWN_AGENT")
    monkeypatch.setenv("OWN_AGENT", os.environ["SSH_AUTH_SOCK"])
    monkeypatch.delenv("SSH_AUTH_SOCK")
    assert await works(listener("box"))


@pytest.mark.parametrize("program", ["~/proxy", "$HOME/proxy", "env A='b c' \"$HOME\"/proxy 2>/dev/null"])
async def test_a_proxy_command_goes_through_the_shell(network, listener, home, program):
    gate = network.host("gate")
    network.host("box", config=f"ProxyCommand {program} %h:%p")
    (home / "proxy").write_text(f'#!/bin/sh\nexec ssh -F {network.ssh}/config -W "$1" gate\n')
    (home / "proxy").chmod(0o700)
    assert await works(listener("box")) and gate.logins == 1


@pytest.mark.parametrize("plain", ["known", "changed", "unknown", "revoked authority"])
async def test_only_a_known_plain_key_makes_up_for_another_authority(network, listener, tmp_path, plain):
    folder, ours = network.folder / "box", new_key(tmp_path / "ours")
    theirs, start = new_key(tmp_path / "theirs"), Host.start_asyncssh

    def with_certificate(host):
        signing = ["-s", tmp_path / "theirs", "-h", "-I", "box", "-n", "127.0.0.1", folder / "key.pub"]
        subprocess.run(["ssh-keygen", "-q", *signing], check=True)
        return start(host)

    with patch.object(Host, "start_asyncssh", with_certificate):
        box = network.host("box", known=plain in ("known", "revoked authority"))
    with network.known_hosts.open("a") as file:
        file.write(f"@cert-authority * {ours}\n")
        file.write(f"[127.0.0.1]:{box.port} {ours}\n" * (plain == "changed"))
        file.write(f"@revoked * {theirs}\n" * (plain == "revoked authority"))
    with nullcontext() if plain == "known" else pytest.raises(Denied, match="host key"):
        assert await works(listener("box", ask=User()))


async def test_errors_suggest_the_system_ssh_only_where_it_could_help(network, listener):
    box = network.host("box")
    box.authorized.write_text(new_key(box.folder / "other"))
    network.alias("closed", box, port=free_port())
    os.remove(network.key)
    with pytest.raises(Denied, match="deck hosts add --system-ssh box"):
        await works(listener("box"))
    with pytest.raises(UserError, match=r"^connection refused$"):
        await works(listener("closed"), "closed")


async def test_connect_timeout_is_kept(network, listener):
    with socket.create_server(("127.0.0.1", 0)) as mute:
        network.alias("mute", network.host("box"), port=mute.getsockname()[1], config="ConnectTimeout 1")
        connection = listener("mute").connections["mute"]
        assert not await connection.check()
    assert connection.failure == "no answer within 1s"
