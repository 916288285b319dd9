"""These tests run on builds of the default matrix, in the user's own cache: `nox -s real`."""

import json
import subprocess
import sys
import textwrap

import pytest

BUILDS = {"2.0.1": "3.10", "2.3.1": "3.12", "2.16.0": "3.12"}


class Project:
    def __init__(self, folder):
        self.folder = folder

    def write(self, name, text):
        (self.folder / name).write_text(textwrap.dedent(text).lstrip("\n"))
        return name

    def line_of(self, name, words):
        lines = (self.folder / name).read_text().splitlines()
        (number,) = (n for n, line in enumerate(lines, 1) if words in line)
        return f"{name}:{number}"

    def start(self, name, *words):
        command = [sys.executable, "-m", "torchrepro", name, "--json", "-", *words]
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
        return subprocess.Popen(command, cwd=self.folder, text=True, **pipes)

    def finish(self, process):
        """Give the exit status, the JSON, and what a user sees."""
        answer, shown = process.communicate()
        assert "Exception in thread" not in shown and "internal error" not in shown, shown
        print(shown)
        return process.returncode, json.loads(answer or "{}"), shown

    def __call__(self, *words):
        return self.finish(self.start(*words))

    def sides(self, before, after, timing_runs=0):
        pythons = ["--from-python", BUILDS[before], "--to-python", BUILDS[after]]
        return ["--from", before, "--to", after, *pythons, f"--timing-runs={timing_runs}"]


@pytest.fixture
def project(tmp_path):
    return Project(tmp_path)


def pytest_collection_modifyitems(items):
    for item in items:
        item.add_marker(pytest.mark.timeout(1200))  # the first may have to install a build
