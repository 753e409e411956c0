import ctypes
import os
from pathlib import Path
from types import SimpleNamespace

import pytest

from deck.collector.index.database import index_path
from deck.config import machine
from deck.config.paths import cache_folder, machine_file


def become(monkeypatch, system, hostname, unique, file_system="ext4"):
    def gethostuuid(uuid, timeout):
        uuid.raw = unique
        return 0 if unique else -1

    files = {
        "/etc/machine-id": unique,
        "/proc/self/mounts": f"a / ext4 rw\nb {Path.home()} {file_system} rw\n".encode(),
    }
    monkeypatch.setattr(os, "uname", lambda: os.uname_result((system, hostname, "", "", "")))
    monkeypatch.setattr(ctypes, "CDLL", lambda name: SimpleNamespace(gethostuuid=gethostuuid))
    monkeypatch.setattr(Path, "read_bytes", lambda path: files.get(str(path), b""))
    machine.machine_id.cache_clear()
    return index_path([]), machine_file(cache_folder(), "history")


@pytest.mark.parametrize("kind", ["Linux", "Darwin"])
def test_files_follow_the_machine_and_not_its_name(monkeypatch, kind):
    at_home = become(monkeypatch, kind, "laptop", b"one")
    assert become(monkeypatch, kind, "dhcp-17", b"one") == at_home
    assert set(become(monkeypatch, kind, "laptop", b"two")).isdisjoint(at_home)


@pytest.mark.parametrize(("unique", "file_system"), [(b"", "ext4"), (b"one image", "nfs4")])
def test_without_an_id_of_their_own_machines_are_told_apart_by_name(monkeypatch, unique, file_system):
    one, other = (become(monkeypatch, "Linux", name, unique, file_system) for name in ("node1", "node2"))
    assert set(one).isdisjoint(other)


def test_what_was_stored_under_the_hostname_is_taken_over(monkeypatch):
    cache_folder().mkdir(parents=True)
    for name in ("laptop", "other"):
        (cache_folder() / f"history-{name}").write_text(f"of {name}")
    for name in ("laptop", "dhcp-17"):
        assert become(monkeypatch, "Darwin", name, b"one")[1].read_text() == "of laptop"
    assert (cache_folder() / "history-other").exists()
