"""Work is kept, bad input is refused at once, and runs do not hold each other up."""

import json
import os
import signal
import sys
import threading

import pytest
from standin import SEGV, torch_wheel

from torchrepro import cli as command_line
from torchrepro.core.errors import InputError
from torchrepro.core.validation import parse_toml

HERE = ("--python", sys.executable)
CRASHES_THEN_WAITS = """
    import os
    if os.path.exists("ran"):
        open("ready", "w").close()
        os.system("sleep 99")
    open("ran", "w").close()
    os.abort()
    """


def interrupt(cli, *arguments):
    os.mkfifo(cli.folder / "ready")
    script = cli.write("job.py", CRASHES_THEN_WAITS)
    harness = cli.start(*arguments, script, "--attempts", "1000", "--json", "out.json")
    (cli.folder / "ready").read_text()
    harness.send_signal(signal.SIGINT)
    harness.communicate()
    written = json.loads((cli.folder / "out.json").read_text())
    assert [len(result["attempts"]) for result in written["results"]] == [1]
    assert written["complete"] is False
    return harness.returncode


@pytest.mark.parametrize(
    ("arguments", "status"),
    [
        (["run", *HERE], 1),
        (["run", *HERE, "--git-bisect"], 130),
        (["gate", "--from", sys.executable, "--to", sys.executable, "-j1"], 2),
        (["bisect", "--good", "2.4.0", "--bad", "2.5.0"], 2),
    ],
    ids=["run", "git", "gate", "bisect"],
)
def test_a_stopped_command_keeps_its_attempts(cli, arguments, status):
    torch_wheel(cli.wheels, "2.4.0"), torch_wheel(cli.wheels, "2.5.0")
    assert interrupt(cli, *arguments) == status


@pytest.mark.parametrize(
    "arguments",
    [
        ["run", "job.py", "--junit", "/proc/r.xml"],
        ["run", "job.py", "--junit", "job.py/r.xml"],
        ["run", "job.py", "--junit", "r", "--html", "./r"],
        ["new", "ours", "--from", "job.py", "--folder", "/proc/repros"],
    ],
)
def test_outputs_are_checked_before_the_work(cli, arguments):
    cli.write("job.py", "open('ran', 'w')")
    assert cli(*arguments, *HERE).status == 2
    assert not (cli.folder / "ran").exists()


@pytest.mark.parametrize(
    "ending", ["--json - | true", "2>&1 | true", ">&-", "2>&-", "<&- >&- 2>&-"]
)
def test_a_closed_stream_costs_neither_a_report_nor_the_status(cli, ending):
    cli.write("job.py", "")
    line = f"torchrepro run job.py --python {sys.executable} --junit r.xml {ending}"
    done = cli.shell(f"{line}; exit ${{PIPESTATUS[0]}}")
    assert (done.returncode, "Traceback" in done.stderr) == (0, False)
    assert (cli.folder / "r.xml").read_text().endswith("</testsuites>\n")


def test_a_report_that_standard_output_cannot_take_is_an_error(cli):
    assert cli.shell("torchrepro list --json - > /dev/full").returncode == 2


def test_a_command_case_holds_up_only_the_cases_that_need_the_machine(cli):
    torch_wheel(cli.wheels, "2.4.0")
    os.mkfifo(cli.folder / "gate")
    first = cli.start("run", "--command", "cat gate", *HERE)
    with open(cli.folder / "gate", "w"):
        assert cli("run", "--command", "true", *HERE).status == 0
        alone = cli.start("run", cli.repro("alone = true"), "--torch", "2.4.0")
        assert "bug needs the machine" in next(x for x in alone.stdout if x.startswith("Waiting"))
    for process in (first, alone):
        process.communicate()
        assert process.returncode == 0


def test_an_install_holds_up_only_those_who_need_that_build(cli, index):
    torch_wheel(cli.wheels, "2.4.0", megabytes=1), torch_wheel(cli.wheels, "2.5.0")
    stalled, released = threading.Event(), threading.Event()

    def stall(request):
        is_download = request.command == "GET" and "Range" not in request.headers
        if is_download and "torch-2.4.0" in request.path:
            stalled.set()
            released.wait(60)

    index.intercept = stall
    first = cli.start("run", cli.script(), "--torch", "2.4.0")
    assert stalled.wait(60)
    assert cli("run", "job.py", "--torch", "2.5.0").status == 0
    second = cli.start("run", "job.py", "--torch", "2.4.0")
    assert "installing torch 2.4.0" in next(x for x in second.stdout if x.startswith("Waiting"))
    assert first.poll() is None
    released.set()
    for process in (first, second):
        process.communicate()
        assert process.returncode == 0


def test_a_glob_that_is_none_says_how_to_write_it(cli):
    cli.write("pyproject.toml", '[tool.torchrepro]\nscripts = ["smoke/**.py"]')
    done = cli("check", "2.4.0")
    assert (done.status, "smoke/**/*.py" in done.output) == (2, True)


def test_an_internal_error_is_no_finding(monkeypatch, capsys):
    monkeypatch.setattr(command_line, "parse", lambda _: 1 / 0)
    assert command_line.main(["list"]) == 2
    assert command_line.main(["run", "--git-bisect"]) == 130
    assert "internal error: ZeroDivisionError" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("mistake", "status"), [("--atempts=3", 130), ("no_such_repro", 130), ("--python=./no", 125)]
)
def test_a_mistake_never_marks_a_commit_bad(cli, mistake, status):
    assert cli("run", cli.script(), mistake, "--git-bisect").status == status


def test_printed_commands_repeat_the_run(cli):
    torch_wheel(cli.wheels, "2.4.0"), torch_wheel(cli.wheels, "2.5.0", SEGV)
    flags = "--timeout 7.5 --attempts 5 --confidence 0.9 --memory-limit 1500000000 --no-trace"
    builds = ("--from", "2.4.0", "--to", "2.5.0")
    done = cli("gate", cli.script(), *builds, *flags.split(), "--", "a b")
    (finding,) = done.data["gate"]["findings"]
    for line in (finding["rerun"], finding["bisect"]):
        assert set(flags.split()) <= set(line.split())
        assert line.endswith("-- 'a b'")
    assert "crash 5/5" in cli.shell(finding["rerun"]).stdout
    assert "Broke between 2.4.0 and 2.5.0" in cli.shell(finding["bisect"]).stdout


def test_latin_1_in_a_script_and_in_its_name(cli):
    name = os.fsdecode(b"caf\xe9.py")
    (cli.folder / name).write_bytes(b"# coding: latin-1\nraise ValueError('caf\xe9')\n")
    done = cli("run", name, *HERE, "--junit=r.xml", "--html=r.html", "--markdown=r.md")
    assert (done.status, done.result["repro"]) == (1, "caf\\xe9")
    assert "ValueError: café" in cli.shell(done.result["rerun"]).stdout


@pytest.mark.parametrize("command", ["report", "show", "check"])
def test_a_huge_file_is_refused_unread(cli, command):
    with open(cli.folder / "huge", "wb") as file:
        file.truncate(3 * 10**9)
    done = cli.shell(f"ulimit -v 1500000; torchrepro {command} ./huge")
    assert (done.returncode, "GB" in done.stderr or "MB" in done.stderr) == (2, True)


@pytest.mark.parametrize(
    "text",
    ["a = " + "1" * 5000, "a." * 20_000 + "a = 1", "x = {" + '"a" . ' * 9000 + "a = 1}"],
    ids=["number", "key", "inline key"],
)
def test_toml_past_a_limit_is_refused(text):
    with pytest.raises(InputError, match="the limit of"):
        parse_toml(text, "x.toml")
