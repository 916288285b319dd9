# /// script
# dependencies = ["torch"]
#
# [tool.torchrepro]
# title = "Exiting with an RPC in flight crashes the process"
# area = "distributed"
# reports = ["https://github.com/pytorch/pytorch/issues/136726"]
# user-error = true
# needs.api = ["torch.distributed.rpc.TensorPipeRpcBackendOptions"]
# triggers = [
#     "torch.distributed.rpc.rpc_async() | torch.distributed.rpc.remote() | .rpc_async()",
#     "not torch.distributed.rpc.shutdown()",
# ]
# affected = [{ python = "<3.13.8" }]
# race = true
# warm = true
# workaround = "Wait for every future and call rpc.shutdown() before the script ends."
#
# [[tool.torchrepro.signatures]]
# outcome = "crash"
# signal = ["SIGSEGV", "SIGABRT"]
# phase = "exit"
# native = ["distributed::rpc"]
# ///
"""An RPC's Python function runs on a C++ thread pool that the interpreter does not wait for. When
it asks for the GIL during finalization, CPython ends the thread by unwinding it. That runs
destructors which use Python without the GIL, or the pool swallows the unwind and glibc aborts.

From Python 3.13.8 on, CPython parks such a thread instead of ending it.
"""

import os
import sys
import tempfile
import threading
import time

from torch.distributed import rpc

started, finish = threading.Event(), threading.Event()


def serve():
    started.set()
    while not finish.is_set():
        time.sleep(0.001)


os.environ["GLOO_SOCKET_IFNAME"] = os.environ["TP_SOCKET_IFNAME"] = "lo"
options = rpc.TensorPipeRpcBackendOptions(
    init_method=f"file://{tempfile.mkdtemp()}/store",
    num_worker_threads=2,
    _transports=["uv"],  # The plainest of each, so that no special hardware is probed.
    _channels=["basic"],
)
rpc.init_rpc("worker", rank=0, world_size=1, rpc_backend_options=options)
future = rpc.rpc_async("worker", serve)
started.wait()
if "--workaround" in sys.argv:
    finish.set()
    future.wait()
    rpc.shutdown()
