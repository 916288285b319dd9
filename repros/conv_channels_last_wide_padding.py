# /// script
# dependencies = ["torch"]
#
# [tool.torchrepro]
# title = "A channels-last convolution segfaults when its padding is far wider than the image"
# area = "kernels"
# reports = [
#     "https://github.com/pytorch/pytorch/issues/195394",
#     "https://github.com/uxlfoundation/oneDNN/issues/5942",
# ]
# needs.cpu = ["avx2"]
# env = { ONEDNN_MAX_CPU_ISA = "AVX2" }
# triggers = [
#     """torch.nn.functional.conv2d(padding/4, padding/4!=1/2/3)
#        | torch.nn.Conv2d(padding/4, padding/4!=1/2/3)""",
#     "torch.channels_last | .permute() in file",
# ]
# only-if = "the padding is many times the width of the image, on the CPU"
# affected = [{ introduced = "2.2.0", fixed = "2.7.0" }]
# warm = true
# workaround = "Pad the input with functional.pad, and convolve without padding."
#
# [[tool.torchrepro.signatures]]
# outcome = "crash"
# signal = "SIGSEGV"
# phase = "run"
# python = ["conv2d"]
# ///
"""An image of one pixel, permuted from NHWC, counts as channels-last and goes to the brgemm
convolution of oneDNN. The report finds the fault in perform_outwork, which we take to fill the
outputs that see only padding. How the work is split between threads matters, so the script uses
one.
"""

import sys

import torch
from torch.nn import functional

torch.set_num_threads(1)
pixels = torch.ones(2, 1, 1, 64).permute(0, 3, 1, 2)
padding = 63
if "--workaround" in sys.argv:
    pixels, padding = functional.pad(pixels, [padding] * 4), 0
functional.conv2d(pixels, torch.ones(1, 64, 125, 1), torch.ones(1), stride=2, padding=padding)
