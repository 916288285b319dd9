"""Times each report at 1,000 and at 10,000 cases. Fails if the time grows faster than the cases.

python benchmarks/report_scale.py [--save results.json]
"""

import argparse
import sys
import time
from pathlib import Path

from torchrepro.commands.run.answer import RunAnswer
from torchrepro.core.results.model import (
    Attempt,
    Build,
    NativeFrame,
    PythonFrame,
    Result,
    Stack,
)

BUILDS = 20
WORST_RATIO = 25  # 10 is linear and 100 is quadratic


def make_result(number: int) -> Result:
    """One case in three crashes, with 40 frames and a full tail of output, all its own."""
    repro, minor = divmod(number, BUILDS)
    result = Result(
        repro=f"repro_{repro}",
        build=Build(python="3.12.1", torch=f"2.{minor}.0"),
        status="clean",
        verdict="ok",
        attempts=[Attempt(outcome="clean") for _ in range(3)],
        rerun=f"torchrepro run repro_{repro} --torch 2.{minor}.0",
    )
    if number % 3 == 0:
        names = [f"step_{number}_{depth}" for depth in range(20)]
        stack = Stack(
            python=[PythonFrame(function=n, file="torch/nn/module.py", line=7) for n in names],
            native=[
                NativeFrame(function=f"at::{n}<int>(long)", library="libc10.so") for n in names
            ],
        )
        output = (f"case {number} says something\n" * 200)[-4000:]
        result.attempts[-1] = Attempt(
            outcome="crash", title="SIGSEGV", matched=True, stacks=[stack], output=output
        )
        result.status, result.verdict = "reproduced", "known" if number % 99 else "unexpected"
    return result


def measure(kind: str, results: RunAnswer) -> tuple[float, int]:
    start = time.process_time()
    text = results.render(kind)
    return time.process_time() - start, len(text.encode())


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--save", type=Path, help="also write the 10,000 cases as a results file")
    save = parser.parse_args().save
    large = RunAnswer(results=[make_result(number) for number in range(10_000)])
    small = RunAnswer(results=large.results[:1000])
    if save:
        save.write_text(large.model_dump_json(), encoding="utf-8")
    print("CPU seconds   1,000  10,000   ratio      MB")
    ratios = []
    for name in ("junit", "markdown", "html"):
        (few, _), (many, size) = measure(name, small), measure(name, large)
        ratios.append(many / few)
        print(f"{name:11}{few:8.2f}{many:8.2f}{ratios[-1]:8.1f}{size / 1e6:8.2f}")
    return int(max(ratios) > WORST_RATIO)


if __name__ == "__main__":
    sys.exit(main())
