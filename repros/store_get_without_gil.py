# /// script
# dependencies = ["torch"]
#
# [tool.torchrepro]
# title = "Store.get of a one-byte value segfaults on Python 3.10"
# area = "distributed"
# reports = ["https://github.com/pytorch/pytorch/issues/72086"]
# own-trigger = true
# triggers = [
#     """torch.distributed.FileStore() | torch.distributed.TCPStore()
#        | torch.distributed.HashStore() | torch.distributed.launcher()
#        | torch.distributed.run() | torch.distributed.init_process_group()""",
# ]
# only-if = "a value of one byte is read, as torchrun does"
# affected = [{ introduced = "1.11.0", fixed = "1.12.0", python = "==3.10.*" }]
# workaround = "Store values of two bytes or more, or use Python 3.9."
#
# [[tool.torchrepro.signatures]]
# outcome = "crash"
# signal = "SIGSEGV"
# process = "main"
# phase = "run"
# native = ["PyBytes_FromStringAndSize"]
# python = ["store.get"]
# ///
"""The binding of Store.get released the GIL and then made its `bytes` result.

Python 3.10 keeps its one-byte objects in the interpreter, which cannot be reached without the GIL.
Users met it as torchrun dying at its final barrier; the direct call is ours.
"""

import os
import sys
import tempfile

import torch.distributed as dist

store = dist.FileStore(os.path.join(tempfile.mkdtemp(), "store"), 1)
store.set("key", "11" if "--workaround" in sys.argv else "1")
store.get("key")
