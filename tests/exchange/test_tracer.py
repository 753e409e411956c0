import json

import pytest

from deck.exchange.loader import open_file
from deck.model.problems import UserError
from tests.support.files import Replay, written

ASK = {"from": "planner", "to": "coder", "subject": "add a cache"}
NO = {"from": "coder", "to": "planner", "verb": "refuse", "subject": "the cache", "why": "No.\nNot yet."}
FRENCH = {"de": "coder", "vers": "planner", "etat": "Refuse", "sujet": "the cache", "motif": "No.\nNot yet."}
WORDY = {
    "sender": "coder",
    "recipient": "planner",
    "state": "REFUSE",
    "text": "the cache",
    "reason": NO["why"],
}


def lines(*messages):
    return "".join(f"{json.dumps(message)}\n" for message in messages)


@pytest.mark.parametrize("refusal", [NO, FRENCH, WORDY, {**WORDY, "from": "", "why": None}])
@pytest.mark.parametrize(
    "shape",
    [
        lambda *messages: {"agents": ["planner", "coder"], "messages": messages},
        lambda *messages: {"title": "Monday", "messages": messages},
        lambda *messages: list(messages),
        lines,
        lambda *messages: "\ufeff\r\n" + lines(*messages).replace("\n", "\r\n"),
    ],
)
def test_every_shape_and_alias_reads_alike(tmp_path, shape, refusal):
    log = Replay(written(tmp_path / "log.txt", shape(ASK, refusal)))
    assert [(s.sender, s.to, s.verb, s.text) for s in log.signals()] == [
        ("tracer:planner", "tracer:coder", "ASK", "add a cache"),
        ("tracer:coder", "tracer:planner", "REFUSE", "the cache"),
    ]
    assert [(r.agent, r.by, r.what, r.why) for r in log.refusals()] == [
        ("tracer:coder", "agent", "the cache", "No.\nNot yet.")
    ]
    assert not log.problems()


def test_nothing_is_invented(tmp_path):
    verbs = ["ASK", "READBACK", "RUN", "DONE", "REFUSE", "BLOCKED", "DUNNO", "SHRUG"]
    log = Replay(written(tmp_path / "log.json", [{**ASK, "verb": verb, "subject": verb} for verb in verbs]))
    assert [(s.verb, s.delivered_at, s.read_at) for s in log.signals()] == [(v, None, None) for v in verbs]
    assert [refusal.what for refusal in log.refusals()] == ["REFUSE", "BLOCKED", "DUNNO"]
    assert set(log.statuses().values()) == {"unknown"}
    assert [len(log.signals(at)) for at in (0, 1.3, 1.4)] == [1, 1, 2]


def test_one_line_is_a_log_and_a_silent_agent_is_listed(tmp_path):
    assert len(Replay(written(tmp_path / "one.jsonl", lines(ASK))).signals()) == 1
    assert (
        "idler" in Replay(written(tmp_path / "two.json", {"agents": ["idler"], "messages": [ASK]})).agents()
    )


def test_skipped_lines_are_named(tmp_path):
    log = Replay(written(tmp_path / "log.jsonl", "# Monday\n" + lines(ASK, {"from": "coder"}, NO) + '{"fro'))
    assert len(log.signals()) == 2
    assert log.problems() == ["skipped 3 records with no readable `from` and `to`: line 1, line 3, line 5"]


@pytest.mark.parametrize("opening", ["[\n", '{"messages": [\n', '{"agents": [],\n"messages": [\n'])
def test_a_broken_document_is_not_taken_for_its_last_line(tmp_path, opening):
    path = written(tmp_path / "log.json", f"{opening}{json.dumps(ASK)},\n{json.dumps(NO)}\n")
    with pytest.raises(UserError, match=r"line \d, column \d+: not valid JSON"):
        open_file(str(path))


def test_two_logs_with_the_same_names_stay_apart(tmp_path):
    both = Replay(*(written(tmp_path / name, [ASK, NO]) for name in ("a.json", "b.json")))
    assert (both.frame().totals.agents, len(both.signals()), len(both.refusals())) == (4, 4, 2)


def test_one_name_in_two_encodings_is_one_agent_and_look_alikes_are_reported(tmp_path):
    senders = ["zo\u00eb", "zoe\u0308", "Coder"]
    log = Replay(written(tmp_path / "log.json", [{**ASK, "from": name} for name in senders]))
    assert log.frame().totals.agents == 3
    assert [problem.partition(" are")[0] for problem in log.problems()] == ["'Coder' and 'coder'"]
