"""Builds that the real micromamba, conda and pixi install, from a channel in a folder."""

import base64
import json
import re
import textwrap

import pytest
from channel import PYTHON, use_only
from projects import BACKEND, installed
from standin import torch_wheel, wheel

from torchrepro.builds.conda.packages import SUBDIR

SAYS_WHERE = """
    import importlib.metadata, json, os, sys, torch, trainer
    names = ("CONDA_PREFIX", "FROM_TORCH", "FROM_FILE", "VIRTUAL_ENV")
    versions = sorted(f"{d.name}=={d.version}" for d in importlib.metadata.distributions())
    print(json.dumps([sys.prefix, [os.environ.get(n) for n in names], versions, trainer.__file__]))
    """


def package(cli, *tables, needs=()):
    cli.write("src/trainer/__init__.py", "")
    project = f'[project]\nname = "trainer"\nversion = "1"\ndependencies = {list(needs)}\n'
    cli.write("pyproject.toml", "".join([project, BACKEND, *map(textwrap.dedent, tables)]))


def environment_yml(cli, channel, *conda, pip=()):
    document = {"channels": [channel.url, "nodefaults"], "variables": {"FROM_FILE": "it's $5"}}
    document["dependencies"] = [*conda, {"pip": list(pip)}]
    return cli.write("environment.yml", json.dumps(document))


@pytest.mark.timeout(600)  # conda starts five times, and slowly
@pytest.mark.parametrize("program", ["micromamba", "pixi", "conda"])
def test_each_program_installs_an_environment_file_with_its_pip_section(cli, channel, program):
    use_only(cli, program)
    cli.env["VIRTUAL_ENV"] = "/elsewhere"
    package(cli, needs=["torch", "einops", "requests"])
    torch_wheel(cli.wheels, "2.16.0", requires=["nvidia-cublas"])
    wheel(cli.wheels, "requests", "3.0")
    wheel(cli.wheels, "einops", "0.8", requires=["torch>=2"])
    file = environment_yml(cli, channel, "pytorch-cpu=2.3", "requests<2", pip=["-e ."])
    done = cli("run", cli.write("where.py", SAYS_WHERE), "--torch", file)
    assert done.status == 0, done.output
    prefix, variables, versions, module = json.loads(done.result["attempts"][0]["output"])
    assert variables == [prefix, "2.3.1", "it's $5", None]
    assert versions == ["einops==0.8", "jinja2==2.0", "requests==1.0", "torch==2.3.1", "trainer==1"]
    assert module == str(cli.folder / "src/trainer/__init__.py")
    assert done.result["build"]["source"] == "conda-forge"
    assert done.result["build"]["wheel"].startswith("pytorch-2.3.1-cpu_")
    cli("cache", "prune", "--cache-limit=1kB")
    assert list(cli.cache.glob("**/torch/__init__.py")) == []
    assert cli("run", cli.script(), "--torch", file).status == 0
    listed = cli("plan", "--torch", "latest", "--source", f"conda:{channel.url}")
    assert [cell["torch"] for cell in listed.data["cells"]] == ["2.8.0"]


def test_a_pixi_project_is_gated_against_its_lock_in_git(cli, channel):
    use_only(cli, "pixi")
    tables = f"""
        [tool.pixi.workspace]
        channels = ["{channel.url}"]
        platforms = ["{SUBDIR}"]
        [tool.pixi.dependencies]
        pytorch-cpu = "==%s"
        [tool.pixi.activation]
        env.FROM_FILE = "$PIXI_PROJECT_ROOT/data"
        """
    cli.write("src/trainer/__init__.py", "")
    job = "import os, torch\nassert os.environ['FROM_FILE'] == os.getcwd() + '/data'\ntorch.work()"
    cli.write("job.py", job)
    for version in ("2.3.1", "2.8.0"):
        package(cli, tables % version)
        assert not cli.shell("pixi lock").returncode
        if version == "2.3.1":
            cli.commit()
            same = cli("gate", "job.py", "--from-ref=HEAD", "--to=pixi.lock")
            assert (same.status, same.data["gate"]["unchanged"]) == (0, True)
    done = cli("gate", "job.py", "--from-ref=HEAD", "--to=pixi.lock", "--attempts=5")
    gate = done.data["gate"]
    assert (done.status, gate["new"], gate["baseline"]["torch"]) == (1, ["job"], "2.3.1")
    assert "--source conda-forge --project pixi.lock" in gate["findings"][0]["bisect"]
    assert not (cli.folder / ".pixi/envs").exists()


def test_both_sides_of_a_conda_lock_get_the_projects_package_and_need_no_solver(cli, channel):
    use_only(cli, "micromamba")
    package(cli)
    cli.write("job.py", "import requests, torch, trainer\ntorch.work()")
    cli.write("conda-lock.yml", channel.conda_lock("pytorch-2.3.1", "jinja2-1.0", "requests-1.0"))
    cli.commit()
    cli.write("conda-lock.yml", channel.conda_lock("pytorch-2.8.0", "jinja2-2.0", "requests-1.0"))
    (channel.folder / SUBDIR / "repodata.json").unlink()
    sides = ("--from-ref=HEAD", "--to=conda-lock.yml", "--project=.")
    done = cli("gate", "job.py", *sides, "--attempts=5")
    assert (done.status, done.data["gate"]["new"]) == (1, ["job"]), done.output


def test_a_conda_project_keeps_its_versions_on_another_torch_as_far_as_they_fit(cli, channel):
    use_only(cli, "micromamba")
    channel.library("torchvision", "0.18", ["pytorch 2.3.1"])
    channel.library("torchvision", "0.23", ["pytorch 2.8.0"])
    pins = ("pytorch-2.3.1", "torchvision-0.18", "jinja2-1.0", "requests-1.0")
    project = ("--project", cli.write("conda-lock.yml", channel.conda_lock(*pins)))
    wanted = {"torch==2.8.0", "torchvision==0.23", "jinja2==2.0", "requests==1.0"}
    assert installed(cli, "--torch=2.8.0", "--source=conda-forge", *project) == wanted
    torch_wheel(cli.wheels, "2.16.0", requires=["jinja2"])
    wheel(cli.wheels, "torchvision", "0.31", requires=["torch==2.16.0"])
    for name in ("jinja2", "numpy", "setuptools"):
        wheel(cli.wheels, name, "3.0")
    wanted = {"torch==2.16.0", "torchvision==0.31", "jinja2==1.0", "requests==1.0"}
    assert installed(cli, "--torch=2.16.0", *project) == {*wanted, "numpy==3.0", "setuptools==3.0"}


def test_a_pip_project_keeps_its_versions_on_condas_torch_as_far_as_they_fit(cli, channel):
    use_only(cli, "micromamba")
    for name in ("jinja2", "numpy", "einops"):
        wheel(cli.wheels, name, "1.5", requires=["torch"] if name == "einops" else [])
    pins = cli.write("requirements.txt", "torch\njinja2==1.5\nnumpy==1.5")
    flags = ("--torch=2.8.0", "--source=conda-forge", "--with=einops", "--project", pins)
    assert installed(cli, *flags) == {"torch==2.8.0", "jinja2==2.0", "numpy==1.5", "einops==1.5"}


def test_the_torch_of_a_pip_section_takes_the_place_of_condas(cli, channel):
    use_only(cli, "micromamba")
    torch_wheel(cli.wheels, "2.16.0")
    wheel(cli.wheels, "einops", "0.8", requires=["torch>=2.16"])
    wheel(cli.wheels, "setuptools", "3.0")
    file = environment_yml(cli, channel, "pytorch=2.3", "numpy", pip=["einops"])
    done = cli("run", cli.script(), "--torch", file)
    build = done.result["build"]
    assert (done.status, build["torch"], build["source"]) == (0, "2.16.0", "pypi")
    assert "takes the place of conda's" in done.output


def test_conda_forge_is_bisected_and_a_cached_build_needs_no_program(cli, channel):
    use_only(cli, "micromamba")
    bounds = ("--good=2.3.1", "--bad=2.8.0", "--source=conda-forge")
    found = cli("bisect", cli.script(), *bounds).data["bisect"]
    assert (found["good"], found["bad"], found["python"]) == ("2.4.0", "2.8.0", PYTHON)
    use_only(cli, None)
    assert cli("run", "job.py", "--torch=2.4.0", "--source=conda-forge").status == 0


def test_what_cannot_be_installed_is_explained(cli, channel):
    use_only(cli, "micromamba")
    done = cli("run", cli.script(), "--torch", environment_yml(cli, channel, "pytorch=9"))
    assert (done.status, "cannot solve environment.yml" in done.output) == (2, True)
    assert "pytorch =9" in done.output
    lock = cli.write("conda-lock.yml", channel.conda_lock("pytorch-2.3.1"))
    channel.torch("2.3.1", "print('replaced')")
    done = cli("run", "job.py", "--torch", lock)
    assert (done.status, "cannot install torch 2.3.1" in done.output) == (2, True)
    assert "pytorch-2.3.1" in done.output
    assert list(cli.cache.glob("builds/*")) == []


def test_without_any_of_the_programs_it_says_how_to_get_one(cli, channel):
    use_only(cli, None)
    lock = cli.write("conda-lock.yml", channel.conda_lock("pytorch-2.3.1"))
    for flags in (["--torch", lock], ["--torch=2.4.0", "--source=conda-forge"]):
        done = cli("run", cli.script(), *flags)
        assert (done.status, "setup-micromamba" in done.output) == (2, True)


@pytest.mark.parametrize("program", ["micromamba", "pixi"])
def test_a_channels_login_is_used_and_never_shown(cli, channel, index, program):
    def serve(handler):
        login = f"Basic {base64.b64encode(b'me:correct-horse').decode()}"
        file = channel.folder / handler.path.removeprefix("/t/battery-staple/private/")
        if handler.headers.get("Authorization") != login:
            return handler.answer(401)
        is_there = file.is_relative_to(channel.folder) and file.is_file()
        return handler.answer(200, file.read_bytes()) if is_there else handler.answer(404)

    use_only(cli, program)
    index.intercept = serve
    cli.env["CHANNEL"] = index.url.replace("//", "//me:correct-horse@") + "/t/battery-staple"
    text = "channels: ['${CHANNEL}/private', nodefaults]\ndependencies: [pytorch=2.3]"
    done = cli("run", cli.script(), "--torch", cli.write("environment.yml", text))
    assert done.status == 0, done.output
    assert not re.search("horse|staple", done.output + str(done.data))
