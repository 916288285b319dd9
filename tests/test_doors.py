"""pytest and nox reach the same engine."""

import json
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
