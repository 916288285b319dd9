"""The gate's error rates, on simulated builds."""

import runpy
from pathlib import Path


def test_the_gate_blocks_for_a_reason():
    simulation = runpy.run_path(str(Path(__file__).parents[3] / "benchmarks/simulate_gate.py"))
    for rate in (0.02, 0.2, 0.5):
        assert simulation["gates_that_fail"](rate, 100)[0] <= 1
    assert simulation["caught"](0, 0.2, 200) >= 190
