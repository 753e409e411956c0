"""What `deck answer` and `deck send` do, and how a report reads prompts whole."""

import asyncio
from collections.abc import Iterable, Sequence
from contextlib import suppress

import click

from deck.cli.reports.load import LoadedFleet, load
from deck.cli.reports.named_agents import hosts_of, with_agents
from deck.cli.reports.output import warn_of
from deck.cli.scope import make_scope
from deck.control.attach_target import locate_agent
from deck.control.display import pasted
from deck.control.drive import Driver
from deck.hosts.hosts import Hosts
from deck.model.agent import Agent
from deck.model.fleet import Fleet
from deck.model.problems import UserError
from deck.model.prompts import ALWAYS, Prompt, Unconfirmed, prompt_id
from deck.model.text import brief, clean, clean_verbatim
from deck.present.prompts import answer_from_words, prompt_text


async def read_prompts(
    loaded: LoadedFleet, connected: Hosts | None, agents: Iterable[Agent]
) -> dict[str, Prompt]:
    """By id. One that cannot be read is left out."""
    driver, prompts = Driver(loaded.fleet, hosts_of(loaded, connected), read_only=False), {}

    async def read(agent: Agent) -> None:
        with suppress(UserError):
            prompts[prompt_id(agent)] = await driver.read_prompt(agent)

    await asyncio.gather(*map(read, agents))
    return prompts


def answer_item(
    item: str, words: Sequence[str], text: str, hosts: tuple[str, ...], *, read_only: bool
) -> None:
    async def answer(loaded: LoadedFleet, connected: Hosts | None) -> None:
        agent = next((one for one in loaded.frame.agents() if one.asks and prompt_id(one) == item), None)
        if agent is None:
            warn_of(loaded.fleet.problems())
            raise UserError(f"no prompt {brief(item, 40)} is waiting. `deck inbox` lists those that are")
        driver = Driver(loaded.fleet, hosts_of(loaded, connected), read_only=read_only)
        try:
            prompt = await driver.read_prompt(agent)
            if not words and not text:
                click.echo("\n".join(map(clean_verbatim, prompt_text(prompt).split("\n"))))
                return
            chosen = answer_from_words(prompt, words, text)
            proof = await driver.answer(agent, prompt, chosen)
        except Unconfirmed as error:
            raise UserError(f"the answer may have been sent, and will not be sent again: {error}") from None
        except UserError as error:
            raise UserError(f"nothing was sent: {error}") from None
        rule = f" ({prompt.rule})" if chosen.choice == ALWAYS else ""
        click.echo(clean(f"Answered {chosen}{rule}: {proof.evidence}."))

    load(make_scope(hosts=hosts), while_connected=answer)


def send_text(name: str, text: str, hosts: tuple[str, ...], *, read_only: bool) -> None:
    text = pasted(text.encode(errors="replace").decode()).decode().strip()
    if not text:
        raise click.UsageError("there is no text to send")

    async def send(fleet: Fleet, reached: Hosts, agents: list[Agent]) -> None:
        [agent] = agents
        location = locate_agent(agent, fleet, reached)
        if location.owner.id != agent.id:
            raise UserError(
                f"nothing was sent: it has no terminal of its own. Send to {brief(location.owner.id)}"
            )
        try:
            await Driver(fleet, reached, read_only=read_only).send(location, text)
        except Unconfirmed as error:
            raise UserError(f"the text may have been typed: {error}") from None
        except UserError as error:
            raise UserError(f"not sent: {error}") from None
        click.echo(f"Typed into the terminal of {brief(agent.label, 60)}.")

    with_agents((name,), hosts, send)
