# /// script
# dependencies = ["torch"]
#
# [tool.torchrepro]
# title = "The garbage collector wipes the attributes of a tensor saved for backward"
# area = "autograd"
# reports = ["https://github.com/pytorch/pytorch/issues/136358"]
# fixes = ["https://github.com/pytorch/pytorch/pull/137267"]
# triggers = [".save_for_backward()"]
# only-if = "a saved tensor has attributes of its own, and is in a dead cycle"
# affected = [{ fixed = "2.6.0" }]
# warm = true
# workaround = "Also store the tensor as an attribute of ctx, so that Python holds a reference."
#
# [[tool.torchrepro.signatures]]
# outcome = "exception"
# phase = "run"
# message = "saved tensor lost its attributes"
#
# [[tool.torchrepro.signatures]]
# outcome = "crash"
# signal = "SIGSEGV"
# phase = "run"
# native = ["THPVariable_subclass_dealloc"]
# ///
"""When a dead cycle holds the last Python reference to a tensor, the collector empties the tensor's
__dict__ before torch notices that C++ still owns it. The tensor survives without its attributes,
which for a tensor subclass are often its real contents.
"""

import gc
import sys

import torch


class Scale(torch.autograd.Function):
    @staticmethod
    def forward(ctx, values, in_cycle):
        factor = torch.full((1,), 2.0)
        factor.unit = "metres"
        ctx.save_for_backward(factor)
        if in_cycle:
            cycle = {"factor": factor}
            cycle["self"] = cycle
        if "--workaround" in sys.argv:
            ctx.factor = factor
        return values * factor


def attribute_survives(in_cycle):
    output = Scale.apply(torch.ones(3, requires_grad=True), in_cycle)
    gc.collect()
    return hasattr(output.grad_fn.saved_tensors[0], "unit")


if not attribute_survives(in_cycle=False):
    print("this torch has no way to keep the attributes of a saved tensor")
    sys.exit(77)
assert attribute_survives(in_cycle=True), "the saved tensor lost its attributes"
