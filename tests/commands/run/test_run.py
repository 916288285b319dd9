"""`run`, `plan`, `list` and `show`, on stand-in builds installed by the real installer."""

import json
import os
import re
import shlex
import sys

import pytest
from standin import ABORT, SEGV, every, torch_wheel, wheel

AFFECTED = 'affected = [{introduced = "2.4.0", fixed = "2.5.0"}]'


def matrix(cli, *versions):
    entry = f"{{python: {cli.python}, torch: [{', '.join(versions)}]}}"
    cli.write("matrix.yaml", f"profiles:\n  default:\n    - {entry}\n")


def test_every_status_and_verdict(cli):
    builds = {"2.3.0": "pass", "2.4.0": SEGV, "2.4.1": "pass", "2.4.2": ABORT, "2.5.0": SEGV}
    for version, work in {**builds, "2.6.0": None}.items():
        torch_wheel(cli.wheels, version, work)
    torch_wheel(cli.wheels, "2.7.0", on_import="raise ImportError('no libcudnn')")
    matrix(cli, *builds, "2.6.0", "2.7.0", "9.9.9")
    done = cli("run", cli.repro(AFFECTED, 'needs.api = "torch.work"'))
    assert [(r["status"], r["verdict"]) for r in done.results] == [
        ("clean", "ok"),
        ("reproduced", "known"),
        ("clean", "not-reproduced"),
        ("other-failure", "unexpected"),
        ("reproduced", "unexpected"),
        ("skipped", "skipped"),
        ("error", "inconclusive"),
        ("error", "inconclusive"),
    ]
    assert done.status == 1
    assert "no libcudnn" in done.output
    assert "The nearest are 2.5.0, 2.6.0, 2.7.0" in done.output
    again = cli(*shlex.split(done.results[3]["rerun"])[1:])
    assert again.result["attempts"][0]["signal"] == "SIGABRT"


def test_only_strict_makes_a_missing_failure_a_finding(cli):
    torch_wheel(cli.wheels, "2.4.0")
    arguments = ("run", cli.repro(AFFECTED), "--torch", "2.4", "--python", cli.python)
    assert cli(*arguments).status == 0
    assert cli(*arguments, "--strict").status == 1


@pytest.mark.parametrize("header", ["needs.gpus = 99", "unconfirmed = true"])
def test_a_run_that_proves_nothing_is_not_green(cli, header):
    torch_wheel(cli.wheels, "2.4.0")
    done = cli("run", cli.repro(header), "--torch", "2.4.0")
    assert (done.status, done.result["verdict"]) == (2, "skipped")


def test_attempts_are_sized_from_the_evidence(cli):
    torch_wheel(cli.wheels, "2.4.0", every(2))
    torch_wheel(cli.wheels, "2.5.0")
    repro = cli.repro(AFFECTED, "race = true", "warm = true")
    first = cli("run", repro, "--torch", "2.4.0", "--attempts", "20")
    assert first.result["summary"] == "10 of 20"
    (cli.folder / "results.json").rename(cli.folder / "measured.json")
    assert cli("record", "measured.json").status == 0
    assert "Recorded 0 new" in cli("record", "measured.json").output
    (record,) = json.loads((cli.folder / "evidence/bug.json").read_text())["records"]
    assert (record["failures"], record["attempts"], record["warm"]) == (10, 20, True)
    assert cli("run", repro, "--torch", "2.4.0").result["summary"] == "1 of 2"
    clean = cli("run", repro, "--torch", "2.5.0").result
    assert clean["summary"] == "0 of 9: a rate above 28% is unlikely"


def test_a_failure_that_only_the_fork_has_is_not_believed(cli):
    torch_wheel(cli.wheels, "2.5.0", f"if imported_in != os.getpid(): {SEGV}")
    arguments = ("run", cli.repro(AFFECTED, "warm = true"), "--torch", "2.5.0")
    done = cli(*arguments)
    assert (done.status, done.result["verdict"]) == (2, "inconclusive")
    assert {attempt["outcome"] for attempt in done.result["fresh_retries"]} == {"clean"}
    assert cli(*arguments, "--fresh").status == 0


@pytest.mark.parametrize(("flags", "outcome"), [([], "clean"), (["-j1", "--timeout=1"], "hang")])
def test_an_expected_hang_takes_no_cores_job_unless_jobs_are_given(cli, flags, outcome):
    torch_wheel(cli.wheels, "2.4.0")
    sign = str(cli.folder / "other-ran")
    waiting = f"import os, time, torch\nwhile not os.path.exists({sign!r}): time.sleep(0.05)\n"
    script = cli.folder / cli.repro("affected = [{}]", name="a_waits", body=waiting)
    script.write_text(script.read_text().replace('"crash", signal = "SIGSEGV"', '"hang"'))
    cli.repro(name="b_other", body=f"open({sign!r}, 'w')\n")
    build = ("--torch", "2.4.0", "--python", cli.python, "--attempts", "1")
    one_core = [min(os.sched_getaffinity(0))]
    cli.start(
        *("run", "repros", *build, *flags, "--json", "out.json"),
        preexec_fn=lambda: os.sched_setaffinity(0, one_core),
    ).communicate()
    waited, _ = json.loads((cli.folder / "out.json").read_text())["results"]
    assert waited["attempts"][0]["outcome"] == outcome


def test_only_the_catalogue_goes_without_a_name_server(cli):
    torch_wheel(cli.wheels, "2.4.0", on_import="print(os.environ['RES_OPTIONS'])")
    cli.env["RES_OPTIONS"] = "ndots:2"
    done = cli("run", "shm_file_removed_abort", cli.repro(), "--torch", "2.4.0", "--fresh")
    said = {r["repro"]: r["attempts"][0]["output"].split()[0] for r in done.results}
    assert said == {"shm_file_removed_abort": "attempts:0", "bug": "ndots:2"}


def test_the_workaround_must_be_clean(cli):
    torch_wheel(cli.wheels, "2.4.0", SEGV)
    body = "import sys, torch\n'--workaround' in sys.argv or torch.work()\n"
    cli.repro(AFFECTED, 'workaround = "Do not"', name="a_works", body=body)
    cli.repro(AFFECTED, 'workaround = "Hope"', name="b_fails")
    cli.repro(AFFECTED, name="c_has_none")
    done = cli("run", "repros", "--torch", "2.4.0", "--workaround")
    assert [result["verdict"] for result in done.results] == ["ok", "unexpected", "skipped"]


def test_preparing_is_off_the_clock(cli):
    torch_wheel(cli.wheels, "2.5.0")
    body = (
        "import os, sys, time, torch\nbuilt = os.environ['TORCH_EXTENSIONS_DIR']\n"
        "if not os.path.exists(built):\n    time.sleep(3); os.mkdir(built)\n"
    )
    repro = cli.repro("prepare = true", "timeout = 2", body=body)
    assert cli("run", repro, "--torch", "2.5.0").result["status"] == "clean"


def test_a_users_script_keeps_its_folder_and_cannot_change_torch(cli):
    for version in ("2.4.0", "2.5.0"):
        torch_wheel(cli.wheels, version)
    wheel(cli.wheels, "declared", "1.0")
    wheel(cli.wheels, "added", "1.0")
    wheel(cli.wheels, "greedy", "1.0", requires=["torch>=2.5"])
    cli.write("code/sibling.py", "")
    script = cli.write(
        "code/job.py",
        """
        # /// script
        # dependencies = ["declared", "torch>=2.5"]
        # ///
        import added, declared, os, sibling, sys, torch
        print(torch.__version__, sys.argv[1:], os.environ["MINE"], os.path.exists("code"))
        """,
    )
    cli.env["MINE"] = "kept"
    done = cli("run", script, "--torch", "2.4.0", "--with", "added", "--", "--lr", "a b")
    assert done.result["attempts"][0]["output"] == "2.4.0 ['--lr', 'a b'] kept True\n"
    refused = cli("run", script, "--torch", "2.4.0", "--with", "greedy")
    assert (refused.status, refused.result["status"]) == (2, "error")


@pytest.mark.parametrize(
    ("command", "process"), [("python job.py", "main"), ("A=1 python job.py; true", "child")]
)
def test_a_command_line_finds_the_build_first(cli, command, process):
    torch_wheel(cli.wheels, "2.4.0", SEGV)
    cli.script()
    done = cli("run", "--command", command, "--torch", "2.4.0")
    assert (done.status, done.result["attempts"][0]["process"]) == (1, process)


def test_an_existing_environment_is_not_touched(cli):
    torch_wheel(cli.wheels, "2.4.0", SEGV)
    cli("run", cli.write("empty.py", ""), "--torch", "2.4.0")
    (folder,) = (cli.cache / "builds").iterdir()
    for compiled in folder.rglob("*.pyc"):
        compiled.unlink()
    before = set(folder.rglob("*"))
    done = cli("run", cli.repro(AFFECTED), "--python", folder / "bin/python")
    assert (done.result["verdict"], done.result["build"]["torch"]) == ("known", "2.4.0")
    assert set(folder.rglob("*")) == before


def test_git_bisect_statuses(cli):
    for version, work in {"2.3.0": "pass", "2.4.0": SEGV, "2.5.0": ABORT}.items():
        torch_wheel(cli.wheels, version, work)
    repro = cli.repro(AFFECTED)
    versions = ("2.3.0", "2.4.0", "2.5.0", "7.0.0")
    statuses = [cli("run", repro, "--torch", v, "--git-bisect").status for v in versions]
    assert statuses == [0, 1, 125, 125]


def test_a_budget_that_ends_undecided_exits_2(cli):
    script = cli.write("slow.py", "import time; time.sleep(0.5)")
    done = cli("run", script, "--python", sys.executable, "--attempts", "999", "--budget", "1")
    assert (done.status, done.result["verdict"]) == (2, "inconclusive")


def test_foreign_text_stays_text_and_secrets_stay_out(cli):
    cli.env["MY_API_TOKEN"] = "hunter2-hunter2"
    script = cli.write(
        "loud.py",
        """
        import os
        print(os.environ["MY_API_TOKEN"], "https://me:pw12345@host/x", flush=True)
        raise SystemExit("[/x.cpp:1] \\x1b]0;title\\x07 ##[error]y\\n::error::x")
        """,
    )
    done = cli("run", script, "--python", sys.executable)
    logs = "".join(log.read_text() for log in cli.cache.rglob("*.log"))
    for text in (done.output, json.dumps(done.data), logs):
        assert "[/x.cpp:1]" in text
        assert "hunter2" not in text
        assert "pw12345" not in text
    assert "\x1b" not in done.output
    assert "##[" not in done.output
    assert not any(line.lstrip().startswith("::") for line in done.output.splitlines())


def test_plan_expands_the_matrix_and_installs_nothing(cli, index):
    for version in ("2.1.0", "2.10.0", "2.10.1", "2.11.0"):
        torch_wheel(cli.wheels, version, tag="cp310-none-any", megabytes=1)
    cli.write(
        "matrix.yaml",
        """
        profiles:
          default:
            - {python: [3.10, 3.9], torch: [2.10, latest], backend: [gloo, nccl]}
          releases: {python: all, torch: minors}
        """,
    )
    cells = cli("plan").data["cells"]
    runnable = [(c["python"], c["torch"], c["backend"]) for c in cells if not c["skipped"]]
    assert runnable == [("3.10", t, b) for t in ("2.10.1", "2.11.0") for b in ("gloo", "nccl")]
    assert sum(bool(cell["skipped"]) for cell in cells) == 4
    assert cells[0]["download_bytes"] > 1_000_000
    releases = cli("plan", "--profile", "releases").data["cells"]
    assert [cell["torch"] for cell in releases] == ["2.1.0", "2.10.1", "2.11.0"]
    assert index.downloads() == []
    assert not (cli.cache / "builds").exists()
    single = cli("plan", "--torch", "2.11.0", "--python", "3.9")
    assert single.status == 2
    assert "it has wheels for 3.10" in single.output


def test_shards_cover_the_run_and_keep_builds_together(cli):
    for version in ("2.3.0", "2.5.0"):
        torch_wheel(cli.wheels, version)
    matrix(cli, "2.3.0", "latest")
    cli.repro(name="one"), cli.repro(name="two")
    cli("plan", "--write-matrix", "pinned.yaml", "--github-matrix", "jobs.json")
    torch_wheel(cli.wheels, "2.6.0")
    shards = [
        cli("run", "repros", "--matrix", "pinned.yaml", "--shard", f"{i}/3") for i in (1, 2, 3)
    ]
    builds = [[result["build"]["torch"] for result in shard.results] for shard in shards]
    assert builds == [["2.3.0", "2.3.0"], ["2.5.0", "2.5.0"], []]
    assert [shard.status for shard in shards] == [0, 0, 0]
    jobs = json.loads((cli.folder / "jobs.json").read_text())["include"]
    assert [job["shard"] for job in jobs] == ["1/2", "2/2"]


def test_each_installed_python_is_offered_once(cli):
    torch_wheel(cli.wheels, "2.4.0")
    for name in ("python", "python3"):
        (cli.folder / name).symlink_to(os.path.realpath(sys.executable))
    cli.env["UV_PYTHON_SEARCH_PATH"] = str(cli.folder)
    refused = cli("run", "--torch", "2.4.0", "--python", "3.99")
    offered = re.findall(r"\d[\w.]+", refused.output.partition("one of:")[2])
    assert offered
    assert len(offered) == len(set(offered))


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["run", "compare_set_without_gill"], "Did you mean compare_set_without_gil?"),
        (["show", "fork_after_set_num_thread"], "Did you mean fork_after_set_num_threads?"),
        (["run", "--profile", "defualt"], "Did you mean default?"),
        (["run", "--torch", "two"], "is not a torch"),
        (["run", "--torch", "2.4.0", "--python", "3.99"], "could not be downloaded"),
        (["run", "--python", "/no/python"], "cannot run /no/python"),
        (["run", "--torch", "2.4.0+cu121"], "try --source cu121"),
        (["run", "--torch", "2.4.0", "--source", "nowhere"], "no source named"),
        (["run", "--with", "torch==2"], "cannot change torch"),
        (["run", "--shard", "0/2"], "from 1 to N"),
        (["run", "--timeout", "nan"], "seconds above 0"),
        (["run", "--area", "distribted"], "Did you mean distributed?"),
        (["run", "--command", "no-such-program", "--torch", "2.4.0"], "cannot start"),
    ],
)
def test_bad_input_says_why_and_exits_2(cli, arguments, message):
    torch_wheel(cli.wheels, "2.4.0")
    done = cli(*arguments)
    assert (done.status, message in done.output) == (2, True), done.output


def test_new_learns_a_signature_that_then_matches(cli):
    torch_wheel(cli.wheels, "2.4.0", SEGV)
    torch_wheel(cli.wheels, "2.5.0", ABORT)
    assert cli("new", "ours", "--from", cli.script(), "--torch", "2.4.0").status == 0
    assert cli("run", "repros/ours.py", "--torch", "2.4.0").result["verdict"] == "known"
    assert cli("run", "repros/ours.py", "--torch", "2.5.0").result["status"] == "other-failure"
    assert cli("new", "ours").status == 2
    assert cli("new", "blank").status == 0
    assert [repro["id"] for repro in cli("list", "repros").data["repros"]] == ["blank", "ours"]


def test_explore_shrinks_to_the_threshold(cli):
    torch_wheel(cli.wheels, "2.4.0", SEGV)
    body = "import sys, torch\nif int(sys.argv[1].split('=')[1]) >= 37:\n    torch.work()\n"
    repro = cli.repro(AFFECTED, "warm = true", "parameters.n = {min = 1, max = 999}", body=body)
    done = cli("explore", repro, "--torch", "2.4.0")
    assert (done.status, done.data["explore"]["smallest"]) == (0, {"n": 37})
