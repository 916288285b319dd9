"""Slow is not stuck. The default timeout and its cap are made short here."""

import os
import shutil
import sys

import pytest

from torchrepro import api
from torchrepro.engine import launches

PRINTS = "import time\nfor _ in range({}): print('.'); time.sleep(0.2)"


@pytest.fixture(autouse=True)
def short_limits(monkeypatch, tmp_path):
    monkeypatch.setattr(launches, "DEFAULT_TIMEOUT", 1)
    monkeypatch.setattr(launches, "SLOW_CAP", 60)
    monkeypatch.setenv("TORCHREPRO_CACHE", str(tmp_path / "cache"))
    monkeypatch.setenv("PYTEST_DISABLE_PLUGIN_AUTOLOAD", "1")
    monkeypatch.chdir(tmp_path)


def ending(source, **keywords):
    with open("job.py", "w") as file:
        file.write(source)
    (result,) = api.run("job.py", python=sys.executable, **keywords).results
    return result.attempts[0].outcome if result.attempts else result.summary


def test_new_output_puts_off_the_default_timeout_and_not_an_explicit_one():
    assert ending(PRINTS.format(10)) == "clean"
    assert ending(PRINTS.format(100), timeout=1) == "hang"


def test_past_the_cap_it_could_not_tell(monkeypatch):
    monkeypatch.setattr(launches, "SLOW_CAP", 2)
    assert ending(PRINTS.format(1000)) == "still making progress after 2 s; --timeout allows longer"


@pytest.mark.parametrize("silence", ["import time; time.sleep(99)", "while True: pass"])
def test_a_silent_tree_is_a_hang(silence):
    assert ending(f"print('once')\n{silence}") == "hang"


def test_a_running_compiler_is_progress():
    os.symlink(shutil.which("bash"), "cc1plus")
    busy = "end=$((SECONDS + 3)); while ((SECONDS < end)); do :; done"
    assert ending(f"import subprocess; subprocess.run(['./cc1plus', '-c', {busy!r}])") == "clean"


def test_a_tests_captured_output_is_progress(monkeypatch):
    monkeypatch.setattr(launches, "DEFAULT_TIMEOUT", 2)
    with open("test_it.py", "w") as file:
        file.write("import time\ndef test_x():\n for _ in range(15): print('.'); time.sleep(0.2)")
    assert api.run(pytest="test_it.py", python=sys.executable).exit_status == 0
