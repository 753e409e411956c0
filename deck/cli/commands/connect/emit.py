import sys
from io import BufferedReader
from typing import Any, cast, get_args

import click

from deck.bus.delivery import PARENT_VARIABLE, Deliver, deliverer
from deck.bus.stdin import read_events
from deck.cli.reports.output import warn
from deck.model.text import clean
from deck.present.units import parse_span
from deck.sources.spool import schema


def span(text: str) -> float:
    if (seconds := parse_span(text) or parse_span(f"{text}s")) is None:
        raise ValueError(f"{text!r} is not a span such as 30s or 1h")
    return seconds


@click.command("emit", context_settings={"allow_interspersed_args": False})
@click.option("--agent", "--agent-id", "agent_id", metavar="ID", help="Who reports. Any stable name.")
@click.option("--type", metavar="TYPE", help=f"One of {', '.join(get_args(schema.Type))}.")
@click.option(
    "--parent", "--parent-id", "parent", metavar="ID", envvar=PARENT_VARIABLE, show_envvar=True,
    help="Its spawner: the id or native id of any engine's agent.",
)  # fmt: skip
@click.option("--label", help="Its name on screen.")
@click.option("--model", help="The model that it uses.")
@click.option("--status", metavar="WORD", help=f"One of {', '.join(get_args(schema.Word))}.")
@click.option("--why", help="The reason for a status, an error, a message or a refusal.")
@click.option("--tool", help="The tool of a tool_call.")
@click.option("--subject", help="What a call, message, refusal or note is about.")
@click.option("--tokens", type=int, help="Its total so far.")
@click.option("--host", help="Where it runs.")
@click.option("--session", help="The session that it belongs to.")
@click.option("--interval", type=span, help="When the next event is due. [default with --run: 30s]")
@click.option("--to", metavar="ID", help="The recipient of a message.")
@click.option("--verb", help="The kind of a message.")
@click.option("--message-id", metavar="ID", help="Pairs a receipt with its message.")
@click.option("--call-id", metavar="ID", help="Pairs a tool_result with its tool_call.")
@click.option("--child-id", metavar="ID", help="The child of a child_spawned.")
@click.option("--by", help="Who said no, in a refusal.")
@click.option("--id", metavar="ID", help="The event's own id: a retry with the same one counts once.")
@click.option("--ts", metavar="TIME", help="When it happened. [default: now]")
@click.option("--url", help="Post to this `deck serve`, with the token in DECK_TOKEN.")
@click.option("--run", "wraps", is_flag=True, help="Run COMMAND, report on it, and exit with its status.")
@click.option("--every", type=span, help="With --run: its schedule, so that a missed run shows.")
@click.argument("job", nargs=-1, metavar="[-- COMMAND...]")
def command(
    parent: str | None, url: str | None, wraps: bool, every: float | None, job: tuple[str, ...], **flags: Any
) -> None:
    """Report an event, from flags or from JSON lines on stdin. No server is needed.

    \b
    Examples:
      deck emit --agent import-7 --type spawned --label "Import orders"
      echo '{"agent_id": "import-7", "type": "returned"}' | deck emit
      deck emit --agent backup --every 1h --run -- restic backup /srv
    """
    fields = {name: value for name, value in flags.items() if value is not None}
    if wraps:
        sys.exit(_wrap(job, schema.adopted(fields, parent), url, every))
    if job not in ((), ("-",)) or every is not None:
        raise click.UsageError("a COMMAND and --every go with --run")
    if fields and not job:
        deliverer(url)([_checked(schema.adopted(fields, parent))])
    elif fields:
        raise click.UsageError("give an event in flags or on stdin, not both")
    elif sys.stdin is None or (sys.stdin.isatty() and not job):
        raise click.UsageError("give --agent and --type, or JSON lines on stdin")
    elif _pass_on_stdin(deliverer(url), parent):
        sys.exit(1)


def _checked(fields: dict[str, Any]) -> bytes:
    try:
        return schema.check(fields)
    except schema.BadEvent as error:
        raise click.UsageError(clean(str(error))) from None


def _wrap(job: tuple[str, ...], fields: dict[str, Any], url: str | None, every: float | None) -> int:
    from deck.bus.job import run_job

    if not job or fields.keys() & {"type", "id", "ts"}:
        raise click.UsageError("--run takes a COMMAND after --, and no --type, --id or --ts")
    if every and "agent_id" not in fields:
        raise click.UsageError("--every needs --agent, the name that all the job's runs share")
    _checked({"agent_id": "its own id", **fields, "type": "spawned", "interval": every})
    return run_job(job, fields, lambda lines: deliverer(url)(lines), warn, every or 0)


def _pass_on_stdin(deliver: Deliver, parent: str | None) -> int:
    """Returns how many events were refused."""
    seen = refused = 0
    for events in read_events(cast(BufferedReader, sys.stdin.buffer)):
        checked = schema.check_all(events, parent)
        if checked.lines:
            deliver(checked.lines)
        for position, error in checked.refused.items():
            warn(f"event {seen + position + 1}: {error}")
        seen, refused = seen + len(events), refused + len(checked.refused)
    return refused
