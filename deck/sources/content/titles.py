"""Makes a title of a prompt: the user's own words, less what an editor or an engine put around them."""

import re
from enum import IntEnum
from typing import NamedTuple

from deck.model.text import LABEL_LIMIT, brief


class Quality(IntEnum):
    """A later prompt takes the title over only if it is of a higher one."""

    NONE = 0
    FILLER = 1  # none of the user's words: an image, or a skill's name
    THROWAWAY = 2
    TASK = 3


class Title(NamedTuple):
    text: str
    quality: Quality


# Programs name their blocks in several words. `<div>` or `<task>` may well be the user's own.
_BLOCK = re.compile(
    r"<(?P<tag>[A-Za-z]{2,20}(?:[_-][A-Za-z]{1,20}){1,4}|skill|file|image|attachments?|context|INSTRUCTIONS)"
    r"(?P<attributes>\s[^<>]{0,2000})?>"
)
_OWN_WORDS = frozenset({"user_query", "user_request", "user_message", "user_input", "user_prompt"})
_SKILL_NAME = re.compile(r'name="([^"]{1,100})"|<name>([^<]{1,100})</name>')
_REQUEST = re.compile(r"^## My request(?: for [\w ]{1,30})?:", re.MULTILINE)
_PREAMBLE = re.compile(
    r"# (?:Context from my IDE setup|Files mentioned by the user|Selected text|In app browser"
    r"|(?:Diff|Review|Browser) (?:comments|findings)):"
)
_INJECTED = re.compile(
    r"Base directory for this skill:|Caveat: The messages below|This session is being continued from"
    r"|\[(?:SYSTEM|IMPORTANT): The user has invoked"
)
_ARGUMENTS = re.compile(r"^ARGUMENTS: |alongside the skill invocation: ", re.MULTILINE)
_PLAN = re.compile(
    r"(?:Implement the following plan:|PLEASE IMPLEMENT THIS PLAN:"
    r"|A previous agent produced the plan below[^\n]*)\s*(?:#+ *)?(?:Plan: *)?(?P<heading>[^\n]*)"
)
_MARKER = re.compile(
    r"\[(?:image|(?:Image|Pasted (?:text|Content)|Attachment|Attached)[ :][^\]\n]{0,300})\]"
    r"|\[\$[\w:-]{1,100}\]\([^)\n]{1,500}\)|# AGENTS\.md instructions[^\n]*"
)
_SPACE = re.compile(r"\s*")
_THROWAWAY = re.compile(
    r"(?:(?:hi|hello|hey|there|yo|test|testing|ping|ok|okay|yes|yeah|yep|no|sure|thanks|thank you|please"
    r"|and|go|go on|go ahead|do it|continue|proceed|resume|retry|try again|help|exit|quit|clear|warmup"
    r"|are you there|implement the plan)\b\W*){1,5}"
    r"|(?:ls|ll|pwd|cd|whoami|git (?:status|diff|log|branch|pull))(?: +(?:-\S+|\S*[./~]\S*))*|cd \S+"
    r"|[/$][\w:-]+|!.*|[\W\d]*|\W*[a-z]{1,2}\W*",
    re.IGNORECASE,
)
_LONGEST_THROWAWAY = 60


def title_of(prompt: str) -> Title:
    words, filler = _own_words(prompt)
    if not (text := brief(words)):
        return Title(filler, Quality.FILLER if filler else Quality.NONE)
    is_throwaway = len(text) <= _LONGEST_THROWAWAY and _THROWAWAY.fullmatch(text)
    return Title(text, Quality.THROWAWAY if is_throwaway else Quality.TASK)


def _own_words(prompt: str) -> tuple[str, str]:
    """Their opening, and what could stand in if there are none."""
    at, filler = 0, ""
    while (at := _after_space(prompt, at)) < len(prompt):
        if marker := _MARKER.match(prompt, at):
            at, filler = marker.end(), filler or _filler_for(marker[0])
        elif (block := _BLOCK.match(prompt, at)) and (end := _end_of(block)) >= 0:
            tag = block["tag"].lower()
            if tag in _OWN_WORDS:
                prompt, at = prompt[:end], block.end()
                prompt = prompt.removesuffix(f"</{block['tag']}>")
                continue
            if tag == "skill" and (name := _SKILL_NAME.search(prompt, at, min(end, at + 500))):
                filler = brief(f"/{name[1] or name[2]}")
            at, filler = end, filler or _filler_for(tag)
        elif _PREAMBLE.match(prompt, at):
            request = _REQUEST.search(prompt, at)
            at = request.end() if request else len(prompt)
        elif _INJECTED.match(prompt, at):
            arguments = _ARGUMENTS.search(prompt, at)
            at = arguments.end() if arguments else len(prompt)
        elif plan := _PLAN.match(prompt, at):
            return plan["heading"], filler
        else:
            break
    return _before_blocks(prompt[at : at + 2 * LABEL_LIMIT + 1]), filler


def _after_space(text: str, at: int) -> int:
    return space.end() if (space := _SPACE.match(text, at)) else at


def _end_of(block: re.Match[str]) -> int:
    """Below zero if it is never closed, and so is only text that looks like a tag."""
    if block[0].endswith("/>"):
        return block.end()
    closing = f"</{block['tag']}>"
    found = block.string.find(closing, block.end())
    return found + len(closing) if found >= 0 else found


def _before_blocks(words: str) -> str:
    """Context may also follow the words, on a line of its own."""
    trailing = (block.start() for block in _BLOCK.finditer(words) if words[: block.start()].endswith("\n"))
    return words[: next(trailing, len(words))]


def _filler_for(marker: str) -> str:
    if marker.startswith("[$"):
        return marker[1:].partition("]")[0]
    return "(image)" if marker.lstrip("[").lower().startswith("image") else ""
