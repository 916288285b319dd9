"""The rule for passing: from attempts to a verdict.

A case passes only on positive evidence: it was tried as often as was wanted, and nothing failed.
An attempt without a failure counts as a try only if the target started, loaded the build's torch,
was watched throughout and reached its real end. Whoever finds one of these missing says so in
`Attempt.unwatched`, and `admit` then stops the case. A failure that was seen stands, whatever came
after it.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

from torchrepro.core.decisions.statistics import attempts_for, rate_ruled_out
from torchrepro.core.text import percent

if TYPE_CHECKING:  # a supervisor imports this module, and starts sooner without pydantic
    from torchrepro.core.results.model import Attempt, Result, Status, Verdict

NOTHING_WRONG, FINDING, COULD_NOT_TELL = 0, 1, 2
CANNOT_RUN_HERE = 77  # a script's exit status
COMMON_RACE = 0.1
OUT_OF_TIME = "the budget ended"
INTERRUPTED = "it was interrupted"
NO_TORCH = "it never loaded this build's torch, so it says nothing about it"
LACKS_API = "this torch has no "  # how a script's last line says that an API is missing


def admit(result: Result, attempts: list[Attempt], attempt: Attempt) -> None:
    """Add an attempt to `attempts`, unless it shows nothing; that stops the case."""
    if attempt.outcome == "exit" and attempt.exit_status == CANNOT_RUN_HERE:
        said = attempt.output.strip().rpartition("\n")[2][:200]
        result.stopped = said or "the script cannot run here"
        result.skip_kind = "api" if said.startswith(LACKS_API) else "other"
    elif attempt.unwatched and not attempt.failed:
        result.stopped = attempt.unwatched
    else:
        attempts.append(attempt)


def judge(result: Result, confidence: float) -> Result:
    """The result with the status, verdict and summary that its attempts have earned."""
    attempts, skip_kind = result.attempts, result.skip_kind
    if not result.failures and (result.stopped or not attempts):
        status: Status = "skipped" if skip_kind else "error"
        verdict: Verdict = "skipped" if skip_kind else "inconclusive"
        summary = result.stopped or "it never ran"
        if attempts:
            summary = f"0 of {len(attempts)}, and then {summary}"
    else:
        status, skip_kind = status_of(attempts), None
        verdict = verdict_of(attempts, result.expected, result.unconfirmed)
        summary = summary_of(attempts, result.unconfirmed, confidence)
        if retries := result.fresh_retries:
            failed = sum(attempt.failed for attempt in retries)
            summary += f" warm; {failed} of {len(retries)} fresh"
            if not (failed or result.stopped):
                verdict = "inconclusive"
                summary += ", so the fork may be to blame; rerun with --fresh"
        if result.stopped:
            summary += f"; then {result.stopped}"
    earned = {"status": status, "verdict": verdict, "summary": summary, "skip_kind": skip_kind}
    return result.model_copy(update=earned)


def extend(earlier: Result, later: Result, confidence: float) -> Result:
    """One result for two runs of the same case."""
    both = {
        "attempts": [*earlier.attempts, *later.attempts],
        "fresh_retries": [*earlier.fresh_retries, *later.fresh_retries],
        "stopped": later.stopped,
        "ran_out": later.ran_out,
        "skip_kind": later.skip_kind,
    }
    return judge((earlier if earlier.attempts else later).model_copy(update=both), confidence)


def status_of(attempts: Sequence[Attempt]) -> Status:
    if any(attempt.matched for attempt in attempts):
        return "reproduced"
    return "other-failure" if any(attempt.failed for attempt in attempts) else "clean"


def verdict_of(attempts: Sequence[Attempt], expected: bool | None, unconfirmed: bool) -> Verdict:
    if any(attempt.failed and not attempt.matched for attempt in attempts):
        return "unexpected"
    if any(attempt.matched for attempt in attempts):
        return "unexpected" if expected is False else "known"
    if unconfirmed:
        return "skipped"
    return "not-reproduced" if expected else "ok"


def summary_of(attempts: Sequence[Attempt], unconfirmed: bool, confidence: float) -> str:
    count = len(attempts)
    matched = sum(attempt.matched for attempt in attempts)
    others = sum(attempt.failed for attempt in attempts) - matched
    if others:
        return f"{matched} of {count}, and {others} failed in another way"
    if matched:
        return f"{matched} of {count}"
    if unconfirmed:
        return f"0 of {count}, which proves nothing: this repro has not been seen failing yet"
    return f"0 of {count}: a rate above {percent(rate_ruled_out(count, confidence))} is unlikely"


def note_on_few_attempts(results: Sequence[Result], confidence: float) -> list[str]:
    """Say what the user's own clean targets rule out, if a common race could have been missed."""
    clean = [r for r in results if r.status == "clean" and r.area is None]
    fewest = min(clean, key=lambda result: len(result.attempts), default=None)
    enough = attempts_for(COMMON_RACE, confidence)
    if fewest is None or len(fewest.attempts) >= enough:
        return []
    count, rate = len(fewest.attempts), percent(rate_ruled_out(len(fewest.attempts), confidence))
    what = "Each clean test" if fewest.suite else fewest.name
    where = " on each side" if fewest.side else ""
    ran = how_often(count)
    return [
        f"{what} ran {ran}{where}, which only rules out a failure rate above {rate}. Ask for more"
        f" with --attempts {enough} or --min-rate {COMMON_RACE}."
    ]


def how_often(count: int) -> str:
    return "once" if count == 1 else f"{count} times"


def is_finding(result: Result, strict: bool) -> bool:
    """Whether this result makes a run exit 1."""
    return result.verdict == "unexpected" or (strict and result.verdict == "not-reproduced")
