"""Whether a target fails in a given way on a build, from all the attempts made there."""

from dataclasses import dataclass

from torchrepro.core.decisions import verdict
from torchrepro.core.failures.signatures import lacks_api, same_failure
from torchrepro.core.results.model import Attempt, Result


@dataclass(frozen=True)
class Answer:
    result: Result  # its summary says how sure the answer is

    @property
    def fails(self) -> bool:
        return self.result.matches > 0 and self.result.verdict != "inconclusive"

    @property
    def untested(self) -> str | None:
        """Why the build can be called neither good nor bad, if that is so."""
        result = self.result
        if self.fails:
            return None
        if result.status in ("error", "skipped") or result.verdict == "inconclusive":
            return result.summary
        if not result.failures:
            return None
        other = result.distinct_failures[0]
        return f"{'lacks the API' if lacks_api(other) else 'fails in another way'}: {other.title}"


def answer(result: Result, earlier: Result | None, confidence: float) -> Answer:
    """Weigh a run together with the earlier ones of the same case."""
    if earlier:
        return Answer(verdict.extend(earlier, result, confidence))
    return Answer(verdict.judge(result, confidence))


def matching_only(result: Result, failure: Attempt) -> Result:
    """The result in which only attempts that are the same as `failure` count as matches."""
    alike = {other.way for other in result.distinct_failures if same_failure(other, failure)}
    attempts = [
        attempt.model_copy(update={"matched": attempt.failed and attempt.way in alike})
        for attempt in result.attempts
    ]
    return result.model_copy(update={"attempts": attempts})
