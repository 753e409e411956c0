"""What an agent is: its profile, title, names and parent."""

from typing import Any

from deck.model import events as e
from deck.model.location.folders import remote_of
from deck.model.text import PATH_LIMIT, brief
from deck.sources.content.titles import Quality, title_of
from deck.sources.recorder.base import BaseRecorder
from deck.sources.recorder.open_call import OpenCall


def cwd_fields(cwd: str) -> dict[str, Any]:
    """Those of a `Profile`."""
    shown = brief(cwd, PATH_LIMIT)
    is_changed = shown and shown != cwd and len(cwd) <= PATH_LIMIT
    return {"cwd": shown, "raw_cwd": cwd.encode(errors="replace") if is_changed else b""}


class IdentityRecorder(BaseRecorder):
    prompted: bool = False
    title_quality: Quality = Quality.TASK  # so that a parser that sets `prompted` keeps its own label

    def profile(
        self, *, role: e.Role | None = None, type: str = "", cwd: str | None = "", version: str | None = "",
        model: str | None = "", **traits: Any,
    ) -> None:  # fmt: skip
        """`traits` are the other fields of a `Profile`."""
        traits |= cwd_fields(cwd or "") | {"version": brief(version or ""), "model": brief(model or "")}
        self.out.emit(e.Profile(self.clock.tick(), self.agent, role, brief(type), **traits))

    def located(
        self, cwd: str | None = "", *, branch: str | None = "", repository: str | None = "",
        checkout: str | None = "", remote: str | None = "",
    ) -> None:  # fmt: skip
        """What the record says of the repository. State it again after `cwd` changes. See `Profile`."""
        if cwd or branch or repository or checkout or remote:
            self.profile(
                cwd=cwd,
                branch=brief(branch or ""),
                repository=brief(repository or "", PATH_LIMIT),
                checkout=brief(checkout or "", PATH_LIMIT),
                remote=remote_of(remote or ""),
            )

    def label(self, text: str | None, rank: e.Rank = e.Rank.STATED) -> None:
        if text := brief(text or ""):
            self.out.emit(e.Label(self.clock.tick(), self.agent, text, rank))

    def title_from(self, prompt: str) -> None:
        """The first prompt gives a title, and a later one replaces only a poorer one."""
        title = title_of(prompt)
        if not self.prompted or title.quality > self.title_quality:
            self.prompted, self.title_quality = True, title.quality
            self.label(title.text, e.Rank.GUESSED)

    def alias(self, name: str, *, since: OpenCall | None = None) -> None:
        self.out.emit(e.Alias(since.t if since else self.clock.tick(), self.agent, name))

    def link(self, parent: str, rank: e.Rank = e.Rank.STATED, *, recurring: bool = False) -> None:
        self.out.emit(e.Link(self.clock.tick(), self.agent, parent, rank, recurring=recurring))
