# /// script
# dependencies = ["torch"]
#
# [tool.torchrepro]
# title = "Exiting with a gloo collective pending aborts or hangs the process"
# area = "distributed"
# reports = ["https://github.com/pytorch/pytorch/pull/179291"]
# user-error = true
# own-trigger = true
# timeout = 10
# backends = ["gloo"]
# needs.backend = "gloo"
# triggers = [
#     "torch.distributed.init_process_group(<backend>!=nccl)",
#     "not torch.distributed.destroy_process_group()",
# ]
# affected = [
#   { introduced = "1.10.0", python = "<3.13.8" },
#   { introduced = "1.10.0", fixed = "2.14.0", python = ">=3.13.8" },
# ]
# workaround = "Wait for the work, then call destroy_process_group(). Destroying alone can hang."
#
# [[tool.torchrepro.signatures]]
# outcome = "crash"
# signal = "SIGABRT"
# process = "main"
# phase = "exit"
# message = "terminate called without an active exception"
# native = ["ProcessGroupGloo"]
#
# [[tool.torchrepro.signatures]]
# outcome = "hang"
# phase = "exit"
# native = ["~ProcessGroupGloo", "PyThread_hang_thread"]
# ///
"""A gloo thread frees a finished collective's tensor, which takes the GIL.

If Python is finalizing by then, it ends that thread from inside a C++ destructor, and the process
aborts after its last line. The trigger is ours: rank 0 keeps the GIL from its last line until
finalization, and rank 1 joins the collective in that time, which makes the race certain.

From Python 3.13.8 on, CPython parks such a thread instead of ending it. Before torch 2.14 the
process then hangs: the group's destructor waits for a mutex, inferred to be held by that thread.
"""

import atexit
import ctypes
import os
import sys
import tempfile

leaving, announce = os.pipe()
joined, confirm = os.pipe()
if "--workaround" not in sys.argv:
    # These run after torch's own exit handlers, last first. PyDLL calls keep the GIL.
    libc = ctypes.PyDLL(None)
    atexit.register(libc.usleep, 300_000)
    atexit.register(libc.read, joined, ctypes.create_string_buffer(1), 1)
    atexit.register(libc.write, announce, b".", 1)

import torch
import torch.distributed as dist

rendezvous = "file://" + os.path.join(tempfile.mkdtemp(), "store")
rank = 1 if os.fork() == 0 else 0
dist.init_process_group("gloo", init_method=rendezvous, rank=rank, world_size=2)
if rank == 1:
    os.close(announce)
    os.read(leaving, 1)
    dist.all_reduce(torch.ones(8))
    os.write(confirm, b".")
    os.read(leaving, 1)  # stay connected until rank 0 is gone
    os._exit(0)

if "--workaround" in sys.argv:
    work = dist.all_reduce(torch.ones(8), async_op=True)
    os.write(announce, b".")
    work.wait()
    dist.destroy_process_group()
else:
    dist.all_reduce(torch.ones(8), async_op=True)
