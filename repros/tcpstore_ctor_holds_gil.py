# /// script
# dependencies = ["torch"]
#
# [tool.torchrepro]
# title = "A TCPStore server that waits for its clients blocks every Python thread"
# area = "distributed"
# reports = ["https://github.com/pytorch/pytorch/pull/100555"]
# fixes = ["https://github.com/pytorch/pytorch/pull/100555"]
# timeout = 4
# triggers = [
#     "torch.distributed.TCPStore(world_size/2!=None/1, is_master/3)",
#     "threading.Thread() | concurrent.futures.ThreadPoolExecutor() in file",
# ]
# only-if = "a client is made by another thread of the same process"
# affected = [{ fixed = "2.1.0" }]
# warm = true
# workaround = "Give the server a world size of 1, so that its constructor does not wait."
#
# [[tool.torchrepro.signatures]]
# outcome = "hang"
# phase = "run"
# python = ["dist.TCPStore"]
# ///
"""The server's constructor waits until every client has connected, and held the GIL while it did.
A client that is to be built by another thread of the same process never gets to run.
"""

import socket
import sys
import threading
import time
from datetime import timedelta

import torch.distributed as dist

with socket.socket() as probe:
    probe.bind(("127.0.0.1", 0))
    port = probe.getsockname()[1]
limit = timedelta(minutes=5)


def connect():
    time.sleep(0.3)  # Let the server start waiting.
    client = dist.TCPStore("127.0.0.1", port, 2, False, limit)
    client.set("ready", "yes")
    client.get("ready")


thread = threading.Thread(target=connect)
thread.start()
server = dist.TCPStore("127.0.0.1", port, 1 if "--workaround" in sys.argv else 2, True, limit)
thread.join()
assert server.get("ready") == b"yes"
