"""The words that all reports share."""

from collections import Counter

from torchrepro.core.model import Attempt, Result, Results, Stack
from torchrepro.core.signatures import short_name
from torchrepro.core.verdict import COULD_NOT_TELL, FINDING, exit_status

_OUTCOME_WORDS = {"exception": "raises", "exit": "exits"}
_COUNT_WORDS = {
    "unexpected": "unexpected",
    "not-reproduced": "not reproduced",
    "inconclusive": "inconclusive",
    "known": "reproduced as expected",
    "ok": "clean",
    "skipped": "skipped",
}


def needs_attention(result: Result) -> bool:
    return result.verdict in ("unexpected", "not-reproduced", "inconclusive")


def cell_text(result: Result) -> str:
    """A grid cell, such as `crash 3/5`."""
    if not result.attempts:
        return "skipped" if result.status == "skipped" else "error"
    failures = result.distinct_failures
    word = _OUTCOME_WORDS.get(failures[0].outcome, failures[0].outcome) if failures else "clean"
    word = "unproven" if result.unconfirmed and not failures else word
    return f"{word} {result.failures}/{len(result.attempts)}"


def explanation(result: Result) -> str:
    """Why a result needs attention, or what it shows."""
    if result.verdict == "not-reproduced":
        return f"expected to fail here, but did not ({result.summary})"
    if result.verdict == "unexpected" and result.failures > result.matches:
        return f"failed, but not in the way that its header describes ({result.summary})"
    if result.verdict == "unexpected":
        return f"failed where it should be clean ({result.summary})"
    return result.summary


def counts(results: list[Result]) -> str:
    tally: Counter[str] = Counter(result.verdict for result in results)
    return ", ".join(f"{tally[key]} {word}" for key, word in _COUNT_WORDS.items() if tally[key])


def headline(results: Results) -> str:
    """The verdict, in one line."""
    status = exit_status(results)
    prefix = "" if results.complete else "Interrupted, so incomplete. "
    if gate := results.gate:
        if gate.unchanged:
            return "Gate passed: unchanged, not run."
        if gate.new:
            return f"{prefix}Gate blocked: {len(gate.new)} new failure(s)."
        return "Gate passed: no new failure." if status == 0 else f"{prefix}Gate could not tell."
    if check := results.check:
        return (
            f"{check.build.label}: {len(check.affected)} known failure(s) affect it,"
            f" {len(check.unaffected)} do not, {len(check.unknown)} unknown."
        )
    if bisect := results.bisect:
        if not (bisect.good and bisect.bad):
            return f"{prefix}Bisection could not tell."
        fix = bisect.finds == "fix"
        ends = f"{bisect.bad} and {bisect.good}" if fix else f"{bisect.good} and {bisect.bad}"
        vague = "" if bisect.conclusive else "somewhere "
        return f"{prefix}{'Fixed' if fix else 'Broke'} {vague}between {ends}."
    if explore := results.explore:
        values = ", ".join(f"{name} = {value}" for name, value in explore.smallest.items())
        return f"Smallest failing values: {values}." if values else f"{prefix}No values failed."
    word = {FINDING: "Failed", COULD_NOT_TELL: "Could not tell"}.get(status, "Passed")
    tried = any(result.verdict != "skipped" for result in results.results)
    nothing = "" if tried or not results.results else ", so nothing was tried"
    return f"{prefix}{word}: {counts(results.results) or 'nothing ran'}{nothing}."


def stack_lines(stack: Stack, most: int = 64) -> list[str]:
    threads = stack.threads[0] if stack.threads else "a thread"
    threads += f" and {len(stack.threads) - 1} more like it" * (len(stack.threads) > 1)
    lines = [f"{threads}{', holds the GIL' * stack.holds_gil}:"]
    native = [f"{short_name(f.function) or f.function} ({f.library})" for f in stack.native]
    python = [f"{f.function} ({f.file}:{f.line})  {f.source}".rstrip() for f in stack.python]
    for kind, frames in (("native", native), ("Python", python)):
        lines += [f"  {kind}  {frame}" for frame in frames[:most]]
        lines += [f"  {kind}  ... {len(frames) - most} more"] * (len(frames) > most)
    return lines


def failure_lines(attempt: Attempt, most_frames: int = 64, most_stacks: int = 100) -> list[str]:
    """What happened and where, without the title."""
    lines = [f"command: {attempt.command}"] if attempt.command else []
    if attempt.outcome == "hang":
        lines.append(f"{attempt.message}; --timeout allows longer")
    for stack in attempt.stacks[:most_stacks]:
        lines += stack_lines(stack, most_frames)
    if len(attempt.stacks) > most_stacks:
        lines.append(f"{len(attempt.stacks) - most_stacks} more stack(s) are in --json and --html")
    lines += [f"then: {text}" for text in attempt.consequences]
    lines += [f"note: {text}" for text in attempt.notes]
    return lines
