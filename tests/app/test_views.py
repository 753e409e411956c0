"""Every view, on the bundled scenes."""

from itertools import combinations
from math import inf

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from rich.cells import cell_len
from textual import events

from deck.present.graph_layout import CENTRE, Placement
from deck.widgets.actions import ACTIONS
from tests.support.screens import NARROW, WIDE, mouse, scene_screen

VIEWS = ("tree", "waves", "seats", "graph", "signals")


@pytest.mark.parametrize("form", ["wide", "narrow", "no-colour"])
@pytest.mark.parametrize("view", VIEWS)
async def test_snapshot(view, form, monkeypatch):
    if form == "no-colour":
        monkeypatch.setenv("NO_COLOR", "1")
    size = {"wide": WIDE, "narrow": NARROW, "no-colour": (80, 24)}[form]
    async with scene_screen("demo", 40, size=size, view=view) as screen:
        assert "MOCK" in screen.text
        assert screen.matches_snapshot(f"{view}-{form}")
        if form == "no-colour":
            assert not any(s.style.color or s.style.bgcolor for strip in screen.strips() for s in strip)


@pytest.mark.parametrize("size", [(30, 10), (55, 17), (240, 60), (8, 3)])
async def test_every_key_in_every_view_at_any_size_keeps_the_screen_whole_and_ascii(size):
    left_out = {"quit", "suspend", "palette", "filter", "theme"}
    actions = [name for name in ACTIONS if name not in left_out]
    async with scene_screen("demo", 40, size=size, ascii_only=True) as screen:
        for view in VIEWS:
            for action in (name for name in actions if not name.startswith("view_")):
                screen.state.view = view
                screen.state.seek(screen.state.start + 40)
                await screen.act(action)
                assert screen.text.isascii()
            await screen.settle()
            assert {cell_len(strip.text) for strip in screen.strips()} == {size[0]}


@pytest.mark.parametrize("view", VIEWS)
async def test_a_moment_looks_the_same_however_it_is_reached_and_holds_nothing_later(view):
    async with scene_screen("demo", 12, view=view, size=(140, 21)) as screen:
        first, state = screen.text, screen.state
        later = [agent.label for agent in state.present.agents() if agent.started > state.clock]
        assert later
        assert not [label for label in later if label in first]
        selected = state.selected
        for t in (55, 3, 12):
            state.seek(state.start + t)
            await screen.settle()
        assert (screen.text, state.selected) == (first, selected)


async def test_the_transport_keys():
    async with scene_screen("demo", 0) as screen:
        state = screen.state

        def offset():
            return round(state.clock - state.start, 2)

        await screen.press(">", ">", ">", "<")
        assert offset() == 0.1
        moments = sorted({round(e.t - state.start, 2) for e in state.ledger.lines.on_from(state.clock)})
        await screen.press(".", ".", ".", ",")
        assert offset() == moments[1]
        await screen.press("e")
        trouble = next(state.ledger.troubles.on_from(-inf))
        assert (offset(), state.selected) == (round(trouble.t - state.start, 2), trouble.agent)
        assert trouble.why in screen.text
        await screen.press("L")
        assert state.clock == state.end
        await screen.press("r", "+", "+", "space")
        state.now = lambda: 2.0
        state.changed()
        await screen.settle()
        assert (offset(), "▶ 4x" in screen.text) == (8, True)


async def test_step_mode_has_no_playback_and_asks_for_no_timer():
    async with scene_screen("demo", 40, view="graph", step=True) as screen:
        await screen.press("space", ".")
        assert (screen.state.playhead.playing, screen.state.schedule.wake_at) == (False, inf)
        assert "space" not in screen.text


async def test_the_mouse_selects_folds_scrubs_and_jumps():
    async with scene_screen("demo", 40) as screen:
        state = screen.state
        await screen.click("Find callers   ")
        assert state.agent.label == "Find callers"
        await screen.click("▾ Add retries")
        assert "Review patch   " not in screen.text.partition("ledger")[0]
        await screen.click("upcoming")
        assert state.clock > state.start + 40
        y = WIDE[1] - 2
        await screen.send(mouse(10, y) + mouse(30, y, 32) + mouse(30, y, release=True))
        assert 10 < state.clock - state.start < 20
        await screen.click("Waves")
        assert state.view == "waves"


async def test_the_ledger_jumps_to_a_chosen_line_and_narrows_to_a_subtree():
    async with scene_screen("demo", 40) as screen:
        state = screen.state
        third_last = list(state.ledger.lines.back_from(state.clock))[2]
        await screen.press("ctrl+l", "tab", "k", "k", "enter")
        assert (state.clock, state.selected) == (pytest.approx(third_last.t, abs=0.001), third_last.agent)
        await screen.press("tab", "g", "f")
        agents = {event.agent for event in state.ledger.lines.on_from(-inf)}
        assert agents == {agent.id for agent in state.present.get(state.selected).walk()}


@pytest.mark.parametrize(
    ("typed", "labels"),
    [
        ("status:blocked", {"Add retries", "Migrate schema", "Docs pass"}),
        ("callers", {"Add retries", "Review patch", "Find callers"}),
        ("engine:codex status:failed", {"Docs pass", "Run samples"}),
        ("host:ct241 model:opus -callers", {"Add retries"}),
    ],
)
async def test_a_filter_keeps_what_matches_and_its_ancestors(typed, labels):
    async with scene_screen("demo", 40) as screen:
        await screen.press("/", *typed, "enter")
        rows = screen.app.main.view.rows
        assert {rows[number].agent.label for number in range(len(rows))} == labels
        await screen.press("escape")
        assert len(rows) > 10


async def test_sorting_and_the_palette():
    async with scene_screen("demo", 40) as screen:
        await screen.press("S", "S")
        tokens = [root.subtree.tokens for root in screen.state.roots]
        assert tokens == sorted(tokens, reverse=True)
        await screen.press("ctrl+p", *"lane an")
        await screen.shows("Waves: a lane")
        await screen.until(lambda: all(worker.node is not screen.app.screen for worker in screen.app.workers))
        await screen.press("enter")
        await screen.shows("spawn")


async def test_a_failure_flashes_once_and_a_message_pulses_for_a_quarter_second():
    async with scene_screen("demo", 0, view="waves") as screen:
        state = screen.state
        message = next(signal for signal in state.fleet.signals() if signal.verb == "MESSAGE")
        for delay, pulses in ((0.1, True), (0.3, False)):
            state.seek(message.t + delay)
            await screen.settle()
            assert ("◆" in screen.text) is pulses
        failed = next(agent for agent in state.present.agents() if agent.status == "failed")
        for delay, flashes in ((0.1, True), (2, False)):
            state.seek(failed.since + delay)
            state.playhead.play(state.now())
            await screen.settle()
            looks = [span.look for line in screen.app.main.view.lines for span in line]
            assert any("alarm" in look for look in looks) is flashes


async def test_each_of_the_seven_verbs_has_its_own_look_and_no_refusals_is_said():
    async with scene_screen("seven-verbs", 99, view="signals", size=(200, 60)) as screen:
        verbs = ("ASK", "READBACK", "RUN", "DONE", "REFUSE", "BLOCKED", "DUNNO")
        spans = [span for line in screen.app.main.view.lines for span in line]
        assert len({span.text[0] for span in spans if span.text[2:] in verbs}) == 7
        await screen.press("r")
        assert "No refusals" in screen.text


async def test_an_advisor_is_seated_only_during_its_span():
    async with scene_screen("seat-hierarchy", 0, view="seats", size=(110, 21)) as screen:
        state = screen.state
        advisor = next(agent for agent in state.present.agents() if agent.role == "advisor")
        begins, ends = (e.t for e in state.fleet.events_of(advisor.id) if hasattr(e, "begins"))
        for t, shown in ((begins - 0.1, False), (begins + 0.1, True), (ends + 0.1, False)):
            state.seek(t)
            await screen.settle()
            assert ("··○" in screen.text) is shown


@settings(max_examples=25)
@given(st.lists(st.integers(0, 1000), min_size=2, max_size=80))
def test_the_graph_is_deterministic_keeps_still_and_never_overlaps(choices):
    names = [CENTRE, *map(str, range(len(choices)))]
    parents = {names[n + 1]: names[choice % (n + 1)] for n, choice in enumerate(choices)}
    early = dict(list(parents.items())[: len(parents) // 2])
    one, other = Placement(), Placement()
    for placement in (one, other):
        placement.arrange(early)
        before = dict(placement.places)
        placement.arrange(parents)
        assert before.items() <= placement.places.items()
    assert one.places == other.places
    assert all(a[1] != b[1] or abs(a[0] - b[0]) >= 2 for a, b in combinations(one.places.values(), 2))


async def test_keys_typed_ahead_reach_the_filter_in_order():
    async with scene_screen("demo", 40) as screen:
        for key in ("slash", *"calx", "backspace", *"lers", "enter", "2"):
            screen.app.post_message(events.Key(key, {"slash": "/"}.get(key, key if len(key) == 1 else None)))
        await screen.shows("spawn")
        assert screen.state.filter.text == "callers"
