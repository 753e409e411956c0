"""Finds whose prompts a process shows. Most engines say only that there is one, and not who asks."""

from deck.model.agent import Agent
from deck.model.events import ToolCall, ToolKind, Waits
from deck.model.observations import PROMPT_DELAY, SLACK, Asker, Observation
from deck.model.status import WORKING, PromptKind, Status

TOGETHER = 0.5  # seconds before a prompt in which other agents' calls may have asked too

_SELDOM_ASK = (ToolKind.READ, ToolKind.SEARCH)


def kind_of_prompt(call: ToolCall | None) -> PromptKind:
    if call is None:
        return PromptKind.OTHER
    if call.waits is not Waits.HUMAN:
        return PromptKind.PERMISSION
    return PromptKind.PLAN if call.kind is ToolKind.PLAN else PromptKind.QUESTION


def mark_askers(owner: Agent, seen: Observation) -> None:
    """Blocks each agent that asks, and is certain only if the prompts can be nobody else's."""
    shown = seen.since or seen.t
    family = [owner] if seen.asker is Asker.ITSELF else list(owner.walk())
    if seen.prompt_kind is None and seen.asker is Asker.ANY_CALL and _explained(family):
        return
    candidates = _candidates(family, seen, shown)
    if not candidates:
        if not seen.moved_on:
            alone = not any(agent.status in WORKING for agent in family[1:])
            _block(owner, None, seen, shown, sure=alone)
        return
    first, *others = candidates
    if seen.prompts:
        askers = candidates[: seen.prompts]
        sure = len(candidates) <= seen.prompts
    else:
        # A call that was made while the prompt showed, and has not returned, probably waits behind it.
        askers = [first, *((a, c) for a, c in others if c.t > shown - TOGETHER and c.kind not in _SELDOM_ASK)]
        sure = not others and (len(family) == 1 or first[1].t > shown - PROMPT_DELAY)
    sure = sure or not any(agent.status in WORKING for agent in family[1:])
    for agent, _ in candidates:
        agent.certain = agent.certain and (sure or not others)
    for agent, call in askers:
        _block(agent, call, seen, shown if agent is first[0] else max(shown, call.t), sure=sure)


def _explained(family: list[Agent]) -> bool:
    """A question that does not stop the work raises the same sign as a prompt, and may hide one."""
    asking = [agent for agent in family if agent.state.question and agent.status in WORKING]
    for agent in asking:
        agent.certain = False
    return bool(asking)


def _candidates(family: list[Agent], seen: Observation, shown: float) -> list[tuple[Agent, ToolCall]]:
    """Who could be asking, likeliest first. Each has its oldest such call, as its calls ask in order."""
    questions_only = seen.asker is Asker.ANY_QUESTION or seen.prompt_kind is PromptKind.QUESTION
    wanted = (Waits.HUMAN,) if questions_only else (Waits.TOOL, Waits.HUMAN)
    ranked = []
    for agent in family:
        calls = [call for call in agent.state.calls if call.waits in wanted]
        if calls and agent.status in WORKING and not agent.state.profile.self_reported:
            distance = min((call.t > shown + SLACK, abs(shown - call.t)) for call in calls)
            earlier = calls[-1].t < shown - PROMPT_DELAY  # it would have raised the prompt sooner
            ranked.append(((earlier, distance), agent, calls[0]))
    return [(agent, call) for _, agent, call in sorted(ranked, key=lambda entry: entry[0])]


def _block(agent: Agent, call: ToolCall | None, seen: Observation, since: float, *, sure: bool) -> None:
    agent.status, agent.tool, agent.since = Status.BLOCKED, call, since
    agent.certain, agent.seen = seen.certain and sure, seen  # `seen` has the terminal that shows the prompt
    own_kind = call is not None and call.waits is Waits.HUMAN
    agent.asks = kind_of_prompt(call) if own_kind else seen.prompt_kind or kind_of_prompt(call)
    agent.why = (f"{agent.asks} prompt" if own_kind else seen.why) + (
        f": {seen.prompt}" if seen.prompt else ""
    )
    if not sure:
        agent.why += "; the engine does not say which agent asks, and this is among the likeliest"
