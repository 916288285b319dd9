"""`match` and `resembles`. The logs are written here, in the shapes that real jobs give them."""

import gzip
import json
import tracemalloc

import pytest
from hypothesis import given, strategies
from standin import SEGV, torch_wheel

from torchrepro.catalogue.known import known_failures
from torchrepro.catalogue.targets import catalogue
from torchrepro.core.failures.logs import LogReader
from torchrepro.core.failures.resemblance import resemblances

TORCH = "/opt/venv/lib/python3.12/site-packages/torch"
PROFILERS = f"""Fatal Python error: Segmentation fault

Thread 0x00007f01 (most recent call first):
  File "/usr/lib/python3.12/threading.py", line 355 in wait

Current thread 0x00007f02 (most recent call first):
  File "{TORCH}/autograd/profiler.py", line 322 in _prepare_trace
  File "{TORCH}/profiler/profiler.py", line 162 in prepare_trace
  File "{TORCH}/profiler/profiler.py", line 751 in _transit_action
  File "{TORCH}/profiler/profiler.py", line 712 in start
  File "/srv/job/train.py", line 80 in evaluate
"""
ASSERTS = f"""Traceback (most recent call last):
  File "/srv/job/train.py", line 9, in <module>
    loss.backward()
  File "{TORCH}/autograd/graph.py", line 769, in _engine_run_backward
    return Variable._execution_engine.run_backward(
           ^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^
RuntimeError: expect_autograd_hooks_ INTERNAL ASSERT FAILED at "/b/c10d/reducer.cpp":1603, please \
report a bug to PyTorch.
"""
GDB = """Thread 1 "python" received signal SIGSEGV, Segmentation fault.
#0  0x00007ffe in torch::autograd::PyFunctionTensorPreHook::PyFunctionTensorPreHook(_object*, \
unsigned long) () from /x/libtorch_python.so
#1  0x00007ffa in torch::autograd::THPCppFunction_register_hook_dict (self=0x55, var=<optimized \
out>) at python_cpp_function.cpp:150
#2  0x00005555 in method_vectorcall_O (func=0x7f, args=0x7e) at descrobject.c:482
"""
SUMMARY = "traceback : Signal 11 (SIGSEGV) received by PID 77\n  exitcode  : -11 (pid: 77)\n"
DRESSES = {
    "plain": lambda line: line,
    "timestamps": lambda line: f"2026-11-02T10:15:00.123Z {line}",
    "colours and CRLF": lambda line: f"\x1b[31m[rank1]:{line}\x1b[0m\r",
    "interleaved": lambda line: f'[rank1]: {line}\n[rank0]:   File "{TORCH}/a.py", line 1 in f',
    "slurm": lambda line: f" 3: {line}\n 2: step 7, loss 0.1",
}


def read(text, size=1 << 20):
    reader = LogReader()
    for start in range(0, len(text), size):
        reader.feed(text[start : start + size])
    return reader.traces()


@pytest.fixture(scope="module")
def known():
    return known_failures()


def strong(candidates):
    return [one.repro for one in candidates if one.strength == "strong"]


@pytest.mark.parametrize("dress", DRESSES)
@pytest.mark.parametrize(
    ("log", "repro"),
    [
        (PROFILERS + SUMMARY, "nested_profilers"),
        (ASSERTS, "ddp_static_graph_no_sync"),
        (GDB, "hook_on_stale_view"),
    ],
    ids=["faulthandler", "traceback", "gdb"],
)
def test_a_log_is_recognised_however_it_is_dressed(known, log, repro, dress):
    traces = read("\n".join(map(DRESSES[dress], log.split("\n"))))
    assert strong(resemblances(traces, known)) == [repro]
    assert strong(resemblances(traces, [one for one in known if one.id != repro])) == []


@given(strategies.integers(1, 200))
def test_where_a_log_is_cut_into_chunks_changes_nothing(size):
    log = PROFILERS + ASSERTS + GDB
    assert read(log, size) == read(log)


@pytest.mark.parametrize(
    "log",
    [
        "Segmentation fault (core dumped)",
        SUMMARY,
        "terminate called without an active exception\nAborted (core dumped)",
        ASSERTS.replace("expect_autograd_hooks_", "x").replace("reducer", "other"),
        PROFILERS.replace("Segmentation fault", "Bus error"),
        "PyTorch version: 2.16.0\n" + PROFILERS,
    ],
    ids=["bare", "summary", "terminate", "another assert", "another signal", "a fixed release"],
)
def test_what_fits_many_failures_or_none_is_never_strong(cli, log):
    done = cli("match", cli.write("job.log", log))
    assert (done.status, "PYTHONFAULTHANDLER" in done.output) == (2, True)
    assert {one["strength"] for one in done.data["match"]["candidates"]} <= {"weak"}


def test_a_strong_match_gives_the_workaround_and_the_fixed_release(cli):
    done = cli.shell(f"torchrepro match - --json out.json < {cli.write('job.log', PROFILERS)}")
    best = json.loads((cli.folder / "out.json").read_text())["match"]["candidates"][0]
    assert (done.returncode, best["repro"], best["fixed"]) == (0, "nested_profilers", "2.8.0")
    assert best["workaround"] in done.stdout
    assert "prepare_trace" in best["because"]


@pytest.mark.parametrize(
    ("content", "said"),
    [
        (b" \n", "is empty"),
        (gzip.compress(bytes(range(256)) * 99), "is not a log"),
        (None, "limit"),
    ],
    ids=["empty", "binary", "huge"],
)
def test_what_is_no_log_is_refused(cli, content, said):
    with open(cli.folder / "job.log", "wb") as file:
        file.write(content) if content else file.truncate(2 << 30)
    done = cli("match", "job.log")
    assert (done.status, said in done.output) == (2, True)


def test_memory_does_not_grow_with_the_log():
    reader = LogReader()
    tracemalloc.start()
    for number in range(1500):
        name = "".join(chr(97 + int(digit)) for digit in str(number))
        reader.feed(
            "Stack (most recent call first):\n" + f'File "{TORCH}/a.py", line 1 in {name}\n'
        )
        reader.feed(f"what():  {name}\n" + "x" * 5000)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 1_000_000


def test_every_confirmed_repro_has_a_trace():
    assert [r.id for r in catalogue() if not (r.evidence.traces or r.header.unconfirmed)] == []


def test_a_recorded_failure_is_recognised_in_a_users_script(cli):
    torch_wheel(cli.wheels, "2.4.0", SEGV)
    cli.repro('affected = [{fixed = "2.5.0"}]', 'triggers = "torch.work"', 'workaround = "Rest"')
    cli.write("pyproject.toml", "[tool.torchrepro]\nscripts = 'repros'")
    cli("run", "bug", "--torch", "2.4.0")
    (cli.folder / "results.json").rename(cli.folder / "bug.json")
    cli("record", "bug.json")
    done = cli(
        "run", cli.write("job.py", "import torch\ndef f(): torch.work()\nf()"), "--torch", "2.4.0"
    )
    best = done.result["resembles"][0]
    assert (best["repro"], best["strength"], "workaround: Rest" in done.output) == (
        "bug",
        "strong",
        True,
    )
    (cli.folder / "results.json").rename(cli.folder / "job.json")
    assert cli("match", "job.json").data["match"]["candidates"][0] == best


@pytest.mark.parametrize(
    ("line", "torch"),
    [
        ("PyTorch version: 2.4.0+cu121", "2.4.0"),
        ("torch 2.4.0+cu121, 8 GPUs", "2.4.0"),
        ("torch: 2.4.0", "2.4.0"),
        ("torch==2.4.0", "2.4.0"),
        ("lion-pytorch 1.2.0", None),
    ],
)
def test_the_version_of_torch_is_read_as_jobs_print_it(line, torch):
    reader = LogReader()
    reader.feed(f"starting\n{line}\n")
    assert reader.torch == torch
