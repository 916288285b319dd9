"""The catalogue's headers, against its rules and its evidence."""

import ast
import json
import re
import subprocess
import sys
import zipfile
from collections import Counter, defaultdict

import pytest
from fakery import fakery_in
from uv import find_uv_bin

from torchrepro.catalogue.targets import DATA, catalogue
from torchrepro.commands.list.catalogue import catalogue_page
from torchrepro.core.decisions.evidence import contradictions
from torchrepro.core.decisions.statistics import chance_of_excess
from torchrepro.core.versions import covered, last_patches

REPROS = catalogue()
each_repro = pytest.mark.parametrize("repro", REPROS, ids=lambda repro: repro.id)


@each_repro
def test_it_stands_alone_on_python_38(repro):
    tree = ast.parse(repro.path.read_text(), feature_version=(3, 8))
    imported = {a.name for n in ast.walk(tree) if isinstance(n, ast.Import) for a in n.names}
    imported |= {node.module for node in ast.walk(tree) if isinstance(node, ast.ImportFrom)}
    allowed = {"torch", "numpy", *sys.stdlib_module_names, *repro.header.needs.packages}
    assert {name.split(".")[0] for name in imported} <= allowed  # numpy is in every build
    assert ast.get_docstring(tree)
    assert repro.header.title
    assert repro.header.reports or repro.header.unreported
    assert repro.header.same_cause_as in (None, *(other.id for other in REPROS))


@each_repro
def test_it_fakes_nothing(repro):
    assert fakery_in(repro.path.read_text()) == set()
    assert repro.header.has_workaround_flag == ("--workaround" in repro.path.read_text())


@each_repro
def test_it_pauses_after_a_backward_pass_that_old_builds_survive(repro):
    # Without the pause, 1.8.1 hangs at exit in about one run of six, which a sweep seldom sees.
    tree = ast.parse(repro.path.read_text())
    calls = " ".join(ast.unparse(n.func) for n in ast.walk(tree) if isinstance(n, ast.Call))
    survived = any(
        record.release.release < (1, 10) and record.attempts > record.failures
        for record in repro.evidence.plain()
    )
    if survived and re.search(r"\.backward\b|\bautograd\.", calls):
        assert "time.sleep" in calls


@pytest.mark.parametrize(
    "source",
    [
        "import os; os.abort()",
        "from os import abort as finish; finish()",
        "import os as system; system.kill(system.getpid(), 11)",
        "import os; alias = os; alias.kill(0, 11)",
        "import os; getattr(os, 'kill')(0, 11)",
        "import importlib; importlib.import_module('os').kill(0, 11)",
        "from signal import *",
        "from torch import __version__ as release",
        "import ctypes; ctypes.CDLL(None).abort()",
        "from faulthandler import dump_traceback_later",
        "exec('anything')",
    ],
)
def test_no_alias_hides_a_faked_failure(source):
    assert fakery_in(source)


@each_repro
def test_its_header_agrees_with_the_evidence(repro):
    assert contradictions(repro.header, repro.evidence) == []


@pytest.mark.parametrize("repro", [r for r in REPROS if r.header.masked], ids=lambda r: r.id)
def test_each_mask_covers_a_build_on_which_another_failure_was_seen(repro):
    others = [record for record in repro.evidence.plain() if record.other_failures]
    for mask in repro.header.masked:
        assert any(covered([mask], record.torch, record.exact_python) for record in others), mask


@each_repro
def test_its_code_has_not_changed_since_it_was_measured(repro):
    code = repro.metadata.code
    assert repro.evidence.of_other_code(code) == [], f"run: torchrepro sweep {repro.id}"
    assert repro.header.unconfirmed or any(
        record.code == code and record.failures for record in repro.evidence.plain()
    )


@each_repro
def test_it_was_measured_on_every_minor_release(repro):
    everywhere = last_patches(r.release for other in REPROS for r in other.evidence.records)
    measured = {record.release for record in repro.evidence.plain()}
    assert repro.header.unconfirmed or measured.issuperset(everywhere)


@pytest.mark.parametrize("repro", [r for r in REPROS if r.header.warm], ids=lambda repro: repro.id)
def test_it_fails_alike_warm_and_fresh(repro):
    builds = defaultdict(lambda: {True: Counter(), False: Counter()})
    for record in repro.evidence.plain():
        builds[record.torch, record.python][record.warm].update(
            k=record.failures, n=record.attempts
        )
    both = [(b[True], b[False]) for b in builds.values() if b[True]["n"] and b[False]["n"]]
    assert any(warm["k"] and fresh["k"] for warm, fresh in both)
    for warm, fresh in both:
        assert chance_of_excess(warm["k"], warm["n"], fresh["k"], fresh["n"]) > 0.01
        assert chance_of_excess(fresh["k"], fresh["n"], warm["k"], warm["n"]) > 0.01


def test_the_catalogue_page_is_current():
    written = (DATA / "docs/catalogue.md").read_text()
    assert written == catalogue_page([repro.describe() for repro in REPROS]), (
        "run: torchrepro list --markdown docs/catalogue.md"
    )


def test_the_wheel_carries_the_catalogue(tmp_path):
    build = [find_uv_bin(), "build", "--wheel", "--no-build-isolation", "--offline"]
    subprocess.run([*build, "--python", sys.executable, "-o", tmp_path, DATA], check=True)
    with zipfile.ZipFile(next(tmp_path.glob("*.whl"))) as wheel:
        wheel.extractall(tmp_path / "site")
    command = [sys.executable, "-m", "torchrepro", "show", "compare_set_without_gil", "--json", "-"]
    shown = subprocess.run(command, cwd=tmp_path / "site", capture_output=True, check=True)
    (repro,) = json.loads(shown.stdout)["repros"]
    assert repro["path"].startswith(str(tmp_path))
    assert repro["evidence"]
    for name in (
        "data/matrix.yaml",
        "data/evidence/releases.json",
        "data/evidence/names.json",
        "py.typed",
    ):
        assert (tmp_path / "site/torchrepro" / name).exists()


@each_repro
def test_no_signature_accepts_any_exception_or_any_hang(repro):
    for signature in repro.header.signatures:
        assert signature.outcome != "exception" or signature.message
        assert signature.outcome != "hang" or signature.python or signature.native


@each_repro
def test_it_names_its_start_method_and_its_backend(repro):
    code = repro.path.read_text().partition("# ///\n")[2]
    if re.search(r"num_workers|\.Process\(|Queue\(|start_processes", code):
        assert re.search(r'"(fork|spawn|forkserver)"', code)
    if re.search(r'"gloo"|ProcessGroupGloo', code):
        assert repro.header.needs.backend == "gloo" or repro.header.backends
