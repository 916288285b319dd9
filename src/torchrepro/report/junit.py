"""JUnit XML. It holds a failure or an error exactly when the exit status is not 0."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from xml.etree.ElementTree import Element, SubElement, indent, tostring

from torchrepro.core.decisions.verdict import COULD_NOT_TELL, FINDING, exit_status, is_finding
from torchrepro.core.results.model import Check, Gate, Result, Results
from torchrepro.report import wording
from torchrepro.report.screen import inert
from torchrepro.report.wording import bisect_facts, finding_facts, headline

# JUnit has no expected failure. As in pytest, it is a skip with a type and a message of its own.
_ELEMENTS = {
    "unexpected": ("failure", "Unexpected"),
    "new": ("failure", "New failure"),
    "affected": ("failure", "Affected"),
    "inconclusive": ("error", "Could not tell"),
    "known": ("skipped", "Known failure"),
    "persisting": ("skipped", "Known failure"),
    "waived": ("skipped", "Waived failure"),
    "not-reproduced": ("skipped", "Not reproduced"),
    "not_comparable": ("skipped", "Not comparable"),
    "unmet": ("skipped", "Not seen in your code"),
    "unknown": ("skipped", "Unknown"),
    "skipped": ("skipped", "Not tried"),
}


def render(results: Results) -> str:
    cases = list(_cases(results))
    is_red = any(case[0].tag in ("failure", "error") for case in cases)
    if not cases or results.errors or not results.complete or (exit_status(results) and not is_red):
        cases.append(_whole(results))
    suites = defaultdict(list)
    for case in cases:
        suites[case.attrib["classname"]].append(case)
    report = Element("testsuites", _totals(cases), name="torchrepro")
    for name, members in suites.items():
        SubElement(report, "testsuite", _totals(members), name=name).extend(members)
    indent(report)
    return f'<?xml version="1.0" encoding="utf-8"?>\n{tostring(report, "unicode")}\n'


def _totals(cases: Sequence[Element]) -> dict[str, str]:
    tags = Counter(case[0].tag for case in cases)
    return {
        "tests": str(len(cases)),
        "failures": str(tags["failure"]),
        "errors": str(tags["error"]),
        "skipped": str(tags["skipped"]),
        "time": f"{sum(float(case.attrib['time']) for case in cases):.3f}",
    }


def _cases(results: Results) -> Iterator[Element]:
    if results.gate:
        yield from _gate(results.gate, results.results)
    elif results.check:
        yield from _check(results.check)
    elif results.made_by == "run":
        for result in results.results:
            yield _case(
                f"torch {result.build.label}" if result.build.torch else result.build.label,
                result.name,
                result.verdict,
                wording.explanation(result),
                [*_failure_lines(result), f"rerun: {result.rerun}" * bool(result.rerun)],
                _seconds([result]),
                "failure" if is_finding(result, results.strict) else None,
            )


def _gate(gate: Gate, results: list[Result]) -> Iterator[Element]:
    by_case = defaultdict(list)
    for result in results:
        by_case[result.suite, result.name].append(result)
    for finding in gate.findings:
        sides = by_case[finding.suite, finding.case]
        lines = [f"{r.side} {r.build.label}: {wording.cell_text(r)}" for r in sides]
        lines += [f"{label}: {text}" for label, text in finding_facts(finding).items()]
        lines += [line for r in sides if r.side == "candidate" for line in _failure_lines(r)]
        lines += [*finding.reports, finding.rerun, finding.bisect]
        seconds = _seconds(sides)
        group = finding.suite or "gate"
        yield _case(group, finding.case, finding.category, finding.explanation, lines, seconds)


def _check(check: Check) -> Iterator[Element]:
    for finding in check.findings:
        state: str = "waived" if finding.repro in check.waived else finding.state
        state = "unmet" if state == "affected" and finding.relevant == [] else state
        lines = [*(finding.relevant or ()), *finding.reports]
        yield _case("check", finding.repro, state, finding.explanation, lines)
    for name, places in (check.missing_api or {}).items():
        yield _case("check", name, "affected", "this torch lacks the name", places)


def _whole(results: Results) -> Element:
    """One case for what belongs to no other: an interruption, an error, a bisection."""
    status, lines = exit_status(results), list(results.errors)
    if bisect := results.bisect:
        lines += [f"{label}: {text}" for label, text in bisect_facts(bisect).items()]
        lines += [
            f"{step.torch}: {step.untested or f'{step.failures} of {step.attempts} failed'}"
            for step in bisect.steps
        ]
    if status == COULD_NOT_TELL or results.errors or not results.complete:
        kind = "inconclusive"
    elif status == FINDING:
        kind = "unexpected"
    else:
        answers = (results.bisect, results.explore, results.rank, results.match, results.reduce)
        kind = "ok" if any(answers) else "skipped"
    return _case("torchrepro", "verdict", kind, headline(results), lines)


def _case(
    group: str,
    name: str,
    kind: str,
    message: str,
    lines: Sequence[str],
    seconds: float = 0,
    tag: str | None = None,
) -> Element:
    case = Element("testcase", classname=_safe(group), name=_safe(name), time=f"{seconds:.3f}")
    if kind in _ELEMENTS:
        usual, title = _ELEMENTS[kind]
        outcome = SubElement(case, tag or usual, type=kind, message=_safe(f"{title}: {message}"))
    else:
        outcome, lines = SubElement(case, "system-out"), [message, *lines]
    outcome.text = _safe("\n".join(filter(None, lines)))
    return case


def _failure_lines(result: Result) -> Iterator[str]:
    for attempt in result.distinct_failures[:3]:
        yield attempt.title
        yield from wording.failure_lines(attempt, most_frames=12, most_stacks=4)
        yield from (f"| {line}" for line in attempt.output.strip().splitlines()[-20:])


def _seconds(results: Sequence[Result]) -> float:
    return sum(a.seconds for r in results for a in (*r.attempts, *r.fresh_retries))


def _safe(text: str) -> str:
    """Jenkins and GitLab publish the file that an attachment tag names."""
    return inert(text).replace("[[ATTACHMENT|", "[[ATTACHMENT |")
