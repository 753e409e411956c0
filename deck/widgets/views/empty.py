"""What a view says when it has no agent to show."""

from deck.model.origin import LOCAL
from deck.widgets.kit.line import Line, Span, paragraph
from deck.widgets.state import DeckState

_SEARCH = "The filter sees only titles and folders. Press {} to search all the text of all history."


def empty_lines(state: DeckState, width: int) -> list[Line]:
    if state.frame.roots and not state.filter:
        return [
            [],
            *paragraph("Every agent here is hidden. The filter is:hidden lists them.", width, "muted"),
        ]
    if state.frame.roots:
        hint = state.filter.mistake or f"Press {state.key_for('back')} to clear the filter."
        return [
            [],
            *paragraph(f"No agent matches {state.filter.text}", width, "title"),
            *paragraph(hint, width, "muted"),
            *paragraph(_SEARCH.format(state.key_for("search")) if state.can_search else "", width, "accent"),
        ]
    if state.present.roots:
        return [[], *paragraph("No agent had started yet.", width, "muted")]
    if state.hosts is None or not state.hosts.complete:
        return [[], *paragraph("Looking for agents…", width, "muted")]
    title = "No agents are running, and none ran in this range."
    if down := [host for host, failure in state.hosts.links.items() if failure]:
        title = f"No agents were found, but deck cannot read {', '.join(down)}."
    lines = [[], *paragraph(title, width, "title"), []]
    lines += paragraph(
        f"Start one with {state.key_for('new')}, or in another terminal, and it appears here.", width
    )
    lines += paragraph(f"Press {state.key_for('window')} to look further back.", width)
    lines += [
        *paragraph("To see a mock fleet, run: deck demo", width, "accent"),
        *paragraph("To see another machine's agents, run: deck hosts add NAME", width, "accent"),
        [],
        [Span(" deck looked in:", "muted")],
    ]
    for one in state.hosts.connections.values():
        roots, host = one.hello.roots if one.hello else [], "" if one.host == LOCAL else f"{one.host}:"
        for root in roots:
            if root.exists:
                lines += paragraph(f"{root.engine:<12}{host}{root.path}", width, "", "   ")
        if missing := {root.engine for root in roots} - {root.engine for root in roots if root.exists}:
            where = "this machine" if one.host == LOCAL else one.host
            lines += paragraph(f"not on {where}: {', '.join(sorted(missing))}", width, "faint", "   ")
    return [*lines, *paragraph("deck doctor lists every folder that it tried.", width, "muted")]
