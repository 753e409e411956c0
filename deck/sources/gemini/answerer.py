from deck.sources.gemini.terminal import GeminiTerminal
from deck.sources.live.command_answerer import CommandAnswerer, Dialog, boxed_dialog
from deck.sources.live.terminal import Screen


class GeminiAnswerer(CommandAnswerer):
    allow_once = "Allow once"

    def dialog_on(self, screen: Screen) -> Dialog:
        GeminiTerminal(self.source, self.processes).check_only_session(self.ref.target)
        dialog = boxed_dialog(screen, "Allow execution of")
        return dialog._replace(menu=[row.replace("● ", "❯ ", 1) for row in dialog.menu])
