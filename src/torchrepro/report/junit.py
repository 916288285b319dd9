"""A view as JUnit XML. It holds a failure or an error exactly when the exit status is not 0."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from typing import NamedTuple
from xml.etree.ElementTree import Element, SubElement, indent, tostring

from torchrepro.report import wording
from torchrepro.report.screen import inert
from torchrepro.report.view import Card, JUnitCase, View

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


class _Written(NamedTuple):
    """A case as text, since the elements of a large suite would fill the memory."""

    group: str
    tag: str  # of its outcome
    seconds: float
    text: str


def render(view: View) -> str:
    cases = [_written(_element(case)) for case in view.cases or ()]
    is_red = any(case.tag in ("failure", "error") for case in cases)
    if not cases or view.errors or not view.complete or (view.status and not is_red):
        cases.append(_written(_element(_whole(view))))
    suites = defaultdict(list)
    for case in cases:
        suites[case.group].append(case)
    properties = Element("properties")
    for name, value in view.facts:
        SubElement(properties, "property", name=name, value=_safe(value))
    lines = ['<?xml version="1.0" encoding="utf-8"?>', _opening("testsuites", "torchrepro", cases)]
    for number, (name, members) in enumerate(suites.items()):
        lines.append(f"  {_opening('testsuite', name, members)}")
        lines += [_text(properties)] if view.facts and not number else []
        lines += [*(case.text for case in members), "  </testsuite>"]
    return "\n".join([*lines, "</testsuites>", ""])


def _written(case: Element) -> _Written:
    return _Written(case.attrib["classname"], case[0].tag, float(case.attrib["time"]), _text(case))


def _text(element: Element) -> str:
    indent(element, level=2)
    return f"    {tostring(element, 'unicode')}"


def _opening(tag: str, name: str, cases: Sequence[_Written]) -> str:
    tags = Counter(case.tag for case in cases)
    totals = {
        "tests": str(len(cases)),
        "failures": str(tags["failure"]),
        "errors": str(tags["error"]),
        "skipped": str(tags["skipped"]),
        "time": f"{sum(case.seconds for case in cases):.3f}",
    }
    return tostring(Element(tag, totals, name=name), "unicode").removesuffix(" />") + ">"


def _whole(view: View) -> JUnitCase:
    """One case for what belongs to no other, such as an interruption or an error."""
    facts = [card.facts for card in view.blocks if isinstance(card, Card)]
    lines = [f"{label}: {text}" for some in facts for label, text in some.items() if text]
    kind = ("ok" if view.cases is None else "skipped", "unexpected", "inconclusive")[view.status]
    if view.errors or not view.complete:
        kind = "inconclusive"
    return JUnitCase("torchrepro", "verdict", kind, view.headline, [*view.errors, *lines])


def _element(case: JUnitCase) -> Element:
    seconds = sum(a.seconds for r in case.results for a in (*r.attempts, *r.fresh_retries))
    names = {"classname": _safe(case.group), "name": _safe(case.name)}
    element, lines = Element("testcase", names, time=f"{seconds:.3f}"), list(case.lines)
    if case.kind in _ELEMENTS:
        tag, title = _ELEMENTS[case.kind]
        said = {"type": case.kind, "message": _safe(f"{title}: {case.message}")}
        outcome = SubElement(element, "failure" if case.is_finding else tag, said)
    else:
        outcome, lines = SubElement(element, "system-out"), [case.message, *lines]
    for attempt in case.results[-1].distinct_failures[:3] if case.results else ():
        lines += [attempt.title, *wording.failure_lines(attempt, most_frames=12, most_stacks=4)]
        lines += wording.last_lines(attempt, 20)
    outcome.text = _safe("\n".join(filter(None, lines)))
    return element


def _safe(text: str) -> str:
    """Jenkins and GitLab publish the file that an attachment tag names."""
    return inert(text).replace("[[ATTACHMENT|", "[[ATTACHMENT |")
