"""Finds commits and pull requests in what a shell command printed.

Output alone proves nothing, since `git log` or `cat` can print anything. The command must be one that makes
them, and it is credited with no more than it can have made.
"""

import re
from itertools import takewhile
from typing import NamedTuple

from deck.sources.records import letters_of

COMMAND_LIMIT = 20_000

_HINT = re.compile(r"commit|cherry-pick|revert|[pm]r +create")
_HERE_DOCUMENT = re.compile(r"""<<-?[ \t]*["'\\]?(\w+)["']?([^\n]*)\n.*?(?:^\s*\1$|\Z)""", re.DOTALL | re.M)
_QUOTED = re.compile(r"""\\.|'[^']*+'|"(?:[^"\\]|\\.)*+"|(?<!\S)#[^\n]*""", re.DOTALL)
_SEPARATOR = re.compile(r"(?<!>)&|[;|\n(){}`]")
_PREFIX = re.compile(r"\s*(?:(?:\w+=\S*|env|command|time|sudo|if|then|else|do|!|timeout \S+)\s+)*(?:\S*/)?")
_GIT = r"git(?:\s+(?:-[Cc]\s+\S+|--\S+))*\s+"
_COMMITS = re.compile(_GIT + r"(commit|cherry-pick|revert)(?!\S)")
_MAKES_NO_COMMIT = re.compile(r"\s(?:--dry-run|--no-commit|--help)(?!\S)")
_QUIET = re.compile(r"\s(?:-[asnv]*q\w*|--quiet)(?!\S)")
_SHOWS_HEAD = re.compile(_GIT + r"(?:log|show)(?:\s+(?:-\S+|\d+|HEAD|2>&1))*\s*$")
_LOG_ENTRY = re.compile(
    r"(?:^|^Output: )(?:commit )?([0-9a-f]{7,64})(?: \(HEAD[^\n]*?\)(?= |$))?"
    r"(?: |\r?\n(?:\w+: .*\n)+\s+)(.*)",
    re.M,
)
_MESSAGE = re.compile(r"""\s(?:-[a-z]*m|--message)[ =]*(?:"((?:[^"\\\n]|\\.)*)|'([^'\n]*)|(\S+))""")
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
    makers = [step for step in steps if _COMMITS.match(step) and not _MAKES_NO_COMMIT.search(step)]
    if not makers:
        return []
    reporting = [step for step in makers if not _QUIET.search(step)]
    found = commit_lines(output) if reporting else []
    if not all(_COMMITS.match(step) or _HARMLESS.match(step) for step in steps):
        # Something else may have printed the line, so its subject must be one that the command gave.
        words = letters_of(command)
        found = [one for one in found if letters_of(one.subject) in words][: len(reporting)]
    if not reporting and any(map(_SHOWS_HEAD.match, steps[steps.index(makers[0]) :])):
        found = _logged(command, output, most=len(makers))
    amends = all("--amend" in step for step in makers)
    return [one._replace(amends=amends) for one in found]


def _logged(command: str, output: str, *, most: int) -> list[Committed]:
    """Quiet commits show only at the top of a log, under the very subjects that the command gave."""
    documents = (found[0].split("\n")[1] for found in _HERE_DOCUMENT.finditer(command))
    subjects = set(map(letters_of, (*map("".join, _MESSAGE.findall(command)), *documents))) - {""}
    newest = _LOG_ENTRY.findall(output)[:most]
    own = takewhile(lambda entry: letters_of(entry[1]) in subjects, newest)
    return [Committed(sha, subject.strip(), "") for sha, subject in own][::-1]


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
