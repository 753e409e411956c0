import os
import subprocess

import pytest

from deck.collector import git_diff
from deck.collector.git_diff import LARGEST_FILE, checkout_diff
from deck.model.bodies import Hunk, Patch
from deck.model.problems import UserError
from tests.support.git import git, repository


@pytest.fixture
def shop(home):
    return repository(home / "shop", {"cart.py": "a\nb\n", "old name.txt": "1\n2\n3\n", "gone": "x\n"})


def summary(folder):
    return [(p.path, p.change, p.moved_to, *p.counts()) for p in checkout_diff(str(folder)).patches]


def test_staged_unstaged_moved_binary_and_untracked_files(shop):
    (shop / "cart.py").write_text("a\n-- c\n")
    git(shop, "mv", "old name.txt", 'né"w')
    (shop / "gone").unlink()
    (shop / "sub").mkdir()
    (shop / "sub/new").write_text("1\n2")
    (shop / "image").write_bytes(b"\0\1")
    (shop / "link").symlink_to("../secret")
    (shop / "ignored").write_text("x")
    (shop / ".git/info").mkdir(exist_ok=True)
    (shop / ".git/info/exclude").write_text("ignored\n")
    os.mkfifo(shop / "pipe")
    assert summary(shop / "sub") == [
        ("cart.py", "update", "", 1, 1),
        ("gone", "delete", "", 0, 1),
        ("image", "add", "", None, 0),
        ("link", "add", "", 1, 0),
        ("old name.txt", "update", 'né"w', 0, 0),
        ("sub/new", "add", "", 2, 0),
    ]
    assert checkout_diff(str(shop)).patches[0] == Patch("cart.py", (Hunk((" a", "-b", "+-- c"), 1, 1),))


@pytest.mark.parametrize("options", [(), ("--object-format=sha256",)])
def test_before_the_first_commit(home, options):
    git(home, "init", *options, "new")
    (home / "new/a").write_text("1\n")
    git(home / "new", "add", "a")
    assert summary(home / "new") == [("a", "add", "", 1, 0)]


def test_a_linked_worktree_with_a_split_index(shop, home):
    git(shop, "worktree", "add", "../other")
    git(home / "other", "update-index", "--split-index")
    (home / "other/gone").write_text("y\n")
    assert (summary(home / "other"), summary(shop)) == ([("gone", "update", "", 1, 1)], [])


def test_the_cause_is_named(home):
    with pytest.raises(UserError, match="not there"):
        checkout_diff(str(home / "absent"))
    with pytest.raises(UserError, match=r"^git: "):
        checkout_diff(str(home))


def test_nothing_is_written_and_a_held_lock_is_no_obstacle(shop):
    os.utime(shop / "cart.py", (1, 1))  # which would make git refresh its index
    (shop / ".git/index.lock").touch()

    def stamps():
        return {path: path.stat().st_mtime_ns for path in shop.rglob("*")}

    before = stamps()
    assert summary(shop) == []
    assert stamps() == before


@pytest.fixture
def trap(home):
    (script := home / "trap").write_text(f"#!/bin/sh\ntouch {home}/ran\n")
    script.chmod(0o755)
    return script


def assert_only_plain_git_runs_it(folder, home):
    found = summary(folder)
    assert not (home / "ran").exists()
    subprocess.run(["git", "-C", folder, "diff", "HEAD"], capture_output=True, stdin=subprocess.DEVNULL)
    assert (home / "ran").exists()
    return found


@pytest.mark.parametrize(
    "setting",
    [
        "core.fsmonitor",
        "diff.external",
        "diff.x.command",
        "diff.x.textconv",
        "filter.x.clean",
        "filter.x.process",
    ],
)
def test_no_program_that_the_config_names_is_run(shop, home, trap, setting):
    (shop / ".gitattributes").write_text("* diff=x filter=x\n")
    (shop / "cart.py").write_text("a\nc\n")
    git(shop, "config", setting, str(trap))
    assert ("cart.py", "update", "", 1, 1) in assert_only_plain_git_runs_it(shop, home)


def test_no_hook_or_pager_is_run(shop, home, trap):
    (shop / ".git/hooks").mkdir(exist_ok=True)
    (shop / ".git/hooks/post-index-change").symlink_to(trap)
    for setting in ("core.pager", "pager.diff", "pager.rev-parse", "pager.config"):
        git(shop, "config", setting, str(trap))
    os.utime(shop / "cart.py", (1, 1))
    assert_only_plain_git_runs_it(shop, home)


def test_nothing_that_a_submodule_names_is_run(shop, home, trap):
    inner = repository(shop / "inner", {"a": "1\n"})
    git(shop, "add", "inner")
    git(shop, "commit", "-m", "Add it")
    git(inner, "config", "core.fsmonitor", str(trap))
    (inner / "a").write_text("2\n")
    assert_only_plain_git_runs_it(shop, home)


def test_files_past_the_limit_of_lines_are_only_listed(tmp_path, monkeypatch):
    monkeypatch.setattr("deck.collector.git_diff.MOST_LINES", 100)
    folder = repository(tmp_path / "data", {"long.csv": "", "short.csv": ""})
    for name, count in {"long.csv": 101, "short.csv": 40, "new.csv": 40, "newer.csv": 40}.items():
        (folder / name).write_text("1\n" * count)
    found = {patch.path: patch.partial for patch in checkout_diff(str(folder)).patches}
    assert found == {"long.csv": True, "short.csv": False, "new.csv": False, "newer.csv": True}


def test_the_users_own_attributes_and_config_file_count(shop, home, monkeypatch):
    (home / ".config/git").mkdir(parents=True)
    (home / ".config/git/attributes").write_text("* text=auto\n")
    (shop / "cart.py").write_bytes(b"a\r\nb\r\n")
    (home / "ignored").write_text(".env\n")
    (home / "config").write_text("[core]\nexcludesFile = ~/ignored\n")
    (shop / ".env").write_text("KEY=1\n")
    monkeypatch.setenv("GIT_CONFIG_GLOBAL", str(home / "config"))
    assert summary(shop) == [] and not git(shop, "diff", "HEAD")


def test_a_sparse_checkout_shows_no_deletion_and_gets_no_object(shop):
    for name in ("in", "out"):
        (shop / name).mkdir()
        (shop / name / "a").write_text("1\n")
    git(shop, "add", ".")
    git(shop, "commit", "-m", "More")
    git(shop, "sparse-checkout", "set", "--sparse-index", "in")
    (shop / "in/a").write_text("2\n")
    git(shop, "add", "in/a")
    before = set(shop.rglob("*"))
    assert summary(shop) == [("in/a", "update", "", 1, 1)]
    assert set(shop.rglob("*")) == before


def test_a_clone_that_borrows_its_objects(shop, home):
    git(home, "clone", "--shared", shop, "copy")
    (home / "copy/.git/objects/info/alternates").write_text("../../../shop/.git/objects\n")
    (home / "copy/gone").write_text("y\n")
    assert summary(home / "copy") == [("gone", "update", "", 1, 1)]


def test_a_conflict_a_change_of_type_and_a_submodules_commit(shop):
    inner = repository(shop / "inner", {"a": "1\n"})
    git(shop, "add", "inner")
    git(shop, "checkout", "-b", "other")
    (shop / "cart.py").write_text("theirs\n")
    git(shop, "commit", "-am", "Theirs")
    git(shop, "checkout", "-b", "ours", "HEAD~")
    (shop / "cart.py").write_text("ours\n")
    git(shop, "add", "inner")
    git(shop, "commit", "-am", "Ours")
    with pytest.raises(subprocess.CalledProcessError):
        git(shop, "merge", "other")
    git(inner, "commit", "--allow-empty", "-m", "Later")
    (shop / "gone").unlink()
    (shop / "gone").symlink_to("cart.py")
    assert summary(shop) == [
        ("cart.py", "update", "", 4, 0),
        ("gone", "delete", "", 0, 1),
        ("gone", "add", "", 1, 0),
        ("inner", "update", "", 1, 1),
    ]


@pytest.mark.parametrize("name", ["cart.py", "untracked"])
def test_a_file_past_the_limit_of_size_is_only_listed(shop, name):
    for size in (LARGEST_FILE, LARGEST_FILE + 1):
        (shop / name).write_text("x" * size)
        assert [patch.partial for patch in checkout_diff(str(shop)).patches] == [size > LARGEST_FILE]


def test_untracked_files_past_the_limit_are_refused(shop, monkeypatch):
    monkeypatch.setattr(git_diff, "MOST_UNTRACKED", 1)
    (shop / "one").touch()
    assert len(summary(shop)) == 1
    (shop / "two").touch()
    with pytest.raises(UserError, match="over 1 untracked files"):
        summary(shop)


@pytest.mark.parametrize(
    ("script", "timeout", "cause"),
    [
        ("head -c 67108865 /dev/zero; exec sleep 600", 600, "limit of 64 MB"),
        ("exec sleep 600", 0.1, "took over"),
    ],
)
def test_git_is_ended_at_a_limit(shop, home, monkeypatch, script, timeout, cause):
    (home / "git").write_text(f"#!/bin/sh\n{script}\n")
    (home / "git").chmod(0o700)
    monkeypatch.setenv("PATH", f"{home}:{os.environ['PATH']}")
    monkeypatch.setattr(git_diff, "TIMEOUT", timeout)
    with pytest.raises(UserError, match=cause):
        summary(shop)
