# /// script
# dependencies = ["torch"]
#
# [tool.torchrepro]
# title = "Polling a gloo irecv with is_completed() never ends"
# area = "distributed"
# reports = ["https://github.com/pytorch/pytorch/issues/30723"]
# timeout = 4
# needs.backend = "gloo"
# triggers = [
#     ".is_completed()",
#     """torch.distributed.irecv(<backend>!=nccl) | torch.distributed.isend(<backend>!=nccl)
#        | torch.distributed.batch_isend_irecv(<backend>!=nccl)""",
# ]
# affected = [{}]
# warm = true
# workaround = "Call wait() on the work, in a thread of its own if the caller must not block."
#
# [[tool.torchrepro.signatures]]
# outcome = "hang"
# phase = "run"
# python = ["poll_until_complete"]
# ///
"""Gloo's point-to-point work is marked complete only inside wait(). A loop that polls
is_completed(), to do something useful in the meantime, goes on long after the data has arrived.
"""

import multiprocessing
import os
import sys
import tempfile
import time

import torch
import torch.distributed as dist


def poll_until_complete(work):
    while not work.is_completed():
        time.sleep(0.02)


def run(rank):
    dist.init_process_group("gloo", init_method=url, rank=rank, world_size=2)
    message = torch.full((3,), float(rank))
    if rank == 1:
        dist.send(message, dst=0)
    else:
        work = dist.irecv(message, src=1)
        if "--workaround" in sys.argv:
            work.wait()
        poll_until_complete(work)
        assert message.tolist() == [1, 1, 1]
    dist.barrier()
    dist.destroy_process_group()


os.environ["GLOO_SOCKET_IFNAME"] = "lo"
url = f"file://{tempfile.mkdtemp()}/store"
peer = multiprocessing.get_context("fork").Process(target=run, args=(1,))
peer.start()
run(0)
peer.join()
sys.exit(peer.exitcode)
