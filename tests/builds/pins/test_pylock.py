"""pylock.toml."""

import re

from pinfiles import LOCKED, MIRROR, read, sample


def test_a_pylock_with_extras_a_graph_and_no_index():
    lock = """lock-version = "1.0"
extras = ["ml"]
[[packages]]
name = "torch"
version = "2.3.1+cpu"
marker = "'ml' in extras"
dependencies = [{ name = "sympy" }]
wheels = [{ url = "https://example.org/torch-2.3.1%2Bcpu-py3-none-any.whl" }]
[[packages]]
name = "sympy"
version = "1.13.3"
"""
    pins = read(lock, "pylock.toml")
    assert pins.torch.url == "https://example.org/torch-2.3.1%2Bcpu-py3-none-any.whl"
    assert pins.torch_dependencies == {"sympy"}


def test_a_pylock_without_indexes_names_its_files_unless_they_are_the_public_indexs():
    lock = sample("pip/pylock.toml")
    assert read(lock, "pylock.toml").torch.url == f"{MIRROR}/torch/torch-2.3.1-py3-none-any.whl"
    public = re.sub(r"simple/\w+", f"packages/ab/cd/{'0' * 60}", lock)
    assert set(read(public, "pylock.toml").requirements) == LOCKED | {"triton==2.3.1"}
