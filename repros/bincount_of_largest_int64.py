# /// script
# dependencies = ["torch"]
#
# [tool.torchrepro]
# title = "bincount segfaults on the largest int64"
# area = "kernels"
# reports = [
#     "https://github.com/pytorch/pytorch/issues/136720",
#     "https://github.com/pytorch/pytorch/issues/49520",
# ]
# fixes = ["https://github.com/pytorch/pytorch/pull/136745"]
# user-error = true
# triggers = ["torch.bincount | .bincount"]
# affected = [{ fixed = "2.6.0" }]
# warm = true
# workaround = "Remove sentinel values before counting."
#
# [[tool.torchrepro.signatures]]
# outcome = "crash"
# signal = "SIGSEGV"
# phase = "run"
# python = ["bincount"]
# ///
"""bincount makes one bin more than its largest value. For the largest int64, as used for a
sentinel, that sum overflows; we infer that no bins are allocated and the count is written through a
null pointer.
"""

import sys

import torch

sentinel = torch.iinfo(torch.int64).max
labels = torch.tensor([0, 2, sentinel])
if "--workaround" in sys.argv:
    labels = labels[labels != sentinel]
try:
    torch.bincount(labels)
except RuntimeError as error:
    if "INTERNAL ASSERT" in str(error) or "overflow" not in str(error):
        raise
    print("refused:", error)
