# /// script
# dependencies = ["torch"]
#
# [tool.torchrepro]
# title = "A compiled function segfaults on a comprehension that is assigned to its loop variable's name"
# area = "compile"
# reports = ["https://github.com/pytorch/pytorch/pull/187631"]
# own-trigger = true
# needs.api = ["torch.compile"]
# timeout = 60
# triggers = ["torch.compile(not disable)", "<reused-name> in program"]
# only-if = "that comprehension is compiled, and has a graph break in it"
# affected = [{ introduced = "2.11.0", python = ">=3.12" }]
# warm = true
# workaround = "Give the comprehension's result a name that none of its loop variables has."
#
# [[tool.torchrepro.signatures]]
# outcome = "crash"
# signal = "SIGSEGV"
# phase = "run"
# python = ["__comprehension_"]
#
# [[tool.torchrepro.signatures]]
# outcome = "crash"
# signal = "SIGSEGV"
# phase = "run"
# python = ["def total(losses, weights)"]
#
# [[tool.torchrepro.signatures]]
# outcome = "exception"
# phase = "run"
# message = "^SystemError: error return without exception set"
# python = ["def total(losses, weights)"]
# ///
"""Python 3.12 inlines comprehensions. At a graph break inside one, here item(), Dynamo moves its
bytecode into a function of its own, and works out from the stores that follow the loop which name
holds the result. If a loop variable has that name too, it gets this wrong, and the interpreter
follows a null pointer. The report fixed the case of one loop variable. With two, as here, Dynamo's
source shows it picking the first name stored, which is the other variable and is unbound by then.
"""

import sys

import torch


def total(losses, weights):
    loss = [loss.item() * weight for loss, weight in zip(losses + 1, weights)]
    return losses + sum(loss)


def total_renamed(losses, weights):
    weighted = [loss.item() * weight for loss, weight in zip(losses + 1, weights)]
    return losses + sum(weighted)


function = total_renamed if "--workaround" in sys.argv else total
try:
    compiled = torch.compile(function, backend="eager")
except RuntimeError as error:
    if "Python 3" not in str(error):  # torch.compile lags behind new versions of Python.
        raise
    print("this torch has no torch.compile for this Python")
    sys.exit(77)
assert compiled(torch.ones(2), [1, 2]).tolist() == [7, 7]
