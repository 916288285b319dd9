"""However the harness ends, its attempts end with it."""

import json
import os
import signal
import sys

import psutil
import pytest


def start_lingering(cli):
    """A run with one finished case and one that hangs. Returns it and all its processes."""
    cli.write("a_quick.py", "")
    cli.write(
        "b_slow.py",
        """
        import os, subprocess, time
        subprocess.Popen(["sleep", "99"], start_new_session=True)
        open("/dev/shm/left_%d" % os.getpid(), "w").close()
        with open("ready", "w") as ready:
            ready.write(str(os.getpid()))
        time.sleep(99)
        """,
    )
    os.mkfifo(cli.folder / "ready")
    harness = cli.start("run", ".", "--python", sys.executable, "-j", "1", "--json", "out.json")
    script = (cli.folder / "ready").read_text()
    return harness, psutil.Process(harness.pid).children(recursive=True), f"/dev/shm/left_{script}"


def alive(processes):
    _, left = psutil.wait_procs(processes, timeout=10)
    return [process for process in left if process.status() != psutil.STATUS_ZOMBIE]


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_results_so_far_are_written(cli, number):
    harness, processes, shared = start_lingering(cli)
    harness.send_signal(number)
    output = harness.communicate()[0]
    assert harness.returncode == 2, output
    assert [process for process in processes if process.is_running()] == []
    assert not os.path.exists(shared)
    assert list(cli.temp.iterdir()) == []
    written = json.loads((cli.folder / "out.json").read_text())
    assert written["complete"] is False
    assert [result["repro"] for result in written["results"]] == ["a_quick"]


def test_no_process_survives_sigkill(cli):
    harness, processes, shared = start_lingering(cli)
    assert len(processes) == 3
    harness.kill()
    harness.communicate()
    assert alive(processes) == []
    assert not os.path.exists(shared)


def test_where_ptrace_is_refused_the_hook_takes_over(cli):
    """Under our own tracer, a second one is refused as it is in a container."""
    cli.write("crash.py", "import os\nos.fork() or os.abort()\nos.wait()\n")
    cli.write("hang.py", "import time\ndef stuck():\n    time.sleep(99)\nstuck()\n")
    inner = f"{sys.executable} -m torchrepro run crash.py hang.py --python {sys.executable}"
    wrapper = f"import os; os.system('{inner} --timeout 2 --json inner.json')"
    follow = f"""
        import os, subprocess, sys
        from torchrepro.process import linux
        child = subprocess.Popen([sys.executable, "-c", "input(); " + {wrapper!r}], stdin=-1)
        linux.seize(child.pid)
        child.stdin.write(b"\\n"); child.stdin.close()
        while True:
            tid, status = os.waitpid(-1, linux.WAIT_ALL)
            if os.WIFSTOPPED(status):
                linux.ptrace(linux.CONT, tid, 0 if status >> 16 else os.WSTOPSIG(status))
            elif tid == child.pid:
                break
        """
    cli.write("_tracer.py", follow)
    psutil.Popen([sys.executable, "_tracer.py"], cwd=cli.folder, env=cli.env).wait()
    results = json.loads((cli.folder / "inner.json").read_text())["results"]
    crash, hang = (result["attempts"][0] for result in results)
    assert (crash["mode"], crash["signal"], crash["process"]) == ("hook", "SIGABRT", "child")
    assert (hang["outcome"], hang["stacks"][0]["python"][0]["function"]) == ("hang", "stuck")
