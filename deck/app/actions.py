"""The one table of actions. It makes the bindings, the footer, the help, the palette and docs/keys.md."""

from typing import NamedTuple

from deck.app.views import VIEWS


class Action(NamedTuple):
    name: str  # taken by the first `do_NAME` among the active panel, the view and the features
    keys: str  # Textual's names, or characters, separated by spaces
    help: str
    hint: str = ""  # its label in the footer, which lists them in the order of FOOTER


ACTIONS: dict[str, list[Action]] = {
    "Agents": [
        Action("next", "n", "Next agent that needs you; in a transcript, the next match", "next"),
        Action("previous", "N", "Previous agent that needs you, or match"),
        Action("open", "enter", "Read the transcript; elsewhere, open the chosen line", "open"),
        Action("detail", "d", "The agent's details, in full", "details"),
        Action(
            "filter",
            "/",
            "Filter by words, status:, engine:, host:, model:; in a transcript, search",
            "filter",
        ),
        Action("sort", "S", "Sort by start, activity, tokens, cost or name"),
        Action("window", "w", "Look back 24 hours, 7 days, 30 days or through all history"),
    ],
    "Terminal": [
        Action("attach", "a", "The agent's terminal, in a split", "attach"),
        Action("attach_full", "A", "The agent's terminal, on the whole screen"),
        Action(
            "leave",
            "ctrl+right_square_bracket",
            "Leave the terminal; `esc` then closes it",
            "leave the terminal",
        ),
        Action("zoom_split", "m", "Give the split all the room, or take it back"),
        Action("grow_split", "}", "Make the split taller"),
        Action("shrink_split", "{", "Make the split shorter"),
        Action("send", "s", "Send text to the agent"),
        Action("interrupt", "x", "Interrupt the agent"),
    ],
    "Moving": [
        Action("up", "up k", "Up"),
        Action("down", "down j", "Down"),
        Action("left", "left h", "Fold, or go to the parent"),
        Action("right", "right l", "Unfold"),
        Action("page_up", "pageup ctrl+u", "Up a page"),
        Action("page_down", "pagedown ctrl+d", "Down a page"),
        Action("first", "g home", "To the top"),
        Action("last", "G end", "To the bottom"),
        Action("focus", "tab", "Give the movement keys to the ledger, or take them back"),
        Action("back", "escape", "Close what is open, or clear the filter", "back"),
    ],
    "Views": [Action(f"view_{view.name}", str(view.number), view.help) for view in VIEWS],
    "Graph": [
        Action("closer", "i", "Zoom in"),
        Action("further", "o", "Zoom out; `g` fits it all"),
        *(
            Action(f"pan_{way}", f"shift+{way}", f"Pan {way}; elsewhere, scroll the terminal")
            for way in ("up", "down", "left", "right")
        ),
    ],
    "Alerts and insights": [
        Action("alerts", "W", "The guards' alerts"),
        Action(
            "dismiss", "D", "Dismiss the chosen alert, or the agent's latest; again to restore", "dismiss"
        ),
        Action("group_by", "b", "Mine by project, engine or agent type"),
        Action("group", "B", "Next project, engine or type"),
    ],
    "Time": [
        Action("play", "space", "Pause, or play", "pause"),
        Action("step_back", ",", "Previous event"),
        Action("step", ".", "Next event", "step"),
        Action("scrub_back", "<", "Back 50 ms"),
        Action("scrub", ">", "On 50 ms"),
        Action("leap_back", "[", "Back one column of the timeline"),
        Action("leap", "]", "On one column of the timeline"),
        Action("trouble_back", "E", "Previous refusal or failure"),
        Action("trouble", "e", "Next refusal or failure"),
        Action("slower", "-", "Play slower"),
        Action("faster", "+ =", "Play faster"),
        Action("zoom_in", "z", "Zoom in on time"),
        Action("zoom_out", "Z", "Zoom out"),
        Action("subtree", "f", "Narrow the timeline and ledger to the selected subtree, or widen them"),
        Action("restart", "r", "From the start"),
        Action("live", "L", "Back to live; in a replay, to the end", "live"),
    ],
    "deck": [
        Action("help", "?", "This list", "help"),
        Action("palette", "ctrl+p :", "Command palette"),
        Action("problems", "!", "Input that could not be read"),
        Action("reconnect", "R", "Try the hosts that are down again now"),
        Action("theme", "t", "Dark, light or the terminal's own colours"),
        Action("suspend", "ctrl+z", "Suspend"),
        Action("quit", "q ctrl+c", "Quit"),
    ],
}

FOOTER = ("back", "live", "next", "attach", "open", "dismiss", "filter", "detail", "step", "play", "help")
