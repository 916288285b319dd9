# /// script
# dependencies = ["torch"]
#
# [tool.torchrepro]
# title = "Profiling twice with with_stack beside a thread pool hits an internal assert"
# area = "profiler"
# reports = ["https://github.com/pytorch/pytorch/pull/143940", "https://github.com/pytorch/pytorch/pull/159574", "https://github.com/vllm-project/vllm/issues/18240"]
# fixes = ["https://github.com/pytorch/pytorch/pull/159574"]
# own-trigger = true
# needs.api = ["torch.profiler.profile"]
# triggers = [
#     "torch.profiler.profile(with_stack) | torch.autograd.profiler.profile(with_stack)",
#     "threading.Thread() | concurrent.futures.ThreadPoolExecutor() in program",
# ]
# only-if = "it profiles more than once while another thread waits"
# affected = [{ introduced = "2.0.0", fixed = "2.7.0" }]
# warm = true
# workaround = "Leave with_stack off while other Python threads are alive."
#
# [[tool.torchrepro.signatures]]
# outcome = "exception"
# phase = "run"
# message = "Python replay stack is empty"
# ///
"""with_stack records the calls and returns of every Python thread, and replays them when it stops. A
thread that began to wait in a C function during one session and wakes during the next gives that
session a return without a call. The replay pops one frame too many, and asserts. On Python 3.12.0 to
3.12.4, which lose some calls, one session can be enough.
"""

import sys
import time
from concurrent.futures import ThreadPoolExecutor

import torch
from torch.profiler import ProfilerActivity, profile

with ThreadPoolExecutor(1) as pool:
    pool.submit(torch.ones, 2).result()
    for _ in range(3):
        with profile(activities=[ProfilerActivity.CPU], with_stack="--workaround" not in sys.argv):
            pool.submit(torch.ones, 2).result()
            time.sleep(0.1)  # The worker goes back to waiting for its queue.
