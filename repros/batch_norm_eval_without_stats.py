# /// script
# dependencies = ["torch"]
#
# [tool.torchrepro]
# title = "native_batch_norm segfaults in evaluation mode without running statistics"
# area = "tensor"
# reports = ["https://github.com/pytorch/pytorch/issues/194014"]
# user-error = true
# triggers = [
#     """torch.native_batch_norm(training/5!=True)
#        | torch.ops.aten.native_batch_norm(training/5!=True)""",
# ]
# affected = [{ introduced = "1.10.0", fixed = "2.15.0" }]
# warm = true
# workaround = "Pass training=True when there are no running statistics, as nn.BatchNorm does."
#
# [[tool.torchrepro.signatures]]
# outcome = "crash"
# signal = "SIGSEGV"
# phase = "run"
# python = ["native_batch_norm"]
# ///
"""In evaluation mode the CPU kernel reads the running mean and variance without checking that they
were given. functional.batch_norm makes that check, but traced and exported graphs call the
native op directly.
"""

import sys

import torch

images = torch.rand(4, 3, 5, 5)
training = "--workaround" in sys.argv
try:
    torch.native_batch_norm(images, None, None, None, None, training, 0.1, 1e-5)
except (RuntimeError, ValueError) as error:
    if not any(text in str(error) for text in ("must be defined", "does not have a device")):
        raise
    print("refused:", error)
