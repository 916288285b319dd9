"""`--pytest`: each test is a case. The pytest is the real one, on stand-in builds of torch."""

import shlex
import sysconfig

import pytest
from junitparser import JUnitXml
from standin import RAISE, SEGV, torch_wheel, wheel

LISTS = ("new", "fixed", "persisting", "inconclusive", "waived", "skipped", "not_comparable")
SUITE = "tests/test_it.py"
with_and_without_xdist = pytest.mark.parametrize("workers", ["", "-n 2"], ids=["plain", "xdist"])

PREAMBLE = """
import atexit, os, subprocess, sys, time
import pytest, torch

is_new = torch.__version__ == "2.5.0"

@pytest.fixture(autouse=True)
def tally(request):
    with open("ran", "a") as file:
        print(torch.__version__, request.node.name, file=file)

def test_first(): pass
"""


@pytest.fixture(autouse=True)
def builds(cli):
    """The wheels only point at the pytest that is running, to save installing it in each test."""
    wheel(cli.wheels, "pytest", "1", {"pytest.pth": sysconfig.get_path("purelib")})
    wheel(cli.wheels, "pytest_xdist", "1", {"xdist.pth": ""})
    cli.env["PYTEST_DISABLE_PLUGIN_AUTOLOAD"] = "1"
    cli.write("pytest.ini", "[pytest]\naddopts = -p xdist.plugin --tb=native")
    torch_wheel(cli.wheels, "2.4.0")
    torch_wheel(cli.wheels, "2.5.0", SEGV)


def suite(cli, *lines):
    cli.write(SUITE, "\n".join([PREAMBLE, *lines, "def test_last(): pass"]))


def gate(cli, arguments, *more):
    sides = ("--from", "2.4.0", "--to", "2.5.0", "--confidence", "0.2")
    done = cli(
        "gate", *sides, *(["--pytest", f"tests {arguments}"] if arguments != "-" else []), *more
    )
    done.lists = {name: done.data["gate"][name] for name in LISTS if done.data["gate"][name]}
    done.findings = {finding["case"]: finding for finding in done.data["gate"]["findings"]}
    return done


def run(cli, arguments, *more):
    done = cli("run", "--torch", "2.5.0", "--pytest", f"tests {arguments}", *more)
    done.failed = {r["repro"]: r for r in done.results if r["verdict"] == "unexpected"}
    done.clean = [r["repro"].rpartition("::")[2] for r in done.results if r["verdict"] == "ok"]
    return done


def ran(cli):
    return (cli.folder / "ran").read_text().splitlines()


@with_and_without_xdist
def test_when_nothing_differs_the_suite_runs_once_on_each_side(cli, workers):
    suite(cli, "def test_broken(): assert torch.__version__ == 0")
    done = gate(cli, f"-x {workers}", "--junit", "gate.xml")
    assert (done.status, done.lists) == (0, {"persisting": [f"{SUITE}::test_broken"]})
    assert len(ran(cli)) == len(set(ran(cli))) == 6
    assert "ran once on each side" in done.output
    assert "--min-rate 0.1" in done.output
    assert JUnitXml.fromfile(str(cli.folder / "gate.xml")).tests == 3


def test_more_passes_can_be_asked_for(cli):
    suite(cli)
    assert [len(r["attempts"]) for r in run(cli, "", "--attempts", "2").results] == [2, 2]
    assert {len(r["attempts"]) for r in gate(cli, "", "--min-rate", "0.15").results} == {2}


@with_and_without_xdist
def test_crashes_and_hangs_fail_their_tests_and_the_suite_goes_on(cli, workers):
    suite(
        cli,
        "def test_crash(): os.write(2, b'last words'); torch.work()",
        "def test_worker(): subprocess.run([sys.executable, '-c', 'import torch; torch.work()'])",
        "def test_hang(): time.sleep(600)",
        "def test_quits(): os._exit(0)",
        "@pytest.mark.parametrize('n', range(3))\ndef test_slow(n): time.sleep(0.6)",
    )
    done = run(cli, workers, "--timeout", "1.5")
    attempts = {name.rpartition("_")[2]: r["attempts"][0] for name, r in done.failed.items()}
    assert {name: (a["outcome"], a["process"]) for name, a in attempts.items()} == {
        "crash": ("crash", "main"),
        "worker": ("crash", "child"),
        "hang": ("hang", "main"),
        "quits": ("exit", "main"),
    }
    assert (done.status, len(done.clean)) == (1, 5)
    assert "last words" in attempts["crash"]["output"]
    for name in ("crash", "hang"):
        assert f"test_{name}" in [f["function"] for f in attempts[name]["stacks"][0]["python"]]


def test_crashes_are_traced_to_tests_without_ptrace_too(cli):
    suite(cli, "def test_crash(): torch.work()")
    done = run(cli, "", "--no-trace")
    (failed,) = done.failed.values()
    assert (failed["attempts"][0]["signal"], len(done.clean)) == ("SIGSEGV", 2)


@with_and_without_xdist
def test_only_what_differs_is_repeated(cli, workers):
    suite(cli, "def test_new(): assert not is_new", "def test_mended(): assert is_new")
    done = gate(cli, workers)
    assert done.lists == {"new": [f"{SUITE}::test_new"], "fixed": [f"{SUITE}::test_mended"]}
    assert (done.status, ran(cli).count("2.5.0 test_first")) == (1, 1)
    assert ran(cli).count("2.4.0 test_new") >= 6
    assert done.output.index(f"New: {SUITE}::test_new") < done.output.index("NEW (1)")


@with_and_without_xdist
def test_a_test_that_needs_an_earlier_one_names_it(cli, workers):
    filler = "@pytest.mark.parametrize('n', range(2))\ndef test_filler(n): pass"
    spoils = "def test_spoils(): os.environ['SPOILT'] = '1'"
    suite(cli, spoils, filler, "def test_victim(): assert not (is_new and 'SPOILT' in os.environ)")
    done = run(cli, f"{workers} --dist loadfile") if workers else gate(cli, "")
    victim, after = f"{SUITE}::test_victim", [f"{SUITE}::test_spoils"]
    (failed,) = [r for r in done.results if r["status"] == "reproduced"]
    assert (done.status, failed["repro"], failed["after"]) == (1, victim, after)
    assert after[0] in done.output
    again = cli(*shlex.split(failed["rerun"])[1:])
    assert [(r["repro"], r["verdict"]) for r in again.results] == [
        (after[0], "ok"),
        (victim, "unexpected"),
    ]


def test_a_module_that_spoils_a_test_by_being_imported_is_named(cli):
    suite(cli, "def test_victim(): assert 'test_other' not in sys.modules")
    cli.write("tests/test_other.py", "")
    assert [r["after"] for r in run(cli, "").failed.values()] == [["tests/test_other.py"]]


@with_and_without_xdist
def test_a_crash_at_exit_is_put_down_to_the_test_that_is_enough(cli, workers):
    suite(cli, "def test_culprit(): atexit.register(torch.work)")
    done = run(cli, workers) if workers else gate(cli, "")
    failed = [r for r in done.results if r["status"] == "reproduced"]
    assert [(r["repro"], r["attempts"][0]["phase"]) for r in failed] == [
        (f"{SUITE}::test_culprit", "exit")
    ]
    assert done.status == 1


@with_and_without_xdist
def test_a_crash_at_exit_that_no_test_causes_is_the_suites(cli, workers):
    suite(cli)
    cli.write("conftest.py", "import atexit, torch; atexit.register(torch.work)")
    done = run(cli, workers) if workers else gate(cli, "")
    failed = [r["repro"] for r in done.results if r["status"] == "reproduced"]
    assert (done.status, failed) == (1, [f"pytest tests {workers}".strip()])


@with_and_without_xdist
def test_a_module_that_fails_in_collection_is_a_case_and_the_others_run(cli, workers):
    suite(cli)
    cli.write("tests/test_a_crash.py", "import torch\ntorch.work()\ndef test_lost(): pass")
    cli.write("tests/test_b_error.py", "import torch\nassert torch.__version__ == '2.4.0'")
    paths = ["tests/test_a_crash.py", "tests/test_b_error.py"]
    if workers:
        done = run(cli, workers)
        assert (list(done.failed), sorted(done.clean)) == (paths, ["test_first", "test_last"])
    else:
        done = gate(cli, "")
        assert (sorted(done.lists["new"]), done.lists["skipped"]) == (
            paths,
            ["tests/test_a_crash.py::test_lost"],
        )
    assert done.status == 1


def test_a_module_that_neither_side_collects_is_no_pass(cli):
    suite(cli)
    cli.write("tests/test_needs.py", "import a_package_that_is_missing")
    done = gate(cli, "")
    assert (done.status, done.lists) == (2, {"inconclusive": ["tests/test_needs.py"]})
    assert "a_package_that_is_missing" in done.output


@with_and_without_xdist
def test_what_the_candidate_skips_or_lacks_is_not_tried(cli, workers):
    skips = "@pytest.mark.skipif(is_new, reason='too new')\ndef test_skipped(): pass"
    suite(cli, skips, "if not is_new:\n  def test_gone(): pass")
    done = gate(cli, workers)
    assert done.lists == {"skipped": [f"{SUITE}::test_skipped", f"{SUITE}::test_gone"]}
    assert "it ran on the baseline; on the candidate, skipped: too new" in done.output
    assert done.status == 0
    assert workers or gate(cli, "", "--require", "*test_gone").status == 2


@pytest.mark.parametrize(
    ("arguments", "said"),
    [
        ("-k nothing", "no test ran"),
        ("-k nothing -n 2", "no test ran"),
        ("-k skipped", "no test ran"),
        ("--no-such-flag", "unrecognized arguments"),
    ],
)
def test_no_test_ran(cli, arguments, said):
    suite(cli, "def test_skipped(): pytest.skip()")
    for done in (run(cli, arguments), gate(cli, arguments)):
        assert (done.status, said in done.output) == (2, True), done.output


def test_a_suite_in_which_nothing_passes_has_tested_nothing(cli):
    suite(cli, "def test_broken(): import a_package_that_is_missing")
    assert gate(cli, "-k broken").status == 2


def test_a_waiver_is_literal_first_and_a_saved_gate_can_be_judged_again(cli):
    suite(cli, "@pytest.mark.parametrize('n', 'ab')\ndef test_x(n): assert not is_new")
    cli.write("pyproject.toml", "[tool.torchrepro]\npytest = ['tests']\nareas = 'compile'")
    first, second = f"{SUITE}::test_x[a]", f"{SUITE}::test_x[b]"
    assert gate(cli, "-").lists["new"] == [first, second]
    (cli.folder / "results.json").rename(cli.folder / "gate.json")
    (cli.folder / "ran").unlink()

    def waived(name):
        cli.write("pyproject.toml", f"[[tool.torchrepro.waivers]]\nrepro = '{name}'\nreason = 'x'")
        done = cli("report", "gate.json", "--rejudge")
        return done.status, done.data["gate"]["waived"]

    assert waived(first) == waived("*::test_x[a*]") == (1, [first])
    assert waived("tests/*") == (0, [first, second])
    assert "no new failure, except 2 waived." in cli("report", "gate.json", "--rejudge").output
    assert not (cli.folder / "ran").exists()
    suite(cli, "@pytest.mark.parametrize('n', 'ab')\ndef test_x(n): pass")
    again = gate(cli, "", "--only-failed", "gate.json")
    assert (again.status, len(ran(cli)), "Only what failed" in again.output) == (0, 4, True)
    (cli.folder / "ran").unlink()
    thrice = gate(cli, "", "--only-failed", "gate.json", "--attempts", "3")
    assert (thrice.status, len(ran(cli))) == (0, 12)
    suite(cli)
    assert gate(cli, "", "--only-failed", "gate.json").status == 2


def test_a_budget_leaves_pairs_to_compare(cli):
    suite(cli, "@pytest.mark.parametrize('n', range(200))\ndef test_slow(n): time.sleep(0.2)")
    gate(cli, "-k first")
    done = gate(cli, "", "--budget", "6")
    assert (done.status, done.findings[f"{SUITE}::test_first"]["category"]) == (2, "clean")


def test_bisect_takes_a_test(cli):
    torch_wheel(cli.wheels, "2.6.0", SEGV), torch_wheel(cli.wheels, "2.3.0", RAISE)
    suite(cli, "def test_crash(): torch.work()")
    done = cli("bisect", "--pytest", f"{SUITE}::test_crash", "--good", "2.4.0", "--bad", "2.6.0")
    assert (done.status, done.data["bisect"]["good"], done.data["bisect"]["bad"]) == (
        0,
        "2.4.0",
        "2.5.0",
    )


def test_many_failures_are_repeated_together_and_reported_briefly(cli):
    many = "@pytest.mark.parametrize('n', range(12))\ndef test_x(n): assert not is_new"
    suite(cli, many)
    done = gate(cli, "--tb=line", "--markdown", "gate.md")
    assert (done.status, len(done.lists["new"])) == (1, 12)
    assert len(done.output.splitlines()) < 160
    assert (cli.folder / "gate.md").read_text().count("### New") == 10


def test_a_pytest_command_points_to_the_flag(cli):
    assert "--pytest" in cli("run", "--torch", "2.4.0", "--command", "pytest -q").output


def test_a_test_that_passes_only_after_another_is_not_made_to_fail_on_both_sides(cli):
    suite(
        cli, "S = []", "def test_train(): S.append(is_new)", "def test_eval(): assert S == [False]"
    )
    assert gate(cli, "-k 'train or eval'").lists == {"new": [f"{SUITE}::test_eval"]}


def test_a_baseline_that_cannot_start_hides_no_failure_of_the_candidate(cli):
    suite(cli, "def test_crash(): torch.work()")
    cli.write("conftest.py", "import os, torch\ntorch.__version__ == '2.4.0' and os.abort()")
    done = gate(cli, "")
    assert (done.status, done.lists["inconclusive"]) == (2, [f"{SUITE}::test_crash"])


def test_a_module_that_ends_collection_hides_no_later_one(cli):
    suite(cli)
    cli.write("tests/test_a.py", "import sys; sys.exit('needs a GPU')")
    done = run(cli, "")
    assert (list(done.failed), len(done.clean)) == (["tests/test_a.py"], 2)


def test_each_failure_at_exit_is_found_behind_another(cli):
    crashes = "def test_crash(): atexit.register(torch.work)"
    suite(cli, "def test_quit(): atexit.register(os._exit, 3)", crashes)
    outcomes = [r["attempts"][0]["outcome"] for r in run(cli, "-k 'quit or crash'").failed.values()]
    assert outcomes == ["exit", "crash"]


def test_node_ids_of_two_files_and_a_file_outside_the_root(cli):
    suite(cli, "def test_crash(): torch.work()")
    cli.write("tests/test_b.py", "def test_b(): pass")
    done = cli(
        "run", "--torch", "2.5.0", "--pytest", f"{SUITE}::test_crash tests/test_b.py::test_b"
    )
    assert [result["verdict"] for result in done.results] == ["unexpected", "ok"]
    cli.write("ci/pytest.ini", "[pytest]"), cli.write("tests/test_c.py", "import missing")
    outside = "-c ci/pytest.ini tests/test_b.py tests/test_c.py"
    assert cli("run", "--torch", "2.5.0", "--pytest", outside).status == 1


def test_a_grouped_test_has_one_name_with_and_without_workers(cli):
    suite(cli, "@pytest.mark.xdist_group('g')\ndef test_x(): torch.work()")
    done = run(cli, "-n 2 --dist loadgroup")
    assert (list(done.failed), len(done.clean)) == ([f"{SUITE}::test_x"], 2)
