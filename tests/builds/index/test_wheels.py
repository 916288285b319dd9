"""Which Pythons a wheel fits."""

import pytest
from packaging.tags import platform_tags

from torchrepro.builds.index.wheels import Wheel


@pytest.mark.parametrize("platform", ["any", next(iter(platform_tags()))])
@pytest.mark.parametrize(
    ("tag", "pythons"),
    [
        ("cp37-cp37m", ["3.7"]),
        ("cp314-cp314", ["3.14.1"]),
        ("cp314-abi3", ["3.14.1", "3.15"]),
        ("cp315-abi3t", ["3.15t"]),
    ],
)
def test_a_wheel_fits_the_pythons_of_its_tag(tag, platform, pythons):
    wheel = Wheel(f"torch-2.16.0-{tag}-{platform}.whl")
    assert list(filter(wheel.supports, ["3.7", "3.14.1", "3.15", "3.15t"])) == pythons
