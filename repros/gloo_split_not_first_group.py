# /// script
# dependencies = ["torch"]
#
# [tool.torchrepro]
# title = "Splitting the world group segfaults unless it was the first gloo group"
# area = "distributed"
# reports = ["https://github.com/pytorch/pytorch/pull/192106"]
# fixes = ["https://github.com/pytorch/pytorch/pull/192106"]
# needs.api = ["torch.distributed.ProcessGroup.split_group"]
# needs.backend = "gloo"
# triggers = [
#     """.split_group(<backend>!=nccl) | torch.distributed.split_group(<backend>!=nccl)
#        | torch.distributed.group.WORLD.split_group(<backend>!=nccl)""",
# ]
# only-if = "another gloo group was made before the world"
# affected = [{ fixed = "2.14.0" }]
# warm = true
# workaround = "Make subgroups with new_group, or create the world before any other gloo group."
#
# [[tool.torchrepro.signatures]]
# outcome = "crash"
# signal = "SIGSEGV"
# phase = "run"
# python = ["split_group"]
# ///
"""The world group keeps an empty list of ranks, and gloo recognized it by being the first backend
built in the process. After any earlier gloo group, splitting the world indexes the empty list.
"""

import os
import sys

import torch.distributed as dist

os.environ["GLOO_SOCKET_IFNAME"] = "lo"
dist.ProcessGroupGloo(dist.HashStore(), 0, 1)  # Frameworks make one for their own coordination.
dist.init_process_group("gloo", store=dist.HashStore(), rank=0, world_size=1)
if "--workaround" in sys.argv:
    dist.new_group([0])
else:
    dist.group.WORLD.split_group([0])
dist.destroy_process_group()
