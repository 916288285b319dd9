"""environment.yml, conda-lock.yml, explicit lists, and pixi's manifests and locks."""

from pathlib import Path

import pytest
from channel import use_only
from pinfiles import read

from torchrepro.builds.conda.packages import SUBDIR
from torchrepro.builds.pins import read_listing
from torchrepro.builds.pins.file import Choice, PinFile
from torchrepro.core.errors import InputError

FORGE = f"https://example.org/conda-forge/{SUBDIR}"
SIX = f"https://example.org/packages/b7/ce/{'1' * 60}/six-1.17.0-py2.py3-none-any.whl"
COMMIT = "c0ffee" + "0" * 34

ENVIRONMENT = """\
name: ml
channels:
  - conda-forge  # only this
dependencies:
  - python=3.10
  - pytorch-cpu=2.4.0
  - sel(osx): llvm-openmp
  - pip:
      - einops==0.8; python_version < "3.11"
      - -r more.txt
"""
CONDA_LOCK = f"""\
version: 1
metadata:
  platforms: [{SUBDIR}, osx-arm64]
package:
- {{name: python, manager: conda, platform: {SUBDIR}, url: "{FORGE}/python-3.10.4-h1_0.conda"}}
- {{name: pytorch, manager: conda, platform: {SUBDIR}, url: "{FORGE}/pytorch-2.4.0-cpu_0.conda"}}
- {{name: pytorch, manager: conda, platform: osx-arm64, url: "{FORGE}/pytorch-2.1.0-cpu_0.conda"}}
- {{name: Six, version: 1.17.0, manager: pip, platform: {SUBDIR}, url: "{SIX}", category: dev}}
- name: lib
  version: "1.10"
  manager: pip
  platform: {SUBDIR}
  url: git+https://example.org/lib@{COMMIT}
  hash: {{sha256: {COMMIT}}}
  category: docs
"""
EXPLICIT = f"""\
# $ conda create --name <env> --file <this file>
@EXPLICIT
{FORGE}/python-3.10.4-h1_0.conda#{"a" * 32}
{FORGE}/pytorch-2.4.0-cpu_0.tar.bz2
# pip six @ {SIX}#sha256={"b" * 64}
"""
PIXI_LOCK = f"""\
version: 7
platforms:
- name: {SUBDIR}
environments:
  default:
    packages:
      {SUBDIR}:
      - conda: {FORGE}/python-3.10.4-h1_0.conda
      - conda: {FORGE}/pytorch-2.4.0-cpu_0.conda
      - pypi: {SIX}
      - pypi: git+https://example.org/lib?branch=main&subdirectory=py#{COMMIT}
      - pypi: ./
  gpu:
    packages:
      {SUBDIR}:
      - conda: {FORGE}/python-3.10.4-h1_0.conda
      - conda: {FORGE}/pytorch-2.5.1-cuda_0.conda
packages:
- conda: {FORGE}/python-3.10.4-h1_0.conda
- conda: {FORGE}/pytorch-2.4.0-cpu_0.conda
- conda: {FORGE}/pytorch-2.5.1-cuda_0.conda
- {{pypi: "{SIX}", name: six, version: 1.17.0, sha256: {"b" * 64}}}
- pypi: git+https://example.org/lib?branch=main&subdirectory=py#{COMMIT}
  name: lib
- {{pypi: ./, name: ml, sha256: {"c" * 64}}}
"""
PIXI = f"""\
[workspace]
channels = ["conda-forge"]
platforms = ["{SUBDIR}", "osx-arm64"]
[dependencies]
python = "3.10.*"
pytorch = "==2.1.0"
[target.linux.dependencies]
pytorch = {{
  version = "2.4.0.*",  # TOML 1.1
  build = "cpu*",
}}
[pypi-dependencies]
six = ">=1"
[feature.gpu]
channels = ["./local"]
system-requirements.cuda = "12"
dependencies.pytorch-gpu = "==2.5.1"
[feature.mac]
platforms = ["osx-arm64"]
[environments]
gpu = {{features = ["gpu"], no-default-feature = true}}
mac = ["mac"]
"""
PYPROJECT = f"""\
[project]
name = "ml"
requires-python = "==3.10.*"
dependencies = ["torch", "six"]
[dependency-groups]
dev = ["ruff"]
[tool.pixi.workspace]
channels = ["conda-forge"]
platforms = ["{SUBDIR}"]
[tool.pixi.dependencies]
pytorch-cpu = "==2.4.0"
[tool.pixi.environments]
lint = ["dev"]
"""
FILES = {
    "environment.yml": ENVIRONMENT,
    "conda-lock.yml": CONDA_LOCK,
    "explicit.lock": EXPLICIT,
    "pixi.lock": PIXI_LOCK,
    "pixi.toml": PIXI,
    "pyproject.toml": PYPROJECT,
}


def listing(name, *groups):
    def reader(path):
        if path.name not in (name, "more.txt"):
            raise FileNotFoundError(2, "No such file")
        return FILES.get(path.name, "six").encode()

    chosen = tuple(Choice("group", group) for group in groups)
    return read_listing(PinFile(Path("/project", name), "3.10", reader, chosen))


@pytest.mark.parametrize("name", FILES)
@pytest.mark.parametrize("saved", ["utf-8", "utf-8-sig", "utf-16"])
def test_each_format_gives_its_torch_and_python_under_any_name(name, saved):
    content = FILES[name].replace("\n", "\r\n").encode(saved)
    pins = read(content, name if saved == "utf-8" else "old", others={"more.txt": ""})
    assert (str(pins.torch), pins.source) == ("torch==2.4.0", "conda-forge")
    assert pins.requires_python == "==3.10.*"


@pytest.mark.parametrize(
    ("name", "groups", "for_pip"),
    [
        ("environment.yml", [], ["einops==0.8", "six"]),
        ("conda-lock.yml", [], ["six==1.17.0"]),
        (
            "conda-lock.yml",
            ["docs"],
            ["six==1.17.0", f"lib @ git+https://example.org/lib@{COMMIT}"],
        ),
        ("explicit.lock", [], [f"six @ {SIX}#sha256={'b' * 64}"]),
        ("pixi.lock", ["gpu"], []),
        ("pixi.toml", [], ["six>=1"]),
        ("pyproject.toml", [], ["torch", "six"]),
        ("pyproject.toml", ["lint"], ["torch", "six", "ruff"]),
    ],
)
def test_the_pypi_part_is_that_of_what_was_chosen(name, groups, for_pip):
    assert list(map(str, listing(name, *groups).entries)) == for_pip


def test_a_pixi_lock_gives_the_hash_of_a_file_the_commit_of_a_branch_and_the_project():
    assert [(str(entry), entry.hashes) for entry in listing("pixi.lock").entries] == [
        ("six==1.17.0", (f"sha256:{'b' * 64}",)),
        (f"lib @ git+https://example.org/lib@{COMMIT}#subdirectory=py", ()),
        ("ml @ file:///project", ()),
    ]
    assert listing("pixi.lock").rivals == (Choice("group", "gpu"),)


def test_a_pixi_environment_has_its_features_packages_channels_and_driver():
    recipe = listing("pixi.toml", "gpu").conda
    assert list(map(str, recipe.specs)) == ["pytorch-gpu ==2.5.1"]
    assert (recipe.channels, recipe.cuda) == (("file:///project/local", "conda-forge"), "12")
    with pytest.raises(InputError, match="has no group named 'mac'"):
        listing("pixi.toml", "mac")
    with pytest.raises(InputError, match="one environment at a time"):
        listing("pixi.toml", "gpu", "default")


@pytest.mark.parametrize(
    ("conda", "pip", "torch", "source"),
    [
        ("pytorch=2.4.0", "torch>=2", "torch==2.4.0", "conda-forge"),
        ("pytorch=2.4.0", "torch==2.8.0", "torch==2.8.0", None),
        ("pytorch=2.4", "six", "torch", "conda-forge"),
        ("pytorch::pytorch=2.4.0", "six", "torch==2.4.0", "conda:pytorch"),
        ("numpy", "torch==2.8.0", "torch==2.8.0", None),
    ],
)
def test_the_torch_is_the_one_that_would_be_imported(conda, pip, torch, source):
    pins = read(f"dependencies:\n- {conda}\n- pip:\n  - {pip}", "environment.yml")
    assert (str(pins.torch), pins.source) == (torch, source)


@pytest.mark.parametrize(
    ("name", "old", "new", "said"),
    [
        ("environment.yml", "  - pytorch-cpu", "\t- pytorch-cpu", "not valid YAML at line 6"),
        ("environment.yml", "name: ml", "name:\xa0ml", "line 1 has a no-break space"),
        ("environment.yml", "name: ml", "```yaml", "line 1 has a Markdown fence"),
        ("environment.yml", "dependencies", "Dependencies", "has no `dependencies:`"),
        ("environment.yml", "-cpu=2.4.0", ": 2.4.0", "Write a pin like pytorch=2.4.0"),
        ("environment.yml", "einops==0.8", "einops=0.8", "line 9: .* is not a requirement"),
        ("environment.yml", "python=3.10", "pytorch=2.3.1", "conflicting pins"),
        ("environment.yml", "name: ml", "name: " + "[" * 100_000, "nested deeper"),
        ("conda-lock.yml", f"[{SUBDIR}, ", "[", f"not locked for {SUBDIR}"),
        ("explicit.lock", SUBDIR, "win-64", "locked for win-64"),
        ("pixi.lock", "version: 7", "version: 8", "lock version '8' is unknown"),
        ("pixi.lock", f"\n- conda: {FORGE}/python", "\n- conda: x", "malformed"),
        ("pixi.lock", f"{FORGE}/pytorch-2.4.0-cpu_0.conda", "../rust", "no local Python project"),
        ("pixi.toml", f'"{SUBDIR}", ', "", f"no environment for {SUBDIR}"),
        ("pixi.toml", 'python = "3.10.*"', 'lib.path = "."', "Give the pixi.lock"),
    ],
    ids=lambda value: value[:20],
)
def test_a_file_that_cannot_be_read_right_is_refused_with_the_cause(name, old, new, said):
    with pytest.raises(InputError, match=said):
        read(FILES[name].replace(old, new), name, others={"more.txt": ""})


def test_check_needs_no_program_and_calls_the_wheels_evidence_inferred(cli):
    use_only(cli, None)
    cli.write(".python-version", "miniconda3-latest")
    lock = cli.write("pixi.lock", PIXI_LOCK.replace("3.10.4", "3.12.4"))
    ours, wheels = (cli("check", *w).data["check"] for w in ([lock], ["2.4.0", "--python=3.12"]))
    assert (ours["build"]["python"], ours["build"]["source"]) == ("3.12", "conda-forge")
    assert ours["affected"] == wheels["affected"] != []
    assert "measured" not in {finding["basis"] for finding in ours["findings"]}
    assert "measured with the wheel of 2.4.0" in str(ours["findings"])
    assert "is for Python 3.12, not 3.11" in cli("check", lock, "--python=3.11").output
