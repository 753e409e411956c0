from msgspec import Struct


class Problem(Struct, frozen=True, array_like=True):
    """Input that deck could not use. The message never quotes a transcript."""

    path: str
    message: str
    minor: bool = False  # nothing that deck shows is known to be missing


class UserError(Exception):
    """Something that the user can mend. Its message is all that they see."""
