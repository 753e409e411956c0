"""The demo's past: a fortnight of finished sessions for search and Spend, and the limits that they used."""

from collections.abc import Iterator

from deck.model import events as e
from deck.model.limits import FIVE_HOURS, WEEK, LimitReading
from deck.model.status import Status
from deck.model.tokens import Tokens
from deck.widgets.times import DAY

MODELS = {"claude": "claude-opus-4-5", "codex": "gpt-5-codex"}

# Days ago, engine, project, title, last reply, and thousands of output tokens.
_SESSIONS = (
    (14, "claude", "shop", "Add coupons", "Coupons apply before tax, and the tests pass.", 90),
    (13, "codex", "infra", "Rotate keys", "The keys are rotated. The old ones expire on Friday.", 260),
    (12, "claude", "billing", "Chase late webhooks", "The gateway's timeout is 5 s, so I queue them.", 170),
    (9, "claude", "shop", "Speed up checkout", "One query was run for each item. It is now one join.", 240),
    (8, "codex", "site", "Rebuild the search page", "Results now come as you type.", 420),
    (7, "claude", "billing", "Split the invoice job", "Each batch has its own timeout, and can resume.", 310),
    (6, "claude", "infra", "Upgrade Postgres", "Staging is on 17. Production needs a quiet hour.", 130),
    (5, "codex", "shop", "Fix a flaky test", "It raced a 100 ms timeout. It now waits for the event.", 180),
    (2, "claude", "shop", "Export orders", "The export streams, so memory stays flat.", 200),
)


def limit_readings(now: float) -> list[LimitReading]:
    return [
        LimitReading(now, "codex", FIVE_HOURS, used_percent=62, resets_at=now + 7800, engine="codex"),
        LimitReading(now, "codex", WEEK, used_percent=31, resets_at=now + 3 * DAY, engine="codex"),
    ]


def past_sessions(now: float) -> Iterator[e.Event]:
    for number, (days, engine, project, title, reply, thousands) in enumerate(_SESSIONS):
        agent, t, output = f"{engine}:past{number}", now - days * DAY, thousands * 1000
        tokens = Tokens(input=output // 4, output=output, cache_read=output * 30)
        yield e.Profile(t, agent, e.Role.MAIN, cwd=f"/srv/{project}", self_reported=True)
        yield e.Label(t, agent, title)
        yield e.Response(t + 600, agent, e.key_of(agent), MODELS[engine], tokens, aside=True)
        yield e.Reply(t + 601, agent, reply)
        yield e.StatusChange(t + 602, agent, Status.DONE, "its turn ended")
