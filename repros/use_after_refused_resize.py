# /// script
# dependencies = ["torch"]
#
# [tool.torchrepro]
# title = "A resize_ that is refused still changes the shape, and the next use segfaults"
# area = "tensor"
# reports = ["https://github.com/pytorch/pytorch/issues/170298"]
# user-error = true
# triggers = [
#     """.resize_(self from torch.from_numpy/torch.frombuffer/torch.as_tensor/torch.from_dlpack without .clone)
#        | .resize_as_(self from torch.from_numpy/torch.frombuffer/torch.as_tensor/torch.from_dlpack without .clone)""",
# ]
# affected = [{}]
# warm = true
# workaround = "Clone a tensor that borrows its memory before resizing it."
#
# [[tool.torchrepro.signatures]]
# outcome = "crash"
# signal = "SIGSEGV"
# phase = "run"
# python = ["samples.sum()"]
# ///
"""resize_ sets the new sizes first and grows the storage second. Memory that belongs to NumPy cannot
grow, so it raises, but the tensor keeps the new shape over the old storage. Code that catches the
error and carries on reads far beyond the end.
"""

import sys

import numpy as np
import torch

torch.set_num_threads(1)
samples = torch.from_numpy(np.zeros(4, dtype=np.float32))
if "--workaround" in sys.argv:
    samples = samples.clone()
try:
    samples.resize_(1 << 28)
except RuntimeError as error:
    if "not resizable" not in str(error):
        raise
    print("refused:", error)
samples.sum()
