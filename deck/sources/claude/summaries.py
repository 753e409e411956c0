"""Older releases' titles. Each names the last record that it sums up, which is often another session's."""

from msgspec import Struct, field

from deck.model.text import brief
from deck.sources.claude.records import Record
from deck.sources.recorder import Recorder, remember

MOST_RECENT = 128
_ID_LENGTH = 8  # enough to tell a record from the others of one project


class Summaries(Struct, array_like=True):
    recent: list[str] = field(default_factory=list)  # the ids of the latest records
    waiting: dict[str, str] = field(default_factory=dict)  # titles, by the id that has not been seen

    def take(self, agent: Recorder, record: Record) -> None:
        if record.type == "summary":
            leaf, title = _short(record.leaf_uuid or ""), brief(str(record.summary or ""))
            if title.startswith("API Error"):  # the request for a title failed
                return
            if leaf in self.recent:
                agent.label(title)
            else:
                remember(self.waiting, leaf, title)
        elif record.uuid and not record.is_sidechain:
            self.recent.append(own := _short(record.uuid))
            del self.recent[:-MOST_RECENT]
            if own in self.waiting:
                agent.label(self.waiting.pop(own))


def _short(uuid: str) -> str:
    return uuid[: _ID_LENGTH // 2] + uuid[-_ID_LENGTH // 2 :]
