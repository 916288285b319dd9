# /// script
# dependencies = ["torch"]
#
# [tool.torchrepro]
# title = "torch.lcm of the smallest int64 dies of SIGFPE"
# area = "kernels"
# reports = ["https://github.com/pytorch/pytorch/pull/185959"]
# user-error = true
# needs.api = ["torch.lcm"]
# triggers = ["torch.lcm | .lcm"]
# affected = [{}]
# warm = true
# workaround = "Keep the smallest integer out, or compute with numpy.lcm, which wraps around."
#
# [[tool.torchrepro.signatures]]
# outcome = "crash"
# signal = "SIGFPE"
# phase = "run"
# python = ["torch.lcm"]
# ///
"""The smallest integer has no absolute value, so the greatest common divisor can come out as -1.
The kernel then divides the smallest integer by -1, which traps on x86.
"""

import sys

import numpy
import torch

first, second = torch.tensor([torch.iinfo(torch.int64).min]), torch.tensor([215])
if "--workaround" in sys.argv:
    print(numpy.lcm(first.numpy(), second.numpy()))
else:
    print(torch.lcm(first, second))
