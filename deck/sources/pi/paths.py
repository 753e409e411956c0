"""What a transcript's path says: the parent of `D/X.jsonl` is `D.jsonl`, at every depth."""

import os
import re

from msgspec import Struct

from deck.model.events import agent_id, key_of
from deck.sources.records import names_in, parse_time

OMP, PI = "omp", "pi"
MAIN = "Main"
TOMBSTONE = ".jsonl.tombstone"
SUFFIXES = (".jsonl", ".jsonl.gz")

_ROOT_NAME = re.compile(r"(\d{4}-\d\d-\d\dT\d\d)-(\d\d)-(\d\d)-(\d{3})Z_(.+)")
_RUN = re.compile(r"/run-\d+/session$")


class AgentPath(Struct, array_like=True, frozen=True):
    session: str  # the root's id
    root: str  # the root's path, less its suffix, which is also the folder of its subagents
    began: float  # when the root did; 0 if its name does not say
    name: str = MAIN  # as peers know the agent
    parent: str = ""  # the name of its parent

    @property
    def is_advisor(self) -> bool:
        return self.name.partition(".")[0] == "__advisor"

    def address(self, name: str) -> str:
        """The alias of an agent of this session. Names are unique only within one."""
        return agent_id(OMP, self.session if name == MAIN else f"{self.session}/{name}")

    def key(self, *parts: str) -> int:
        """Of a signal within this session. Templates reflow a message, so its spacing is left out."""
        return key_of(" ".join([self.session, *" ".join(parts).split()]))


def agent_path(path: str, *, nested: bool = True) -> AgentPath:
    stem = path.removesuffix(TOMBSTONE).removesuffix(".gz").removesuffix(".jsonl")
    root = _root_of(stem) if nested else stem
    named = _ROOT_NAME.fullmatch(os.path.basename(root))
    session = named[5] if named else f"{key_of(root):x}"
    began = (named and parse_time("{}:{}:{}.{}Z".format(*named.groups()))) or 0.0
    if root == stem:
        return AgentPath(session, root, began)
    folder, name = os.path.split(stem)
    return AgentPath(session, root, began, name, MAIN if folder == root else os.path.basename(folder))


def is_subagent_run(path: str) -> bool:
    """Whether it is named as the pi-subagents extension names a child's transcript."""
    return bool(_RUN.search(path.removesuffix(".gz").removesuffix(".jsonl")))


def spawner_of(path: str) -> str:
    """The pi session that this one ran for, if any: it lies below the folder named after that one's file."""
    folder = os.path.dirname(path)
    while is_named_by_engine(folder):
        if is_subagent_run(folder) or _ROOT_NAME.fullmatch(os.path.basename(folder)):
            return agent_id(PI, agent_path(folder, nested=False).session)
        folder = os.path.dirname(folder)
    return ""


def stores_in(roots: list[str]) -> list[str]:
    """The folders that may hold `sessions`. Profiles come and go while deck runs."""
    homes = list(filter(os.path.isdir, roots))
    homes += [f"{root}/profiles/{name}" for root in homes for name in sorted(names_in(f"{root}/profiles"))]
    return [store for home in homes for store in (home, f"{home}/agent")]


def is_named_by_engine(path: str) -> bool:
    return any(map(_ROOT_NAME.fullmatch, path.split(os.sep)))


def _root_of(stem: str) -> str:
    parts = stem.split(os.sep)
    for depth in range(len(parts), 0, -1):
        if _ROOT_NAME.fullmatch(parts[depth - 1]):
            return os.sep.join(parts[:depth])
    # The user named the session's file, so only the files around it tell a root from a subagent.
    while (folder := os.path.dirname(stem)) != stem and any(os.path.isfile(folder + s) for s in SUFFIXES):
        stem = folder
    return stem
