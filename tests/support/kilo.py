"""Writes Kilo's store, which is OpenCode's under another name."""

import json

from tests.support import opencode


def store_in(home, form="log", **options):
    return opencode.Store(home, form, name="kilo.db", folder=home / ".local/share/kilo", **options)


def finish(session, reason, *, cost, children=0.0, input=10):
    """Ends the open step. Its message also holds what its children cost."""
    tokens = opencode.usage(input)
    session.part(session.step, {"type": "step-finish", "reason": reason, "tokens": tokens, "cost": cost})
    return session.close(finish=reason, tokens=tokens, cost=cost + children)


def copy_of(original, parent=None):
    """What a fork makes of a root or of a child: its messages under new ids, with their times and no cost."""
    store, title = original.store, original.info["title"]
    copy = store.session(title if parent else f"{title} (fork #1)", parent=parent)
    messages = "SELECT id, data FROM message WHERE session_id = ? ORDER BY time_created"
    for name, data in store.db.execute(messages, [original.id]).fetchall():
        message = copy.message(json.loads(data) | {"cost": 0})
        parts = store.db.execute("SELECT data FROM part WHERE message_id = ? ORDER BY id", [name])
        for (part,) in parts.fetchall():
            copy.part(message, json.loads(part) | {"cost": 0})
    return copy


def forked_family(store):
    """Returns a root, its child, and a fork with its copy of the child."""
    root = store.session().prompt("Count the carts").request("own-model")
    call = root.call("task", prompt="Look around")
    child = store.session("Look around (@general subagent)", parent=root)
    root.progress(call, {"sessionId": child.id})
    child.prompt("Look around").request("own-model")
    finish(child.say("Three"), "stop", cost=2.0, input=200)
    finish(root.returned(call, "Three"), "tool-calls", cost=1.0, children=2.0, input=100)
    finish(root.request("own-model").say("There are three"), "stop", cost=0.5, input=50)
    fork = copy_of(root)
    copied_child = copy_of(child, fork)
    finish(fork.prompt("Count them again").request("own-model").say("Four"), "stop", cost=4.0, input=400)
    return root, child, fork, copied_child
