"""Git's diff of a checkout against its last commit, with untracked files.

A repository's config can name programs for git to run: filters, diff drivers, a file system monitor, hooks,
a fetch of missing objects. Rather than turn each off, the diff is made in a scratch repository that has the
checkout's files and objects, a copy of its index, and none of its config. So no lock is taken either.
"""

import codecs
import os
import re
import shutil
import stat
import subprocess
import tempfile
import threading
import time
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from deck.model.bodies import Change, CheckoutDiff, Patch
from deck.model.hunks import hunks_in
from deck.model.problems import UserError
from deck.model.text import brief
from deck.sources.content.patches import whole_file

TIMEOUT = 20.0
LARGEST_FILE = 4 << 20  # a larger one is listed without its lines
LARGEST_DIFF = 64 << 20
MOST_UNTRACKED = 20_000
MOST_LINES = 2_000_000  # each takes memory, however short. Further files are listed without theirs

# The settings that say how files compare. None of them names a program.
_CARRIED = (
    r"^core\.(filemode|symlinks|ignorecase|precomposeunicode|autocrlf|eol|excludesfile|attributesfile)$"
)
_RENAME = re.compile(rb"^rename from (.*)\nrename to (.*)", re.MULTILINE)


def checkout_diff(folder: str) -> CheckoutDiff:
    """Paths are relative to the checkout's root. Raises UserError, with the cause."""
    if not (os.path.isabs(folder) and os.path.isdir(folder)):
        raise UserError(f"its folder is not there: {folder}" if folder else "its folder is not known")
    try:
        with tempfile.TemporaryDirectory(prefix="deck-diff-") as scratch:
            return _diff_in(Path(scratch), folder)
    except OSError as error:
        raise UserError(f"git's diff cannot be made: {error.filename}: {error.strerror}") from None


class _Git:
    def __init__(self, options: list[str], environment: dict[str, str]) -> None:
        self._command = ["git", "--no-pager", *options]
        inherited = {name: value for name, value in os.environ.items() if not name.startswith("GIT_")}
        self._environment = {**inherited, "GIT_OPTIONAL_LOCKS": "0", "GIT_ALLOW_PROTOCOL": "", **environment}

    def run(self, *arguments: str, may_find_nothing: bool = False) -> bytes:
        """git is ended as soon as it passes the limit of time or of output."""
        command, deadline = [*self._command, *arguments], time.monotonic() + TIMEOUT
        with tempfile.TemporaryFile() as errors:
            with subprocess.Popen(
                command,
                stdin=subprocess.DEVNULL,
                stdout=subprocess.PIPE,
                stderr=errors,
                env=self._environment,
            ) as git:
                assert git.stdout
                timer = threading.Timer(TIMEOUT, git.kill)
                timer.start()
                try:
                    output = git.stdout.read(LARGEST_DIFF + 1)
                    if len(output) > LARGEST_DIFF:
                        git.kill()
                        raise UserError(f"git's diff is over the limit of {LARGEST_DIFF >> 20} MB")
                    status = git.wait()
                finally:
                    timer.cancel()
            if status == 0 or (may_find_nothing and status == 1):
                return output
            if time.monotonic() >= deadline:
                raise UserError(f"git took over {TIMEOUT:g} seconds")
            errors.seek(0)
            raise UserError(f"git: {brief(_text(errors.read(1000)).removeprefix('fatal: '), 300)}")

    def line(self, *arguments: str, may_find_nothing: bool = False) -> str:
        return os.fsdecode(self.run(*arguments, may_find_nothing=may_find_nothing)).removesuffix("\n")


class _LineBudget:
    def __init__(self) -> None:
        self._left = MOST_LINES

    def take(self, text: bytes) -> bool:
        """False, and nothing is taken, if its lines do not fit."""
        if (count := text.count(b"\n")) > self._left:
            return False
        self._left -= count
        return True


def _diff_in(scratch: Path, folder: str) -> CheckoutDiff:
    config_variables = {name: value for name, value in os.environ.items() if name.startswith("GIT_CONFIG_")}
    real = _Git(["-C", folder], config_variables)  # only for commands that read no index and no object
    root = real.line("rev-parse", "--show-toplevel")
    if not Path(folder).resolve().is_relative_to(Path(root).resolve()):
        raise UserError(f"the repository in {folder} keeps its files elsewhere, in {root}")
    head = real.line("rev-parse", "--quiet", "--verify", "HEAD", may_find_nothing=True)
    git = _scratch_repository(scratch, real, folder, root)
    base = head or git.line("hash-object", "-t", "tree", "--stdin")  # before the first commit, the empty tree
    # `dirty` compares only a submodule's commit. Anything more runs git inside it, with its own config.
    diff = git.run("diff", "--no-ext-diff", "--no-textconv", "--ignore-submodules=dirty", "-M", base, "--")
    untracked = git.run("ls-files", "-z", "--others", "--exclude-standard").split(b"\0")[:-1]
    if len(untracked) > MOST_UNTRACKED:
        raise UserError(f"{root} has over {MOST_UNTRACKED:,} untracked files. Ignore some in .gitignore")
    lines = _LineBudget()
    patches = [*_tracked(diff, lines), *_untracked(root, untracked, lines, room=LARGEST_DIFF - len(diff))]
    return CheckoutDiff(_text(os.fsencode(root)), head, sorted(patches, key=lambda p: p.moved_to or p.path))


def _scratch_repository(scratch: Path, real: _Git, folder: str, root: str) -> _Git:
    own = Path(real.line("rev-parse", "--absolute-git-dir"))
    common = Path(folder, real.line("rev-parse", "--git-common-dir")).resolve()
    for name in ("refs", "info", "objects/info"):
        (scratch / name).mkdir(parents=True)
    # As an alternate, the real store gets no object that git makes, as it does to expand a sparse index.
    (scratch / "real-objects").symlink_to(common / "objects")
    (scratch / "objects/info/alternates").write_text("../real-objects\n")
    (scratch / "HEAD").write_text("ref: refs/heads/none\n")
    if real.line("rev-parse", "--show-object-format") == "sha256":
        (scratch / "config").write_text(
            "[core]\nrepositoryFormatVersion=1\n[extensions]\nobjectFormat=sha256\n"
        )
    for index in [*own.glob("index"), *own.glob("sharedindex.*")]:
        shutil.copy2(index, scratch)  # with its time, by which git tells which entries it can trust
    for rules in ("info/exclude", "info/attributes"):
        if (common / rules).is_file():
            shutil.copyfile(common / rules, scratch / rules)
    user_config = os.environ.get("XDG_CONFIG_HOME") or os.path.expanduser("~/.config")
    settings = {
        "core.excludesfile": f"{user_config}/git/ignore",
        "core.attributesfile": f"{user_config}/git/attributes",
        "core.bigfilethreshold": str(LARGEST_FILE),
    }
    for entry in real.line("config", "-z", "--get-regexp", _CARRIED, may_find_nothing=True).split("\0")[:-1]:
        name, has_value, value = entry.partition("\n")
        settings[name] = os.path.expanduser(value) if has_value else "true"
    options = ["-C", root, f"--git-dir={scratch}", f"--work-tree={root}"]
    options += [word for name, value in settings.items() for word in ("-c", f"{name}={value}")]
    no_config = {"HOME": str(scratch), "XDG_CONFIG_HOME": str(scratch), "GIT_CONFIG_NOSYSTEM": "1"}
    return _Git(options, no_config)


def _tracked(diff: bytes, lines: _LineBudget) -> Iterator[Patch]:
    for section in (b"\n" + diff).split(b"\ndiff --git ")[1:]:
        names, _, header = section.partition(b"\n@@")[0].partition(b"\n")
        if renamed := _RENAME.search(header):
            path, moved_to = _unquoted(renamed[1]), _unquoted(renamed[2])
        else:  # the same name twice, which may hold spaces
            path, moved_to = _unquoted(names[: len(names) // 2]).removeprefix("a/"), ""
        change: Change = "update"
        if header.startswith((b"new file", b"deleted file")):
            change = "add" if header.startswith(b"new") else "delete"
        is_shown = b"\nBinary files " not in header and lines.take(section)
        yield Patch(
            path, hunks_in(_text(section)) if is_shown else (), change, moved_to, partial=not is_shown
        )


def _untracked(root: str, names: list[bytes], lines: _LineBudget, *, room: int) -> Iterator[Patch]:
    for name in names:
        content = _content(os.path.join(os.fsencode(root), name), min(room, LARGEST_FILE))
        # A null byte is git's own test for a binary file.
        if content is None or b"\0" in content[:8000] or not lines.take(content):
            yield Patch(_text(name), (), "add", partial=True)
        else:
            room -= len(content)
            yield whole_file(_text(name), _text(content), "add")


def _content(path: bytes, limit: int) -> bytes | None:
    """None for a nested repository, and for a file that is too large, unreadable or gone."""
    with suppress(OSError):
        found = os.lstat(path)
        if stat.S_ISLNK(found.st_mode):
            return os.readlink(path)
        if stat.S_ISREG(found.st_mode) and found.st_size <= limit:
            with open(os.open(path, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK), "rb") as file:
                return file.read(limit)
    return None


def _unquoted(name: bytes) -> str:
    if name.startswith(b'"'):
        name = codecs.decode(name[1:-1], "unicode_escape").encode("latin-1")
    return _text(name)


def _text(content: bytes) -> str:
    return content.decode(errors="replace")
