"""A first and a later `deck search`, in turns with its peers if they are on the PATH, and then the screen."""

import re
import resource
import shutil
import statistics
import time

from benchmarks import homes
from benchmarks.bench import DECK, Figure, offline_prefix
from benchmarks.screen import Screen

ABSENT = "zqxjv"
HUGE = 3e9  # bytes, beyond which the peers take too long, and the screen is allowed 3 s
FAST_RESUME = ["fr", "--json", "--limit", "20"]
MNEMO = ["mnemo", "search", "--json", "--all-kinds", "--host", "local", "--limit", "20"]


def run(bench):
    if history := bench.history:
        yield from _on(
            bench, history, "the given history", ["retry", "deadlock"], peers=not _is_huge(history)
        )
        return
    for size in bench.pick([2], [100], [1000, 10_000]):
        history = homes.home(bench.inputs, size)[0]
        yield from _on(bench, history, f"{size:,} MB", ["cart"], peers=not _is_huge(history))


def _is_huge(history):
    return sum(path.stat().st_size for path in (history / ".claude").rglob("*.jsonl")) > HUGE


def _on(bench, history, name, words, *, peers):
    def fresh_home():
        shutil.rmtree(home := bench.scratch / "home", ignore_errors=True)
        environment = bench.environment(home)
        (home / ".claude").symlink_to(history / ".claude")
        return environment

    offline = peers and offline_prefix()
    for word in (*words, ABSENT) if peers else [ABSENT]:
        commands = {"deck": [*DECK, "search", "--json", word]}
        if offline and shutil.which("fr"):
            commands["fast-resume"] = [*offline, *FAST_RESUME, word]
        what = f"first search for {word}, {name}"
        yield from _in_turns(bench, what, commands, fresh_home, runs=bench.pick(1, 2, 2), at_least=2)
    environment = fresh_home()
    yield Figure(
        f"--prepare, {name}", bench.time_command([*DECK, "search", "--prepare"], environment)[0], "s"
    )
    size = sum(path.stat().st_size for path in (bench.scratch / "home/.cache/deck").glob("search*"))
    yield Figure(f"the text cache, {name}", size / 1e6, "MB")
    if has_mnemo := offline and shutil.which("mnemo"):
        bench.time_command([*offline, "mnemo", "index"], environment)
    for word in (*words, ABSENT):
        commands = {"deck": [*DECK, "search", "--json", "--limit", "20", word]}
        if has_mnemo:
            commands["mnemo"] = [*offline, *MNEMO, word]
        what = f"later search for {word}, {name}"
        yield from _in_turns(bench, what, commands, lambda: environment, runs=bench.pick(1, 3, 5), at_least=1)
    yield from _on_screen(bench, environment, name, words, at_most=3 if _is_huge(history) else 0.5)


def _in_turns(bench, what, commands, environment, *, runs, at_least):
    seconds, cpu = {name: [] for name in commands}, {name: [] for name in commands}
    for _ in range(runs):
        for name, command in commands.items():
            variables, before = environment(), _children_cpu()
            seconds[name].append(bench.time_command(command, variables, check=name == "deck")[0])
            cpu[name].append(_children_cpu() - before)
    for name in commands:
        yield Figure(f"{what}: {name}", statistics.median(seconds[name]), "s")
        yield Figure(f"{what}: {name}, CPU", statistics.median(cpu[name]), "s")
    for peer in commands.keys() - {"deck"}:
        ratio = statistics.median(seconds[peer]) / statistics.median(seconds["deck"])
        yield Figure(f"{what}: times as fast as {peer}", ratio, "x", at_least=at_least)


def _children_cpu():
    return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])


def _on_screen(bench, environment, name, words, *, at_most):
    """The timed key deletes a stray letter, so that each search starts from an empty list."""
    bench.time_command([*DECK, "ls", "--all"], environment)  # or it would be indexing meanwhile
    with Screen(bench, environment) as screen:
        screen.wait_for("LIVE")
        screen.send("C-f")
        screen.wait_for("a phrase")
        screen.wait_for_rest(60)
        for word in words:
            firsts, alls = [], []
            for _ in range(bench.pick(1, 3, 5)):
                screen.send("-l", word + ABSENT[0])
                screen.wait_until(lambda text: "Nothing was found" in text)
                screen.wait_for_rest(10)
                sent = screen.send("BSpace")
                firsts.append(screen.wait_for(re.compile(rb"[1-9]\d* agents? ")) - sent)
                alls.append(_finished(screen) - sent)
                screen.send("C-u")
                screen.wait_for("a phrase")
            yield Figure(
                f"key to first hits of {word}, {name}", statistics.median(firsts) * 1000, "ms", at_most=50
            )
            yield Figure(f"key to all hits of {word}, {name}", statistics.median(alls), "s", at_most=at_most)


def _finished(screen):
    while True:
        screen.settle(0.01, 0.02)
        now = time.perf_counter()
        if "searching" not in screen.text():
            return now
