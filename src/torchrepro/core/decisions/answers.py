"""Whether a target fails in a given way on a build, from all the attempts made there."""

from dataclasses import dataclass

from torchrepro.core.decisions import verdict
from torchrepro.core.failures.sameness import Sameness, is_same_failure
from torchrepro.core.failures.signatures import lacks_api
from torchrepro.core.results.model import Attempt, Result


@dataclass(frozen=True)
class Answer:
    """A build fails in the way that was asked about, is untested, or else is clean."""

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
    # Only the first attempt of each way keeps its stacks, so a repeat goes by that one.
    ways = [f for f in result.distinct_failures if is_same_failure(f, failure, Sameness.ANY_BUILD)]
    attempts = []
    for one in result.attempts:
        matched = one.failed and any(is_same_failure(one, way, Sameness.REPEAT) for way in ways)
        attempts.append(one.model_copy(update={"matched": matched}))
    return result.model_copy(update={"attempts": attempts})
