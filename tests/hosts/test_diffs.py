from tests.support.claude import Transcript
from tests.support.git import repository
from tests.support.running import deck
from tests.support.work import write


def test_long_diffs_and_conversations_arrive_whole(network):
    box = network.host("box")
    shop = repository(box.home / "shop", {"a": "1\n"})
    (shop / "a").write_text("2\n")
    root = Transcript.root(box.home, cwd=str(shop)).prompt()
    write(root, "long.py", f"{'x' * 60}\n" * 20_000)
    for number in range(70):
        write(root, f"{number}.py", "y\n")
    root.reply("z" * 300_000)
    lines = deck("diff", "root", "--host", "box").stdout.splitlines()
    assert (lines.count("+" + "x" * 60), lines.count("+y")) == (20_000, 70)
    assert deck("show", "root", "--host", "box").stdout.endswith("z" * 300_000 + "\n")
    assert deck("diff", "root", "--git", "--host", "box").stdout.endswith("-1\n+2\n")
