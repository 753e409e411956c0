import os

from deck.config.paths import config_file
from tests.support.claude import Transcript
from tests.support.running import deck, deck_json


def claude_in(report):
    return next(engine for engine in report["engines"] if engine["engine"] == "claude")


def test_an_empty_machine_is_told_where_deck_looked(home):
    said = deck("doctor").stdout
    assert f"claude: not found\n  {home}/.claude (absent)" in said
    assert "[sources.roots]" in said


def test_it_names_versions_faults_and_remedies_and_quotes_no_transcript(home):
    root = (
        Transcript.root(home, version="2.1.10").prompt("walrus one").reply("walrus two", model="house-model")
    )
    root.append(b"walrus three\n").write("novelty", text="walrus four").append(b'{"type": "user", "walrus')
    Transcript.root(home, "old", version="2.1.9").prompt()
    Transcript.root(home, "odd", version="walrus five").prompt()
    report, said = deck_json("doctor"), deck("doctor").stdout
    assert claude_in(report) == {
        "engine": "claude",
        "roots": [
            {"path": f"{home}/.claude", "exists": True},
            {"path": f"{home}/.config/claude", "exists": False},
            {"path": f"{home}/Library/Developer/Xcode/CodingAssistant/ClaudeAgentConfig", "exists": False},
        ],
        "transcripts": 3,
        "versions": ["2.1.9", "2.1.10"],
        "problems": 1,
    }
    assert [(p["message"][:6], p["minor"], bool(p["remedy"])) for p in report["problems"]] == [
        ("line 3", False, True),
        ("line 4", True, True),
        ("line 5", True, True),
    ]
    assert report["prices"]["unpriced_models"] == ["house-model"]
    assert '[prices.models."house-model"]' in said and "unknown record type 'novelty'" in said
    assert "walrus" not in said + str(report)


def test_an_unreadable_store_is_not_shown_as_empty_and_stops_no_other(home):
    root = Transcript.root(home).prompt().reply()
    os.mkfifo(root.path.with_name("pipe.jsonl"))
    (store := home / ".local/share/opencode/opencode.db").parent.mkdir(parents=True)
    store.write_bytes(b"not a database" * 100)
    said = deck("doctor").stdout
    assert "opencode: nothing readable, 1 problem" in said and str(store) in said
    assert "claude: 2 transcripts, 1 problem" in said and "not a regular file" in said


def test_a_wrong_config_is_named_and_the_rest_is_still_checked(home):
    Transcript.root(home).prompt()
    config_file().parent.mkdir(parents=True)
    config_file().write_text("[sources.roots]\nclaud = ['/data']\n")
    report = deck_json("doctor", status=1)
    assert "Did you mean 'claude'?" in report["problems"][0]["message"]
    assert not report["config"]["valid"] and claude_in(report)["transcripts"] == 1
