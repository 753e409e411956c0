"""The private install holds only some of deck's libraries, and the collector must need no other."""

import json
import os
import re
import subprocess
import sys
import time
from importlib import metadata

import grimp
import pytest

from deck.hosts.install import installer, upload
from tests.support.claude import Transcript

ENTRY_MODULES = ("deck.cli.main", "deck.cli.commands.connect.collect", "deck.collector.searcher")
IMPORTED_BY_NAME = ("deck.sources", "deck.config.sections")


def libraries_that_the_collector_imports():
    """Imports inside functions count, since they fail only once an engine or an action needs them."""
    graph = grimp.build_graph(
        "deck", include_external_packages=True, exclude_type_checking_imports=True, cache_dir=None
    )
    reached = {module for entry in ENTRY_MODULES for module in graph.find_upstream_modules(entry)}
    for package in IMPORTED_BY_NAME:
        reached |= graph.find_upstream_modules(package, as_package=True)
    return sorted(reached & metadata.packages_distributions().keys() - {"deck"})


@pytest.mark.filterwarnings("error:Duplicate name")
def test_the_install_has_every_library_that_the_collector_imports(tmp_path):
    folder, libraries = tmp_path / "installs/this", libraries_that_the_collector_imports()
    assert "msgspec" in libraries
    subprocess.run(
        [sys.executable, "-I", installer.__file__, folder, tmp_path / "absent.whl"],
        input=upload._archive(with_libraries=True),
        check=True,
    )
    probe = re.sub(r"-m deck .*", f"-c 'import {', '.join(libraries)}'", (folder / "deck").read_text())
    done = subprocess.run(["sh", "-c", probe], capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (0, "")


def test_the_hooks_and_the_status_line_that_an_install_prints_run_there(tmp_path, home):
    folder = tmp_path / "installs/this"
    bare_python = os.path.realpath(sys.executable)  # outside the virtual environment, so it lacks deck
    archive = upload._archive(with_libraries=True)
    subprocess.run([bare_python, "-I", installer.__file__, folder], input=archive, check=True)

    def run_printed(*arguments, request):
        settings = subprocess.run([folder / "deck", *arguments], capture_output=True, text=True, check=True)
        [line] = re.findall(r'"command": (".*")', settings.stdout)
        command = ["sh", "-c", json.loads(line)]
        done = subprocess.run(command, input=json.dumps(request), capture_output=True, text=True, cwd=home)
        assert done.stderr == ""
        return done.stdout

    talk = Transcript.root(home, start=time.time() - 5).prompt().reply()
    call = {"session_id": "root", "transcript_path": str(talk.path), "cwd": str(home), "tool_use_id": "t"}
    call |= {"hook_event_name": "PreToolUse", "tool_name": "Bash", "tool_input": {"command": "ls"}}
    limits = {"five_hour": {"used_percentage": 7, "resets_at": time.time() + 600}}
    assert run_printed("limits", "--status-line", request=call | {"rate_limits": limits}) == "5h 7%\n"
    assert run_printed("answer", "--hook-settings", request={}) == ""
    assert run_printed("check", "--hook-settings", request=call) == ""
