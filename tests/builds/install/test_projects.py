"""A project is installed as its own tool would install it."""

import re
import signal

import pytest
from projects import BACKEND, installed, lock, uv_project
from standin import SEGV, torch_wheel, wheel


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


def test_a_search_with_a_project_is_resumed_by_another_process(cli, cpu):
    needs = ["jinja2", "requests", "setuptools", "numpy", "nvidia-cublas-cu12"]
    wheel(cli.wheels, "nvidia_cublas_cu12", "1")
    torch_wheel(cli.wheels, "2.3.1", "import time; time.sleep(60)", requires=needs)
    torch_wheel(cli.wheels, "2.8.0", SEGV, requires=needs)
    cli.write("requirements.txt", "torch==2.3.1\nnvidia-cublas-cu12==1")
    words = ["--project=requirements.txt", "--good=2.3.1", "--bad=2.8.0", "--attempts=2"]
    for seed, awaited in enumerate(["2.8.0: failed", "Resuming", "Resuming"], 1):
        cli.env["PYTHONHASHSEED"] = str(seed)
        search = cli.start("bisect", cli.script(), *words)
        news = next(line for line in search.stdout if re.match("2.8.0: failed|Resuming", line))
        search.send_signal(signal.SIGINT)
        search.communicate()
        assert news.startswith(awaited)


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


def test_a_folder_with_a_requirements_file_is_a_project_with_its_package(cli, cpu):
    cli.write("pyproject.toml", f'[project]\nname = "a"\nversion = "1"\n{BACKEND}')
    cli.write("src/a/__init__.py", ""), cli.write("requirements.txt", "requests\ntorch==1.0")
    assert installed(cli, "--torch", "2.8.0", "--project", ".") >= {"a==1", "requests==3.0"}
    assert "choose from a pin file" in cli("plan", "--torch", "2.8.0", "--extra", "cpu").output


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
