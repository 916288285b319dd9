"""Indexes, mirrors and credentials."""

import json

import pytest
from standin import torch_wheel, wheel


def test_a_private_mirror_from_pips_configuration(cli, index):
    torch_wheel(cli.wheels, "2.4.0")
    index.login = "me:s3cretpass"
    del cli.env["UV_DEFAULT_INDEX"]
    cli.env["PIP_CONFIG_FILE"] = str(cli.folder / "pip.conf")
    cli.env["UV_CONFIG_FILE"] = str(cli.folder / cli.write("empty.toml", ""))

    def run_as(login):
        url = index.url.replace("//", f"//{login}@")
        cli.write("pip.conf", f"[global]\nindex-url = {url}/simple\n")
        return cli("run", cli.script(), "--torch", "2.4.0")

    refused = run_as("me:wr0ngpass")
    assert refused.status == 2
    assert "401" in refused.output
    assert "wr0ngpass" not in refused.output
    assert run_as(index.login).status == 0


def test_credentials_in_a_source_reach_no_report_and_no_file(cli, index):
    torch_wheel(index.folder / "private", "2.4.0", "raise ValueError")
    index.login = "me:s3cretpass"
    cli.env["UV_DEFAULT_INDEX"] = index.url.replace("//", f"//{index.login}@") + "/simple"
    source = index.url.replace("//", f"//{index.login}@") + "/private"
    done = cli("run", cli.script(), "--torch", "2.4.0", "--source", source)
    assert done.result["status"] == "reproduced"
    assert "s3cretpass" not in done.output + json.dumps(done.data)
    files = (path for path in cli.cache.rglob("*") if path.is_file() and not path.is_symlink())
    assert [path for path in files if b"s3cretpass" in path.read_bytes()] == []


def test_a_nightly_takes_its_triton_from_its_own_index_only(cli, index):
    nightlies = index.folder / "whl/nightly/cpu"
    torch_wheel(nightlies, "2.9.0.dev20260101+cpu", requires=["triton", "filelock"])
    torch_wheel(cli.wheels, "2.9.0")
    wheel(cli.wheels, "filelock", "1.0")
    wheel(cli.wheels, "triton", "9.0")
    script = cli.write(
        "job.py", "import filelock, torch, triton; assert triton.__version__ == '1.0'"
    )
    refused = cli("run", script, "--torch", "nightly")
    assert refused.status == 2
    assert "triton" in refused.output
    wheel(nightlies, "triton", "1.0")
    done = cli("run", script, "--torch", "nightly")
    assert (done.status, done.result["build"]["torch"]) == (0, "2.9.0.dev20260101+cpu")


def test_a_folder_of_wheels_beats_the_default_index(cli):
    torch_wheel(cli.wheels, "2.4.0", "raise ValueError")
    torch_wheel(cli.folder / "saved", "2.4.0")
    arguments = ("run", cli.script(), "--torch", "2.4.0", "--source", "saved")
    assert cli(*arguments).status == 0
    torch_wheel(cli.folder / "saved", "2.4.0", "raise KeyError")
    assert "KeyError" in cli(*arguments).output


def test_uv_settings_in_the_folder_cannot_change_the_pin(cli):
    for version in ("2.4.0", "2.5.0"):
        torch_wheel(cli.wheels, version)
    cli.write("pyproject.toml", '[tool.uv]\noverride-dependencies = ["torch==2.5.0"]\n')
    cli.env["UV_OVERRIDE"] = str(cli.folder / cli.write("overrides.txt", "torch==2.5.0"))
    assert cli("run", cli.script(), "--torch", "2.4.0").result["build"]["torch"] == "2.4.0"


@pytest.mark.parametrize(("breaks", "status"), [(1, 0), (99, 2)])
def test_a_broken_download_is_retried(cli, index, breaks, status):
    torch_wheel(cli.wheels, "2.4.0", megabytes=1)
    index.intercept = lambda request: (
        0 < len(index.downloads()) <= breaks
        and request.command == "GET"
        and request.path.endswith(".whl")
        and "Range" not in request.headers
        and request.answer(200, b"PK", {"Content-Length": 1_000_000})
    )
    assert cli("run", cli.script(), "--torch", "2.4.0").status == status
    assert len(list(cli.cache.glob("builds/*"))) == (status == 0)


def test_a_cached_pin_needs_no_network_but_latest_does(cli, index):
    torch_wheel(cli.wheels, "2.4.0")
    assert cli("run", cli.script(), "--torch", "2.4.0").status == 0
    index.close()
    assert cli("run", "job.py", "--torch", "2.4.0").status == 0
    unreachable = cli("run", "job.py", "--torch", "latest")
    assert unreachable.status == 2
    assert "cannot reach" in unreachable.output
