# /// script
# dependencies = ["torch"]
#
# [tool.torchrepro]
# title = "Views of one tensor put on several queues crash or hang"
# area = "multiprocessing"
# reports = ["https://github.com/pytorch/pytorch/issues/95606"]
# fixes = ["https://github.com/pytorch/pytorch/pull/96664"]
# same-cause-as = "share_memory_split_views"
# triggers = [
#     """.put(0 from .split/.chunk/.unbind/<view> without .clone)
#        | .put_nowait(0 from .split/.chunk/.unbind/<view> without .clone)""",
#     "torch.multiprocessing() | multiprocessing() in file",
# ]
# only-if = "the views go onto several queues at once"
# affected = [{ introduced = "1.13.0", fixed = "2.1.0" }]
# race = true
# timeout = 12
# warm = true
# workaround = "Call share_memory_() on the parent tensor first, or clone the views."
#
# [[tool.torchrepro.signatures]]
# outcome = "crash"
# signal = ["SIGSEGV", "SIGABRT"]
# phase = "run"
# python = ["reduce_storage"]
#
# [[tool.torchrepro.signatures]]
# outcome = "crash"
# signal = ["SIGSEGV", "SIGABRT"]
# phase = "run"
# python = ["received"]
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
# message = "Bad file descriptor"
# python = ["reduce_storage"]
#
# [[tool.torchrepro.signatures]]
# outcome = "exception"
# phase = "run"
# message = "Bad file descriptor|sharing changed the data"
# python = ["received"]
#
# [[tool.torchrepro.signatures]]
# outcome = "hang"
# phase = "run"
# python = ["reduce_storage", "queue.get()"]
# ///
"""Each queue has a feeder thread, which moves what it sends into shared memory.

Four views of one storage on four queues are four threads moving the same storage, and that was
done without the GIL or a lock.
"""

import sys

import torch
import torch.multiprocessing as mp

torch.set_num_threads(1)  # spinning OpenMP workers would take the cores that the race needs
original = torch.arange(4 * 65536, dtype=torch.float32)
queues = [mp.get_context("fork").JoinableQueue() for _ in range(4)]
for _ in range(100):
    parent = original.clone()
    if "--workaround" in sys.argv:
        parent.share_memory_()
    for queue, view in zip(queues, parent.split(65536)):
        queue.put(view)
    received = [queue.get() for queue in queues]
    assert torch.equal(torch.cat(received), original), "sharing changed the data"
