"""A project is a repository, or else a folder. This tells which places are one project, and names each."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterable
from functools import cached_property, reduce
from typing import NamedTuple

from deck.model.events import Profile, in_order
from deck.model.location.folders import folder_name, upwards
from deck.model.location.places import Place, merge_profiles, place_of, tells_place


class Project(NamedTuple):
    """Each field is empty where unknown."""

    name: str = ""  # with parent folders, if another project in view has the same name
    key: str = ""  # the same whatever is in view: its remote, or else its path
    root: str = ""  # of the repository's main checkout

    def names_at(self, cwd: str) -> list[str]:
        """What a config may call it for an agent in this folder, the most particular first."""
        endings = [ending for path in (self.root or cwd, self.key) for ending in _endings(path)[:0:-1]]
        own, plain = folder_name(cwd), folder_name(self.name)
        names = [own if own != plain else "", *endings, self.name, plain, folder_name(self.root)]
        return list(dict.fromkeys(filter(None, names)))


class Projects:
    """Follows every agent's place, since one record may tell what another leaves out."""

    def __init__(self, profiles: Iterable[Profile] = ()) -> None:
        self._profiles: defaultdict[str, list[Profile]] = defaultdict(list)
        self._merged: dict[str, Profile] = {}
        self._changed: set[str] = set()
        self._places: dict[str, Place] = {}
        self._in_use = Counter[Place]()
        self._catalogue = _Catalogue(())
        for profile in profiles:
            self.add(profile)
        self.settle()

    def add(self, profile: Profile) -> None:
        if tells_place(profile):
            self._profiles[profile.agent].append(profile)
            self._changed.add(profile.agent)

    def remove(self, profile: Profile) -> None:
        if tells_place(profile):
            self._profiles[profile.agent].remove(profile)
            self._changed.add(profile.agent)

    def put(self, agent: str, profile: Profile | None) -> None:
        """Gives the merged profile of an agent whose events are not held, or takes it back."""
        if profile and tells_place(profile):
            self._merged[agent] = profile
        else:
            self._merged.pop(agent, None)
        self._changed.add(agent)

    def settle(self) -> None:
        """Takes in the changes. Other threads may call `at` meanwhile."""
        if not self._changed:
            return
        for agent in self._changed:
            if old := self._places.pop(agent, None):
                self._in_use[old] -= 1
                if not self._in_use[old]:
                    del self._in_use[old]
            if not (profiles := self._profiles.get(agent)):
                self._profiles.pop(agent, None)
            if merged := self._merged.get(agent) or (profiles and reduce(merge_profiles, in_order(profiles))):
                place = self._places[agent] = place_of(merged)
                self._in_use[place] += 1
        self._changed.clear()
        if self._in_use.keys() != self._catalogue.places:
            self._catalogue = _Catalogue(self._in_use)

    def at(self, place: Place) -> Project:
        return self._catalogue.project_at(place)

    def of(self, agent: str) -> Project:
        """Where it last worked."""
        return self.at(self._places.get(agent, Place()))


class _Catalogue:
    """The projects of one set of places, worked out when first asked for."""

    def __init__(self, places: Iterable[Place]) -> None:
        self.places = frozenset(places)
        self._found: dict[Place, Project] = {}

    def project_at(self, place: Place) -> Project:
        if place not in self._found:
            project = self._unqualified(place)
            if _has_only_a_name(project) and len(namesakes := self._keys_by_name.get(project.name, {})) == 1:
                key = next(iter(namesakes))
                project = project._replace(key=key, root=self._sole_root(key))
            self._found[place] = project._replace(name=self._names.get(project.key, project.name))
        return self._found[place]

    def _unqualified(self, place: Place) -> Project:
        root = self._root_of(place)
        remote = place.remote or self._remotes.get(root or place.cwd, "")
        key = remote or root or place.name or self._top_of(place)
        return Project(folder_name(root or key).removesuffix(".git") or folder_name(key), key, root)

    def _root_of(self, place: Place) -> str:
        if place.repository:
            return place.repository
        if place.sibling in self._roots or place.sibling in self._folders:
            return place.sibling
        root = next((path for path in upwards(place.cwd) if path in self._roots), "")
        return root if place.remote in ("", self._remotes.get(root)) else ""

    def _top_of(self, place: Place) -> str:
        """A folder on a branch is in a repository, and so is one on a branch below it."""
        above = reversed(upwards(place.cwd)) if place.has_branch else ()
        return next((path for path in above if path in self._on_branches), place.cwd)

    def _sole_root(self, key: str) -> str:
        roots = {project.root for project in self._by_key[key] if project.root}
        return roots.pop() if len(roots) == 1 else ""

    @cached_property
    def _roots(self) -> set[str]:
        return {place.repository for place in self.places} - {""}

    @cached_property
    def _folders(self) -> set[str]:
        return {place.cwd for place in self.places} - {""}

    @cached_property
    def _on_branches(self) -> set[str]:
        return {place.cwd for place in self.places if place.has_branch}

    @cached_property
    def _remotes(self) -> dict[str, str]:
        """By folder. Sorted, so that the order of arrival never shows."""
        pairs = ((place.repository or place.cwd, place.remote) for place in self.places)
        return dict(sorted(filter(all, pairs)))

    @cached_property
    def _by_key(self) -> dict[str, set[Project]]:
        found = defaultdict(set)
        for project in map(self._unqualified, self.places):
            if not _has_only_a_name(project):
                found[project.key].add(project)
        return found

    @cached_property
    def _keys_by_name(self) -> dict[str, dict[str, str]]:
        """Each key with the path that may tell it from the others."""
        found: defaultdict[str, dict[str, str]] = defaultdict(dict)
        for key, clones in self._by_key.items():
            first = min(clones, key=lambda one: (not one.root, one.name != folder_name(key), one.root))
            found[first.name][key] = first.root or key
        return found

    @cached_property
    def _names(self) -> dict[str, str]:
        names: dict[str, str] = {}
        for name, paths in self._keys_by_name.items():
            if len(paths) == 1:
                names.update(dict.fromkeys(paths, name))
            else:
                distinct = paths.values() if len(set(paths.values())) == len(paths) else paths.keys()
                names.update(zip(paths, _shortest_distinct(distinct), strict=True))
        return names


def _has_only_a_name(project: Project) -> bool:
    return "/" not in project.key


def _endings(path: str) -> list[str]:
    """From its last part to all of it."""
    parts = path.split("/")
    return ["/".join(parts[-count:]) for count in range(1, len(parts) + 1)]


def _shortest_distinct(paths: Collection[str]) -> list[str]:
    endings = [_endings(path)[1:] for path in paths]
    uses = Counter(ending for each in endings for ending in each)
    return [next((one for one in each if uses[one] == 1), each[-1]) for each in endings]


NO_PROJECTS = Projects()
