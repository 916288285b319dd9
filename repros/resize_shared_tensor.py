# /// script
# dependencies = ["torch"]
#
# [tool.torchrepro]
# title = "Growing a tensor in shared memory segfaults instead of raising"
# area = "multiprocessing"
# reports = ["https://github.com/pytorch/pytorch/issues/184748"]
# user-error = true
# own-trigger = true
# triggers = [
#     """.resize_(self from .share_memory_ without .clone)
#        | .resize_as_(self from .share_memory_ without .clone)""",
# ]
# affected = [{ introduced = "2.1.0" }]
# warm = true
# workaround = "Clone the tensor, resize the clone and share it again."
#
# [[tool.torchrepro.signatures]]
# outcome = "crash"
# signal = "SIGSEGV"
# phase = "run"
# python = ["resize_("]
# ///
"""Shared storages are documented as not resizable, but the report shows that share_memory_() leaves
the flag set, by shrinking one to nothing. Growing one crashes. The inferred cause is that the
storage takes over the null allocator of the shared block, and resize_ calls it.
"""

import sys

import torch

replay = torch.zeros(8).share_memory_()
if "--workaround" in sys.argv:
    replay = replay.clone()
try:
    replay.resize_(16)
except RuntimeError as error:
    if "resiz" not in str(error) or "INTERNAL ASSERT" in str(error):
        raise
    print("refused:", error)
replay.share_memory_()
