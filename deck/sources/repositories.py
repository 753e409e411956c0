"""Finds the repository that holds a folder on this host, by reading `.git` and never by running git.

Parsers must not use it: the disk changes while a transcript does not, and what they say is kept in the index.
"""

import os
import re
import time
from collections.abc import Iterable
from contextlib import suppress
from functools import lru_cache
from math import inf, nextafter
from typing import NamedTuple

from deck.config.paths import machine_name
from deck.model.events import NO_BRANCH, Profile
from deck.model.location.folders import normal_path, remote_of, upwards
from deck.model.location.places import merge_profiles, place_of
from deck.model.location.projects import Project, Projects
from deck.model.text import brief

FRESH_FOR = 5.0  # seconds for which a look at the disk holds
SIZE_LIMIT = 1 << 18  # of what is read from one of git's files

_ORIGIN = re.compile(r'^\[remote "origin"\][^\[]*?^[ \t]*url[ \t]*=[ \t]*"?([^\s"]+)', re.MULTILINE)


class Checkout(NamedTuple):
    folder: str
    repository: str  # the root of the main checkout, or a bare repository
    remote: str
    git_folder: str


def find_checkout(folder: str) -> Checkout | None:
    """The folder itself may be gone."""
    return _find(normal_path(folder), time.monotonic() // FRESH_FOR) if folder.startswith("/") else None


def branch_at(folder: str) -> str:
    """The branch that is checked out now. Empty if that is unknown."""
    checkout = find_checkout(folder)
    head = _read(f"{checkout.git_folder}/HEAD") if checkout else ""
    if not head.startswith("ref: refs/heads/"):
        return head and NO_BRANCH
    branch = brief(head.removeprefix("ref: refs/heads/"))
    return "" if branch == ".invalid" else branch  # a placeholder, where refs are kept in a reftable


def locate(profiles: Iterable[Profile]) -> list[Profile]:
    """What the disk adds to these, each just after the one that it adds to."""
    found = []
    for profile in profiles:
        if profile.host and profile.host != machine_name():
            continue
        exists = _is_folder(profile.cwd, time.monotonic() // FRESH_FOR)
        # Above a folder that is gone lies its repository, but perhaps not its worktree.
        if checkout := find_checkout(profile.cwd if exists else place_of(profile).repository or profile.cwd):
            folder = checkout.folder if exists else ""
            found.append(
                Profile(
                    nextafter(profile.t, inf),
                    profile.agent,
                    repository=checkout.repository,
                    checkout=folder,
                    remote=checkout.remote,
                )
            )
    return found


def project_at(folder: str) -> Project:
    """For code that has no fleet to ask."""
    profile = Profile(0, "", cwd=folder)
    for found in locate([profile]):
        profile = merge_profiles(profile, found)
    return Projects([profile]).of("")


@lru_cache(4096)
def _is_folder(path: str, period: float) -> bool:
    return os.path.isdir(path)


@lru_cache(4096)
def _find(folder: str, period: float) -> Checkout | None:
    for path in upwards(folder):
        marker = f"{path}/.git"
        if os.path.isfile(f"{marker}/HEAD"):
            return _checkout(path, path, marker, marker)
        if (link := _read(marker)).startswith("gitdir: ") and link.isprintable():
            return _linked(path, os.path.normpath(os.path.join(path, link.removeprefix("gitdir: "))))
    return None


def _linked(path: str, git_folder: str) -> Checkout:
    worktrees = os.path.dirname(git_folder)
    if os.path.basename(worktrees) != "worktrees":  # a submodule is a repository of its own
        return _checkout(path, path, git_folder, git_folder)
    common = os.path.dirname(worktrees)
    is_inside = os.path.basename(common).startswith(".")  # `.git`, or `.bare` beside its worktrees
    return _checkout(path, os.path.dirname(common) if is_inside else common, git_folder, common)


def _checkout(folder: str, repository: str, git_folder: str, common: str) -> Checkout:
    origin, real = _ORIGIN.search(_read(f"{common}/config")), os.path.realpath(repository)
    remote = remote_of(origin[1]) if origin else ""
    return Checkout(folder, real if real.isprintable() else repository, remote, git_folder)


def _read(path: str) -> str:
    if os.path.isfile(path):  # opening a pipe would wait for ever
        with suppress(OSError), open(path, errors="replace", encoding="utf-8") as file:
            return file.read(SIZE_LIMIT).strip()
    return ""
