"""How a comparison is refused, judged and shown. tests/real has comparisons on real builds."""

import datetime
import json

import junitparser
import pytest
from standin import torch_wheel

from torchrepro.commands.compare.answer import CompareAnswer
from torchrepro.commands.compare.model import Calls, Comparison, Course, JobCompared, Spent
from torchrepro.core.comparison.ratios import ratio_of
from torchrepro.core.formats.settings import Waiver
from torchrepro.core.results.differences import difference
from torchrepro.core.results.model import Build

HOSTILE = "<img src=x onerror=alert(1)>\x1b[2J"
TODAY = datetime.date(2027, 1, 1)


def answer(*kinds, compared=5):
    calls = Calls(seen=90, distinct=6, compared=compared)
    course = Course(outcome="part", summary="part at job.py:3", parts_at=0.5)
    course.curve = [(0, 1e-6), (1e-7, 1e-6), (0.2, 1e-5)]
    job = JobCompared(target="job", calls=calls, course=course)
    job.time = job.memory = ratio_of([2, 2.1, 2], [2, 2, 2.2], 1.25, 0.5)
    job.startup = job.startup_memory = (1, 2)
    job.spent = [Spent(function="torch.mm", where=HOSTILE, before=1, after=2)]
    comparison = Comparison(calls=calls, jobs=[job], candidate=Build(python="3.12", torch="2.9.0"))
    for kind in kinds:
        comparison.add(difference("torch.mm", kind, [("job.py", 3, HOSTILE)], "It differs"))
    comparison.leave_out("torch.sum", "it takes a sparse tensor", 1)
    comparison.apply([], TODAY)
    return CompareAnswer(compare=comparison)


@pytest.mark.parametrize(
    ("kind", "status"),
    [
        *((kind, 1) for kind in ("values", "raises", "crashes", "diverges", "checkpoint")),
        *(("slower", 1), ("memory", 1), ("random", 0), ("warning", 0)),
    ],
)
def test_which_kinds_block_in_the_status_and_in_junit(kind, status):
    found = answer(kind)
    report = junitparser.JUnitXml.fromstring(found.render("junit").encode())
    assert (found.exit_status, report.failures) == (status, status)


def test_nothing_compared_is_no_pass():
    assert (answer().exit_status, answer(compared=0).exit_status) == (0, 2)


def test_a_waiver_holds_for_its_id_and_torch_until_it_expires():
    found = answer("slower", "memory")
    waiver = Waiver(repro="torch.mm:slower", reason="ok", torch="==2.9.0", expires="2027-01-01")
    for today, blocking in [(TODAY, 1), (TODAY + datetime.timedelta(1), 2)]:
        found.compare.apply([waiver], today)
        assert len(found.compare.blocking) == blocking
    assert 'repro = "torch.mm:slower"' in found.compare.differences[0].waiver


def test_a_stored_comparison_shows_its_lines_as_text_and_what_was_left_out(cli):
    cli.write("stored.json", answer("values", "warning").to_json())
    done = cli("report", "stored.json", "--markdown", "report.md")
    assert done.status == 1
    assert done.output.index("torch.mm:values: It differs") < done.output.index("Peak memory")
    assert "job.py:3  <img src=x onerror=alert(1)>\\x1b[2J" in done.output
    assert "torch.sum (1 call): it takes a sparse tensor" in done.output
    assert "it takes a sparse tensor" in (cli.folder / "report.md").read_text()
    assert done.data["compare"] == json.loads(answer("values", "warning").to_json())["compare"]


def test_a_torch_before_2_is_refused_before_it_is_installed(cli, index):
    for version in ("1.13.1", "2.0.1"):
        torch_wheel(cli.wheels, version)
    done = cli("compare", cli.script(), "--from=1.13.1", "--to=2.0.1", "--python", cli.python)
    assert (done.status, index.downloads()) == (2, [])
    assert "from torch 2.0 on, and not on 1.13.1" in done.output


@pytest.mark.parametrize(
    ("words", "said"),
    [
        (["compare"], "name a job"),
        (["compare", "job.py", "-o", "job.py"], "job.py is no folder"),
        (["compare", "job.py", "--max-slowdown=0.25"], "a factor above 1"),
        (["gate", "job.py", "--timing-runs=2"], "--timing-runs has no effect without --compare"),
        (["gate", "nested_profilers", "--compare"], "--compare needs a job of yours"),
    ],
)
def test_a_request_that_cannot_be_met_is_refused(cli, words, said):
    cli.script()
    done = cli(*words, "--from=2.0.1", "--to=2.1.0")
    assert (done.status, said in done.output) == (2, True)
