import re

from deck.sources.live.answers import UNKNOWN_SCREEN
from deck.sources.live.command_answerer import CommandAnswerer, Dialog
from deck.sources.live.terminal import OTHER_CONVERSATION, Screen, Unproven
from deck.sources.qwen.liveness import ASKING
from deck.sources.qwen.terminal import QwenTerminal

_OF_MAIN = re.compile(
    r"^ +\? Shell .*\n\n(?P<command>(?: +\S.*\n)+)\n(?P<question> +Allow execution of.*)\n", re.M
)
# A subagent's command follows its last few finished calls.
_OF_SUBAGENT = re.compile(
    r"^ +Approval requested by .*\n(?: +[✔✖] .*\n)*(?P<command>(?: +\S.*\n)+?)"
    r"(?P<question> +Do you want to proceed\?)\n",
    re.M,
)


class QwenAnswerer(CommandAnswerer):
    allow_once = "Yes, allow once"

    def dialog_on(self, screen: Screen) -> Dialog:
        if not QwenTerminal(self.source, self.processes).living_in(self.ref.target):
            raise Unproven(OTHER_CONVERSATION)
        text = "\n".join(screen.rows)
        found = list((_OF_SUBAGENT if self.ref.is_subagent else _OF_MAIN).finditer(text))
        # With a second menu on the screen, one of them is only the conversation's text.
        if len(found) != 1 or text.count("› ") != 1 or not screen.title.startswith(ASKING):
            raise Unproven(UNKNOWN_SCREEN)
        [dialog] = found
        command = dialog["command"].splitlines()
        return Dialog(command, text[dialog.end() :].split("\n"), [*command, dialog["question"]])
