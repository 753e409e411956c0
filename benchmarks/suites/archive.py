"""Keeping a history, and reading it once its engine has deleted it."""

import shutil

from benchmarks import homes
from benchmarks.bench import DECK, Figure


def size_of(folder):
    return sum(path.stat().st_size for path in folder.rglob("*") if path.is_file())


def run(bench):
    size = bench.pick(2, 100, 1000)
    home = bench.scratch / "home"
    projects = shutil.copytree(
        homes.home(bench.inputs, size)[0] / ".claude/projects", home / ".claude/projects"
    )
    (home / ".config/deck").mkdir(parents=True)
    (home / ".config/deck/config.toml").write_text("[history]\nkeep = true\n")

    def timed(*arguments):
        return bench.time_command([*DECK, *arguments], bench.environment(home))[0]

    yield Figure(f"First deck keep, {size:,} MB", timed("keep"), "s")
    yield Figure("deck keep with nothing new", timed("keep"), "s")
    yield Figure("Archive size", size_of(home / ".local/share/deck/archive") / size_of(projects) * 100, "%")
    yield Figure("First deck ls --all, on the originals", timed("ls", "--all"), "s")
    for gone in (projects, home / ".cache"):
        shutil.rmtree(gone)
    yield Figure("First deck ls --all, on the copies", timed("ls", "--all"), "s")
    yield Figure("deck limits", timed("limits"), "s")
