import pytest

from deck.model.closing_question import closing_question


@pytest.mark.parametrize(
    ("reply", "question"),
    [
        ("The rows are copied. Should I drop the legacy table?", "Should I drop the legacy table?"),
        ("Done.\n" * 900 + "\n**Shall I push?**\n", "Shall I push?"),
        (
            "Which store do you want?\n\n1. SQLite\n2. Postgres\n   (needs a server)",
            "Which store do you want?",
        ),
        ("Keep v1, e.g. for old clients? It costs little.", "Keep v1, e.g. for old clients?"),
        ("Both work. Let me know which you prefer.", "Let me know which you prefer."),
        ("完了しました。削除しますか？", "削除しますか？"),
        ("All tests pass. Let me know if you need more.", ""),
        ("Fixed. Is there anything else I can help with?", ""),
        ("The type is now `Total?`", ""),
        ("Use this:\n```\nready ? go : stop?\n```", ""),
        ('The dialog now says "Delete it?"', ""),
        ("## What changed?\n- The cart\n- The tax", ""),
        ("Why did it fail? " + "The cache was stale, so the totals were old. " * 5, ""),
    ],
)
def test_a_reply_ends_with_a_question(reply, question):
    assert closing_question(reply) == question
