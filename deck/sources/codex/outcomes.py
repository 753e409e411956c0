"""Reads a tool's output, which has no flag for failure or refusal. Only Codex's own words are trusted."""

import re

from deck.model.events import Refuser, digest_of

_HEAD = 400
_EXIT = re.compile(r'^(?:Process exited with code|Exit code:) (-?\d+)|(?<!\\)"exit_code": ?(-?\d+)', re.M)
_ERROR = re.compile(
    r"Script error:|\w+ failed(?::| for `)|(?:exec command|patch) rejected|apply_patch verification failed"
    r"|failed (?:to parse function arguments|in sandbox)|unsupported (?:custom tool )?call"
    r"|aborted(?: by user|$)|approval policy is|This action was rejected"
    r"|user (?:rejected|cancelled) MCP tool call"
    r"|(?:Command|Tool call) blocked by \w+ hook"
)
_REJECTED = re.compile(r'Rejected\(\\*"(.*?)\\*"\)', re.DOTALL)
_ESCAPED = re.compile(r'\\+([n"])')  # Codex prints a rejection in Rust's debug form, once or twice over
_REFUSERS = (
    (re.compile("policy forbids|approval policy is|user approval settings|by configuration"), Refuser.RULE),
    (re.compile("approval request failed"), Refuser.RULE),  # nobody could be asked
    (re.compile(r"blocked by \w+ hook"), Refuser.HOOK),
    (re.compile("rejected due to unacceptable risk|automatic approval review denied"), Refuser.AGENT),
    (re.compile("rejected by user|user (?:rejected|cancelled) MCP tool call"), Refuser.HUMAN),
    (re.compile("failed in sandbox|SandboxDenied"), Refuser.SANDBOX),
)
_DENIED = re.compile("Read-only file system|[Oo]peration not permitted")
_VOLATILE = re.compile(r'(?:Chunk ID|Wall time|chunk_id|wall_time_seconds|duration_seconds)[": ]+[\w.]+')
_BACKGROUND = re.compile(r'(?:running with (?:cell|session) ID |(?<!\\)"session_id": ?)(\w+)')


def _edges(part: str) -> str:
    """Codex's own words come before a command's, or in the oldest files, after them in JSON."""
    return f"{part[:_HEAD]}\n{part[-100:]}" if part.startswith("{") else part[:_HEAD].partition("Output:")[0]


def exited_badly(parts: list[str]) -> bool:
    return any(int(code[1] or code[2]) for part in parts if (code := _EXIT.search(_edges(part))))


def error_in(parts: list[str]) -> str:
    """What Codex said in place of the tool's own output."""
    if parts and parts[0].startswith("Script failed"):
        return parts[-1][max(parts[-1].rfind("Script error:"), 0) :]
    return parts[0] if parts and _ERROR.match(parts[0]) else ""


def refusal_in(error: str) -> tuple[Refuser, str] | None:
    rejected = _REJECTED.search(error[:4000])
    why = _ESCAPED.sub(_unescaped, rejected[1]) if rejected else error.removeprefix("Script error:")
    # A hook or a reviewer words its own reason, which follows Codex's words and may sound like them.
    said = [(found.start(), by) for words, by in _REFUSERS if (found := words.search(why))]
    by = min(said)[1] if said else Refuser.RULE if rejected else None
    return (by, why) if by else None


def _unescaped(found: re.Match[str]) -> str:
    return "\n" if found[1] == "n" else found[1]


def denial_in(parts: list[str]) -> str:
    """The line in which a command complains of what a sandbox does."""
    for part in parts:
        if found := _DENIED.search(part):
            start = part[max(found.start() - _HEAD, 0) : found.end()]
            return re.split(r'\n|\\n|"output": ?"', start)[-1]
    return ""


def background_id(parts: list[str]) -> str:
    """The cell or session in which the command runs on."""
    return next((found[1] for part in parts[:2] if (found := _BACKGROUND.search(_edges(part)))), "")


def digest(parts: list[str]) -> int:
    """Leaves out what differs between two runs with one result."""
    return digest_of("".join(_VOLATILE.sub("", part[:_HEAD]) + part[_HEAD:] for part in parts).encode())
