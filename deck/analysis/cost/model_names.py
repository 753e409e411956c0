"""Finds a model in genai-prices' table, by any name that an engine, a cloud or a gateway gives it."""

import re
from collections.abc import Iterator
from typing import Any

from deck.model.cost.tariffs import undated

# These run a model on the user's own hardware, so its maker's price says nothing.
_SELF_HOSTED = re.compile(r"ollama|lm.?studio|llama.?cpp|vllm|mlx|local|^oss$")
_BEDROCK = re.compile(
    r"^(?:[a-z-]+\.)?(?:anthropic|amazon|meta|mistral|openai|qwen|deepseek|nvidia|google)\."
)
_REGION = re.compile(r"^(?:us|us-gov|eu|apac|au|jp|ca|in|global|regional)\.")
_OPTIONS = re.compile(r"\[1m\]$|@default$|@latest$|\((?:minimal|low|medium|high|xhigh)\)$")
# What may follow a listed name and leave it the same model: a snapshot, a size or a way of running it.
_SAME_MODEL = re.compile(
    r"(?:[-@:](?:20\d\d-?\d\d-?\d\d|\d{4}|\d\d-\d\d|\d\d-20\d\d|v\d+(?::\d+)?|\d:\d|00\d|a\d+b|\d+[ek]"
    r"|latest|preview|exp|instruct|it|maas|thinking|customtools))*"
)
_DEEPEST_PREFIX = 8


def find_entry(provider: str, name: str) -> Any:
    """The table's entry, or None."""
    provider, name = provider.strip().lower(), _OPTIONS.sub("", name.strip().lower())
    parts = name.split("/")[-_DEEPEST_PREFIX:]
    if any(map(_SELF_HOSTED.search, [provider, *parts[:-1]])):
        return None
    for seller, sold_as in _sellers(provider, parts):
        for entry in seller.models:
            if _names(entry.match, sold_as) or (
                entry.is_match(sold_as) and _bare(entry.id) == _bare(sold_as)
            ):
                return entry
    return None


def _sellers(provider: str, parts: list[str]) -> Iterator[tuple[Any, str]]:
    """The provider if the table knows it. Any other is taken for a gateway to the model's maker."""
    from genai_prices.data import providers
    from genai_prices.data_snapshot import find_provider_by_id

    def named(text: str) -> Any:
        return find_provider_by_id(providers, text) or find_provider_by_id(providers, text.partition("-")[0])

    def offers(seller: Any, names: list[str]) -> Iterator[tuple[Any, str]]:
        for one in [seller, *map(named, seller.fallback_model_providers or ())] if seller else ():
            yield from ((one, name) for name in names)

    names = ["/".join(parts[start:]) for start in range(len(parts))]  # with ever fewer prefixes
    if seller := named(provider):
        yield from offers(seller, names)
        return
    for position, prefix in enumerate(parts[:-1]):
        yield from offers(named(prefix), names[position + 1 :])
    for name in names:
        if _BEDROCK.match(name):
            yield from offers(named("aws"), [name])
            continue
        if name.startswith("glm-"):  # the table's maker is the Chinese service, which lists fewer models
            yield from offers(named("zai"), [name])
        maker = next((one for one in providers if one.model_match and one.model_match.is_match(name)), None)
        yield from offers(maker, [name])
    if len(parts) > 1:  # maker/model is how OpenRouter names them
        yield from offers(named("openrouter"), [names[-2]])


def _bare(name: str) -> str:
    return undated(_REGION.sub("", name.lower()))


def _names(clause: Any, name: str) -> bool:
    """The library matches any prefix or substring, which would give a new model an old one's price."""
    ((kind, value),) = vars(clause).items()
    if kind == "or_":
        return any(_names(inner, name) for inner in value)
    if kind == "and_":
        return bool(clause.is_match(name)) and any(_names(inner, name) for inner in value)
    if kind == "regex":
        return bool(re.fullmatch(value, name))
    listed = value.lower()
    if kind == "equals":  # a snapshot that the table does not list may have another price
        return listed in (name, re.sub(r"-(20\d\d)(\d\d)(\d\d)$", r"-\1-\2-\3", name))
    if not clause.is_match(name):
        return False
    before, _, after = name.partition(listed)
    is_whole = before[-1:] in ("", ".", "/") and _SAME_MODEL.fullmatch(after)
    return bool(is_whole) or listed.startswith(undated(name))
