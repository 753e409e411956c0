import click

from deck.cli.reports.agent_reader import BodyReader, agent_options
from deck.cli.reports.output import warn_of
from deck.hosts.diffs import fetch_bodies
from deck.model.agent import Agent
from deck.present.review.markdown import conversation_markdown, is_shown


@click.command("show")
@agent_options
@click.option("--no-tools", is_flag=True, help="Only prompts and replies.")
async def command(agent: Agent, reader: BodyReader, no_tools: bool) -> None:
    """Print an agent's conversation, in Markdown.

    \b
    Examples:
      deck show 3f2a91
      deck show 3f2a91 --no-tools > answers.md
    """
    fleet, until = reader.loaded.fleet, reader.loaded.frame.t
    events = [event for event in fleet.events_of(agent.id, end=until) if is_shown(event, tools=not no_tools)]
    bodies = await fetch_bodies(fleet, reader.fetch, events)
    click.echo("\n\n".join(conversation_markdown(agent, events, bodies)))
    warn_of(fleet.problems())
