from msgspec import field

from deck.config.file import Table


class Section(Table):
    roots: dict[str, list[str]] = field(default_factory=dict)  # extra folders, by engine

    def __post_init__(self) -> None:
        for engine, folders in self.roots.items():
            for folder in folders:
                # A relative one would mean another folder wherever deck is started.
                if not f"{folder}/".startswith(("/", "~/")) or not folder or "\0" in folder:
                    raise ValueError(
                        f"roots.{engine}: {folder[:80]!r} must be a path that starts with / or ~/"
                    )
