"""Shows what Kimi Code asks, whole. deck offers no answer to it."""

from msgspec.structs import replace

from deck.model.prompts import Prompt
from deck.sources.content.patches import replaces, writes
from deck.sources.kimi.records import MAIN, RECORD, Record
from deck.sources.live.answers import Answerer, questions_in
from deck.sources.records import decode, dig, input_body, string
from deck.sources.storage.compression import open_content


class KimiPrompts(Answerer):
    def describe(self) -> Prompt:
        prompt = super().describe()
        if not (waiting := self._unanswered()):
            return prompt
        request = waiting[0].request
        if waiting[0].kind == "question":
            questions = questions_in(dig(request, "questions"), multiple="multiSelect")
            return replace(prompt, questions=questions, details="")
        shown = dig(request, "display")
        path, command, plan = (string(dig(shown, name)) for name in ("path", "command", "plan"))
        patches = (*replaces("before", "after")(path, shown), *writes("content")(path, shown))
        return Prompt(
            id=prompt.id,
            kind=prompt.kind,
            tool=string(dig(request, "toolName")),
            command=command,
            folder=string(dig(shown, "cwd")) or prompt.folder,
            patches=patches,
            plan=plan,
            details="" if command or plan or patches else input_body(shown),
        )

    def _unanswered(self) -> list[Record]:
        """An approval has no call to name its log by, but the marker of its session does."""
        name = self.ref.native_id.partition("/")[2] or MAIN
        for seen in self.source.observe(self.processes):
            if seen.agent == self.ref.owner and seen.paths:
                return _requests_in(f"{seen.paths[0]}/agents/{name}/wire.jsonl")
        return []


def _requests_in(path: str) -> list[Record]:
    """The unanswered ones of the newest turn: approvals first, and then by age."""
    waiting: dict[str, Record] = {}
    with open_content(path) as (file, _):
        for line in file:
            is_wanted = b'"interaction.' in line or b'"turn.prompt"' in line
            if not (is_wanted and (record := decode(line, RECORD))):
                continue
            if record.type == "turn.prompt":
                waiting.clear()
            elif record.type == "interaction.resolved":
                waiting.pop(string(record.id), None)
            elif record.type == "interaction.request":
                waiting[string(record.id)] = record
    return sorted(waiting.values(), key=lambda record: record.kind != "approval")
