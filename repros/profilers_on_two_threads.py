# /// script
# dependencies = ["torch"]
#
# [tool.torchrepro]
# title = "Profilers that overlap on two threads segfault when they stop"
# area = "profiler"
# reports = ["https://github.com/pytorch/pytorch/issues/64795"]
# user-error = true
# needs.api = ["torch.profiler.profile"]
# triggers = [
#     "torch.profiler.profile() | torch.autograd.profiler.profile()",
#     "threading.Thread() | concurrent.futures.ThreadPoolExecutor() in file",
# ]
# affected = [{ fixed = "1.13.0" }, { introduced = "2.12.0", fixed = "2.14.0" }]
# warm = true
# workaround = "Let only one thread profile at a time."
#
# [[tool.torchrepro.signatures]]
# outcome = "crash"
# signal = "SIGSEGV"
# phase = "run"
# python = ["profile_step"]
# ///
"""Each thread has its own profiler state, so a second session is not refused, but both share the
process's one Kineto session. The first to stop takes its trace away, and the second then
processes buffers that are no longer there.
"""

import sys
import threading

import torch
from torch.profiler import ProfilerActivity, profile

first_started, second_started, first_stopped = (threading.Event() for _ in range(3))


def profile_step(started, may_stop):
    try:
        with profile(activities=[ProfilerActivity.CPU]):
            torch.zeros(2, 3) + 1
            started.set()
            if "--workaround" not in sys.argv:
                may_stop.wait()
    except RuntimeError as error:
        if not any(text in str(error) for text in ("already", "not running")):
            raise
        print("refused:", error)
    finally:
        started.set()


def second():
    (first_stopped if "--workaround" in sys.argv else first_started).wait()
    profile_step(second_started, may_stop=first_stopped)


thread = threading.Thread(target=second)
thread.start()
try:
    profile_step(first_started, may_stop=second_started)
finally:
    first_stopped.set()
thread.join()
