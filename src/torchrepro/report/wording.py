"""The words that all reports share."""

import itertools
import re
from collections import Counter
from collections.abc import Sequence
from typing import TypeVar

from torchrepro.core.decisions.verdict import COULD_NOT_TELL, FINDING, exit_status
from torchrepro.core.failures.signatures import is_interpreter
from torchrepro.core.gating import by_reason
from torchrepro.core.results.frames import installed_name
from torchrepro.core.results.model import (
    Attempt,
    Bisect,
    Check,
    Gate,
    GateFinding,
    Places,
    Resemblance,
    Result,
    Results,
    Stack,
    Triage,
)
from torchrepro.core.text import counted, percent

COMMANDS_WITH_A_VERDICT = (
    "run",
    "gate",
    "check",
    "rank",
    "bisect",
    "match",
    "reduce",
    "triage",
    "explore",
)
RANK_ORDER = (
    "Fewest missing names first, then fewest failures that your code can meet, then fewest in all,"
    " then the newest. An unknown failure counts as one."
)
GATE_SECTIONS = {
    "new": "New",
    "inconclusive": "Inconclusive",
    "waived": "Waived",
    "skipped": "Not tried",
    "not_comparable": "Not comparable",
    "fixed": "Fixed",
    "persisting": "Persisting",
}

Listed = TypeVar("Listed", Result, GateFinding)

_MOST_PLACES = 4
_URL = re.compile(r"(?a)https://[\w./#?=%+~-]{1,300}")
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
    outcomes = dict.fromkeys(_OUTCOME_WORDS.get(one.outcome, one.outcome) for one in failures)
    word = "+".join(outcomes) or "clean"
    word = "unproven" if result.unconfirmed and not failures else word
    return f"{word} {result.failures}/{len(result.attempts)}"


def explanation(result: Result) -> str:
    """Why a result needs attention, or what it shows."""
    if result.verdict == "not-reproduced":
        return f"expected to fail here, but did not ({result.summary})"
    if result.verdict == "unexpected" and result.failures > result.matches:
        return f"failed, but not in the way that its header describes ({result.summary})"
    if result.verdict == "unexpected" and result.after:
        return f"failed after {', '.join(result.after)}, and not alone ({result.summary})"
    if result.verdict == "unexpected":
        return f"failed where it should be clean ({result.summary})"
    return result.summary


def counts(results: list[Result]) -> str:
    tally: Counter[str] = Counter(result.verdict for result in results)
    return ", ".join(f"{tally[key]} {word}" for key, word in _COUNT_WORDS.items() if tally[key])


def headline(results: Results) -> str:
    """The verdict, in one line."""
    if results.cells is not None:
        return f"A plan of {counted(len(results.cells), 'cell')}; nothing ran."
    if results.made_by not in COMMANDS_WITH_A_VERDICT:
        return f"The answer of `{results.made_by}`, which judges nothing."
    if results.shard is None:
        return _verdict(results)
    is_empty = results.complete and not (results.results or results.gate)
    verdict = "It has no cases." if is_empty else _verdict(results)
    return f"Shard {results.shard.index}/{results.shard.count}. {verdict}"


def _verdict(results: Results) -> str:
    status = exit_status(results)
    prefix = "" if results.complete else "Interrupted, so incomplete. "
    if gate := results.gate:
        if gate.unchanged:
            return "Gate passed: unchanged, not run."
        if gate.new:
            return f"{prefix}Gate blocked: {counted(len(gate.new), 'new failure')}."
        waived = f", except {len(gate.waived)} waived" * bool(gate.waived)
        passed = f"Gate passed: no new failure{waived}."
        return passed if status == 0 else f"{prefix}Gate could not tell."
    if match := results.match:
        if status == 0:
            return f"It looks like {match.candidates[0].repro}. A resemblance is no diagnosis."
        return "Could not tell: no known failure fits well."
    if triage := results.triage:
        what = f"It looks like {triage.known}" if triage.known else "It is no known failure"
        return f"{prefix}{what}. Wrote {' and '.join(triage.files)}."
    if reduce := results.reduce:
        state = "confirmed in a fresh interpreter" if reduce.confirmed else "NOT confirmed"
        early = "" if reduce.finished else " It was cut short; more --budget may shrink it further."
        return (
            f"{reduce.lines_before} lines to {reduce.lines_after} in {reduce.path}, {state}.{early}"
        )
    if rank := results.rank:
        best = rank.releases[0]
        return f"First of {len(rank.releases)}: {best.torch}, by the failures on record."
    if check := results.check:
        return f"{check.build.label}: {_standing(check)} {len(check.unknown)} unknown."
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


def _standing(check: Check) -> str:
    failures, clear = counted(len(check.affected), "known failure"), len(check.unaffected)
    if check.relevant is None:
        affect = "affects" if len(check.affected) == 1 else "affect"
        return f"{failures} {affect} it, {clear} {'does' if clear == 1 else 'do'} not,"
    return (
        f"your code can meet {len(check.relevant)} of its {failures},"
        f" and uses {counted(len(check.missing_api or ()), 'name')} that it lacks."
    )


def finding_facts(finding: GateFinding) -> dict[str, str]:
    tried = {True: "seen to work", False: "did NOT work", None: "not tried"}
    facts = {
        "Happens": finding.happens,
        "After": ", ".join(finding.after),
        "Ways": "\n".join(finding.ways),
        "Resembles": "\n".join(resemblance_lines(finding.resembles[:2])),
        "Your code": finding.relevant is not None
        and (places(finding.relevant) or "not seen to use what this needs, which is no proof"),
        "Confidence": finding.confidence
        and f"{percent(finding.confidence)} that the builds really differ here",
        "Workaround": finding.workaround
        and f"{finding.workaround} ({tried[finding.workaround_works]} on the candidate)",
        "Clean in": finding.nearest_clean,
        "Waived": finding.category == "waived" and finding.waiver,
    }
    return {label: text for label, text in facts.items() if text}


def resemblance_lines(candidates: Sequence[Resemblance]) -> list[str]:
    lines = []
    for one in candidates:
        lines += [f"{one.repro} ({one.strength}): {one.title}", f"  because of {one.because}"]
        lines += [f"  workaround: {one.workaround or 'none is known'}"]
        lines += [f"  fixed in: {one.fixed or 'no release on record'}"]
        lines += [f"  {url}" for url in one.reports[:1]]
    return lines


def triage_findings(triage: Triage) -> list[str]:
    """What the searches of the releases found, one sentence each."""
    said = []
    for search in triage.searches:
        failing = [step.torch for step in search.steps if step.failures]
        doubt = "" if search.conclusive else ", with releases between them not settled"
        if search.good and search.finds == "fix":
            said.append(f"It fails on {search.bad} and no longer on {search.good}{doubt}.")
        elif search.good:
            said.append(f"It does not fail on {search.good} and does on {search.bad}{doubt}.")
        elif failing:
            end = f"newest, {failing[-1]}" if search.finds == "fix" else f"oldest, {failing[0]}"
            said.append(f"Of the releases that could be tried, it fails on the {end}.")
    return said


def places(found: list[str]) -> str:
    more = len(found) - _MOST_PLACES
    return ", ".join(found[:_MOST_PLACES]) + f" and {more} more" * (more > 0)


def missing_lines(missing: Places | None) -> list[str]:
    return [f"{name}: {places(found)}" for name, found in (missing or {}).items()]


def first_tests(items: Sequence[Listed], most: int = 10) -> tuple[list[Listed], int]:
    """Keep all but the tests past the first few, and count those that are left out."""
    tests = [item for item in items if item.suite]
    dropped = set(map(id, tests[most:]))
    return [item for item in items if id(item) not in dropped], len(dropped)


def section_of(gate: Gate, category: str) -> list[GateFinding]:
    return [finding for finding in gate.findings if finding.category == category]


def once_per_reason(findings: Sequence[GateFinding]) -> list[GateFinding]:
    """Of the tests that were not tried for one reason, the first stands for all."""
    shown = []
    for first, *rest in by_reason(findings):
        more = f" (and {counted(len(rest), 'more test')}, for the same reason)" if rest else ""
        shown.append(first.model_copy(update={"explanation": first.explanation + more}))
    return shown


def bisect_facts(bisect: Bisect) -> dict[str, str]:
    facts = {
        "Target": bisect.target,
        "Failure": bisect.happens,
        "Signature": bisect.signature,
        "Python": bisect.python,
        "Good build": bisect.good,
        "Good commit": bisect.good_revision,
        "Bad build": bisect.bad,
        "Bad commit": bisect.bad_revision,
        "Commits between": bisect.compare_url,
        "Could not be tested": ", ".join(bisect.untested),
        "Confidence": bisect.good
        and bisect.bad
        and f"{percent(bisect.confidence)} that the change lies between these builds",
    }
    return {label: text for label, text in facts.items() if text}


def is_link(text: str) -> bool:
    return _URL.fullmatch(text) is not None


def stack_lines(stack: Stack, most: int = 64) -> list[str]:
    threads = stack.threads[0] if stack.threads else "a thread"
    threads += f" and {len(stack.threads) - 1} more like it" * (len(stack.threads) > 1)
    lines = [f"{threads}{', holds the GIL' * stack.holds_gil}:"]
    # Past the first few, the interpreter's own frames only repeat the Python stack.
    shown = [f for i, f in enumerate(stack.native) if i < 4 or not is_interpreter(f)]
    native = [f"{frame.function} ({frame.library})" for frame in shown]
    python = [
        f"{f.function} ({installed_name(f.file) or f.file}:{f.line})  {f.source}".rstrip()
        for f in stack.python
    ]
    for kind, frames in (("native", _folded(native)), ("Python", _folded(python))):
        lines += [f"  {kind}  {frame}" for frame in frames[:most]]
        lines += [f"  {kind}  ... {len(frames) - most} more"] * (len(frames) > most)
    return lines


def _folded(frames: list[str]) -> list[str]:
    """A runaway recursion would push out the frames that say where it began."""
    lines = []
    for frame, run in itertools.groupby(frames):
        count = len(list(run))
        lines += [frame] * count if count < 4 else [frame, f"... {count - 1} more times"]
    return lines


def failure_lines(attempt: Attempt, most_frames: int = 64, most_stacks: int = 100) -> list[str]:
    """What happened and where, without the title."""
    lines = [f"command: {attempt.command}"] if attempt.command else []
    if frame := attempt.users_frame:
        lines.append(f"your line: {frame.file}:{frame.line}  {frame.source}".rstrip())
    if attempt.outcome == "hang":
        lines.append(f"{attempt.message}; --timeout allows longer")
    for stack in attempt.stacks[:most_stacks]:
        lines += stack_lines(stack, most_frames)
    if (more := len(attempt.stacks) - most_stacks) > 0:
        lines.append(f"--json and --html have {counted(more, 'more stack')}")
    lines += [f"then: {text}" for text in attempt.consequences]
    lines += [f"note: {text}" for text in attempt.notes]
    return lines
