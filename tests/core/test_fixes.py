"""The release that fixes a failure, and the Pythons on which it does."""

import pytest

from torchrepro.catalogue.known import known_failures
from torchrepro.core.failures.resemblance import resemblances
from torchrepro.core.fixes import fix_words, fixing_range
from torchrepro.core.versions import Range

BY_PYTHON = [Range(python="<3.13.8"), Range(fixed="2.14.0", python=">=3.13.8")]
BACK = [Range(fixed="1.13.0"), Range(introduced="2.12.0")]
TWICE = [Range(fixed="2.12.0"), Range(introduced="2.13.0", fixed="2.15.0")]
NEWER = "2.14.0 on Python 3.13.8 or newer"


@pytest.mark.parametrize(
    ("ranges", "torch", "python", "words"),
    [
        (BY_PYTHON, "2.8.0", "3.14", NEWER),
        (BY_PYTHON, "2.16.0", "3.12", f"{NEWER}, but in no release on Python 3.12"),
        (BY_PYTHON, None, None, f"{NEWER}; no release on Python before 3.13.8"),
        ([Range(fixed="2.4.0", python=">=3.12")], "2.3.1", "3.12", "2.4.0"),
        (BACK, "1.12.1", "3.10", "1.13.0"),
        (BACK, "2.13.0", "3.12", "no release on record"),
        (BACK, None, None, "1.13.0; back in 2.12.0"),
        (TWICE, "2.8.0", "3.12", "2.12.0"),
        (TWICE, "2.13.0", "3.12", "2.15.0"),
        ([], None, None, "no release on record"),
    ],
)
def test_a_fix_in_words(ranges, torch, python, words):
    assert fix_words(ranges, torch, python) == words


def test_without_a_python_the_fix_is_still_that_of_the_release():
    assert fixing_range(TWICE, "2.8.0", None).fixed == "2.12.0"
    assert fixing_range(BACK, None, None) is None


@pytest.mark.parametrize(
    ("python", "fix"), [(None, NEWER), ("3.14", NEWER), ("3.12", "no release on record")]
)
def test_a_resemblance_names_the_python_of_its_fix(python, fix):
    [known] = [one for one in known_failures() if one.id == "gloo_teardown_order"]
    [found] = resemblances(known.traces[:1], [known], torch="2.8.0", python=python)
    assert found.fix == fix
