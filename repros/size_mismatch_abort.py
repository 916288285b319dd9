# /// script
# dependencies = ["torch"]
#
# [tool.torchrepro]
# title = "A gloo all_reduce of tensors of different sizes aborts instead of raising"
# area = "distributed"
# reports = ["https://github.com/pytorch/gloo/pull/456"]
# user-error = true
# needs.backend = "gloo"
# triggers = [
#     "torch.distributed.all_reduce(<backend>!=nccl, tensor/0 from <parameter>/.nonzero/.unique/torch.nonzero/torch.unique/torch.cat without .sum/.mean/.norm/.grad/.parameters/.named_parameters/.buffers/.named_buffers/torch.tensor)",
# ]
# affected = [{}]
# warm = true
# workaround = "Agree on the largest size first, and pad every rank's tensor to it."
#
# [[tool.torchrepro.signatures]]
# outcome = "crash"
# signal = "SIGABRT"
# phase = "run"
# message = "op.preamble.length <= op.nbytes"
# ///
"""When a rank is sent more bytes than it expects, gloo throws on its event loop thread. Nothing
there catches the exception, so the process aborts and the caller's except clause never runs.
"""

import multiprocessing
import os
import sys
import tempfile

import torch
import torch.distributed as dist


def run(rank):
    dist.init_process_group("gloo", init_method=url, rank=rank, world_size=2)
    counts = torch.ones(512 if rank else 16)
    if "--workaround" in sys.argv:
        longest = torch.tensor([len(counts)])
        dist.all_reduce(longest, op=dist.ReduceOp.MAX)
        counts = torch.cat([counts, torch.zeros(int(longest) - len(counts))])
    try:
        dist.all_reduce(counts)
        dist.barrier()
    except RuntimeError as error:  # What a mismatch should give, and what the other rank gets.
        if "--workaround" in sys.argv:
            raise
        print("refused:", error)
    dist.destroy_process_group()


os.environ["GLOO_SOCKET_IFNAME"] = "lo"
url = f"file://{tempfile.mkdtemp()}/store"
peer = multiprocessing.get_context("fork").Process(target=run, args=(1,))
peer.start()
run(0)
peer.join()
sys.exit(peer.exitcode)
