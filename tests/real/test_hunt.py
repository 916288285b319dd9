"""`hunt` from end to end. With these seeds, each finding comes in a function's first calls."""

import signal
from pathlib import Path

FROM_AND_TO = ["--from=2.3.1", "--to=2.16.0", "--python=3.12"]


def by_id(answer):
    return {one["id"]: one for one in answer["hunt"]["differences"]}


def test_two_builds_differ_in_what_the_users_code_calls(project):
    job = project.write("job.py", "import torch\n\nloss = torch.trace(x.clamp(min=0))\n")
    flags = ["--code=job.py", "--budget=3", "--seed=1", "--jobs=1", "-o", "out"]
    status, answer, _ = project("hunt", *FROM_AND_TO, *flags)
    found = by_id(answer)
    trace, clamp = found["torch.trace:gradient"], found["torch.clamp:gradient"]
    assert (status, answer["hunt"]["functions"], answer["errors"]) == (1, 2, [])
    assert (trace["wrong"], trace["known"]) == ("baseline", "trace_gradient_tall_matrix")
    assert (clamp["wrong"], clamp["known"], clamp["where"]) == (None, None, [f"{job}:3"])
    assert "no derivative there" in clamp["reference"]
    script = (project.folder / clamp["script"]).read_text()
    report = (project.folder / clamp["report"]).read_text()
    assert len(script.splitlines()) <= 10
    assert script in report
    assert "job.py" not in report


def test_an_overwritten_input_is_known_without_a_reference(project):
    flags = ["--function=cov", "--budget=3", "--seed=1", "--jobs=1"]
    found = by_id(project("hunt", *FROM_AND_TO, *flags)[1])["torch.cov:input"]
    assert (found["wrong"], found["known"]) == (None, "cov_zeroes_its_input")


def test_a_known_crash_of_one_build_is_no_finding_and_ctrl_c_keeps_it(project):
    flags = ["--torch=2.0.1", "--python=3.10", "--seed=1", "--jobs=1", "--function=pdist"]
    status, answer, _ = project("hunt", *flags, "--budget=3", "-o", "out")
    assert (status, [one["known"] for one in by_id(answer).values()]) == (
        0,
        ["pdist_backward_without_rows"],
    )
    process = project.start("hunt", *flags, "-o", "stopped")
    next(line for line in process.stderr if "Hunting" in line and "0 to confirm" not in line)
    process.send_signal(signal.SIGINT)
    status, answer, _ = project.finish(process)
    kept, *_ = answer["hunt"]["unconfirmed"]
    assert (status, answer["complete"]) == (2, False)
    assert "pdist(" in Path(project.folder, kept["script"]).read_text()
