"""A credential in an agent's work leaves the machine masked, and what deck stores of it is private."""

import os
import time

import pytest

from deck.config.paths import cache_folder, config_file, data_folder, make_private
from tests.support.claude import Transcript
from tests.support.running import deck
from tests.support.work import edit, write

SECRET = "Zq8Xv3Lm9Tb2Kw7Rc4Ny6Hd1Fs5Gj0PaUeYi"
TOKEN = f"ghp_{SECRET}"


@pytest.fixture
def careless(home):
    root = Transcript.root(home, "walrus", time.time() - 200, gitBranch=f"fix/{TOKEN}")
    root.prompt(f"Use {TOKEN}").respond({"type": "thinking", "thinking": TOKEN}, None)
    edit(root, f"{TOKEN}.py", f"+{TOKEN}")
    write(root, ".env", TOKEN)
    root.result(root.call("TodoWrite", {"todos": [{"content": f"Try {TOKEN}", "status": "pending"}]}))
    commit = root.call("Bash", {"command": f"git commit -m 'Add {TOKEN}'"})
    root.result(commit, f"[fix/{TOKEN} 1a2b3c4] Add {TOKEN}\n 1 file changed")
    pull = root.call("Bash", {"command": "gh pr create --fill"})
    root.result(pull, f"https://ann:{TOKEN}@github.com/shop/cart/pull/7")
    shell = root.call("Bash", {"command": f"serve {TOKEN}", "run_in_background": True})
    root.result(shell, toolUseResult={"backgroundTaskId": "b1"})
    root.reply(f"I used {TOKEN}.\n\nShall I revoke {TOKEN}?")
    for padding in range(120, 170, 10):  # so that shortening cuts it at either end
        asker = Transcript.root(home, f"asker-{padding}", time.time() - 100).prompt()
        asker.reply(f"Done.\n\nShall I {'so ' * (padding // 3)}use {TOKEN} {'now ' * (padding // 4)}then?")
    return root


@pytest.mark.parametrize("command", ["brief", "brief --json", "export walrus -o -"])
def test_what_is_made_to_leave_is_masked(careless, command):
    said = deck(*command.split()).stdout
    assert "***" in said
    assert not [at for at in range(len(SECRET) - 8) if SECRET[at : at + 8] in said]


def stored():
    return [path for folder in (cache_folder(), data_folder()) for path in (folder, *folder.rglob("*"))]


def test_every_store_is_private_and_forgets(careless):
    (make_private(config_file().parent) / "config.toml").write_text("[history]\nkeep = true\n")
    careless.result(careless.call(), "long " * 1_000_000).reply()  # so that its place in the file is cached
    umask = os.umask(0)
    try:
        for command in ("ls", "keep", "search --prepare", "usage", "mine --learn", "seen --all", "check"):
            deck(*command.split())
    finally:
        os.umask(umask)
    assert [path for path in stored() if path.stat().st_mode & 0o077] == []
    careless.path.unlink()
    deck("forget", "walrus", "--yes")
    files = {path: path.read_bytes() for path in stored() if path.is_file()}
    assert [path for path, content in files.items() if b"walrus" in content or b"1a2b3c4" in content] == []
