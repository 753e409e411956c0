"""Each limit comes from the config, else from history, else is a default."""

from collections.abc import Sequence
from math import ceil, inf
from typing import NamedTuple

from deck.analysis.guards.alerts import Limit
from deck.analysis.mining.profiles import ENOUGH_SAMPLES, RunProfile, RunProfiles, scope_keys
from deck.config.sections.guards import Section
from deck.present.units import duration


class LimitRule(NamedTuple):
    default: float
    factor: float = 0  # times the p95 of history; 0 if it is not learned
    least: float = 0  # the lowest learned limit, so a quiet past does not make ordinary work an alert
    most: float = inf


RULES = {
    "silence": LimitRule(900, 2, 900, 3600),
    "repeats": LimitRule(8, 2, 8, 25),
    "retries": LimitRule(25),
    "depth": LimitRule(10, 1.5, 6),
    "agents": LimitRule(50, 3, 25),
    "spawns_per_minute": LimitRule(50, 3, 25),
    "conformance": LimitRule(0),
    "context": LimitRule(0.9),
    "tokens": LimitRule(inf),
    "dollars": LimitRule(100, 5, 25),
}
SLOW_FACTOR = 5
SLOW_AT_LEAST = 30.0


class GuardLimits:
    """For the runs of one engine in one project."""

    def __init__(
        self, section: Section, profiles: RunProfiles, engine: str, project: str, names: Sequence[str] = ()
    ) -> None:
        """`project` is its key. `names` are what the config may call it, the most particular first."""
        self._section, self._names = section, names
        self._chain = list(profiles.chain(engine, project)) if section.learn else []
        # Projects use different tools, so only its own habits are a model for drifting from.
        own = profiles.get(scope_keys(engine, project)[0])
        self.model: RunProfile | None = own if self._chain and self._chain[0] is own else None
        self._limits: dict[str, Limit] = {}
        self._slow: dict[str, Limit | None] = {}

    def __getitem__(self, name: str) -> Limit:
        if name not in self._limits:
            default = Limit(name, RULES[name].default, "default", "the default")
            self._limits[name] = self.chosen(name) or self._learned(name) or default
        return self._limits[name]

    def chosen(self, name: str) -> Limit | None:
        for project in self._names:
            if (value := getattr(self._section.projects.get(project), name, None)) is not None:
                return Limit(name, value, "config", f"guards.projects.{project}.{name} in the config")
        if (value := getattr(self._section, name)) is not None:
            return Limit(name, value, "config", f"guards.{name} in the config")
        return None

    def slow(self, step: str) -> Limit | None:
        """The seconds that a step may take. There is no default: steps differ too much."""
        if step not in self._slow:
            self._slow[step] = self.chosen("step_seconds") or self._learned_slow(step)
        return self._slow[step]

    def _learned(self, name: str) -> Limit | None:
        rule, model = RULES[name], self.model
        if name == "conformance" and model:
            p5 = model.conformance
            return Limit(name, p5 / 2, "learned", f"half the p5 of {p5:.0%} over the runs of {model.scope}")
        profile = next((one for one in self._chain if name in one.p95), None) if rule.factor else None
        if profile is None:
            return None
        p95 = profile.p95[name]
        value = min(max(ceil(p95 * rule.factor), rule.least), rule.most)
        basis = f"{rule.factor:g} × the p95 of {round(p95, 2):g} over {profile.runs} runs of {profile.scope}"
        bound = "" if value == ceil(p95 * rule.factor) else f", held to {value:g}"
        return Limit(name, value, "learned", basis + bound)

    def _learned_slow(self, step: str) -> Limit | None:
        for profile in self._chain:
            samples, _, p95 = profile.steps.get(step, (0, 0.0, 0.0))
            if samples >= ENOUGH_SAMPLES:
                basis = (
                    f"{SLOW_FACTOR} × its p95 of {duration(p95)} in {profile.runs} runs of {profile.scope}"
                )
                bound = f", held to {duration(SLOW_AT_LEAST)}" if p95 * SLOW_FACTOR < SLOW_AT_LEAST else ""
                return Limit("step_seconds", max(p95 * SLOW_FACTOR, SLOW_AT_LEAST), "learned", basis + bound)
        return None
