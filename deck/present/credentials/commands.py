"""Credentials that only their place in a command gives away."""

import re
from collections.abc import Iterator

from deck.present.credentials.values import Extent, value_at

# Programs, and what comes just before a credential among their arguments.
_FLAGS = {
    r"login|mysql\w*|mariadb[\w-]*|mongo\w*|sshpass|7z[az]?|(?:un)?rar|cqlsh|cypher-shell": r"-p[ =]?",
    r"user(?:add|mod)": r"-p ?",
    r"vercel|doctl": r"-t ",
    r"sqlplus|sqlldr|expdp|impdp|rman": r"\w{1,100}/",
    r"wpa_passphrase|net user": r"(?:(?<=phrase )|(?<=net user ))\S{1,100} ",
    r"ConvertTo-SecureString": r"(?<=String )(?!-)",
    r"sqlcmd|bcp|(?:un)?zip|mosquitto_\w+|ipmitool": r"-P ?",
    r"curl|https?|xh|lftp": r"""(?:-[a-zA-Z]{0,5}[uUa]|--(?:proxy-)?user)[ =]?["']?[^\s:,]{0,100}[:,]""",
    r"curl": r"-b |(?:-E|--cert) [^\s:]{1,200}:",
    r"(?:redis|valkey)-cli": r"-a |(?i:auth) ",
    r"ldap\w+|security": r"-w ?",
    r"ssh-keygen": r"-[NP] ",
    r"openssl": r"(?:-[kK]|passwd(?: -\w+){0,4}) ",
    r"smbclient|rpcclient": r"""-U ?["']?[^\s%]{1,100}%""",
    r"secrets?|put-parameter": r"(?:-b|--body|--value|--data|--from-literal[ =][\w.-]{1,100})[ =]",
    r"htpasswd": r"-[a-zA-Z]{0,5}b[a-zA-Z]{0,5} \S{1,200} ",
    r"vault": r"login ",
    r"rabbitmqctl": r"(?:add_user|change_password) \S{1,100} ",
    r"(?i:identified)": r"(?i:by) ",
}
_TAKES_TWO = "htpasswd"  # with a file, its password is one argument later
_ARGUMENTS = r"""(?:"[^"]*+"|'[^']*+'|\\\n|[^;|&\n])*"""
_GAP = r"""(?:["'],)?[ \t]*+"""  # the arguments may be a list in code
_RULES = [
    (re.compile(rf"\b({programs})\b{_ARGUMENTS}"), re.compile(rf"""(?<=[\s"'])(?:{flag}){_GAP}"""))
    for programs, flag in _FLAGS.items()
]
_ANY_PROGRAM = re.compile(rf"\b(?:{'|'.join(_FLAGS)})\b")
_OPEN_QUOTE = re.compile(r"""["']\w""")  # as in -u 'ann:two words'
_ECHO = re.compile(
    r"""\b(?:echo|printf)\ (?:-[ne]\ )?(?P<said>(?:"[^"]*+"?|'[^']*+'?|[^;|&>\n"'])*)
        (?=(?P<destination>[|>][^;&\n]{0,300})?)""",
    re.VERBOSE,
)
_TAKES_CREDENTIAL = re.compile(r"(?i:pass|secret|token|key|login|auth|cred|\.env|netrc)|sudo.* -S|base64|…")
_HERE_STRING = re.compile(r"(?<!<)<<<(?!<) ?")


def flag_values(text: str) -> Iterator[Extent]:
    for command, flag in _RULES if _ANY_PROGRAM.search(text) else ():
        end = 0
        for found in command.finditer(text):
            for lead in flag.finditer(text, *found.span()):
                if lead.end() > end:
                    in_quotes = bool(_OPEN_QUOTE.search(lead[0]))
                    start, end = value_at(text, lead.end(), several_words=in_quotes or found[1] == _TAKES_TWO)
                    yield start, end


def piped_values(text: str) -> Iterator[Extent]:
    """What is fed to a program that takes a credential, or to one that was cut off and may have."""
    for found in _ECHO.finditer(text):
        if "…" in found["said"] or _TAKES_CREDENTIAL.search(found["destination"] or ""):
            yield found.start("said"), found.start("said") + len(found["said"].rstrip())
    end = 0
    for found in _HERE_STRING.finditer(text):
        if found.end() > end:
            start, end = value_at(text, found.end())
            yield start, end
