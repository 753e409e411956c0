"""What search knows of an agent besides its text: enough to name it, and to test a `field:value` term."""

from collections.abc import Iterable
from functools import lru_cache, reduce

from msgspec import Struct
from msgspec.structs import replace

from deck.model import events as e
from deck.model.location.places import merge_profiles, tells_place
from deck.model.location.projects import Projects
from deck.model.search import Condition, Hit, Kind, Match
from deck.sources.repositories import locate


class Facts(Struct, array_like=True, gc=False):
    """From one reading of one origin."""

    labels: list[e.Label] = []
    links: list[e.Link] = []
    profiles: list[e.Profile] = []
    changes: list[tuple[float, str]] = []  # each file that it changed, and when
    model: tuple[float, str] = (0.0, "")
    started: float = 0.0
    updated: float = 0.0
    internal: bool = False


def facts_in(events: Iterable[e.Event]) -> dict[str, Facts]:
    found: dict[str, Facts] = {}
    for event in events:
        facts = found.get(event.agent) or found.setdefault(event.agent, Facts())
        if event.t > facts.updated and event.t > e.TIMELESS:
            facts.started, facts.updated = facts.started or event.t, event.t
        if type(event) is e.Response:
            if event.model and not (event.aside or event.copied):
                facts.model = event.t, event.model
        elif type(event) is e.Label:
            facts.labels.append(event)
        elif type(event) is e.Link:
            facts.links.append(event)
        elif type(event) is e.Profile:
            facts.internal |= event.internal
            if tells_place(event):
                facts.profiles.append(event)
            if event.model:
                facts.model = event.t, event.model
        elif type(event) is e.FileChange:
            facts.changes += [(event.t, path) for path in (event.path, event.moved_to) if path]
    return found


class Description:
    """All the facts about one agent, put together."""

    def __init__(self, agent: str, parts: list[Facts]) -> None:
        self._agent, self._parts = agent, parts
        profiles = sorted((profile for part in parts for profile in part.profiles), key=e.time_of)
        profile = reduce(merge_profiles, profiles) if profiles else e.Profile(0, agent)
        self.project = project_name(replace(profile, t=0, agent="", branch=profile.branch and "any"))
        self.branch = "" if profile.branch == e.NO_BRANCH else profile.branch
        self.updated = max((part.updated for part in parts), default=0.0)

    def meets(self, condition: Condition, since: float) -> bool:
        if condition.field == "file":
            return bool(self.changes_to(condition, since)) is condition.wanted
        model = max((part.model for part in self._parts), default=(0, ""))[1]
        text = {"project": self.project, "branch": self.branch, "model": model}[condition.field].casefold()
        return any(value in text for value in condition.values) is condition.wanted

    def changes_to(self, condition: Condition, since: float) -> list[Hit]:
        return [
            Hit(t, Kind.CALL, f"changed {path}")
            for part in self._parts
            for t, path in part.changes
            if t >= since and any(value in path.casefold() for value in condition.values)
        ]

    def match(self) -> Match:
        """With no hits yet."""
        labels = (label for part in self._parts for label in part.labels)
        label = max(labels, key=lambda one: (one.rank, one.t, one.text), default=None)
        links = (link for part in self._parts for link in part.links)
        link = min(links, key=lambda one: (-one.rank, one.t, one.parent), default=None)
        return Match(
            self._agent,
            hits=[],
            label=label.text if label else "",
            project=self.project,
            branch=self.branch,
            parent=link.parent if link else "",
            updated=self.updated,
            internal=any(part.internal for part in self._parts),
        )


@lru_cache(4096)
def project_name(profile: e.Profile) -> str:
    return Projects([profile, *locate([profile])]).of(profile.agent).name
