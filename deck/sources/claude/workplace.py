"""Follows an agent's branch, and its moves into and out of worktrees."""

from msgspec import Struct

from deck.model.location.folders import normal_path, upwards
from deck.model.location.places import by_layout
from deck.sources.claude.records import Record, Worktree, folder_name_for
from deck.sources.recorder import Recorder


class Workplace(Struct, array_like=True):
    """A record's `cwd` follows every `cd`, so it is taken only when the session itself has moved."""

    branch: str | None = None
    worktree: Worktree | None = None
    moved: bool = False
    isolated: bool = False  # a child in a worktree, whose records bear its parent's branch

    def enter(self, worktree: Worktree | None) -> None:
        if worktree != self.worktree:
            self.worktree, self.moved = worktree, True

    def may_change(self, record: Record) -> bool:
        return self.moved or (record.git_branch not in (None, self.branch) and not self.isolated)

    def update(self, agent: Recorder, record: Record, transcript: str, *, is_child: bool) -> None:
        if self.moved and record.cwd:
            self.moved, self.branch, cwd = False, record.git_branch, normal_path(record.cwd)
            self.isolated = is_child and bool(by_layout(cwd).checkout)
            branch, worktree = "" if self.isolated else self.branch, self.worktree
            if worktree and normal_path(worktree.worktree_path) in upwards(cwd):
                # The session may have begun in a subfolder, so the layout tells the root better.
                root = by_layout(cwd).repository or worktree.original_cwd
                agent.located(record.cwd, branch=branch, repository=root, checkout=worktree.worktree_path)
            else:
                agent.located(_session_folder(cwd, transcript) or record.cwd, branch=branch)
        elif record.git_branch not in (None, self.branch) and not self.isolated:
            self.branch = record.git_branch
            agent.located(branch=self.branch)


def _session_folder(cwd: str, transcript: str) -> str:
    """Where the session began, if a `cd` has since taken it to a subfolder that is no worktree."""
    names = transcript.split("/")
    above = [] if by_layout(cwd).checkout else upwards(cwd)[1:]
    return next((path for path in above if folder_name_for(path) in names), "")
