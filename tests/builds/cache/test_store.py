"""The cache under kills, rivals and too little room."""

import os
import subprocess
import threading

import psutil
import pytest
from standin import SEGV, torch_wheel, wheel

from torchrepro.builds.cache.store import disk_usage


def cached(cli):
    return sorted(build["torch"] for build in cli("cache", "list").data["builds"])


def run(cli, version, *flags):
    return cli("run", cli.script(), "--torch", version, "--python", cli.python, *flags)


def is_download(request):
    return request.command == "GET" and ".whl" in request.path and "Range" not in request.headers


def test_an_install_killed_midway_is_done_again(cli, index):
    content = torch_wheel(cli.wheels, "2.4.0", megabytes=8).read_bytes()
    halfway, finished = threading.Event(), threading.Event()

    def stall(request):
        if halfway.is_set() or not is_download(request):
            return False
        request.answer(200, content[:6_000_000], {"Content-Length": len(content)})
        halfway.set()
        return finished.wait(60)

    index.intercept = stall
    harness = cli.start("run", cli.script(), "--torch", "2.4.0", "--python", cli.python)
    assert halfway.wait(60)
    installers = psutil.Process(harness.pid).children(recursive=True)
    harness.kill()
    harness.communicate()
    _, left = psutil.wait_procs(installers, timeout=5)
    finished.set()
    assert [process for process in left if process.status() != psutil.STATUS_ZOMBIE] == []
    assert cached(cli) == []
    assert run(cli, "2.4.0").status == 0
    assert disk_usage(cli.cache) < 10_000_000


def test_two_runs_at_once_share_one_install(cli, index):
    torch_wheel(cli.wheels, "2.4.0", megabytes=2)
    rivals = [cli.start("run", "job.py", "--torch", "2.4.0") for _ in range(2) if cli.script()]
    outputs = [rival.communicate()[0] for rival in rivals]
    assert [rival.returncode for rival in rivals] == [0, 0]
    assert sum("Installing torch" in output for output in outputs) == 1
    assert len(index.downloads()) == 1


def test_the_least_recently_used_goes_and_its_space_comes_back(cli):
    for version in ("2.3.0", "2.4.0", "2.5.0"):
        torch_wheel(cli.wheels, version, megabytes=10, requires=["shared"])
    wheel(cli.wheels, "shared", "1.0", {"shared.bin": os.urandom(5_000_000)})
    limit = ("--cache-limit", "60MB")  # the estimate of a download's unpacked size is generous
    for version in ("2.3.0", "2.4.0", "2.3.0"):
        assert run(cli, version).status == 0
    assert run(cli, "2.5.0", "--cache-limit", "70MB").status == 0
    assert cached(cli) == ["2.3.0", "2.5.0"]
    assert 25_000_000 < disk_usage(cli.cache) < 28_000_000
    assert cli("cache", "prune", *limit).data["bytes"] > 25_000_000
    assert cli("cache", "prune").data["bytes"] < 100_000
    assert run(cli, "2.4.0").status == 0


def test_a_matrix_larger_than_the_cap_runs_to_the_end(cli):
    versions = ["2.3.0", "2.4.0", "2.5.0"]
    for version in versions:
        torch_wheel(cli.folder / "saved", version, megabytes=10)
    cli.write("matrix.yaml", f"profiles: {{default: {{torch: {versions}, source: saved}}}}")
    measure = f"import os, torch; print(os.popen('du -sb {cli.cache}').read().split()[0])"
    done = cli("run", cli.write("job.py", measure), "--cache-limit", "15MB")
    assert done.status == 0
    assert max(int(result["attempts"][0]["output"]) for result in done.results) < 15_000_000
    too_small = cli(
        "run", "job.py", "--torch", "2.3.0", "--source", "saved", "--cache-limit", "5MB"
    )
    assert too_small.status == 2
    assert "raise --cache-limit" in too_small.output
    assert cached(cli) == ["2.5.0"]


def test_the_two_builds_of_a_gate_are_not_evicted_for_each_other(cli):
    for version, work in (("2.2.0", "pass"), ("2.3.0", "pass"), ("2.4.0", SEGV)):
        torch_wheel(cli.folder / "saved", version, work, megabytes=10)
    flags = ("--source=saved", "--cache-limit=15MB")
    assert run(cli, "2.2.0", *flags).status == 0
    done = cli("gate", cli.script(), "--from=2.3.0", "--to=2.4.0", "--python", cli.python, *flags)
    assert (done.status, done.output.count("Installing torch")) == (1, 2)
    assert "more than its limit" in done.output
    assert cached(cli) == ["2.3.0", "2.4.0"]
    assert run(cli, "2.2.0", *flags).status == 0
    assert cached(cli) == ["2.2.0"]


def test_a_build_in_use_is_never_evicted(cli):
    torch_wheel(cli.wheels, "2.4.0")
    os.mkfifo(cli.folder / "gate")
    script = cli.write("held.py", "open('gate').read()\nimport torch")
    user = cli.start("run", script, "--torch", "2.4.0")
    with open(cli.folder / "gate", "w"):
        assert [build["in_use"] for build in cli("cache", "prune").data["builds"]] == [True]
    user.communicate()
    assert user.returncode == 0


def test_bytecode_is_written_for_the_build_but_not_for_the_user(cli):
    torch_wheel(cli.wheels, "2.4.0")
    cli.env["PYTHONDONTWRITEBYTECODE"] = "1"
    cli.write("sibling.py", "")
    cli("run", cli.write("job.py", "import sibling, torch"), "--torch", "2.4.0")
    assert list(cli.cache.glob("builds/*/lib/*/site-packages/torch/__pycache__/*.pyc"))
    assert not (cli.folder / "__pycache__").exists()


@pytest.fixture
def small_disk(cli):
    cli.cache.mkdir()
    mount = ["mount", "-t", "tmpfs", "-o", "size=40m", "tmpfs", cli.cache]
    if subprocess.run(mount, capture_output=True).returncode:
        pytest.skip("mounting a small disk needs root")
    yield cli.cache
    subprocess.run(["umount", "--lazy", cli.cache], check=True)


def test_a_full_disk_is_said_first_and_leaves_nothing_half_made(cli, index, small_disk):
    torch_wheel(cli.wheels, "2.4.0", megabytes=4)
    ballast = small_disk / "ballast"
    ballast.write_bytes(bytes(36_000_000))
    before = run(cli, "2.4.0")
    assert before.status == 2
    assert "free" in before.output
    assert index.downloads() == []

    ballast.unlink()
    index.intercept = lambda r: is_download(r) and not ballast.write_bytes(bytes(39_000_000))
    during = run(cli, "2.4.0")
    assert during.status == 2
    assert "No space left" in during.output

    index.intercept = lambda _: False
    ballast.unlink()
    assert run(cli, "2.4.0").status == 0


def test_a_gate_takes_turns_on_a_disk_that_holds_only_one_build(cli, small_disk):
    for version in ("2.3.0", "2.4.0"):
        torch_wheel(cli.folder / "saved", version, megabytes=22)
    sides = ("--from=2.3.0", "--to=2.4.0", "--source=saved", "--attempts=1")
    assert cli("gate", cli.script(), *sides, "--python", cli.python).status == 0
    assert len(cached(cli)) == 1
