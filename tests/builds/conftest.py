"""An index for the tests of projects."""

import pytest
from standin import torch_wheel, wheel


@pytest.fixture
def cpu(cli, index):
    """PyTorch's CPU index, which also holds old versions of a few other packages."""
    folder = index.folder / "whl/cpu"
    for version in ("2.3.1", "2.8.0"):
        torch_wheel(cli.wheels, version, requires=["jinja2"])
        torch_wheel(folder, f"{version}+cpu", requires=["jinja2"])
        wheel(cli.wheels, "torchaudio", version, requires=[f"torch=={version}"])
    for name in ("jinja2", "requests", "setuptools", "numpy"):
        wheel(folder, name, "1.0"), wheel(cli.wheels, name, "3.0")
    return f"{index.url}/whl/cpu"
