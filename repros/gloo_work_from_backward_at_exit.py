# /// script
# dependencies = ["torch"]
#
# [tool.torchrepro]
# title = "A gloo collective started during backward aborts or hangs the process at exit"
# area = "distributed"
# reports = ["https://github.com/pytorch/pytorch/issues/190489"]
# own-trigger = true
# timeout = 10
# needs.backend = "gloo"
# triggers = [
#     """torch.nn.parallel.DistributedDataParallel(<backend>!=nccl, not device_ids/1)
#        | torch.nn.parallel.DistributedDataParallel(<backend>=gloo)
#        | torch.distributed.fsdp.FullyShardedDataParallel(<backend>=gloo)
#        | torch.distributed.fsdp.fully_shard(<backend>=gloo)
#        | .register_hook(<backend>!=nccl, 0 from torch.distributed)""",
#     "not torch.distributed.destroy_process_group()",
# ]
# only-if = "the program ends just after a backward pass"
# affected = [
#   { introduced = "2.12.0", python = "<3.13.8" },
#   { introduced = "2.12.0", fixed = "2.14.0", python = ">=3.13.8" },
# ]
# workaround = "Wait for the work, then call destroy_process_group() before the script ends."
#
# [[tool.torchrepro.signatures]]
# outcome = "crash"
# signal = "SIGABRT"
# phase = "exit"
# message = "terminate called without an active exception"
# native = ["ProcessGroupGloo"]
#
# [[tool.torchrepro.signatures]]
# outcome = "hang"
# phase = "exit"
# native = ["~ProcessGroupGloo", "PyThread_hang_thread"]
# ///
"""Backward stores a Python object in thread-local state, and a collective started from a hook, as
DDP's are, copies that state. The gloo thread needs the GIL to drop the copy. If the interpreter
is finalizing by then, CPython ends the thread inside a destructor and the process aborts.
The trigger is ours: it holds the GIL from the last line to finalization, to make the race certain.

From Python 3.13.8 on, CPython parks such a thread instead of ending it. Before torch 2.14 the
process then hangs: the group's destructor waits for a mutex, inferred to be held by that thread.
"""

import atexit
import mmap
import os
import sys
import tempfile
import time

flags = mmap.mmap(-1, 2)  # Shared with the peer, and readable without releasing the GIL.
PEER_MAY_JOIN, PEER_IS_DONE = 0, 1


@atexit.register  # Before importing torch, so that it runs after torch's own handlers.
def finish_collective_holding_gil():
    flags[PEER_MAY_JOIN] = 1
    while peer and not flags[PEER_IS_DONE]:
        pass
    settled = time.monotonic() + 0.3
    while time.monotonic() < settled:
        pass


peer = None

import torch
import torch.distributed as dist

os.environ["GLOO_SOCKET_IFNAME"] = "lo"
url = f"file://{tempfile.mkdtemp()}/store"
peer = os.fork()
if not peer:
    try:
        dist.init_process_group("gloo", init_method=url, rank=1, world_size=2)
        while not flags[PEER_MAY_JOIN]:
            time.sleep(0.01)
        dist.barrier()
    finally:
        flags[PEER_IS_DONE] = 1
    time.sleep(0.1)  # Let rank 0 finish its half before the connection closes.
    os._exit(0)

dist.init_process_group("gloo", init_method=url, rank=0, world_size=2)
pending = []
weight = torch.ones(3, requires_grad=True)
weight.register_hook(lambda gradient: pending.append(dist.barrier(async_op=True)))
weight.sum().backward()
time.sleep(0.2)  # Old builds hang at exit if their autograd thread is still starting.
if "--workaround" in sys.argv:
    flags[PEER_MAY_JOIN] = 1
    pending[0].wait()
    dist.destroy_process_group()
pending.clear()
sys.setswitchinterval(60)
