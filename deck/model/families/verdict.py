"""Decides statuses: an agent's own record, joined with its process and its relatives."""

from math import inf

from deck.model.agent import Agent
from deck.model.events import Role, ToolCall, Waits
from deck.model.families.askers import kind_of_prompt, mark_askers
from deck.model.observations import LIVING, PROMPT_DELAY, SLACK, Observation, Presence, every_agent_of
from deck.model.status import WORKING, PromptKind, Status

QUIET = 600.0  # seconds of silence after which, with no process in sight, work is no longer assumed
ABANDONED = 86_400.0  # the same for a self-reporter, whose word is taken for longer
SETTLED = 30.0  # silence after which an unmarked reply is taken to have ended its turn
HEARTBEAT_GRACE = 1.5  # intervals


class Judge:
    """Judges one family. Some verdicts depend on the clock: they hold from `valid_from` to `valid_until`."""

    def __init__(self, clock: float) -> None:
        self.clock, self.valid_from, self.valid_until = clock, -inf, inf
        self._heard_until = inf  # of the agent being judged: silence after this is its host's, not its own
        self._cut_off: dict[
            str, float
        ] = {}  # agents left mid-work, and a time by which their process had gone

    def judge(self, family: list[Agent]) -> None:
        """`family` lists parents before their children."""
        restarts: dict[str, float] = {}
        for agent in family:
            inherited = restarts[agent.parent.id] if agent.parent else 0.0
            restarts[agent.id] = max(inherited, agent.state.restarted)
            self._judge_alone(agent, inherited)
        owners = [(a, a.seen) for a in family if a.seen and not (a.parent and a.parent.seen is a.seen)]
        for owner, seen in owners:
            if seen.presence is Presence.BLOCKED:
                mark_askers(owner, seen)
        for agent in reversed(family):
            _mark_waits(agent)
            _with_children(agent)
            self._with_lost_children(agent)
            if agent.stale:
                agent.why, agent.certain = f"stale, as its host is out of reach: {agent.why}", False
            agent.subtree.add(agent.own_totals())
            if agent.parent:
                agent.parent.subtree.add(agent.subtree)

    def _passed(self, deadline: float) -> bool:
        if deadline > self._heard_until:
            return False
        if self.clock >= deadline:
            self.valid_from = max(self.valid_from, deadline)
            return True
        self.valid_until = min(self.valid_until, deadline)
        return False

    def _judge_alone(self, agent: Agent, restarted: float) -> None:
        state, seen = agent.state, agent.seen
        agent.status, agent.why, agent.certain = state.status, state.why, state.certain
        agent.since, self._heard_until = state.since, agent.stale or inf
        if state.calls:
            _in_call(agent, state.calls)
        if state.profile.self_reported:
            self._judge_self_reporter(agent)
        elif agent.status not in WORKING:
            _after_turn(agent)
        elif not state.recorded:
            _unrecorded(agent)
        elif seen and seen.presence in LIVING:
            self._in_living_process(agent, seen, restarted)
        elif state.maybe_over and ((seen and seen.presence is Presence.GONE) or self._settled(agent)):
            _presume_over(agent)
        elif state.updated < restarted:
            self._left_behind(agent, restarted, certain=True)
        elif seen and seen.presence is not Presence.UNSEEN and not _is_outdated(agent, seen):
            gone = seen.presence is Presence.GONE
            status = Status.DEAD if gone else Status.UNKNOWN
            _end(agent, status, f"its record stops mid-work, and {seen.why}", certain=gone and seen.certain)
            if seen.agent != every_agent_of(agent.engine):  # which says nothing of this process
                prompted = agent.root.state.prompted  # a later turn may have been a new process's
                self._cut_off[agent.id] = inf if seen.since or state.updated > prompted else prompted
        elif seen and seen.presence is Presence.GONE and _predates_new_process(agent, seen):
            self._left_behind(agent, agent.root.state.prompted, certain=False)
        elif self._passed(state.updated + QUIET):
            _end(agent, Status.UNKNOWN, "its record stops mid-work, and no process was seen", certain=False)
        else:
            agent.why, agent.certain = f"{agent.why}, by its record alone: no process was seen", False

    def _left_behind(self, agent: Agent, restarted: float, *, certain: bool) -> None:
        _end(agent, Status.DEAD, "its session was restarted without it", certain=certain)
        self._cut_off[agent.id] = restarted

    def _with_lost_children(self, agent: Agent) -> None:
        """An agent whose turn was over, but whose children were still at work, shares their fate."""
        state = agent.state
        if agent.status is Status.DEAD and state.status is Status.DEAD:  # a record says so
            self._cut_off[agent.id] = state.since
        if agent.status is not Status.DONE or not self._cut_off or state.profile.self_reported:
            return
        last_alive = max(state.updated, state.restarted)
        lost = [c for c in agent.children if self._cut_off.get(c.id, 0.0) > last_alive and _awaited(c, agent)]
        if lost:
            dead = any(child.status is Status.DEAD for child in lost)
            why = f"{'its process ended while it was' if dead else 'it was last'} waiting for {len(lost)}"
            certain = any(child.certain for child in lost)
            _end(agent, Status.DEAD if dead else Status.UNKNOWN, why, certain=certain)
            self._cut_off[agent.id] = max(self._cut_off[child.id] for child in lost)

    def _settled(self, agent: Agent) -> bool:
        return self._passed(agent.state.updated + SETTLED)

    def _in_living_process(self, agent: Agent, seen: Observation, restarted: float) -> None:
        state = agent.state
        left_behind = state.updated < max(restarted, seen.started - SLACK)
        at_rest = seen.presence is Presence.IDLE and (seen.since or seen.t) >= state.updated
        observed_busy = seen.presence in (Presence.BUSY, Presence.BLOCKED) and not agent.parent
        if not agent.parent and not seen.moved_on and (left_behind or at_rest):
            if observed_busy:
                _end(agent, Status.RUNNING, seen.why, certain=seen.certain)
            else:
                _end(agent, Status.IDLE, f"nothing is under way, and {seen.why}", certain=seen.certain)
            agent.since = seen.since or seen.started or seen.t
        elif state.maybe_over and (left_behind or at_rest or (not observed_busy and self._settled(agent))):
            _presume_over(agent)
        elif left_behind:
            self._left_behind(agent, max(restarted, seen.started), certain=seen.certain)
        elif not agent.parent and seen.moved_on:
            _end(agent, Status.STOPPED, seen.why, certain=seen.certain)
        else:
            agent.why = f"{agent.why}; {seen.why}"
            agent.certain = agent.certain and seen.certain and not at_rest

    def _judge_self_reporter(self, agent: Agent) -> None:
        state, beat = agent.state, agent.state.heartbeat
        if agent.status is Status.PENDING and state.recorded:
            agent.status, agent.why, agent.since = Status.RUNNING, "it reports in", state.started
        if beat and agent.status in WORKING | {Status.IDLE}:
            if self._passed(beat.overdue_at or state.updated + beat.interval * HEARTBEAT_GRACE + SLACK):
                promise = f"it promised a heartbeat every {beat.interval:g}s"
                why = f"overdue: {state.why if beat.overdue_at else promise}"
                _end(agent, Status.UNKNOWN, why, certain=False)
        elif agent.status in WORKING and self._passed((state.updated or state.started) + QUIET):
            if self._passed((state.updated or state.started) + ABANDONED):
                _end(agent, Status.UNKNOWN, f"it said {agent.status}, then nothing for a day", certain=False)
            else:
                agent.why, agent.certain = f"{agent.why}, when it last reported", False


def _end(agent: Agent, status: Status, why: str, *, certain: bool) -> None:
    agent.status, agent.why, agent.certain = status, why, certain
    agent.since, agent.tool = agent.state.updated, None


def leading_call(calls: tuple[ToolCall, ...]) -> ToolCall:
    """The open call that says most: a question, else the oldest at work, else the oldest that waits."""
    return max(calls, key=lambda call: (call.waits is Waits.HUMAN, call.waits is Waits.TOOL, -call.t))


def _in_call(agent: Agent, calls: tuple[ToolCall, ...]) -> None:
    agent.tool = call = leading_call(calls)
    if agent.status is not Status.RUNNING:
        return
    agent.why = f"its {call.name} call has no result yet"
    if call.waits is Waits.HUMAN:
        wanted = "approval of its plan" if kind_of_prompt(call) is PromptKind.PLAN else "an answer"
        agent.status, agent.why, agent.since = Status.BLOCKED, f"its {call.name} call awaits {wanted}", call.t
    elif call.waits is Waits.PEERS:
        agent.status, agent.why, agent.since = Status.WAITING, f"its {call.name} call waits on peers", call.t


def _presume_over(agent: Agent) -> None:
    _end(
        agent, Status.DONE, "its record ends with a reply, and does not mark the ends of turns", certain=False
    )
    _after_turn(agent)


def _after_turn(agent: Agent) -> None:
    """A root or a teammate outlives its turn, and only its process can say for how long."""
    seen, state = agent.seen, agent.state
    if agent.status not in (Status.DONE, Status.STOPPED) or (agent.parent and not state.profile.lingers):
        return
    if seen is None or seen.presence is Presence.FOREIGN:
        agent.certain = False
    elif seen.presence in LIVING and not seen.moved_on:
        joined = not agent.parent or (agent.status is Status.DONE and state.updated >= seen.started - SLACK)
        if joined:
            agent.status, agent.why = Status.IDLE, f"{agent.why}; {seen.why}"
            agent.certain = seen.certain and (agent.certain or seen.presence is Presence.IDLE)


def _unrecorded(agent: Agent) -> None:
    seen = agent.seen if agent.seen and agent.seen.presence in LIVING and not agent.seen.moved_on else None
    if seen and not agent.parent:
        status = Status.RUNNING if seen.presence is Presence.BUSY else Status.IDLE
        said = seen.presence is not Presence.ALIVE
        _end(agent, status, f"it has no transcript yet; {seen.why}", certain=seen.certain and said)
        agent.since = seen.since or seen.started
    elif not (seen and agent.state.started > max(seen.started - SLACK, 0)):
        _end(agent, Status.UNKNOWN, "others name it, but it has no transcript", certain=False)


def _is_outdated(agent: Agent, seen: Observation) -> bool:
    """Whether the observation is outdated: later records show that another process has the session."""
    prompted = agent.root.state.prompted
    # An observation of a whole engine does not cover an agent that wrote after it was made.
    slack = 0.0 if seen.agent == every_agent_of(agent.engine) else SLACK
    return agent.state.updated > seen.t + slack or (
        seen.presence is Presence.GONE and 0 < seen.since < prompted - PROMPT_DELAY
    )


def _predates_new_process(agent: Agent, seen: Observation) -> bool:
    """A descendant of a killed process, which has been silent since another took the session."""
    return agent.parent is not None and agent.state.updated < min(agent.root.state.prompted, seen.t)


def _awaited(child: Agent, parent: Agent) -> bool:
    """It ran in its parent's process, which would have been woken by its result."""
    own_process = child.state.profile.lingers and child.seen is not parent.seen
    helper = child.role is Role.ADVISOR or child.state.profile.internal
    return child.engine == parent.engine and not own_process and not helper


def _mark_waits(agent: Agent) -> None:
    """Says what the agent asks of its user, and whether a rate limit holds it up."""
    state, seen = agent.state, agent.seen
    if agent.status is Status.BLOCKED:
        agent.asks = agent.asks or state.asks or kind_of_prompt(agent.tool)
    elif agent.status in WORKING and state.question:
        agent.asks, agent.why = PromptKind.QUESTION, f"it has asked a question, and works on; {agent.why}"
    elif agent.status is Status.IDLE and seen and state.updated >= seen.started - SLACK:
        agent.asks = state.asks
    if agent.status is state.status:
        agent.rate_limit = state.rate_limit
    if seen and seen.rate_limit and seen.agent == agent.id and agent.status is Status.RUNNING:
        agent.status, agent.rate_limit, agent.tool = Status.WAITING, seen.rate_limit, None
        agent.why, agent.since = f"it waits for a rate limit; {seen.why}", seen.since or seen.t
    elif agent.rate_limit and agent.status is Status.FAILED:
        agent.why = f"rate limited: {agent.why}"


def _with_children(agent: Agent) -> None:
    """A parent whose children still work is never idle or done."""
    if not agent.subtree.working:
        # omp writes nothing to a parent whose child was cancelled by hand or lost in a restart.
        in_process = agent.seen is not None and agent.seen.presence in LIVING
        awaiting = agent.status is Status.WAITING and not agent.tool and not agent.rate_limit
        if awaiting and in_process and agent.children:
            agent.status, agent.why = Status.IDLE, "its children have ended, and it has not heard from all"
            agent.certain = False
        return
    delegating = agent.status is Status.RUNNING and agent.tool and agent.tool.waits is Waits.CHILDREN
    if (
        delegating
        or agent.status in (Status.DONE, Status.IDLE)
        or (agent.placeholder and agent.status is Status.UNKNOWN)
    ):
        busy = [child for child in agent.children if child.subtree.working]
        agent.status, agent.why = Status.WAITING, f"waiting for {len(busy)}"
        agent.certain = any(child.certain for child in busy)
