# /// script
# dependencies = ["torch"]
#
# [tool.torchrepro]
# title = "grid_sample segfaults on a large half-precision image"
# area = "kernels"
# reports = [
#   "https://github.com/pytorch/pytorch/issues/41656",
#   "https://github.com/pytorch/pytorch/pull/134812",
# ]
# own-trigger = true
# triggers = [
#     "torch.nn.functional.grid_sample(input/0 from <parameter>/half/float16/bfloat16 without float/float32/double/float64)",
#     ".half() | .bfloat16() | torch.float16 | torch.half | torch.bfloat16",
# ]
# only-if = "the image is on the CPU, in half precision, and has over 32,767 pixels"
# affected = [{ introduced = "2.6.0" }]
# warm = true
# workaround = "Sample in float32, and convert the result."
#
# [[tool.torchrepro.signatures]]
# outcome = "crash"
# signal = "SIGSEGV"
# phase = "run"
# python = ["grid_sample"]
# ///
"""The vectorised CPU kernel computes offsets in integers as wide as the image's floats. The issue
is of a segfault in float32, past 2**31 pixels. The pull request let the kernel take half and
bfloat16, which it used to refuse. Inferred: offsets then have 16 bits, so past 32767 pixels they
wrap around, and the kernel reads in front of the image.
"""

import sys

import torch
from torch.nn.functional import affine_grid, grid_sample

torch.set_num_threads(1)
grid = affine_grid(torch.eye(2, 3)[None], (1, 3, 32, 32), align_corners=False).half()
# An image of this size has its own mapping, with nothing in front of it.
image = torch.zeros(1, 3, 2160, 3840, dtype=torch.float16)
if "--workaround" in sys.argv:
    image, grid = image.float(), grid.float()
try:
    grid_sample(image, grid, align_corners=False).half()
except RuntimeError as error:
    if "not implemented for" not in str(error):
        raise
    print("refused:", error)
