# /// script
# dependencies = ["torch"]
#
# [tool.torchrepro]
# title = "LSTMCell segfaults on an unbatched input with a batched state"
# area = "kernels"
# reports = [
#     "https://github.com/pytorch/pytorch/issues/175978",
#     "https://github.com/pytorch/pytorch/issues/193823",
# ]
# user-error = true
# triggers = [".__call__(self=torch.nn.LSTMCell, hx/1)"]
# affected = [{ introduced = "1.11.0", fixed = "2.15.0" }]
# warm = true
# workaround = "Give the input and both states a batch dimension, or none of them."
#
# [[tool.torchrepro.signatures]]
# outcome = "crash"
# signal = "SIGSEGV"
# phase = "run"
# python = ["forward"]
# ///
"""For an unbatched input, LSTMCell adds a dimension to both states without checking their rank. We
infer that the gates are then split along the wrong dimension, into fewer than the four pieces that
the kernel reads.
"""

import sys

import torch

cell = torch.nn.LSTMCell(5, 3)
step = torch.ones(5)
state = (torch.zeros(3, 3), torch.zeros(3, 3))
if "--workaround" in sys.argv:
    step = step.expand(3, 5)
try:
    cell(step, state)
except (IndexError, RuntimeError, ValueError) as error:
    if "INTERNAL ASSERT" in str(error) or not any(
        word in str(error) for word in ("imension", "size", "Expected")
    ):
        raise
    print("refused:", error)
