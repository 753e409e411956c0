"""Carries out a deck's requests on the agent's host. It runs inside the collector, which is already warm."""

import asyncio
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from typing import assert_never

from msgspec import DecodeError, json

from deck.collector.answer_log import AnswerLog
from deck.config.file import Config
from deck.config.store import StoreError
from deck.control.channel import ALREADY_SENT, PaneChannel
from deck.control.keyboard import Keyboard
from deck.control.launch.launcher import Launcher
from deck.control.launch.stopper import Stopper
from deck.control.requests import (
    AnswerPrompt,
    HistoryRequest,
    Interrupt,
    Outcome,
    PlanStop,
    ReadPrompt,
    Request,
    SendText,
    Start,
    Stop,
)
from deck.model.problems import UserError
from deck.model.prompts import ALWAYS, Answer, Prompt, Proof, Unconfirmed, check_answer
from deck.model.text import brief
from deck.sources.live.answers import Answerer, PromptRef
from deck.sources.live.processes import SystemProcesses
from deck.sources.live.terminal import Target
from deck.sources.registry import load_source
from deck.sources.source import SourceError

PROOF_TIMEOUT = 15.0

_FAILURES = (UserError, OSError, SourceError)


def execute(config: Config, payload: bytes) -> str:
    """Takes a `Request` and gives an `Outcome`, both as JSON. Each call has a thread of its own."""
    try:
        outcome = _carry_out(json.decode(payload, type=Request), config)
    except DecodeError as error:
        outcome = Outcome(f"the deck on its host does not understand the request ({error})")
    except _FAILURES as error:
        outcome = Outcome(str(error), unconfirmed=isinstance(error, Unconfirmed))
    except Exception as error:  # the deck that asked must hear of it
        outcome = Outcome(f"deck failed on its host: {error!r}", unconfirmed=True)
    return json.encode(outcome).decode()


def _carry_out(request: Request, config: Config) -> Outcome:
    if isinstance(request, HistoryRequest):
        from deck.control.history_requests import carry_out  # it imports every store

        return carry_out(request, config)
    match request:
        case SendText(engine, agent, terminal, text):
            asyncio.run(Keyboard(engine, Target(agent, terminal), config).send(text))
        case Interrupt(engine, agent, terminal):
            asyncio.run(Keyboard(engine, Target(agent, terminal), config).interrupt())
        case ReadPrompt(ref):
            return Outcome(prompt=read_prompt(ref, config))
        case AnswerPrompt():
            return Outcome(proof=answer_prompt(request, config))
        case Start(token, launch):
            return Outcome(started=Launcher(token, launch, config).start())
        case PlanStop(engine, agent, terminal):
            return Outcome(stop_plan=Stopper(engine, Target(agent, terminal), config).plan())
        case Stop(engine, agent, terminal, shown, working):
            Stopper(engine, Target(agent, terminal), config).stop(shown, working=working)
        case _:
            assert_never(request)
    return Outcome()


@contextmanager
def _answerer(
    ref: PromptRef, config: Config, text: str = ""
) -> Iterator[tuple[Answerer, PaneChannel, AnswerLog]]:
    source = load_source(ref.engine, config)
    with closing(AnswerLog()) as log, closing(PaneChannel(ref, source.description, log, text)) as channel:
        answerer = source.description.answerer()(source, SystemProcesses(), ref, channel)
        with answerer.cleanup:
            yield answerer, channel, log


def read_prompt(ref: PromptRef, config: Config) -> Prompt:
    with _answerer(ref, config) as (answerer, _, log):
        prompt = answerer.describe()
        try:
            return prompt.withheld(ALREADY_SENT) if log.has(ref.id) else answerer.offer(prompt)
        except _FAILURES as error:
            return prompt.withheld(str(error))


def answer_prompt(request: AnswerPrompt, config: Config) -> Proof:
    began, ref, answer = time.monotonic(), request.ref, request.answer.on_one_line()
    text = f"{answer} ({brief(ref.call.summary or ref.call.name, 80)})" if ref.call else str(answer)
    with _answerer(ref, config, text) as (answerer, channel, log):
        if log.has(ref.id):
            raise UserError(ALREADY_SENT)
        prompt = answerer.offer(answerer.describe())
        if prompt.digest != request.digest or (answer.choice == ALWAYS and prompt.rule != request.rule):
            raise UserError("that prompt has changed")
        check_answer(prompt, answer)
        try:
            answerer.send(prompt, answer)
            evidence = _wait_for_proof(answerer, channel, prompt, answer)
        except _FAILURES as error:
            raise (Unconfirmed if channel.sent_at else UserError)(str(error)) from None
        with suppress(StoreError):  # which loses only the signal's receipt
            log.confirm(ref.id, evidence)
        return Proof(evidence, channel.sent_at - began)


def _wait_for_proof(answerer: Answerer, channel: PaneChannel, prompt: Prompt, answer: Answer) -> str:
    began = time.monotonic()
    while not (evidence := answerer.proof(prompt, answer)):
        if (waited := time.monotonic() - began) > PROOF_TIMEOUT:
            raise UserError(f"its record does not show the answer after {PROOF_TIMEOUT:g} seconds")
        channel.release(wait=False)
        time.sleep(0.02 if waited < 1 else 0.1)
    return evidence
