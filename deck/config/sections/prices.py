from typing import Annotated

from msgspec import Meta, field

from deck.config.file import Table

PerMillion = Annotated[float, Meta(ge=0, le=1e6)]  # dollars for a million tokens
TokenCount = Annotated[int, Meta(gt=0, le=10**12)]


class Buckets(Table, kw_only=True):
    input: PerMillion
    output: PerMillion
    cache_read: PerMillion | None = None
    cache_write: PerMillion | None = None
    cache_write_1h: PerMillion | None = None


class Tier(Buckets, kw_only=True):
    above: TokenCount  # tokens of context


class Price(Buckets, kw_only=True):
    tiers: list[Tier] = field(default_factory=list)


class Section(Table):
    models: dict[str, Price] = field(default_factory=dict)  # by MODEL or PROVIDER/MODEL
    context_windows: dict[str, TokenCount] = field(default_factory=dict)  # by MODEL
