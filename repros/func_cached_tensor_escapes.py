# /// script
# dependencies = ["torch"]
#
# [tool.torchrepro]
# title = "A tensor cached during a nested torch.func transform hits an internal assert in the next one"
# area = "func"
# reports = ["https://github.com/pytorch/functorch/issues/1131"]
# user-error = true
# own-trigger = true
# needs.api = ["torch.func.grad"]
# triggers = [
#     "torch.func.grad() | torch.func.jacrev() | torch.func.hessian() | torch.func.vjp()",
#     """torch.func.hessian()
#        | torch.func.grad(0 from torch.func.grad/torch.func.jacrev/torch.func.jacfwd)
#        | torch.func.jacrev(0 from torch.func.grad/torch.func.jacrev/torch.func.jacfwd)
#        | torch.func.jacfwd(0 from torch.func.grad/torch.func.jacrev/torch.func.jacfwd)""",
# ]
# affected = [{}]
# warm = true
# workaround = "Call the function once outside any transform, so that its cache holds plain tensors."
#
# [[tool.torchrepro.signatures]]
# outcome = "exception"
# phase = "run"
# message = "INTERNAL ASSERT FAILED.*escaped\\?"
#
# [[tool.torchrepro.signatures]]
# outcome = "exception"
# phase = "run"
# message = "^RuntimeError: bad.optional.access"
# python = ["torch.func.grad(energy)"]
# ///
"""Each transform wraps the tensors made inside it, and marks the wrapper with its depth. A function
that caches a table on its first call thus keeps one wrapper for each level of a Hessian. A later,
shallower transform takes off only the outer dead wrapper, and asserts on the next. The report has
the assert and no script, so this way to reach it and the mechanism are inferred.
"""

import functools
import sys

import torch


@functools.lru_cache(maxsize=None)
def positions(count):
    return torch.arange(count) * 0.5


def energy(values):
    return (values * positions(len(values))).sin().sum()


point = torch.ones(2)
if "--workaround" in sys.argv:
    energy(point)
torch.func.hessian(energy)(point)
torch.func.grad(energy)(point)
