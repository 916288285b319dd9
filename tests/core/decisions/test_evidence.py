"""What follows from the records of a repro."""

import pytest
from stories import header

from torchrepro.core.decisions.evidence import Evidence, contradictions, records_of
from torchrepro.core.results.model import Build, Record, Result


def test_evidence_contradicts_a_wrong_header():
    claimed = header('affected = [{fixed = "2.5.0"}]', 'signatures = {outcome = "hang"}')
    common = {"python": "3.12", "platform": "x"}
    records = [
        Record(torch="2.4.0", attempts=3, **common),
        Record(torch="2.5.0", missing_api=True, **common),
    ]
    assert len(contradictions(claimed, Evidence(records=records))) == 3
    records.append(Record(torch="2.6.0", attempts=1, failures=1, **common))
    assert "2.6.0 on 3.12 fails, outside `affected`" in contradictions(
        claimed, Evidence(records=records)
    )


def test_the_nearest_clean_release_is_the_next_one_or_else_the_last_before():
    claimed = header('affected = [{introduced = "2.4.0", fixed = "2.6.0"}]', "unconfirmed = true")
    clean = [Record(torch=v, python="3.12", platform="x", attempts=1) for v in ("2.3.0", "2.6.0")]
    assert Evidence(records=clean).nearest_clean(claimed, "2.4.0", "3.12") == "2.6.0"
    assert Evidence(records=clean[:1]).nearest_clean(claimed, "2.4.0", "3.12") == "2.3.0"


@pytest.mark.parametrize(
    ("stopped", "summary", "is_missing"),
    [
        ("any wording", "any wording", True),
        (None, "this torch has no torch.compile", True),
        (None, "no licence", False),
    ],
)
def test_only_older_results_need_the_wording_to_show_a_missing_api(stopped, summary, is_missing):
    build = Build(python="3.12", torch="2.4.0", platform="linux-x86_64")
    skip = {"status": "skipped", "verdict": "skipped", "skip_kind": "api"}
    result = Result(repro="x", build=build, stopped=stopped, summary=summary, **skip)
    assert any(record.missing_api for record in records_of(result, "run")) is is_missing
