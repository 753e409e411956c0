"""Prompts and answers as a command line has them: plain text, and a list of words."""

from collections.abc import Iterator, Sequence

from deck.model.problems import UserError
from deck.model.prompts import Answer, Pick, Prompt


def prompt_text(prompt: Prompt) -> str:
    """All of it, and then what may be answered."""
    return "\n".join(filter(None, _parts(prompt)))


def _parts(prompt: Prompt) -> Iterator[str]:
    yield " ".join(filter(None, [prompt.kind, prompt.tool, prompt.folder and f"in {prompt.folder}"]))
    yield prompt.command and f"$ {prompt.command}"
    for patch in prompt.patches:
        yield f"{patch.change} {patch.path}" + (f" -> {patch.moved_to}" if patch.moved_to else "")
        for hunk in patch.hunks:
            yield from ("@@", *hunk.lines)
        yield "(not all of this change is shown)" if patch.partial else ""
    yield prompt.plan
    for question in prompt.questions:
        yield question.text + (" (any number)" if question.multiple else "")
        for option in question.options:
            yield f"  {option.label}: {option.description}" if option.description else f"  {option.label}"
    yield prompt.details
    yield prompt.rule and f"always saves: {prompt.rule}"
    yield f"cannot be answered: {prompt.unanswerable}" if prompt.unanswerable else ""
    yield f"choices: {', '.join(prompt.offered)}" if prompt.offered else ""


def answer_from_words(prompt: Prompt, words: Sequence[str], text: str) -> Answer:
    """Each question takes its labels from the front of `words`. The first that finds none takes `text`."""
    if prompt.unanswerable:
        raise UserError(prompt.unanswerable)
    labels = [[option.label for option in question.options] for question in prompt.questions]
    is_choice = len(words) == 1 and words[0] in prompt.choices and not any(words[0] in own for own in labels)
    if is_choice or not prompt.questions:
        return Answer(" ".join(words), reason=text)
    rest, picks = list(words), []
    for number, (question, own) in enumerate(zip(prompt.questions, labels, strict=True)):
        picked: list[str] = []
        while rest and rest[0] in own and rest[0] not in picked and (question.multiple or not picked):
            if picked and any(rest[0] in later for later in labels[number + 1 : number + 2]):
                raise UserError(f"{rest[0]!r} could answer either of two questions. Answer on deck's screen")
            picked.append(rest.pop(0))
        picks.append(Pick(tuple(picked), "" if picked else text))
        text = text if picked else ""
    if rest or text:
        raise UserError(
            f"no question is left for {(rest or [text])[0]!r}. It offers {', '.join(prompt.offered)}"
        )
    return Answer(picks=tuple(picks))
