"""pytest and nox reach the same engine."""

import json
import re
import subprocess
import sys
from pathlib import Path
from xml.etree import ElementTree

from standin import SEGV, torch_wheel

ROOT = Path(__file__).parents[1]
AFFECTED = 'affected = [{introduced = "2.4.0", fixed = "2.5.0"}]'


def run_pytest(cli, *arguments):
    cli.write("conftest.py", (ROOT / "conftest.py").read_text())
    command = [sys.executable, "-m", "pytest", "--junitxml=junit.xml", *arguments]
    done = subprocess.run(command, cwd=cli.folder, env=cli.env, capture_output=True, text=True)
    cases = ElementTree.parse(cli.folder / "junit.xml").iter("testcase")
    return done, {case.get("name"): case for case in cases}


def test_one_item_for_each_repro_and_cell(cli):
    for version, work in {"2.3.0": "pass", "2.4.0": SEGV, "2.5.0": SEGV, "2.6.0": "pass"}.items():
        torch_wheel(cli.wheels, version, work)
    cli.write("matrix.yaml", f"profiles: {{default: {{python: {cli.python}, torch: minors}}}}")
    done, cases = run_pytest(cli, cli.repro(AFFECTED), "-n", "2", "-k", "not 2.6.0")
    assert "1 failed, 1 passed, 1 xfailed" in done.stdout
    carried = cases[f"bug[torch2.5.0-py{cli.python}]"].find("properties/property").get("value")
    assert json.loads(carried)["verdict"] == "unexpected"


def test_a_repro_that_asks_to_runs_alone_under_xdist(cli):
    torch_wheel(cli.wheels, "2.3.0")
    body = (
        "import os, sys, time\n"
        f"note = lambda text: print(text, file=open('{cli.folder}/order', 'a'), flush=True)\n"
        "name = os.path.basename(__file__)\n"
        "note('+' + name); time.sleep(0.7); note('-' + name)\n"
    )
    for name in ("a", "b_alone", "c", "d"):
        cli.repro(f"alone = {str('alone' in name).lower()}", name=name, body=body)
    done, _ = run_pytest(cli, "repros", "-n", "3", "--torch", "2.3.0")
    assert "4 passed" in done.stdout
    order = (cli.folder / "order").read_text().split()
    start = order.index("+b_alone.py")
    assert order[start + 1] == "-b_alone.py"
    assert sum(1 if event[0] == "+" else -1 for event in order[:start]) == 0


def test_nox_lists_each_cell_of_the_matrix():
    command = [sys.executable, "-m", "nox", "--list", "--nocolor"]
    listed = subprocess.run(command, cwd=ROOT, capture_output=True, text=True, check=True).stdout
    sessions = {line.split()[1] for line in listed.splitlines() if line.startswith(("* ", "- "))}
    assert {"repro", "gate", "bisect", "bench", "tests"} <= sessions
    assert "cell(default-py3.10-torch2.0.1-gloo)" in sessions
    assert sum(name.startswith("cell(default-") for name in sessions) == 8


def run_own_tests(cli, tests):
    """As a team would: their own tests, with a torch on the path and the plugin asked for."""
    cli.write("site/torch/__init__.py", "__version__ = '2.4.1'")
    cli.write("site/torch-2.4.1.dist-info/METADATA", "Name: torch\nVersion: 2.4.1")
    cli.write("tests/repros/test_ours.py", tests)
    flags = "-p torchrepro.pytest_plugin --strict-markers -rs tests"
    return cli.shell(f"PYTHONPATH=$PWD/site python -m pytest {flags}").stdout


def test_the_marker_skips_only_where_the_bug_is_known_to_strike(cli):
    cli.write("tests/repros/helpers.py", "raise SystemExit('this is no repro')")
    output = run_own_tests(
        cli,
        """
        import pytest

        @pytest.mark.torch_bug("nested_profilers")
        def test_struck(): assert False

        @pytest.mark.torch_bug("fork_after_set_num_threads", "nccl_teardown_order")
        def test_spared_or_unknown(): pass

        @pytest.mark.torch_bug("nested_profiler")
        def test_mistyped(): pass
        """,
    )
    assert "1 passed, 1 skipped, 1 error" in output
    assert re.search(r"SKIPPED.*test_ours.py.*nested_profilers.*https://github.com/pytorch", output)
    assert "Did you mean nested_profilers?" in output
    assert not cli.cache.exists()


def test_supervise_says_what_died_and_where(cli):
    cli.write("fine.py", "import sys; assert sys.argv[1:] == ['--lr', '1']")
    cli.write("skips.py", "raise SystemExit(77)")
    cli.write("dies.py", "import os\ndef step():\n    os.abort()\nos.fork() or step()\nos.wait()")
    output = run_own_tests(
        cli,
        """
        def test_fine(supervise): supervise("fine.py", ["--lr", "1"], attempts=3).assert_clean()
        def test_skips(supervise): supervise("skips.py").assert_clean()
        def test_dies(supervise): supervise("dies.py").assert_clean()
        """,
    )
    assert "2 failed, 1 passed" in output
    assert "signal: SIGABRT, process: child, phase: run" in output
    assert re.search(r"step \(.*dies.py:3\)  os.abort\(\)", output)
