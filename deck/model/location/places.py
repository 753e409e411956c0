"""Where one agent works, as far as its own profile tells."""

import re
from functools import lru_cache
from typing import NamedTuple

from msgspec.structs import astuple, replace

from deck.model.events import NO_BRANCH, Profile
from deck.model.location.folders import folder_name, is_home, normal_path, upwards

# Where tools put worktrees. Only these tell whose a worktree was once it is gone.
_HIDDEN = re.compile(r"/\.(?:[\w-]+[/-])?worktrees/(?P<first>[^/]+)")  # shop/.tool/worktrees/fix
_BESIDE = re.compile(r"(?P<root>.*/(?P<name>[^/]+))(?P<mark>[.-])worktrees/(?P<worktree>[^/]+)")
_GENERATED = re.compile(r"[0-9a-f]{4,}")


class Place(NamedTuple):
    """Its paths are normal ones, and each is empty where unknown."""

    cwd: str = ""
    repository: str = ""
    checkout: str = ""
    remote: str = ""
    has_branch: bool = False  # so it is somewhere in a repository
    name: str = ""  # of its repository, where the path gives only that
    sibling: str = ""  # its repository, if that is known to be a project


def merge_profiles(known: Profile, stated: Profile) -> Profile:
    """An empty field leaves what was known, except of a folder that the agent has left."""
    if known.cwd and stated.cwd not in ("", known.cwd):
        known = replace(known, branch="", repository="", checkout="", remote="")
    if known.raw_cwd and stated.cwd:
        known = replace(known, raw_cwd=b"")
    return Profile(*(new or old for new, old in zip(astuple(stated), astuple(known), strict=True)))


def tells_place(profile: Profile) -> bool:
    return bool(profile.cwd or profile.branch or profile.repository or profile.checkout or profile.remote)


def place_of(profile: Profile) -> Place:
    has_branch = profile.branch not in ("", NO_BRANCH)
    return _place(profile.cwd, profile.repository, profile.checkout, profile.remote, has_branch)


@lru_cache(4096)
def _place(cwd: str, repository: str, checkout: str, remote: str, has_branch: bool) -> Place:
    laid_out = by_layout(normal_path(cwd))
    repository = normal_path(repository) or laid_out.repository
    above = upwards(laid_out.cwd)
    if remote and not repository and not laid_out.checkout:
        name = folder_name(remote).casefold()
        repository = next((path for path in reversed(above) if folder_name(path).casefold() == name), "")
    checkout = normal_path(checkout) or laid_out.checkout or (repository if repository in above else "")
    return laid_out._replace(repository=repository, checkout=checkout, remote=remote, has_branch=has_branch)


def by_layout(cwd: str) -> Place:
    """What a normal path says, if it is laid out as a worktree's is."""
    if hidden := list(_HIDDEN.finditer(cwd)):
        first, root = hidden[0], cwd[: hidden[0].start()]
        if not is_home(root):
            return Place(cwd, repository=root, checkout=cwd[: hidden[-1].end()])
        # A tool's own folder holds those of all repositories, as REPOSITORY/NAME or GENERATED/REPOSITORY.
        if second := cwd[first.end() + 1 :].partition("/")[0]:
            name = second if _GENERATED.fullmatch(first["first"]) else first["first"]
            return Place(cwd, checkout=f"{cwd[: first.end()]}/{second}", name=name)
    elif beside := _BESIDE.match(cwd):
        if beside["mark"] == "." or beside["worktree"].startswith(beside["name"]):
            return Place(cwd, repository=beside["root"], checkout=beside[0])
        return Place(cwd, sibling=beside["root"])  # `my-worktrees` may hold anyone's
    return Place(cwd)
