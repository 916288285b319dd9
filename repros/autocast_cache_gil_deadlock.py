# /// script
# dependencies = ["torch"]
#
# [tool.torchrepro]
# title = "Threads that use autocast deadlock between its weight cache and the GIL"
# area = "threading"
# reports = ["https://github.com/pytorch/pytorch/issues/119262"]
# fixes = ["https://github.com/pytorch/pytorch/pull/119416"]
# own-trigger = true
# race = true
# timeout = 6
# needs.api = ["torch.autocast"]
# triggers = [
#     """torch.autocast(enabled!=False, cache_enabled!=False)
#        | torch.amp.autocast(enabled!=False, cache_enabled!=False)
#        | torch.cpu.amp.autocast(enabled!=False, cache_enabled!=False)
#        | torch.cuda.amp.autocast(enabled!=False, cache_enabled!=False)""",
#     """threading.Thread() | concurrent.futures.ThreadPoolExecutor()
#        | torch.nn.DataParallel() in program""",
# ]
# only-if = "several threads use autocast at once"
# affected = [{ introduced = "2.0.0", fixed = "2.3.0" }]
# warm = true
# workaround = "Pass cache_enabled=False to autocast in code that runs on several threads."
#
# [[tool.torchrepro.signatures]]
# outcome = "hang"
# phase = "run"
# python = ["clear_autocast_cache"]
# ///
"""Leaving autocast clears a process-wide cache of cast weights. That takes the cache's mutex with
the GIL held, and freeing an entry can give up the GIL while the mutex is still locked. A second
thread then takes the GIL, waits for the mutex, and neither can go on.
The trigger is ours: the report is a pair of stacks from a training job.
"""

import sys
import threading

import torch

cache = "--workaround" not in sys.argv
start = threading.Barrier(4)


def train():
    start.wait()
    for _ in range(1000):
        with torch.autocast("cpu", dtype=torch.bfloat16, cache_enabled=cache):
            weight = torch.ones(2, 2, requires_grad=True)
            weight.mm(weight)
            del weight  # The cache now holds the last reference.


threads = [threading.Thread(target=train) for _ in range(4)]
for thread in threads:
    thread.start()
for thread in threads:
    thread.join()
