"""A user's script or command counts as tried only on positive evidence."""

import json
import sys
import sysconfig

import pytest
from standin import RAISE, SEGV, torch_wheel, wheel


def gate(cli, *arguments):
    done = cli("gate", "--from", "2.4.0", "--to", "2.5.0", "--min-rate", "1", *arguments)
    findings = done.data["gate"]["findings"] if done.data else []
    done.sorted = {finding["case"]: finding["category"] for finding in findings}
    return done


def builds(cli, candidate=SEGV):
    torch_wheel(cli.wheels, "2.4.0")
    torch_wheel(cli.wheels, "2.5.0", candidate)


@pytest.mark.parametrize(
    "target",
    [
        ["--command", "true"],
        ["--command", f"PYTHONPATH=src {sys.executable} idle.py"],
        ["idle.py"],
        ["aborts.py"],
    ],
)
def test_what_never_loads_torch_says_nothing_about_it(cli, target):
    builds(cli)
    cli.write("idle.py", "print('idle')")
    cli.write("aborts.py", "import os; os.abort()")
    assert gate(cli, *target).status == 2
    if target != ["aborts.py"]:
        assert cli("run", *target, "--torch", "2.5.0").status == 2


@pytest.mark.parametrize(
    ("command", "status"),
    [
        ("PYTHONPATH=src python job.py", 1),
        ("python -I job.py", 1),
        ("python -c 'import torch' && env -i PATH=$PATH python job.py", 2),
    ],
)
def test_a_thread_is_watched_whatever_the_command_does_to_the_environment(cli, command, status):
    builds(cli, RAISE)
    cli.write("job.py", "import threading, torch\nthreading.Thread(target=torch.work).start()")
    assert gate(cli, "--command", command, "--attempts", "5").status == status


@pytest.mark.parametrize("work", [RAISE, "sys.exit(3)", "os.kill(os.getpid(), 9)"])
@pytest.mark.parametrize("rest", ["| tee log", "; echo done", "&"])
def test_a_shell_cannot_swallow_a_failure(cli, work, rest):
    builds(cli, work)
    command = f"python {cli.script()} {rest}"
    assert gate(cli, "--command", command, "--attempts", "4").status == 1


def test_a_question_that_a_shell_asks_of_python_may_fail(cli):
    builds(cli, "pass")
    command = f"python -c 'import apex' || yes | python {cli.script()}"
    assert gate(cli, "--command", command).status == 0


@pytest.mark.parametrize(("rest", "status"), [("time.sleep(3); torch.work()", 1), ("input()", 2)])
def test_a_child_that_uses_torch_is_followed_to_its_end(cli, rest, status):
    torch_wheel(cli.wheels, "2.5.0", SEGV)
    rest = rest.replace("input()", "time.sleep(99)")
    script = cli.write("job.py", f"import os, time, torch\nif not os.fork():\n    {rest}")
    timeout = "30" if status == 1 else "1"
    assert cli("run", script, "--torch", "2.5.0", "--timeout", timeout).status == status


def test_a_folder_is_run_to_its_depth_and_what_is_left_out_is_named(cli):
    builds(cli)
    cli.write("smoke/fine.py", "import torch")
    cli.script("smoke/sub/bad")
    cli.write("smoke/_helper.py", "")
    cli.write("smoke/sub/launch.sh", "")
    done = gate(cli, "smoke", "--attempts", "5")
    assert done.sorted == {"fine": "clean", "bad": "new"}
    assert "Not run: smoke/_helper.py, smoke/sub/launch.sh" in done.output


def test_targets_of_one_name_stay_apart(cli):
    builds(cli)
    for folder, helper in {"a": "", "b": "torch.work()"}.items():
        cli.write(f"{folder}/smoke.py", "import helper")
        cli.write(f"{folder}/helper.py", f"import torch\n{helper}")
    more = ("--command", "python a/smoke.py", "--attempts", "5")
    found = gate(cli, "a/smoke.py", "b/smoke.py", "./a/smoke.py", *more).sorted
    assert (found.pop("a/smoke.py"), found.pop("b/smoke.py")) == ("clean", "new")
    assert list(found.values()) == ["clean"]


def test_an_area_does_not_drop_a_named_repro(cli):
    done = cli("run", "nested_profilers", "fork_after_openmp", "--area", "profiler")
    assert (done.status, "fork_after_openmp is named" in done.output) == (2, True)


@pytest.mark.parametrize("name", ["config.json", "config.yaml", "notes"])
def test_a_file_that_is_not_python_is_refused(cli, name):
    done = cli("run", cli.write(name, '{"steps": 1}'), "--python", sys.executable)
    assert (done.status, "neither Python nor a notebook" in done.output) == (2, True)


def test_the_sides_take_turns_in_the_folder(cli):
    builds(cli, "pass")
    script = """
        import time, torch
        open("model.pt", "w").write(torch.__version__)
        time.sleep(0.2)
        assert open("model.pt").read() == torch.__version__
        """
    done = gate(cli, cli.write("job.py", script), "--attempts", "3", "--jobs", "2")
    assert (done.status, done.sorted) == (0, {"job": "clean"})
    assert (cli.folder / "model.pt").read_text() == "2.5.0"


def test_what_the_baseline_made_hides_nothing_now_or_in_a_rerun(cli):
    builds(cli)
    script = """
        import os, torch
        if not os.path.exists("out/done"):
            torch.work()
            os.mkdir("draft")
            os.system("echo kept > draft/done")
            os.rename("draft", "out")
        """
    done = gate(cli, cli.write("job.py", script))
    assert (done.status, done.sorted) == (1, {"job": "new"})
    assert (cli.folder / "out/done.baseline").read_text() == "kept\n"
    assert not list((cli.cache / "aside").glob("*"))
    assert cli("run", "job.py", "--torch", "2.5.0").status == 1


POISONS = """
    import ctypes, os, torch
    if not os.path.exists("cache") or not open("cache").read():
        open("cache", "w").write(torch.__version__)
    if open("cache").read() == "2.5.0":
        ctypes.CDLL(None).strlen(None)
    """


@pytest.mark.parametrize(("was_there", "category"), [(False, "new"), (True, "inconclusive")])
def test_what_the_candidate_left_does_not_make_its_failure_an_old_one(cli, was_there, category):
    builds(cli, "pass")
    if was_there:
        cli.write("cache", "")
    assert gate(cli, cli.write("job.py", POISONS)).sorted == {"job": category}


def test_a_file_that_the_script_only_moved_is_never_set_aside(cli):
    builds(cli, "pass")
    cli.write("inbox/data", "the only copy")
    script = """
        import os, torch
        os.path.exists("inbox") and os.rename("inbox", "archive")
        assert open("archive/data").read()
        """
    assert gate(cli, cli.write("job.py", script)).status == 0
    assert (cli.folder / "archive/data").read_text() == "the only copy"


def test_each_side_has_compiler_caches_of_its_own(cli):
    builds(cli, "pass")
    names = ("TORCHINDUCTOR_CACHE_DIR", "TORCH_EXTENSIONS_DIR", "TRITON_CACHE_DIR")
    cli.env |= dict.fromkeys(names, str(cli.temp))
    line = f"print(*(os.environ[name] for name in {names}), file=open('seen', 'a'))"
    assert gate(cli, cli.write("job.py", f"import os, torch\n{line}")).status == 0
    assert len(set((cli.folder / "seen").read_text().split())) == 6


def test_a_change_beside_torch_still_runs_the_users_own_targets(cli):
    torch_wheel(cli.wheels, "2.4.0")
    for version, body in {"1.0": "", "2.0": "import os; os.abort()"}.items():
        wheel(cli.wheels, "other", version, {"other.py": body})
    cli.write("job.py", "import torch, other")
    cli.write("requirements.txt", "torch==2.4.0\nother==1.0")
    cli.commit()
    words = ("--from-ref", "HEAD", "--to", "requirements.txt", "--attempts", "5")
    assert cli("gate", "job.py", *words).data["gate"]["unchanged"]
    cli.write("requirements.txt", "torch==2.4.0\nother==2.0")
    assert cli("gate", "job.py", "nested_profilers", *words).data["gate"]["new"] == ["job"]
    assert cli("gate", *words).data["gate"]["unchanged"]


@pytest.mark.parametrize("name", ["glo", "test_a.py::test_tpyo"])
def test_a_shard_checks_what_is_required(cli, name):
    builds(cli)
    wheel(cli.wheels, "pytest", "1", {"pytest.pth": sysconfig.get_path("purelib")})
    cli.write("test_a.py", "import torch\ndef test_a(): pass")
    done = gate(cli, "--pytest", ".", "--shard", "1/2", "--require", name)
    assert (done.status, f"{name} is required" in done.output) == (2, True), done.output


def test_a_clean_warm_case_goes_through_the_real_exit(cli):
    torch_wheel(cli.wheels, "2.5.0", SEGV)
    body = "import torch\nclass A:\n    def __del__(self, work=torch.work): work()\nkept = A()\n"
    result = cli("run", cli.repro("warm = true", body=body), "--torch", "2.5.0").result
    assert (result["attempts"][0]["warm"], result["verdict"]) == (True, "unexpected")


def test_warm_attempts_come_from_several_parents(cli, tmp_path):
    torch_wheel(cli.wheels, "2.5.0")
    cli.env.pop("PYTHONHASHSEED", None)
    seen = tmp_path / "seen"
    body = f"import torch\nprint(hash('a'), file=open({str(seen)!r}, 'a'))\n"
    cli("run", cli.repro("warm = true", body=body), "--torch", "2.5.0", "--attempts", "6")
    assert len(set(seen.read_text().split())) == 3


def notebook(cli, *cells, name="book/crash.ipynb"):
    kinds = (("markdown" if cell.startswith("# ") else "code", cell) for cell in cells)
    listed = [{"cell_type": kind, "source": cell.splitlines(True)} for kind, cell in kinds]
    return cli.write(name, json.dumps({"cells": listed, "nbformat": 4}, indent=1))


def test_a_notebook_runs_in_its_folder_and_a_failure_names_its_cell(cli):
    torch_wheel(cli.wheels, "2.5.0", SEGV)
    cli.write("book/beside.py", "size = 7")
    path = notebook(
        cli,
        "# A title",
        "%matplotlib inline\n!pip install -q torch\n%env MODE=fast\n!echo made > file",
        "from __future__ import annotations\nimport beside, os, torch\n"
        "four = 4\nrest = (beside.size\n%four)",
        "%%time\ntext = '''\n!not a command\n'''\ndisplay(text)",
        "assert (rest, os.environ['MODE'], open('file').read()) == (3, 'fast', 'made\\n')\n"
        "assert '!not' in text\n%time torch.work()",
    )
    done = cli("run", path, "--torch", "2.5.0", "--attempts", "2")
    assert done.status == 1
    assert [one["title"].endswith("in cell 5") for one in done.result["attempts"]] == [True] * 2
    assert "crash.ipynb, cell 5:3" in done.output
    assert "`!pip install -q torch` in cell 2" in done.output
    assert (
        cli(
            "reduce",
            notebook(cli, "import torch", "x = 1", "torch.work()"),
            "-o",
            "s.py",
            "--torch",
            "2.5.0",
        ).status
        == 0
    )
    assert (cli.folder / "s.py").read_text() == "import torch\ntorch.work()\n"


@pytest.mark.parametrize(
    ("cell", "status"),
    [
        ("%load_ext autoreload\ntorch.work?", 0),
        ("%run train.py", 2),
        ("%%bash\npython train.py", 2),
        ("!python {script}", 2),
        ("!python train.py", 1),
    ],
)
def test_a_magic_that_was_not_run_is_no_pass(cli, cell, status):
    torch_wheel(cli.wheels, "2.5.0", RAISE)
    cli.script("book/train")
    assert cli("run", notebook(cli, "import torch", cell), "--torch", "2.5.0").status == status


@pytest.mark.parametrize("text", ["{", "[]", '{"cells": []}', '{"worksheets": []}'])
def test_a_broken_notebook_is_refused(cli, text):
    done = cli("run", cli.write("a.ipynb", text), "--python", sys.executable)
    assert (done.status, "is no notebook" in done.output) == (2, True)
