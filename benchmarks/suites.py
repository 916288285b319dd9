"""A gate of a pytest suite against plain pytest on both builds. Each fills the current folder."""

import json
import os
import re
import shutil
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

from running import ENV, answer_of

SIDES = {"baseline": "2.8.0", "candidate": "2.16.0"}
TWO_CAUSES = """
import pytest, torch

def orthogonal(n):
    return torch.qr(torch.randn(n, n))[0]

@pytest.mark.parametrize("n", range(1, 51))
def test_orthogonal(n):
    assert orthogonal(n).shape == (n, n)

def test_fine():
    assert torch.ones(2).sum() == 2

def test_second_cause():
    from torch.onnx.verification import find_mismatch
"""
TRIVIAL = """
import pytest, torch

@pytest.mark.parametrize("n", range({}))
def test_trivial(n):
    pass
"""


@dataclass
class Cost:
    seconds: float
    cpu: float
    megabytes: float  # of its largest process
    output: str


def cost_of(*command, **variables):
    with tempfile.TemporaryFile("w+") as log:
        started = time.perf_counter()
        run = subprocess.Popen(command, env=ENV | variables, stdout=log, stderr=log)
        _, run.returncode, used = os.wait4(run.pid, 0)
        seconds, _ = time.perf_counter() - started, log.seek(0)
        return Cost(seconds, used.ru_utime + used.ru_stime, used.ru_maxrss / 1000, log.read())


def gate(*arguments, **variables):
    command = (sys.executable, "-m", "torchrepro", "gate", "--json", "gate.json")
    cost = cost_of(*command, *arguments, **variables)
    return cost, json.loads(Path("gate.json").read_text())


def pythons_with(*requirements):
    """The interpreter of each side, and the flags that give a gate the same ones."""
    flags = ["--python", "3.12", *(f"--with={one}" for one in (*requirements, "pytest"))]
    Path("where.py").write_text("import sys, torch; print(sys.executable)")
    found = (answer_of("run", "where.py", "--torch", torch, *flags) for torch in SIDES.values())
    pythons = [answer["results"][0]["attempts"][0]["output"].split()[-1] for answer in found]
    return pythons, ["--from", SIDES["baseline"], "--to", SIDES["candidate"], *flags]


def against(ours, plain):
    seconds, cpu = sum(one.seconds for one in plain), sum(one.cpu for one in plain)
    return (
        f"{ours.seconds / seconds:.2f} times the time ({ours.seconds:.0f} s against"
        f" {seconds:.0f} s), {ours.cpu / cpu:.2f} times the CPU time ({ours.cpu:.0f} s against"
        f" {cpu:.0f} s)"
    )


def side_by_side(pythons, flags, **variables):
    """Plain pytest runs before and after the gate, so that drift hits both. They must agree."""

    def plain(python, *more):
        return cost_of(python, "-m", "pytest", "tests", "-rA", *more, **variables)

    for python in pythons:  # so that neither is timed with cold caches
        plain(python, "--collect-only")
    before = plain(pythons[0])
    ours, answer = gate(*flags, "--pytest", "tests", **variables)
    after = plain(pythons[1])
    for side, cost in zip(SIDES, (before, after), strict=True):
        found = re.findall(r"(?m)^(PASSED|FAILED|ERROR) (tests/.*?)(?: - .*)?$", cost.output)
        theirs = {(name, word == "PASSED") for word, name in found}
        results = (one for one in answer["results"] if one["side"] == side and one["attempts"])
        if differ := theirs ^ {(one["repro"], one["status"] == "clean") for one in results}:
            raise SystemExit(f"the {side} differs from plain pytest: {differ}")
    return f"{against(ours, [before, after])}, {len(theirs)} tests with equal outcomes", answer


def public():
    """TensorLy's own tests, which its wheel carries, with torch as its backend.

    The slowest are left out, since they would hide the gate's own cost.
    """
    pythons, flags = pythons_with("tensorly==0.10.0")
    package = Path(pythons[0]).parents[1] / "lib/python3.12/site-packages/tensorly"
    slow = (
        "test_mps_*",
        "test_tt_TTOI.py",
        "test_cp.py",
        "test_parafac2.py",
        "test_constrained_*",
        "test_imports.py",
    )
    shutil.copytree(package, "tests/tensorly", ignore=shutil.ignore_patterns(*slow))
    return f"{side_by_side(pythons, flags, TENSORLY_BACKEND='pytorch')[0]}; target 1.2"


def causes():
    """Fifty tests that call a function which has become a stub, and one that needs a lost name."""
    Path("tests").mkdir()
    Path("tests/test_it.py").write_text(TWO_CAUSES)
    figures, answer = side_by_side(*pythons_with())
    counts = [len(cause["cases"]) for cause in answer["gate"]["causes"]]
    return f"{figures}, causes of {counts} tests; target 3"


def trivial(count):
    """With an empty torch and no other plugins, so that nothing hides the gate's own cost."""
    for name, text in {
        "tests/test_it.py": TRIVIAL.format(count),
        "empty/torch/__init__.py": "__version__ = '2.0.0'",
        "empty/torch-2.0.0.dist-info/METADATA": "Name: torch\nVersion: 2.0.0",
    }.items():
        Path(name).parent.mkdir(parents=True)
        Path(name).write_text(text)
    variables = {"PYTHONPATH": os.path.abspath("empty"), "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"}
    ours, answer = gate(
        "--from", sys.executable, "--to", sys.executable, "--pytest", "tests", **variables
    )
    if len(answer["results"]) != 2 * count or not answer["gate"]["passed"]:
        raise SystemExit(ours.output)
    return ours, lambda: cost_of(sys.executable, "-m", "pytest", "tests", **variables)


def many():
    ours, plain = trivial(10_000)
    return f"{against(ours, [plain(), plain()])}; target 1.3 in CPU time"


def memory():
    return f"{trivial(50_000)[0].megabytes:.0f} MB for 50,000 tests; target 400"


BENCHMARKS = (public, causes, many, memory)
