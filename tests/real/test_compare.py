"""`compare` from end to end. Torch 2.0.1 serves where any would, since it starts soonest."""

import json
import signal
import time
from pathlib import Path

import pytest

ON_THE_NEWEST = ("--torch=2.16.0", "--python=3.12", "--attempts=1")
UPGRADED = """
    import argparse
    import torch
    import torch.nn.functional as F

    gate = torch.zeros(8, requires_grad=True)
    layer = torch.nn.Linear(8, 4)
    for step in range(60):
        loss = layer(gate.clamp(min=0)).square().sum()
        loss.backward()
        seen = torch.ones(4, 4, dtype=torch.bool)
        seen[0] = step < 50
        query = torch.randn(2, 4, 30)
        F.scaled_dot_product_attention(query, query, query, attn_mask=seen)
        torch.ldexp(torch.ones(1, dtype=torch.float64), torch.tensor([step * 3]))
    torch.trace(torch.ones(5, 1, requires_grad=True))  # its gradient differs, but is never used
    torch.empty(9).exponential_()
    torch.save({"arguments": argparse.Namespace(rate=1), **layer.state_dict()}, "last.pt")
    pair = torch.tensor([[1.0], [2.0]], requires_grad=True)
    torch.cov(pair, correction=0, aweights=torch.ones(1))
    torch.cov(torch.ones(2, 1), fweights=torch.tensor([3]))
"""
VARIED = """
    import os, sys, threading
    import torch
    import torch.distributed as dist
    from torch import nn

    class Data(torch.utils.data.Dataset):
        def __len__(self):
            return 8

        def __getitem__(self, index):
            return torch.arange(8.0).add(index).cos()

    dist.init_process_group("gloo")
    net = nn.Sequential(nn.Linear(8, 8), nn.BatchNorm1d(8), nn.ReLU(inplace=True), nn.Dropout())
    net = nn.parallel.DistributedDataParallel(net)
    optimizer = torch.optim.Adam(net.parameters())
    schedule = torch.optim.lr_scheduler.StepLR(optimizer, 2)
    for batch in torch.utils.data.DataLoader(Data(), 4, shuffle=True, num_workers=1):
        with torch.autocast("cpu", dtype=torch.bfloat16):
            loss = net(batch).float().square().mean()
        loss.backward()
        optimizer.step()
        schedule.step()
    with torch.inference_mode():
        nn.TransformerEncoderLayer(8, 2, batch_first=True).eval()(torch.randn(2, 5, 8))
    square = torch.randn(6, 6)
    torch.linalg.eigh(square + square.T), torch.linalg.svd(square.expand(2, 6, 6))
    torch.empty(4, 4)[0] = 1
    square.to_sparse().sum()
    thread = threading.Thread(target=lambda: square.exp())
    thread.start(), thread.join()
    dist.barrier()
"""
# It stands for a change in torch's Python code, by going otherwise on a later release.
DRIFTING = """
    import torch

    kept, is_later = [], torch.__version__ >= "2.1"
    state = torch.randn(50)
    for step in range(20):
        state = (state * (1.01 if is_later and step > 5 else 1.0)).sin()
        kept.append(bytes(1) * 20_000_000 * is_later)
"""
TELLS_ITS_RECORDING = """
    import os, pathlib, torch

    pathlib.Path("recording").write_text(os.environ["TORCHREPRO_COMPARE"])
"""


def by_id(answer):
    return {one["id"]: one for one in answer["compare"]["differences"]}


def test_an_upgrade_has_each_difference_named_at_its_line(project):
    job = project.write("job.py", UPGRADED)
    (project.folder / "out").mkdir()
    project.write("out/clamp_gradient.py", "# the user's own\n")
    status, answer, shown = project("compare", job, *project.sides("2.3.1", "2.16.0"), "-o", "out")
    found = by_id(answer)
    attention = "torch.nn.functional.scaled_dot_product_attention:output"
    assert {id: (one["kind"], one["where"]) for id, one in found.items()} == {
        "torch.clamp:gradient": ("values", [project.line_of(job, "clamp")]),
        attention: ("values", [project.line_of(job, "scaled_dot")]),
        "torch.Tensor.exponential_:random": ("random", [project.line_of(job, "exponential_")]),
        "torch.load:checkpoint": ("checkpoint", [project.line_of(job, "torch.save")]),
        "torch.ldexp:output": ("values", [project.line_of(job, "ldexp")]),
        "torch.cov:raises": ("raises", [project.line_of(job, "aweights")]),
        "torch.cov:input": ("values", [project.line_of(job, "fweights")]),
    }
    assert status == 1
    assert shown.rstrip().endswith("Blocked: 6 differences.")
    assert found["torch.cov:input"]["summary"].startswith("What it leaves in input 1 differs in 2")
    clamp = found["torch.clamp:gradient"]
    assert (clamp["before"], clamp["after"], clamp["elements"], clamp["size"]) == ("1", "0", 8, 8)
    assert (clamp["script"], clamp["data"]) == ("out/clamp_gradient_2.py", None)
    assert (project.folder / "out/clamp_gradient.py").read_text() == "# the user's own\n"
    assert (found[attention]["before"], found[attention]["after"]) == ("NaN", "0")
    assert (project.folder / found[attention]["data"]).stat().st_mode & 0o077 == 0
    assert f"It reads tensors of your job from {found[attention]['data']}" in shown
    made = project("new", "masked_row", "--from", found[attention]["script"], *ON_THE_NEWEST)
    assert made[0] == 0
    assert project("run", "repros/masked_row.py", *ON_THE_NEWEST)[1]["results"][0]["attempts"][0][
        "matched"
    ]


def test_a_distributed_job_with_workers_agrees_with_itself(project):
    project.write("job.py", VARIED)
    command = "torchrun --standalone --monitor-interval 0.1 --nproc-per-node 2 job.py"
    status, answer, _ = project("compare", "--command", command, *project.sides("2.0.1", "2.0.1"))
    comparison = answer["compare"]
    (job,) = comparison["jobs"]
    assert (status, comparison["differences"]) == (0, [])
    left_out = {one["function"]: one["why"] for one in comparison["not_compared"] if one["calls"]}
    assert left_out["torch.sum"] == "it takes a sparse, nested or quantized tensor"
    assert job["calls"]["compared"] == job["calls"]["distinct"] - sum(
        one["calls"] for one in comparison["not_compared"]
    )
    assert job["calls"]["compared"] > 0.9 * job["calls"]["distinct"]


def test_a_gate_blocks_a_notebook_that_diverges_or_grows_until_that_is_waived(project):
    cell = {"cell_type": "code", "source": DRIFTING.replace("\n    ", "\n").lstrip()}
    project.write("job.ipynb", json.dumps({"cells": [cell]}))
    project.write("pyproject.toml", "[tool.torchrepro]\ncompare = true\n")
    flags = [*project.sides("2.0.1", "2.3.1", timing_runs=3), "--max-slowdown=1000", "--attempts=1"]
    status, answer, shown = project("gate", "job.ipynb", *flags)
    found = by_id(answer)
    assert (status, answer["gate"]["new"]) == (1, ["torch.mul:diverges", "job:memory"])
    assert found["torch.mul:diverges"]["where"] == ["job.ipynb, cell 1:6"]
    assert found["torch.mul:diverges"]["summary"].startswith("At call 7 from this line")
    assert "Gate blocked: 2 differences." in shown
    waivers = [one["waiver"].replace("Say why", "We know") for one in found.values()]
    project.write("pyproject.toml", "\n".join(waivers))
    project.write("gate.json", json.dumps(answer))
    status, answer, _ = project("report", "gate.json", "--rejudge")
    assert (status, answer["gate"]["waived"]) == (0, ["torch.mul:diverges", "job:memory"])


def test_a_suite_that_is_unseeded_has_its_single_calls_compared(project):
    suite = """
        import pathlib, random, torch

        def test_unseeded():
            chance = random.SystemRandom()
            state = torch.tensor([chance.random() for _ in range(20)])
            for _ in range(20):
                state = state.mul(3).sin()
            pathlib.Path("saved").write_text(str(torch.ones(1).div(3).item()))

        def test_broken():
            assert torch.ones(2).sum() == 3
    """
    project.write("test_it.py", suite)
    project.write("saved", "from an earlier run")
    status, answer, shown = project(
        "compare", "--pytest=test_it.py", *project.sides("2.0.1", "2.0.1")
    )
    calls = answer["compare"]["calls"]
    assert (status, answer["compare"]["differences"]) == (0, [])
    assert calls["compared"] == calls["distinct"] >= 5
    assert "the baseline is as far from itself as from the candidate" in shown
    assert (project.folder / "saved").read_text() == "0.3333333432674408"  # and not nudged
    assert "1 test of pytest test_it.py: they fail on the baseline" in shown


def test_the_budget_ends_an_endless_job_whose_recording_does_not_grow(project):
    endless = """
        import itertools, torch

        for step in itertools.count():
            torch.randn(100_000).add(step)
    """
    job = project.write("job.py", endless)
    status, answer, shown = project("compare", job, *project.sides("2.0.1", "2.0.1"), "--budget=8")
    (measured,) = answer["compare"]["jobs"]
    assert status == 0
    assert "the rest of job as a whole: the budget ended it" in shown
    assert measured["calls"]["compared"] <= 40 < measured["calls"]["seen"]
    assert measured["recorded_bytes"] < 40 * 400_000


def test_a_crash_before_the_budget_ends_the_other_process_still_counts(project):
    outliving = """
        import ctypes, os, torch

        if not os.fork():
            ctypes.string_at(0)
        while True:
            torch.ones(2).sum()
    """
    job = project.write("job.py", outliving)
    status, _, shown = project("compare", job, *project.sides("2.0.1", "2.0.1"), "--budget=2")
    assert (status, "fails on the baseline" in shown, "SIGSEGV" in shown) == (2, True, True)


@pytest.mark.parametrize(
    ("rest", "said"),
    [
        ("torch.ones(2) @ torch.ones(3)", "fails on the baseline, so there is nothing to compare"),
        ("", "made no call of torch, so there is nothing to compare"),
        (
            "import resource; resource.setrlimit(resource.RLIMIT_FSIZE, (10**6, 10**6))\n"
            "torch.ones(10**6).sum()",
            "the recording could not be written",
        ),
    ],
    ids=["failing", "no calls", "no room"],
)
def test_a_job_that_cannot_be_compared_is_no_pass_and_leaves_no_recording(project, rest, said):
    job = project.write("job.py", TELLS_ITS_RECORDING.replace("\n    ", "\n") + rest)
    status, _, shown = project("compare", job, *project.sides("2.0.1", "2.0.1"))
    assert (status, said in shown) == (2, True)
    assert not Path((project.folder / "recording").read_text()).parents[1].exists()


def test_a_job_that_fails_only_in_a_timed_run_is_no_pass(project):
    failing_when_timed = """
        import torch

        torch.ones(2).sum()
        assert torch._C._len_torch_function_stack()
    """
    job = project.write("job.py", failing_when_timed)
    status, _, shown = project("compare", job, *project.sides("2.0.1", "2.0.1", timing_runs=1))
    assert (status, "error: job: a timed run did not finish" in shown) == (2, True)


def test_ctrl_c_is_no_pass_and_leaves_no_recording(project):
    job = project.write("job.py", TELLS_ITS_RECORDING + "    while True: torch.ones(9).sum()\n")
    process, told = (
        project.start("compare", job, *project.sides("2.0.1", "2.0.1")),
        project.folder / "recording",
    )
    while not (told.exists() and told.read_text()):
        assert process.poll() is None
        time.sleep(0.05)
    recording = Path(told.read_text()).parents[1]
    assert recording.stat().st_mode & 0o077 == 0
    process.send_signal(signal.SIGINT)
    status, answer, shown = project.finish(process)
    assert (status, answer["complete"], recording.exists()) == (2, False, False)
    assert "Interrupted" in shown
