"""Packages without a wheel are built as the project tells uv to."""

import ast

import pytest
from projects import installed, lock
from standin import source_archive, wheel


def built(cli, *arguments):
    """What the package `kernels` was built with."""
    script = cli.write("built.py", "import kernels, torch\nprint(getattr(kernels, 'built', {}))")
    done = cli("run", script, "--python", cli.python, *arguments)
    assert done.status == 0, done.output
    return ast.literal_eval(done.result["attempts"][0]["output"])


def project_with_kernels(cli, settings, name="pyproject.toml"):
    project = '[project]\nname="a"\nversion="1"\ndependencies=["torch==2.3.1", "kernels"]\n'
    cli.write("pyproject.toml", f"{project}[tool.uv]\n{'' if name == 'uv.toml' else settings}")
    if name == "uv.toml":
        cli.write(name, settings)


@pytest.mark.parametrize(
    "settings",
    [
        "no-build-isolation = true",
        'no-build-isolation-package = ["Kernels"]',
        'extra-build-dependencies.kernels = [{requirement = "torch", match-runtime = true}]',
    ],
)
def test_a_package_is_built_against_each_builds_own_torch(cli, cpu, settings):
    source_archive(cli.wheels, "kernels", "1", ["torch"])
    project_with_kernels(cli, settings)
    lock(cli)
    assert built(cli, "--torch", "uv.lock")["torch"] == "2.3.1"
    assert built(cli, "--torch", "2.8.0", "--source=cpu", "--project=.")["torch"] == "2.8.0+cpu"


@pytest.mark.parametrize(
    ("pins", "place"),
    [("uv.lock", "pyproject.toml"), ("pyproject.toml", "uv.toml"), ("pins.txt", "uv.toml")],
)
def test_build_settings_are_applied_and_a_change_builds_again(cli, cpu, pins, place):
    source_archive(cli.wheels, "kernels", "1"), wheel(cli.wheels, "kernels", "1")
    wheel(cli.wheels, "cython", "1"), wheel(cli.wheels, "cython", "2")
    settings = """
no-binary-package = ["kernels"]
extra-build-dependencies.kernels = ["cython"]
extra-build-variables.kernels.FLAVOUR = "plain"
config-settings.all = "yes"
config-settings-package.kernels.one = "yes"
"""
    cli.write("pins.txt", "torch==2.3.1\nkernels")
    for cython in ("1", "2"):
        constraint = f'build-constraint-dependencies = ["cython=={cython}"]'
        project_with_kernels(cli, settings + constraint, place)
        lock(cli)
        expected = {"cython": cython, "FLAVOUR": "plain", "all": "yes", "one": "yes"}
        assert built(cli, "--torch", pins) == expected


def test_a_requirements_file_is_built_by_its_options_and_uvs_settings(cli, cpu):
    (
        source_archive(cli.wheels, "kernels", "1", has_metadata=False),
        wheel(cli.wheels, "kernels", "1"),
    )
    cli.write("pins.txt", "--no-binary kernels\ntorch==2.3.1\nkernels")
    metadata = '[[dependency-metadata]]\nname = "kernels"\nrequires-dist = ["requests"]'
    cli.write("uv.toml", f'pip.config-settings.mode = "pip"\n{metadata}')
    assert built(cli, "--torch", "pins.txt")["mode"] == "pip"
    assert "requests==3.0" in installed(cli, "--torch", "pins.txt")


@pytest.mark.parametrize(
    ("settings", "said"),
    [("no-build = true", "kernels"), ("no-build-package = 1", "no-build-package is malformed")],
)
def test_a_build_that_is_forbidden_or_malformed_is_refused(cli, cpu, settings, said):
    source_archive(cli.wheels, "kernels", "1")
    project_with_kernels(cli, "")
    lock(cli)
    project_with_kernels(cli, settings)
    done = cli("run", cli.script(), "--torch", "uv.lock", "--python", cli.python)
    assert (done.status, said in done.output) == (2, True), done.output
