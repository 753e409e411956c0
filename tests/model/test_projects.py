import pytest

from deck.model import events as e
from deck.model.fleet import Fleet
from deck.model.location.folders import remote_of
from deck.model.location.projects import Project
from deck.model.origin import Origin


def origin(number):
    return Origin("local", "x", str(number))


def fleet_at(*places):
    fleet = Fleet()
    for number, place in enumerate(places):
        fields = {"cwd": place} if isinstance(place, str) else place
        fleet.add(origin(number), [e.Profile(10 + number, f"x:{number}", **fields)])
    return fleet


def projects(fleet):
    return [agent.project for agent in fleet.live(100).agents()]


@pytest.mark.parametrize(
    "folder",
    [
        "/src/mill/.claude/worktrees/calm-owl/api",
        "/src/mill/.worktrees/fix",
        "/src/mill.worktrees/fix",
        "/src/mill-worktrees/fix",
        "/home/u/.codex/worktrees/9f3a/mill",
        "/home/u/.claude-worktrees/mill/calm-owl",
    ],
)
def test_a_worktree_that_is_gone_folds_into_its_repository(folder):
    agents = list(fleet_at("/src/mill", folder).live(100).agents())
    assert {(agent.project, agent.project_info.key) for agent in agents} == {("mill", "/src/mill")}


def test_a_shared_folder_of_worktrees_is_no_repository():
    assert projects(fleet_at("/src/my-worktrees/mill", "/src/my-worktrees/kiln")) == ["mill", "kiln"]


def test_namesakes_stay_apart_while_both_are_in_view():
    fleet = fleet_at("/work/a/api", "/work/b/api", "/work/b/api/.worktrees/fix", "/work/site")
    assert projects(fleet) == ["a/api", "b/api", "b/api", "site"]
    fleet.retract(origin(0))
    assert projects(fleet) == ["api", "api", "site"]


def test_a_remote_joins_clones_and_parts_strangers():
    mill, kiln = "git.example/us/mill", "git.example/us/kiln"
    clones = [{"cwd": cwd, "remote": mill} for cwd in ("/a/mill/api", "/b/mill", "/c/second")]
    assert projects(fleet_at(*clones, "/a/mill/docs")) == ["mill"] * 4
    same_path = [{"cwd": "/app", "repository": "/app", "remote": remote} for remote in (mill, kiln)]
    assert projects(fleet_at(*same_path)) == ["us/mill", "us/kiln"]


def test_a_subfolder_on_a_branch_joins_the_folder_above_it():
    on_branches = [{"cwd": cwd, "branch": "main"} for cwd in ("/home/u", "/home/u/mill", "/home/u/mill/api")]
    assert projects(fleet_at(*on_branches)) == ["u", "mill", "mill"]


def test_windows_paths_split():
    folders = "C:\\src\\mill", "c:/src/mill/", "\\\\?\\C:\\src\\mill\\.claude\\worktrees\\fix"
    assert projects(fleet_at(*folders)) == ["mill"] * 3


def test_a_branch_is_forgotten_with_its_folder():
    fleet = fleet_at({"cwd": "/src/mill", "branch": "fix", "repository": "/src/mill"})
    fleet.add(origin(0), [e.Profile(20, "x:0", cwd="/src/kiln")])
    before, after = fleet.frame_at(15).get("x:0"), fleet.live(100).get("x:0")
    assert (before.project, before.branch, before.checkout) == ("mill", "fix", "/src/mill")
    assert (after.project, after.branch, after.repository) == ("kiln", "", "")


def test_a_config_may_name_the_folder_the_path_or_the_repository():
    names = Project("mill", "/src/mill", "/src/mill").names_at("/src/mill/api")
    assert names == ["api", "/src/mill", "src/mill", "mill"]


@pytest.mark.parametrize(
    "address",
    [
        "git@git.example:us/mill.git",
        "https://me:s3@cret@Git.Example/us/mill/",
        "ssh://git@git.example:22/us/mill",
    ],
)
def test_a_remote_loses_its_protocol_and_password(address):
    assert remote_of(address) == "git.example/us/mill"


def test_a_password_with_a_slash_in_it_gives_no_remote():
    assert remote_of("https://user:se/cret@git.example/us/mill.git") == ""
