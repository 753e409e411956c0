"""Runs deck in real tmux, and notices the moment that something reaches its pane."""

import itertools
import os
import re
import select
import shlex
import subprocess
import threading
import time
from contextlib import contextmanager

import psutil

from benchmarks.bench import DECK, cpu_share

_sockets = itertools.count()
_ESCAPES = re.compile(rb"\x1b\[[0-9;?]*[A-Za-z]")


class Screen:
    """Output is read from a pipe that tmux copies the pane to, so that watching costs next to nothing."""

    def __init__(self, bench, environment, *arguments, size=(140, 45), command=DECK):
        base = bench.scratch / f"tmux{next(_sockets)}"
        self._tmux, self._environment = ["tmux", "-u", "-S", f"{base}", "-f", os.devnull], environment
        os.mkfifo(pipe := f"{base}.out")
        self._output = os.open(pipe, os.O_RDWR | os.O_NONBLOCK)
        line = shlex.join([*command, *map(str, arguments)])
        self.tmux("new-session", "-d", "-x", size[0], "-y", size[1], f"read go; exec {line}")
        self.tmux("set", "status", "off", ";", "set", "escape-time", "0", ";", "pipe-pane", f"cat >{pipe}")
        self.pid = int(self.tmux("display", "-p", "#{pane_pid}"))
        self._control = subprocess.Popen(
            [*self._tmux, "-C", "attach", "-f", "ignore-size,no-output"],
            env=environment, stdin=subprocess.PIPE, stdout=subprocess.DEVNULL, bufsize=0,
        )  # fmt: skip
        self.launched = self.send("Enter")

    def __enter__(self):
        return self

    def __exit__(self, *error):
        processes = [psutil.Process(self.pid)] if psutil.pid_exists(self.pid) else []
        self.tmux("kill-server")
        self._control.communicate()
        psutil.wait_procs(processes, 5)
        os.close(self._output)

    def tmux(self, *arguments):
        command = [*self._tmux, *map(str, arguments)]
        return subprocess.run(command, env=self._environment, capture_output=True, text=True).stdout

    def text(self):
        return self.tmux("capture-pane", "-p")

    def send(self, *keys):
        """Returns when they were sent, by `time.perf_counter`."""
        sent = time.perf_counter()
        self._control.stdin.write(f"send-keys {shlex.join(keys)}\n".encode())
        return sent

    def read(self, timeout=0.0):
        """The bytes written to the terminal since the last call, waiting for some up to the timeout."""
        ready, _, _ = select.select([self._output], [], [], timeout)
        return os.read(self._output, 1 << 20) if ready else b""

    def wait_for(self, text, timeout=60):
        """When the text, or a match of the compiled pattern of bytes, was next written."""
        pattern = re.compile(re.escape(text.encode())) if isinstance(text, str) else text
        heard, deadline = b"", time.perf_counter() + timeout
        while not pattern.search(_ESCAPES.sub(b"", heard)):
            if time.perf_counter() > deadline:
                raise TimeoutError(f"{text!r} never reached the screen:\n{self.text()}")
            heard = heard[-4096:] + self.read(0.1)
        return time.perf_counter()

    def wait_until(self, condition, timeout=300):
        """Until the condition holds of the whole screen's text. Coarse, so not for timing."""
        deadline = time.perf_counter() + timeout
        while not condition(self.text()):
            if time.perf_counter() > deadline:
                raise TimeoutError(f"the screen never got there:\n{self.text()}")
            self.settle(0.1, 0.1)

    def settle(self, quiet=0.05, longest=1.0):
        """Read until the output pauses. Returns how many bytes there were."""
        count, deadline = 0, time.perf_counter() + longest
        while time.perf_counter() < deadline and (data := self.read(quiet)):
            count += len(data)
        return count

    def wait_for_rest(self, longest):
        """Until deck and its children have gone quiet, or the time is up."""
        deadline = time.monotonic() + longest
        with self.drained():
            while cpu_share(self.pid, 0.3) > 5 and time.monotonic() < deadline:
                pass

    @contextmanager
    def drained(self):
        """Throws the output away meanwhile, so that a full pipe never holds deck up."""
        done = threading.Event()
        reader = threading.Thread(target=lambda: [self.read(0.05) for _ in iter(done.is_set, True)])
        reader.start()
        try:
            yield
        finally:
            done.set()
            reader.join()

    def time_key(self, *keys, showing=None):
        """Milliseconds from a key to the end of the first painting, or of the first that shows this text.

        None if the key changed nothing.
        """
        self.settle(0.03, 0.1)
        sent = self.send(*keys)
        if showing:
            self.wait_for(showing)
        elif not self.read(3):
            return None
        painted = time.perf_counter()
        while self.read(0.002):
            painted = time.perf_counter()
        return (painted - sent) * 1000
