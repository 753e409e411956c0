"""The inbox, with real panes behind it."""

from tests.support.running import deck_json, until


def unseen():
    return [item["agent"] for item in deck_json("inbox")["items"]]


def test_the_split_follows_n_and_only_attaching_marks_a_result_seen(tmux, desk, home):
    older = tmux.agent(home, session="older", greeting="pane of the older\r\n")
    tmux.agent(home, session="newer", greeting="pane of the newer\r\n")
    deck = desk.deck("--view", "inbox")
    desk.shows(deck, "2 to review", "s reply")
    until(lambda: "reading history" not in desk.text(deck))
    desk.keys(deck, "g", "a")
    desk.shows(deck, "pane of the newer", "1 to review")
    desk.keys(deck, "C-]", "n")
    desk.shows(deck, "pane of the older", "n next")
    desk.keys(deck, "1")
    desk.shows(deck, "AGENT")
    assert older.typed() == b""
    until(lambda: unseen() == ["claude:older"])
