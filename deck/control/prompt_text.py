"""The checks on text that is to reach an engine as a prompt, whether it is typed or given at the start."""

from deck.model.problems import UserError
from deck.sources.engine import Engine


def check_size(text: str, limit: int) -> None:
    if (size := len(text.encode(errors="replace"))) > limit:
        raise UserError(
            f"the text has {size:,} bytes, and the limit is {limit:,}. Put it in a file, and name that"
        )


def check_not_command(text: str, engine: Engine) -> None:
    """An engine may trim the text before it looks at its first character."""
    if (trimmed := text.lstrip()).startswith(engine.terminal.shell_prefixes):
        raise UserError(f"text that starts with {trimmed[0]} would be run as a command")
