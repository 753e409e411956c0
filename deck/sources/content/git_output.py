"""Finds commits and pull requests in what a shell command printed.

Output alone proves nothing, since `git log` or `cat` can print anything. The command must be one that makes
them, and it is credited with no more than it can have made.
"""

import re
from typing import NamedTuple

COMMAND_LIMIT = 20_000

_HINT = re.compile(r"commit|cherry-pick|revert|[pm]r +create")
_HERE_DOCUMENT = re.compile(r"""<<-?[ \t]*["'\\]?(\w+)["']?([^\n]*)\n.*?(?:^\s*\1$|\Z)""", re.DOTALL | re.M)
_QUOTED = re.compile(r"""\\.|'[^']*+'|"(?:[^"\\]|\\.)*+"|(?<!\S)#[^\n]*""", re.DOTALL)
_SEPARATOR = re.compile(r"(?<!>)&|[;|\n(){}`]")
_PREFIX = re.compile(r"\s*(?:(?:\w+=\S*|env|command|time|sudo|if|then|else|do|!|timeout \S+)\s+)*(?:\S*/)?")
_GIT = r"git(?:\s+(?:-[Cc]\s+\S+|--\S+))*\s+"
_COMMITS = re.compile(_GIT + r"(commit|cherry-pick|revert)(?!\S)")
_PRINTS_NO_COMMIT = re.compile(r"\s(?:-[asnv]*q\w*|--quiet|--dry-run|--no-commit|--help)(?!\S)")
_OPENS_REQUEST = re.compile(r"(?:gh\s+pr|glab\s+mr)\s+create(?!\S)(?!.*\s--(?:dry-run|help))")
# These print nothing that could pass for a commit or an address.
_HARMLESS = re.compile(
    rf"\s*$|(?:cd|export|set|true|fi|done)\b|(?:head|tail)(?:\s+(?:-n|-?\d+))*\s*$"
    rf"|{_GIT}(?:add|rm|mv|status|push|checkout|switch|branch|rev-parse)\b|{_GIT}log\s.*--oneline"
)
_COMMIT_LINE = re.compile(r"^\[(detached HEAD|[^\s\]]+)(?: \([^)\n]+\))? ([0-9a-f]{7,64})\] (.*)", re.M)
_ADDRESS = re.compile(r"(already exists:\s*)?^(https?://\S+/(?:pull|merge_requests)/\d+)\r?$", re.M)


class Committed(NamedTuple):
    sha: str
    subject: str
    branch: str
    amends: bool = False


def may_publish(command: str) -> bool:
    """A quick test, so that few commands are remembered and few outputs read."""
    return _HINT.search(command, 0, COMMAND_LIMIT) is not None


def commit_lines(output: str) -> list[Committed]:
    """Every line in the form with which git reports a commit, whoever printed it."""
    return [
        Committed(sha, subject.strip(), "" if branch == "detached HEAD" else branch)
        for branch, sha, subject in _COMMIT_LINE.findall(output)
    ]


def commits_in(command: str, output: str) -> list[Committed]:
    steps = _steps(command)
    makers = [step for step in steps if _COMMITS.match(step) and not _PRINTS_NO_COMMIT.search(step)]
    if not makers:
        return []
    found = commit_lines(output)
    if not all(_COMMITS.match(step) or _HARMLESS.match(step) for step in steps):
        # Something else may have printed the line, so its subject must be one that the command gave.
        words = _letters(command)
        found = [one for one in found if _letters(one.subject) in words][: len(makers)]
    amends = all("--amend" in step for step in makers)
    return [one._replace(amends=amends) for one in found]


def pull_requests_in(command: str, output: str) -> list[str]:
    steps = _steps(command)
    opened = [number for number, step in enumerate(steps) if _OPENS_REQUEST.match(step)]
    found = list(dict.fromkeys(url for existed, url in _ADDRESS.findall(output) if not existed))
    if not opened or len(found) <= len(opened):
        return found if opened else []
    # Something else printed addresses too. They can be told apart only if it all came first.
    later = [step for step in steps[opened[0] :] if not _OPENS_REQUEST.match(step)]
    return found[-len(opened) :] if all(map(_HARMLESS.match, later)) else []


def _steps(command: str) -> list[str]:
    """The simple commands in a line, each from its program's name on, and without any quoted text."""
    bare = _HERE_DOCUMENT.sub(r"\2", command[:COMMAND_LIMIT].replace("\\\n", " "))
    bare = _QUOTED.sub(lambda quoted: "" if quoted[0][0] == "#" else "_", bare)
    return [_PREFIX.sub("", step, count=1) for step in _SEPARATOR.split(bare)]


def _letters(text: str) -> str:
    """Quoting changes a message's punctuation."""
    return "".join(filter(str.isalnum, text))
