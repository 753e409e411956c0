import sys
from pathlib import Path
from typing import TYPE_CHECKING

import click
import msgspec

from deck import __version__
from deck.cli.options import json_option
from deck.cli.reports.output import print_json, problems_json
from deck.config.file import Config, ConfigError
from deck.config.paths import config_file
from deck.model.origin import LOCAL
from deck.model.problems import Problem
from deck.model.text import clean
from deck.present import units

if TYPE_CHECKING:
    from deck.analysis.diagnosis import EngineSummary, Finding

MOST_PLACES_SHOWN = 3
MOST_VERSIONS_SHOWN = 4


@click.command("doctor")
@json_option
def command(as_json: bool) -> None:
    """Say what deck finds on this machine, and what to mend.

    It reads all of history, and prints no text from any transcript. The exit status is 1 if the config
    is wrong. --json lists every problem.

    \b
    Example:
      deck doctor
    """
    from importlib.metadata import version

    from deck.analysis import diagnosis
    from deck.analysis.cost.prices import PriceBook
    from deck.cli.reports.archive import ArchiveReport
    from deck.cli.reports.history import local_inventory, problems_in

    config, mistakes = _usable_config()
    book = PriceBook(config)
    with local_inventory(config) as found:
        found.collector.observe()
        archive = ArchiveReport(config, found.collector.sources)
    unpriced = diagnosis.unpriced_models(found, book)
    engines, index = diagnosis.engines_in(found), found.collector.index
    problems = [*mistakes, *(problem for _, problem in problems_in(found)), *book.problems, *archive.warnings]
    python, prices = sys.version.split()[0], version("genai-prices")
    index_size = _size(index.path) + _size(Path(f"{index.path}-wal"))
    if as_json:
        listed = zip(problems, problems_json((LOCAL, problem) for problem in problems), strict=True)
        print_json(
            version=__version__,
            python=python,
            platform=sys.platform,
            config={"path": str(config.path), "exists": config.path.exists(), "valid": not mistakes},
            index={"path": str(index.path), "usable": index.usable, "bytes": index_size},
            prices={"version": prices, "unpriced_models": unpriced},
            archive=archive.as_json(),
            engines=msgspec.to_builtins(engines),
            problems=[{**fields, "remedy": diagnosis.remedy_for(problem)} for problem, fields in listed],
        )
    else:
        setup = "wrong, so defaults are used here" if mistakes else "read" if _size(config.path) else "none"
        _say(f"deck {__version__} on Python {python}, {sys.platform}")
        _say(f"config  {config.path}: {setup}")
        _say(f"index   {index.path}: {f'{units.count(index_size)}B' if index.usable else 'unusable'}")
        _say(f"prices  genai-prices {prices}")
        _say(f"archive {archive.summary()}")
        _print_engines(engines)
        _print_unpriced(unpriced)
        _print_findings(diagnosis.findings_among(problems))
    sys.exit(1 if mistakes else 0)


def _usable_config() -> tuple[Config, list[Problem]]:
    from deck.sources.registry import load_sources

    try:
        load_sources(config := Config.load())
    except ConfigError as error:
        return Config(), [Problem(str(config_file()), str(error).removeprefix(f"{config_file()}: "))]
    return config, []


def _size(path: Path) -> int:
    try:
        return path.stat().st_size
    except OSError:
        return 0


def _say(text: str = "", indent: int = 0) -> None:
    click.echo(" " * indent + clean(text))


def _print_engines(engines: list["EngineSummary"]) -> None:
    _say()
    for one in engines:
        there = one.transcripts or one.problems or any(root.exists for root in one.roots)
        facts = [units.plural(one.transcripts, "transcript") if there else "not found"]
        if one.problems:
            facts = [
                *(facts if one.transcripts else ["nothing readable"]),
                units.plural(one.problems, "problem"),
            ]
        if len(one.versions) > MOST_VERSIONS_SHOWN:
            facts.append(f"versions {one.versions[0]} to {one.versions[-1]}")
        elif one.versions:
            facts.append(f"version {' and '.join(one.versions)}")
        _say(f"{one.engine}: {', '.join(facts)}")
        for root in one.roots:
            _say(root.path + ("" if root.exists else " (absent)"), 2)
    if not any(one.transcripts or one.problems for one in engines):
        _say()
        _say("No transcripts were found. If an engine keeps them elsewhere, name the folder in the config:")
        _say("[sources.roots]", 2)
        _say('claude = ["/data/claude"]', 2)


def _print_unpriced(models: list[str]) -> None:
    if models:
        _say()
        _say(f"No price for {', '.join(models)}.")
        _say("Upgrade genai-prices, or give the dollars for a million tokens in the config:", 2)
        for line in (
            f"[prices.models.{msgspec.json.encode(models[0]).decode()}]",
            "input = 3",
            "output = 15",
        ):
            _say(line, 4)


def _print_findings(findings: list["Finding"]) -> None:
    if not findings:
        _say()
        _say("No problems.")
    for one in findings:
        _say()
        _say(f"{'Note' if one.minor else 'Problem'}: {one.message}")
        for problem in one.problems[:MOST_PLACES_SHOWN]:
            _say(f"{problem.path} {problem.message.replace(one.message, '').replace(':', '')}".rstrip(), 2)
        if rest := one.problems[MOST_PLACES_SHOWN:]:
            _say(f"and {len(rest):,} more", 2)
        if one.remedy:
            _say(one.remedy, 2)
