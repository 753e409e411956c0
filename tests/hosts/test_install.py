"""The private install holds only some of deck's libraries, and the collector must need no other."""

import re
import subprocess
import sys
from importlib import metadata

import grimp
import pytest

from deck.hosts.install import installer, upload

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
