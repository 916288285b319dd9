# /// script
# dependencies = ["torch"]
#
# [tool.torchrepro]
# title = "A DataLoader worker segfaults after set_num_threads"
# area = "dataloader"
# reports = ["https://github.com/pytorch/pytorch/issues/54752"]
# fixes = ["https://github.com/pytorch/pytorch/pull/54895"]
# triggers = ["torch.utils.data.DataLoader(num_workers/5, <start>=fork)", "torch.set_num_threads()"]
# affected = [{ introduced = "1.8.0", fixed = "1.9.0" }]
# warm = true
# workaround = "Set the thread count after the workers have started."
# parameters.threads = { min = 1, max = 64 }
#
# [[tool.torchrepro.signatures]]
# outcome = "crash"
# signal = "SIGSEGV"
# process = "child"
# phase = "run"
# native = ["pthreadpool_destroy"]
# ///
"""A DataLoader worker calls set_num_threads(1) after the fork.

That destroys the thread pool that it inherited, and joins threads that exist only in the parent.
The main process merely gets a RuntimeError about a worker.
"""

import argparse

import torch
from torch.utils.data import DataLoader

parser = argparse.ArgumentParser()
parser.add_argument("--threads", type=int, default=8)
parser.add_argument("--workaround", action="store_true")
options = parser.parse_args()

loader = DataLoader(range(4), num_workers=1, multiprocessing_context="fork")
if options.workaround:
    batches = iter(loader)
    torch.set_num_threads(options.threads)
else:
    torch.set_num_threads(options.threads)
    batches = iter(loader)
list(batches)
