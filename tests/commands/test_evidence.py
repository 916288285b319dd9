"""What a record says of itself, `sweep`, and what a repro may need."""

import json
import platform
import re
import shutil
import sys

import pytest
from packaging.version import Version
from standin import ABORT, SEGV, torch_wheel, wheel

from torchrepro.builds.environment import cpu_features, machine_may_have_gpu
from torchrepro.catalogue.targets import load_script
from torchrepro.core.decisions.assessment import assess
from torchrepro.core.decisions.boundaries import sides
from torchrepro.core.decisions.evidence import Evidence, contradictions
from torchrepro.core.formats.header import Header, code_hash
from torchrepro.core.results.model import Record
from torchrepro.core.versions import Range

BODY = 'import sys, torch\nif "--workaround" not in sys.argv: torch.work()\n'
BUG = ('affected = [{introduced = "2.4.0", fixed = "2.5.1"}]', "warm = true", 'workaround = "Rest"')


def records(cli):
    return json.loads((cli.folder / "evidence/bug.json").read_text())["records"]


def run_and_record(cli):
    cli("run", "repros/bug.py", "--torch", "2.4.0")
    return cli("record", (cli.folder / "results.json").rename(cli.folder / "bug.json"))


def test_only_code_changes_the_hash():
    same = ["x = 1\ny = 2\n", '"""Why.\n\nMore."""\n\n# so\nx = 1  \n\n    # and\ny = 2']
    other = ["x = 1\ny = 3\n", "x = 1\n y = 2\n", 'x = 1\n"""y"""\ny = 2\n']
    assert len({code_hash(text) for text in same}) == 1
    assert len({code_hash(text) for text in (same[0], *other)}) == 4


def test_a_record_says_what_it_measured_and_gives_way_to_one_of_newer_code(cli):
    made = torch_wheel(cli.wheels, "2.4.0", SEGV)
    script = cli.folder / cli.repro("affected = [{}]")
    run_and_record(cli)
    (first,) = records(cli)
    assert first["code"] == load_script(script).metadata.code
    assert (first["wheel"], first["source"], len(first["digest"])) == (made.name, "pypi", 12)
    assert first["python_patch"] == platform.python_version()
    assert first["platform"].endswith(platform.machine())
    assert set(first["cpu"].split()) <= cpu_features()
    assert ("avx2" in first["cpu"]) == ("avx2" in cpu_features())

    script.write_text(script.read_text() + "torch.work()\n")
    refused = cli("record", "bug.json")
    assert (refused.status, records(cli)) == (2, [first])
    assert "has changed since it ran" in refused.output
    run_and_record(cli)
    (second,) = records(cli)
    assert (second["attempts"], second["code"]) == (1, load_script(script).metadata.code)


def test_patches_of_one_python_are_kept_apart(tmp_path):
    script = tmp_path / "bug.py"
    script.write_text(
        "# /// script\n# [tool.torchrepro]\n# affected = [{python = '<3.13.8'}]\n"
        "# signatures = [{outcome = 'crash'}]\n# ///\n"
    )
    evidence = Evidence()
    for patch, failures in (("3.13.0", 3), ("3.13.9", 0)):
        build = {"torch": "2.8.0", "python": "3.13", "platform": "linux", "python_patch": patch}
        evidence.add(Record(**build, failures=failures, attempts=3))
    assert len(evidence.records) == 2
    assert contradictions(load_script(script).header, evidence) == []
    evidence.records[1].failures = 1
    assert contradictions(load_script(script).header, evidence)


def test_the_sides_of_a_boundary_are_neighbours_with_a_python_that_it_is_about():
    releases = {"2.1.2": ["3.11"], "2.2.0": ["3.11", "3.12"], "2.9.1": ["3.12"], "2.10.0": ["3.12"]}
    affected = [Range(introduced="2.2.0", fixed="2.10.0", python=">=3.12")]
    assert list(sides(affected, releases)) == [(v, ["3.12"]) for v in ("2.2.0", "2.9.1", "2.10.0")]


def test_a_free_threaded_range_is_about_no_usual_python():
    releases = {"2.9.1": ["3.13t", "3.14", "3.14t"], "2.10.0": ["3.14", "3.14t"]}
    entry = Range.model_validate({"fixed": "2.10.0", "python": ">=3.14", "free-threaded": True})
    assert list(sides([entry], releases)) == [("2.9.1", ["3.14t"]), ("2.10.0", ["3.14t"])]
    assert str(entry) == "<2.10.0 on free-threaded Python >=3.14"


def test_a_sweep_measures_every_release_and_each_boundary_fresh_and_then_nothing(cli):
    fails = {"2.3.1": 0, "2.4.0": 1, "2.4.1": 1, "2.5.0": 1, "2.5.1": 0, "2.6.0": 0}
    for version, does_fail in fails.items():
        torch_wheel(cli.wheels, version, *[SEGV] * does_fail)
    script = cli.repro(*BUG, body=BODY)
    assert cli("sweep", script, "--torch", "2.6.0").status == 1  # no failure is on record yet
    done = cli("sweep", script)
    assert done.status == 0, done.output
    assert "2.6.0" not in {result["build"]["torch"] for result in done.results}
    plain = [record for record in records(cli) if not record.get("workaround")]
    assert {r["torch"]: min(r["failures"], 1) for r in plain} == fails
    assert {r["torch"] for r in plain if not r.get("warm")} == set(fails) - {"2.6.0"}
    assert [r["attempts"] for r in plain if r["torch"] == "2.4.1" and r.get("warm")] == [5]
    assert [(r["torch"], r["failures"]) for r in records(cli) if r.get("workaround")] == [
        ("2.4.1", 0)
    ]
    # Now that the rate is known, the clean builds get the attempts that rule it out.
    assert {result["status"] for result in cli("sweep", script).results} == {"clean"}
    again = cli("sweep", script)
    assert (again.status, again.results) == (0, [])


def test_a_sweep_measures_again_all_that_earlier_code_did(cli):
    for version in ("2.4.0", "2.4.1", "2.4.2"):
        torch_wheel(cli.wheels, version, SEGV)
    script = cli.folder / cli.repro("affected = [{}]", 'workaround = "Rest"', body=BODY)
    # The profile has only the last patch, and would ask for a warm attempt.
    for flags in (("2.4.0", "--fresh"), ("2.4.1", "--workaround")):
        cli("run", script, "--torch", *flags)
        cli("record", (cli.folder / "results.json").rename(cli.folder / "earlier.json"))
    script.write_text(script.read_text() + "pass\n")

    partly = cli("sweep", script, "--torch", "2.4.2")
    assert (partly.status, "update its header" in partly.output) == (1, False)
    assert "2 records measured its earlier code" in partly.output
    done = cli("sweep", script)
    assert done.status == 0, done.output
    assert {record["code"] for record in records(cli)} == {load_script(script).metadata.code}
    measured = {(record["torch"], "workaround" in record) for record in records(cli)}
    assert measured >= {("2.4.0", False), ("2.4.1", True)}


@pytest.mark.parametrize(("tried_later", "failures"), [(True, [5]), (False, [])])
def test_a_sweep_fills_a_gap_with_an_older_python(cli, tried_later, failures):
    newer = f"3.{sys.version_info.minor + 1}"
    torch_wheel(cli.wheels, "2.12.0", SEGV)
    script = cli.repro("affected = [{}]")
    known = {
        "python": newer,
        "platform": "linux",
        "code": load_script(cli.folder / script).metadata.code,
    }
    seen = [Record(torch="2.12.0", missing_api=True, **known)]
    for torch in ("2.11.0", *["2.13.0"] * tried_later):
        seen.append(Record(torch=torch, attempts=1, failures=1, **known))
    (cli.folder / "evidence").mkdir()
    (cli.folder / "evidence/bug.json").write_text(Evidence(records=seen).to_text())
    matrix = f"profiles:\n  default:\n    - {{python: '{newer}', torch: 2.12.0}}\n"
    (cli.folder / "matrix.yaml").write_text(matrix)
    assert cli("sweep", script, "--matrix", "matrix.yaml").status == 0
    assert [r["failures"] for r in records(cli) if r["python"] == cli.python] == failures


def test_a_sweep_shows_another_failure_and_does_not_record_it(cli):
    torch_wheel(cli.wheels, "2.4.0", ABORT)
    done = cli("sweep", cli.repro("affected = [{}]"), "--torch", "2.4.0")
    assert (done.status, "SIGABRT" in done.output) == (1, True)
    assert not (cli.folder / "evidence/bug.json").exists()


@pytest.mark.parametrize(
    ("need", "reason"),
    [
        ("needs.cpu = 'No_Such_Unit'", "needs a CPU with no_such_unit"),
        ("needs.libraries = 'NoSuch-14'", "needs the system library libNoSuch-14"),
        ("needs.compiler = true", "needs a C++ compiler"),
    ],
)
def test_without_what_it_needs_a_repro_is_not_tried(cli, need, reason):
    torch_wheel(cli.wheels, "2.4.0")
    cli.env["CXX"] = "no-such-compiler"
    done = cli("run", cli.repro(need), "--torch", "2.4.0")
    assert (done.status, done.result["status"], done.result["attempts"]) == (2, "skipped", [])
    assert reason in done.result["summary"]


def test_with_what_it_needs_it_runs(cli):
    torch_wheel(cli.wheels, "2.4.0")
    cli.env["CXX"] = shutil.which("sh")
    met = (f"needs.cpu = '{min(cpu_features())}'", "needs.libraries = 'c'", "needs.compiler = true")
    assert cli("run", cli.repro(*met), "--torch", "2.4.0").result["status"] == "clean"


def test_a_package_that_a_repro_needs_is_installed_or_else_it_is_not_tried(cli):
    torch_wheel(cli.wheels, "2.4.0")
    script = cli.repro("needs.packages = 'Side.Car>=1'", body="import side_car, torch\n")
    lacking = cli("run", script, "--torch", "2.4.0")
    assert (lacking.status, lacking.result["status"]) == (2, "skipped")
    assert lacking.result["summary"].startswith("needs side-car")
    wheel(cli.wheels, "side_car", "1.0")
    assert cli("run", script, "--torch", "2.4.0").result["status"] == "clean"

    # An interpreter is used as it is.
    cli("run", cli.script(), "--torch", "2.4.0")
    pythons = sorted((cli.cache / "builds").glob("*/bin/python"))
    found = {cli("run", script, "--python", python).result["summary"] for python in pythons}
    assert sorted(summary[:6] for summary in found) == ["0 of 1", "needs "]


def test_a_slow_repro_is_left_out_unless_it_is_asked_for(cli):
    torch_wheel(cli.wheels, "2.4.0")
    cli.repro("slow = true", "area = 'ours'"), cli.repro(name="quick")
    cli.write("pyproject.toml", "[tool.torchrepro]\nscripts = 'repros'")

    def ran(*flags):
        done = cli("run", "--torch", "2.4.0", "--budget", "0.001", *flags)
        return {result["repro"] for result in done.results} & {"bug", "quick"}, done.output

    names, output = ran()
    assert (names, "--slow runs them too" in output) == ({"quick"}, True)
    assert ran("--slow")[0] == {"bug", "quick"}
    assert ran("bug")[0] == ran("--area", "ours")[0] == {"bug"}


def test_a_release_that_could_not_be_tried_on_one_python_is_unknown_on_another():
    header = Header(affected=[{"introduced": "2.4.0"}], signatures=[{"outcome": "crash"}])
    common = {"python": "3.12", "platform": "linux-x86_64"}
    records = [
        Record(torch="2.1.2", attempts=3, failures=0, **common),
        Record(torch="2.3.1", attempts=0, failures=0, missing_api=True, **common),
        Record(torch="2.4.0", attempts=3, failures=3, **common),
    ]
    assert assess(header, Evidence(records=records), Version("2.3.1"), "3.11").state == "unknown"


MASK = "masked = [{ introduced = '2.5.0', fixed = '2.6.0', by = 'saving raises' }]"


def test_where_another_fault_comes_first_a_repro_is_not_tried_and_not_known(cli):
    for version, fault in {"2.4.0": SEGV, "2.5.0": ABORT, "2.6.0": SEGV}.items():
        torch_wheel(cli.wheels, version, fault)
    script = cli.repro("affected = [{}]", MASK)
    done = cli("run", script, "--torch", "2.5.0")
    assert (done.status, done.result["status"]) == (2, "skipped")
    assert done.result["summary"] == "another fault comes first: saving raises"

    swept = cli("sweep", script)
    assert swept.status == 0, swept.output
    assert {result["build"]["torch"] for result in swept.results} == {"2.4.0", "2.6.0"}
    repro = load_script(cli.folder / script)
    assert assess(repro.header, repro.evidence, Version("2.5.0"), "3.12").state == "unknown"


def test_a_workaround_is_not_blamed_for_the_fault_that_comes_first(cli):
    torch_wheel(cli.wheels, "2.5.0", ABORT)
    header = ("affected = [{}]", 'workaround = "Rest"')
    script = cli.repro(*header)
    cli("run", script, "--torch", "2.5.0", "--workaround")
    cli("record", (cli.folder / "results.json").rename(cli.folder / "aborted.json"))
    assert "fails on 2.5.0" in " ".join(cli("show", script).output.split())
    shown = " ".join(cli("show", cli.repro(*header, MASK)).output.split())
    assert "Rest (Not run.)" in shown
    assert "It is not tried on 2.5.0 and newer, before 2.6.0 (saving raises)." in shown


def test_a_mask_over_a_build_that_was_tried_is_a_contradiction(cli):
    torch_wheel(cli.wheels, "2.5.0", SEGV)
    assert cli("sweep", cli.repro("affected = [{}]"), "--torch", "2.5.0").status == 0
    done = cli("sweep", cli.repro("affected = [{}]", MASK), "--torch", "2.5.0")
    assert (done.status, "could be tried, inside `masked`" in done.output) == (1, True)


@pytest.mark.parametrize("need", ["needs.cpu = 'no_such_unit'", "needs.gpus = 1"])
def test_a_sweep_installs_nothing_for_what_this_machine_cannot_run(cli, need):
    if "gpus" in need and machine_may_have_gpu():
        pytest.skip("this machine has a GPU")
    torch_wheel(cli.wheels, "2.4.0")
    done = cli("sweep", cli.repro("unconfirmed = true", need), "--torch", "2.4.0")
    assert (done.status, done.results, "Installing" in done.output) == (0, [], False)
    assert "1 case cannot run here" in done.output


def test_a_wrong_result_is_called_one_and_is_no_match_for_an_assertion(cli):
    torch_wheel(cli.wheels, "2.4.0")
    cli.write("job.py", "import torch\nassert torch.work() == 1, 'the work is undone'\n")
    cli.write("pyproject.toml", "[tool.torchrepro]\nscripts = ['repros']\n")
    assert cli("new", "bug", "--from", "job.py", "--torch", "2.4.0").status == 0
    script = cli.folder / "repros/bug.py"
    script.write_text(re.sub("# title = .*", '# title = "Work is lost"', script.read_text()))
    ran = cli("run", "bug", "--torch", "2.4.0")
    assert "wrong 1/1" in ran.output
    assert ran.data["results"][0]["attempts"][0]["title"] == "Wrong result: the work is undone"
    assert cli("record", (cli.folder / "results.json").rename(cli.folder / "bug.json")).status == 0

    chosen = ("--python", cli.python, "--area", "other", "--code", "job.py")
    checked, ranked = cli("check", "2.4.0", *chosen), cli("rank", "==2.4.0", *chosen)
    assert (checked.status, ranked.data["rank"]["releases"][0]["wrong_results"]) == (1, ["bug"])
    assert "can meet 1 (1 wrong result)" in checked.output
    for shown in (checked, ranked, cli("list", "bug", "--html", "page.html")):
        assert "Wrong result: Work is lost" in shown.output
    assert "a wrong result; affects 2.4.0" in (cli.folder / "page.html").read_text()
    assert "torch gives a wrong result and no error" in cli("show", "bug").output

    (own,) = cli("run", "job.py", "--torch", "2.4.0").data["results"]
    assert own["attempts"][0]["title"].startswith("Exception in the main process: AssertionError")
    assert own["resembles"] == []
