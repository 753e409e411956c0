"""Who descends from whom. Groups agents into families, rebuilding only those that changed."""

from collections import defaultdict
from collections.abc import Iterable

from deck.model.families.family import Evidence, Family
from deck.model.store.multimap import discard_from


class Lineage:
    def __init__(self, evidence: Evidence) -> None:
        self._evidence = evidence
        self.families: dict[str, Family] = {}  # by root
        self.parents: dict[str, str] = {}
        self.cycles: set[str] = set()  # roots whose own link was cut to end a cycle
        self._children: defaultdict[str, set[str]] = defaultdict(set)
        self._linked_to: defaultdict[str, set[str]] = defaultdict(set)  # by the name in the link
        self._link_names: dict[str, str] = {}  # the same the other way round
        self._root_of: dict[str, str] = {}

    def family_of(self, agent: str) -> Family | None:
        return self.families.get(self._root_of.get(agent, ""))

    def has_children(self, agent: str) -> bool:
        return agent in self._children

    def is_named(self, name: str) -> bool:
        """Whether a link or an alias uses the name."""
        return name in self._linked_to or name in self._evidence.aliases

    def affected_by(self, name: str) -> set[str]:
        """The agents whose parent or observations depend on what the name stands for."""
        return {name, *self._linked_to.get(name, ()), *self._evidence.aliases.holders(name)}

    def rebuild(self, changed: Iterable[str]) -> list[str]:
        """Returns the agents whose parent changed."""
        unassigned = set(changed)
        moved = [agent for agent in unassigned if self._relink(agent)]
        for agent in list(unassigned):
            unassigned.update(self._dissolve(agent))
        while unassigned:
            agent = unassigned.pop()
            if agent not in self._root_of and self._exists(agent):
                unassigned.update(self._build_family(self._find_root(agent)))
        return moved

    def _exists(self, agent: str) -> bool:
        evidence = self._evidence
        only_observed = agent in evidence.observations and not evidence.aliases.holders(agent)
        return agent in evidence.records or self.has_children(agent) or only_observed

    def _relink(self, agent: str) -> bool:
        record = self._evidence.records.get(agent)
        link = record.link if record else None
        parent = self._evidence.aliases.resolve(link.parent, link.t) if link else None
        if not link and agent not in self._link_names:
            return False
        discard_from(self._linked_to, self._link_names.pop(agent, ""), agent)
        if link:
            self._link_names[agent] = link.parent
            self._linked_to[link.parent].add(agent)
        before = self.parents.pop(agent, None)
        if before:
            discard_from(self._children, before, agent)
        if parent:
            self.parents[agent] = parent
            self._children[parent].add(agent)
        return parent != before

    def _dissolve(self, agent: str) -> Iterable[str]:
        root = self._root_of.get(agent)
        if root is None:
            return ()
        self.cycles.discard(root)
        members = self.families.pop(root).members
        for member in members:
            del self._root_of[member]
        return members

    def _find_root(self, agent: str) -> str:
        path: dict[str, int] = {}
        while agent in self.parents and agent not in path:
            path[agent] = len(path)
            agent = self.parents[agent]
        return min(list(path)[path[agent] :]) if agent in path else agent

    def _build_family(self, root: str) -> list[str]:
        """Builds the root's family. Returns the members of the families that it replaced."""
        members: dict[str, str | None] = {root: None}
        queue = [root]
        for parent in queue:
            if parent in self._children:
                children = sorted(self._children[parent] - {root})
                members.update(dict.fromkeys(children, parent))
                queue += children
        displaced = [other for one in members if one in self._root_of for other in self._dissolve(one)]
        self._root_of.update(dict.fromkeys(members, root))
        self.families[root] = Family(members, self._evidence)
        if root in self.parents:
            self.cycles.add(root)
        return displaced
