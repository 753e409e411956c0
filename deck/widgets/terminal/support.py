"""Whether this machine can show the split, whose emulator is not built for every system."""

from importlib import import_module


def load_emulator() -> bool:
    """Slow, so it is called in a thread."""
    try:
        import_module("deck.widgets.terminal.emulator")
    except (ImportError, OSError):  # the second if its library does not load
        return False
    return True
