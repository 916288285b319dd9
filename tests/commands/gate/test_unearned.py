"""Ways to a green, or to a confident answer, that nothing has earned."""

import json
import os
import subprocess
import sys

import pytest
from standin import SEGV, torch_wheel, wheel

from torchrepro.core.failures.signatures import lacks_api
from torchrepro.core.results.model import Attempt

HERE = ("--python", sys.executable)


def gate(cli, *arguments):
    done = cli("gate", "--from", "2.4.0", "--to", "2.5.0", "--min-rate", "1", *arguments)
    done.sorted = {f["case"]: f["category"] for f in done.data["gate"]["findings"]}
    return done


@pytest.fixture
def two_builds(cli):
    torch_wheel(cli.wheels, "2.4.0")
    torch_wheel(cli.wheels, "2.5.0", SEGV, on_import="def newer(*, fast): work()")


def test_a_repro_that_never_gets_to_its_failure_tested_nothing(cli, two_builds):
    cli.repro(name="raises", body="raise OSError('no such device')\n")
    cli.repro(name="aborts", body="import os; os.abort()\n")
    targets = ("repros", cli.write("fine.py", "import torch"), "--attempts", "1")
    done = gate(cli, *targets)
    expected = {"aborts": "inconclusive", "raises": "inconclusive", "fine": "clean"}
    assert (done.status, done.sorted) == (2, expected)
    waivers = "\n".join(finding["waiver"] for finding in done.data["gate"]["findings"])
    cli.write("pyproject.toml", waivers.replace("Say why", "We know that"))
    assert gate(cli, *targets).status == 0


def test_only_a_missing_torch_api_excuses_the_baseline(cli, two_builds):
    start = "import sys, textwrap, torch\nif torch.__version__ == '2.4.0':\n    "
    baselines = {
        "other_keyword": "textwrap.dedent('', fast=True)",
        "other_module": "import torchvision_like",
        "skips": "sys.exit(77)",
        "torch_keyword": "torch.work(fast=True)",
        "torch_name": "torch.newer",
    }
    for name, line in baselines.items():
        cli.write(f"jobs/{name}.py", f"{start}{line}\ntorch.work()\n")
    cli.write("jobs/broken.py", f"{start}torch.newer\nimport missing\n")
    assert gate(cli, "jobs", "--attempts", "5").sorted == {
        "other_keyword": "new",
        "other_module": "new",
        "skips": "inconclusive",
        "torch_keyword": "not_comparable",
        "torch_name": "not_comparable",
        "broken": "inconclusive",
    }


@pytest.mark.parametrize(
    ("message", "expected"),
    [
        ("AttributeError: module 'torch.jit' has no attribute 'script'", True),
        ("AttributeError: module 'torchmetrics' has no attribute 'F1'", False),
        ("ImportError: cannot import name 'x' from 'torchvision' (/a.py)", False),
        ("TypeError: fit() got an unexpected keyword argument 'epochs'", False),
    ],
)
def test_another_library_lacks_no_torch_api(message, expected):
    assert lacks_api(Attempt(outcome="exception", message=message)) is expected


def test_a_crash_outlives_a_later_skip(cli):
    body = "import os, sys\nos.path.exists('ran') and sys.exit(77)\nopen('ran', 'w'); os.abort()"
    done = cli("run", cli.write("job.py", body), *HERE, "--attempts", "2")
    assert (done.status, len(done.result["attempts"])) == (1, 1)


def test_a_skip_is_no_evidence_unless_torch_lacks_the_api(cli):
    torch_wheel(cli.wheels, "2.4.0")
    for name, said in {"no_licence": "no licence", "no_api": "this torch has no x"}.items():
        cli.repro(name=name, body=f"print({said!r}); raise SystemExit(77)\n")
    cli("run", "repros", "--torch", "2.4.0", "--json", "skips.json")
    cli("record", "skips.json")
    assert os.listdir(cli.folder / "evidence") == ["no_api.json"]


LOSES_EVENTS = {
    "a file size limit": "import resource; resource.setrlimit(resource.RLIMIT_FSIZE, (0, 0))",
    "no descriptors": "import resource; resource.setrlimit(resource.RLIMIT_NOFILE, (3, 3))",
    "an emptied temporary folder": "import os; os.system('rm -r $TMPDIR/*')",
}
RAISES_IN_A_THREAD = "\nimport threading; threading.Thread(target=lambda: 1 / 0).start()"


@pytest.mark.parametrize("cause", LOSES_EVENTS)
def test_a_lost_event_is_never_a_pass(cli, cause):
    done = cli("run", cli.write("job.py", LOSES_EVENTS[cause] + RAISES_IN_A_THREAD), *HERE)
    assert (done.status, "could not report" in done.output) == (2, True), done.output


def test_nor_is_a_full_temporary_folder(cli):
    mount = ["mount", "-t", "tmpfs", "-o", "size=1m", "tmpfs", cli.temp]
    if subprocess.run(mount, capture_output=True).returncode:
        pytest.skip("mounting a small disk needs root")
    fills = "import os; os.system('cat /dev/zero > $TMPDIR/big')"
    raises = "\nimport threading; threading.Thread(target=lambda: {}['x' * 5000]).start()"
    try:
        assert cli("run", cli.write("job.py", fills + raises), *HERE).status in (1, 2)
    finally:
        subprocess.run(["umount", "--lazy", cli.temp], check=True)


def test_a_python_without_the_hook_is_not_believed(cli):
    wrapper = cli.folder / cli.write("python-isolated", f'#!/bin/sh\nexec {sys.executable} -E "$@"')
    wrapper.chmod(0o755)
    done = cli("run", cli.write("job.py", RAISES_IN_A_THREAD), "--python", wrapper)
    assert (done.status, "ignored PYTHONPATH" in done.output) == (2, True)


def test_a_worker_is_watched_although_a_pth_file_imported_multiprocessing_first(cli):
    torch_wheel(cli.wheels, "2.4.0")
    wheel(cli.wheels, "eager", "1.0", {"eager.pth": "import multiprocessing.spawn\n"})
    body = "from multiprocessing import *; get_context('fork').Process(target=len).start()"
    assert cli("run", cli.write("job.py", body), "--torch", "2.4.0", "--with", "eager").status == 1


def test_another_torch_says_nothing_about_the_build(cli):
    torch_wheel(cli.wheels, "2.4.0", SEGV)
    cli.write("torch/__init__.py", "def work(): pass")
    done = cli("run", cli.script(), "--torch", "2.4.0")
    assert (done.status, "not the build's" in done.output) == (2, True)


def test_a_waiver_follows_its_command(cli, two_builds):
    commands = ["python -c pass", "python -c 'import torch; torch.work()'", "python -m this"]

    def with_settings(commands, waived):
        waiver = f'waivers = [{{repro = "{waived}", reason = "Known"}}]'
        cli.repro('area = "ours"')
        table = f'commands = {json.dumps(commands)}\nscripts = "repros/*.py"\nareas = "ours"'
        cli.write("pyproject.toml", f"[tool.torchrepro]\n{table}\n{waiver}")
        done = gate(cli, "--attempts", "5")
        return done, [case for case, category in done.sorted.items() if category == "waived"]

    by_position, (stable,) = with_settings(commands, "python-3")
    assert f"Rename it to {stable}" in by_position.output
    assert with_settings([commands[1], commands[2], commands[0]], stable)[1] == [stable]


def test_a_required_backend_covers_the_repros_that_only_need_it(cli, two_builds):
    cli.repro('needs.backend = "gloo"')
    targets = ("repros", cli.write("fine.py", "import torch"))
    assert gate(cli, *targets).status == 0
    done = gate(cli, *targets, "--require", "gloo")
    assert (done.status, done.sorted["bug"]) == (2, "skipped")
    assert "bug is required" in done.output


@pytest.mark.parametrize("torch", ["2.3.l", "pins.txt"])
def test_what_is_no_version_plans_nothing(cli, torch):
    torch_wheel(cli.wheels, "2.4.0")
    cli.write("pins.txt", "torch==2.3.1")
    assert cli("plan", "--torch", torch, "--python", "all").status == 2


@pytest.mark.parametrize(("torch", "python"), [("2.9.7", "3.12"), ("2.16.0", "3.7")])
def test_check_does_not_answer_for_a_build_that_never_was(cli, torch, python):
    done = cli("check", torch, "--python", python)
    assert (done.status, done.data["check"]["unaffected"]) == (2, [])
    assert "no such build is on record" in done.output


@pytest.mark.parametrize("build", [["2.3.1+cpu"], ["2.3.1", "--source", "rocm6.0"], ["cpu.txt"]])
def test_check_infers_for_another_flavour(cli, build):
    cli.write("cpu.txt", "--extra-index-url https://example.org/whl/cpu\ntorch==2.3.1")
    findings = cli("check", *build, "--python", "3.12").data["check"]["findings"]
    assert "measured" not in {finding["basis"] for finding in findings}
    assert "measured with 2.3.1+cu121 on linux-x86_64" in findings[0]["explanation"]


def test_new_claims_only_the_release_that_it_ran(cli):
    for version in ("2.4.0", "2.4.1"):
        torch_wheel(cli.wheels, version, SEGV)
    cli("new", "ours", "--from", cli.script(), "--torch", "2.4.0")
    assert 'affected = [{ version = "2.4.0" }]' in (cli.folder / "repros/ours.py").read_text()
    assert cli("run", "repros", "--torch", "2.4.1").result["verdict"] == "unexpected"
