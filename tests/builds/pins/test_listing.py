"""From what a file lists to one torch and its source."""

import pytest
from packaging.requirements import Requirement
from pinfiles import CU121, MIRROR, SAMPLES, read, read_pins, sample
from unearth import PackageFinder

from torchrepro.core.errors import InputError


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("# pins\n  Torch == 2.3.1  # why\n", "torch==2.3.1"),
        ("torch==2.3.1\t\\\n\t--hash=sha256:00", "torch==2.3.1"),
        ("torch>=2.1\ntorch<2.4", "torch>=2.1,<2.4"),
        ("torch>2.3\ntorch<2.4", "torch>2.3,<2.4"),
        ("torch==2.3.*", "torch==2.3.*"),
        ("torch[opt-einsum]", "torch[opt-einsum]"),
        ("torch==2.3.1\ntorch==2.3.1+cu121\ntorch>=2", "torch==2.3.1+cu121"),
        ("torch==2.7.0.dev20250123", "torch==2.7.0.dev20250123"),
        ("torch==1.0; os_name == 'nt'\ntorch==2.0; platform_system == 'Linux'", "torch==2.0"),
        ("torch==2.3.1; python_full_version >= '3.11.4'", "torch==2.3.1"),
        (
            "torch @ https://example.org/t.zip ; os_name == 'posix'",
            "torch@https://example.org/t.zip",
        ),
        (
            "torch>=2\nhttps://example.org/torch-2.3.1%2Bcpu-py3-none-any.whl",
            "torch @ https://example.org/torch-2.3.1%2Bcpu-py3-none-any.whl",
        ),
        (
            "./w/torch-2.3.1-py3-none-any.whl",
            "torch @ file:///project/w/torch-2.3.1-py3-none-any.whl",
        ),
    ],
)
def test_ways_to_write_torch(text, expected):
    assert read(text).torch == Requirement(expected)


@pytest.mark.parametrize("name", ["uv-extras/uv.lock", "uv-extras/pyproject.toml"])
def test_rival_extras_are_refused(name):
    with pytest.raises(InputError, match=r"differs between .*extra cpu, extra cu121.*uv export"):
        read_pins(SAMPLES / name, "3.11")


def test_rivals_of_a_projects_own_torch_are_named():
    pins = read_pins(SAMPLES / "uv-conflicts/uv.lock", "3.11")
    assert (str(pins.torch), pins.source) == ("torch==2.3.1", MIRROR)
    assert pins.rivals == (("extra", "cpu"), ("extra", "cu121"))


def test_the_public_index_is_no_source():
    public = PackageFinder().sources[0]["url"]
    assert read(sample("uv/uv.lock").replace(MIRROR, public.rstrip("/")), "uv.lock").source is None
    pins = read(f"-i {CU121}\n--extra-index-url {public}\ntorch")
    assert (pins.source, pins.indexes) == (CU121, ())
    assert read("-i https://pypi.lan/simple\ntorch").source == "https://pypi.lan/simple"
