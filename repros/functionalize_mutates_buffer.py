# /// script
# dependencies = ["torch"]
#
# [tool.torchrepro]
# title = "functionalize hits an internal assert on a module that updates its buffer"
# area = "func"
# reports = ["https://github.com/pytorch/pytorch/issues/99662"]
# user-error = true
# own-trigger = true
# needs.api = ["torch.func.functionalize", "torch.func.functional_call"]
# triggers = ["torch.func.functionalize()"]
# affected = [{}]
# warm = true
# workaround = "Pass the buffers in as arguments, with functional_call."
#
# [[tool.torchrepro.signatures]]
# outcome = "exception"
# phase = "run"
# message = "INTERNAL ASSERT FAILED.*mutating a non-functional tensor with a functional tensor"
# ///
"""functionalize wraps the function's arguments, but not the tensors that it reaches in other ways, such
as a module's buffers. Changing one of those with a value computed from an argument is unsupported,
and the check for it is an internal assert. The report met it in the running statistics of a ResNet.
"""

import sys

import torch


class Tally(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.register_buffer("total", torch.zeros(2))

    def forward(self, values):
        self.total.add_(values)
        return values * 2


def with_buffers(buffers, values):
    return torch.func.functional_call(tally, buffers, (values,))


tally = Tally()
try:
    if "--workaround" in sys.argv:
        torch.func.functionalize(with_buffers)(dict(tally.named_buffers()), torch.ones(2))
    else:
        torch.func.functionalize(tally)(torch.ones(2))
except RuntimeError as error:
    if "INTERNAL ASSERT" in str(error) or "functional tensor" not in str(error):
        raise
    print("refused:", error)
