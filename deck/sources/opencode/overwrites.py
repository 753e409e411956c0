"""Counts the lines of a `write` over an existing file. Its call has no diff, but its turn gets one later."""

from msgspec import Raw, Struct, field
from msgspec.json import Decoder

from deck.sources.recorder import OpenCall, Recorder, remember
from deck.sources.records import decode


class _Diff(Struct):
    file: str = ""  # relative to the repository
    additions: int = 0
    deletions: int = 0


class _Summary(Struct):
    diffs: list[_Diff] = field(default_factory=list)


_SUMMARY = Decoder(_Summary)


class Overwrites(Struct, array_like=True):
    """Of one turn. The turn's diff of a file is a write's only if nothing else has changed that file."""

    calls: dict[str, int] = field(default_factory=dict)  # by path: the key of the write, or 0 if not alone
    listed: dict[str, bool] = field(default_factory=dict)  # the files in the turn's diff so far

    def edited(self, call: OpenCall, *, overwrote: bool) -> None:
        alone = call.path not in self.calls and not any(_is(call.path, file) for file in self.listed)
        remember(self.calls, call.path, call.key if overwrote and alone else 0)

    def summarised(self, agent: Recorder, summary: Raw) -> None:
        for diff in (decode(summary, _SUMMARY) or _Summary()).diffs:
            remember(self.listed, diff.file, True)
            for path, key in self.calls.items():
                if key and _is(path, diff.file):
                    self.calls[path] = 0
                    agent.recounted(path, key=key, added=diff.additions, removed=diff.deletions)


def _is(path: str, file: str) -> bool:
    return f"/{path}".endswith(f"/{file}")
