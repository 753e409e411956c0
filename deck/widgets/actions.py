"""The one table of actions. It makes the bindings, the footer, the help, the palette and docs/keys.md."""

from collections.abc import Iterable
from functools import cache
from typing import NamedTuple

from textual.actions import parse
from textual.binding import Binding, BindingType
from textual.dom import DOMNode

from deck.widgets.textual_private import key_name
from deck.widgets.view_table import VIEWS


class Action(NamedTuple):
    name: str  # as the config knows it
    keys: str  # Textual's names, or characters, separated by spaces
    help: str
    label: str = ""  # in the footer, which lists those in FOOTERS
    shared_method: str = ""  # Textual's action string, where that is not the name

    @property
    def call(self) -> str:
        return self.shared_method or self.name


_DIRECTIONS = {"up": (0, -1), "down": (0, 1), "left": (-1, 0), "right": (1, 0)}
PANNING = tuple(f"pan_{direction}" for direction in _DIRECTIONS)

GROUPS: dict[str, list[Action]] = {
    "Agents": [
        Action(
            "next",
            "n",
            "Next agent that needs you, then next to review; in a transcript, the next match",
            "next",
        ),
        Action("previous", "N", "Previous item of the inbox, or match"),
        Action(
            "open", "enter", "Read the transcript, or open the chosen line; submit a multiple choice", "open"
        ),
        Action("detail", "d", "The agent's details, in full", "details"),
        Action(
            "filter",
            "/",
            "Filter by words, status:, project:, branch:, file: and more; in a transcript, search",
            "filter",
        ),
        Action("search", "ctrl+f", "Search all the text of all history, on every host", "search"),
        Action("sort", "S", "Sort by start, activity, tokens, cost, context, changes or name"),
        Action("window", "w", "Look back 24 hours, 7 days, 30 days or through all history"),
    ],
    # Some share a key with another action, and have it only while a prompt on the screen offers them.
    "Inbox": [
        Action("seen", "U", "Mark the agent's result as seen, or as unseen", "seen"),
        Action("allow", "y", "At a prompt: allow it once, or approve the plan"),
        Action("always", "ctrl+y", "At a prompt: show the rule that would always allow it"),
        Action("deny", "x", "At a prompt: deny it"),
        Action("explain", "s", "At a prompt: deny it and say why, or answer in your own words"),
        *(
            Action(
                f"option_{number}", key, f"At a question: option {number}", shared_method=f"option({number})"
            )
            for number, key in enumerate("iob;", 1)
        ),
        Action("more_options", "I", "At a question: give those keys to the next four options"),
    ],
    "Reading": [
        Action("preview", "p", "The preview, on the whole screen, where ← and → change agent", "preview"),
        Action("next_part", "J", "Scroll the preview, or go to the next hunk or call"),
        Action("previous_part", "K", "Scroll it back, or go to the previous hunk or call"),
        Action("next_turn", ")", "Next turn, in a review or a transcript"),
        Action("previous_turn", "(", "Previous turn"),
        Action("words_only", "M", "Show only prompts and replies in a transcript, or everything"),
        Action("review", "v", "Review the agent's files and diff, where ← and → change file", "review"),
        Action("review_unseen", "u", "Review what changed since you last looked"),
        Action("review_checkout", "V", "Review git's diff of the agent's whole checkout"),
        Action("remark", "c", "Remark on the chosen line of a review, or edit the remark"),
        Action("send_remarks", "C", "Send the remarks to the agent, as one prompt"),
    ],
    "Terminal": [
        Action("attach", "a", "The agent's terminal, in a split", "attach"),
        Action("attach_full", "A", "The agent's terminal, on the whole screen"),
        Action(
            "leave",
            "ctrl+right_square_bracket",
            "Leave the terminal; esc then closes it",
            "leave the terminal",
        ),
        Action("zoom_split", "m", "Give the split all the room, or take it back"),
        Action("grow_split", "}", "Make the split taller"),
        Action("shrink_split", "{", "Make the split shorter"),
        Action("send", "s", "Send text to the agent"),
        Action("interrupt", "x", "Interrupt the agent"),
    ],
    "Starting and stopping": [
        Action("new", "ctrl+n", "Start a new agent", "new"),
        Action("resume", "ctrl+r", "Resume the agent, in a tmux window that outlives deck", "resume"),
        Action("fork", "F", "Fork the agent's session"),
        Action("stop", "X", "Stop the agent, and end its processes"),
    ],
    "Organising": [
        Action("mark", "*", "Mark the row, to send, stop, pin, hide or mark as seen several at once"),
        Action("rename", "T", "Rename the agent"),
        Action("pin", "P", "Pin the agent to the top, or unpin it"),
        Action("hide", "H", "Hide the agent, or show it again; the filter is:hidden lists those hidden"),
        Action("copy", "Y", "Copy the agent's id, folder, last reply or resume command"),
        Action("open_folder", "O", "Open the agent's folder in a shell or $EDITOR"),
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
    "Views": [
        Action(f"view_{name}", view.key, view.help, shared_method=f"view({name!r})")
        for name, view in VIEWS.items()
    ],
    "Graph": [
        Action("closer", "i", "Zoom in"),
        Action("further", "o", "Zoom out; g fits it all"),
        *(
            Action(
                f"pan_{direction}",
                f"shift+{direction}",
                f"Pan {direction}; elsewhere, scroll the terminal",
                shared_method=f"pan{step}",
            )
            for direction, step in _DIRECTIONS.items()
        ),
    ],
    "Alerts and insights": [
        Action("alerts", "W", "The guards' alerts"),
        Action("limits", "%", "Usage limits, and the agents that spent in each window", "limits"),
        Action(
            "dismiss", "D", "Dismiss the chosen alert, or the agent's latest; again to restore", "dismiss"
        ),
        Action("group_by", "b", "Mine by project, engine or agent type"),
        Action("group", "B", "Next project, engine or type"),
    ],
    "Spend": [Action("measure", "$", "Draw the bars in dollars, or in tokens", "tokens")],
    "Time": [
        Action("play", "space", "Pause, or play", "pause"),
        Action("step_back", ",", "Previous event"),
        Action("step", ".", "Next event", "step"),
        Action("scrub_back", "<", "Back 50 ms"),
        Action("scrub", ">", "On 50 ms"),
        Action("leap_back", "[", "Back one column of the timeline"),
        Action("leap", "]", "On one column of the timeline"),
        Action("trouble_back", "E", "Previous refusal or failure"),
        Action("trouble", "e", "Next refusal or failure; in a transcript, its own", "failure"),
        Action("slower", "-", "Play slower"),
        Action("faster", "+ =", "Play faster"),
        Action("zoom_in", "z", "Zoom in on time"),
        Action("zoom_out", "Z", "Zoom out"),
        Action("subtree", "f", "Narrow the timeline and ledger to the selected subtree, or widen them"),
        Action("fleet_ledger", "ctrl+l", "The whole fleet in the ledger, or only the selection"),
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

ACTIONS = {action.name: action for group in GROUPS.values() for action in group}

# What the footer offers in each kind of place, the most useful first. It shows the first few that apply.
FOOTERS = {
    "agents": (
        "back", "view_inbox", "next", "seen", "send", "review", "resume", "attach", "open", "preview",
        "search", "new", "filter",
    ),
    "time": ("back", "live", "play", "step", "next", "open", "trouble", "filter"),
    "activity": ("back", "next", "open", "play", "step", "attach", "filter"),
    "spend": ("back", "right", "open", "measure", "limits"),
    "agent page": (
        "back", "live", "send_remarks", "remark", "resume", "send", "open", "right", "next", "next_part",
        "review", "filter", "next_turn", "words_only", "dismiss",
    ),
    "page": ("back", "live", "open", "dismiss"),
}  # fmt: skip
MOST_HINTS = 6  # besides help

# The help and docs/keys.md begin with it: each step's actions, and what they do.
LOOP = {
    "Notice": [("view_inbox", "the inbox"), ("next", "next item")],
    "Answer": [("allow", "allow"), ("deny", "deny"), ("explain", "say why"), ("attach", "its terminal")],
    "Review": [("review", "diff"), ("remark", "remark"), ("send_remarks", "send remarks"), ("seen", "seen")],
    "Direct": [("send", "send text"), ("new", "new agent"), ("stop", "stop")],
    "Recall": [("search", "search history"), ("resume", "resume")],
    "Afford": [("view_spend", "spend"), ("limits", "usage limits")],
}
# The footer shows both keys of such a pair, as it does for NAME and NAME_back.
OPPOSITES = {"right": "left", "next_part": "previous_part", "next_turn": "previous_turn"}


def textual_keys(keys: list[str]) -> str:
    return ",".join(key_name(key) if len(key) == 1 else key for key in keys)


def _binding(action: Action, call: str, *, priority: bool = False) -> Binding:
    """Its id is what lets the user's own keys replace these."""
    return Binding(textual_keys(action.keys.split()), call, action.help, id=action.name, priority=priority)


def bindings(*names: str) -> list[BindingType]:
    """For the BINDINGS of a widget that has these actions' methods."""
    return [_binding(ACTIONS[name], ACTIONS[name].call) for name in names]


def offering_bindings() -> list[BindingType]:
    """Every key, bound to `action_offer` with its action's name. With priority, it passes no queue."""
    return [_binding(action, f"offer({name!r})", priority=True) for name, action in ACTIONS.items()]


@cache
def bound_actions(kind: type) -> frozenset[str]:
    """The names that a class, or a base of it, has given to `bindings`."""
    declared = (binding for base in kind.__mro__ for binding in vars(base).get("BINDINGS", ()))
    calls = {(binding.id, binding.action) for binding in declared if isinstance(binding, Binding)}
    return frozenset(name for name, action in ACTIONS.items() if (name, action.call) in calls)


def first_taker(nodes: Iterable[DOMNode], name: str) -> DOMNode | None:
    """The first that binds the action, and can take it now."""
    _, method, parameters = parse(ACTIONS[name].call)
    for node in nodes:
        if name in bound_actions(type(node)) and node.check_action(method, parameters):
            return node
    return None
