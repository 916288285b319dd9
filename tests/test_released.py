"""Programs and files from an earlier release keep working."""

import importlib
import inspect
import json
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from standin import SEGV, torch_wheel

from torchrepro import _moved
from torchrepro.cli.parser import parse
from torchrepro.report import render
from torchrepro.report.stored import read_results

RELEASED = Path(__file__).parent / "released"
NAMES = (RELEASED / "names.txt").read_text().splitlines()
STATUSES = {
    **dict.fromkeys(("run", "shard", "report", "plan", "bisect", "explore"), 0),
    **dict.fromkeys(("list", "show", "cache"), 0),
    **dict.fromkeys(("gate", "check"), 1),
}


def problem_with(line):
    module, name, parameters = re.fullmatch(r"(.+?):([\w.]+)(?:\((.*)\))?", line).groups()
    try:
        found = importlib.import_module(module)
        for part in name.split("."):
            found = getattr(found, part)
        if parameters is not None:
            check_calls(inspect.signature(found), parameters.split(", ") if parameters else [])
    except (ImportError, AttributeError, TypeError) as error:
        return f"{line}: {error}"
    return None


def check_calls(signature, parameters):
    """Call with all by name, with only the required ones, and with all that can be by position."""
    named = {one.strip(":="): one for one in parameters if one[0] not in "*/"}
    signature.bind(**named)
    signature.bind(**{name: one for name, one in named.items() if not one.endswith("=")})
    in_order = [name for name, one in named.items() if one[0] != ":"]
    bound = signature.bind_partial(*in_order).arguments
    if list(bound) != in_order:
        raise TypeError(f"its first parameters are now {list(bound)}")


def test_every_name_imports_and_takes_the_same_calls():
    assert [problem for problem in map(problem_with, NAMES) if problem] == []


def test_a_name_that_is_dropped_from_the_table_is_missed(monkeypatch):
    for module, places in list(_moved.MOVED.items()):
        loaded = importlib.import_module(f"torchrepro.{module}")
        for place, names in places.items():
            for name in names.split():
                others = " ".join(other for other in names.split() if other != name)
                with monkeypatch.context() as patch:
                    patch.setitem(places, place, others)
                    patch.setitem(vars(loaded), "__getattr__", None)
                    _moved._provide(loaded)
                    start = rf"torchrepro\.{module}:{name.partition('=')[0]}(\(|$)"
                    assert problem_with(next(line for line in NAMES if re.match(start, line)))


@pytest.mark.parametrize(
    "line", (RELEASED / "flags.txt").read_text().splitlines(), ids=lambda line: line.split()[0]
)
def test_every_flag_is_taken(line, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    command, *flags = line.split()
    values = {"backend": "gloo", "shard": "1/1", "confidence": "0.9", "with": "a", "python": "3.12"}
    words = {"gate": [], "run": [], "plan": [], "cache": ["list"]}.get(command, ["x"])
    for number, flag in enumerate(flags):
        kind = flag.rstrip("=").rpartition("-")[2]
        value = values.get(kind, "1" if kind == "rate" else str(number + 1))
        words += [flag[:-1], value] if flag.endswith("=") else [flag]
    assert parse([command, *words]).verb == command


def holds(new, old):
    """Whether all that was stored is still there. Fields may have been added."""
    if isinstance(old, dict):
        return all(key in new and holds(new[key], value) for key, value in old.items())
    if isinstance(old, list):
        return len(new) == len(old) and all(map(holds, new, old))
    return new == old


@pytest.mark.parametrize("command", STATUSES)
def test_stored_results_open_whole_with_their_status(command):
    path = RELEASED / f"files/results/{command}.json"
    results = read_results(path)
    assert holds(json.loads(render(results, "json")), json.loads(path.read_text()))
    assert results.exit_status == STATUSES[command]
    assert all(render(results, kind) for kind in ("junit", "markdown", "html"))


@pytest.fixture
def project(cli):
    shutil.copytree(RELEASED / "files/project", cli.folder, dirs_exist_ok=True)
    for version, work in {"2.3.0": "pass", "2.4.0": "pass", "2.5.0": SEGV}.items():
        torch_wheel(cli.wheels, version, work)


def stored(command):
    return json.loads((RELEASED / f"files/results/{command}.json").read_text())


def test_a_stored_header_and_its_evidence_mean_the_same(cli, project):
    (old,), (new,) = stored("show")["repros"], cli("show", "repros/bug.py").data["repros"]
    assert holds(new, old | {"path": new["path"]})
    done = cli("check", "2.5.0", "--python", "3.11")
    assert (done.status, holds(done.data["check"], stored("check")["check"])) == (1, True)


def test_a_stored_matrix_and_waiver_mean_the_same(cli, project):
    run = cli("run", "repros")
    verdicts = [[r["verdict"] for r in data["results"]] for data in (run.data, stored("run"))]
    assert (run.status, verdicts[0]) == (0, verdicts[1])
    gate = cli("gate", "--from", "2.4.0", "--to", "2.5.0", "--attempts", "5")
    categories = [
        [f["category"] for f in d["gate"]["findings"]] for d in (gate.data, stored("gate"))
    ]
    assert (gate.status, categories[0]) == (1, categories[1])
    assert "waived" in categories[0]


def test_a_stored_journal_is_resumed(cli, project):
    if cli.python != "3.11":
        pytest.skip("a journal belongs to the Python that it searched on")
    shutil.copytree(RELEASED / "files/bisections", cli.cache / "bisections")
    command = "--command \"python -c 'import torch; torch.work()'\""
    done = cli.shell(f"cd / && torchrepro bisect {command} --good 2.3.0 --bad 2.5.0")
    assert "Resuming with 2 build(s) tried" in done.stderr
    assert "Broke between 2.4.0 and 2.5.0" in done.stdout


def test_a_program_written_for_that_release_runs(cli, project):
    program = """
        from torchrepro import overview, planning
        from torchrepro.catalogue import *
        from torchrepro.cli import parser, run, session
        from torchrepro.engine import Engine
        from torchrepro.explore import explore

        arguments = parser.parse(["run", "repros", "--torch", "2.5.0"])
        target = one_target("repros/bug.py")
        with session.open_engine(arguments) as engine:
            case = session.one_case(engine, target, arguments)
            assert isinstance(engine, Engine) and engine.run_case(case).verdict == "known"
            assert explore(engine, case, 5).explore.smallest == {"n": 1}
            assert planning.plan(engine.provider, [case.cell])[0].cached
        assert overview.workaround_text(target) == "Do not call it. (Not run.)"
        assert len(overview.evidence_results([target]).results) == 2
        assert "`bug`" in overview.catalogue_page([target])
        raise SystemExit(run.run(arguments))
        """
    command = [sys.executable, cli.write("program.py", program)]
    done = subprocess.run(command, cwd=cli.folder, env=cli.env, capture_output=True, text=True)
    assert (done.returncode, "1 reproduced as expected" in done.stdout) == (0, True), done.stderr
