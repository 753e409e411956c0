"""Real SSH servers on loopback, each with a scratch HOME, and the client's files to reach them."""

import asyncio
import getpass
import os
import shutil
import socket
import subprocess
import sys
import threading
from collections import deque
from contextlib import suppress
from pathlib import Path

import asyncssh
import psutil

from deck.hosts.local import spawn
from deck.hosts.transport import Pty
from tests.support.running import until

SSHD = shutil.which("sshd", path=f"{os.environ['PATH']}:/usr/sbin")
BARE_PATH = "/usr/bin:/bin"


def new_key(path, passphrase=""):
    command = [
        "ssh-keygen",
        "-q",
        "-t",
        "ed25519",
        "-N",
        passphrase,
        "-a",
        "1",
        "-C",
        "test",
        "-f",
        str(path),
    ]
    subprocess.run(command, check=True)
    return Path(f"{path}.pub").read_text().strip()


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


class Network:
    """The client's ~/.ssh names every file outright, as OpenSSH would look for its own in the real home."""

    def __init__(self, home, folder):
        self.ssh, self.folder, self.hosts = Path(home, ".ssh"), Path(folder), []
        self.ssh.mkdir(parents=True)
        self.known_hosts, self.key = self.ssh / "known_hosts", self.ssh / "id_ed25519"
        self.public_key = new_key(self.key)
        self.known_hosts.touch()
        (self.ssh / "config").write_text(
            f"IdentityFile {self.key}\nUserKnownHostsFile {self.known_hosts}\n"
            f"GlobalKnownHostsFile /dev/null\nUser {getpass.getuser()}\n"
        )
        self._loop, self._closers = asyncio.new_event_loop(), []
        self._thread = threading.Thread(target=self._loop.run_forever, daemon=True)
        self._thread.start()

    def call(self, coroutine):
        """On the servers' own loop, so that they answer while a test waits for a command."""
        return asyncio.run_coroutine_threadsafe(coroutine, self._loop).result(30)

    def host(self, name, server="asyncssh", *, known=True, config="", home=None, deck=True, **options):
        host = Host(self.folder / name, name, home, self.public_key, deck)
        self.hosts.append(host)
        if server == "sshd":
            self._closers.append(host.start_sshd(**options))
        else:
            self._closers.append(self._on_loop(self.call(host.start_asyncssh(**options)).close))
        self.alias(name, host, known=known, config=config)
        return host

    def alias(self, name, host, *, port=None, known=True, config=""):
        port = port or host.port
        with (self.ssh / "config").open("a") as file:
            file.write(f"Host {name}\n{config}\nHostName {host.address}\nPort {port}\n")
        with self.known_hosts.open("a") as file:
            file.write(f"[{host.address}]:{port} {host.public_key}\n" * known)

    def cable(self, name, host, delay=0.0):
        """Another name for the host, by a way that can be cut."""
        cable = Cable(host.port, delay)
        server = self.call(asyncio.start_server(cable.carry, "127.0.0.1", 0))
        self._closers.append(self._on_loop(server.close))
        self.alias(name, host, port=server.sockets[0].getsockname()[1])
        return cable

    def _on_loop(self, function):
        return lambda: self._loop.call_soon_threadsafe(function)

    def close(self):
        async def end_tasks():
            tasks = asyncio.all_tasks() - {asyncio.current_task()}
            for task in tasks:
                task.cancel()
            await asyncio.gather(*tasks, return_exceptions=True)

        for close in self._closers:
            close()
        self.call(end_tasks())
        self._loop.call_soon_threadsafe(self._loop.stop)
        self._thread.join()
        self._loop.close()


class Cable:
    """While it is cut, nothing passes and nobody is told."""

    def __init__(self, port, delay):
        self.port, self.delay, self.cut = port, delay, False

    async def carry(self, *near):
        async def pump(reader, writer):
            under_way, later = deque(), asyncio.get_running_loop().call_later
            with suppress(OSError):
                while data := await reader.read(1 << 16):
                    if not self.cut:
                        under_way.append(data)
                        later(self.delay, lambda: writer.write(under_way.popleft()))
            later(self.delay, writer.close)

        with suppress(asyncio.CancelledError):
            if self.cut:
                return near[1].close()
            far = await asyncio.open_connection("127.0.0.1", self.port)
            await asyncio.gather(pump(near[0], far[1]), pump(far[0], near[1]))
        return None


class Host:
    def __init__(self, folder, name, home, authorized, deck):
        self.folder, self.name, self.home = folder, name, home or folder / "home"
        self.address, self.port, self.logins, self.passwords = "127.0.0.1", 0, 0, []
        self.bin, self.authorized = folder / "bin", folder / "authorized_keys"
        self.bin.mkdir(parents=True)
        self.home.mkdir(exist_ok=True)
        self.authorized.write_text(f"{authorized}\n")
        self.public_key = new_key(folder / "key")
        self.variables = {"HOME": str(self.home), "PATH": f"{self.bin}:{BARE_PATH}"}
        self.variables["TMUX_TMPDIR"] = str(self.home)
        if deck:
            self.deck(f'exec {sys.executable} -P -m deck "$@"')

    def deck(self, script, where=None):
        """What `deck` runs there. Each start adds its pid to a file."""
        path = (where or self.bin) / "deck"
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(f"#!/bin/sh\necho $$ >>{self.folder}/pids\n{script}\n")
        path.chmod(0o700)

    def python_deck(self, code):
        (self.folder / "deck.py").write_text(code)
        self.deck(f'exec {sys.executable} -P {self.folder}/deck.py "$@"')

    def collectors(self):
        pids = self.folder / "pids"
        return list(map(int, pids.read_text().split())) if pids.exists() else []

    def start_sshd(self, prefix=(), address="127.0.0.1"):
        self.address, self.port = address, free_port()
        variables = " ".join(f"{name}={value}" for name, value in self.variables.items())
        (self.folder / "sshd_config").write_text(
            f"ListenAddress {address}:{self.port}\nHostKey {self.folder}/key\nPidFile none\n"
            f"AuthorizedKeysFile {self.authorized}\nStrictModes no\nUsePAM no\nPermitUserRC no\n"
            f"PasswordAuthentication no\nKbdInteractiveAuthentication no\nMaxStartups 200\n"
            f"SetEnv {variables}\n"
        )
        if os.getuid() == 0:
            os.makedirs("/run/sshd", exist_ok=True)  # which its service would have made
        log = self.folder / "sshd.log"
        server = subprocess.Popen([*prefix, SSHD, "-D", "-f", self.folder / "sshd_config", "-E", log])
        until(lambda: server.poll() is not None or (log.exists() and "listening" in log.read_text()))
        assert server.poll() is None, log.read_text()

        def stop():
            for process in [*psutil.Process(server.pid).children(recursive=True), server]:
                with suppress(psutil.NoSuchProcess):
                    process.kill()
            server.wait()

        return stop

    async def start_asyncssh(self, password=None, code=None):
        """With a `password` or a one-time `code`, it takes nothing else."""
        host = self

        class Server(asyncssh.SSHServer):
            def auth_completed(self):
                host.logins += 1

            def connection_requested(self, to_host, *others):
                return to_host == "127.0.0.1"

            def password_auth_supported(self):
                return bool(password)

            def validate_password(self, username, given):
                host.passwords.append(given)
                return given == password

            def kbdint_auth_supported(self):
                return bool(code)

            def get_kbdint_challenge(self, *arguments):
                return "", "", "", [("Code: ", False)]

            def validate_kbdint_response(self, username, responses):
                return responses == [code]

        server = await asyncssh.listen(
            "127.0.0.1",
            0,
            server_factory=Server,
            server_host_keys=[self.folder / "key"],
            authorized_client_keys=None if password or code else str(self.authorized),
            process_factory=self._serve,
            encoding=None,
            line_editor=False,
            gss_host=None,
        )
        self.port = server.get_port()
        return server

    async def _serve(self, process):
        pty = Pty(*process.term_size[:2], process.term_type) if process.term_type else None
        line = f"[ -f ~/.bashrc ] && . ~/.bashrc; {process.command}"
        child = await spawn(["/bin/sh", "-c", line], pty, self.variables)

        async def feed():
            with suppress(asyncssh.Error, OSError):
                while not process.stdin.at_eof():
                    try:
                        child.write(await process.stdin.read(1 << 16))
                    except asyncssh.TerminalSizeChanged as size:
                        child.resize(size.width, size.height)
            child.end_input()
            await process.wait_closed()
            await child.close()

        feeding, status = asyncio.create_task(feed()), 255
        try:
            with suppress(asyncssh.Error, OSError):
                while data := await child.read():
                    process.stdout.write(data)
                    await process.stdout.drain()
                status = await child.wait()
        finally:
            feeding.cancel()
            last_words = await child.close()
        with suppress(asyncssh.Error, OSError):
            process.stderr.write(b"" if pty else last_words.encode())
            process.exit(status % 256)
