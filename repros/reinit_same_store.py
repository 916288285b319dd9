# /// script
# dependencies = ["torch"]
#
# [tool.torchrepro]
# title = "A second init_process_group on the same store finds stale addresses"
# area = "distributed"
# reports = ["https://github.com/pytorch/pytorch/issues/55967"]
# timeout = 5
# needs.backend = "gloo"
# triggers = [
#     "torch.distributed.init_process_group(<backend>!=nccl, store!=torch.distributed.PrefixStore)",
#     "torch.distributed.destroy_process_group() earlier",
# ]
# only-if = "both groups meet through one store"
# affected = [{}]
# race = true
# warm = true
# workaround = "Wrap the store in a PrefixStore with a new prefix for each initialization."
#
# [[tool.torchrepro.signatures]]
# outcome = "exception"
# phase = "run"
# message = "Connection (refused|reset|closed)|connectFullMesh"
# python = ["init_process_group"]
#
# [[tool.torchrepro.signatures]]
# outcome = "hang"
# phase = "run"
# python = ["init_process_group"]
# ///
"""destroy_process_group resets the counter that names groups but leaves their keys in the store.
The next group gets the same name, so a rank that arrives first reads its peer's old address and
connects to a closed port, or waits for a connection that will not come.
"""

import multiprocessing
import os
import sys
import tempfile
import time

import torch.distributed as dist


def run(rank):
    base = dist.FileStore(path, 2)
    for generation in range(3):
        if generation == rank + 1:
            time.sleep(0.3)  # Each rank is late once: either may be the one that connects.
        store = dist.PrefixStore(str(generation), base) if "--workaround" in sys.argv else base
        dist.init_process_group("gloo", store=store, rank=rank, world_size=2)
        # Meet through the store: a barrier's sockets can close while the peer still reads them.
        base.set(f"ready/{generation}/{rank}", "ready")  # 1.11 crashes on a shorter value
        base.get(f"ready/{generation}/{1 - rank}")
        dist.destroy_process_group()


os.environ["GLOO_SOCKET_IFNAME"] = "lo"
path = f"{tempfile.mkdtemp()}/store"
peer = multiprocessing.get_context("fork").Process(target=run, args=(1,), daemon=True)
peer.start()
run(0)
peer.join()
sys.exit(peer.exitcode)
