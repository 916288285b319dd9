"""A failure is named by what a user can act on. The crashes are real ones, in C compiled here."""

import subprocess
import sys
from pathlib import Path

import pytest

LIBRARY = """
#include <stdlib.h>
#include <string.h>
void all_threads(void) {
    #pragma omp parallel num_threads(4)
    {
        #pragma omp barrier
        *(volatile int *)0 = 1;
    }
}
int omp_get_thread_num(void);
void one_worker(void) {
    #pragma omp parallel num_threads(2)
    if (omp_get_thread_num()) *(volatile int *)0 = 1;
}
void frees_twice(void) { void *volatile p = malloc(8); free(p); free(p); }
"""


@pytest.fixture(scope="session")
def library(tmp_path_factory):
    path = tmp_path_factory.mktemp("native") / "libfaults.so"
    command = ["cc", "-xc", "-", "-shared", "-fPIC", "-fopenmp", "-w", "-o", path]
    subprocess.run(command, input=LIBRARY, text=True, check=True)
    return f"import ctypes\nlibrary = ctypes.CDLL({str(path)!r})\n"


def run(cli, source, *more):
    done = cli("run", cli.write("job.py", source), "--python", sys.executable, *more)
    done.first = done.result["attempts"][0]
    return done


def test_threads_that_fault_at_once_are_one_failure(cli, library):
    done = run(cli, library + "library.all_threads()", "--attempts", "8")
    assert len({(a["signature"], a["title"]) for a in done.result["attempts"]}) == 1
    assert "all_threads" in done.first["title"]


def test_a_worker_thread_gets_the_line_that_started_its_work(cli, library):
    (stack,) = run(cli, library + "library.one_worker()").first["stacks"]
    assert stack["python"][0]["source"] == "library.one_worker()"


def test_a_crash_in_the_allocator_says_that_the_damage_came_earlier(cli, library):
    assert "the damage came earlier" in run(cli, library + "library.frees_twice()").first["title"]


@pytest.mark.parametrize("ending", ["ctypes.string_at(0)", "1 / 0"])
def test_the_users_line_is_shown_however_deep_the_failure_lies(cli, ending):
    deep = f"import ctypes\ndef dive(n): return dive(n - 1) if n else {ending}"
    cli.write("site-packages/deep.py", deep)
    done = run(
        cli,
        "import sys; sys.path.append(sys.path[0] + '/site-packages')\nimport deep\ndeep.dive(150)",
    )
    assert "job.py:3  deep.dive(150)" in done.output


def test_a_hang_names_the_child_that_is_stuck(cli):
    source = """
        import multiprocessing, threading
        def load(): threading.Event().wait()
        child = multiprocessing.get_context("fork").Process(target=load)
        child.start()
        child.join()
        """
    first = run(cli, source, "--timeout", "1").first
    assert (first["process"], first["title"].startswith("Hang in a child")) == ("child", True)
    assert "load" in [frame["function"] for frame in first["stacks"][0]["python"]]


def test_a_long_backtrace_does_not_push_its_message_out_of_the_results(cli):
    body = """import os
print("what():  the cause")
for number in range(60): print(f"frame #{number}: " + "x" * 200)
os.abort()"""
    (attempt,) = cli("run", cli.write("job.py", body), "--python", sys.executable).result[
        "attempts"
    ]
    assert attempt["output"] == "what():  the cause\n"
    assert "frame #59: " in Path(attempt["log"]).read_text()


def test_a_cell_names_every_way_in_which_its_attempts_failed(cli):
    body = "import os\nos.path.exists('ran') and 1 / 0\nopen('ran', 'w'); os.abort()"
    done = cli("run", cli.write("job.py", body), "--python", sys.executable, "--attempts", "2")
    assert "crash+raises 2/2" in done.output
