"""What `check` says of a build that is not run."""

import pytest
from packaging.version import Version

from torchrepro.core.decisions.assessment import assess
from torchrepro.core.decisions.evidence import Evidence
from torchrepro.core.formats.header import Header
from torchrepro.core.results.model import (
    Record,
)

RECORDS = {
    "2.0.0": None,
    "2.2.0": 0,
    "2.4.0+cu121": 3,
    "2.5.0": 0,
    "2.6.0": 3,
    "2.8.0": 0,
    "2.9.0": 0,
}


@pytest.mark.parametrize(
    ("torch", "python", "machine", "expected"),
    [
        ("2.4.0", "3.12.1", "x86_64", "affected, measured: failed 3 of 3"),
        ("2.4.0+cu121", "3.12", None, "affected, measured"),
        (
            "2.4.0+cpu",
            "3.12",
            "x86_64",
            "affected, inferred: failed 3 of 3, measured with 2.4.0+cu",
        ),
        ("2.2.0", "3.12", "aarch64", "unaffected, inferred: failed 0 of 3, measured with 2.2.0 on"),
        ("2.2.0", "3.12", "x86_64", "unaffected, measured: failed 0 of 3"),
        ("2.0.0", "3.12", None, "unaffected, measured: this build lacks the API"),
        ("2.0.0", "3.11", None, "unaffected, inferred: the builds around it lack the API"),
        ("2.5.0", "3.12", None, "affected, inferred: in its range, though 0 of 3 failed"),
        ("2.4.0", "3.11", None, "affected, inferred: it fails on this release with another Python"),
        ("2.4.0", "3.12.9", None, "unaffected, inferred: it does not fail on Python 3.12.9"),
        ("2.8.1", "3.12", None, "unaffected, inferred: it does not fail on 2.8.0 and 2.9.0"),
        ("2.7.0", "3.12", None, "unknown, unknown: the builds on record around it disagree"),
        ("2.4.0.dev20240101", "3.12", None, "unknown, unknown: a nightly near where it changed"),
        ("1.13.1", "3.12", None, "unknown, unknown: older than all evidence"),
        ("2.10.0", "3.12", None, "unknown, unknown: newer than all evidence"),
    ],
)
def test_what_the_evidence_says(torch, python, machine, expected):
    ranges = {"introduced": "2.4.0", "fixed": "2.8.0", "python": "<3.12.9"}
    header = Header(affected=ranges, signatures={"outcome": "crash"})
    records = [
        Record(
            torch=version, python="3.12", platform="linux-x86_64", missing_api=failures is None
        ).model_copy(update={} if failures is None else {"failures": failures, "attempts": 3})
        for version, failures in RECORDS.items()
    ]
    said = assess(header, Evidence(records=records), Version(torch), python, machine)
    assert f"{said.state}, {said.basis}: {said.explanation}".startswith(expected)
    assert assess(header, Evidence(), Version(torch), python).state == "unknown"


@pytest.mark.parametrize(
    ("torch", "python", "is_untried"),
    [("2.2.2", "3.12", True), ("2.2.0", "3.12", True), ("2.2.2", "3.11", False)],
)
def test_a_python_that_the_api_refuses_was_not_tried(torch, python, is_untried):
    tried = [("2.1.2", "3.11", 0), ("2.2.2", "3.11", 0), ("2.4.0", "3.12", 1)]
    records = [Record(torch=t, python=p, platform="x", attempts=1, failures=k) for t, p, k in tried]
    records.append(Record(torch="2.2.2", python="3.12", platform="x", missing_api=True))
    header = Header(affected={"introduced": "2.4.0"}, signatures={"outcome": "crash"})
    said = assess(header, Evidence(records=records), Version(torch), python)
    assert (said.is_untried, said.state) == (is_untried, "unknown" if is_untried else "unaffected")
