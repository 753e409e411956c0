"""The filter: words, and `field:value` terms. All must hold, and a leading `-` negates one."""

from collections.abc import Callable, Iterable
from difflib import get_close_matches

from deck.model.agent import Agent
from deck.model.status import ALIVE, BROKEN, Status

FIELDS: dict[str, Callable[[Agent], str]] = {
    "status": lambda agent: agent.status,
    "engine": lambda agent: agent.engine,
    "host": lambda agent: agent.host,
    "model": lambda agent: agent.state.model,
    "project": lambda agent: agent.project,
    "branch": lambda agent: agent.branch,
    "role": lambda agent: agent.role,
    "is": lambda agent: " ".join(
        mark for mark in ("pinned", "hidden") if getattr(agent.root.preference, mark)
    ),
    "file": lambda agent: " ".join(f"{one.path} {one.moved_to}" for one in agent.state.work.changes),
}


def _words(agent: Agent) -> str:
    tool = f"{agent.tool.name} {agent.tool.summary}" if agent.tool else ""
    return f"{agent.label} {agent.cwd} {agent.id} {agent.state.profile.type} {tool}"


def _statuses(value: str) -> set[Status]:
    """`failed` takes in `dead`, as every count of failures does."""
    statuses = set(ALIVE) if value == "alive" else {status for status in Status if status.startswith(value)}
    return statuses | BROKEN if Status.FAILED in statuses else statuses


def _no_such_field(field: str) -> str:
    guess = "".join(f" Did you mean {name!r}?" for name in get_close_matches(field, FIELDS, n=1))
    return f"There is no field {field!r}.{guess} The fields are {', '.join(FIELDS)}."


class AgentFilter:
    def __init__(self, text: str = "") -> None:
        self.text, self.mistake = text.strip(), ""
        self._unknown: list[str] = []  # terms whose field does not exist
        self._tests = [self._test(term) for term in text.casefold().split() if term != "-"]

    def __bool__(self) -> bool:
        return bool(self._tests)

    @property
    def shows_hidden(self) -> bool:
        return any(term.startswith("is:") and "hid" in term for term in self.text.casefold().split())

    def _test(self, term: str) -> Callable[[Agent], bool]:
        wanted = not term.startswith("-")
        field, colon, value = (term := term.removeprefix("-")).partition(":")
        if not colon or field not in FIELDS:
            if colon and field.isalpha():  # it is still tried as a word, since ids and commands hold colons
                self.mistake = _no_such_field(field)
                self._unknown.append(term)
            return lambda agent: (term in _words(agent).casefold()) is wanted
        values, read = [one for one in value.split(",") if one] or [""], FIELDS[field]
        if field == "status":
            statuses = set[Status]().union(*map(_statuses, values))
            if not statuses:
                self.mistake = f"status is one of: alive, {', '.join(Status)}"
            return lambda agent: (agent.status in statuses) is wanted
        if field == "engine":  # `pi` is not to match inside another engine's name
            return lambda agent: agent.engine.startswith(tuple(values)) is wanted
        return lambda agent: any(one in read(agent).casefold() for one in values) is wanted

    def mistake_among(self, agents: Iterable[Agent]) -> str:
        """A term with an unknown field is no mistake if some agent has it as a word."""
        if not self._unknown:
            return self.mistake
        words = [_words(agent).casefold() for agent in agents]
        absent = (term for term in self._unknown if not any(term in one for one in words))
        return next((_no_such_field(term.partition(":")[0]) for term in absent), "")

    def matches(self, agent: Agent) -> bool:
        return all(test(agent) for test in self._tests)

    def kept(self, roots: Iterable[Agent]) -> set[str]:
        """The ids of the agents that match, and of their ancestors."""
        matches = [agent for root in roots for agent in (root.walk() if root.children else (root,))]
        for test in self._tests:
            matches = list(filter(test, matches))
        kept = set[str]()
        for match in matches:
            agent: Agent | None = match
            while agent and agent.id not in kept:
                kept.add(agent.id)
                agent = agent.parent
        return kept
