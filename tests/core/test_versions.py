"""Ranges of torch, and free-threaded Pythons."""

import pytest
from packaging.version import Version

from torchrepro.builds.index.wheels import Wheel
from torchrepro.core.formats.matrix import python_request
from torchrepro.core.results.model import Build
from torchrepro.core.versions import Range


@pytest.mark.parametrize(
    ("torch", "expected"),
    [
        ("2.1.2", False),
        ("2.2.0.post100", True),
        ("2.3.1+cu121", True),
        ("2.3.0.dev20240101", True),
        ("2.2.0.dev20231001", None),
        ("2.4.0.dev20240501", None),
        ("2.4.0a0+git1234567", None),
        ("2.4.0", False),
    ],
)
def test_ranges_are_half_open_and_unsure_of_a_nightly_at_an_end(torch, expected):
    entry = Range(introduced="2.2.0", fixed="2.4.0", python=">=3.12")
    assert entry.covers(Version(torch), "3.12.1") is expected
    assert entry.covers(Version(torch), "3.11.7") is False


@pytest.mark.parametrize(
    ("tag", "pythons"),
    [
        ("cp314-cp314", ["3.14"]),
        ("cp314-cp314t", ["3.14t"]),
        ("cp314-abi3", ["3.14", "3.15"]),
        ("py3-none", ["3.13", "3.14", "3.14t", "3.15"]),
    ],
)
def test_a_free_threaded_python_takes_its_own_wheels(tag, pythons):
    wheel = Wheel(f"torch-2.16.0-{tag}-any.whl")
    assert list(filter(wheel.supports, ["3.13", "3.14", "3.14t", "3.15"])) == pythons


def test_a_free_threaded_python_is_its_own_build():
    assert python_request("Python3.14t") == Build(python="3.14.2t").python_minor == "3.14t"
    assert Range(python=">=3.14").covers_python("3.14.2t")
