"""Runs every case on both builds, round by round, until each is sorted."""

import dataclasses
import datetime
import functools
import math
import time
from collections.abc import Mapping, Sequence

from torchrepro.commands.context import Context
from torchrepro.commands.gate.answer import GateAnswer
from torchrepro.commands.gate.findings import finding_for, is_named, unmet
from torchrepro.commands.gate.limits import limit_repeats, most_attempts, notes_on_repeats
from torchrepro.commands.gate.model import Gate
from torchrepro.commands.gate.suites import SuiteGate
from torchrepro.commands.gate.waivers import decide
from torchrepro.core.decisions.answers import Answer
from torchrepro.core.decisions.rates import More, Policy
from torchrepro.core.decisions.sorting import Sorted, sort_case
from torchrepro.core.decisions.verdict import NO_TORCH, judge
from torchrepro.core.failures.causes import cause_of
from torchrepro.core.formats.settings import Waiver, waiver_for
from torchrepro.core.results.model import Result
from torchrepro.core.text import counted, storable
from torchrepro.engine.oracle import Oracle, Question
from torchrepro.engine.pairs import SIDES, Pair
from torchrepro.engine.runner import Engine
from torchrepro.engine.upgrade import gone_names, moved_packages

_Round = dict[Question, tuple[Pair, str]]  # what to ask, with the pair and side that it is for
_SHORTEST_TURN = 1  # seconds
_MOST_ANNOUNCED = 10


def run_gate(
    context: Context,
    pairs: Sequence[Pair],
    *,
    case_count: int,
    required: Sequence[str] = (),
    required_tests: Sequence[str] = (),
    only_tests: Mapping[str, list[str]] | None = None,
    repeat_for: float | None = None,
) -> GateAnswer:
    """Sort the pairs. They may be one shard of a gate that has `case_count` cases in all.

    `only_tests` narrows the suites that it names. `repeat_for` limits the user's own scripts.
    """
    engine, waivers = context.engine, context.project.settings.waivers
    results = GateAnswer(id=engine.id, gate=Gate(passed=False))
    is_whole = len(pairs) == case_count
    every = pairs
    suites = [
        SuiteGate(engine, pair, (only_tests or {}).get(pair.case.name))
        for pair in pairs
        if pair.case.target.suite is not None
    ]
    pairs = [pair for pair in pairs if pair.case.target.suite is None]
    limit_repeats(pairs, repeat_for)
    rounds = _Rounds(engine, waivers, case_count)
    try:
        # The user's own come first, so that a script that cannot start is known at once.
        rounds.sort_all([pair for pair in pairs if not pair.case.target.in_catalogue])
        for suite in suites:
            suite.run(case_count, rounds.announce)
        rounds.sort_all([pair for pair in pairs if pair.case.target.in_catalogue])
        _try_workarounds(engine, pairs)
    except KeyboardInterrupt:
        results.complete = False
    pairs = [*(pair for suite in suites for pair in suite.pairs()), *pairs]
    results.results = [result for pair in pairs for result in pair.results.values()]
    context.add_resemblances(results.results)
    flags = engine.options.flags
    findings = results.gate.findings = [finding_for(pair, flags) for pair in pairs]
    results.errors = [*unmet(pairs, required), *(p for suite in suites for p in suite.problems())]
    if suites and results.complete and only_tests is None:
        absent = (n for n in required_tests if not any(is_named(p.case, n) for p in pairs))
        results.errors += [f"{name} is required, but nothing has that name" for name in absent]
    if is_whole and not suites and all(finding.category == "skipped" for finding in findings):
        results.errors.append("nothing could be tried, so the gate says nothing")
    results.notes = notes_on_repeats(pairs, engine.options.confidence)
    results.gate.packages = moved_packages(engine, every)
    # A case that ran knows its build better than one that was skipped.
    ran_last = sorted(results.results, key=lambda result: bool(result.attempts))
    builds = {result.side: result.build for result in ran_last}
    results.gate.baseline, results.gate.candidate = map(builds.get, SIDES)
    decide(results, waivers, datetime.date.today())
    return results


class _Rounds:
    def __init__(self, engine: Engine, waivers: Sequence[Waiver], case_count: int) -> None:
        self._engine, self._progress = engine, engine.progress
        self._case_count = case_count
        self._waivers = waivers
        self._announced = 0
        self._waiting: _Round = {}
        self._following: _Round = {}

    def sort_all(self, pairs: Sequence[Pair]) -> None:
        """Go build by build in each round, so that the two need not fit in the cache together."""
        self._following = {Question(p.cases[side]): (p, side) for side in SIDES for p in pairs}
        shares_a_folder = any(pair.case.is_in_users_folder for pair in pairs)
        while self._following:
            self._waiting, self._following = self._following, {}
            if self._engine.options.budget is None and not shares_a_folder:
                Oracle(self._engine).ask_all(list(self._waiting), self._note)
                continue
            # Each side gets a third of what is left, and what that cuts short goes on next round.
            seconds = max(_SHORTEST_TURN, self._engine.budget.seconds_left / 3)
            ends = time.monotonic() + self._engine.budget.seconds_left
            # The candidate goes first, so that it meets nothing that the baseline left anywhere.
            for side in reversed(SIDES):
                if side == "baseline":
                    self._look_for_gone_names()
                asked = [q for q, (_, its_side) in self._waiting.items() if its_side == side]
                asked.sort(key=lambda question: bool(question.case.made))
                with self._engine.budget.only_for(seconds):
                    Oracle(self._engine).ask_all(asked, functools.partial(self._note, ends=ends))

    def _look_for_gone_names(self) -> None:
        """Where the candidate has failed for want of a name, one run of the baseline will do."""
        for question, (pair, side) in list(self._waiting.items()):
            if question.earlier is None and not pair.case.target.has_signatures:
                failures = pair.results["candidate"].distinct_failures
                pair.gone = gone_names(self._engine, pair, failures)
                if pair.gone and self._engine.options.attempts is None:
                    del self._waiting[question]
                    once = dataclasses.replace(question.case, attempts=1)
                    self._waiting[Question(once)] = (pair, side)

    def _note(self, question: Question, answer: Answer, ends: float = 0) -> None:
        """Sort a pair as soon as both its sides are in, so that an interruption keeps it."""
        pair, side = self._waiting.pop(question)
        result = pair.results[side] = answer.result.model_copy(update={"side": side})
        is_paused = result.ran_out and time.monotonic() < ends
        is_news = not (question.earlier and question.earlier.failures) and not is_paused
        if is_news and not pair.case.target.in_catalogue and (trouble := _trouble(result)):
            self._progress.say(f"{pair.case.name} on the {side}: {trouble}")
        if is_paused:
            earlier = len(question.earlier.attempts) if question.earlier else 0
            made = question.case.made + len(result.attempts) - earlier
            left = question.case.seconds - sum(one.seconds for one in result.attempts[earlier:])
            rest = Question(dataclasses.replace(question.case, made=made, seconds=left), result)
            self._following[rest] = (pair, side)
        if all(other is not pair for other, _ in self._waiting.values()):
            self._settle(pair)
        self._progress.status(f"{len(self._waiting)} to go: {pair.case.name} on the {side} is done")

    def _settle(self, pair: Pair) -> None:
        paused = {side: q for q, (other, side) in self._following.items() if other is pair}
        baseline = pair.results["baseline"]
        # Against a candidate that fails, the baseline need only keep up with it.
        if set(paused) == {"baseline"} and baseline.attempts and pair.results["candidate"].failures:
            del self._following[paused.pop("baseline")]
            baseline.stopped, baseline.ran_out = None, False
            pair.results["baseline"] = judge(baseline, self._engine.options.confidence)
        if paused:
            return
        outcome = _sort(self._engine, pair, self._case_count)
        if isinstance(outcome, More):
            self._following.update(_top_up(pair, outcome))
            return
        pair.sorted = outcome
        if outcome.category == "new":
            self.announce([pair])

    def announce(self, pairs: Sequence[Pair]) -> None:
        """Say what is new, with one line for the tests that share a cause."""
        causes: dict[object, list[str]] = {}
        titles = {}
        for pair in pairs:
            assert pair.sorted and pair.sorted.failure
            cause = cause_of(pair.sorted.failure)
            if not self._is_waived(pair, cause.label):
                causes.setdefault(cause, []).append(pair.case.name)
                titles[pair.case.name] = pair.sorted.failure.title
        for first, *others in causes.values():
            self._announced += 1
            more = f" and {counted(len(others), 'more test')}" if others else ""
            if self._announced <= _MOST_ANNOUNCED:
                self._progress.say(f"New: {first}{more}: {titles[first]}")

    def _is_waived(self, pair: Pair, cause: str) -> bool:
        case, torch = pair.case, pair.results["candidate"].build.torch
        today = datetime.date.today()
        named = (
            waiver_for(self._waivers, id, case.backend, torch, today, cause=cause)
            for id in case.target.ids
        )
        return any(waiver and not waiver.has_expired(today) for waiver in named)


def _top_up(pair: Pair, more: More) -> _Round:
    questions: _Round = {}
    for side, earlier in pair.results.items():
        missing = more.attempts - len(earlier.attempts)
        if missing > 0:
            case = dataclasses.replace(
                pair.cases[side], attempts=missing, seconds=math.inf, stop_early=False
            )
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
        most_attempts=most_attempts(pair),
        gone=pair.gone,
    )
    baseline, candidate = (pair.results[side] for side in SIDES)
    outcome = sort_case(baseline, candidate, policy, own=not target.has_signatures)
    if isinstance(outcome, More) or outcome.category not in ("persisting", "not_comparable"):
        return outcome
    doubt = _doubt(engine, baseline, candidate)
    return Sorted("inconclusive", doubt, outcome.failure, waivable=True) if doubt else outcome


def _doubt(engine: Engine, baseline: Result, candidate: Result) -> str | None:
    """Why a failure on the baseline may not excuse one on the candidate."""
    if not any(attempt.torch_files for attempt in candidate.attempts):
        return NO_TORCH
    changes = [change for attempt in candidate.attempts for change in attempt.changed.items()]
    overwritten = {path for path, how in changes if how == "changed"}
    overwritten -= {path for path, how in changes if how == "made"}
    overwritten -= {path for attempt in baseline.attempts for path in attempt.changed}
    if met := sorted(filter(engine.leftovers.is_state, overwritten)):
        return f"the baseline may only fail because the candidate had changed {storable(met[0])}"
    return None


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
