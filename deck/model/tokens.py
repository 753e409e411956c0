from typing import Annotated

from msgspec import Meta, Struct

Count = Annotated[int, Meta(ge=0, le=10**12)]  # of tokens in one response, for checking a record


class Tokens(Struct, frozen=True, array_like=True, gc=False):
    """Disjoint buckets: input is uncached, and output includes reasoning."""

    input: int = 0
    output: int = 0
    cache_read: int = 0
    cache_write: int = 0
    unsplit: int = 0  # a self-reporter's bare total

    @property
    def total(self) -> int:
        return self.input + self.output + self.cache_read + self.cache_write + self.unsplit

    @property
    def context(self) -> int:
        """What one request put in front of the model."""
        return self.input + self.cache_read + self.cache_write

    def __add__(self, other: "Tokens") -> "Tokens":
        return Tokens(
            self.input + other.input,
            self.output + other.output,
            self.cache_read + other.cache_read,
            self.cache_write + other.cache_write,
            self.unsplit + other.unsplit,
        )

    def as_json(self) -> dict[str, int]:
        buckets = {name: getattr(self, name) for name in self.__struct_fields__}
        if not self.unsplit:
            del buckets["unsplit"]
        return buckets


NO_TOKENS = Tokens()


class Modifiers(Struct, frozen=True, array_like=True, gc=False):
    """What changes a response's rates, in the vendor's own words. Each is empty where it is the standard."""

    speed: str = ""  # such as fast
    tier: str = ""  # the service tier, such as priority, flex or batch
    region: str = ""  # where inference was pinned, such as us
