# /// script
# dependencies = ["torch"]
#
# [tool.torchrepro]
# title = "A QNNPACK convolution with more groups than outputs kills the process with SIGFPE"
# area = "quantization"
# reports = ["https://github.com/pytorch/pytorch/issues/182653"]
# user-error = true
# needs.api = ["torch.nn.quantized.functional.conv2d"]
# triggers = [
#     """torch.nn.quantized.functional.conv2d(groups/6, groups/6!=1)
#        | torch.ao.nn.quantized.functional.conv2d(groups/6, groups/6!=1)""",
# ]
# affected = [{}]
# warm = true
# workaround = "Give the weight a number of outputs that is a multiple of the groups."
#
# [[tool.torchrepro.signatures]]
# outcome = "crash"
# signal = "SIGFPE"
# phase = "run"
# python = ["conv2d"]
# ///
"""The quantized conv2d does not check that the groups divide the outputs. We infer that QNNPACK
gets zero outputs for each group; the report shows it dividing by zero as it splits up the work.
"""

import sys

import torch

torch.backends.quantized.engine = "qnnpack"
outputs = 4 if "--workaround" in sys.argv else 3
images = torch.quantize_per_tensor(torch.ones(1, 4, 9, 9), 0.1, 0, torch.quint8)
weight = torch.quantize_per_tensor(torch.ones(outputs, 1, 3, 1), 0.1, 0, torch.qint8)
try:
    torch.nn.quantized.functional.conv2d(images, weight, None, groups=4)
except RuntimeError as error:
    if "INTERNAL ASSERT" in str(error) or "group" not in str(error):
        raise
    print("refused:", error)
