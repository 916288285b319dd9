"""What a search and git are told of a build."""

import pytest
from stories import ATTEMPTS, result

from torchrepro.commands.run.answer import RunAnswer
from torchrepro.commands.run.git_bisect import status_for_git
from torchrepro.core.decisions.answers import answer, matching_only


@pytest.mark.parametrize(
    ("story", "fails", "untested", "git"),
    [
        ("..", False, None, 0),
        (".S", True, None, 1),
        ("S error", True, None, 1),
        ("a", False, "fails in another way: crash", 125),
        ("m", False, "lacks the API: exception", 125),
        (" api", False, "no API", 125),
        (" gpu", False, "needs a GPU", 125),
        (". error", False, "0 of 1, and then no install", 125),
    ],
)
def test_what_a_search_and_git_are_told(story, fails, untested, git):
    told = answer(result(story), None, 0.95)
    assert (told.fails, told.untested) == (fails, untested)
    assert status_for_git(RunAnswer(results=[told.result])) == git
    assert status_for_git(RunAnswer(results=[told.result], complete=False)) == 130


def test_without_signatures_only_the_same_failure_counts():
    narrowed = matching_only(result("aS.", own=True), ATTEMPTS["S"])
    assert [attempt.matched for attempt in narrowed.attempts] == [False, True, False]
