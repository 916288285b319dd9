import pytest

from torchrepro.core.failures.tally import Tally


@pytest.mark.parametrize(
    ("tally", "said"),
    [
        (Tally(), "collecting tests"),
        (Tally(500, 0, 0, 30), "0 of 500 tests, 0 failed"),
        (Tally(500, 100, 3, 10), "100 of 500 tests, 3 failed, about 40 s left"),
        (Tally(5000, 100, 0, 10), "100 of 5,000 tests, 0 failed, about 8 min left"),
        (Tally(5000, 100, 0, 200), "100 of 5,000 tests, 0 failed, about 2 h 43 min left"),
        (Tally(10, 4, 1, 4).then(Tally()), "4 of 10 tests, 1 failed, about 6 s left"),
        (Tally(10, 4, 1, 4).then(Tally(6, 4, 1, 4)), "8 of 10 tests, 2 failed, about 2 s left"),
    ],
)
def test_in_words(tally, said):
    assert str(tally) == said
