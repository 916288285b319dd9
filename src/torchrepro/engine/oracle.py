"""The one question that gate, bisect and explore ask: does it fail in this way on this build?"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from torchrepro.core.decisions.answers import Answer, answer, matching_only
from torchrepro.core.results.model import Attempt, Result
from torchrepro.engine.cases import Case
from torchrepro.engine.runner import Engine
from torchrepro.engine.schedule import run_cases


@dataclass(frozen=True, eq=False)
class Question:
    """A header's signatures say which way is meant. Without them it is `like`, or else any."""

    case: Case
    earlier: Result | None = None  # the attempts that this case has had already
    like: Attempt | None = None


class Oracle:
    def __init__(self, engine: Engine) -> None:
        self._engine = engine

    def ask(self, question: Question) -> Answer:
        return self.weigh(question, self._engine.run_case(question.case))

    def ask_all(
        self, questions: Sequence[Question], on_answer: Callable[[Question, Answer], None]
    ) -> None:
        """Run several at once. `on_answer` is called as they end, one call at a time."""
        # By identity, since the cases of a build that is gated against itself are equal.
        asked = {id(question.case): question for question in questions}

        def note(case: Case, result: Result) -> None:
            on_answer(asked[id(case)], self.weigh(asked[id(case)], result))

        run_cases(self._engine, [question.case for question in questions], note)

    def weigh(self, question: Question, result: Result) -> Answer:
        """The answer that a run of the question's case gives."""
        if question.like and not question.case.target.has_signatures:
            result = matching_only(result, question.like)
        return answer(result, question.earlier, self._engine.options.confidence)
