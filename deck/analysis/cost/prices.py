"""Prices for a fleet: from the config, else from genai-prices, whose answers are kept in a cache."""

from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager, suppress
from functools import cached_property
from importlib.metadata import version
from pathlib import Path
from typing import TYPE_CHECKING

import msgspec
from msgspec.structs import replace

from deck import __version__
from deck.config.file import Config
from deck.config.interpreter import module_argv
from deck.config.paths import cache_folder, write_cache
from deck.config.sections.prices import Buckets, Price, Section
from deck.model.cost.sums import Sum
from deck.model.cost.tariffs import UNKNOWN, Model, Period, Rates, Tariff, rates, undated
from deck.model.events import Response
from deck.model.origin import LOCAL, Origin
from deck.model.problems import Problem
from deck.model.state import Pricer
from deck.model.store.summary import UnevenRatesError
from deck.sources.registry import description_of

if TYPE_CHECKING:
    from subprocess import Popen

    from deck.model.agent import Agent
    from deck.model.fleet import Fleet

MOST_CACHED = 1000
LOOK_UP_TIMEOUT = 60.0
_CACHE_FORMAT = 2

_LOOK_UP = module_argv("deck.analysis.cost.price_table")
_ORIGIN = Origin(LOCAL, "deck", "prices")


class PriceBook:
    """`pricer` is pure. Learning of more models replaces it."""

    def __init__(self, config: Config) -> None:
        section = config.get(Section)
        self._chosen = {name.lower(): _chosen_tariff(price) for name, price in section.models.items()}
        self._chosen_windows = {name.lower(): size for name, size in section.context_windows.items()}
        self._listed: dict[Model, Tariff] = {}
        self._tariffs: dict[Model, Tariff] = {}
        self._windows: dict[str, int] = {}
        self._usual_windows: dict[tuple[str, str], int | None] = {}  # a cache, by engine and model
        self._child: Popen[bytes] | None = None
        self.pricer: Pricer = lambda response: None
        self.problems: list[Problem] = []

    @contextmanager
    def readied(self) -> Iterator[None]:
        """With no cache yet, loads the table meanwhile, for a caller that has other work before it asks."""
        with suppress(OSError):
            self._child = None if self._cache.exists() else _start_look_up()
        try:
            yield
        finally:
            if self._child:
                with self._child:
                    self._child.kill()
            self._child = None

    def lacks(self, fleet: "Fleet") -> bool:
        """Whether the fleet has a model that this book has not been asked about."""
        return not self._tariffs.keys() >= fleet.models

    def price(self, fleet: "Fleet") -> None:
        """Price every model in the fleet. It may block for a second."""
        self._reprice(fleet, self.learn(fleet.models))

    async def price_async(self, fleet: "Fleet") -> bool:
        """As `price`, without holding up the loop. True if the fleet changed."""
        if not self.lacks(fleet):
            return False
        import asyncio

        models = set(fleet.models)
        self._reprice(fleet, self._adopt(models, await asyncio.to_thread(self._find, models)))
        return True

    def learn(self, models: Collection[Model]) -> set[str]:
        """Make `pricer` cover these models. Returns the names that are new to it."""
        return self._adopt(models, self._find(models)) if set(models) - self._tariffs.keys() else set()

    def tariff(self, provider: str, model: str) -> Tariff:
        return self._tariffs.get((provider, model), UNKNOWN)

    def unpriced(self) -> list[Model]:
        return sorted(model for model, tariff in self._tariffs.items() if not tariff.periods)

    def context_window(self, model: str) -> int | None:
        return self._chosen_window(model) or self._windows.get(model)

    def window_of(self, agent: "Agent") -> int | None:
        """The record's, else the config's, else the engine's usual one. None if the agent has outgrown it."""
        state = agent.state
        if (key := (agent.engine, state.model)) not in self._usual_windows:
            self._usual_windows[key] = self._usual_window(*key)
        window = state.stated_window or self._usual_windows[key]
        return window if window and state.context <= window else None

    def _usual_window(self, engine: str, model: str) -> int | None:
        if (chosen := self._chosen_window(model)) or not model:
            return chosen
        return description_of(engine).usual_window(model, self._windows.get(model))

    def _chosen_window(self, model: str) -> int | None:
        return self._chosen_windows.get(model.lower()) or self._chosen_windows.get(undated(model))

    def cost_of_sum(self, some: Sum) -> float | None:
        tariff = self.tariff(some.provider, some.model)
        if some.responses > 1 and not tariff.is_even(some):
            raise UnevenRatesError
        return tariff.cost_of_sum(some)

    def _reprice(self, fleet: "Fleet", names: set[str]) -> None:
        fleet.reprice(self.pricer, names, window_of=self.window_of, price_sum=self.cost_of_sum)
        fleet.report(_ORIGIN, self.problems)

    def _adopt(self, models: Collection[Model], listed: dict[Model, Tariff]) -> set[str]:
        self._listed = {**self._listed, **listed}
        tariffs, new = dict(self._tariffs), set(models) - self._tariffs.keys()
        for provider, name in sorted(new):
            tariff = self._listed.get((provider, name), UNKNOWN)
            if tariff.context_window:
                self._windows.setdefault(name, tariff.context_window)
            forms = (f"{provider}/{name}".lower(), undated(f"{provider}/{name}"), name.lower(), undated(name))
            chosen = next(filter(None, map(self._chosen.get, forms)), None)
            tariffs[provider, name] = _with_extras_of(tariff, chosen) if chosen else tariff

        def pricer(response: Response) -> float | None:
            return tariffs.get((response.provider, response.model), UNKNOWN).cost(response)

        self._tariffs, self.pricer, self._usual_windows = tariffs, pricer, {}
        return {name for _, name in new}

    def _find(self, models: Iterable[Model]) -> dict[Model, Tariff]:
        listed = {**_read_cache(self._cache), **self._listed}
        if missing := sorted(set(models) - listed.keys()):
            import subprocess

            try:
                child, self._child = self._child or _start_look_up(), None
                listed.update(zip(missing, _ask(child, missing), strict=True))
            except (OSError, ValueError, subprocess.SubprocessError) as error:
                last_words = (getattr(error, "stderr", None) or b"").decode(errors="replace").splitlines()
                why = last_words[-1] if last_words else type(error).__name__
                self.problems = [
                    Problem("genai-prices", f"prices cannot be looked up ({why}). Install it again")
                ]
            else:
                _write_cache(self._cache, listed)
        return listed

    @cached_property
    def _cache(self) -> Path:
        return cache_folder() / f"prices-{_CACHE_FORMAT}-{__version__}-{version('genai-prices')}.json"


def _start_look_up() -> "Popen[bytes]":
    from subprocess import PIPE, Popen

    return Popen(_LOOK_UP, stdin=PIPE, stdout=PIPE, stderr=PIPE)


def _ask(child: "Popen[bytes]", models: list[Model]) -> list[Tariff]:
    from subprocess import CalledProcessError

    with child:
        try:
            answer, complaint = child.communicate(msgspec.json.encode(models), LOOK_UP_TIMEOUT)
        finally:
            child.kill()
    if child.returncode:
        raise CalledProcessError(child.returncode, _LOOK_UP, stderr=complaint)
    return msgspec.json.decode(answer, type=list[Tariff])


def _chosen_tariff(price: Price) -> Tariff:
    def tier(above: int, of: Buckets) -> Rates:
        return rates(above, of.input, of.output, of.cache_read, of.cache_write, of.cache_write_1h)

    higher = sorted(price.tiers, key=lambda one: -one.above)
    return Tariff((Period((*(tier(one.above, one) for one in higher), tier(0, price))),))


def _with_extras_of(listed: Tariff, chosen: Tariff) -> Tariff:
    """The config gives rates for tokens alone, so modifiers and searches cost what the table says."""
    per_search = listed.periods[0].per_search if listed.periods else None
    return Tariff((replace(chosen.periods[0], per_search=per_search),), factors=listed.factors)


def _read_cache(path: Path) -> dict[Model, Tariff]:
    try:
        return dict(msgspec.json.decode(path.read_bytes(), type=list[tuple[Model, Tariff]]))
    except (OSError, ValueError):
        return {}


def _write_cache(path: Path, listed: dict[Model, Tariff]) -> None:
    with suppress(OSError):  # then the next run looks them up again
        newest = list(listed.items())[-MOST_CACHED:]
        write_cache(path, msgspec.json.encode(newest))
        for other in set(path.parent.glob("prices-*.json")) - {path}:
            other.unlink()
