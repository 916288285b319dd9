"""A conda environment of the user's as the build, with no conda in reach."""

import json
import os
import shlex
import sys
import venv

import pytest
from channel import PYTHON, SITE, use_only
from standin import torch_files
from transcripts import ROOT, blocks_of

SAYS_VARIABLES = "import json, os, torch\nprint(json.dumps({k: os.environ.get(k) for k in %r}))"


def environment(cli, folder):
    """As conda leaves one that has conda-forge's torch."""
    venv.create(cli.folder / folder, symlinks=True)
    for name, text in torch_files("2.8.0").items():
        cli.write(f"{folder}/{SITE}/{name}", text)
    cli.write(f"{folder}/{SITE}/torch-2.8.0.dist-info/INSTALLER", "conda\n")
    record = {"url": "https://example.org/conda-forge/linux-64/pytorch-2.8.0-cpu_0.conda"}
    cli.write(f"{folder}/conda-meta/pytorch-2.8.0-cpu_0.json", json.dumps(record))
    use_only(cli, None)
    return cli.folder / folder


def seen(cli, build, *names):
    done = cli("run", cli.write("says.py", SAYS_VARIABLES % (names,)), "--torch", build)
    assert done.status == 0, done.output
    return list(json.loads(done.result["attempts"][0]["output"]).values())


def test_it_is_activated_and_the_active_one_is_left(cli):
    prefix, other = environment(cli, "envs/it's ml"), cli.folder / "other"
    cli.write(f"{prefix}/etc/conda/env_vars.d/a.json", '{"A": "package", "B": "package"}')
    cli.write(f"{prefix}/conda-meta/state", '{"env_vars": {"B": "user", "C": "***unset***"}}')
    cli.write(f"{prefix}/etc/conda/activate.d/1.sh", "echo hello; export D=$B; false")
    cli.write(f"{prefix}/etc/conda/activate.d/2.sh", '[[ $D ]] && export D="$D\n$CONDA_PREFIX"')
    cli.write("other/etc/conda/deactivate.d/1.sh", "unset E")
    cli.write("other/conda-meta/state", '{"env_vars": {"F": "other"}}')
    path = cli.env["PATH"]
    cli.env |= {"CONDA_PREFIX": str(other), "E": "1", "F": "other", "PATH": f"{other}/bin:{path}"}
    assert seen(cli, prefix / "bin/python", "CONDA_DEFAULT_ENV", "PATH", *"ABCDEF") == [
        *("it's ml", f"{prefix}/bin:{path}"),
        *("package", "user", None, f"user\n{prefix}", None, None),
    ]


def test_an_environment_of_pixis_gets_its_workspaces_activation(cli):
    prefix = environment(cli, ".pixi/envs/test")
    manifest = """
        workspace.channels = []
        activation = {scripts = ["a.sh"], env = {A = "$PIXI_PROJECT_ROOT/a", B = "default"}}
        feature.t.activation = {scripts = ["b.sh"], env.B = "feature"}
        environments.test = ["t"]
        """
    cli.write("pixi.toml", manifest), cli.write("a.sh", "export A=script C=$C-a")
    cli.write("b.sh", "export C=b")
    assert seen(cli, prefix, *"ABC") == [f"{cli.folder}/a", "feature", "b-a"]


def test_a_credential_that_activation_sets_reaches_no_report(cli):
    prefix = environment(cli, "env")
    cli.write("env/conda-meta/state", '{"env_vars": {"HUB_TOKEN": "correct-horse"}}')
    (shown,) = seen(cli, prefix, "HUB_TOKEN")
    assert shown and "horse" not in (cli.folder / "results.json").read_text()


@pytest.mark.parametrize(
    ("name", "text", "said"),
    [
        ("etc/conda/activate.d/a.sh", "echo no compiler; exit 0", "no compiler"),
        ("conda-meta/state", "{", "state is not a JSON object"),
    ],
)
def test_an_activation_that_fails_is_no_pass(cli, name, text, said):
    prefix = environment(cli, "env")
    cli.write(f"env/{name}", text)
    done = cli("run", cli.script(), "--torch", prefix)
    assert (done.status, said in done.output) == (2, True)


def test_check_knows_condas_torch_until_pip_replaces_it(cli):
    prefix = environment(cli, "env")
    assert cli("check", prefix).data["check"]["build"]["source"] == "conda-forge"
    cli.write(f"env/{SITE}/torch-2.8.0.dist-info/INSTALLER", "pip\n")
    assert cli("check", prefix).data["check"]["build"]["source"] is None


def test_the_docker_recipe_runs_the_suite_with_the_images_own_python(cli):
    prefix = environment(cli, "opt/conda")
    cli.write(f"{prefix}/{SITE}/pytest.pth", os.path.dirname(pytest.__path__[0]))
    cli.write("tests/test_a.py", "import torch\ndef test_a(): torch.work()")
    page = blocks_of((ROOT / "docs/how-to/ci.md").read_text())
    (recipe,) = (block.text for block in page if "docker run" in block.text)
    script = shlex.split(recipe.replace("\\\n", ""))[-1]
    last = script.strip().splitlines()[-1]  # those before it install torchrepro from an index
    done = cli.shell(f"tool={shlex.quote(sys.prefix)} PATH={prefix}/bin:$PATH\n{last}")
    assert done.returncode == 0, done.stdout + done.stderr
    (result,) = json.loads((cli.folder / "results.json").read_text())["results"]
    assert (result["build"]["torch"], result["build"]["python"][: len(PYTHON)]) == ("2.8.0", PYTHON)
