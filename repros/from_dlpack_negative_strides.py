# /// script
# dependencies = ["torch"]
#
# [tool.torchrepro]
# title = "from_dlpack aborts the process on a reversed NumPy array"
# area = "interop"
# reports = ["https://github.com/pytorch/pytorch/issues/188023", "https://github.com/scikit-learn/scikit-learn/issues/34307"]
# needs.api = ["torch.from_dlpack"]
# triggers = [
#     """torch.from_dlpack(0!=numpy.ascontiguousarray/.copy/.contiguous/torch)
#        | torch.utils.dlpack.from_dlpack(0!=numpy.ascontiguousarray/.copy/.contiguous/torch)""",
# ]
# only-if = "the array is a reversed view"
# affected = [{ introduced = "1.12.0", fixed = "2.14.0" }]
# warm = true
# workaround = "Pass the array through numpy.ascontiguousarray first."
#
# [[tool.torchrepro.signatures]]
# outcome = "crash"
# signal = "SIGABRT"
# phase = "run"
# message = "Storage size calculation overflowed"
# python = ["from_dlpack"]
# ///
"""DLPack allows negative strides and torch does not. The size of the storage is worked out from
the strides, where a negative one overflows. That check throws inside a function declared noexcept,
so C++ terminates the process. scikit-learn met it when it moved reversed arrays to torch.
"""

import sys

import numpy as np
import torch

if not hasattr(np.ndarray, "__dlpack__"):
    print("this numpy has no DLPack")
    sys.exit(77)

image = np.zeros((4, 4, 3), dtype=np.float32)
flipped = image[:, :, ::-1]
if "--workaround" in sys.argv:
    flipped = np.ascontiguousarray(flipped)
try:
    torch.from_dlpack(flipped)
except (BufferError, RuntimeError, ValueError) as error:
    if "stride" not in str(error) or "INTERNAL ASSERT" in str(error):
        raise
    print("refused:", error)
