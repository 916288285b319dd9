# /// script
# dependencies = ["torch"]
#
# [tool.torchrepro]
# title = "Threads that share views of one storage corrupt it"
# area = "multiprocessing"
# reports = ["https://github.com/pytorch/pytorch/issues/95606"]
# fixes = ["https://github.com/pytorch/pytorch/pull/96664"]
# triggers = [
#     ".share_memory_()",
#     "threading.Thread() | concurrent.futures.ThreadPoolExecutor() in file",
# ]
# only-if = "threads share views of one tensor at once"
# affected = [{ introduced = "1.13.0", fixed = "2.1.0" }]
# race = true
# timeout = 12
# warm = true
# workaround = "Call share_memory_() on the parent tensor first, or clone the views."
# parameters.views = { min = 1, max = 16 }
#
# [[tool.torchrepro.signatures]]
# outcome = "crash"
# signal = ["SIGSEGV", "SIGABRT"]
# phase = "run"
# python = ["share_memory_"]
#
# [[tool.torchrepro.signatures]]
# outcome = "crash"
# signal = ["SIGSEGV", "SIGABRT"]
# phase = "run"
# python = ["torch.equal"]
#
# [[tool.torchrepro.signatures]]
# outcome = "crash"
# signal = "SIGABRT"
# phase = "run"
# message = 'free\(\)|malloc\(\)|munmap_chunk|corrupt'
#
# [[tool.torchrepro.signatures]]
# outcome = "exception"
# phase = "run"
# message = "sharing changed the data"
#
# [[tool.torchrepro.signatures]]
# outcome = "exception"
# phase = "run"
# message = "Bad file descriptor"
# python = ["share_memory_"]
#
# [[tool.torchrepro.signatures]]
# outcome = "hang"
# phase = "run"
# python = ["share_memory_"]
# ///
"""Moving a storage into shared memory released the GIL, with no lock in its place.

The views that torch.split returns have one storage. When several threads move it at once, one
frees the memory that another is still copying from.
"""

import argparse
import threading

import torch

parser = argparse.ArgumentParser()
parser.add_argument("--views", type=int, default=4)
parser.add_argument("--workaround", action="store_true")
options = parser.parse_args()
original = torch.arange(options.views * 65536, dtype=torch.float32)
start_line = threading.Barrier(options.views)


def share(view):
    start_line.wait()
    view.share_memory_()


torch.set_num_threads(1)  # spinning OpenMP workers would take the cores that the race needs
for _ in range(200):
    parent = original.clone()
    if options.workaround:
        parent.share_memory_()
    threads = [threading.Thread(target=share, args=(view,)) for view in parent.split(65536)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    assert torch.equal(parent, original), "sharing changed the data"
