from torchrepro.core.comparison.printed import Printed, first_difference


def test_times_warnings_and_progress_bars_are_passed_over():
    before = ["took 1.2 s\n 50%|# | [00:01, 3.1it/s]\nloss 1\n", "took 1.3 s\nloss 1\n"]
    after = ["/a/b.py:3: UserWarning: old\n  x = f()\ntook 2 s\nloss 2\n", "took 2 s\nloss 2\n"]
    assert first_difference(before, after) == Printed(line=2, before="loss 1", after="loss 2")


def test_a_missing_line_is_a_difference():
    assert first_difference(["a\nb\n"], ["a\n"]) == Printed(line=2, before="b", after=None)
    assert first_difference(["a\n"], ["a\n"]) is None
