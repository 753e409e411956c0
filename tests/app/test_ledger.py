from deck.model.events import Note
from deck.widgets.state import DeckState
from tests.support.runs import World
from tests.support.screens import screen_of


async def test_the_cursor_passes_two_equal_lines():
    actor = (world := World()).agent().emit(Note, "earlier")
    earlier = world.t
    actor.emit(Note, "twice").emit(Note, "twice", after=0)
    async with screen_of(state := DeckState(fleet=world.fleet, now=lambda: world.t, step=True)) as screen:
        await screen.shows("twice")
        await screen.press("tab", "up", "enter")
        assert earlier <= state.playhead.t < earlier + 0.01
