"""A prompt on the screen: what was read from its host, how much of it was shown, and what can be done."""

from math import inf
from typing import Protocol

from deck.model.agent import Agent
from deck.model.prompts import ALLOW, ALWAYS, DENY, Answer, Prompt, Proof
from deck.present.answer_form import OPTION_KEYS, AnswerForm

OPTIONS = tuple(f"option_{number + 1}" for number in range(OPTION_KEYS))


class Answerer(Protocol):
    """`control.drive.Driver`, or the demo's mock of it."""

    async def read_prompt(self, agent: Agent) -> Prompt: ...

    async def answer(self, agent: Agent, prompt: Prompt, answer: Answer) -> Proof: ...


class OpenPrompt:
    def __init__(self, prompt: Prompt) -> None:
        self.prompt, self.digest = prompt, prompt.digest
        self.form = AnswerForm(prompt.questions)
        self.sent = ""  # what has become of its answer. Once one may have left, no other is taken
        self.shown_at = inf  # on the monotonic clock, since it was last selected
        self.is_read = False  # every line of it, or of its current question, has been on the screen
        self._page: tuple[int, int] | None = None  # the question, and the width
        self._lines_read = 0

    def note_shown(self, lines: range, *, of: int, width: int, now: float) -> None:
        """These of its lines are on the screen. Lines that were jumped over do not count."""
        question = len(self.form.picks)
        if self._page is None or self._page[0] != question:
            self.is_read, self.shown_at = False, inf
        if self._page != (question, width):
            self._page, self._lines_read = (question, width), 0
        if lines.start <= self._lines_read:
            self._lines_read = max(self._lines_read, lines.stop)
        self.is_read = self.is_read or self._lines_read >= of
        self.shown_at = min(self.shown_at, now)

    @property
    def is_whole(self) -> bool:
        return not any(patch.partial for patch in self.prompt.patches)

    def offers(self) -> dict[str, str]:
        """The actions that answer it, with their labels, whether or not it has been read."""
        prompt, form, offers = self.prompt, self.form, {}
        if self.sent or prompt.unanswerable:
            return {}
        if ALLOW in prompt.choices and self.is_whole:
            offers["allow"] = {"plan": "approve", "trust": "trust"}.get(prompt.kind, "allow")
        if question := form.question:
            offers |= dict.fromkeys(OPTIONS[: len(form.keyed)], "")
            if form.ticked:
                offers["open"] = "done"
            if len(question.options) > OPTION_KEYS:
                offers["more_options"] = "other options"
            if question.own_words:
                offers["explain"] = "own words"
        if DENY in prompt.choices:
            offers["deny"] = "decline" if form.question else "deny"
            if prompt.takes_reason:
                offers.setdefault("explain", "say why not")
        if ALWAYS in prompt.choices and prompt.rule and self.is_whole:
            offers["always"] = "always"
        return offers

    def needs_reading(self, action: str) -> bool:
        """Refusing is safe at any time."""
        is_refusal = action == "deny" or (action == "explain" and not self.takes_own_words)
        return not self.is_read and not is_refusal and action != "more_options"

    @property
    def takes_own_words(self) -> bool:
        return bool(self.form.question and self.form.question.own_words)
