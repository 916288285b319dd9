# /// script
# dependencies = ["torch"]
#
# [tool.torchrepro]
# title = "Dropping a gloo group with work pending blocks every Python thread"
# area = "distributed"
# reports = ["https://github.com/pytorch/pytorch/pull/154976"]
# fixes = ["https://github.com/pytorch/pytorch/pull/154976"]
# own-trigger = true
# timeout = 4
# needs.api = ["torch.distributed.ProcessGroup._register_backend"]
# needs.backend = "gloo"
# triggers = [
#     """torch.distributed.init_process_group(<backend>!=nccl)
#        | torch.distributed.ProcessGroupGloo()""",
#     "threading.Thread() | concurrent.futures.ThreadPoolExecutor() in file",
# ]
# only-if = "the group is dropped while its work waits for a Python thread"
# affected = [{ fixed = "2.8.0" }]
# warm = true
# workaround = "Wait for all of a group's work before dropping the last reference to it."
#
# [[tool.torchrepro.signatures]]
# outcome = "hang"
# phase = "run"
# python = ["del group"]
# ///
"""A ProcessGroup's destructor waits for its gloo backend to finish, and did so holding the GIL.
If the pending collective needs a Python thread to make progress, it never finishes.
The trigger is ours: the second rank is a thread that joins the collective late.
"""

import os
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import torch
import torch.distributed as dist

os.environ["GLOO_SOCKET_IFNAME"] = "lo"
store = dist.HashStore()
with ThreadPoolExecutor(2) as pool:
    backends = list(pool.map(lambda rank: dist.ProcessGroupGloo(store, rank, 2), range(2)))

try:
    group = dist.ProcessGroup(store, 0, 2)
except TypeError:  # Older builds need options as well.
    group = dist.ProcessGroup(store, 0, 2, dist.ProcessGroup.Options("gloo"))
group._register_backend(torch.device("cpu"), dist.ProcessGroup.BackendType.GLOO, backends[0])
tensors = [torch.ones(3), torch.ones(3)]
work = backends.pop(0).allreduce([tensors[0]])  # Now only `group` owns rank 0's backend.


def join_late():
    time.sleep(0.3)
    backends[0].allreduce([tensors[1]]).wait()


peer = threading.Thread(target=join_late)
peer.start()
if "--workaround" in sys.argv:
    work.wait()
    peer.join()
del group
peer.join()
backends.clear()
