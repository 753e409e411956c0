"""An event in words."""

from itertools import islice

from deck.model import events as e
from deck.model.status import GLYPHS
from deck.widgets.kit.line import Line, Span
from deck.widgets.state import DeckState

MOST_SEARCHED = 200  # events back from a result, for its call


def describe(event: e.Event, state: DeckState) -> Line:
    def name(other: str) -> str:
        resolved = state.fleet.resolve(other, event.t)
        agent = (state.frame.get(resolved) or state.present.get(resolved)) if resolved else None
        return "you" if other == e.HUMAN else agent.label if agent else ""

    match event:
        case e.ToolCall(waits=e.Waits.HUMAN):
            return [Span(f"▲ {event.name} ", "blocked"), Span(event.summary)]
        case e.ToolCall():
            return [Span(f"● {event.name} ", "running"), Span(event.summary)]
        case e.ToolResult():
            call = _call_of(event, state)
            head = f"✗ {call.name if call else 'a call'} failed  "
            return [Span(head, "bad"), Span(call.summary if call else "", "muted")]
        case e.Reply():
            return [Span("› ", "accent"), Span(event.text)]
        case e.StatusChange():
            return [Span(f"{GLYPHS[event.status]} {event.status}  ", event.status), Span(event.why, "muted")]
        case e.Restart():
            return [Span("† a new process took over", "muted")]
        case e.Sent():
            head = (
                "⇢ typed by you" if event.sender == e.HUMAN else f"⇢ {event.verb} {name(event.to)}".rstrip()
            )
            return [
                Span(f"{head}  ", "signal"),
                _quoted(event),
                Span(f" not sent: {event.error}" if event.error else "", "bad"),
            ]
        case e.Delivery():
            sender = name(event.sender)
            return [Span(f"⇠ {event.verb}{f' from {sender}' if sender else ''}  ", "signal"), _quoted(event)]
        case e.Receipt():
            return [Span("✓ read  ", "good"), Span(event.evidence, "muted")]
        case e.Refusal():
            return [
                Span(f"⊘ REFUSED by {event.by} ", "refusal"),
                Span(f"{event.what}: {event.why[:400]}" if event.why else event.what, "bad"),
            ]
        case e.AdvisorSpan():
            return [
                Span(f"○ {'reviews' if event.begins else 'has reviewed'} {name(event.target)} ", "model"),
                Span(event.text, "muted"),
            ]
        case e.Heartbeat():
            return [Span("· heartbeat", "muted")]
        case e.Note():
            return [Span(f"· {event.text}", "muted")]
    return []


def _call_of(result: e.ToolResult, state: DeckState) -> e.ToolCall | None:
    if (track := state.fleet.tracks.get(result.agent)) is None:
        return None
    earlier = islice(track.events.walk_back(track.events.count_until(result.t)), MOST_SEARCHED)
    return next((one for one in earlier if type(one) is e.ToolCall and one.key == result.key), None)


def _quoted(signal: e.Sent | e.Delivery) -> Span:
    return Span(signal.text or ("(encrypted)" if signal.encrypted else ""), "muted")
