"""Gives memory back to the system after a large job."""

import gc


def release_memory() -> None:
    """Python is slow to look for old cycles, and the GNU C library keeps what is freed until it is asked."""
    import ctypes  # most runs never need it

    gc.collect()
    if trim := getattr(ctypes.CDLL(None), "malloc_trim", None):
        trim(0)
