"""Runs every case on both builds, round by round, until each is sorted."""

import dataclasses
from collections.abc import Sequence

from torchrepro.commands.gate.findings import finding_for, unmet
from torchrepro.commands.gate.pairs import SIDES, Pair
from torchrepro.core.answers import Answer
from torchrepro.core.model import Gate, Result, Results
from torchrepro.core.rates import More, Policy
from torchrepro.core.settings import Waiver
from torchrepro.core.sorting import Sorted, sort_case
from torchrepro.engine.oracle import Oracle, Question
from torchrepro.engine.runner import Engine

_LISTED = ("new", "fixed", "persisting", "inconclusive", "waived", "skipped", "not_comparable")

_Round = dict[Question, tuple[Pair, str]]  # what to ask, with the pair and side that it is for


def run_gate(
    engine: Engine,
    pairs: Sequence[Pair],
    *,
    case_count: int,
    waivers: Sequence[Waiver] = (),
    required: Sequence[str] = (),
) -> Results:
    """Sort the pairs. They may be one shard of a gate that has `case_count` cases in all."""
    results = Results(command="gate", id=engine.id)
    try:
        # The user's own come first, so that a script that cannot start is known at once.
        for in_catalogue in (False, True):
            part = [pair for pair in pairs if pair.case.target.in_catalogue == in_catalogue]
            _sort_all(engine, part, case_count)
        _try_workarounds(engine, pairs)
    except KeyboardInterrupt:
        results.complete = False
    results.results = [result for pair in pairs for result in pair.results.values()]
    findings = [finding_for(pair, waivers, engine.options.flags) for pair in pairs]
    results.errors = unmet(pairs, required)
    if len(pairs) == case_count and all(finding.category == "skipped" for finding in findings):
        results.errors.append("nothing could be tried, so the gate says nothing")
    lists = {name: [f.case for f in findings if f.category == name] for name in _LISTED}
    # A case that ran knows its build better than one that was skipped.
    ran_last = sorted(results.results, key=lambda result: bool(result.attempts))
    builds = {result.side: result.build for result in ran_last}
    is_open = lists["new"] or lists["inconclusive"] or results.errors or not results.complete
    results.gate = Gate(
        passed=not is_open,
        findings=findings,
        baseline=builds.get("baseline"),
        candidate=builds.get("candidate"),
        **lists,
    )
    return results


def _sort_all(engine: Engine, pairs: Sequence[Pair], case_count: int) -> None:
    """Go build by build in each round, so that the two need not fit in the cache together."""
    asking = {Question(pair.cases[side]): (pair, side) for side in SIDES for pair in pairs}
    while asking:
        asking = _run_round(engine, asking, case_count)


def _run_round(engine: Engine, asking: _Round, case_count: int) -> _Round:
    """Ask these questions, and return those of the next round.

    A pair is sorted as soon as both its sides are in, so that an interruption keeps it.
    """
    progress = engine.provider.progress
    waiting: _Round = dict(asking)
    following: _Round = {}

    def note(question: Question, answer: Answer) -> None:
        pair, side = waiting.pop(question)
        pair.results[side] = answer.result.model_copy(update={"side": side})
        is_news = question.earlier is None and not pair.case.target.in_catalogue
        if is_news and (trouble := _trouble(answer.result)):
            progress.say(f"{pair.case.name} on the {side}: {trouble}")
        if all(other is not pair for other, _ in waiting.values()):
            outcome = _sort(engine, pair, case_count)
            if isinstance(outcome, Sorted):
                pair.sorted = outcome
            else:
                following.update(_top_up(pair, outcome))
        done = len(asking) - len(waiting)
        progress.status(f"{done} of {len(asking)} done: {pair.case.name} on the {side}")

    Oracle(engine).ask_all(list(asking), note)
    return following


def _top_up(pair: Pair, more: More) -> _Round:
    questions: _Round = {}
    for side, earlier in pair.results.items():
        missing = more.attempts - len(earlier.attempts)
        if missing > 0:
            case = dataclasses.replace(pair.cases[side], attempts=missing, stop_early=False)
            questions[Question(case, earlier)] = (pair, side)
    return questions


def _trouble(result: Result) -> str | None:
    """Say what went wrong with a result, if anything did."""
    if result.failures:
        return result.distinct_failures[0].title
    return result.summary if result.status == "error" else None


def _sort(engine: Engine, pair: Pair, case_count: int) -> Sorted | More:
    target = pair.case.target
    on_record = target.evidence.failure_rate(pair.case.backend) is not None
    policy = Policy(
        confidence=engine.options.confidence,
        cases=case_count,
        exact=engine.options.attempts is not None,
        steady=bool(target.header and not target.header.race and on_record),
    )
    baseline, candidate = (pair.results[side] for side in SIDES)
    return sort_case(baseline, candidate, policy, own=not target.has_signatures)


def _try_workarounds(engine: Engine, pairs: Sequence[Pair]) -> None:
    """Run the workaround of each new failure that has one, on the candidate."""
    asking = {}
    for pair in pairs:
        header = pair.case.target.header
        is_new = pair.sorted is not None and pair.sorted.category == "new"
        if is_new and pair.results["candidate"].matches and header and header.has_workaround_flag:
            asking[Question(dataclasses.replace(pair.case, workaround=True))] = pair

    def note(question: Question, answer: Answer) -> None:
        if answer.result.status not in ("error", "skipped"):
            asking[question].workaround_works = not answer.result.failures

    Oracle(engine).ask_all(list(asking), note)
