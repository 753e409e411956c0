"""Restores and forgets sessions. It runs on their host."""

import shutil
from collections.abc import Callable, Collection
from contextlib import closing
from functools import partial
from pathlib import Path

from deck.analysis.mining.run_history import forget_runs
from deck.collector.answer_log import AnswerLog
from deck.collector.prompt_log import PromptLog
from deck.collector.setup import local_collector
from deck.config.file import Config
from deck.config.paths import cache_folder
from deck.config.preferences import PreferenceStore
from deck.config.remarks import RemarkStore
from deck.config.seen import SeenStore
from deck.config.store import AgentStore
from deck.control.requests import FindSpend, Forget, HistoryRequest, Outcome, Restore
from deck.history.archive import copies
from deck.history.archive.restore import restorable, restore
from deck.history.search import cache as search_cache
from deck.history.spend import ledger
from deck.model.problems import UserError
from deck.sources.registry import load_source

# These caches hold text or steps, and cannot tell whose they are.
_UNATTRIBUTED = ("explanations", "hook")


def carry_out(request: HistoryRequest, config: Config) -> Outcome:
    match request:
        case Restore():
            return Outcome(origins=_restore(request, config))
        case FindSpend(targets):
            return Outcome(
                spenders={name: below for one in targets for name, below in ledger.find_agents(one).items()}
            )
        case Forget():
            _forget(request, config)
            return Outcome()


def _restore(request: Restore, config: Config) -> list[str]:
    """The origins that it restored, or would."""
    source = load_source(request.engine, config)
    origins = restorable(source, set(request.origins))
    for done, origin in enumerate(origins if request.confirmed else ()):
        try:
            restore(source, origin)
        except UserError as error:
            raise UserError(f"{error}. {done} of {len(origins)} were restored") from None
    return origins


def _forget(request: Forget, config: Config) -> None:
    """A store that fails keeps no other from forgetting."""
    steps: list[Callable[[], object]] = [
        partial(copies.forget, request.origins),
        partial(_forget_in_indexes, request.origins, config),
        partial(ledger.forget, request.agents),
        partial(search_cache.forget, request.agents),
        partial(forget_runs, request.agents),
        _drop_caches,
    ]
    stores = (RemarkStore, SeenStore, PreferenceStore, PromptLog, AnswerLog)
    steps += [partial(_forget_in, store, request.agents) for store in stores]
    failures = []
    for step in steps:
        try:
            step()
        except (UserError, OSError) as error:
            failures.append(str(error))
    if failures:
        raise UserError("; ".join(failures))


def _forget_in(kind: type[AgentStore], agents: Collection[str]) -> None:
    with closing(kind()) as store:
        store.forget(agents)


def _forget_in_indexes(origins: Collection[tuple[str, str]], config: Config) -> None:
    """Those of other releases, settings and hostnames are deleted whole."""
    with closing(local_collector(config, lambda report: None).index) as index:
        index.forget(origins)
    for path in cache_folder().glob("index-*"):
        if not (index.usable and path.name.startswith(index.path.name)):
            _remove(path)


def _drop_caches() -> None:
    for name in _UNATTRIBUTED:
        _remove(cache_folder() / name)


def _remove(path: Path) -> None:
    if path.is_dir() and not path.is_symlink():
        shutil.rmtree(path)
    else:
        path.unlink(missing_ok=True)
