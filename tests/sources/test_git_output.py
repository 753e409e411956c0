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


OLDER = "99aa00b Start\n"


@pytest.mark.parametrize(
    ("command", "output", "is_found"),
    [
        ("git commit -qm 'Round once' && git log --oneline -2", f"12a4b9a Round once\n{OLDER}", True),
        ('git commit -q -m "Round once\n\nWhy"; git show --oneline', "12a4b9a (HEAD -> a) Round once", True),
        ("git commit -qF - <<'EOF'\nRound once\nEOF\ngit log --oneline | head", "12a4b9a Round once", True),
        (
            "git commit --quiet --message='Round once' && git log -1",
            "commit 12a4b9a\nAuthor: Dev <dev@example.com>\nDate:   today\n\n    Round once\n",
            True,
        ),
        ("git commit -qm 'Round once'; git log --oneline", f"{OLDER}12a4b9a Round once\n", False),
        ("git commit -qm 'Round once more'; git log --oneline", "12a4b9a Round once\n", False),
        ("git log --oneline; git commit -qm 'Round once'", "12a4b9a Round once\n", False),
        ("git commit -qm 'Round once'; git log --oneline other", "12a4b9a Round once\n", False),
        ("git commit -qm 'Round once'; cat log", "12a4b9a Round once\n", False),
    ],
)
def test_a_quiet_commit_is_found_at_the_top_of_the_log_that_follows_it(command, output, is_found):
    assert commits_in(command, output) == ([Committed("12a4b9a", "Round once", "")] if is_found else [])
