# /// script
# dependencies = ["torch"]
#
# [tool.torchrepro]
# title = "pixel_shuffle dies of SIGFPE when the square of its factor overflows"
# area = "kernels"
# reports = ["https://github.com/pytorch/pytorch/issues/171838"]
# user-error = true
# triggers = ["torch.nn.functional.pixel_shuffle | torch.nn.PixelShuffle"]
# affected = [{ fixed = "2.10.0" }]
# warm = true
# workaround = "Check in Python that the square of the factor divides the number of channels."
#
# [[tool.torchrepro.signatures]]
# outcome = "crash"
# signal = "SIGFPE"
# phase = "run"
# python = ["pixel_shuffle"]
# ///
"""The shape check takes the number of channels modulo the square of the factor. For a multiple of
2**32 that square wraps around to zero in 64 bits, and the check itself divides by zero.
"""

import sys

import torch

image, factor = torch.zeros(1, 4, 2, 2), 2**32
if "--workaround" in sys.argv and image.size(1) % factor**2:
    print("refused: the factor does not fit the channels")
else:
    try:
        torch.nn.functional.pixel_shuffle(image, factor)
    except (RuntimeError, ValueError) as error:
        if "factor" not in str(error) or "INTERNAL ASSERT" in str(error):
            raise
        print("refused:", error)
