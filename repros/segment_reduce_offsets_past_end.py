# /// script
# dependencies = ["torch"]
#
# [tool.torchrepro]
# title = "segment_reduce segfaults on offsets past the end of its data"
# area = "kernels"
# reports = ["https://github.com/pytorch/pytorch/issues/141481"]
# user-error = true
# own-trigger = true
# needs.api = ["torch.segment_reduce"]
# triggers = ["torch.segment_reduce(offsets)"]
# affected = [{}]
# warm = true
# workaround = "Pass lengths, which are checked against the data, instead of offsets."
#
# [[tool.torchrepro.signatures]]
# outcome = "crash"
# signal = "SIGSEGV"
# phase = "run"
# python = ["offsets=offsets"]
# ///
"""With unsafe=False, which is the default, segment_reduce checks that lengths add up to the size of
the data. Inferred: it has no such check for offsets, and the kernel reads wherever they point. The
report passes offsets of a wrong shape.
"""

import sys

import torch

data = torch.ones(5)
offsets = torch.tensor([0, 2, 2**40])
try:
    if "--workaround" in sys.argv:
        torch.segment_reduce(data, "sum", lengths=offsets[1:] - offsets[:-1])
    else:
        torch.segment_reduce(data, "sum", offsets=offsets)
except TypeError:
    print("this torch has no offsets for segment_reduce")
    sys.exit(77)
except RuntimeError as error:
    if "INTERNAL ASSERT" in str(error):
        raise
    print("refused:", error)
