# /// script
# dependencies = ["torch"]
#
# [tool.torchrepro]
# title = "all_gather of an empty tensor kills every gloo rank with SIGFPE"
# area = "distributed"
# reports = ["https://github.com/pytorch/pytorch/issues/85234"]
# fixes = ["https://github.com/pytorch/gloo/pull/356"]
# needs.backend = "gloo"
# triggers = [
#     """torch.distributed.all_gather(<backend>!=nccl)
#        | torch.distributed.all_gather_into_tensor(<backend>!=nccl)""",
# ]
# only-if = "the tensor has no elements"
# affected = [{ fixed = "2.1.0" }]
# warm = true
# workaround = "Skip the collective on every rank when the tensor has no elements."
#
# [[tool.torchrepro.signatures]]
# outcome = "crash"
# signal = "SIGFPE"
# phase = "run"
# native = ["gloo::allgather"]
# ///
"""Gloo's all-gather takes an offset modulo the size of the data. For a tensor with no elements,
such as the detections of a batch that had none, that is an integer division by zero.
"""

import multiprocessing
import os
import sys
import tempfile

import torch
import torch.distributed as dist


def run(rank):
    dist.init_process_group("gloo", init_method=url, rank=rank, world_size=2)
    boxes = torch.empty(0, 4)
    gathered = [torch.empty_like(boxes) for _ in range(2)]
    if boxes.numel() or "--workaround" not in sys.argv:
        dist.all_gather(gathered, boxes)
    dist.barrier()
    dist.destroy_process_group()


os.environ["GLOO_SOCKET_IFNAME"] = "lo"
url = f"file://{tempfile.mkdtemp()}/store"
peer = multiprocessing.get_context("fork").Process(target=run, args=(1,))
peer.start()
run(0)
peer.join()
sys.exit(peer.exitcode)
