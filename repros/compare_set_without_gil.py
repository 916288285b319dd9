# /// script
# dependencies = ["torch"]
#
# [tool.torchrepro]
# title = "Store.compare_set builds its result without the GIL"
# area = "distributed"
# reports = ["https://github.com/pytorch/pytorch/issues/125990"]
# fixes = ["https://github.com/pytorch/pytorch/pull/128212"]
# needs.api = ["torch.distributed.TCPStore.compare_set"]
# triggers = [
#     """.compare_set() | torch.distributed.TCPStore.compare_set()
#        | torch.distributed.launcher() | torch.distributed.run()""",
# ]
# affected = [{ introduced = "2.2.0", fixed = "2.4.0", python = ">=3.12" }]
# warm = true
# workaround = "Use Python 3.11 or older, or torch 2.4 or newer."
# workaround-flag = false
# parameters.value_bytes = { min = 1, max = 4096 }
#
# [[tool.torchrepro.signatures]]
# outcome = "crash"
# signal = "SIGSEGV"
# process = "main"
# phase = "run"
# native = ["PyBytes_FromStringAndSize"]
# python = ["compare_set"]
# ///
"""The binding of compare_set released the GIL and then made its `bytes` result.

Python 3.12 keeps its allocator's state in the interpreter, which it reaches through the thread
state, and that is null without the GIL. One-byte values are preallocated, so they are spared.
"""

import argparse
import socket

import torch.distributed as dist

parser = argparse.ArgumentParser()
parser.add_argument("--value-bytes", type=int, default=16)
value = "v" * parser.parse_args().value_bytes

with socket.socket() as free:
    free.bind(("127.0.0.1", 0))
    port = free.getsockname()[1]
store = dist.TCPStore("127.0.0.1", port, 1, True)
store.compare_set("key", "", value)
