# /// script
# dependencies = ["torch"]
#
# [tool.torchrepro]
# title = "Stopping a profiler of all threads crashes while another thread runs ops"
# area = "profiler"
# reports = ["https://github.com/pytorch/pytorch/pull/185741", "https://github.com/pytorch/pytorch/pull/187483"]
# fixes = ["https://github.com/pytorch/pytorch/pull/187483"]
# own-trigger = true
# race = true
# needs.api = ["torch.profiler._ExperimentalConfig"]
# triggers = ["torch.profiler._ExperimentalConfig(profile_all_threads) | torch._C._profiler._ExperimentalConfig(profile_all_threads)"]
# affected = [{ introduced = "2.6.0", fixed = "2.14.0" }]
# warm = true
# workaround = "Let the other threads finish their ops before the profiler stops."
#
# [[tool.torchrepro.signatures]]
# outcome = "crash"
# signal = ["SIGSEGV", "SIGABRT"]
# phase = "run"
#
# [[tool.torchrepro.signatures]]
# outcome = "exception"
# message = "INTERNAL ASSERT FAILED at .*profiler"
# ///
"""profile_all_threads installs callbacks that run on every thread and write to the profiler's queue.
Stopping reads that queue and frees it without waiting for the callbacks that are under way. In the
report the other thread is a DataLoader's pin_memory thread.
"""

import sys
import threading
import time

import torch
from torch.profiler import ProfilerActivity, profile

try:
    config = torch.profiler._ExperimentalConfig(profile_all_threads=True)
except TypeError:
    print("this torch has no profile_all_threads")
    sys.exit(77)
torch.set_num_threads(1)
options = {"activities": [ProfilerActivity.CPU], "record_shapes": True}
with profile(**options):  # The first session is slow to start.
    pass


def work(stop):
    matrix = torch.ones(16, 16)
    while not stop.is_set():
        torch.linalg.multi_dot([matrix] * 20)


for _ in range(30):
    stop = threading.Event()
    threads = [threading.Thread(target=work, args=(stop,)) for _ in range(2)]
    try:
        with profile(**options, experimental_config=config):
            for thread in threads:
                thread.start()
            time.sleep(0.002)
            if "--workaround" in sys.argv:
                stop.set()
                for thread in threads:
                    thread.join()
    finally:
        stop.set()
        for thread in threads:
            thread.join()
