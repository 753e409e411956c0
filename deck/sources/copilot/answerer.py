from deck.sources.copilot.terminal import CopilotTerminal
from deck.sources.live.command_answerer import CommandAnswerer, Dialog, boxed_dialog
from deck.sources.live.terminal import OTHER_CONVERSATION, Screen, Unproven


class CopilotAnswerer(CommandAnswerer):
    allow_once = "Yes"

    def dialog_on(self, screen: Screen) -> Dialog:
        terminal = CopilotTerminal(self.source, self.processes)
        if terminal.conversation(self.ref.target) != terminal.name_on(screen):
            raise Unproven(OTHER_CONVERSATION)
        return boxed_dialog(screen, "Do you want to run this command?")
