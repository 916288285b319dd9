# /// script
# dependencies = ["torch"]
#
# [tool.torchrepro]
# title = "Freeing a deep graph overflows the stack if its tensors have hooks"
# area = "autograd"
# reports = ["https://github.com/pytorch/pytorch/issues/5534"]
# own-trigger = true
# triggers = [".register_hook(self from <recurrence>)"]
# only-if = "the loop has thousands of steps"
# affected = [{ introduced = "2.13.0", python = "<3.14" }]
# warm = true
# workaround = "Register hooks on a few of the steps only."
#
# [[tool.torchrepro.signatures]]
# outcome = "crash"
# signal = "SIGSEGV"
# phase = "run"
# python = ["del state"]
# ///
"""The report is of the stack overflow from freeing a deep graph node by node, which was cured by
freeing nodes in a loop. Inferred: a node now keeps its Python object, which register_hook or
reading grad_fn creates, and that object holds the node. The loop takes such a node to be shared,
and leaves it to the recursion.
"""

import sys
import threading

import torch

every = 1000 if "--workaround" in sys.argv else 1


def unroll():
    state = torch.ones(1, requires_grad=True)
    for step in range(20_000):
        state = state.sin()
        if step % every == 0:
            state.register_hook(torch.clone)
    del state


# A thread has a stack of known size, whatever the limit of the shell is.
threading.stack_size(2**20)
thread = threading.Thread(target=unroll)
thread.start()
thread.join()
