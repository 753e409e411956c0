"""SSH, built in or the system's. asyncssh is slow to import, so `BuiltinSsh` loads it in a thread."""
