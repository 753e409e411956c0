"""What a rollout shows of an answer. Each function gives the evidence or "", and raises on another answer."""

from collections.abc import Iterable, Iterator
from typing import Any

from deck.model.prompts import DENY, Answer
from deck.sources.live.answers import ANSWERED_OTHERWISE, lines_from
from deck.sources.live.terminal import Unproven
from deck.sources.records import dig, json_in, string

RECORDED = "its rollout has the answer"


def payloads_from(rollout: str, position: int) -> Iterator[Any]:
    return (dig(json_in(line.decode(errors="replace")), "payload") for line in lines_from(rollout, position))


def user_message(payload: Any) -> str:
    if dig(payload, "item", "type") != "UserMessage":
        return ""
    return "".join(string(dig(part, "text")) for part in dig(payload, "item", "content") or ())


def is_output_of(call: str, payload: Any) -> bool:
    return string(dig(payload, "type")).endswith("_output") and dig(payload, "call_id") == call


def plan_message(answer: Answer) -> str:
    """What the answer to a plan says to the model. Its first word keeps a reason from being a command."""
    if answer.choice == DENY:
        return f"No: {answer.reason}" if answer.reason else ""
    return "Implement the plan."


def of_plan(answer: Answer, payloads: Iterable[Any]) -> str:
    said = next(filter(None, map(user_message, payloads)), "").strip()
    if said and said != plan_message(answer):
        raise Unproven(ANSWERED_OTHERWISE)
    return RECORDED if said else ""


def of_picks(answer: Answer, call: str, payloads: Iterable[Any]) -> str:
    for payload in payloads:
        if is_output_of(call, payload):
            given = dig(json_in(string(dig(payload, "output"))), "answers") or {}
            recorded = [", ".join(dig(one, "answers") or ()) for one in given.values()]
            if sorted(recorded) != sorted(map(str, answer.picks)):
                raise Unproven(ANSWERED_OTHERWISE)
            return RECORDED
    return ""


def of_decision(answer: Answer, item_id: str | None, payloads: Iterable[Any]) -> str:
    """Only the daemon gives the item's id. Without it, the next command or patch to end is the one."""
    for payload in payloads:
        item = dig(payload, "item")
        is_call = dig(item, "type") in ("CommandExecution", "FileChange")
        is_ours = is_call and item_id in (None, dig(item, "id"))
        if is_ours or dig(payload, "type") == "turn_aborted":
            declined = not is_ours or dig(item, "status") == "declined"
            if declined != (answer.choice == DENY):
                raise Unproven(ANSWERED_OTHERWISE)
            return f"its rollout shows that the call was {'declined' if declined else 'run'}"
    return ""
