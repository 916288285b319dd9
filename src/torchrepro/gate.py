"""The upgrade gate: run every case on both builds until each is sorted."""

import dataclasses
import datetime
import fnmatch
import shlex
from collections.abc import Sequence
from dataclasses import dataclass

from packaging.version import Version

from torchrepro.cases import Case
from torchrepro.core import verdict
from torchrepro.core.model import Gate, GateFinding, Result, Results
from torchrepro.core.rates import More, Policy
from torchrepro.core.settings import Waiver, waiver_for, waiver_to_paste
from torchrepro.core.sorting import Sorted, sort_case
from torchrepro.core.text import redact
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
        _sort_all(engine, pairs, case_count)
        _try_workarounds(engine, pairs)
    except KeyboardInterrupt:
        results.complete = False
    results.results = [result for pair in pairs for result in pair.results.values()]
    findings = [_finding(pair, waivers) for pair in pairs]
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
        _run_round(engine, wanted)
        wanted = []
        for pair in (pair for pair in pairs if pair.sorted is None):
            outcome = _sort(engine, pair, case_count)
            if isinstance(outcome, Sorted):
                pair.sorted = outcome
            elif not engine.is_out_of_time:
                for side in _SIDES:
                    more = outcome.attempts - len(pair.results[side].attempts)
                    case = dataclasses.replace(pair.cases[side], attempts=more, stop_early=False)
                    wanted += [(pair, side, case)] if more > 0 else []


def _run_round(engine: Engine, wanted: list[tuple[Pair, str, Case]]) -> None:
    # By identity: the cases of a build gated against itself are equal.
    owners = {id(case): (pair, side) for pair, side, case in wanted}
    done = 0

    def note(case: Case, result: Result) -> None:
        nonlocal done
        pair, side = owners[id(case)]
        earlier = pair.results.get(side)
        merged = _merge(earlier, result, engine.options.confidence) if earlier else result
        pair.results[side] = merged.model_copy(update={"side": side})
        done += 1
        engine.provider.progress.status(f"{done} of {len(wanted)} done: {case.name} on the {side}")

    run_cases(engine, [case for _, _, case in wanted], note)


def _merge(earlier: Result, later: Result, confidence: float) -> Result:
    attempts = [*earlier.attempts, *later.attempts]
    merged = earlier.model_copy(update={"attempts": attempts})
    merged.fresh_retries = [*earlier.fresh_retries, *later.fresh_retries]
    merged.status = verdict.status_of(attempts)
    merged.verdict = verdict.verdict_of(attempts, earlier.expected, earlier.unconfirmed)
    merged.summary = verdict.summary_of(attempts, earlier.unconfirmed, confidence)
    if later.verdict == "inconclusive" or not later.attempts:
        merged.verdict, merged.summary = "inconclusive", f"{merged.summary}; then {later.summary}"
    return merged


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
    return sort_case(baseline, candidate, policy, own=target.header is None)


def _try_workarounds(engine: Engine, pairs: Sequence[Pair]) -> None:
    worth_it = [
        pair
        for pair in pairs
        if pair.sorted and pair.sorted.category == "new" and pair.results["candidate"].matches
        if pair.case.target.header and pair.case.target.header.has_workaround_flag
    ]
    cases = [dataclasses.replace(pair.case, workaround=True) for pair in worth_it]
    for pair, result in zip(worth_it, run_cases(engine, cases), strict=True):
        pair.workaround_works = (
            not result.failures if result.status not in ("error", "skipped") else None
        )


def _finding(pair: Pair, waivers: Sequence[Waiver]) -> GateFinding:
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
        finding.bisect = _bisect_command(pair)
        finding.waiver = waiver_to_paste(case.target.id, case.backend, torch, today)
        waiver = waiver_for(waivers, case.target.id, case.backend, torch, today)
        if waiver and waiver.has_expired(today):
            finding.explanation += f"; its waiver expired on {waiver.expires}"
        elif waiver:
            finding.category, finding.waiver = "waived", waiver.reason
    return finding


def _bisect_command(pair: Pair) -> str:
    case, spec = pair.case, pair.case.cell.spec
    good, bad = (parse_version(pair.cases[side].cell.torch or "") for side in _SIDES)
    if bad is None or spec is None:
        return ""
    words = ["torchrepro", "bisect", *case.target.words]
    # Releases and nightlies are not one line; without --good, the search steps back from --bad.
    if (
        good
        and Version(good.public) != Version(bad.public)
        and good.is_devrelease == bad.is_devrelease
    ):
        words += ["--good", good.public]
    words += ["--bad", bad.public, "--python", pair.results["candidate"].build.python_minor]
    words += [] if spec.source.is_default else ["--source", spec.source.name]
    words += [word for requirement in spec.requirements for word in ("--with", requirement)]
    words += ["--backend", case.backend] if case.backend else []
    return shlex.join(map(redact, [*words, *(["--", *case.arguments] if case.arguments else [])]))


def is_named(case: Case, name: str) -> bool:
    name = name.lower()
    return name in (case.backend, case.name.lower()) or fnmatch.fnmatch(
        case.target.id.lower(), name
    )


def _unmet(pairs: Sequence[Pair], required: Sequence[str]) -> list[str]:
    return [
        f"{pair.case.name} is required, but was skipped: {result.summary}"
        for pair in pairs
        if any(is_named(pair.case, name) for name in required)
        and (result := pair.results.get("candidate"))
        and result.status == "skipped"
    ]
