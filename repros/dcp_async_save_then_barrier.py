# /// script
# dependencies = ["torch"]
#
# [tool.torchrepro]
# title = "A collective that follows async_save deadlocks with its background thread"
# area = "checkpoint"
# reports = ["https://github.com/KempnerInstitute/KempnerForge/issues/104"]
# timeout = 8
# needs.api = ["torch.distributed.checkpoint.async_save"]
# needs.backend = "gloo"
# triggers = ["torch.distributed.checkpoint.async_save(not process_group, not no_dist)"]
# affected = [{}]
# warm = true
# workaround = "Give async_save a process group of its own."
#
# [[tool.torchrepro.signatures]]
# outcome = "hang"
# phase = "run"
# python = ["barrier"]
# ///
"""async_save plans the checkpoint with collectives, on a background thread and by default on the
default group. Nothing orders them against the caller's own, so the ranks can queue a gather and a
barrier in opposite orders and wait for each other. The report left the order to chance; here a
short sleep holds back the saving thread on one rank and the main thread on the other.
"""

import multiprocessing
import os
import sys
import tempfile
import time

import torch
import torch.distributed as dist
import torch.distributed.checkpoint as dcp


class SlowWriter(dcp.FileSystemWriter):
    def prepare_local_plan(self, plan):
        time.sleep(0.5 if dist.get_rank() == 0 else 0)
        return super().prepare_local_plan(plan)


def run(rank):
    dist.init_process_group("gloo", init_method=f"file://{folder}/store", rank=rank, world_size=2)
    group = dist.new_group() if "--workaround" in sys.argv else None
    writer = SlowWriter(f"{folder}/step0")
    saving = dcp.async_save({"weight": torch.ones(4)}, storage_writer=writer, process_group=group)
    time.sleep(0.5 * rank)
    dist.barrier()
    saving.result()
    dist.barrier()
    dist.destroy_process_group()


os.environ["GLOO_SOCKET_IFNAME"] = "lo"
folder = tempfile.mkdtemp()
peer = multiprocessing.get_context("fork").Process(target=run, args=(1,))
peer.start()
run(0)
peer.join()
sys.exit(peer.exitcode)
