# /// script
# dependencies = ["torch"]
#
# [tool.torchrepro]
# title = "Workers that torchrun restarts connect to the addresses of the dead ones"
# area = "distributed"
# reports = ["https://github.com/pytorch/pytorch/issues/135712", "https://github.com/pytorch/pytorch/issues/167288"]
# own-trigger = true
# timeout = 30
# needs.api = ["torch.distributed.launcher.api.elastic_launch"]
# needs.backend = "gloo"
# triggers = ["torch.distributed.init_process_group"]
# affected = [{ introduced = "2.6.0", fixed = "2.16.0" }]
# warm = true
# workaround = "Wrap the launcher's store in a PrefixStore that names the attempt, and pass it to init_process_group."
#
# [[tool.torchrepro.signatures]]
# outcome = "exception"
# phase = "run"
# message = "Connection refused|connectFullMesh"
# ///
"""The launcher's TCPStore outlives its workers, and affected builds do not keep one attempt's keys
apart from the next one's. After a restart, a rank that comes up first reads its peer's old address.
The reports use NCCL and the command line; this uses gloo and the launcher's Python API. Each rank
is late in one of two jobs, since either may be the one that connects.
"""

import os
import socket
import sys
import time
from datetime import timedelta

import torch.distributed as dist
from torch.distributed.launcher.api import LaunchConfig, elastic_launch


def train(late_rank):
    attempt, rank = int(os.environ["TORCHELASTIC_RESTART_COUNT"]), int(os.environ["RANK"])
    timeout = timedelta(seconds=10)
    if attempt and rank == late_rank:
        time.sleep(0.3)
    if "--workaround" in sys.argv:
        store = dist.PrefixStore(str(attempt), next(dist.rendezvous("env://"))[0])
        dist.init_process_group("gloo", store=store, rank=rank, world_size=2, timeout=timeout)
    else:
        dist.init_process_group("gloo", timeout=timeout)
    dist.barrier()
    if not attempt:
        sys.exit(3)


os.environ["GLOO_SOCKET_IFNAME"] = "lo"
for late_rank in (1, 0):
    with socket.socket() as free:
        free.bind(("127.0.0.1", 0))
        port = free.getsockname()[1]
    config = LaunchConfig(
        min_nodes=1,
        max_nodes=1,
        nproc_per_node=2,
        run_id="repro",
        rdzv_backend="static",
        rdzv_endpoint=f"127.0.0.1:{port}",
        rdzv_configs={"rank": 0},
        max_restarts=1,
        monitor_interval=0.1,
        start_method="fork",
    )
    elastic_launch(config, train)(late_rank)
