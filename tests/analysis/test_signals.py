from deck.analysis.signals import grouped, pairs_of, progress_of
from deck.model.events import Refusal, Refuser
from deck.model.signals import Signal
from tests.support.files import written
from tests.support.running import deck, deck_json


def test_progress_and_pairs_count_only_what_is_proven():
    signals = [
        Signal("a", "b", "ASK", "", 10),
        Signal("a", "b", "ASK", "", 10, 11),
        Signal("a", "b", "ASK", "", 10, 11, 12),
        Signal("a", "b", "ASK", "", 10, error="gone"),
        Signal("b", "a", "WAKE", "", 10, 11),
    ]
    words = ["sent, unread", "delivered, unread", "read in 2.0s", "not sent", "wake-up only"]
    assert list(map(progress_of, signals)) == words
    counts = [(p.sender, p.signals, p.delivered, p.read, p.unread) for p in pairs_of(signals)]
    assert counts == [("a", 4, 2, 1, 2), ("b", 1, 1, 0, 1)]


def test_grouping_hides_no_reason():
    said = [("a", "no"), ("b", "no"), ("a", "never"), ("a", "no")]
    groups = grouped(Refusal(t, agent, Refuser.HOOK, "push", why) for t, (agent, why) in enumerate(said))
    assert [(len(group.refusals), group.reasons) for group in groups] == [(3, ["no", "never"]), (1, ["no"])]


def test_nothing_later_than_at_shows():
    then = deck_json("signals", "seven-verbs", "--at", "2.8s")
    assert [(s["verb"], bool(s["delivered_at"]), bool(s["read_at"])) for s in then["signals"]] == [
        ("ASK", True, True),
        ("READBACK", True, False),
    ]
    assert then["refusals"] == []
    assert "No signals.\n\nNo refusals." in deck("signals", "seven-verbs", "--at", "0s").stdout


def test_the_table_marks_the_unread_and_groups_repeats():
    lines = deck("signals", "seven-verbs").stdout.splitlines()
    assert [line.split()[4] for line in lines if line.startswith("!")] == ["FYI"]
    assert sum("Merge the cache (2 times" in " ".join(line.split()) for line in lines) == 1


def test_a_reason_is_printed_whole_and_inert(tmp_path):
    why = " ".join(f"word{n}" for n in range(400))
    log = [{"from": "a", "to": "b", "verb": "REFUSE", "subject": "\x1b[2J", "why": f"{why}\x1b]0;x\x07"}]
    printed = deck("signals", written(tmp_path / "log.json", log)).stdout
    assert why in " ".join(printed.split())
    assert "\x1b" not in printed
