# /// script
# dependencies = ["torch"]
#
# [tool.torchrepro]
# title = "DDP with static_graph hits an internal assert if it starts under no_sync"
# area = "distributed"
# reports = ["https://github.com/pytorch/pytorch/issues/143580"]
# needs.backend = "gloo"
# triggers = ["torch.nn.parallel.DistributedDataParallel(static_graph)", ".no_sync()"]
# affected = [{ introduced = "2.1.0" }]
# warm = true
# workaround = "Let the first backward pass synchronize; use no_sync only after it."
#
# [[tool.torchrepro.signatures]]
# outcome = "exception"
# phase = "run"
# message = "expect_autograd_hooks_ INTERNAL ASSERT FAILED"
# ///
"""With static_graph, the first backward pass always queues a delayed all-reduce. Under no_sync the
forward pass has not prepared the reducer for one, so finishing it fails an assert in reducer.cpp.
Gradient accumulation starts in just this way.
"""

import contextlib
import inspect
import os
import sys
import tempfile

import torch
import torch.distributed as dist
from torch.nn.parallel import DistributedDataParallel

if "static_graph" not in inspect.signature(DistributedDataParallel.__init__).parameters:
    print("this torch has no static_graph argument for DistributedDataParallel")
    sys.exit(77)


def train():
    model = DistributedDataParallel(torch.nn.Linear(3, 1), static_graph=True)
    for step in range(3):
        sync = step == 2 or (step == 0 and "--workaround" in sys.argv)
        with contextlib.nullcontext() if sync else model.no_sync():
            model(torch.ones(2, 3)).sum().backward()


os.environ["GLOO_SOCKET_IFNAME"] = "lo"
url = f"file://{tempfile.mkdtemp()}/store"
dist.init_process_group("gloo", init_method=url, rank=0, world_size=1)
try:
    train()
finally:
    dist.destroy_process_group()
