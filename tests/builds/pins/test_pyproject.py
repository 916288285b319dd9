"""pyproject.toml, with uv's settings."""

import pytest
from pinfiles import project, read


@pytest.mark.parametrize(
    "text",
    [
        '[project]\nname = "a"\noptional-dependencies = {ml = ["torch==2.3.1"], all = ["a[ml]"]}',
        '[dependency-groups]\nml = ["torch==2.3.1"]\ndev = [{include-group = "ml"}]',
        '[project]\ndependencies = ["torch"]\n[tool.uv]\nconstraint-dependencies=["torch==2.3.1"]',
        '[project]\ndependencies = ["torch<2"]\n[tool.uv]\noverride-dependencies=["torch==2.3.1"]',
        '[project]\ndependencies = ["torch==2.3.1"]\noptional-dependencies = {a = ["torch>2"]}',
        '[tool.poetry.group.ml.dependencies]\nTorch = "2.3.1"',
        '[tool.poetry]\ndependencies.torch = {version="2.3.1", optional=true}\nextras.a=["torch"]',
    ],
)
def test_places_for_torch_in_a_project(text):
    assert str(project(text).torch) == "torch==2.3.1"


def test_uv_takes_torch_from_a_pytorch_index_that_is_not_explicit():
    url = "https://download.pytorch.org/whl/cpu"
    assert project(f'project.dependencies=["torch"]\n[[tool.uv.index]]\nurl="{url}"').source == url


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("app/uv.toml", 'override-dependencies = ["torch==2.4.0"]'),
        (
            "pyproject.toml",
            '[tool.uv]\nworkspace.members=["a*"]\noverride-dependencies=["torch==2.4.0"]',
        ),
    ],
)
def test_an_override_that_uv_finds_elsewhere_is_heeded(name, text):
    own = 'project.dependencies = ["torch==2.3.1"]\ntool.uv.package = false'
    assert str(read(own, "app/pyproject.toml", others={name: text}).torch) == "torch==2.4.0"
