"""The statistics, against known figures."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from torchrepro.core.decisions import statistics


def test_known_figures():
    assert [statistics.attempts_for(rate, 0.95) for rate in (0.5, 0.1, 0.05, 0.01)] == [
        5,
        29,
        59,
        299,
    ]
    assert statistics.lower_bound(10, 20) == pytest.approx(0.302, abs=0.001)
    assert statistics.chance_of_excess(3, 3, 0, 3) == pytest.approx(0.05)


@given(st.floats(0.005, 0.999), st.floats(0.5, 0.9999))
def test_sized_attempts_rule_out_their_rate(rate, confidence):
    attempts = statistics.attempts_for(rate, confidence)
    assert statistics.rate_ruled_out(attempts, confidence) <= rate + 1e-6
