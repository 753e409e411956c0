from deck.config.file import Table


class Section(Table):
    keep: bool = False  # a copy of each conversation, which outlives the engine's own
