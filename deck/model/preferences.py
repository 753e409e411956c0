"""What the user has chosen for an agent. deck stores it, and never writes it to the engine's files."""

from msgspec import Struct


class Preference(Struct, frozen=True, gc=False):
    name: str = ""  # in place of its title
    pinned: bool = False  # of a root: its family is listed first, however old it is
    hidden: bool = False  # of a root: its family is listed only while it needs the user


NO_PREFERENCE = Preference()
