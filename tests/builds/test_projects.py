"""A project is installed as its own tool would install it."""

import ast
import json
import re
import shutil

import pytest
from standin import SEGV, sha256_of, source_archive, torch_wheel, wheel

SAYS_VERSIONS = """
    import torch
    from importlib.metadata import distributions
    print(*sorted(f"{found.name}=={found.version}" for found in distributions()))
    """
BACKEND = '[build-system]\nrequires = ["uv_build"]\nbuild-backend = "uv_build"\n'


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


def installed(cli, *arguments):
    done = cli("run", cli.write("versions.py", SAYS_VERSIONS), "--python", cli.python, *arguments)
    assert done.status == 0, done.output
    return set(done.result["attempts"][0]["output"].split())


def uv_project(cli, cpu, torch="2.3.1"):
    cli.write("src/trainer/__init__.py", "import requests, torch")
    cli.write(
        "pyproject.toml",
        f"""
        [project]
        name = "trainer"
        version = "1"
        requires-python = ">=3.11"
        dependencies = ["requests>=2"]
        optional-dependencies = {{cpu = ["torch=={torch}"], gpu = ["torch=={torch}"]}}
        [dependency-groups]
        audio = ["torchaudio"]
        [tool.uv]
        conflicts = [[{{extra = "cpu"}}, {{extra = "gpu"}}]]
        sources.torch = [{{index = "cpu", extra = "cpu"}}]
        index = [{{name = "cpu", url = "{cpu}", explicit = true}}]
        pip = {{generate-hashes = true, universal = true, emit-index-url = true}}
        {BACKEND.replace(chr(10), chr(10) + " " * 8)}
        """,
    )


def lock(cli):
    done = cli.shell("uv lock")
    assert done.returncode == 0, done.stderr


@pytest.mark.parametrize("name", ["uv.lock", "pyproject.toml"])
def test_each_package_comes_from_where_the_file_says(cli, cpu, name):
    uv_project(cli, cpu)
    lock(cli)
    # Most locks in use are of an older revision, which uv exports only beside a project file.
    cli.write("uv.lock", re.sub(r"revision = \d+", "", (cli.folder / "uv.lock").read_text()))
    packages = installed(cli, "--torch", name, "--extra", "cpu", "--group", "audio")
    assert packages >= {"torch==2.3.1+cpu", "requests==3.0", "torchaudio==2.3.1", "trainer==1"}
    assert "jinja2==3.0" in packages


def test_extras_are_chosen_by_flag_or_setting(cli, cpu):
    uv_project(cli, cpu)
    lock(cli)
    refused = cli("check", "uv.lock")
    assert (refused.status, "--extra NAME" in refused.output) == (2, True)
    assert "Did you mean cpu?" in cli("check", "uv.lock", "--extra", "cpuu").output
    with open(cli.folder / "pyproject.toml", "a") as settings:
        settings.write('[tool.torchrepro]\nextras = ["cpu"]\n')
    assert cli("check", "uv.lock").data["check"]["build"]["torch"] == "2.3.1+cpu"
    assert not cli.cache.exists()
    assert "torch==2.3.1" in installed(cli, "--torch", "uv.lock", "--extra", "gpu")


def test_both_sides_of_a_gate_run_the_working_trees_code(cli, cpu, index):
    torch_wheel(index.folder / "whl/cpu", "2.8.0+cpu", SEGV)
    uv_project(cli, cpu)
    lock(cli), cli.commit()
    uv_project(cli, cpu, "2.8.0")
    lock(cli)
    cli.write("src/trainer/fresh.py", "import torch\nstep = torch.work")
    cli.write("smoke/train.py", "from trainer.fresh import step; step()")
    cli.write("smoke/broken.py", "import trainer.gone")
    done = cli("gate", "smoke", "--from-ref=HEAD", "--to=uv.lock", "--extra=cpu", "--attempts=5")
    gate = done.data["gate"]
    assert (gate["new"], gate["inconclusive"]) == (["train"], ["broken"])
    assert "broken on the baseline: Exception in the main process: ModuleNotFound" in done.output
    finding = gate["findings"][1]
    assert "crash 5/5" in cli.shell(finding["rerun"]).stdout
    assert "Broke between 2.3.1+cpu and 2.8.0+cpu" in cli.shell(finding["bisect"]).stdout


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


def test_a_waiver_installs_nothing_again_but_a_new_version_does(cli, cpu):
    project = f'[project]\nname="a"\nversion="1"\ndependencies=["torch"]\n{BACKEND}'
    waiver = '\n[[tool.torchrepro.waivers]]\nrepro = "versions"\nreason = "Rare"\n'
    cli.write("src/a/__init__.py", "")
    counts = []
    for text in (project, project + waiver, project.replace('"1"', '"2"')):
        cli.write("pyproject.toml", text)
        installed(cli, "--torch", "2.8.0", "--project", ".")
        counts.append(len(cli("cache", "list").data["builds"]))
    assert counts == [1, 1, 2]


@pytest.mark.parametrize(
    ("pins", "torch"),
    [
        ("torch>=2\ntorchaudio==2.3.1", "2.3.1"),
        ("torchaudio==2.3.1", "2.3.1"),
        ("--extra-index-url {root}/whl/cu118\ntorch>=2", "2.8.0"),
        ("--extra-index-url {root}/whl/empty\ntorch==2.3.1", "2.3.1"),
        ("--extra-index-url {root}/private\ntorch==2.3.1", "2.3.1"),
        ("-i {cpu}\ntorch<2.8", "2.3.1+cpu"),
    ],
)
def test_a_requirements_file_follows_pips_rules(cli, index, cpu, pins, torch):
    torch_wheel(index.folder / "whl/cu118", "2.7.1+cu118")
    index.intercept = lambda request: request.path.startswith("/private") and request.answer(401)
    cli.write("pins.txt", pins.format(cpu=cpu, root=index.url))
    done = cli("plan", "--torch", "pins.txt", "--python", cli.python)
    assert (done.status, done.data["cells"][0]["torch"]) == (0, torch), done.output


@pytest.mark.parametrize(
    "pins",
    [
        "--extra-index-url {cpu}\ntorch==2.3.1",
        "-f {cpu}/torch_stable.html\ntorch==2.3.1+cpu",
        "torch @ {cpu}/torch-2.3.1%2Bcpu-py3-none-any.whl",
    ],
)
def test_torch_is_installed_from_there_and_the_rest_from_the_default_index(cli, cpu, pins):
    cli.write("pins.txt", pins.format(cpu=cpu) + "\nrequests>=2")
    assert installed(cli, "--torch", "pins.txt") >= {"torch==2.3.1+cpu", "requests==3.0"}


def test_a_poetry_project_takes_only_torch_from_its_explicit_source(cli, cpu):
    cli.write("trainer/__init__.py", "")
    cli.write(
        "pyproject.toml",
        f"""
        [tool.poetry]
        package-mode = false
        dependencies = {{torch = {{version = "~2.3", source = "cpu"}}, requests = "*"}}
        group.test.dependencies.numpy = "^3"
        source = [{{name = "cpu", url = "{cpu}", priority = "explicit"}}]
        """,
    )
    assert installed(cli, "--torch", "pyproject.toml") >= {"torch==2.3.1+cpu", "requests==3.0"}


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("pins.txt", "torch>=2\ntorchaudio=={}"),
        ("pins.txt", "-r other.txt"),
        ("pins.txt", "-e .[fast]"),
        ("pyproject.toml", None),
    ],
    ids=["sibling", "include", "local project", "project"],
)
def test_unchanged_compares_what_the_files_resolve_to(cli, cpu, name, text):
    def pin(version):
        project = f'[project]\nname="a"\nversion="1"\ndependencies=["torchaudio=={version}"]\n'
        cli.write("pyproject.toml", project + "optional-dependencies.fast = []\n" + BACKEND)
        cli.write("other.txt", f"torchaudio=={version}")
        cli.write("pins.txt", (text or "").format(version))

    cli.write("src/a/__init__.py", "")
    pin("2.3.1"), cli.commit(), pin("2.8.0")
    sides = ("--from-ref=HEAD", "--to", name)
    gate = cli("gate", cli.script(), *sides, "--budget=0.001").data["gate"]  # so nothing runs
    assert (gate["baseline"]["torch"], gate["candidate"]["torch"]) == ("2.3.1", "2.8.0")


def test_a_folder_with_a_requirements_file_is_a_project_with_its_package(cli, cpu):
    cli.write("pyproject.toml", f'[project]\nname = "a"\nversion = "1"\n{BACKEND}')
    cli.write("src/a/__init__.py", ""), cli.write("requirements.txt", "requests\ntorch==1.0")
    assert installed(cli, "--torch", "2.8.0", "--project", ".") >= {"a==1", "requests==3.0"}
    assert "choose from a pin file" in cli("plan", "--torch", "2.8.0", "--extra", "cpu").output


def test_a_source_serves_a_file_that_names_no_index(cli, cpu):
    cli.write("pins.txt", "torch==2.3.1+cpu\nrequests")
    assert "try --source cpu" in cli("plan", "--torch", "pins.txt").output
    packages = installed(cli, "--torch", "pins.txt", "--source", "cpu")
    assert packages >= {"torch==2.3.1+cpu", "requests==3.0"}


def test_requires_python_holds_for_an_exact_pin(cli, cpu):
    project = '[project]\nname="a"\nversion="1"\ndependencies=["torch==2.3.1"]\n'
    cli.write("pyproject.toml", project + 'requires-python = "<3.11"')
    done = cli("plan", "--torch", "pyproject.toml", "--python", cli.python)
    assert (done.status, "requires Python <3.11" in done.output) == (2, True)
    del cli.env["UV_PYTHON_DOWNLOADS"]  # a plan only looks at what uv has on offer
    assert cli("plan", "--torch", "pyproject.toml").data["cells"][0]["python"] == "3.10"
    assert cli("check", "pyproject.toml").data["check"]["build"]["python"] == "3.10"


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


@pytest.mark.parametrize("name", ["pins.txt", "uv.lock", "poetry.lock"])
def test_hashes_are_checked(cli, index, name):
    index.lists_hashes = True
    digest = f"sha256:{sha256_of(torch_wheel(cli.wheels, '2.4.0'))}"
    cli.write("pins.txt", f"torch==2.4.0 --hash={digest}")
    cli.write("pyproject.toml", '[project]\nname="a"\nversion="1"\ndependencies=["torch"]')
    lock(cli)
    package = f'name = "torch"\nversion = "2.4.0"\nfiles = [{{file = "x", hash = "{digest}"}}]'
    cli.write("poetry.lock", f'[[package]]\n{package}\n[metadata]\ncontent-hash = "0"')
    assert installed(cli, "--torch", name) == {"torch==2.4.0"}
    cli("cache", "prune")
    torch_wheel(cli.wheels, "2.4.0", "print('tampered')")
    done = cli("run", cli.script(), "--torch", name)
    assert (done.status, "Hash mismatch" in done.output) == (2, True), done.output


def test_a_private_index_of_a_lock_gets_its_login_from_uvs_variables(cli, cpu, index):
    uv_project(cli, cpu)
    lock(cli)
    login = "Basic bWU6czNjcmV0cGFzcw=="
    index.intercept = lambda request: (
        "/whl" in request.path and request.headers["Authorization"] != login and request.answer(401)
    )
    cli.env |= {"UV_INDEX_CPU_USERNAME": "me", "UV_INDEX_CPU_PASSWORD": "s3cretpass"}
    for name in ("uv.lock", "pyproject.toml"):
        assert "torch==2.3.1+cpu" in installed(cli, "--torch", name, "--extra", "cpu")
        assert "s3cretpass" not in (cli.folder / "results.json").read_text()


def test_a_cached_exact_pin_needs_no_network(cli, cpu, index):
    (cli.folder / "freeze.txt").write_bytes("numpy==3.0\r\ntorch==2.3.1\r\n".encode("utf-16"))
    before = installed(cli, "--torch", "freeze.txt")
    index.close()
    assert installed(cli, "--torch", "freeze.txt") == before


def test_an_index_out_of_reach_does_not_quietly_change_torch(cli, cpu, index):
    installed(cli, "--torch", cli.write("pins.txt", "torch==2.3.1"))
    index.intercept = lambda request: request.path.startswith("/whl") and request.answer(503)
    cli.write("pins.txt", f"--extra-index-url {cpu}\ntorch==2.3.1")
    assert cli("plan", "--torch", "pins.txt").status == 2


def test_a_package_out_of_reach_stops_only_the_users_own_targets(cli, cpu, index):
    cli.write("pins.txt", f"torch==2.3.1\ngone @ {index.url}/gone-1-py3-none-any.whl")
    assert cli("plan", "--torch", "pins.txt").status == 0
    done = cli("run", cli.script(), "--torch", "pins.txt")
    assert (done.status, "gone" in done.result["summary"]) == (2, True)


@pytest.mark.parametrize(
    ("name", "text", "said"),
    [
        ("environment.yml", "name: a\ndependencies:\n  - pytorch=2.3", "conda environment"),
        ("pixi.toml", '[workspace]\nname = "a"\nchannels = ["conda-forge"]', "pixi install"),
        ("pixi.lock", "version: 6\nenvironments:\n  default: {}", "pixi install"),
        ("Pipfile.lock", json.dumps({"_meta": {}}, indent=4), "pipenv requirements"),
        ("setup.cfg", "[metadata]\nname = a\n[options]\ninstall_requires = torch", "--project"),
        ("setup.py", "from setuptools import setup", "--project"),
        ("Dockerfile", "# syntax\nFROM pytorch/pytorch", "a Dockerfile"),
    ],
)
def test_a_format_that_is_not_read_is_named_with_the_way_on(cli, name, text, said):
    done = cli("check", cli.write(name, text))
    assert (done.status, said in done.output) == (2, True)


def test_a_lock_as_the_build_and_as_a_guest_are_two_environments(cli):
    torch_wheel(cli.wheels, "2.4.0"), wheel(cli.wheels, "helper", "1.0")
    pins = cli.write("requirements.txt", "torch==2.4.0\nhelper==1.0\n")
    cli("run", "nested_profilers", "--torch", pins, "--python", cli.python)
    assert "helper==1.0" in installed(cli, "--torch", "2.4.0", "--project", pins)


def test_a_pixi_project_is_never_answered_for_another_torch(cli, cpu):
    project = '[project]\nname = "a"\nversion = "1"\ndependencies = ["torch"]\n'
    cli.write("pyproject.toml", project + '[tool.pixi.dependencies]\npytorch-cpu = "==2.3.1"')
    for words in (["check"], ["plan", "--torch"], ["plan", "--source=cpu", "--torch"]):
        done = cli(*words, "pyproject.toml")
        assert (done.status, "pixi install" in done.output) == (2, True)
    assert "torch==2.8.0" in installed(cli, "--torch", "2.8.0", "--project", ".")


@pytest.mark.parametrize("hashed", ["this", "other"])
@pytest.mark.parametrize(
    ("name", "command"),
    [
        ("uv.lock", "uv lock"),
        ("pylock.toml", "uv export -o pylock.toml"),
        ("pylock.toml", "uv pip compile --universal pyproject.toml -o pylock.toml"),
    ],
)
def test_a_lock_of_pytorchs_index_in_which_only_some_files_have_hashes(
    cli, index, name, command, hashed
):
    index.lists_hashes = True
    folder, tag = index.folder / "whl/cpu", f"cp{cli.python.replace('.', '')}-none-any"
    needs = ["pytorch-triton"]
    wheel(folder, "pytorch_triton", "3.0")  # which the default index lacks
    # One that would do too must not turn the check off, and one that would not must not refuse.
    other_tag = "py3-none-any" if hashed == "this" else "py3-none-win_amd64"
    files = {
        "this": torch_wheel(folder, "2.3.1+cpu", tag=tag, requires=needs),
        "other": torch_wheel(folder, "2.3.1+cpu", tag=other_tag, requires=needs),
    }
    project = '[project]\nname="a"\nversion="1"\nrequires-python=">=3.11"\ndependencies=["torch"]\n'
    cli.write("pyproject.toml", f'{project}[[tool.uv.index]]\nurl = "{index.url}/whl/cpu"')
    assert cli.shell(command).returncode == 0
    digest = sha256_of(files["other" if hashed == "this" else "this"])
    text = (cli.folder / name).read_text().replace(f'sha256 = "{digest}"', "")
    cli.write(name, text.replace(f', hash = "sha256:{digest}"', ""))
    assert digest not in (cli.folder / name).read_text()
    assert installed(cli, "--torch", name) == {"torch==2.3.1+cpu", "pytorch_triton==3.0"}
    if hashed == "this":
        cli("cache", "prune")
        torch_wheel(folder, "2.3.1+cpu", "print('tampered')", tag=tag, requires=needs)
        done = cli("run", cli.script(), "--torch", name, "--python", cli.python)
        assert (done.status, "Hash mismatch" in done.output) == (2, True), done.output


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
