"""Formats that are not read, and pins in the tables of other tools."""

import json

import pytest
from pinfiles import project
from projects import installed

from torchrepro.core.errors import InputError


@pytest.mark.parametrize(
    "table",
    [
        'tool.pixi.dependencies.pytorch-cpu = "==2.4.0"',
        'tool.pixi.feature.gpu.target.linux-64.dependencies.pytorch = {channel = "pytorch"}',
        'tool.pixi.pypi-dependencies.torch = {version = "==2.4.0"}',
        'tool.pixi.pypi-options.dependency-overrides.torch = "==2.4.0"',
        'tool.conda-lock.dependencies.pytorch = "2.4.0"',
        'tool.pdm.resolution.overrides.torch = "2.4.0"',
        'tool.pdm.dev-dependencies.ml = ["torch==2.4.0"]',
        'tool.rye.dev-dependencies = ["Torch[optree] == 2.4.0"]',
        'tool.hatch.envs.default.extra-dependencies = ["torch<2.5"]',
        'tool.flit.metadata.requires = ["torch (==2.4.0)"]',
        'tool.tox.env_run_base.deps = ["torch==2.4.0"]',
        'tool.unidep.dependencies = [{conda = "pytorch::pytorch 2.4.0"}]',
    ],
)
def test_a_torch_that_another_tool_pins_is_refused(table):
    with pytest.raises(InputError, match=r"tool\.\S+ pins torch, and torchrepro does not read"):
        project(f'project.dependencies = ["torch"]\n{table}')


@pytest.mark.parametrize(
    "table",
    [
        'build-system.requires = ["torch==2.1.0"]',
        'tool.hatch.envs.default.dependencies = ["torch", "torchmetrics==1.0"]',
        'tool.pdm.dev-dependencies.torch = ["torchmetrics"]',
        'tool.setuptools.dynamic.optional-dependencies.torch = {file = "torch.txt"}',
        'tool.mypy.overrides = [{module = "torch.*"}]',
        'tool.pixi.dependencies.python = "3.12.*"',
    ],
)
def test_a_mention_of_torch_that_pins_none_is_no_cause(table):
    assert str(project(f'project.dependencies = ["torch==2.3.1"]\n{table}').torch) == "torch==2.3.1"


@pytest.mark.parametrize(
    ("name", "text", "said"),
    [
        ("spec.txt", "# $ conda create --name <env>\npytorch=2.3.1=cpu_0", "conda list --explicit"),
        ("Pipfile.lock", json.dumps({"_meta": {}}, indent=4), "pipenv requirements"),
        ("setup.cfg", "[metadata]\nname = a\n[options]\ninstall_requires = torch", "--project"),
        ("setup.py", "from setuptools import setup", "--project"),
        ("Dockerfile", "# syntax\nFROM pytorch/pytorch", "a Dockerfile"),
    ],
)
def test_a_format_that_is_not_read_is_named_with_the_way_on(cli, name, text, said):
    done = cli("check", cli.write(name, text))
    assert (done.status, said in done.output) == (2, True)


def test_a_project_with_half_of_pixis_tables_is_never_answered_for_another_torch(cli, cpu):
    project = '[project]\nname = "a"\nversion = "1"\ndependencies = ["torch"]\n'
    cli.write("pyproject.toml", project + '[tool.pixi.dependencies]\npytorch-cpu = "==2.3.1"')
    for words in (["check"], ["plan", "--torch"], ["plan", "--source=cpu", "--torch"]):
        done = cli(*words, "pyproject.toml")
        assert (done.status, "workspace's manifest" in done.output) == (2, True)
    assert "torch==2.8.0" in installed(cli, "--torch", "2.8.0", "--project", ".")
