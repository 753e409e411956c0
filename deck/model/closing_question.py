"""Finds the question with which a reply ends. No record marks one, so it is always inferred."""

import re

from deck.model.text import brief

TAIL = 1200  # characters at the end of a reply that are looked at
MOST_AFTER = 160  # characters of prose that may follow the question

_MAY_ASK = re.compile(r"[?？؟]|[Ll]et me know|[Tt]ell me|[Pp]lease")
_CODE = re.compile(r"`[^`\n]*`|https?://\S*[^\s?]")
_LIST_ITEM = re.compile(r"\s*(?:[-*•]|\(?\w[.)])\s|\s{2,}\S")
_SENTENCE_END = re.compile(r"(?<=[.!?])\s+(?![a-z])|(?<=[。！？])")
_QUESTION = re.compile(r"[?？؟]\)?\W{0,3}$")
_REQUEST = re.compile(
    r"(?:please )?(?:let me know|tell me) (?:which|whether|how you)\b"
    r"|please (?:confirm|choose|pick|clarify|specify|provide)\b",
    re.IGNORECASE,
)
_COURTESY = re.compile(
    r"\banything else\b|\b(?:how|what) (?:else )?(?:can|may) I (?:help|assist|do for you)\b"
    r"|\bwhat (?:would you like|do you want|shall we)(?: me)?(?: to)? (?:do|work on|tackle|help)\b",
    re.IGNORECASE,
)


def closing_question(reply: str) -> str:
    """Empty if there is none. A list of options, or a short remark, may follow it."""
    tail = reply[-TAIL:].rpartition("```")[2]
    if not _MAY_ASK.search(tail):  # most replies, and reading history passes over them all
        return ""
    after = 0
    for line in reversed(tail.replace("**", "").splitlines()):
        if line.lstrip().startswith(("#", ">", "|")):  # a heading, a quotation or a table asks nobody
            break
        is_item = _LIST_ITEM.match(line)
        for sentence in reversed(_SENTENCE_END.split(line.strip())):
            if _asks(sentence):
                return brief(sentence.lstrip("-*• "))
            after += 0 if is_item else len(sentence)
            if after > MOST_AFTER:
                return ""
    return ""


def _asks(sentence: str) -> bool:
    prose = _CODE.sub("code", sentence)
    is_quoted = prose.rstrip(".").endswith(('"', "”", "'"))
    return bool(_QUESTION.search(prose) or _REQUEST.match(prose)) and not (
        is_quoted or _COURTESY.search(prose)
    )
