import pytest

from deck.config.file import SIZE_LIMIT, Config, ConfigError
from deck.config.paths import config_file


def complaint(text):
    config_file().parent.mkdir(parents=True, exist_ok=True)
    config_file().write_text(text)
    with pytest.raises(ConfigError) as caught:
        Config.load()
    return str(caught.value).removeprefix(f"{config_file()}: ")


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ('screen.theme = "DARK"', "screen.theme: 'DARK' is not a choice. Did you mean 'dark'?"),
        ('guards.off = ["loops"]', "guards.off[0]: 'loops' is not a choice. Did you mean 'loop'?"),
        ('guards.silence = "60"', "guards.silence: expected a number, got text. Write it without quotes"),
        ('hosts.names = "box"', "hosts.names: expected a list in [brackets], got text"),
        ("guards.projects.a.dept = 1", "guards.projects[...].dept: no such key. Did you mean 'depth'?"),
        (
            'sources.roots.pi = ["$HOME/a"]',
            "sources: roots.pi: '$HOME/a' must be a path that starts with / or ~/",
        ),
        (f"bus.ws_port = {'9' * 5000}", "a number in it has too many digits"),
    ],
    ids=lambda text: text[:20],
)
def test_a_mistake_names_its_key_and_fix(text, said):
    assert complaint(text) == said


def test_the_size_limit():
    assert "limit of 1 MiB" in complaint("#" * (SIZE_LIMIT + 1))
    config_file().write_text("#" * SIZE_LIMIT)
    assert Config.load().path == config_file()


def test_the_limit_on_a_dotted_key():
    assert "no such table" in complaint(".".join("a" * 100) + " = 1")
    assert "limit of 100" in complaint(".".join("a" * 101) + " = 1")
    assert "limit of 100" in complaint(f"[{'.'.join('a' * 400_000)}]")
