"""The time that the repeats of the user's own scripts may take, and what they then rule out."""

from collections.abc import Sequence
from dataclasses import replace
from math import inf

from torchrepro.core.decisions.rates import LOOKS
from torchrepro.core.decisions.statistics import attempts_for, rate_ruled_out
from torchrepro.core.decisions.verdict import COMMON_RACE, how_often, note_on_few_attempts
from torchrepro.core.text import percent
from torchrepro.engine.pairs import Pair

_ENOUGH_IF_STEADY = LOOKS[1]  # attempts on each side, which a failure gets whatever they take
_LONGER_FOR_A_FAILURE = 10


def limit_repeats(pairs: Sequence[Pair], seconds: float | None) -> None:
    """A rate on record says how many attempts are needed, and warm ones cost next to nothing."""
    for pair in pairs:
        target = pair.case.target
        is_exempt = target.in_catalogue or (target.header and target.header.warm)
        if seconds and not (is_exempt or target.evidence.failure_rate(pair.case.backend)):
            pair.cases = {side: replace(case, seconds=seconds) for side, case in pair.cases.items()}


def most_attempts(pair: Pair) -> float:
    """How often there is time to run a script on each side, once it has failed on one."""
    each = max((one.seconds for side in pair.results.values() for one in side.attempts), default=0)
    fit = _LONGER_FOR_A_FAILURE * pair.case.seconds / each if each else inf
    return max(fit, _ENOUGH_IF_STEADY)


def notes_on_repeats(pairs: Sequence[Pair], confidence: float) -> list[str]:
    """Say what is left open: for each script that the time cut short, and for the rest."""
    enough, notes, others = attempts_for(COMMON_RACE, confidence), [], []
    for pair in pairs:
        if pair.sorted is None:
            continue
        candidate, limit = pair.results["candidate"], pair.cases["candidate"].seconds
        count, is_clean = len(candidate.attempts), pair.sorted.category == "clean"
        if is_clean and limit == inf:
            others.append(candidate)
        elif is_clean and 0 < count < enough:
            notes.append(
                f"{candidate.name} ran {how_often(count)} on the candidate, since repeats stop at"
                f" {limit:g} s. That only rules out a failure rate above"
                f" {percent(rate_ruled_out(count, confidence))}. Ask for more with --repeat-for,"
                f" or with --min-rate {COMMON_RACE} for {enough} runs."
            )
        elif _ran_out_of_time(pair):
            notes.append(
                f"{candidate.name} is undecided after {count} runs, since the repeats of a failure"
                f" stop at {_LONGER_FOR_A_FAILURE * limit:g} s. Ask for more with --repeat-for."
            )
    return notes + note_on_few_attempts(others, confidence)


def _ran_out_of_time(pair: Pair) -> bool:
    is_too_few = pair.sorted and pair.sorted.category == "inconclusive" and pair.sorted.confidence
    return bool(is_too_few) and most_attempts(pair) < LOOKS[-1]
