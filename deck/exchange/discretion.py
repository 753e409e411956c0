"""What an export leaves out of events' short labels, unless bodies were asked for."""

import re

from msgspec.structs import replace

from deck.model import events as e

LEFT_OUT = "(not exported)"

_CREDENTIAL = re.compile(
    r"""(?x)
    (?P<lead>
        (?i: (?:password|passwd|passphrase|[_-]pass|secret|token|(?:api|access|secret|private)[_-]?key)
             (?:["']?=|["']:\ ?)
           | --(?:password|token|api-key|(?:client-)?secret)\ | sshpass\ -p\ ?
           | authorization:\ ?(?:\w+\ )? | (?:api-key|[-_]token|cookie):\ ? | bearer\ (?=[\w.+/=-]{16}) )
        (?P<quote>["'])?
        | (?: \bcurl\b[^|;&\n]{0,200}?\ (?:-u|--user)\ ["']?[^\s:]{1,100}:
            | \bmysql\w*\b[^|;&\n]{0,200}?\ -p )
    ) (?(quote) (?:(?!(?P=quote)).)+ | [^\s"'&]+ )
    | (?P<user> ://[^\s/:@]{0,100}: ) [^\s/]{1,200} (?=@)
    | \b (?: (?:sk-|[sr]k_live_|glpat-|AIza)[\w-]{16,} | xox[a-z]-[\w-]{10,}
           | (?:gh[pousr]|github_pat|hf|npm)_[A-Za-z0-9]{20}\w*
           | A[KS]IA[0-9A-Z]{16} | eyJ[\w-]{10,200}\.eyJ[\w.-]+ )
    | -----BEGIN\ [A-Z\ ]{0,20}PRIVATE\ KEY-----[\s\S]*
    """
)
_HERE_DOCUMENT = re.compile(r"""(<<-? ?["']?[A-Z_]+\b["']?)\s.*""", re.DOTALL)
_TEXTS = ("text", "summary", "what", "why", "error")


def masked(text: str) -> str:
    """Hides what has the usual shape of a credential."""
    return _CREDENTIAL.sub(r"\g<lead>\g<user>***", text)


def discreet(event: e.Event) -> e.Event:
    """A reply's label is the start of its body, and no frame shows it. A call's summary is in frames."""
    if type(event) is e.Reply:
        return replace(event, text=LEFT_OUT)
    texts = {name: masked(text) for name in _TEXTS if (text := getattr(event, name, ""))}
    for name in texts.keys() & {"summary", "what"}:
        texts[name] = _HERE_DOCUMENT.sub(r"\1 …", texts[name])
    return replace(event, **texts) if texts else event
