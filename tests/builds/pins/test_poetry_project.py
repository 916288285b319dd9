"""The [tool.poetry] table."""

import pytest
from packaging.requirements import Requirement
from pinfiles import CU121, MIRROR, SAMPLES, project, read_pins


def test_a_poetry_project():
    pins = read_pins(SAMPLES / "poetry/pyproject.toml", "3.11")
    assert pins.torch == Requirement("torch>=2.3.1,<2.4")
    assert (pins.source, pins.indexes) == (CU121, (MIRROR,))
    assert pins.requirements == ("torchvision[image]>=0.18,<0.19", "pytest>=8,<9")


def test_poetry_names_the_source_of_a_standard_dependency():
    pins = project(
        'project.dependencies = ["torch (==2.3.1)"]\n'
        '[tool.poetry]\ndependencies.torch = {source = "gpu"}\n'
        f'source = [{{name = "gpu", url = "{CU121}", priority = "explicit"}}]'
    )
    assert (str(pins.torch), pins.source) == ("torch==2.3.1", CU121)


@pytest.mark.parametrize(
    ("written", "expected"),
    [
        ("^2.3.1", ">=2.3.1,<3"),
        ("^2.3.1+cpu", ">=2.3.1,<3"),
        ("^0.4.1", ">=0.4.1,<0.5"),
        ("~2", ">=2,<3"),
        ("~=2.3", "~=2.3"),
        ("2.3.*", "==2.3.*"),
        ("=2.3.1", "==2.3.1"),
        (">= 2.1 < 2.4", ">=2.1,<2.4"),
        ("^1.13 || ^2.0", ">=2.0,<3"),
        ("2.4.0 || 2.3.1", "==2.4.0"),
        ("*", ""),
    ],
)
def test_poetry_versions(written, expected):
    assert project(f'[tool.poetry.dependencies]\ntorch = "{written}"').torch.specifier == expected
