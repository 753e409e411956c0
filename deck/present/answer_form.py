"""The answers to a prompt's questions, as the user gives them one key at a time."""

from deck.model.prompts import Answer, Pick, Question

OPTION_KEYS = 4  # so many options have a key at a time


class AnswerForm:
    def __init__(self, questions: tuple[Question, ...]) -> None:
        self.questions = questions
        self.picks: list[Pick] = []  # for the questions before the current one
        self.ticked: set[int] = set()  # the options of a multiple choice
        self.first_keyed = 0  # the option that has the first key

    @property
    def question(self) -> Question | None:
        return self.questions[len(self.picks)] if self.questions else None

    @property
    def keyed(self) -> range:
        """The options that have a key."""
        count = len(self.question.options) if self.question else 0
        return range(self.first_keyed, min(self.first_keyed + OPTION_KEYS, count))

    @property
    def is_begun(self) -> bool:
        return bool(self.picks or self.ticked)

    def turn_keys(self) -> None:
        """Gives the keys to the next options."""
        following = self.first_keyed + OPTION_KEYS
        self.first_keyed = following if self.question and following < len(self.question.options) else 0

    def choose(self, option: int) -> Answer | None:
        """This, `submit` and `give` return the answer once the last question has one."""
        question = self.questions[len(self.picks)]
        if not question.multiple:
            return self.give(Pick(labels=(question.options[option].label,)))
        self.ticked ^= {option}
        return None

    def submit(self) -> Answer | None:
        options = self.questions[len(self.picks)].options
        return self.give(Pick(labels=tuple(options[number].label for number in sorted(self.ticked))))

    def give(self, pick: Pick) -> Answer | None:
        picks, self.ticked, self.first_keyed = [*self.picks, pick], set(), 0
        is_complete = len(picks) == len(self.questions)
        self.picks = [] if is_complete else picks
        return Answer(picks=tuple(picks)) if is_complete else None

    def go_back(self) -> None:
        """Clears the ticks, or else takes back the last answer."""
        if not self.ticked:
            del self.picks[-1:]
        self.ticked, self.first_keyed = set(), 0
