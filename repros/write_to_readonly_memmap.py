# /// script
# dependencies = ["torch"]
#
# [tool.torchrepro]
# title = "An in-place op segfaults on a tensor made from a read-only memory map"
# area = "interop"
# reports = ["https://github.com/pytorch/pytorch/issues/46741"]
# user-error = true
# triggers = [
#     """torch.from_numpy(0 from numpy.load/numpy.memmap without .copy/.astype/numpy.array)
#        | torch.as_tensor(0 from numpy.load/numpy.memmap without .copy/.astype/numpy.array)""",
#     "numpy.load(mmap_mode/1, mmap_mode/1!=c) | numpy.memmap(mode/2=r) in file",
# ]
# affected = [{}]
# warm = true
# workaround = "Map the file copy-on-write (mmap_mode='c'), or copy the array."
#
# [[tool.torchrepro.signatures]]
# outcome = "crash"
# signal = "SIGSEGV"
# phase = "run"
# python = ["features -= 1"]
# ///
"""Torch has no read-only tensors. from_numpy warns once and shares the array's memory anyway, so
normalizing a sample in place writes to pages that were mapped without write permission.
"""

import os
import sys
import tempfile

import numpy as np
import torch

path = os.path.join(tempfile.mkdtemp(), "features.npy")
np.save(path, np.ones((4, 8), dtype=np.float32))
table = np.load(path, mmap_mode="c" if "--workaround" in sys.argv else "r")
features = torch.from_numpy(table[0])
features -= 1
