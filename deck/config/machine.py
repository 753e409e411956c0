"""What kind of machine this is, and what tells it from others that share its home."""

import os
from contextlib import suppress
from functools import cache
from pathlib import Path

from xxhash import xxh3_64_hexdigest

_NETWORK_FILE_SYSTEMS = ("nfs", "cifs", "smb", "lustre", "ceph", "gpfs", "beegfs", "afs", "fuse.", "9p")


def is_macos() -> bool:
    return os.uname().sysname == "Darwin"


@cache
def machine_id(folder: Path) -> str:
    """For naming files in `folder`. It outlives a change of hostname, and is empty if there is none."""
    unique = _hardware_uuid() if is_macos() else _systemd_id(folder)
    return xxh3_64_hexdigest(b"deck" + unique) if unique else ""


def _hardware_uuid() -> bytes:
    import ctypes

    uuid, timeout = ctypes.create_string_buffer(16), (ctypes.c_long * 2)(1, 0)
    with suppress(OSError, AttributeError):
        if ctypes.CDLL(None).gethostuuid(uuid, timeout) == 0:
            return uuid.raw
    return b""


def _systemd_id(folder: Path) -> bytes:
    """Empty on a network file system, since the machines that share it may be clones with one id."""
    with suppress(OSError):
        mounts = (line.split() for line in os.fsdecode(Path("/proc/self/mounts").read_bytes()).splitlines())
        real = Path(os.path.realpath(folder))
        kinds = {fields[1]: fields[2] for fields in mounts if real.is_relative_to(fields[1])}
        if kinds and not kinds[max(kinds, key=len)].startswith(_NETWORK_FILE_SYSTEMS):
            return Path("/etc/machine-id").read_bytes().strip().removeprefix(b"uninitialized")
    return b""
