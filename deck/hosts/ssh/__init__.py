"""SSH through asyncssh, which is slow to import: only `BuiltinSsh` loads this, in a thread."""
