"""poetry.lock, old and new."""

from pathlib import Path

import pytest
from pinfiles import read, read_pins, sample

from torchrepro.builds.pins.file import Choice
from torchrepro.core.errors import InputError


def test_the_project_decides_between_torches_that_a_poetry_lock_leaves_open():
    package = '[[package]]\nname = "torch"\nversion = "2.7.1+{0}"\ngroups = ["main"]\n'
    package += 'source = {{type = "legacy", url = "https://example.org/{0}"}}\n'
    lock = package.format("cpu") + package.format("gpu")
    lock += '[extras]\ncpu = ["torch"]\ngpu = ["torch"]\n[metadata]\ncontent-hash = "0"'
    beside = '[tool.poetry]\nextras = {cpu = ["torch"], gpu = ["torch"]}\n'
    for name in ("cpu", "gpu"):
        beside += f'[[tool.poetry.source]]\nname = "{name}"\nurl = "https://example.org/{name}"\n'
        beside += f'[[tool.poetry.dependencies.torch]]\nsource = "{name}"\n'
        beside += f"markers = \"extra == '{name}'\"\n"
    files = {"poetry.lock": lock.encode(), "pyproject.toml": beside.encode()}
    pins = read_pins(
        Path("poetry.lock"), "3.11", lambda p: files[p.name], (Choice("extra", "gpu"),)
    )
    assert str(pins.torch) == "torch==2.7.1+gpu"
    with pytest.raises(InputError, match="locked more than once"):
        read(lock, "poetry.lock")


def test_an_old_poetry_lock_keeps_what_the_project_itself_asks_for():
    beside = {"pyproject.toml": '[tool.poetry.dependencies]\ntriton = "*"'}
    pins = read(sample("poetry-1/poetry.lock"), "poetry.lock", "3.12", beside)
    assert "triton==2.3.1" in pins.requirements
