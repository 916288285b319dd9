"""The upgrade gate: run every case on both builds until each is sorted."""

import dataclasses
import datetime
import fnmatch
import threading
from collections.abc import Sequence
from dataclasses import dataclass

from packaging.version import Version

from torchrepro.cases import Case
from torchrepro.core import verdict
from torchrepro.core.model import Gate, GateFinding, Result, Results
from torchrepro.core.rates import More, Policy
from torchrepro.core.settings import Waiver, waiver_for, waiver_to_paste
from torchrepro.core.sorting import Sorted, sort_case
from torchrepro.core.versions import parse_version
from torchrepro.engine import Engine
from torchrepro.schedule import run_cases

_SIDES = ("baseline", "candidate")
_LISTED = ("new", "fixed", "persisting", "inconclusive", "waived", "skipped", "not_comparable")


@dataclass
class Pair:
    """One case on both sides."""

    cases: dict[str, Case]
    results: dict[str, Result] = dataclasses.field(default_factory=dict)
    sorted: Sorted | None = None
    workaround_works: bool | None = None

    @property
    def case(self) -> Case:
        return self.cases["candidate"]


def run_gate(
    engine: Engine,
    pairs: Sequence[Pair],
    *,
    case_count: int,
    waivers: Sequence[Waiver] = (),
    required: Sequence[str] = (),
) -> Results:
    """`case_count` is that of the whole gate, of which `pairs` may be one shard."""
    results = Results(id=engine.id)
    try:
        # The user's own come first, so that a script that cannot start is known at once.
        for in_catalogue in (False, True):
            part = [pair for pair in pairs if pair.case.target.in_catalogue == in_catalogue]
            _sort_all(engine, part, case_count)
        _try_workarounds(engine, pairs)
    except KeyboardInterrupt:
        results.complete = False
    results.results = [result for pair in pairs for result in pair.results.values()]
    findings = [_finding(pair, waivers, engine.options.flags) for pair in pairs]
    results.errors = _unmet(pairs, required)
    if len(pairs) == case_count and all(finding.category == "skipped" for finding in findings):
        results.errors.append("nothing could be tried, so the gate says nothing")
    lists = {name: [f.case for f in findings if f.category == name] for name in _LISTED}
    builds = {
        result.side: result.build
        for result in sorted(results.results, key=lambda r: bool(r.attempts))
    }
    results.gate = Gate.model_validate(
        {
            "passed": not (lists["new"] or lists["inconclusive"] or results.errors)
            and results.complete,
            "findings": findings,
            **lists,
            **{side: builds.get(side) for side in ("baseline", "candidate")},
        }
    )
    return results


def _sort_all(engine: Engine, pairs: Sequence[Pair], case_count: int) -> None:
    """In rounds, each build by build, so that the two need not fit in the cache together."""
    wanted = [(pair, side, pair.cases[side]) for side in _SIDES for pair in pairs]
    while wanted:
        _run_round(engine, wanted, case_count)
        wanted = []
        for pair in (pair for pair in pairs if pair.sorted is None):
            outcome = _sort(engine, pair, case_count)
            assert isinstance(outcome, More)
            for side in _SIDES:
                more = outcome.attempts - len(pair.results[side].attempts)
                case = dataclasses.replace(pair.cases[side], attempts=more, stop_early=False)
                wanted += [(pair, side, case)] if more > 0 else []


def _run_round(engine: Engine, wanted: list[tuple[Pair, str, Case]], case_count: int) -> None:
    """A pair is sorted as soon as both its sides are in, so that an interruption keeps it."""
    # By identity: the cases of a build gated against itself are equal.
    owners = {id(case): (pair, side) for pair, side, case in wanted}
    progress, lock = engine.provider.progress, threading.Lock()

    def note(case: Case, result: Result) -> None:
        with lock:
            pair, side = owners.pop(id(case))
            if earlier := pair.results.get(side):
                result = verdict.extend(earlier, result, engine.options.confidence)
            elif not case.target.in_catalogue and (trouble := _trouble(result)):
                progress.say(f"{case.name} on the {side}: {trouble}")
            pair.results[side] = result.model_copy(update={"side": side})
            if all(other is not pair for other, _ in owners.values()):
                outcome = _sort(engine, pair, case_count)
                pair.sorted = outcome if isinstance(outcome, Sorted) else None
            done = len(wanted) - len(owners)
            progress.status(f"{done} of {len(wanted)} done: {case.name} on the {side}")

    run_cases(engine, [case for _, _, case in wanted], note)


def _trouble(result: Result) -> str | None:
    """What a user should hear at once about a target of their own."""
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
    baseline, candidate = (pair.results[side] for side in _SIDES)
    return sort_case(
        baseline, candidate, policy, own=not (target.header and target.header.signatures)
    )


def _try_workarounds(engine: Engine, pairs: Sequence[Pair]) -> None:
    worth_it = [
        pair
        for pair in pairs
        if pair.sorted and pair.sorted.category == "new" and pair.results["candidate"].matches
        if pair.case.target.header and pair.case.target.header.has_workaround_flag
    ]
    cases = [dataclasses.replace(pair.case, workaround=True) for pair in worth_it]
    for pair, result in zip(worth_it, run_cases(engine, cases), strict=True):
        was_tried = result.status not in ("error", "skipped")
        pair.workaround_works = not result.failures if was_tried else None


def _finding(pair: Pair, waivers: Sequence[Waiver], flags: list[str]) -> GateFinding:
    case, today = pair.case, datetime.date.today()
    counts = "".join(f"; {side}: {result.summary}" for side, result in pair.results.items())
    outcome = pair.sorted or Sorted("inconclusive", f"stopped before it was decided{counts}")
    finding = GateFinding(
        case=case.name,
        category=outcome.category,
        explanation=outcome.explanation,
        confidence=outcome.confidence,
        happens=outcome.failure.title if outcome.failure else "",
    )
    candidate, header = pair.results.get("candidate"), case.target.header
    if candidate is None or outcome.category in ("clean", "skipped"):
        return finding
    torch = candidate.build.torch
    finding.rerun, finding.reports = candidate.rerun, candidate.reports
    if header and outcome.failure and outcome.failure.matched:
        finding.workaround, finding.workaround_works = header.workaround, pair.workaround_works
        finding.nearest_clean = case.target.evidence.nearest_clean(
            header, torch or "", candidate.build.python
        )
    if outcome.category == "new":
        finding.bisect = _bisect_command(pair, flags)
    if outcome.category == "new" or outcome.waivable:
        finding.waiver = waiver_to_paste(case.target.id, case.backend, torch, today)
        named = (waiver_for(waivers, id, case.backend, torch, today) for id in case.target.ids)
        waiver = min(filter(None, named), key=lambda one: one.has_expired(today), default=None)
        if waiver and waiver.has_expired(today):
            finding.explanation += f"; its waiver expired on {waiver.expires}"
        elif waiver:
            finding.category, finding.waiver = "waived", waiver.reason
    return finding


def _bisect_command(pair: Pair, flags: list[str]) -> str:
    case, spec = pair.case, pair.case.cell.spec
    good, bad = (parse_version(pair.cases[side].cell.torch or "") for side in _SIDES)
    if bad is None or spec is None:
        return ""
    python = spec.python if spec.wheel else pair.results["candidate"].build.python_minor
    words = []
    # Releases and nightlies are not one line; without --good, the search steps back from --bad.
    if (
        good
        and Version(good.public) != Version(bad.public)
        and good.is_devrelease == bad.is_devrelease
    ):
        words += ["--good", good.public]
    words += ["--bad", bad.public, "--python", python]
    words += [] if spec.source.is_default else ["--source", spec.source.name]
    if spec.own_file and not case.target.in_catalogue:
        words += ["--project", spec.own_file, *spec.choices]
    return case.command_line("bisect", [*words, *flags])


def is_named(case: Case, name: str) -> bool:
    """Whether `name` is the case's name, one of its ids or a glob of one, or its backend."""
    name, header = name.lower(), case.target.header
    if name in (case.backend, header and header.needs.backend, case.name.lower()):
        return True
    return any(fnmatch.fnmatch(id.lower(), name) for id in case.target.ids)


def _unmet(pairs: Sequence[Pair], required: Sequence[str]) -> list[str]:
    return [
        f"{pair.case.name} is required, but was skipped: {result.summary}"
        for pair in pairs
        if any(is_named(pair.case, name) for name in required)
        and (result := pair.results.get("candidate"))
        and result.status == "skipped"
    ]
