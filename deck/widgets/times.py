"""How times are written on the screen."""

from deck.model.events import TIMELESS
from deck.present import units
from deck.widgets.state import DeckState

DAY = 86_400.0


def time_text(t: float, state: DeckState) -> str:
    """Eight cells."""
    return f"{t - state.span[0]:>7.2f}s" if state.span and state.offsets else units.clock_time(t)


def time_or_date(t: float, state: DeckState, *, with_time: bool = False) -> str:
    """For a list that may span days, since a time of day says little about another day."""
    if state.offsets or abs(state.clock - t) <= DAY or t < TIMELESS:
        return time_text(t, state)
    return f"{units.moment(t)[5 : 16 if with_time else 10]:>8}"


def age_text(t: float, state: DeckState, clock: float | None = None) -> str:
    """How long before the clock t was. The screen is drawn again when that reads differently."""
    seconds = (state.clock if clock is None else clock) - t
    unit = next(size for size in (DAY, 3600, 60, 1) if seconds >= size or size == 1)
    if state.live or clock is not None:
        # Ages turn together on the clock's second, so that many of them cost one redraw.
        state.redraw_in(unit - seconds % unit if unit > 1 else 1 - state.now() % 1)
    return units.age(seconds)


def time_waited(since: float, state: DeckState) -> str:
    """What waits for the user waits now, wherever the playhead is. A recording has only its playhead."""
    return age_text(since, state, clock=None if state.span else state.present.clock)
