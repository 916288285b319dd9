# /// script
# dependencies = ["torch"]
#
# [tool.torchrepro]
# title = "TCPStore.wait never returns if some of its keys were already set"
# area = "distributed"
# reports = ["https://github.com/pytorch/pytorch/issues/53840"]
# fixes = ["https://github.com/pytorch/pytorch/pull/53860"]
# timeout = 4
# needs.api = ["torch.distributed.TCPStore.wait"]
# triggers = [".wait(self=torch.distributed.TCPStore)"]
# only-if = "it waits for several keys, of which some are set"
# affected = [{ fixed = "1.9.0" }]
# warm = true
# workaround = "Wait for the keys one at a time."
#
# [[tool.torchrepro.signatures]]
# outcome = "hang"
# phase = "run"
# python = ["server.wait"]
# ///
"""If any key is missing, the server counts all the keys in the request as awaited, and lowers the
count only when one is set. Keys that were set before the request are never counted off.
"""

import socket
import sys
import threading
from datetime import timedelta

import torch.distributed as dist

with socket.socket() as probe:
    probe.bind(("127.0.0.1", 0))
    port = probe.getsockname()[1]
limit = timedelta(minutes=5)
server = dist.TCPStore("127.0.0.1", port, 1, True, limit)
client = dist.TCPStore("127.0.0.1", port, 1, False, limit)

server.set("rank0", "ready")
straggler = threading.Timer(0.3, client.set, ("rank1", "ready"))
straggler.start()
if "--workaround" in sys.argv:
    for key in ("rank0", "rank1"):
        server.wait([key])
else:
    server.wait(["rank0", "rank1"])
straggler.join()
