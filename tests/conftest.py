import os
import sys
import time

import pytest
from hypothesis import HealthCheck, Phase, settings

from deck.model.families import family
from deck.model.store import sorted_multimap

settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    deadline=None,
    suppress_health_check=list(HealthCheck),
    phases=[Phase.explicit, Phase.generate],  # shrinking a failure can take minutes
)
settings.load_profile("seeded")

# So that the small fleets of tests are split and judged as large ones are.
sorted_multimap.BLOCK_SIZE, family.LARGE = 6, 2

_KEPT = ("PATH", "CI", "TMPDIR")


@pytest.fixture(autouse=True)
def home(tmp_path, monkeypatch):
    """An empty HOME and a bare environment, so that no test can reach a real engine's files."""
    for name in list(os.environ):
        if name not in _KEPT and not name.startswith("PYTEST_"):
            monkeypatch.delenv(name)
    folder = tmp_path.resolve() / "home"
    folder.mkdir()
    for name, value in {
        "HOME": str(folder),
        "LANG": "C.UTF-8",
        "TZ": "UTC",
        "TERM": "xterm-256color",
        "TMUX_TMPDIR": str(folder),  # so that no test starts an agent in the user's own server
        "DECK_STRICT": "1",  # a fault in a widget ends the app, and so fails the test
    }.items():
        monkeypatch.setenv(name, value)
    time.tzset()
    return folder


@pytest.fixture(params=["native", "macos"])
def system(request, home, tmp_path, monkeypatch):
    """Runs a test a second time with macOS's behaviour put in, here and in child processes."""
    if request.param == "macos":
        if sys.platform != "linux":
            pytest.skip("macOS is simulated only on Linux")
        from tests.support.macos import simulate_here_and_in_children

        simulate_here_and_in_children(monkeypatch, tmp_path / "macos")
    return request.param
