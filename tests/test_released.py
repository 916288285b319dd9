"""Flags and files from an earlier release keep working."""

import json
import shutil
import sysconfig
from pathlib import Path

import pytest
from standin import SEGV, torch_wheel, wheel

from torchrepro.cli.parser import parse
from torchrepro.commands.stored import read_results
from torchrepro.commands.table import command_of

RELEASED = Path(__file__).parent / "released"
# Flags that did nothing for a command, and that it now refuses. CHANGELOG.md lists them.
IDLE = {
    "gate": "--strict",
    "bisect": "--strict --jobs",
    "plan": "--cache-limit",
    "new": "--strict --backend --workaround --jobs --fresh",
    "explore": "--strict --attempts --min-rate --confidence --jobs",
}
RESULTS = sorted(str(path.relative_to(RELEASED)) for path in RELEASED.glob("*/results/*.json"))


@pytest.mark.parametrize(
    "line", (RELEASED / "flags.txt").read_text().splitlines(), ids=lambda line: line.split()[0]
)
def test_every_flag_is_taken(line, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    command, *flags = line.replace(" -j=", "").split()  # the same flag as --jobs
    flags = [flag for flag in flags if flag.rstrip("=") not in IDLE.get(command, "").split()]
    values = {"backend": "gloo", "shard": "1/1", "confidence": "0.9", "with": "a", "python": "3.12"}
    words = {"gate": [], "run": [], "plan": [], "cache": ["list"]}.get(command, ["x"])
    for number, flag in enumerate(flags):
        kind = flag.rstrip("=").rpartition("-")[2]
        value = values.get(kind, "1" if kind == "rate" else str(number + 1))
        words += [flag[:-1], value] if flag.endswith("=") else [flag]
    assert command_of(parse([command, *words])) == command


def holds(new, old):
    """Whether all that was stored is still there. Fields may have been added."""
    if isinstance(old, dict):
        return all(key in new and holds(new[key], value) for key, value in old.items())
    if isinstance(old, list):
        return len(new) == len(old) and all(map(holds, new, old))
    return new == old


@pytest.mark.parametrize("name", RESULTS)
def test_stored_results_open_whole_with_their_status(name):
    path = RELEASED / name
    results = read_results(path)
    assert holds(json.loads(results.render("json")), json.loads(path.read_text()))
    assert results.exit_status == (1 if path.stem in ("gate", "check") else 0)
    assert all(results.render(kind) for kind in ("junit", "markdown", "html"))


@pytest.fixture(params=["4fddecc", "2b3a1ee"])
def release(request, cli):
    """The folder of a release's files, whose project is now the working folder."""
    shutil.copytree(RELEASED / request.param / "project", cli.folder, dirs_exist_ok=True)
    for version, work in {"2.3.0": "pass", "2.4.0": "pass", "2.5.0": SEGV}.items():
        torch_wheel(cli.wheels, version, work)
    wheel(cli.wheels, "pytest", "1", {"pytest.pth": sysconfig.get_path("purelib")})
    return RELEASED / request.param


def stored(release, command):
    return json.loads((release / f"results/{command}.json").read_text())


def test_a_stored_header_and_its_evidence_mean_the_same(cli, release):
    (old,), (new,) = stored(release, "show")["repros"], cli("show", "repros/bug.py").data["repros"]
    assert holds(new, old | {"path": new["path"]})
    done = cli("check", "2.5.0", "--python", "3.11")
    assert (done.status, holds(done.data["check"], stored(release, "check")["check"])) == (1, True)


def test_a_stored_matrix_and_waiver_mean_the_same(cli, release):
    run = cli("run", "repros")
    verdicts = [
        [r["verdict"] for r in data["results"]] for data in (run.data, stored(release, "run"))
    ]
    assert (run.status, verdicts[0]) == (0, verdicts[1])
    gate = cli("gate", "--from", "2.4.0", "--to", "2.5.0", "--attempts", "5")
    new, old = (
        [f["category"] for f in data["gate"]["findings"]]
        for data in (gate.data, stored(release, "gate"))
    )
    if release.name == "4fddecc":
        # Its second target, `python -c pass`, never loads torch and so no longer passes.
        assert old == ["new", "clean", "waived"]
        old[1] = "inconclusive"
    assert (gate.status, new) == (1, old)


def test_a_stored_journal_is_resumed(cli, release):
    if cli.python != "3.11":
        pytest.skip("a journal belongs to the Python that it searched on")
    shutil.copytree(release / "bisections", cli.cache / "bisections")
    code = {
        "4fddecc": "import torch; torch.work()",
        "2b3a1ee": "import time, torch; time.sleep(0.5); torch.work()",
    }[release.name]
    command = f"--command \"python -c '{code}'\""
    done = cli.shell(f"cd / && torchrepro bisect {command} --good 2.3.0 --bad 2.5.0")
    assert "Resuming with 2 build(s) tried" in done.stderr
    assert "Broke between 2.4.0 and 2.5.0" in done.stdout
