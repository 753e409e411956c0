"""Carries out a deck's requests on the agent's host. It runs inside the collector, which is already warm."""

import asyncio

from msgspec import DecodeError, json

from deck.config.file import Config
from deck.control.keyboard import Keyboard
from deck.control.launcher import Launcher
from deck.control.requests import (
    AnswerPrompt,
    Interrupt,
    Outcome,
    PlanStop,
    ReadPrompt,
    Request,
    SendText,
    Start,
    Stop,
)
from deck.control.stopper import Stopper
from deck.model.problems import UserError
from deck.model.prompts import Prompt, Unconfirmed
from deck.sources.answers import body_of
from deck.sources.registry import load_source
from deck.sources.terminal import Target


def execute(config: Config, payload: bytes) -> str:
    """Takes a `Request` and gives an `Outcome`, both as JSON. Each call has a thread of its own."""
    try:
        outcome = _carry_out(json.decode(payload, type=Request), config)
    except DecodeError as error:
        outcome = Outcome(f"the deck on its host does not understand the request ({error})")
    except UserError as error:
        outcome = Outcome(str(error), unconfirmed=isinstance(error, Unconfirmed))
    except Exception as error:  # the deck that asked must hear of it
        outcome = Outcome(f"deck failed on its host: {error!r}", unconfirmed=True)
    return json.encode(outcome).decode()


def _carry_out(request: Request, config: Config) -> Outcome:
    match request:
        case Start(token, launch):
            return Outcome(started=Launcher(token, launch, config).start())
        case PlanStop(engine, agent, terminal):
            return Outcome(stop_plan=Stopper(engine, Target(agent, terminal), config).plan())
        case Stop(engine, agent, terminal, shown, working):
            Stopper(engine, Target(agent, terminal), config).stop(shown, working=working)
        case SendText(engine, agent, terminal, text):
            asyncio.run(Keyboard(engine, Target(agent, terminal), config).send(text))
        case Interrupt(engine, agent, terminal):
            asyncio.run(Keyboard(engine, Target(agent, terminal), config).interrupt())
        case ReadPrompt(ref):
            prompt = Prompt(id=ref.id, kind=ref.kind, folder=ref.cwd)
            if ref.call:
                body = body_of(load_source(ref.engine, config), ref.origin, ref.call)
                prompt = Prompt(
                    id=ref.id, kind=ref.kind, tool=ref.call.name, details=body.text, patches=body.patches
                )
            return Outcome(prompt=prompt.withheld(f"deck cannot answer {ref.engine}'s prompts"))
        case AnswerPrompt(ref):
            raise UserError(f"deck cannot answer {ref.engine}'s prompts")
    return Outcome()
