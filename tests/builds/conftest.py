"""An index and a channel for the tests of projects."""

import pytest
from channel import Channel
from standin import SEGV, torch_wheel, wheel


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


@pytest.fixture
def channel(tmp_path):
    """conda-forge, on which torch.work() crashes from 2.8.0, and jinja2 has to move for that."""
    channel = Channel(tmp_path / "channels/conda-forge")
    for name in ("jinja2", "numpy", "requests"):
        channel.library(name, "1.0"), channel.library(name, "2.0")
    channel.torch("2.3.1", depends=["jinja2"])
    channel.torch("2.4.0", depends=["jinja2"])
    channel.torch("2.8.0", SEGV, depends=["jinja2 >=2"])
    return channel
