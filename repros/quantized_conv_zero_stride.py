# /// script
# dependencies = ["torch"]
#
# [tool.torchrepro]
# title = "A quantized convolution with a stride of 0 kills the process with SIGFPE"
# area = "quantization"
# reports = [
#     "https://github.com/pytorch/pytorch/issues/136718",
#     "https://github.com/pytorch/pytorch/issues/169255",
#     "https://github.com/pytorch/pytorch/pull/136739",
# ]
# user-error = true
# own-trigger = true
# needs.api = ["torch.nn.quantized.Conv2d"]
# triggers = [
#     """torch.nn.quantized.Conv2d(stride/3!=None/1/2)
#        | torch.ao.nn.quantized.Conv2d(stride/3!=None/1/2)""",
# ]
# affected = [{}]
# warm = true
# workaround = "Give a stride of at least 1."
#
# [[tool.torchrepro.signatures]]
# outcome = "crash"
# signal = "SIGFPE"
# phase = "run"
# python = ["Conv2d"]
# ///
"""A quantized convolution packs its weights in its constructor. Nothing checks the stride before
the packing divides by it. The upstream change added a check for oneDNN only, and the default engine
uses oneDNN only on some CPUs, so the script names FBGEMM and also runs the layer.
"""

import sys

import torch

torch.backends.quantized.engine = "fbgemm"
images = torch.quantize_per_tensor(torch.ones(1, 4, 9, 9), 0.1, 0, torch.quint8)
try:
    torch.nn.quantized.Conv2d(4, 8, 3, stride=1 if "--workaround" in sys.argv else 0)(images)
except RuntimeError as error:
    if "INTERNAL ASSERT" in str(error) or "stride" not in str(error):
        raise
    print("refused:", error)
