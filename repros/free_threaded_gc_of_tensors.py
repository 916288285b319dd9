# /// script
# dependencies = ["torch"]
#
# [tool.torchrepro]
# title = "On free-threaded Python, the garbage collector segfaults while threads make tensors"
# area = "threading"
# reports = [
#   "https://github.com/pytorch/pytorch/issues/169136",
#   "https://github.com/pytorch/pytorch/issues/171992",
# ]
# fixes = ["https://github.com/pytorch/pytorch/pull/167564"]
# race = true
# own-trigger = true
# triggers = [
#     "threading.Thread() | concurrent.futures.ThreadPoolExecutor()",
#     "torch() in file",
#     "not gc.disable()",
# ]
# only-if = "the threads make tensors"
# affected = [{ fixed = "2.10.0", python = ">=3.14", free-threaded = true }]
# warm = true
# workaround = "Call gc.disable() while the threads work, and collect afterwards. PYTHON_GIL=1 does not help."
#
# [[tool.torchrepro.signatures]]
# outcome = "crash"
# signal = ["SIGSEGV", "SIGBUS"]
# phase = "run"
# native = ["gc_collect"]
# ///
"""One thread collects garbage while others make and drop tensors, and the collector segfaults.

The first report says that the rewrite of how a tensor keeps its Python object mended it. Inferred
from the stack: a tensor that is being made or freed is visible to the collector for a moment, and
the free-threaded collector, which walks the whole heap, follows its attributes. This script takes
`unbind` from the second report, since that makes many tensors in one call. It was not seen on 3.13t.
"""

import gc
import sys
from concurrent.futures import ThreadPoolExecutor

import torch

if "--workaround" in sys.argv:
    gc.disable()


def load_rows(index):
    rows = torch.zeros(500, 2).unbind()
    if index % 5 == 0 and gc.isenabled():
        gc.collect()
    return rows


gc.freeze()  # each collection is then quick
with ThreadPoolExecutor(16) as pool:
    for _ in pool.map(load_rows, range(200)):
        pass
gc.collect()
