"""Which packages go with a build's torch, and which give way to it."""

import shutil

import pytest
from projects import BACKEND, installed, lock
from standin import torch_wheel, wheel


@pytest.mark.parametrize("flags", [["--project", "."], ["--with", "."], ["--project", "uv.lock"]])
def test_the_builds_torch_overrides_the_projects(cli, cpu, flags):
    pins = '["torch==2.3.1", "torchaudio==2.3.1", "requests==2.0"]'
    cli.write("pyproject.toml", f'[project]\nname="a"\nversion="1"\ndependencies={pins}\n{BACKEND}')
    cli.write("src/a/__init__.py", "")
    wheel(cli.wheels, "requests", "2.0")
    if "uv.lock" in flags:
        lock(cli)
    expected = {"torch==2.8.0", "torchaudio==2.8.0", "requests==2.0", "a==1"}
    assert installed(cli, "--torch", "2.8.0", *flags) >= expected


def test_old_versions_on_torchs_index_do_not_keep_the_companions_out(cli, index):
    folder = index.folder / "whl/cpu"
    torch_wheel(folder, "2.1.2+cpu")
    wheel(folder, "setuptools", "70.2.0"), wheel(cli.wheels, "setuptools", "69.0")
    wheel(cli.wheels, "numpy", "1.26"), wheel(cli.wheels, "packaging", "24.0")
    expected = {"torch==2.1.2+cpu", "setuptools==69.0", "numpy==1.26", "packaging==24.0"}
    assert installed(cli, "--torch", "2.1.2", "--source", "cpu") == expected


def test_a_companion_is_the_newest_with_a_wheel_for_this_python(cli, tmp_path):
    torch_wheel(cli.wheels, "2.7.0")
    wheel(cli.wheels, "setuptools", "80.0"), wheel(cli.wheels, "numpy", "2.2")
    metadata = tmp_path / "numpy-2.5/PKG-INFO"
    metadata.parent.mkdir()
    metadata.write_text("Metadata-Version: 2.4\nName: numpy\nVersion: 2.5\n")
    shutil.make_archive(cli.wheels / "numpy-2.5", "gztar", tmp_path, "numpy-2.5")
    assert "numpy==2.2" in installed(cli, "--torch", "2.7.0")


@pytest.mark.parametrize("name", ["uv.lock", "pylock.toml", "freeze.txt", "pyproject.toml"])
def test_only_the_gpu_libraries_that_the_projects_torch_needs_are_replaced(cli, name):
    own = ["nvidia_cutlass_dsl", "nvidia_cudnn_frontend", "triton"]
    for package in [*own, "nvidia_cublas_cu12", "nvidia_nccl_cu12", "nvidia_nccl_cu13"]:
        wheel(cli.wheels, package, "1")
    torch_wheel(cli.wheels, "2.3.1", requires=["nvidia-cublas-cu12"])
    torch_wheel(cli.wheels, "2.8.0", requires=["nvidia-nccl-cu13"])
    wanted = ["torch==2.3.1", "nvidia-nccl-cu12", *own]
    cli.write("pyproject.toml", f'[project]\nname="a"\nversion="1"\ndependencies={wanted}')
    done = cli.shell("uv export -o pylock.toml && uv export -o freeze.txt")
    assert done.returncode == 0, done.stderr
    expected = {"torch==2.8.0", "nvidia_nccl_cu13==1", *(f"{package}==1" for package in own)}
    assert installed(cli, "--torch", "2.8.0", "--project", name) == expected
