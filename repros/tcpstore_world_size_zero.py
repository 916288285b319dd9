# /// script
# dependencies = ["torch"]
#
# [tool.torchrepro]
# title = "A TCPStore with a world size of 0 segfaults"
# area = "distributed"
# reports = ["https://github.com/pytorch/pytorch/issues/136725"]
# user-error = true
# triggers = ["torch.distributed.TCPStore(world_size/2!=None/1/2)"]
# affected = [{ introduced = "2.2.0", fixed = "2.5.0" }]
# warm = true
# workaround = "Pass a world size of at least 1."
#
# [[tool.torchrepro.signatures]]
# outcome = "crash"
# signal = "SIGSEGV"
# phase = "run"
# python = ["dist.TCPStore"]
# ///
"""To stagger connections, the constructor draws a random delay from a range that ends at the world
size. With a world size of 0 that range is empty, and std::uniform_int_distribution recurses until
the stack overflows.
"""

import socket
import sys
from datetime import timedelta

import torch.distributed as dist

with socket.socket() as probe:
    probe.bind(("127.0.0.1", 0))
    port = probe.getsockname()[1]

world_size = 1 if "--workaround" in sys.argv else 0
try:
    store = dist.TCPStore("127.0.0.1", port, world_size, True, timedelta(minutes=5))
except (RuntimeError, ValueError) as error:
    if "world size" not in str(error).replace("_", " ").lower():
        raise
    print("refused:", error)
else:
    store.set("step", "10")
    assert store.get("step") == b"10"
