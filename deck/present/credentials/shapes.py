"""Credentials that show what they are, with no name before them."""

import re
from collections.abc import Iterator

from deck.present.credentials.values import Extent

_KNOWN = re.compile(
    r"""(?x) (?<![A-Za-z0-9]) (?:
        (?: sk-|[sr]k_(?:live|test)_|whsec_|gl(?:pat|dt|rt|ptt)-|AIza|GOCSPX-|ya29\.|xai-|gsk_|pplx-|pypi-Ag
          | github_pat_|dop_v1_|shp(?:at|ss|ca)_|lin_api_|sbp_|hv[sb]\.|dckr_pat_|tskey-|SG\.|dp\.(?:pt|st)\.
          | AGE-SECRET-KEY- ) [\w-]{16}[\w.-]*+
      | (?:gh[pousr]|hf|npm|r8)_[A-Za-z0-9]{20}\w*+ | (?:xox[a-z]|xapp)-[\w-]{10,}+ | A[KS]IA[0-9A-Z]{16,}+
      | eyJ[\w-]{10}[\w.+/=-]*+ )
    | \$(?:2[aby]|argon2id?|apr1|[56y])\$\S++
    | (?: (?<=hooks\.slack\.com/) | (?<=/api/webhooks/) | (?<=\.webhook\.office\.com/) ) [^\s"']++
    | -----BEGIN\ [A-Z0-9\ ]{0,20}PRIVATE\ KEY[\s\S]*+ | PuTTY-User-Key-File[\s\S]*+
    """
)
_WITH_AT = re.compile(r"(?<!\S)[^\s@]*+@\S*+")
_BEFORE_PASSWORD = re.compile(r":(?!//)")
_PORT = re.compile(r"(?:\w|\]):\d{1,5}/")
_LONG_USER = re.compile(r"://([^\s/:@]{16,}+)[:@]")

_RUN = re.compile(r"[A-Za-z0-9+/_~-]{16,}+(?:\.[\w-]{6,}+)*=*+")
_UUID = re.compile(r"(?i)[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}")
_PART = re.compile(r"[A-Za-z0-9]{16,}")
_SHORT_ID = re.compile(r"[0-9a-f]{1,19}|\d+")
_SWITCH = re.compile(r"[a-z](?=[A-Z\d])|[A-Z](?=\d|[A-Z][a-z])|\d(?=[A-Za-z])")
_CAMEL_WORD = re.compile(r"[A-Za-z][a-z]{2,}")
_CUT_BY_DOTS = re.compile(r"(?<![\w-])(?=[\w-]{6})[A-Za-z_-]*+\d[\w-]*+(?=\.\.\.(?!\w))")


def known_tokens(text: str) -> Iterator[Extent]:
    return (found.span() for found in _KNOWN.finditer(text))


def url_passwords(text: str) -> Iterator[Extent]:
    """Up to the last @, since people leave a password's own @ and / unescaped."""
    for word in _WITH_AT.finditer(text) if "@" in text else ():
        end = text.rindex("@", *word.span())
        start = max(text.find("://", word.start(), end), word.start())
        in_path = _PORT.search(text, start, end) and text[end - 1] == "/"  # as in localhost:3000/@vite
        if not in_path and (colon := _BEFORE_PASSWORD.search(text, start, end)):
            yield colon.end(), end
        for user in _LONG_USER.finditer(text, start, end + 1):  # a token in place of a name
            yield user.span(1)


def random_strings(text: str) -> Iterator[Extent]:
    """Any vendor's key. A whole hash looks the same and goes too, while a UUID stays."""
    for run in _RUN.finditer(text):
        if _looks_random(_UUID.sub("", run[0])):
            yield run.span()
    if "..." in text:  # as engines shorten titles
        yield from (found.span() for found in _CUT_BY_DOTS.finditer(text))


def _looks_random(run: str) -> bool:
    """Random text switches between digits, capitals and small letters far more often than names do."""
    for part in _PART.findall(run):
        if not _SHORT_ID.fullmatch(part):
            switches, in_words = len(_SWITCH.findall(part)), sum(map(len, _CAMEL_WORD.findall(part)))
            is_name = in_words > 0.7 * len(part) and not part.islower()
            if len(part) >= 64 or (switches >= 3 and not is_name) or switches * 3 > len(part):
                return True
    # Base64 may be broken up by its own signs.
    return len(run) >= 20 and run != run.lower() and len(_SWITCH.findall(run)) * 4 >= len(run)
