import asyncio
import os
from pathlib import Path

import click

from deck.cli.reports.agent_reader import BodyReader
from deck.cli.reports.load import LoadedFleet, load
from deck.cli.reports.output import warn_of
from deck.cli.scope import Scope, scope_options
from deck.config.paths import write_atomically
from deck.exchange.excerpt import excerpt_of
from deck.exchange.loader import LARGEST_FILE
from deck.hosts.diffs import fetch_bodies
from deck.model.bodies import body_text
from deck.model.events import Event, FileChange
from deck.model.problems import UserError
from deck.model.text import clean
from deck.present.review.diff import hunks_text, patch_of
from deck.present.units import plural


@click.command("export")
@scope_options
@click.option("-o", "--output", metavar="FILE", help="The scene to write, or - for standard output.")
@click.option("--bodies", is_flag=True, help="Also whole prompts, replies, and tools' inputs and outputs.")
@click.option("--force", is_flag=True, help="Replace FILE if it exists.")
@click.option("--otlp", metavar="URL", help="Send OpenTelemetry spans here, with no text from the run.")
def command(scope: Scope, output: str | None, bodies: bool, force: bool, otlp: str | None) -> None:
    """Save a run as a scene, which replays after its transcripts are gone.

    It holds labels, one-line summaries of calls, the first 500 characters of each signal, and the
    reasons for refusals. Read it before you share it.

    \b
    Examples:
      deck export 3f2a91 -o retries.json
      deck export --since 2h --bodies -o afternoon.json
      deck export --since 7d --otlp http://localhost:4318
    """
    if not (output or otlp):
        raise click.UsageError("name the scene to write with -o FILE, or a receiver with --otlp URL")
    if bodies and not output:
        raise click.UsageError("--bodies is for a scene. Spans never hold them")
    if output and output != "-":
        _check_free(output, force=force)
    loaded = load(scope)
    warn_of(loaded.fleet.problems())
    if not loaded.frame.roots:
        raise UserError("there are no agents in this range, so nothing was exported")
    if output:
        _write_scene(loaded, output, bodies, force)
    if otlp:
        _send_spans(loaded, otlp)
    if down := [host for host, why in loaded.links.items() if why]:
        raise UserError(f"the export is incomplete: {', '.join(down)} could not be read")


def _send_spans(loaded: LoadedFleet, url: str) -> None:
    from deck.exchange.otlp import Exporter, spans_of  # the SDK is slow to import

    fleet, frame = loaded.fleet, loaded.frame
    sent = Exporter(url).send(span for root in frame.roots for span in spans_of(fleet, root, frame.t))
    click.echo(f"Sent {plural(sent, 'span')} of {plural(len(frame.roots), 'run')}.", err=True)


def _write_scene(loaded: LoadedFleet, output: str, with_bodies: bool, force: bool) -> None:
    from deck.exchange.scene.writer import scene_text  # pydantic is slow to import

    if os.path.realpath(output) in {origin.name.partition("#")[0] for origin in loaded.fleet.origins}:
        raise UserError(f"{output} is one of the files that are being read. Name another")
    excerpt = excerpt_of(loaded.fleet, loaded.frame)
    bodies = _bodies_of(excerpt.events, loaded) if with_bodies else None
    text = scene_text(excerpt, loaded.frame.clock, mock=loaded.opened.mock, bodies=bodies)
    if len(text) > LARGEST_FILE:
        raise UserError(f"the scene would pass the limit of {LARGEST_FILE >> 20} MB. Export fewer agents")
    if output == "-":
        click.echo(text, nl=False)
        return
    _save(output, text.encode(), force=force)
    counts = f"{plural(len(excerpt.agents), 'agent')} and {plural(len(excerpt.events), 'event')}"
    click.echo(clean(f"Wrote {counts} to {output}, {'with' if with_bodies else 'without'} bodies."), err=True)


def _bodies_of(events: list[Event], loaded: LoadedFleet) -> dict[Event, str]:
    bodies = asyncio.run(fetch_bodies(loaded.fleet, BodyReader(loaded).fetch, events))
    return {
        event: hunks_text(patch_of(event, body)) if type(event) is FileChange else body_text(body)
        for event, body in bodies.items()
    }


def _check_free(path: str, *, force: bool) -> None:
    if os.path.exists(path) and not os.path.isfile(path):
        raise UserError(f"{path} is not a regular file. Name a file, or - for standard output")
    if os.path.lexists(path) and not force:
        raise UserError(f"{path} already exists. Name another file, or give --force to replace it")


def _save(path: str, content: bytes, *, force: bool) -> None:
    _check_free(path, force=force)
    try:
        write_atomically(Path(path), content, overwrite=force, sync=True)
    except OSError as error:
        raise UserError(f"{path} cannot be written: {error.strerror}") from None
