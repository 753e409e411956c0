"""The Recorder: a parser tells it what happened to one agent, and it writes the events.

It owns order in time, keys, shortening, open calls, receipts and refusals. It is given whole text, and in a
run for bodies it also keeps that text.
"""

from collections.abc import Callable, Iterable
from functools import lru_cache
from math import inf
from typing import Any, TypeVar

from msgspec import Raw, Struct, field, json
from msgspec.structs import replace

from deck.model import events as e
from deck.model.bodies import Edit, Patch
from deck.model.folders import remote_of
from deck.model.status import WORKING, PromptKind, RateLimit, Status
from deck.model.text import SIGNAL_LIMIT, brief, reason
from deck.model.tokens import Modifiers, Tokens
from deck.sources import git_output, work
from deck.sources.engine import NO_ENGINE, OTHER_TOOL, Engine, Refused, Tool
from deck.sources.parser import TICK, Clock, Output
from deck.sources.rate_limits import rate_limit_in, rate_limit_until
from deck.sources.records import describe_input, dig, parse_time, string, summarise_input
from deck.sources.titles import Quality, title_of

T = TypeVar("T")
Text = str | Callable[[], str]  # a function is called only if the text is needed

MOST_REMEMBERED = 256
SUMMARY_LIMIT, PATH_LIMIT = 400, 4096
THINKING_LIMIT = 60
REPLIED = "its model replied after the delivery"
ANSWERED_REQUEST = "its model answered a request that held it"
NO_REPLY = "its turn ended with no reply"
SHORTEST_UNIQUE_ID = 16
MOST_DOLLARS = 1e9
_STANDARD = frozenset({None, "", "standard", "default", "auto", "global", "not_available"})


class Outgoing(Struct, array_like=True, gc=False):
    """What a call is about to send. Whether it went, and to whom, often shows only in a later record."""

    to: str
    text: str
    key: int
    encrypted: bool = False
    sent: bool = False

    def __post_init__(self) -> None:
        self.text = brief(self.text, SIGNAL_LIMIT)


class OpenCall(Struct, array_like=True, gc=False):
    t: float
    key: int
    name: str
    summary: str
    waits: e.Waits
    path: str
    outgoing: Outgoing | None = None
    child: str = ""  # once a record has said which agent it spawned
    memo: str = ""  # whatever else the parser will need when the result comes
    patches: tuple[Patch, ...] = ()  # what it has changed, if that is recorded before its result
    changed: bool = False  # its changes have been recorded
    input: bytes = b""  # of an edit, as JSON, in case its result does not say what it changed
    command: str = ""  # of a shell call that may commit, or open a pull request


class Unread(Struct, array_like=True, gc=False):
    """A signal that the model has not been seen to read."""

    key: int
    at: int
    position: float  # in the engine's own terms, such as a time or a sequence number: see `answered`
    id: str = ""
    held: e.Delivery | None = None  # until it enters the context
    body: str = ""  # of one that is held


class Recorder(Struct, array_like=True, dict=True):
    """Its fields are saved in the cursor. An engine subclasses it to remember more about an agent."""

    agent: str
    clock: Clock = field(default_factory=Clock)
    started: float = 0.0
    prompted: bool = False
    title_quality: Quality = Quality.TASK  # so that a parser that sets `prompted` keeps its own label
    in_turn: bool = False
    asked: bool = False  # something was delivered since the last ending
    replied: bool = False  # the model has said or called something since then, and since the last prompt
    last_ending: e.StatusChange | None = None
    requested: float = 0.0  # when the last request went out
    calls: dict[str, OpenCall] = field(default_factory=dict)
    unread: list[Unread] = field(default_factory=list)
    last_response: tuple[int, int] = (0, 0)  # its key and its tokens

    def bind(self, engine: Engine, out: Output, at: int = e.NOWHERE) -> None:
        """Call it for each record. Events go to `out`, and point at `at` for their bodies."""
        self.engine, self.out, self.at = engine, out, at

    # Time and keys

    def time(self, stamp: object) -> None:
        """The time of a record that should have one. Events keep their order whatever the times say."""
        t = self.clock.read(stamp, self.out)
        if not self.started:
            self.started = t

    def advance(self, stamp: object) -> None:
        """As `time`, where a missing time is no fault."""
        self.clock.t = max(self.clock.t, parse_time(stamp) or 0.0)
        self.started = self.started or self.clock.t

    def key(self, id: str) -> int:
        """Proxies number calls from one, so a short id is unique only within its agent."""
        return e.key_of(id if len(id) >= SHORTEST_UNIQUE_ID else self.agent + id)

    # What the agent is

    def profile(
        self, *, role: e.Role | None = None, type: str = "", cwd: str | None = "", version: str | None = "",
        model: str | None = "", **traits: Any,
    ) -> None:  # fmt: skip
        """`traits` are the other fields of a `Profile`."""
        cwd, version, model = brief(cwd or "", PATH_LIMIT), brief(version or ""), brief(model or "")
        t = self.clock.tick()
        self.out.emit(e.Profile(t, self.agent, role, brief(type), cwd, version, model=model, **traits))

    def located(
        self, cwd: str | None = "", *, branch: str | None = "", repository: str | None = "",
        checkout: str | None = "", remote: str | None = "",
    ) -> None:  # fmt: skip
        """What the record says of the repository. State it again after `cwd` changes. See `Profile`."""
        if cwd or branch or repository or checkout or remote:
            self.profile(
                cwd=cwd,
                branch=brief(branch or ""),
                repository=brief(repository or "", PATH_LIMIT),
                checkout=brief(checkout or "", PATH_LIMIT),
                remote=remote_of(remote or ""),
            )

    def label(self, text: str | None, rank: e.Rank = e.Rank.STATED) -> None:
        if text := brief(text or ""):
            self.out.emit(e.Label(self.clock.tick(), self.agent, text, rank))

    def title_from(self, prompt: str) -> None:
        """The first prompt gives a title, and a later one replaces only a poorer one."""
        title = title_of(prompt)
        if not self.prompted or title.quality > self.title_quality:
            self.prompted, self.title_quality = True, title.quality
            self.label(title.text, e.Rank.GUESSED)

    def alias(self, name: str, *, since: OpenCall | None = None) -> None:
        self.out.emit(e.Alias(since.t if since else self.clock.tick(), self.agent, name))

    def link(self, parent: str, rank: e.Rank = e.Rank.STATED, *, recurring: bool = False) -> None:
        self.out.emit(e.Link(self.clock.tick(), self.agent, parent, rank, recurring=recurring))

    # What enters its context

    def prompt(self, text: str, *, sender: str = e.HUMAN, verb: str = e.Verb.PROMPT, **how: Any) -> None:
        """A delivery that gives the agent work. It may title it. `how` is as for `deliver`."""
        if not self.prompted or (self.title_quality < Quality.TASK and verb == e.Verb.PROMPT):
            self.title_from(text)
        self.deliver(text, sender=sender, verb=verb, **how)

    def assigned(self, parent: str, text: str, *, key: int = 0, **how: Any) -> None:
        """A child's task, where the parent's record does not say which child it made."""
        key, shown = key or text_key(text), brief(text, SIGNAL_LIMIT)
        self.out.emit(
            e.Sent(self.started + TICK / 2, self.agent, key, self.agent, e.Verb.SPAWN, shown, parent)
        )
        self.deliver(text, sender=parent, verb=e.Verb.SPAWN, key=key, **how)

    def deliver(
        self, text: str, *, sender: str = "", verb: str = e.Verb.MESSAGE, key: int = 0, wakes: bool = True,
        encrypted: bool = False, body: str = "", position: float = 0, id: str = "", hold: bool = False,
    ) -> None:  # fmt: skip
        """It pairs with a sending of the same `key`, by default its text's, and is unread until `answered`.

        With `hold` it is only stored, and enters the context on `release`.
        """
        shown = brief(text, SIGNAL_LIMIT)
        key, body = key or e.key_of(shown), (body or text) if self.wants_bodies else ""
        delivery = e.Delivery(0, self.agent, key, sender, verb, shown, self.at, wakes, encrypted)
        self.unread.append(unread := Unread(key, self.at, position, id, delivery, body))
        del self.unread[:-MOST_REMEMBERED]
        if not hold:
            self.release(unread)

    def release(self, unread: Unread) -> None:
        if unread.held:
            self.in_turn = self.in_turn or unread.held.wakes
            self.asked, self.replied = True, self.replied and unread.held.sender != e.HUMAN
            self._emit(replace(unread.held, t=self.clock.tick()), unread.body)
            unread.held, unread.body = None, ""

    def withdraw(self, is_lost: Callable[[Unread], bool] = lambda unread: True) -> bool:
        """No model can read these signals any more. Returns whether there were any."""
        before, self.unread = self.unread, [unread for unread in self.unread if not is_lost(unread)]
        return len(self.unread) < len(before)

    # What its model does

    def request(self, model: str = "") -> None:
        self.in_turn, self.requested = True, self.clock.tick()
        self.out.emit(e.Request(self.requested, self.agent, brief(model)))

    def close_lost_calls(self) -> None:
        """A later response has begun, so a call that is still open has lost its result."""
        if self.calls and next(reversed(self.calls.values())).t > self.requested:
            self.request()

    def response(self, id: str, model: str, tokens: Tokens | None, **billing: Any) -> None:
        """The model answered, having seen all that was delivered. It is `answered` and `spend` in one."""
        self.in_turn = True
        if self.unread:
            self.answered()
        if tokens:
            self.spend(self.key(id), model, tokens, **billing)

    def answered(self, *, through: float = inf, evidence: str = REPLIED) -> None:
        """Gives a receipt for each delivery whose `position` is at most `through`."""
        waiting, self.unread = self.unread, []
        for unread in waiting:
            if unread.position <= through and not unread.held:
                self.out.emit(e.Receipt(self.clock.tick(), self.agent, unread.key, evidence))
            else:
                self.unread.append(unread)

    def spend(
        self, key: int, model: str, tokens: Tokens, *, cache_write_1h: int = 0, provider: str = "",
        aside: bool = False, t: float = 0.0, speed: str | None = None, tier: str | None = None,
        region: str | None = None, web_searches: int = 0, recorded_cost: float | None = None,
        context: int = 0, copied: bool = False,
    ) -> None:  # fmt: skip
        """A response's usage. It may be repeated or grow, and counts once. `t` puts it at an earlier time.

        Give `speed`, `tier`, `region` and `recorded_cost` (dollars) as the record has them. A cost of 0 is
        dropped, since engines write that when they know no price.
        """
        total = tokens.total
        if key != self.last_response[0] or total > self.last_response[1]:
            self.last_response, t = (key, total), t or self.clock.tick()
            model, provider = brief(model), provider and brief(provider)
            cost = float(recorded_cost) if recorded_cost and 0 < recorded_cost < MOST_DOLLARS else None
            response = e.Response(
                t, self.agent, key, model, tokens, cache_write_1h, provider, aside,
                modifiers=_modifiers(speed, tier, region), web_searches=web_searches, recorded_cost=cost,
                context=context, copied=copied,
            )  # fmt: skip
            self.out.emit(response)

    def compacted(self, context: int | None = None, *, body: Text | None = None) -> None:
        """`context` is the tokens that are left. Without it they are unknown until the next response."""
        self.note("compacted its context", body=body, context=context or 0)

    def reply(self, text: str, *, maybe_last: bool = False) -> None:
        if text and not text.isspace():
            self.replied = True
            self._emit(e.Reply(self.clock.tick(), self.agent, brief(text), self.at, maybe_last), text)

    def thinking(self, text: str) -> None:
        if text and not text.isspace():
            self._emit(e.Thinking(self.clock.tick(), self.agent, brief(text, THINKING_LIMIT), self.at), text)

    # Its tools

    def call(
        self, id: str, name: str, arguments: Any, *, raw: bytes | Raw | None = None, key: int = 0,
        summary: str | None = None, path: str = "", tool: Tool | None = None,
    ) -> OpenCall:  # fmt: skip
        """`raw` is the input as recorded, which is quicker to digest. The rest override what is derived."""
        tool = tool or self.engine.tools.get(name, OTHER_TOOL)
        path = path or (tool.path and string(dig(arguments, tool.path)))
        summary = summarise_input(arguments) if summary is None else brief(summary, SUMMARY_LIMIT)
        digest = e.digest_of(describe_input(arguments).encode() if raw is None else raw)
        call = OpenCall(
            self.clock.tick(),
            key or self.key(id),
            brief(name),
            summary,
            tool.waits,
            path and brief(path, PATH_LIMIT),
        )
        if tool.patch:
            call.input = json.encode(arguments)
        elif tool.kind is e.ToolKind.SHELL and git_output.may_publish(
            line := string(dig(arguments, "command"))
        ):
            call.command = line[: git_output.COMMAND_LIMIT]
        remember(self.calls, id, call)
        self.replied = True
        event = e.ToolCall(
            call.t, self.agent, call.key, call.name, summary, self.at, digest, tool.waits,
            kind=tool.kind, path=call.path,
        )  # fmt: skip
        if self.out.bodies is None:
            self.out.emit(event)
        else:
            self._emit(event, describe_input(arguments), tool.patch(path, arguments) if tool.patch else ())
        return call

    def result(
        self, id: str, output: Text | None = None, *, failed: bool = False, error: str = "",
        refused: Refused | None = None, raw: bytes | Raw | None = None,
        patches: Callable[[], Iterable[Patch]] = tuple,
    ) -> OpenCall | None:  # fmt: skip
        """Closes the call and returns it, if it was open.

        `error` is what the engine said of a failure, and is tried against its refusal rules. `refused` is for
        a record that shows a refusal in some other way. `patches` gives what the record says
        was changed. If that is nothing, an edit that succeeded is taken to have done what it asked for.
        """
        call, failed = self.calls.pop(id, None), failed or bool(error)
        key, at, digest = call.key if call else self.key(id), e.NOWHERE, 0
        if output is not None:
            at, digest = self.at, e.digest_of(_text(output).encode() if raw is None else raw)
        event = e.ToolResult(self.clock.tick(), self.agent, key, failed, at, digest)
        done = () if failed or refused else tuple(patches())
        if self.out.bodies is None or output is None:
            self.out.emit(event)
        else:
            self._emit(event, output, (*(call.patches if call else ()), *done))
        if done:
            self.changed(done, key=key, call=call)
        elif call and call.input and not (failed or refused or call.changed):
            self.changed(self.asked_for(call), key=key, call=call)
        if call and call.command and output is not None:  # a later step may fail, and the commit stand
            self.shell_output(call.command, _text(output), key=key)
        if refused := refused or (self.engine.refusal_in(error) if error else None):
            self.refuse(
                refused.by, f"{call.name} {call.summary}" if call else "a tool call", refused.why, key=key
            )
        elif call and not failed and self.engine.tools.get(call.name, OTHER_TOOL).ends_turn:
            self.status(Status.DONE, f"its {call.name} call returned its answer", certain=False)
        return call

    def refuse(self, by: e.Refuser, what: str, why: str, *, key: int = 0) -> None:
        """With no key of its own it is keyed by its record, so that a copy of the file adds no refusal."""
        t = self.clock.tick()
        key = key or e.key_of(f"{self.agent} {self.at} {t:.0f} {by} {what}")
        self.out.emit(e.Refusal(t, self.agent, by, what.strip(), reason(why), key))

    # Its work

    def changed(self, patches: Iterable[Patch], *, key: int, call: OpenCall | None = None) -> None:
        """For changes that are recorded apart from a result. `key` is the same in any copy of the record."""
        for number, patch in enumerate(patches):
            if patch.path:
                own_key, made_by = e.key_of(f"{key} {number}"), call.key if call else 0
                t = self.clock.tick()
                self._emit(
                    work.file_change(t, self.agent, patch, key=own_key, call=made_by, at=self.at), "", [patch]
                )
        if call:
            call.changed = True

    def recounted(self, path: str, *, key: int, added: int, removed: int) -> None:
        """A later record has counted the lines of the one change that the call with this key made."""
        own_key = e.key_of(f"{key} 0")
        self.out.emit(e.FileChange(self.clock.tick(), self.agent, own_key, path, added, removed, call=key))

    def asked_for(self, call: OpenCall) -> Iterable[Patch]:
        """The changes in an edit's input. An engine overrides it to add what it knows."""
        read = self.engine.tools.get(call.name, OTHER_TOOL).patch
        return read(call.path, json.decode(call.input)) if read else ()

    def plan(self, items: Iterable[tuple[str, str]]) -> None:
        """The whole plan: each item's text, and its status in the engine's word."""
        self.out.emit(e.Plan(self.clock.tick(), self.agent, work.plan_items(items)))

    def shell_output(self, command: str, output: str, *, key: int) -> None:
        """Finds commits and pull requests. `result` calls it for a shell tool with the argument `command`."""
        for commit in git_output.commits_in(command, output):
            self.committed(commit.sha, commit.subject, branch=commit.branch, amends=commit.amends)
        for url in git_output.pull_requests_in(command, output):
            self.pull_request(url, key=key)

    def committed(self, sha: str, subject: str, *, branch: str = "", amends: bool = False) -> None:
        t, key = self.clock.tick(), e.key_of(f"{sha[:7]} {subject}")
        self.out.emit(e.Commit(t, self.agent, key, brief(sha), brief(subject), brief(branch), amends))

    def pull_request(self, url: str, *, key: int) -> None:
        if url := brief(url, SIGNAL_LIMIT):
            self.out.emit(e.PullRequest(self.clock.tick(), self.agent, e.key_of(f"{key} {url}"), url))

    def shell_started(self, id: str, command: str) -> None:
        """A command goes on in the background."""
        self.out.emit(e.BackgroundShell(self.clock.tick(), self.agent, brief(id), True, brief(command)))

    def shell_ended(self, id: str, how: str = "") -> None:
        self.out.emit(e.BackgroundShell(self.clock.tick(), self.agent, brief(id), False, brief(how)))

    # Other agents

    def send(
        self, to: str, text: str, *, verb: str = e.Verb.MESSAGE, key: int = 0, error: str = "",
        encrypted: bool = False, call: OpenCall | None = None,
    ) -> None:  # fmt: skip
        """A signal that a `call` sent bears the call's time, since it may arrive before the call returns."""
        t, shown = call.t + TICK / 2 if call else self.clock.tick(), brief(text, SIGNAL_LIMIT)
        key, error = key or e.key_of(shown), brief(error, SIGNAL_LIMIT)
        self.out.emit(e.Sent(t, self.agent, key, to, verb, shown, error=error, encrypted=encrypted))

    def queued(self, text: str, *, key: int = 0) -> None:
        """The user has typed a prompt, which is sent and no more than that."""
        key, shown = key or text_key(text), brief(text, SIGNAL_LIMIT)
        self.out.emit(e.Sent(self.clock.tick(), self.agent, key, self.agent, e.Verb.PROMPT, shown, e.HUMAN))

    def spawned(
        self, call: OpenCall | None, child: str, *, alias: str = "", label: str = "",
        role: e.Role | None = None, type: str = "",
    ) -> None:  # fmt: skip
        """A record has shown which agent a call made. The child dates from the call."""
        t = call.t + TICK / 4 if call else self.clock.tick()
        self.out.emit(e.Link(t, child, self.agent))
        if alias:
            self.out.emit(e.Alias(call.t if call else t, child, alias))
        if role or type:
            self.out.emit(e.Profile(t, child, role, brief(type)))
        if label:
            self.out.emit(e.Label(t, child, brief(label)))
        if call:
            call.child = child

    def child_ended(self, child: str, status: Status, why: str) -> None:
        """It yields to an ending in the child's own record."""
        self.out.emit(e.StatusChange(self.clock.tick(), child, status, brief(why), hearsay=True))

    def child_reported(self, child: str, text: str, *, key: int, to: str = "") -> None:
        """A child sent its result, and only this record says so. By default it goes to the child's parent."""
        self.out.emit(e.Sent(self.clock.tick(), child, key, to, e.Verb.RESULT, brief(text, SIGNAL_LIMIT)))

    def child_returned(self, child: str, text: str, *, key: int, **how: Any) -> None:
        """A call brought back its child's result. `how` is as for `deliver`."""
        self.child_reported(child, text, key=key, to=self.agent)
        self.deliver(text, sender=child, verb=e.Verb.RESULT, key=key, wakes=False, **how)

    def advising(self, target: str, *, begins: bool, text: str = "") -> None:
        self.out.emit(e.AdvisorSpan(self.clock.tick(), self.agent, target, begins, brief(text)))

    # Its status

    def status(
        self, status: Status, why: str, *, certain: bool = True, asks: PromptKind | None = None,
        rate_limit: RateLimit | None = None,
    ) -> None:  # fmt: skip
        """A failure whose words speak of a rate limit is marked as one without `rate_limit`."""
        t, self.in_turn = self.clock.tick(), status is Status.RUNNING
        if status is Status.FAILED:
            rate_limit = rate_limit or rate_limit_in(why, t)
        why = brief(why, SIGNAL_LIMIT)
        self.out.emit(
            change := e.StatusChange(t, self.agent, status, why, certain, asks=asks, rate_limit=rate_limit)
        )
        if status not in WORKING:
            self.last_ending, self.asked, self.replied = change, False, False

    def end_turn(self, *, certain: bool = True) -> None:
        """With no reply, success is only inferred. With no prompt either, the last ending stands."""
        if self.replied:
            self.status(Status.DONE, "its turn ended", certain=certain)
        elif self.asked or self.last_ending is None:
            self.status(Status.DONE, NO_REPLY, certain=False)
        else:
            self.in_turn = False
            self.out.emit(replace(self.last_ending, t=self.clock.tick(), routine=True))

    def ran_locally(self, command: str, *, body: Text | None = None) -> None:
        """The user ran a command of the engine's own, which says nothing of how the last turn went."""
        self.note(command, body=body)
        if self.in_turn and self.replied and not self.calls:
            self.end_turn(certain=False)
        elif self.in_turn:
            self.status(Status.STOPPED, "its turn was left unfinished", certain=False)
        elif self.last_ending is None and not self.prompted:
            self.status(Status.DONE, f"ran {brief(command, 40)}, which starts no turn")

    def waits_for_rate_limit(self, retry_at: float = 0.0) -> None:
        """A request was refused, and the engine will try it again."""
        t, why = self.clock.tick(), "it waits for a rate limit"
        limit = rate_limit_until(retry_at, t)
        self.out.emit(e.StatusChange(t, self.agent, Status.WAITING, why, rate_limit=limit))

    def restarted(self) -> None:
        """A new process took the agent over."""
        self.out.emit(e.Restart(self.clock.tick(), self.agent))

    def heartbeat(self, interval: float, *, overdue_at: float = 0.0) -> None:
        self.out.emit(e.Heartbeat(self.clock.tick(), self.agent, interval, overdue_at))

    def note(self, text: str, *, body: Text | None = None, context: int | None = None) -> None:
        """Worth a line in the ledger, but changes no status. `context` is as on a `Note`."""
        at = e.NOWHERE if body is None else self.at
        self._emit(e.Note(self.clock.tick(), self.agent, brief(text), at, context), body or "")

    # Bodies

    @property
    def wants_bodies(self) -> bool:
        return self.out.bodies is not None

    def _emit(self, event: e.Event, text: Text, patches: Iterable[Patch] = ()) -> None:
        self.out.emit(event)
        if self.out.bodies is not None and getattr(event, "at", e.NOWHERE) != e.NOWHERE:
            patches = tuple(patches)
            self.out.bodies.append((event, Edit(_text(text), patches) if patches else _text(text)))


def recorder_for(agent: str, out: Output) -> Recorder:
    """For what is recorded in one go and has no calls, such as a file beside a transcript."""
    recorder = Recorder(agent)
    recorder.bind(NO_ENGINE, out)
    return recorder


def text_key(text: str) -> int:
    """The two ends of a signal seldom share an id, so by default they pair by their text."""
    return e.key_of(brief(text, SIGNAL_LIMIT))


def remember(memory: dict[str, T], name: str, value: T) -> None:
    """Forgets the oldest entry beyond a limit, so that a cursor stays small."""
    memory[name] = value
    if len(memory) > MOST_REMEMBERED:
        del memory[next(iter(memory))]


@lru_cache(maxsize=64)
def _modifiers(*recorded: str | None) -> Modifiers | None:
    words = ["" if word in _STANDARD else brief(word or "").lower() for word in recorded]
    return Modifiers(*words) if any(words) else None


def _text(text: Text) -> str:
    return text if isinstance(text, str) else text()
