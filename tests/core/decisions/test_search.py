import importlib.util
import statistics
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from torchrepro.core.decisions.search import (
    Boundary,
    Probe,
    Tally,
    best_answer,
    likely_next,
    next_step,
    strides,
)
from torchrepro.core.errors import InputError

spec = importlib.util.spec_from_file_location(
    "simulate_bisect", Path(__file__).parents[3] / "benchmarks" / "simulate_bisect.py"
)
simulator = importlib.util.module_from_spec(spec)
spec.loader.exec_module(simulator)

CLEAN, FAILED, NEW, BROKEN = Tally(0, 1), Tally(1, 1), Tally(), Tally(untested=True)


def costs(tallies):
    return {"install_costs": [0 if t.attempts else 60 for t in tallies], "attempt_cost": 3}


@pytest.mark.parametrize("seconds", [(60, 3), (0.3, 0.05), (0.01, 30), (600, 0.1), (0, 0)])
def test_a_certain_crash_takes_eight_builds_at_any_boundary_and_cost(seconds):
    for boundary in range(1, 60):
        search = simulator.simulate(boundary, costs=seconds)
        assert (search.answer.clean, search.answer.failing) == (boundary - 1, boundary)
        assert search.answer.confidence >= 0.95
        assert search.installs <= 8
        assert search.attempts <= (25 if seconds[0] < 600 else 100)


@pytest.mark.parametrize("rate", [0.3, 0.1])
def test_a_flaky_crash_is_found_with_few_installs(rate):
    searches = simulator.sample(118, rate, simulator.COSTS["real"])
    assert sum(search.right for search in searches) >= 0.93 * len(searches)
    assert statistics.median(search.installs for search in searches) <= 12


@settings(derandomize=True, deadline=None, max_examples=100)
@given(st.data())
def test_the_interval_of_a_certain_crash_holds_the_boundary(data):
    builds = data.draw(st.integers(2, 40))
    boundary = data.draw(st.integers(1, builds - 1))
    broken = data.draw(st.sets(st.integers(0, builds - 1))) - {0, builds - 1}
    cached = data.draw(st.sets(st.integers(0, builds - 1)))
    answer = simulator.simulate(boundary, builds=builds, broken=broken, cached=cached).answer
    assert answer.clean < boundary <= answer.failing
    assert set(answer.untested) == set(range(answer.clean + 1, answer.failing)) <= broken
    assert not {answer.clean, answer.failing} & broken


def test_a_broken_stretch_is_stepped_over_not_crawled_through():
    for boundary in (5, 55):
        search = simulator.simulate(boundary, broken=range(20, 40))
        assert (search.answer.failing, search.answer.untested) == (boundary, ())
        assert sum(tally.untested for tally in search.tallies) <= 7


def test_a_cached_build_near_the_middle_is_preferred_but_not_one_at_the_edge():
    tallies = [Tally(0, 5), *[NEW] * 58, Tally(5, 5)]
    for cached, expected in [(24, 24), (1, 29)]:
        prices = costs(tallies)
        prices["install_costs"][cached] = 0
        assert next_step(tallies, **prices).index == expected


def test_a_rare_failure_makes_a_barely_tried_build_worth_rerunning():
    tallies = [Tally(0, 60), *[NEW] * 9, CLEAN, *[NEW] * 9, Tally(3, 30)]
    step = next_step(tallies, **costs(tallies))
    assert step.index == 10
    assert step.attempts > 1


def test_the_clean_end_is_doubted_when_the_boundary_is_next_to_it():
    tallies = [CLEAN, Tally(3, 30)]
    assert next_step(tallies, **costs(tallies)).index == 0


def test_a_clean_end_that_stops_working_ends_the_search():
    tallies = [Tally(0, 1, untested=True), Tally(3, 30)]
    assert next_step(tallies, **costs(tallies)) == Boundary(0, 1, (), pytest.approx(0.5))


def test_min_rate_is_ruled_out_even_when_the_crash_looks_certain():
    search = simulator.simulate(30, min_rate=0.1)
    assert search.right
    assert search.tallies[29].attempts >= 28


def test_an_unfinished_search_gives_the_interval_so_far():
    answer = best_answer([CLEAN, Tally(0, 50), NEW, BROKEN, Tally(2, 4), FAILED])
    assert answer == Boundary(1, 4, (2, 3), pytest.approx(1, abs=0.01))
    assert best_answer([CLEAN, CLEAN, Tally(1, 50)]).confidence < 0.5


def test_huge_tallies_do_not_underflow():
    tallies = [Tally(0, 10**6), Tally(0, 10**6), NEW, Tally(10**5, 10**6)]
    assert next_step(tallies, **costs(tallies)) == Probe(2, 1)


def test_likely_next_follows_the_likelier_outcome():
    tallies = [CLEAN, *[NEW] * 19, Tally(5, 5)]
    assert likely_next(tallies, Probe(16, 1), **costs(tallies)) == 8
    assert likely_next(tallies, Probe(4, 1), **costs(tallies)) == 12
    last = [CLEAN, NEW, FAILED]
    assert likely_next(last, Probe(1, 1), **costs(last)) is None


@pytest.mark.parametrize(
    ("count", "expected"),
    [(0, []), (1, []), (2, [0]), (5, [3, 2, 0]), (60, [58, 57, 55, 51, 43, 27, 0])],
)
def test_strides_grow_and_end_at_the_oldest(count, expected):
    assert list(strides(count)) == expected


@pytest.mark.parametrize("option", [{"confidence": 1}, {"confidence": 95}, {"min_rate": 0}])
def test_a_goal_that_cannot_be_reached_is_refused(option):
    with pytest.raises(InputError, match="Give one"):
        next_step([CLEAN, FAILED], install_costs=[0, 0], attempt_cost=1, **option)
