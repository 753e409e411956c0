"""Credentials that follow a telling name: in assignments, headers, long options, config files and prose."""

import re
from collections.abc import Iterator

from deck.present.credentials.values import Extent, value_at

_NAME = re.compile(r"(?<![\w.-])[\w.-]++")
_WORD = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+")
_HINT = re.compile(
    r"pass|pw|secret|token|key|auth|cred|cookie|bearer|sig|salt|pin|pat|psk|dsn|jwt|sess|otp|mnem"
)
_PASSWORD = re.compile(
    r".*(?:passwords?|passwd|passphrase|passcode|pwd)|(?:ssh|require|store|key|db)pass|mnemonic"
)
_SECRET = re.compile(
    r".*(?:secrets?|token)|(?:api|access|secret|private|auth|master|app|account|license)keys?"
    r"|credentials?|creds|authorization|cookie|bearer|masterauth|psk|dsn|jwt|otp|\w{0,3}sess(?:ion)?id"
)
# These are also everyday words, so on their own they need a value that is not prose.
_VAGUE = re.compile(r".*(?:(?<!mon|hot)keys?|(?<!by)pass|...pw)|pw|token|auth|pin|pat|sig|signature|salt")
# A name that ends in one of these is about a credential, or is a file's.
_HARMLESS = re.compile(
    r"file|path|dir|stdin|name|type|count|limit|length|size|usage|budget|ttl|expiry|env|sock"
    r"|py|[jt]sx?|rs|go|rb|java|c|h|cpp|md|sh|json|ya?ml|toml|txt|html"
)
_SEPARATOR = re.compile(
    r"""(?x) [\\"'`\]*]{0,4}+ (?:
        (?P<assigns> ,?\s*+\\?["']?value\\?["']?[:=]\s*+         # name: DB_PASSWORD value: x
          | :\ ?[\w\[\]|.]{1,40}+\ =\s++                         # api_key: str = x
          | \s++(?:=>|[:?+!]?=++)\s*+ | (?:=>|[:?+]?=++)[ \t]*+ | \ ->?\ ++
          | \ (?i:for)\ \S{1,60}+\ =\ ++                          # SET PASSWORD FOR ann = x
          | (?<=["']),\ ?(?=\\?["']) | (?=\(\\?["']) | >(?=[^\s<]) )
      | (?P<colon> (?:\ for\ \S{1,60}?|\ \(\w{1,20}\))?\ ?[:：](?!:)
          (?:\*\*(?!\*))?\s*+(?:[|>][-+]?\s++|-\ )? )
      | (?P<verb> (?:\ (?:for|of)(?:\ \S{1,60}+){1,3}?)?\ (?:is|was|to|as):?\s++ )
      | [ \t]++(?:\\\s++)? )
    (?P<scheme> (?i:bearer|basic|token|digest|bot)\ ++ )?"""
)
_NOT_A_VALUE = re.compile(
    r"""(?ix) (?: true|false|none|null|a|an|the|and|or|not|no|in|is|to|for|from|of|on|with|that|it|was|has
        |be|this|if|when|set|required|missing|invalid|incorrect|wrong|expired|empty|variable|env )
        [.,;)]? (?:\s|$)
      | --[a-z] | [|&]{1,2}\s"""
)
_URL_ENCODED = re.compile(r"(?i)(?:key|token|secret|password)(?:%22)?%3[AD](\S+)")
_IN_OTHER_LANGUAGES = re.compile(
    r"""(?ix) (?: passwort|kennwort|wachtwoord|mot\ de\ passe|contraseña|senha|пароль
        |密码|密碼|密钥|パスワード|비밀번호 ) ["']? \ ? [:：=] \ * ( "[^"]*+"? | '[^']*+'? | \S++ )"""
)
_ALWAYS_BEFORE_A_VALUE = ("bearer", "requirepass", "masterauth", "authtoken", "apikey")
_CONSTANT = re.compile(r"(?i:true|false|none|null)[,;)}]*+(?:\s|$)")
_UNLIKE_A_WORD = re.compile(r"(?=\S{4})[^\s\d!@#$%^*+]{0,100}+(?:\d|[!@#$%^*+]\w)")
_ABOUT_PASSWORDS = re.compile(
    r"(?i:reset|field|input|form|prompt|hash|hashing|manager|policy|change|check|validation|strength|login"
    r"|auth|authentication|file)s?\b"
)


def named_values(text: str) -> Iterator[Extent]:
    for pattern in (_URL_ENCODED, _IN_OTHER_LANGUAGES):
        yield from (found.span(1) for found in pattern.finditer(text))
    end = 0
    for name in _NAME.finditer(text) if _HINT.search(text.lower()) else ():
        # A value may end in the name of the next, as in <add key="Password" value="x"/>.
        if name.end() >= end and _HINT.search(name[0].lower()) and (span := _value_after(name, text)):
            end = span[1]
            yield span


def _value_after(name: re.Match[str], text: str) -> Extent | None:
    words = [word.lower() for word in _WORD.findall(name[0])]
    if not any(map(_tells, words)) or _HARMLESS.fullmatch(words[-1]) or name[0].endswith("."):
        return None
    if not (separator := _SEPARATOR.match(text, name.end())) or _CONSTANT.match(text, separator.end()):
        return None
    start, last = separator.end(), words[-1]
    is_password = bool(_PASSWORD.fullmatch(last))
    if separator["assigns"]:
        return value_at(text, start, several_words=is_password and separator["assigns"].startswith(" "))
    if separator["colon"]:
        vague = not _tells(last) or (len(words) == 1 and _VAGUE.fullmatch(last))
        if vague and _NOT_A_VALUE.match(text, start):
            return None
        return value_at(
            text,
            start,
            several_words=is_password or last in ("secret", "credentials", "cookie", "authorization"),
        )
    if _NOT_A_VALUE.match(text, start):
        return None
    if name[0].startswith("-") or (len(words) > 1 and (_tells(last) or name[0].isupper())):
        return value_at(text, start)
    return value_at(text, start) if _tells(last) and _is_stated(name, separator, is_password) else None


def _tells(word: str) -> bool:
    return bool(_VAGUE.fullmatch(word) or _PASSWORD.fullmatch(word) or _SECRET.fullmatch(word))


def _is_stated(name: re.Match[str], separator: re.Match[str], is_password: bool) -> bool:
    """Tells "the password is swordfish" and "token 4f9a1c" from "the password reset page"."""
    text, start, word = name.string, separator.end(), name[0].lower()
    if _UNLIKE_A_WORD.match(text, start) or word in _ALWAYS_BEFORE_A_VALUE:
        return word != "bearer" or not text.startswith(("token", "auth"), start)
    if is_password and word != "pwd":
        return not _ABOUT_PASSWORDS.match(text, start)
    is_quoted = text.startswith(("'", '"', "`"), start)
    return separator[0].endswith(" is ") or (word == "secret" and bool(separator["verb"] or is_quoted))
