"""What counts towards a timeout. The processes are real, and the time that passes is given."""

import sys
import time

import psutil
import pytest

from torchrepro.process.clock import MOST_EXCUSED, Clock

SPINS = "while True: pass"
SPINS_IN_A_THREAD = "import threading; threading.Thread(target=exec, args=['while 1: 0']).start()"


def cpu_seconds(process):
    return sum(process.cpu_times()[:2])


@pytest.fixture
def start():
    started = []

    def run(code, until):
        started.append(process := psutil.Popen([sys.executable, "-c", code]))
        while not until(process):
            time.sleep(0.01)
        return process

    yield run
    for process in started:
        process.kill()
        process.wait()


def counted(process, seconds, timeout):
    clock = Clock(timeout)
    clock.advance(seconds)
    clock.excuse_waiting([process.pid])
    return clock.seconds


@pytest.mark.parametrize("code", [SPINS, SPINS_IN_A_THREAD])
def test_a_busy_process_is_charged_only_what_it_got_of_a_core(start, code):
    process = start(code, until=lambda p: cpu_seconds(p) > 0.3)
    assert 0.25 < counted(process, 20, timeout=5) < cpu_seconds(process) + 0.05


def test_a_process_that_does_not_want_to_run_is_charged_in_full(start):
    stops = "import os, signal; os.kill(os.getpid(), signal.SIGSTOP)"
    process = start(stops, until=lambda p: p.status() == psutil.STATUS_STOPPED)
    assert counted(process, 20, timeout=5) == 20


@pytest.mark.parametrize(("timeout", "excused"), [(2, 10), (60, MOST_EXCUSED)])
def test_waiting_is_not_excused_forever(start, timeout, excused):
    process = start(SPINS, until=lambda p: cpu_seconds(p) > 0.1)
    clock = Clock(timeout)
    for _ in range(20):
        clock.advance(5)
        clock.excuse_waiting([process.pid])
    assert clock.seconds == pytest.approx(100 - excused)
