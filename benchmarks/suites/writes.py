"""From an engine's write to the screen: each engine, a peer, and a hundred agents at once."""

import os
import random
import re
import shutil
import statistics
import time
from itertools import count, islice

from benchmarks.bench import Figure, cpu_share, percentile
from benchmarks.fleets import Live
from benchmarks.load import LOAD, busy_agents, writing
from benchmarks.screen import Screen
from tests.support import antigravity, cline, codex, copilot, gemini, kilo, kimi, omp, opencode, qwen
from tests.support.hermes import Hermes
from tests.support.opencode_v2 import StoreV2

TALL = (140, 70)
_PROBES = count()  # a word that an earlier engine wrote may still be on the screen


def run(bench):
    samples = bench.pick(2, 15, 40)
    yield from _engines(bench, samples)
    yield from _under_load(bench, samples)


def _delays(screen, write, samples, pause=0.25):
    """Milliseconds from each write's end to its word on the screen."""
    chance, delays = random.Random(1), []
    for number in islice(_PROBES, samples):
        screen.settle(0.02, 0.02)
        time.sleep(pause * chance.uniform(0.5, 1.5))
        screen.read()
        write(word := f"probe{number:03}q")
        written = time.perf_counter()
        delays.append((screen.wait_for(word) - written) * 1000)
    return delays


def _engines(bench, samples):
    home = bench.scratch / "engines"
    environment, now = bench.environment(home), time.time()
    claude = Live.root(home, "0b5e55ed-0000-4000-8000-000000000000").prompt("Claude root")
    claude.run_as(os.getpid())
    thread = codex.Rollout.root(home, now, step=0.001).turn("Codex root")
    lead = omp.Transcript.root(home, start=now, step=0.001).prompt("omp root")
    omp.Transcript.of_pi(home, "other").prompt().reply()
    Hermes(home / ".hermes").session("other").say("user", "Go")
    store = opencode.Store(home)
    newer = StoreV2(home, name="opencode-next.db")
    session = store.session("OpenCode root").prompt().request()
    kilo_store = kilo.store_in(home)
    chats = {
        name: module.Chat.root(home, start=now, step=0.001).prompt(f"{name} root")
        for name, module in {
            "Antigravity": antigravity,
            "Cline": cline,
            "Copilot": copilot,
            "Gemini": gemini,
            "Kimi": kimi,
            "Qwen": qwen,
        }.items()
    }
    writers = {
        "Claude Code": lambda word: claude.spawn(f"a{word}", word, background=True).reply(),
        "Codex": lambda word: thread.spawn(word).finish(),
        "omp": lambda word: lead.child(word).give(),
        "OpenCode": session.task,
        "OpenCode 2": newer.session_v2("Newer OpenCode").prompt().subagent,
        "Kilo": kilo_store.session("Kilo root").prompt().request().task,
        **{name: lambda word, chat=chat: chat.spawn(word, word) for name, chat in chats.items()},
    }
    with Screen(bench, environment, size=TALL) as screen:
        screen.wait_until(lambda text: text.count(" root") >= 4)
        screen.wait_for_rest(bench.pick(1, 3, 10))
        # In the first minute, guards learn their limits and the watch has not yet calmed.
        for minute, target in (("first", None), ("second", 1)):
            share = cpu_share(screen.pid, bench.pick(0.5, 10, 60))
            yield Figure(f"idle, all engines present, {minute} minute", share, "% of a core", target)
        median = {}
        for engine, write in writers.items():
            screen.send("/", "C-u", f"engine:{engine.split()[0].lower()}", "Enter")
            delays = _delays(screen, write, samples)
            median[engine] = statistics.median(delays)
            yield Figure(f"new subagent on screen, {engine}, p50", median[engine], "ms", at_most=80)
            yield Figure(f"new subagent on screen, {engine}, p95", percentile(delays, 95), "ms", at_most=150)
    store.close()
    newer.close()
    kilo_store.close()
    if peer := shutil.which("agents-tree"):
        command = ["unshare", "-n", peer, "-w", claude.session]
        shutil.rmtree(claude.path.with_suffix(""))
        with Screen(bench, environment, size=TALL, command=command) as screen:
            screen.wait_for_rest(3)
            slower = statistics.median(_delays(screen, writers["Claude Code"], min(samples, 15), pause=1))
        yield Figure("agents-tree takes, against deck", slower / median["Claude Code"], "x", at_least=2)


def _under_load(bench, samples):
    home = bench.scratch / "load"
    environment = bench.environment(home)
    probe = Live.root(home, "probe").prompt("Probe")
    members = busy_agents(home)
    probe.run_as(os.getpid())

    def call(word):
        probe.request().call("Bash", {"command": word})

    with Screen(bench, environment) as screen:
        screen.wait_for("Busy ")
        screen.wait_for_rest(2)
        sizes = []
        for number in range(samples):
            screen.settle(0.1, 0.3)
            probe.write("custom-title", customTitle=f"Probe {number}")
            sizes.append(len(screen.read(5)) + screen.settle(0.05))
        yield Figure("bytes to the terminal for one changed row, p50", statistics.median(sizes), "B", 2000)
        with writing(members):
            screen.wait_for(re.compile(rb"\d\d running"))
            delays = _delays(screen, call, 3 * samples, pause=0.1)
            yield Figure(f"write to screen, {LOAD}, p50", statistics.median(delays), "ms", at_most=50)
            yield Figure(f"write to screen, {LOAD}, p95", percentile(delays, 95), "ms", at_most=100)
            with screen.drained():
                share = cpu_share(screen.pid, bench.pick(1, 10, 20))
            yield Figure(f"CPU, {LOAD}", share, "% of a core", at_most=30)
