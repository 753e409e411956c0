import pytest

from deck.sources.content.git_output import Committed, commits_in, pull_requests_in

LINE = "[main 12a4b9a] Round once\n 1 file changed, 1 insertion(+)\n"
URL = "https://example.com/dev/shop/pull/7"


@pytest.mark.parametrize(
    "command",
    [
        "git commit -m 'Round once'",
        "cd shop && git add -A && git commit -F message 2>&1 | tail -3",
        "GIT_EDITOR=true /usr/bin/git -C shop -c user.name=x commit",
        "make test && git commit -m \"$(cat <<'EOF'\nRound once\n\nIt's exact.\nEOF\n)\" && git log -1",
        "git cherry-pick 99aa00b",
    ],
)
def test_a_commit_is_found(command):
    assert commits_in(command, f"hook ran\n{LINE}") == [Committed("12a4b9a", "Round once", "main")]


@pytest.mark.parametrize(
    "command",
    [
        "git log --grep commit",
        "cat commit.log",
        "echo 'x; git commit -m \"Round once\"'",
        "cat <<EOF\ngit commit -m 'Round once'\nEOF",
        "cat log # ; git commit -m 'Round once'",
        "git commit -qm 'Round once' && cat log",
        "git commit --dry-run -m 'Round once'; cat log",
        "git commit -m Other; cat log",
        "git commit-graph write; cat log",
        "git commit --amend --no-edit; cat log",
    ],
)
def test_output_alone_proves_no_commit(command):
    assert commits_in(command, LINE) == []


def test_first_detached_and_amended_commits():
    assert commits_in("git commit", "[main (root-commit) 12a4b9a] A")[0].branch == "main"
    assert commits_in("git commit --amend", "[detached HEAD 12a4b9a] A") == [
        Committed("12a4b9a", "A", "", True)
    ]


@pytest.mark.parametrize(
    ("command", "output", "found"),
    [
        ("git push && gh pr create --fill", f"remote: {URL}0\n{URL}\n", [URL]),
        ("cat notes; gh pr create", f"{URL}1\n{URL}\n", [URL]),
        ("gh pr create; cat notes", f"{URL}\n{URL}1\n", []),
        ("gh pr create", f'a pull request for branch "a" already exists:\n{URL}\n', []),
        ("gh pr view", URL, []),
        ("grep 'gh pr create' -A1 notes", URL, []),
    ],
)
def test_pull_requests(command, output, found):
    assert pull_requests_in(command, output) == found
