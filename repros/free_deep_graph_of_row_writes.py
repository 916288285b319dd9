# /// script
# dependencies = ["torch"]
#
# [tool.torchrepro]
# title = "Freeing a tensor that was filled row by row overflows the stack"
# area = "autograd"
# reports = ["https://github.com/pytorch/pytorch/issues/109948", "https://github.com/pytorch/pytorch/issues/155322"]
# own-trigger = true
# triggers = ["torch.zeros | torch.zeros_like | torch.empty | torch.empty_like", "threading.stack_size | .backward | torch.nn"]
# affected = [{ fixed = "2.13.0" }]
# warm = true
# workaround = "Collect the rows in a list and stack them, or write them under no_grad."
#
# [[tool.torchrepro.signatures]]
# outcome = "crash"
# signal = "SIGSEGV"
# phase = "run"
# python = ["del table"]
# ///
"""Each assignment to a slice puts a CopySlices node at the head of the tensor's graph. The reports
find a stack overflow when that chain is freed, although autograd has a deleter that turns the
recursion into a loop; it is inferred that these nodes do not use it. A stack of 8 MB lasts for about
87,000 writes. The script uses a smaller one, to be quick and not to depend on the shell's limit.
"""

import sys
import threading

import torch


def fill():
    row = torch.ones(2, requires_grad=True)
    table = torch.zeros(8, 2)
    with torch.set_grad_enabled("--workaround" not in sys.argv):
        for step in range(20000):
            table[step % 8] = row
    del table


threading.stack_size(512 * 1024)
thread = threading.Thread(target=fill)
thread.start()
thread.join()
