"""The scene events that tell of an agent's work, to and from deck's own."""

from typing import Any, assert_never

from deck.exchange.scene.format import SceneEvent
from deck.model import events as e
from deck.model.text import PATH_LIMIT, SIGNAL_LIMIT, brief

NEEDS = {
    "file.change": "path",
    "commit": "sha",
    "pull_request": "url",
    "shell.start": "shell",
    "shell.end": "shell",
}


def to_event(fact: SceneEvent, t: float, agent: str, *, key: int, call: int, at: int) -> e.WorkEvent:
    label = brief(fact.label)
    match fact.kind:
        case "file.change":
            path, moved_to = brief(fact.path, PATH_LIMIT), brief(fact.moved_to, PATH_LIMIT)
            return e.FileChange(
                t, agent, key, path, fact.added, fact.removed, fact.change, moved_to, at, call
            )
        case "plan":
            items = (e.PlanItem(brief(item.text), e.PlanState(item.state)) for item in fact.items or ())
            return e.Plan(t, agent, tuple(items))
        case "commit":
            return e.Commit(t, agent, key, brief(fact.sha), label, brief(fact.branch), fact.amends)
        case "pull_request":
            return e.PullRequest(t, agent, key, brief(fact.url, SIGNAL_LIMIT))
    return e.BackgroundShell(t, agent, brief(fact.shell), fact.kind == "shell.start", label)


def described(event: e.WorkEvent) -> tuple[str, dict[str, Any]]:
    match event:
        case e.FileChange():
            fields = {
                name: getattr(event, name) for name in ("path", "added", "removed", "change", "moved_to")
            }
            return "file.change", {**fields, "within": f"#{event.call:x}" if event.call else ""}
        case e.Plan():
            return "plan", {"items": [{"text": item.text, "state": item.state} for item in event.items]}
        case e.Commit():
            fields = {"sha": event.sha, "branch": event.branch, "amends": event.amends}
            return "commit", {"label": event.subject, **fields}
        case e.PullRequest():
            return "pull_request", {"url": event.url}
        case e.BackgroundShell():
            return "shell.start" if event.running else "shell.end", {"shell": event.id, "label": event.text}
    assert_never(event)
